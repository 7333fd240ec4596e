"""The user's files on nodes that share no file system with the driver."""

import contextlib
import fcntl
import functools
import os
import shutil
import socket
import stat
import time
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from filelock import FileLock

from leadline.actors.belongings import Belongings
from leadline.problem.errors import InputError
from leadline.problem.job_folders import in_rays_copy


class Shipment:
    """The files as they are now, with which any node can stand in for this one.

    Args:
        folder: The driver's current folder.

    Attributes:
        withdraw: Removes the mark that is left in that folder.
    """

    def __init__(self, belongings: Belongings, folder: str) -> None:
        self._name, self._folder, self._made_at = uuid.uuid4().hex, folder, time.time()
        self._roots = {folder, *belongings.roots} - {os.sep}
        self._excess = belongings.excess()
        self._stamps = {path: _stamp(status) for path, status in belongings.found.items()}
        self._index: list[tuple[str, int, slice | None]] = []
        packed = bytearray()
        for path, content in () if self._excess else belongings.contents():
            span = None if content is None else slice(len(packed), len(packed) + len(content))
            self._index.append((path, belongings.found[path].st_mode, span))
            packed += content or b""
        # The actors of a node share an array, but each would have its own copy of bytes.
        self._packed = np.frombuffer(packed, np.uint8)
        # Whoever sees this file has the folder itself, whatever has changed in it since.
        self._mark = _leave_mark(Path(folder), self._name)
        # In a folder that takes no mark, the files themselves have to tell.
        self._goes_by_stamps = belongings.is_complete and not self._mark.exists()
        self.withdraw = weakref.finalize(self, _remove, self._mark)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"withdraw": None}

    def is_needed(self) -> bool:
        """Whether this node lacks any of the files, or has another version."""
        # Ray names its copy of a job's folder by the contents.
        same = os.path.exists(self._folder if in_rays_copy(Path(self._folder)) else self._mark)
        if not (same or (self._goes_by_stamps and os.path.isdir(self._folder))):
            return True
        try:
            return not all(self._is_here(path, same) for path in self._stamps)
        except OSError:
            return True

    def _is_here(self, path: str, same_folder: bool) -> bool:
        if same_folder and path.startswith(self._folder + os.sep):
            return True
        status = os.stat(path)
        # One that has been written since is the driver's own, and no copy left from earlier.
        written_since = same_folder and status.st_mtime >= self._made_at
        return written_since or _stamp(status) == self._stamps[path]

    def unpack(self, store: Path) -> Callable[[str], str]:
        """Make a copy that lasts as long as this process. Returns where a driver's path now is."""
        if self._excess:
            raise InputError(f"{socket.gethostname()} lacks {self._folder}. {self._excess}")
        store.mkdir(mode=0o700, exist_ok=True)
        copy = store / self._name
        with FileLock(store / "lock"):
            if not copy.exists():
                _clear_unused(store)
                self._write(store / "partial")
                (store / "partial").rename(copy)
            fcntl.flock(os.open(copy, os.O_RDONLY), fcntl.LOCK_SH)
        return functools.partial(self._moved, copy)

    def _moved(self, top: Path, path: str) -> str:
        if not any(map(Path(path).is_relative_to, self._roots)):
            return path
        # What was not sent may be on every node, and a file that is yet to be written is on none.
        moved = f"{top}{path}"
        return path if os.path.exists(path) and not os.path.exists(moved) else moved

    def _write(self, top: Path) -> None:
        Path(f"{top}{self._folder}").mkdir(parents=True)
        for path, mode, span in self._index:
            copy = Path(f"{top}{path}")
            (copy if span is None else copy.parent).mkdir(parents=True, exist_ok=True)
            if span is not None:
                copy.write_bytes(self._packed[span].data)
                copy.chmod(stat.S_IMODE(mode) | stat.S_IRUSR)


def _leave_mark(folder: Path, name: str) -> Path:
    """Those that killed drivers of this machine have left are removed."""
    prefix = f".leadline-{socket.gethostname()}-"
    mark = folder / f"{prefix}{os.getpid()}.{name}"
    with contextlib.suppress(OSError):
        for other in folder.glob(f"{prefix}*"):
            pid = other.stem.removeprefix(prefix)
            if pid.isdecimal() and not psutil.pid_exists(int(pid)):
                _remove(other)
        mark.touch()
    return mark


def _remove(mark: Path) -> None:
    with contextlib.suppress(OSError):
        mark.unlink()


def _stamp(status: os.stat_result) -> tuple[int, int] | None:
    return None if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_mtime_ns)


def _clear_unused(store: Path) -> None:
    for copy in filter(Path.is_dir, list(store.iterdir())):
        handle = os.open(copy, os.O_RDONLY)
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(copy, ignore_errors=True)
        os.close(handle)
