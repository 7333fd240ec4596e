"""Progress on standard error: a live line in a terminal, plain lines in a log."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator
from typing import TextIO, cast

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from leadline.history import History
from leadline.streams import UnfailingStderr
from leadline.summary import describe_count, describe_duration, describe_standing

log = logging.getLogger("leadline")

LIVE_SECONDS = 0.25
LOG_SECONDS = 5.0


class Progress:
    """Shows a history while it grows. Unless `shown`, it only speaks to the `leadline` logger."""

    def __init__(self, history: History, max_time: float | None, shown: bool) -> None:
        self._history, self._shown = history, shown
        self._stderr = UnfailingStderr()
        file = cast(TextIO, self._stderr)
        self._console = Console(file=file, markup=False, highlight=False, emoji=False)
        self._deadline = time.monotonic() + (max_time or math.inf)
        self._first_dispatch: tuple[float, int] | None = None

    def say(self, message: str) -> None:
        log.info("%s", message)
        if self._shown:
            self._console.print(message, soft_wrap=True)

    def warn(self, message: str) -> None:
        """Say it even where progress is not shown."""
        if self._shown:
            self.say(message)
        else:
            log.warning("%s", message)

    @contextlib.asynccontextmanager
    async def updating(self) -> AsyncIterator[None]:
        """Meanwhile a stalled reader holds nothing up. The end of the block waits for it."""
        live = self._shown and self._console.is_terminal and not self._console.is_dumb_terminal
        task = asyncio.create_task(self._show_live() if live else self._write_lines())
        # Python's handler of last resort would wait, unless the live line redirects it.
        handler = logging.StreamHandler(self._stderr)
        handler.setLevel(logging.WARNING)
        if not (live or log.hasHandlers()):
            log.addHandler(handler)
        with self._stderr.without_waiting():
            try:
                yield
            finally:
                log.removeHandler(handler)
                task.cancel()
                await asyncio.wait([task])

    def line(self) -> str:
        history = self._history
        line = (
            f"{describe_count(history)} done, {len(history.activity.running)} running, "
            f"{history.failures} failed, {' '.join(describe_standing(history))}"
        )
        left = self._seconds_left()
        if left == math.inf:
            return line
        limit = "at most " if history.run and history.run.goal else ""
        return f"{line}, {limit}{describe_duration(left)} left"

    async def _show_live(self) -> None:
        budget = self._history.run.budget if self._history.run else None
        with Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        ) as live:
            while True:
                bar = ProgressBar(budget, self._history.simulated, width=60)
                live.update(Group(Text(self.line()), bar), refresh=True)
                await asyncio.sleep(LIVE_SECONDS)

    async def _write_lines(self) -> None:
        history = self._history
        written, written_at = (history.simulated, 0), -math.inf
        while True:
            line, state = self.line(), (history.simulated, len(history.activity.running))
            if state != written and time.monotonic() >= written_at + LOG_SECONDS:
                self.say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}")
                written, written_at = state, time.monotonic()
            self._stderr.flush()
            await asyncio.sleep(LIVE_SECONDS)

    def _seconds_left(self) -> float:
        """Until the budget is spent at this run's pace, or the time is up."""
        history, now = self._history, time.monotonic()
        done, budget = history.simulated, history.run.budget if history.run else None
        if not self._first_dispatch and history.activity.running:
            self._first_dispatch = (now, done)
        left = max(0.0, self._deadline - now)
        if budget and self._first_dispatch and done > self._first_dispatch[1]:
            since, done_before = self._first_dispatch
            left = min(left, max(0, budget - done) * (now - since) / (done - done_before))
        return left
