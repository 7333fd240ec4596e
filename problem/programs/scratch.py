"""Noticing that the disk of a run's folder is full, which many solvers do not."""

import errno
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from leadline.problem.errors import OracleError
from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Point

FULL = (errno.ENOSPC, errno.EDQUOT)
# A write is tried because only that shows a quota. It is more than fits into a folder's entry.
PROBE_BYTES = 2**14
# The pause between looks grows with the run, to spare a shared file system.
LEAST_PAUSE_SECONDS, MOST_PAUSE_SECONDS, PAUSE_SHARE = 0.05, 1.0, 0.01
# A program can fill this much and free it again between two looks.
TIGHT_BYTES = 2**30
# Where a disk takes only a part of a write, the file ends with a whole page.
PAGE_BYTES = 4096


class DiskFullError(OracleError):
    """A `Command` that was called as a function met a full disk."""


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, DiskFullError) or (isinstance(error, OSError) and error.errno in FULL)


def full_disk(point: Point, sign: str) -> Evaluation:
    failure = (
        f"The disk for the runs on {os.uname().nodename} is full: {sign}. "
        "Make room, or set TMPDIR to a larger one."
    )
    return Evaluation(point, cause="outage", failure=failure)


class DiskWatch:
    """Looks during the block too, since a program may delete its scratch files before it ends."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._refusal, self._is_tight = folder, "", False
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._over.set()
        self._thread.join()
        self._look()

    def sign_of_filling(self, results: Iterable[Path], complaints: str) -> str:
        """Why the files of results cannot be trusted, or nothing."""
        if self._refusal:
            return f"{self._refusal} in {self._folder.parent}"
        for words in map(os.strerror, FULL):
            if words in complaints:
                return f"the program said {words!r}"
        for path in filter(Path.is_file, results) if self._is_tight else ():
            if (size := path.stat().st_size) and not size % PAGE_BYTES:
                return f"{path.name} breaks off, and {self._folder.parent} has little room"
        return ""

    def _watch(self) -> None:
        start, pause = time.monotonic(), LEAST_PAUSE_SECONDS
        while not self._over.wait(pause):
            self._look()
            share = PAUSE_SHARE * (time.monotonic() - start)
            pause = min(LEAST_PAUSE_SECONDS + share, MOST_PAUSE_SECONDS)

    def _look(self) -> None:
        try:
            self._is_tight |= shutil.disk_usage(self._folder).free < TIGHT_BYTES
            with tempfile.TemporaryFile(dir=self._folder) as probe:
                probe.write(os.urandom(PROBE_BYTES))  # Zeros might be compressed away.
        except OSError as error:
            if is_full_disk(error):
                self._refusal = str(error.strerror)
