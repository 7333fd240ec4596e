"""One writer for a campaign's folder, whatever becomes of its lock file.

The lock file is locked, which other hosts see, and so is the folder itself, which deleting a file
does not undo. The file also names its holder, for file systems that have no locks.
"""

import contextlib
import errno
import fcntl
import os
import socket
import time
import weakref
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from pydantic import TypeAdapter, ValidationError

from leadline.problem.destinations import is_link
from leadline.problem.errors import JournalError
from leadline.problem.job_folders import LOCK_NAME

# Far more than a holder's record, with a host name of at most 255 characters.
RECORD_BYTES = 1_024
# The system gives a process's start only to within the second of the boot.
START_SLACK_SECONDS = 2


class FolderInUseError(JournalError):
    """Another writer has the folder."""


def is_alive(host: str, pid: int, at: float) -> bool | None:
    """Whether a process that existed `at` a time still does; None if it ran on another host."""
    if host != socket.gethostname():
        return None
    try:
        process = psutil.Process(pid)
        is_same = process.create_time() <= at + START_SLACK_SECONDS
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass(frozen=True)
class _Holder:
    """What the lock file says.

    Attributes:
        inode: That of the folder, so that a copy of it is not taken to be held.
    """

    inode: int
    host: str = field(default_factory=lambda: socket.gethostname())
    pid: int = field(default_factory=os.getpid)
    at: float = field(default_factory=time.time)


_HOLDER = TypeAdapter(_Holder)


class FolderLock:
    """Held from `hold` until `release`, or until this object or its process is gone."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / LOCK_NAME
        self._descriptors: dict[Path, int] = {}
        self._record = b""
        self.is_released = False
        _LOCKS.add(self)

    def hold(self) -> None:
        """Take the lock, or take it again if the folder or its lock file has been replaced."""
        if not self._has(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._take(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        elif self._has(self._path) and self._read() == self._record:
            return
        # A name in the file only counts where the system's lock has proved nothing.
        is_proof = not self._has(self._path) and self._take_file()
        inode = os.fstat(self._descriptors[self.folder]).st_ino
        if not is_proof:
            self._refuse_another_holder(inode)
        self._record = _HOLDER.dump_json(_Holder(inode))
        os.ftruncate(self._descriptors[self._path], 0)
        os.pwrite(self._descriptors[self._path], self._record, 0)

    @property
    def has_its_folder(self) -> bool:
        """Whether the path still leads to the folder that was locked."""
        return self._has(self.folder)

    def sync_folder(self) -> None:
        """Make a new file's name durable. Lustre and some NFS refuse, and need no telling."""
        with contextlib.suppress(OSError):
            os.fsync(self._descriptors[self.folder])

    def release(self) -> None:
        with contextlib.suppress(OSError):
            if self._path in self._descriptors and self._read() == self._record:
                os.ftruncate(self._descriptors[self._path], 0)
        for descriptor in self._descriptors.values():
            # Closing is not enough while a child that is just starting has a copy.
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
        self.disown()

    def disown(self) -> None:
        """Close this process's descriptors, and leave the lock to any other that shares them."""
        self.is_released = True
        while self._descriptors:
            with contextlib.suppress(OSError):
                os.close(self._descriptors.popitem()[1])

    def __del__(self) -> None:
        self.release()

    def _has(self, path: Path) -> bool:
        try:
            descriptor = self._descriptors.get(path)
            return descriptor is not None and os.path.samestat(os.fstat(descriptor), os.stat(path))
        except OSError:  # Deleted, or on NFS stale.
            return False

    def _take_file(self) -> bool:
        if is_link(self._path):
            self._path.unlink()
        return self._take(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW)

    def _take(self, path: Path, flags: int) -> bool:
        """Open and lock it. Returns whether the file system has locks."""
        descriptor, has_locks = os.open(path, flags, 0o666), True
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EWOULDBLOCK, errno.EACCES):
                os.close(descriptor)
                raise self._in_use() from None
            has_locks = False
        if path in self._descriptors:
            with contextlib.suppress(OSError):
                os.close(self._descriptors[path])
        self._descriptors[path] = descriptor
        return has_locks

    def _read(self) -> bytes:
        return os.pread(self._descriptors[self._path], RECORD_BYTES, 0)

    def _refuse_another_holder(self, inode: int) -> None:
        try:
            holder = _HOLDER.validate_json(record := self._read())
        except ValidationError:
            return
        if record == self._record or holder.inode != inode:
            return
        if alive := is_alive(holder.host, holder.pid, holder.at):
            raise self._in_use()
        if alive is None:
            raise FolderInUseError(
                f"{self.folder} may be in use by process {holder.pid} on {holder.host}. Its file "
                "system has no locks (flock), so only that host can tell. If the process has "
                f"ended, delete {self._path} and run again."
            )

    def _in_use(self) -> FolderInUseError:
        return FolderInUseError(
            f"{self.folder} is in use by another campaign or Learner that is still running. "
            "Wait for it, stop or close it, or give another path."
        )


_LOCKS: "weakref.WeakSet[FolderLock]" = weakref.WeakSet()


def _disown_all() -> None:
    """A forked child must neither write, nor release the lock, nor keep it after its parent."""
    for lock in _LOCKS:
        lock.disown()


os.register_at_fork(after_in_child=_disown_all)
