"""Clears up after an embedded Ray, even if its driver is killed.

Left alone, Ray's agents would spend a minute trying to report the death, and its folder would stay.
Until then the folder is kept fresh: no worker can start once the system has deleted its token.
"""

import contextlib
import os
import select
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

# Many systems delete the temporary files that have not been used for some days.
REFRESH_SECONDS = 3_600


@contextlib.contextmanager
def janitor(folder: str, pids: list[int]) -> Iterator[None]:
    """End these processes and delete `folder` when the block, or this process, ends."""
    command = [sys.executable, "-P", __file__, folder, *map(str, pids)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        yield
    finally:
        process.communicate(b"\n")


def _wait_and_clear(folder: str, pids: list[str]) -> None:
    # Looked up now, so that a number which the system has given to another process is spared.
    processes = [each for each in psutil.process_iter() if str(each.pid) in pids]
    while not select.select([sys.stdin], [], [], REFRESH_SECONDS)[0]:
        _refresh(folder)
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


def _refresh(folder: str) -> None:
    for parent, _, names in os.walk(folder):
        for name in [".", *names]:
            with contextlib.suppress(OSError):
                os.utime(Path(parent, name), follow_symlinks=False)


if __name__ == "__main__":
    _wait_and_clear(sys.argv[1], sys.argv[2:])
