"""Tasks that run side by side, and whose results are handled one at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

Action = Callable[[], None]


class Events:
    """A queue of things that have happened.

    Attributes:
        error: The first that a task or an action has raised. Later events are still handled,
            because what is running is paid for.
    """

    def __init__(self) -> None:
        self.error: Exception | None = None
        self._queue: asyncio.Queue[Action] = asyncio.Queue()
        self._tasks: set[asyncio.Future[Any]] = set()

    def watch(
        self,
        work: Awaitable[Any],
        then: Callable[[Any], None] = lambda result: None,
        ended: Action = lambda: None,
    ) -> asyncio.Future[Any]:
        """Start `work`. When it is over, `ended` is called, and `then` with its result, if any."""

        def handle() -> None:
            if task in self._tasks:
                self._tasks.remove(task)
                ended()
                then(task.result())

        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(lambda _: self.post(handle))
        return task

    def drop(self, task: asyncio.Future[Any] | None) -> None:
        """Cancel a task, and ignore its result even if that has come."""
        if task in self._tasks:
            self._tasks.remove(task)
            task.cancel()

    def post(self, action: Action = lambda: None) -> None:
        self._queue.put_nowait(action)

    def do(self, action: Action) -> None:
        """At once, keeping any error."""
        try:
            action()
        except Exception as error:
            self.error = self.error or error

    async def handle(self, wait: bool) -> None:
        """All that has happened, after waiting for something to if need be."""
        if wait:
            self.do(await self._queue.get())
        while not self._queue.empty():
            self.do(self._queue.get_nowait())

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
