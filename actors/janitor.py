"""Clears up after an embedded Ray, even if its driver is killed.

Left alone, Ray's agents would spend a minute trying to report the death, and its folder would stay.
"""

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Iterator

import psutil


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
    sys.stdin.readline()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _wait_and_clear(sys.argv[1], sys.argv[2:])
