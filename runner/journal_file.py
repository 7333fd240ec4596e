"""The journal's bytes on disk, kept whole whatever is done to the file while it is open.

Editors, sync tools and `mv` replace a file, and a writer that only held it open would go on into
one that nobody can find. So the writer keeps all the bytes, and looks before and after each write.
"""

import errno
import logging
import os
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from leadline.folder_lock import FolderInUseError, FolderLock
from leadline.problem.destinations import draft_beside, is_link, unused_path
from leadline.problem.errors import JournalError
from leadline.problem.job_folders import JOURNAL_NAME

log = logging.getLogger("leadline")

# A file that is changed during each of so many writes in a row is being fought over.
WRITE_ATTEMPTS = 20
CANNOT_SYNC = (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP)


class _Stamp(NamedTuple):
    """What differs once a file is touched. Unlike its other times, `changed` cannot be set."""

    inode: int
    size: int
    changed: int

    @classmethod
    def of(cls, status: os.stat_result) -> "_Stamp":
        return cls(status.st_ino, status.st_size, status.st_ctime_ns)


class JournalFile:
    """Holds the folder's lock. Nothing is written to the journal before the first `append`.

    Attributes:
        content: What the file has to hold.
    """

    def __init__(self, folder: Path) -> None:
        self._lock = FolderLock(folder)
        try:
            self._lock.hold()
            self.content = bytearray(read_journal(folder))
            self._mode = stat.S_IMODE(self._path.stat().st_mode) if self.content else None
        except BaseException:
            self._lock.release()
            raise
        self._torn = b""  # The file may go on with a part of this, from a write that was cut off.
        self._stamp: _Stamp | None = None
        self._is_written = False

    @property
    def folder(self) -> Path:
        return self._lock.folder

    @property
    def _path(self) -> Path:
        return self.folder / JOURNAL_NAME

    def cut(self, length: int) -> None:
        """What follows so many bytes is a torn line, for the next write to replace."""
        self._torn = bytes(self.content[length:])
        del self.content[length:]

    def append(self, lines: bytes) -> None:
        if self._lock.is_released:
            raise JournalError(f"The journal in {self.folder} is closed. Open the folder again.")
        if self.content and not self.content.endswith(b"\n"):
            lines = b"\n" + lines
        for _ in range(WRITE_ATTEMPTS):
            self._restore()
            if self._extend(lines):
                self.content += lines
                self._is_written = True
                return
        raise JournalError(
            f"Another program keeps changing {self._path}. Stop it, or keep it out of that "
            "folder; then run again."
        )

    def keep_whole(self) -> None:
        """Put back what has been written, if anything has happened to it."""
        if self._is_written and not self._lock.is_released:
            self._restore()

    def close(self) -> None:
        self._stamp = None  # Compare every byte: an edit within one tick of the clock has no stamp.
        try:
            self.keep_whole()
        except OSError as error:
            if not self._is_whole(_bytes_if_any(self._path)):
                rescue = Path(tempfile.mkdtemp(prefix="leadline-"))
                (rescue / JOURNAL_NAME).write_bytes(self.content)
                raise JournalError(
                    f"{self._path} was changed or removed, and cannot be put back: "
                    f"{error.strerror}. The whole campaign is in {rescue}. Move that folder to a "
                    "lasting place."
                ) from error
        finally:
            self._lock.release()

    def _restore(self) -> None:
        self._hold_a_folder()
        stamp = self._stamp_now()
        if stamp and stamp == self._stamp:
            return
        found = _bytes_if_any(self._path)
        if self._is_whole(found) and not is_link(self._path):
            self._stamp = stamp
        else:
            self._rewrite(found)

    def _hold_a_folder(self) -> None:
        """Its own or, if another campaign has got in there, a new one beside that."""
        try:
            is_same = self._lock.has_its_folder
            self._lock.hold()
            if is_same or self.content.startswith(_bytes_if_any(self._path) or b""):
                return
        except FolderInUseError:
            pass
        taken, lock = self.folder, FolderLock(unused_path(self.folder, "-continued-"))
        lock.hold()
        self._lock.release()
        self._lock = lock
        log.warning(
            "Another campaign has taken over %s. This one goes on in %s, with all its results.",
            taken,
            self.folder,
        )

    def _is_whole(self, found: bytes | None) -> bool:
        if found is None or not found.startswith(self.content):
            return False
        return self._torn.startswith(found[len(self.content) :])

    def _rewrite(self, found: bytes | None) -> None:
        path, was_link, aside = self._path, self._path.is_symlink(), None
        with draft_beside(path) as draft:
            with draft.open("xb", buffering=0) as file:
                if self._mode:
                    os.fchmod(file.fileno(), self._mode | stat.S_IWUSR)
                _write_and_sync(file.fileno(), self.content)
                inode = os.fstat(file.fileno()).st_ino
            if found and not (self._is_whole(found) or self.content.startswith(found)):
                aside = path.rename(unused_path(path, ".replaced-"))
            draft.replace(path)
        self._lock.sync_folder()
        stamp = self._stamp_now()
        self._stamp = stamp if stamp and stamp[:2] == (inode, len(self.content)) else None
        if self.content and not self._is_whole(found):
            kept = f" What was there instead is kept as {aside.name}." if aside else ""
            log.warning(
                "%s was changed, moved or removed while in use, and has been put back whole.%s",
                path,
                kept,
            )
        elif was_link:
            log.warning("%s was a link, and is now a copy. Its target is left as it was.", path)

    def _extend(self, lines: bytes) -> bool:
        """Whether the lines went onto the end of the very file that `_restore` saw."""
        if self._stamp is None or self._stamp_now() != self._stamp:
            return False
        try:
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW)
        except FileNotFoundError:
            return False
        try:
            status, length = os.fstat(descriptor), len(self.content)
            if _Stamp.of(status) != self._stamp:
                return False
            self._stamp, self._mode = None, stat.S_IMODE(status.st_mode)
            if status.st_size > length:
                os.ftruncate(descriptor, length)
            self._torn = lines
            _write_and_sync(descriptor, lines)
        finally:
            os.close(descriptor)
        stamp = self._stamp_now()
        if stamp and stamp[:2] == (status.st_ino, length + len(lines)):
            self._stamp, self._torn = stamp, b""
        return self._stamp is not None

    def _stamp_now(self) -> _Stamp | None:
        try:
            return _Stamp.of(self._path.lstat())
        except FileNotFoundError:
            return None


def read_journal(folder: Path) -> bytes:
    """Its bytes, or none if there is no such file."""
    path = folder / JOURNAL_NAME
    if path.is_file():
        return path.read_bytes()
    if os.path.lexists(path):
        what = f"a link to {path.readlink()}, which is no file" if path.is_symlink() else "no file"
        raise JournalError(f"{path} is {what}. Put the journal there, or give another path.")
    return b""


def _bytes_if_any(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except FileNotFoundError:
        return None


def _write_and_sync(descriptor: int, data: bytes | bytearray) -> None:
    written = 0
    while written < len(data):
        written += os.write(descriptor, data[written:] if written else data)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in CANNOT_SYNC:
            raise
