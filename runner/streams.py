"""Standard output and error, which may lose their terminal or their reader in mid-campaign."""

import os
import select
import sys
from collections.abc import Callable
from typing import Any

STANDARD_STREAMS = (1, 2)


def silence_closed_streams() -> None:
    """Send what nobody can read to the null device, so that no later `print` or exit fails."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed from the start, and then Ray does not start.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    poll = select.poll()
    for descriptor in STANDARD_STREAMS:
        poll.register(descriptor, 0)
    for descriptor, events in poll.poll(0):
        if events & (select.POLLERR | select.POLLHUP):
            with open(os.devnull, "wb") as null:
                os.dup2(null.fileno(), descriptor)


def unfailing_stderr() -> Any:
    """Standard error, for text that is not worth a simulation."""
    silence_closed_streams()
    return _Unfailing()


class _Unfailing:
    def __init__(self) -> None:
        self._stream = sys.stderr

    def write(self, text: str) -> None:
        self._try(self._stream.write, text)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _try(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except (OSError, ValueError):  # The latter if the program itself has closed it.
            silence_closed_streams()
