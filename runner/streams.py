"""Standard output and error, whose terminal or reader may end or stall in mid-campaign."""

import contextlib
import os
import select
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

STANDARD_STREAMS = (1, 2)
# A pipe that has any room takes so many characters, of up to four bytes, without waiting.
PIECE_LENGTH = select.PIPE_BUF // 4
MAX_BACKLOG_PIECES = 10_000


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


class UnfailingStderr:
    """Standard error, for text that is not worth a simulation."""

    def __init__(self) -> None:
        silence_closed_streams()
        self._stream = sys.stderr
        self._backlog: deque[str] = deque(maxlen=MAX_BACKLOG_PIECES)
        self._may_wait = True

    @contextlib.contextmanager
    def without_waiting(self) -> Iterator[None]:
        """Within the block, text that the reader has no room for is kept for a later `flush`."""
        self._may_wait = False
        try:
            yield
        finally:
            self._may_wait = True
            self.flush()

    def write(self, text: str) -> None:
        self._backlog += (text[k : k + PIECE_LENGTH] for k in range(0, len(text), PIECE_LENGTH))
        self.flush()

    def flush(self) -> None:
        while self._backlog and (self._may_wait or self._has_room()):
            try:
                self._stream.write(self._backlog.popleft())
                self._stream.flush()
            # If the program itself has closed it, or another thread has taken the last piece.
            except (ValueError, IndexError):
                pass
            except OSError:
                silence_closed_streams()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _has_room(self) -> bool:
        try:
            return bool(select.select([], [self._stream], [], 0)[1])
        except (OSError, ValueError, TypeError):  # It is no file, or is closed.
            return True
