"""Ctrl-C and SIGTERM: campaigns wind down first, and the signal then takes its usual course.

SIGHUP only says that the terminal has closed, which is no reason to give up a simulation.
"""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from types import FrameType
from typing import Any

from leadline.streams import silence_closed_streams

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupt:
    """Requests to stop, which any thread or signal handler can make."""

    def __init__(self) -> None:
        self._drain: Future[None] = Future()
        self._abort: Future[None] = Future()

    def request(self, at_once: bool) -> None:
        for level in (self._drain, self._abort) if at_once else (self._drain,):
            if not level.done():
                level.set_result(None)

    async def drain(self) -> None:
        """Returns when no more evaluations are to be started."""
        await asyncio.shield(asyncio.wrap_future(self._drain))

    async def abort(self) -> None:
        """Returns when running evaluations are to be given up."""
        await asyncio.shield(asyncio.wrap_future(self._abort))


class _Handler:
    """One handler for all the campaigns that are running."""

    def __init__(self) -> None:
        self.interrupts: list[Interrupt] = []
        self.previous: dict[int, Any] = {}
        self.received: int | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        at_once = number == signal.SIGTERM or self.received is not None
        self.received = number
        for interrupt in self.interrupts:
            interrupt.request(at_once)


_HANDLER = _Handler()


@contextlib.contextmanager
def deferred_signals(interrupt: Interrupt) -> Iterator[None]:
    """Pass signals to `interrupt`, and raise them again once the last campaign has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    if not _HANDLER.interrupts:
        taken = [each for each in SIGNALS if signal.getsignal(each) not in (signal.SIG_IGN, None)]
        _HANDLER.previous = {each: signal.signal(each, _HANDLER) for each in taken}
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            # Ignored and not handled, as by nohup, since only that passes on to child processes.
            _HANDLER.previous[signal.SIGHUP] = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    _HANDLER.interrupts.append(interrupt)
    try:
        yield
    finally:
        _HANDLER.interrupts.remove(interrupt)
        if not _HANDLER.interrupts:
            silence_closed_streams()
            for number, previous in _HANDLER.previous.items():
                signal.signal(number, previous)
            received, _HANDLER.received = _HANDLER.received, None
            if received is not None:
                with contextlib.suppress(OSError):
                    print(end="", flush=True)
                signal.raise_signal(received)
