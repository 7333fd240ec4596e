"""Ending a process together with all that it started, even if its owner is killed.

A family is a process group, whatever has inherited a mark in its environment, and the children and
groups of those. The mark finds programs that have left the group, as MPI ranks and daemons do.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import time
import uuid
from typing import Self

import psutil

MARK_PREFIX = "LEADLINE_FAMILY_"
# The inner shell outlives the outer one, which Ray kills along with an actor. It waits on a pipe,
# and starts this file only if the pipe closes before a second line has come.
WATCHER = 'exec 3<&0; (read group <&3; read over <&3 || exec "$@" "$group") & wait'
# A process that is stuck in the kernel cannot be ended, and is not waited for.
MAX_KILL_SECONDS = 10

_PIPES: set[int] = set()


class Family:
    """Processes that end, and a folder that is deleted, if this process dies inside the block.

    Attributes:
        mark: The environment that members must be started with.
    """

    def __init__(self, folder: str = "") -> None:
        self._name, self._folder, self._group = MARK_PREFIX + uuid.uuid4().hex, folder, 0
        self.mark = {self._name: "1"}

    def __enter__(self) -> Self:
        reading, self._pipe = os.pipe()
        _PIPES.add(self._pipe)
        avenger = [sys.executable, "-P", __file__, self._name, self._folder]
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", WATCHER, "leadline-watcher", *avenger],
            stdin=reading,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={k: v for k, v in os.environ.items() if not k.startswith(MARK_PREFIX)},
            start_new_session=True,
        )
        os.close(reading)
        return self

    def __exit__(self, *exception: object) -> None:
        self._tell("\n\n")
        _PIPES.remove(self._pipe)
        os.close(self._pipe)
        self._watcher.wait()

    def led_by(self, group: int) -> None:
        """Name the family's process group."""
        self._group = group
        self._tell(f"{group}\n")

    def end(self, grace: float) -> None:
        """Send SIGTERM, on which launchers end their remote parts, and SIGKILL after `grace`."""
        _end(self._name, self._group, grace)

    def _tell(self, text: str) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._pipe, text.encode())


def adopt_descendants() -> Family:
    """Make whatever this process starts from now on end with it."""
    if os.getpgrp() != os.getpid():
        os.setsid()
    family = Family().__enter__()
    family.led_by(os.getpid())
    os.environ.update(family.mark)
    return family


def _end(mark: str, group: int, grace: float) -> None:
    members = _members(mark, group, set())
    start = time.monotonic()
    for process in members if grace else ():
        with contextlib.suppress(psutil.Error):
            process.terminate()
    while members and (waited := time.monotonic() - start) < grace + MAX_KILL_SECONDS:
        for process in members if waited >= grace else ():
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
        members = _members(mark, group, members)


def _members(mark: str, group: int, known: set[psutil.Process]) -> set[psutil.Process]:
    members: set[psutil.Process] = set()
    others: dict[psutil.Process, set[int]] = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.status() == psutil.STATUS_ZOMBIE:
                continue
            own_group = os.getpgid(process.pid)
            if process in known or (group and own_group == group) or mark in process.environ():
                members.add(process)
            else:
                others[process] = {process.ppid(), own_group}
    found = members
    while pids := {each.pid for each in found}:
        found = {each for each, ties in others.items() if ties & pids} - members
        members |= found
    return members


def _close_pipes() -> None:
    """A forked child must not keep a watcher from seeing that the parent has died."""
    while _PIPES:
        os.close(_PIPES.pop())


os.register_at_fork(after_in_child=_close_pipes)

if __name__ == "__main__":
    _end(sys.argv[1], int(sys.argv[3] or 0), grace=0)
    if sys.argv[2]:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
