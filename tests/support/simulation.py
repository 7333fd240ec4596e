"""The real coordinator and planner, with workers and a clock that are only simulated."""

import asyncio
import contextlib
import copy
import dataclasses
import selectors
import types

import numpy as np

from leadline.coordinator import Coordinator
from leadline.entries import Run
from leadline.journal import Journal
from leadline.problem.oracle import evaluate
from leadline.recording import past_of
from leadline.strategies.planner import Planner
from leadline.strategies.steps import step


def busy_share(spans, workers, warm_up=0):
    """From the start of the first evaluation after `warm_up` to the start of the last."""
    starts, ends = np.transpose(sorted(spans))
    first, last = starts[warm_up], starts[-1]
    return (ends.clip(first, last) - starts.clip(first, last)).sum() / workers / (last - first)


class JumpingLoop(asyncio.SelectorEventLoop):
    """Skips ahead instead of waiting."""

    def __init__(self):
        self.now = 0.0
        selector = selectors.DefaultSelector()
        real_select = selector.select

        def select(timeout):
            assert timeout is not None, "deadlock: nothing is left that could happen"
            self.now += timeout
            return real_select(0)

        selector.select = select
        super().__init__(selector)

    def time(self):
        return self.now


class LocalPlanning(contextlib.nullcontext):
    """Takes the place of `Planning`, in this process."""

    def __init__(self, parcel, past, *placement):
        super().__init__(self)
        self.parcel = parcel
        self.restart(past)

    def restart(self, past):
        self.planner = Planner(self.parcel.open(), past)

    async def step(self, news):
        return copy.deepcopy(step(self.planner, news))

    async def fit(self, request):
        return request.run()


class Simulation:
    def __init__(self, settings, oracle, workers, seconds=lambda point: 1.0, fit_seconds=0.1):
        self.settings, self.oracle, self.workers = settings, oracle, workers
        self.seconds, self.fit_seconds = seconds, fit_seconds
        self.journal = Journal(None, settings.space)
        self.history = self.journal.history
        self.spans, self.fitted_when_dispatched, self.limits = [], [], []
        self.steps = 0

    def run(self, max_time=None, interrupt_at=None):
        self.journal.append(Run.of(self.settings, {"the oracle": "0"}))
        self.planner = Planner(self.settings, past_of(self.history))
        with asyncio.Runner(loop_factory=JumpingLoop) as runner:
            return runner.run(self._run(max_time, interrupt_at))

    async def _run(self, max_time, interrupt_at):
        self.free = asyncio.Queue()
        for number in range(1, self.workers + 1):
            self.free.put_nowait(types.SimpleNamespace(number=number, node_name="a", is_ready=True))
        budget = self.settings.most_results
        coordinator = Coordinator(self.journal, self, self, self.workers, budget, max_time)
        return await coordinator.run(self.interruption(interrupt_at))

    def interruption(self, at):
        return asyncio.sleep(at) if at else asyncio.get_running_loop().create_future()

    async def acquire(self):
        return await self.free.get()

    def limit(self, most, for_now):
        self.limits.append((asyncio.get_running_loop().time(), most, for_now))

    async def evaluate(self, worker, point):
        start, seconds = asyncio.get_running_loop().time(), self.seconds(point)
        self.spans.append((start, start + seconds))
        snapshot = self.history.snapshot
        self.fitted_when_dispatched.append(
            (len(self.history.evaluations), snapshot and snapshot.count)
        )
        await asyncio.sleep(seconds)
        self.free.put_nowait(worker)
        return dataclasses.replace(
            evaluate(self.oracle, point), seconds=seconds, worker=worker.number
        )

    def restart(self, past):
        self.planner = Planner(self.settings, past)

    async def step(self, news):
        self.steps += 1
        await asyncio.sleep(0.005)
        return copy.deepcopy(step(self.planner, news))

    async def fit(self, request):
        await asyncio.sleep(self.fit_seconds)
        return request.run()
