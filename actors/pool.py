"""A pool of Ray actors that evaluate the oracle."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any, Self

from leadline.actors.cluster import connected
from leadline.actors.parcel import Parcel
from leadline.actors.worker import Worker
from leadline.problem.errors import InputError, LeadlineError, duration, whole_number
from leadline.problem.evaluation import Evaluation
from leadline.problem.oracle import Oracle, check_oracle
from leadline.problem.space import Point

MAX_WORKERS = 10_000


class OraclePool:
    """Runs many evaluations at once. Use it with `async with`.

    Args:
        workers: How many at once. By default one for each core.
        timeout: How long one evaluation may take, in seconds or as text such as "2h".
        address: A Ray cluster to join. By default a Ray that is already in use, else the one in
            RAY_ADDRESS, else a private one that ends with the pool.
    """

    def __init__(
        self,
        oracle: Oracle,
        workers: int | None = None,
        *,
        timeout: float | str | None = None,
        address: str | None = None,
    ) -> None:
        check_oracle(oracle)
        self.workers = None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
        self._timeout = None if timeout is None else duration("timeout", timeout)
        self._oracle, self._parcel, self._address = oracle, Parcel(oracle, "The oracle"), address
        self._idle: asyncio.Queue[Worker | Exception] | None = None
        self._members: list[Worker] = []
        self._starting: set[asyncio.Task[None]] = set()
        self._open = contextlib.AsyncExitStack()
        self._checked_names: tuple[str, ...] | None = None

    async def __aenter__(self) -> Self:
        if self._idle is not None:
            raise LeadlineError("This pool is already open. Enter it once, and share it.")
        cluster = await self._open.enter_async_context(connected(self._address))
        self.workers = self.workers or cluster.cores
        # Oracles often wait on something else, so an embedded Ray does not ration the cores.
        cpus = 0 if cluster.embedded else 1
        self._idle = asyncio.Queue()
        self._members = [Worker(self._parcel, cpus, self._timeout) for _ in range(self.workers)]
        for worker in self._members:
            self._release(worker)
        return self

    async def __aexit__(self, *exception: object) -> None:
        idle, self._idle = self._idle, None
        if idle is not None:
            idle.put_nowait(LeadlineError("The pool was closed before this point could run."))
        for task in self._starting:
            task.cancel()
        for worker in self._members:
            worker.close()
        await self._open.aclose()

    async def submit(self, point: Mapping[str, Any]) -> Evaluation:
        """Evaluate a point on the next free worker. A failure is returned, not raised."""
        if not isinstance(point, Mapping):
            raise InputError(f"Submit one point, a dict of inputs, not {point!r}.")
        if tuple(point) != self._checked_names:
            check_oracle(self._oracle, point)
            self._checked_names = tuple(point)
        return await self.evaluate(await self.acquire(), dict(point))

    async def acquire(self) -> Worker:
        """Wait for a free worker, and keep it until it is passed to `evaluate`."""
        if (idle := self._idle) is None:
            raise LeadlineError(
                "The pool is not open. Use it as: async with OraclePool(...) as pool."
            )
        worker = await idle.get()
        if isinstance(worker, Exception):
            idle.put_nowait(worker)  # For everyone else who is waiting.
            raise worker
        return worker

    async def evaluate(self, worker: Worker, point: Point) -> Evaluation:
        try:
            return await worker.evaluate(point)
        finally:
            self._release(worker)

    def _release(self, worker: Worker) -> None:
        async def offer(idle: asyncio.Queue[Worker | Exception]) -> None:
            try:
                await worker.start()
            except Exception as error:
                idle.put_nowait(error)
            else:
                idle.put_nowait(worker)

        if self._idle is not None:
            task = asyncio.create_task(offer(self._idle))
            self._starting.add(task)
            task.add_done_callback(self._starting.discard)
