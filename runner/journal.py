"""The journal: append-only JSON Lines with one writer, and a campaign's only durable state."""

import contextlib
import json
import logging
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from leadline.entries import FORMAT, RECORD_TYPES, Header, Record
from leadline.history import History
from leadline.problem.errors import JournalError
from leadline.problem.evaluation import Evaluation
from leadline.problem.job_folders import JOURNAL_NAME, LOCK_NAME
from leadline.problem.space import Space

log = logging.getLogger("leadline")

_ADAPTERS: dict[str, TypeAdapter[Record]] = {k: TypeAdapter(v) for k, v in RECORD_TYPES.items()}
_NAMES = {kind: name for name, kind in RECORD_TYPES.items()}
_CHECKSUM = b',"crc":'


class Journal:
    """The writer. It holds the folder's lock until closed; with no folder it keeps `history`.

    Opening changes nothing in an existing journal, so a resume can still be refused.
    """

    def __init__(self, folder: Path | None, space: Space) -> None:
        header = Header(FORMAT, space.describe())
        self.folder, self.history = folder, History(header)
        self._unwritten: list[Record] = [header]
        self._length = 0
        self._held = contextlib.ExitStack()
        self._file = None
        if folder is None:
            return
        with contextlib.ExitStack() as held, _explaining(folder):
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(_lock(folder))
            path = folder / JOURNAL_NAME
            history, self._length = _replay(path) if path.exists() else (None, 0)
            if history:
                check_same_inputs(history.space, space, folder)
                self.history, self._unwritten = history, []
            path.touch()
            self._file = held.enter_context(path.open("r+b", buffering=0))
            _sync_folder(folder)
            self._held = held.pop_all()

    def append(self, *records: Record) -> None:
        """Put records on disk, then into `history`. If that fails, the next call tries again."""
        self._unwritten += records
        if self.folder and self._unwritten:
            with _explaining(self.folder):
                self._write(b"".join(map(_encode, self._unwritten)))
        for record in self._unwritten:
            self.history.apply(record)
        self._unwritten = []

    def discard_unwritten(self) -> list[Evaluation]:
        """Give up on the records that could not be written, and return the results among them."""
        lost = [record for record in self._unwritten if isinstance(record, Evaluation)]
        self._unwritten = [record for record in self._unwritten if isinstance(record, Header)]
        return lost

    def close(self) -> None:
        self._file = None
        self._held.close()

    def __del__(self) -> None:
        self.close()

    def _write(self, data: bytes) -> None:
        if self._file is None:
            raise JournalError(f"The journal in {self.folder} is closed. Open the folder again.")
        if self._file.seek(0, os.SEEK_END) != self._length:
            self._file.truncate(self._length)  # A torn line.
        if self._length and os.pread(self._file.fileno(), 1, self._length - 1) != b"\n":
            data = b"\n" + data
        self._file.seek(self._length)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        os.fsync(self._file.fileno())
        self._length += len(data)


def read_history(folder: Path) -> History:
    """Read a journal as it stands, without a lock, whether or not it is being written."""
    path = folder / JOURNAL_NAME
    with _explaining(folder):
        history = _replay(path)[0] if path.is_file() else None
    if history is None:
        raise JournalError(f"{folder} holds no campaign. Give the folder that has {JOURNAL_NAME}.")
    return history


def _replay(path: Path) -> tuple[History | None, int]:
    """The state, and the number of bytes up to a torn last line."""
    history, length = None, 0
    lines = path.read_bytes().splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                record = _decode(line, path)
                if history is not None:
                    history.apply(record)
                elif isinstance(record, Header):
                    history = History(record)
                else:
                    raise ValueError("the header is missing")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            unfinished = isinstance(error, json.JSONDecodeError) or not line.endswith(b"\n")
            ours = history is not None or b'{"type":"header"'.startswith(line[:16])
            if number == len(lines) and unfinished and ours:
                log.debug("Dropped the torn last line of %s.", path)
                break
            raise JournalError(
                f"{path} is damaged at line {number} ({error}). Nothing was changed. "
                "Restore the file from a backup, or delete that line to do without it."
            ) from None
        length += len(line)
    if history and history.snapshot and history.snapshot.count > len(history.evaluations):
        history.snapshot = None  # Results were deleted by hand.
    return history, length


def _encode(record: Record) -> bytes:
    name = _NAMES[type(record)]
    fields = {"type": name} | _ADAPTERS[name].dump_python(record)
    body = json.dumps(fields, separators=(",", ":")).encode()[:-1]
    return b'%s%s"%08x"}\n' % (body, _CHECKSUM, zlib.crc32(body))


def _decode(line: bytes, path: Path) -> Record:
    fields = json.loads(line)
    if fields.get("type") == "header" and fields["format"] > FORMAT:
        raise JournalError(f"{path} was written by a newer Leadline. Upgrade to open it.")
    if fields.get("crc") != f"{zlib.crc32(line.rpartition(_CHECKSUM)[0]):08x}":
        raise ValueError("its checksum does not match")
    return _ADAPTERS[fields["type"]].validate_python(fields)


def check_same_inputs(before: Space, now: Space, folder: Path) -> None:
    differences = [
        f"{name!r} was {old} and is now {new}"
        for name in before.inputs | now.inputs
        if (old := before.inputs.get(name, "absent")) != (new := now.inputs.get(name, "absent"))
    ]
    if not differences and before.names != now.names:
        differences = [f"their order was {', '.join(before.names)}"]
    if differences:
        raise JournalError(
            f"The campaign in {folder} has other inputs: {'; '.join(differences)}. "
            "Restore them to resume, or give a new path."
        )


@contextlib.contextmanager
def _lock(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / LOCK_NAME, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise JournalError(
            f"{folder} is in use by another campaign or Learner that is still running. "
            "Wait for it, stop or close it, or give another path."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JournalError(
            f"Cannot use the campaign folder {folder}: {error.strerror or error}. "
            "Make room on its disk, or correct the path or its permissions; then run again."
        ) from error


def _sync_folder(folder: Path) -> None:
    """A new file's name is only durable once its folder is."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
