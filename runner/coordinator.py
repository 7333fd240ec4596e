"""The loop that keeps the workers busy. It does no numerics, and knows nothing of Ray."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from leadline.activity import Dispatch, Release
from leadline.entries import StopReason, Void
from leadline.events import Events
from leadline.importing import reconciled
from leadline.journal import Journal
from leadline.outages import Outages
from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Point
from leadline.screening import never_worked
from leadline.supply import Job, Planning, Supply

# How long the last fit and verdict may take, once the time is up and the results are in.
LAST_FIT_SECONDS = 30


class Pool(Protocol):
    async def acquire(self) -> Any:
        """A worker with a `number` and a `node_name`. It may be used while it `is_ready`."""

    def limit(self, most: int, for_now: int | None) -> None:
        """No more workers than `most` can be used, and fewer `for_now` during a pause.

        If that is none, runs that are under way finish, and no retry starts.
        """

    async def evaluate(self, worker: Any, point: Point) -> Evaluation | None:
        """None if the point is to be tried again, on any worker, as after a known outage."""


class Coordinator:
    """Moves points from the planner to the workers, and results to the journal and back.

    Time is the event loop's, so a simulated loop simulates the campaign.

    Args:
        workers: The most that the pool may ever have.
        budget: Finished evaluations at which to stop, those in the journal included.
        max_time: Seconds after which nothing more is started.
        accept: Called with each result before it is recorded. It may refuse one by raising.
        announce: Called with each result once it is on disk.
        outages: What watches for them, if not one with the defaults.
    """

    def __init__(
        self,
        journal: Journal,
        pool: Pool,
        planning: Planning,
        workers: int,
        budget: int,
        max_time: float | None = None,
        accept: Callable[[Evaluation], None] = lambda evaluation: None,
        announce: Callable[[Evaluation], None] = lambda evaluation: None,
        outages: Outages | None = None,
    ) -> None:
        self._journal, self._history = journal, journal.history
        self._pool, self._workers, self._budget = pool, workers, budget
        self._max_time, self._accept, self._announce = max_time, accept, announce
        self._events = Events()
        self._supply = Supply(journal, planning, self._events, serial=workers == 1)
        self._outages = outages or Outages(self._history, None, lambda message: None)
        self._idle: list[Any] = []
        self._running = 0
        self._probe: tuple[Point, asyncio.Future[Evaluation | None]] | None = None
        self._ended_by: StopReason | None = None
        self._overtime: asyncio.Future[None] | None = None

    async def run(self, interruption: Awaitable[object]) -> StopReason:
        """Run to the end. Once `interruption` has come about, nothing more is started."""
        events = self._events
        events.watch(interruption, self._on_interruption)
        if self._max_time is not None:
            events.watch(asyncio.sleep(self._max_time), self._on_time_up)
        events.watch(self._pool.acquire(), self._on_worker)
        try:
            while (reason := self._final_reason()) is None:
                events.do(self._dispatch)
                self._consult()
                self._steer()
                if self._ended_by and not (self._running or self._overtime):
                    self._overtime = events.watch(asyncio.sleep(LAST_FIT_SECONDS))
                await events.handle(wait=self._final_reason() is None)
        finally:
            await events.close()
        if events.error:
            raise events.error
        return reason

    def _pause_reason(self) -> StopReason | None:
        """Why no point may be dispatched just now. Running evaluations may yet change it."""
        supply = self._supply
        if self._events.error or never_worked(self._history):
            return "error"
        if self._ended_by == "interrupted":
            return "interrupted"
        if supply.ending and not (supply.reruns and self._room() > 0 and not self._ended_by):
            return supply.ending
        if self._room() <= 0:
            return "budget"
        return "exhausted" if supply.is_exhausted else self._ended_by

    def _final_reason(self) -> StopReason | None:
        reason = None if self._running else self._pause_reason()
        if reason in (None, "error", "interrupted"):
            return reason
        if self._outages.ongoing:
            return self._ended_by
        if self._supply.settled and (self._ended_by or not self._outages.inquiring):
            return reason
        # No other reason holds without the last verdict, which a resume will give.
        return "max_time" if self._overtime and self._overtime.done() else None

    def _room(self) -> int:
        return self._budget - len(self._history.evaluations) - self._running

    def _dispatch(self) -> None:
        self._idle = [worker for worker in self._idle if worker.is_ready]
        if self._probe and self._idle and not (self._events.error or self._ended_by):
            (point, answer), self._probe, worker = self._probe, None, self._idle.pop()
            self._journal.append(_handing(Job(point), worker))
            then = functools.partial(self._on_probe, point, worker.number, answer)
            self._events.watch(self._pool.evaluate(worker, point), then)
        if not self._idle or self._outages.ongoing or self._pause_reason():
            return
        jobs = self._supply.take(min(len(self._idle), self._room()))
        staffed = [(job, self._idle.pop()) for job in jobs]
        self._journal.append(*(_handing(job, worker) for job, worker in staffed))
        for (point, _, number), worker in staffed:
            self._running += 1
            number = number or self._outages.start()
            then = functools.partial(self._on_result, point, worker.number, number)
            self._events.watch(self._pool.evaluate(worker, point), then, self._on_run_ended)

    def _consult(self) -> None:
        pause = self._pause_reason()
        if not self._outages.ongoing and pause not in ("error", "interrupted"):
            self._supply.consult(len(self._idle), self._running, self._room(), pause)

    def _steer(self) -> None:
        """Tell the pool how many workers have a use."""
        if self._events.error or self._ended_by:
            return self._pool.limit(self._running, 0)
        busy = self._running + self._outages.inquiring
        paused = self._outages.ongoing or self._pause_reason()
        most = min(self._workers, max(busy, self._running + self._room()))
        return self._pool.limit(most, busy if paused else None)

    def _on_worker(self, worker: Any) -> None:
        self._idle.append(worker)
        self._events.watch(self._pool.acquire(), self._on_worker)

    def _on_run_ended(self) -> None:
        self._running -= 1

    def _on_result(
        self, point: Point, worker: int, number: int, evaluation: Evaluation | None
    ) -> None:
        if evaluation is None:
            self._supply.reruns.appendleft(Job(point, number=number))
            self._journal.append(Release(point, worker))
        elif self._outages.excuses(number, evaluation):
            self._supply.reruns.append(Job(point))
            self._journal.append(Release(point, worker))
        elif evaluation not in self._history:
            if evaluation.worker != worker:  # A fresh one has taken over from it.
                self._journal.append(Release(point, worker))
            self._record(evaluation)
            if self._outages.suspects_one(number, evaluation):
                self._events.watch(self._outages.inquire(self._run_aside, self._void))

    def _record(self, evaluation: Evaluation) -> None:
        *relabels, evaluation = reconciled(self._history, evaluation)
        self._accept(evaluation)
        self._journal.append(*relabels, evaluation)
        self._supply.tell(evaluation)
        if relabels:
            self._supply.replan()
        self._announce(evaluation)

    async def _run_aside(self, point: Point) -> Evaluation:
        """Evaluate on the next free worker, outside the budget and the journal."""
        while True:
            answer = asyncio.get_running_loop().create_future()
            self._probe = (point, answer)
            self._events.post()
            if evaluation := await answer:
                return evaluation

    def _on_probe(
        self, point: Point, worker: int, answer: asyncio.Future[Any], result: Evaluation | None
    ) -> None:
        answer.set_result(result)
        self._journal.append(Release(point, worker))

    def _void(self, failures: list[Evaluation], found: Evaluation | None) -> None:
        def handle() -> None:
            self._journal.append(Void(retry=True, ids=tuple(each.id for each in failures)))
            self._supply.reruns += [Job(each.point) for each in failures]
            if found:
                self._supply.reruns.remove(Job(found.point))
                self._record(found)
            self._supply.replan()

        self._events.post(handle)

    def _on_interruption(self, _: object) -> None:
        self._ended_by = "interrupted"

    def _on_time_up(self, _: object) -> None:
        self._ended_by = self._ended_by or "max_time"


def _handing(job: Job, worker: Any) -> Dispatch:
    return Dispatch(job.point, worker=worker.number, node=worker.node_name, again=job.again)
