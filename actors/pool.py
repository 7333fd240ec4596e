"""A pool of Ray actors that evaluate the oracle."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import ray

from leadline.actors.attempts import Attempts
from leadline.actors.capacity import allot
from leadline.actors.cluster import connected
from leadline.actors.downtime import Downtime
from leadline.actors.fleet import CLEAN_UP_SECONDS, Fleet
from leadline.actors.parcel import Parcel
from leadline.actors.retries import MAX_RETRIES, Tries
from leadline.actors.worker import Charter, Worker
from leadline.problem.errors import InputError, LeadlineError, duration, whole_number
from leadline.problem.evaluation import Evaluation
from leadline.problem.inputs import Choice
from leadline.problem.job_folders import lasting
from leadline.problem.oracle import Oracle, check_oracle
from leadline.problem.programs.command import Command
from leadline.problem.resources import MAX_WORKERS, Groups, as_groups
from leadline.problem.space import Point, Space

HASTY_CLEAN_UP_SECONDS = 3


class OraclePool:
    """Runs many evaluations at once. Use it with `async with`.

    Args:
        workers: How many at once. By default as many as the resources allow; on a cluster
            the pool follows the nodes, and asks the autoscaler for as many as it has points.
        resources: The `cpus`, `gpus`, `memory` and custom resources of one evaluation, as a dict.
            A list of dicts makes a group of workers for each, which may give its `workers`.
        timeout: How long one attempt may take, in seconds or as text such as "2h". The
            oracle's set-up gets as long, and a minute at least.
        retries: How often a point is tried again after an error, a crash or a timeout.
        max_outage: How long to keep trying while a fault of the machines, such as a full disk,
            spoils every run or every set-up. Then `submit` raises an `OracleError`.
        logs: The folder in which a `Command`'s logs are kept, by the id of each evaluation.
        address: A Ray cluster to join. By default a Ray that is already in use, else the one in
            RAY_ADDRESS, else a private one that ends with the pool.

    Attributes:
        fleet: What decides on the workers. A campaign steers it.
    """

    def __init__(
        self,
        oracle: Oracle,
        workers: int | None = None,
        *,
        resources: Groups = None,
        timeout: float | str | None = None,
        retries: int = 0,
        max_outage: float | str | None = None,
        logs: str | Path | None = None,
        address: str | None = None,
    ) -> None:
        check_oracle(oracle)
        workers = None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
        self.fleet = Fleet(as_groups(resources), workers, lambda: self._submitted)
        self._submitted = 0
        self._timeout = None if timeout is None else duration("timeout", timeout)
        self._retries = whole_number("retries", retries, 0, MAX_RETRIES)
        self._max_outage = None if max_outage is None else duration("max_outage", max_outage)
        self._logs = None if logs is None else lasting(Path(logs).expanduser().absolute())
        self._oracle, self._parcel, self._address = oracle, Parcel(oracle, "The oracle"), address
        self._idle: asyncio.Queue[Worker | Exception] | None = None
        self._tries: dict[tuple[str, ...], Tries] = {}
        self._open = contextlib.AsyncExitStack()
        self._checked_names: tuple[str, ...] | None = None

    @property
    def workers(self) -> int | None:
        """How many were asked for, or else how many the machines hold at present."""
        return self.fleet.fitting or self.fleet.workers

    async def __aenter__(self) -> Self:
        if self._idle is not None:
            raise LeadlineError("This pool is already open. Enter it once, and share it.")
        fleet = self.fleet
        async with contextlib.AsyncExitStack() as stack:
            cluster = await stack.enter_async_context(connected(self._address))
            allot(cluster, fleet.groups, fleet.workers, fleet.set_aside)
            parcel, is_program = ray.put(self._parcel), isinstance(self._oracle, Command)
            self._open = stack.pop_all()
        self._idle = asyncio.Queue()
        downtime = Downtime(self._max_outage)
        self._attempts = Attempts(fleet, self._retries, downtime)
        charter = Charter(cluster, parcel, self._timeout, is_program, self._parcel, downtime)
        fleet.open(charter, self._idle.put_nowait)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        idle, self._idle = self._idle, None
        if idle is not None:
            while not idle.empty():
                idle.get_nowait()
            idle.put_nowait(LeadlineError("The pool was closed before this point could run."))
        hasty = kind is not None and not issubclass(kind, Exception)
        async with self._open:
            await self.fleet.close(HASTY_CLEAN_UP_SECONDS if hasty else CLEAN_UP_SECONDS)

    async def submit(self, point: Mapping[str, Any]) -> Evaluation:
        """Evaluate a point on the next free worker. A failure is returned, not raised."""
        if not isinstance(point, Mapping):
            raise InputError(f"Submit one point, a dict of inputs, not {point!r}.")
        if tuple(point) != self._checked_names:
            check_oracle(self._oracle, point)
            self._checked_names = tuple(point)
        tries = Tries(dict(point))
        self._submitted += 1
        try:
            while not (evaluation := await self._attempt(await self.acquire(), tries)):
                pass
        finally:
            self._submitted -= 1
        return evaluation

    async def acquire(self) -> Worker:
        """Wait for a free worker. It is the caller's for one `evaluate`, while it `is_ready`."""
        if (idle := self._idle) is None:
            raise LeadlineError(
                "The pool is not open. Use it as: async with OraclePool(...) as pool."
            )
        while not isinstance(worker := await idle.get(), Exception):
            if worker.is_ready:
                return worker
        idle.put_nowait(worker)  # For everyone else who is waiting.
        raise worker

    async def evaluate(self, worker: Worker, point: Point) -> Evaluation | None:
        """One attempt. None means that the point is to be given to the next free worker.

        If the worker may be worn out, a fresh one makes a second, and the result bears its number.
        """
        key = tuple(map(repr, point.values()))
        tries = self._tries.pop(key, None) or Tries(point)
        if not (evaluation := await self._attempt(worker, tries)):
            self._tries[key] = tries
        return evaluation

    def expect(self, space: Space) -> None:
        """Before the pool is opened: have the files that this space's choices name sent too."""
        choices = (each for each in space.inputs.values() if isinstance(each, Choice))
        self._parcel.expect(option for each in choices for option in each.options)

    def limit(self, most: int, for_now: int | None = None) -> None:
        """Keep no more workers than `most`, nor, after a while, than can be used `for_now`."""
        self.fleet.limit(most, for_now)

    async def _attempt(self, worker: Worker, tries: Tries) -> Evaluation | None:
        last = await self._attempts.make(worker, tries)
        if self._idle is None and not (last and tries.attempts[-1].evaluation.outputs):
            raise LeadlineError("The pool was closed before this point had its result.")
        if last is None:
            return None
        if any(each.logs for each in tries.attempts):
            evaluation = await asyncio.to_thread(tries.result, self._logs)
        else:
            evaluation = tries.result(None)
        return dataclasses.replace(evaluation, worker=last.number, node=last.node_name)
