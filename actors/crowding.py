"""Telling a run that needs too much memory from the neighbours that are killed along with it.

Ray's memory monitor and the kernel choose their victims by age and by size, and not by guilt. So a
run that was short of memory is repeated among ever fewer others, until it works or is alone.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from leadline.problem.resources import MAX_WORKERS

# One culprit among n runs is found in 4 log4(n) rounds. Halving takes as many, but runs it oftener.
THINNING = 4
# Ray looks at the memory four times a second, so one shortage claims its victims within this time.
SAME_MOMENT_SECONDS = 1
# As Python, C, C++, Fortran and CUDA put it. The kernel sends signal 9, which a shell calls 137.
OUT_OF_MEMORY = re.compile(
    r"MemoryError|out of memory|allocate memory|bad_alloc|insufficient (virtual )?memory"
    r"|allocation would exceed|SIGKILL|signal 9\b|(code|status) 137\b",
    re.IGNORECASE,
)


def oom_kills() -> int:
    """How many processes this machine's kernel has killed for memory, in control groups too."""
    try:
        found = re.search(rb"oom_kill (\d+)", Path("/proc/vmstat").read_bytes())
    except OSError:  # The oracle may have used up the file descriptors.
        return 0
    return int(found[1]) if found else 0


@dataclass(eq=False)
class Run:
    """An attempt on a node.

    Attributes:
        most_at_once: How many runs, itself included, it allows there.
        peak: How many there have been at once, since it started.
    """

    most_at_once: int
    peak: int = 1
    died: bool = False
    died_with_others: bool = False

    def thinned(self) -> int:
        """The `most_at_once` of its next attempt, after a shortage."""
        return max(1, self.peak // THINNING)


class Crowd:
    """A pool's runs on one node."""

    def __init__(self) -> None:
        self._runs: set[Run] = set()
        self._queue, self._one_left = asyncio.Lock(), asyncio.Event()

    @contextlib.asynccontextmanager
    async def joined(self, most_at_once: int | None) -> AsyncIterator[Run]:
        """Wait in turn until the node has as few runs as this one and those on it allow."""
        run = Run(most_at_once or MAX_WORKERS)
        async with self._queue:
            while len(self._runs) >= min(each.most_at_once for each in (run, *self._runs)):
                self._one_left.clear()
                await self._one_left.wait()
            self._runs.add(run)
        for each in self._runs:
            each.peak = max(each.peak, len(self._runs))
        try:
            yield run
        finally:
            self._runs.remove(run)
            self._one_left.set()

    async def note_death(self, run: Run) -> None:
        """Wait for others to die of the same cause, and for the memory to come back."""
        run.died = True
        for other in self._runs - {run}:
            if other.died:
                run.died_with_others = other.died_with_others = True
        if run.peak > 1 or run.most_at_once == 1:
            await asyncio.sleep(SAME_MOMENT_SECONDS)
