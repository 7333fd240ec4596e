"""The journal: append-only JSON Lines with one writer, and a campaign's only durable state."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

from leadline.entries import FORMAT, Header, Record
from leadline.history import History
from leadline.journal_file import JournalFile, read_journal
from leadline.journal_lines import encode, sound_length
from leadline.problem.errors import JournalError
from leadline.problem.evaluation import Evaluation
from leadline.problem.job_folders import JOURNAL_NAME
from leadline.problem.space import Space
from leadline.replay import replay

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DISK_FAULTS = (errno.EIO, errno.ESTALE, errno.ENOTCONN)


class Journal:
    """The writer. It holds the folder's lock until closed; with no folder it keeps `history`.

    Opening changes nothing in an existing journal, so a resume can still be refused.
    """

    def __init__(self, folder: Path | None, space: Space) -> None:
        header = Header(FORMAT, space.describe())
        self.history = History(header)
        self._unwritten: list[Record] = [header]
        self._seq = 0
        self._file: JournalFile | None = None
        if folder is None:
            return
        with contextlib.ExitStack() as on_error, _explaining(folder):
            self._file = on_error.enter_context(contextlib.closing(JournalFile(folder)))
            history, self._seq = replay(self._file.content, folder / JOURNAL_NAME)
            self._file.cut(sound_length(self._file.content))
            if history:
                check_same_inputs(history.space, space, folder)
                self.history, self._unwritten = history, []
            on_error.pop_all()

    @property
    def folder(self) -> Path | None:
        """The one given, unless another campaign has taken that over."""
        return self._file.folder if self._file else None

    def append(self, *records: Record) -> None:
        """Put records on disk, then into `history`. If that fails, the next call tries again."""
        self._unwritten += records
        if self._file and self._unwritten:
            numbered = enumerate(self._unwritten, self._seq + 1)
            with _explaining(self._file.folder):
                self._file.append(b"".join(encode(record, seq) for seq, record in numbered))
            self._seq += len(self._unwritten)
        for record in self._unwritten:
            self.history.apply(record)
        self._unwritten = []

    def keep_whole(self) -> None:
        """Put the file and the lock back if anything has happened to them, as `append` does."""
        if self._file:
            with _explaining(self._file.folder):
                self._file.keep_whole()

    def discard_unwritten(self) -> list[Evaluation]:
        """Give up on the records that could not be written, and return the results among them."""
        lost = [record for record in self._unwritten if isinstance(record, Evaluation)]
        self._unwritten = [record for record in self._unwritten if isinstance(record, Header)]
        return lost

    def close(self) -> None:
        if self._file:
            with _explaining(self._file.folder):
                self._file.close()


def read_history(folder: Path) -> History:
    """Read a journal as it stands, without a lock, whether or not it is being written."""
    with _explaining(folder):
        history, _ = replay(read_journal(folder), folder / JOURNAL_NAME)
    if history is None:
        raise JournalError(f"{folder} holds no campaign. Give the folder that has {JOURNAL_NAME}.")
    return history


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
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Correct the path or its permissions"
        if error.errno in NO_ROOM:
            remedy = "Make room on its disk"
        elif error.errno in DISK_FAULTS:
            remedy = "See that its disk or server works"
        raise JournalError(
            f"Cannot use the campaign folder {folder}: {error.strerror or error}. "
            f"{remedy}; then run again."
        ) from error
