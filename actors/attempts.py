"""Running a point on a worker, and deciding whether a failure is the point's own."""

import asyncio
import logging
from collections import defaultdict
from dataclasses import replace

from leadline.actors.crowding import Crowd, Run
from leadline.actors.downtime import Downtime
from leadline.actors.fleet import Fleet
from leadline.actors.retries import Tries, pause
from leadline.actors.wear import Wear
from leadline.actors.worker import Worker
from leadline.problem.evaluation import Evaluation
from leadline.problem.programs.logs import Attempt
from leadline.problem.space import Point

log = logging.getLogger("leadline")

# A probe costs a run, so it waits until a point has met so many outages.
PROBE_EVERY = 3


class Attempts:
    """A point is not blamed for an outage, for its neighbours' memory or for a worn-out worker.

    Args:
        retries: As for `OraclePool`.
    """

    def __init__(self, fleet: Fleet, retries: int, downtime: Downtime) -> None:
        self._fleet, self._retries = fleet, retries
        self._crowds: dict[str | None, Crowd] = defaultdict(Crowd)
        self._wear, self._downtime = Wear(), downtime
        self._has_told = False
        self._good_point: Point | None = None

    async def make(self, worker: Worker, tries: Tries) -> Worker | None:
        """Returns the worker that gave the point its result, or None if it is to be tried again."""
        while await self._needs_another(worker, tries):
            if not (tries.doubted and (fresh := await self._fleet.fresh_worker())):
                return None
            worker = fresh
        return worker

    async def _needs_another(self, worker: Worker, tries: Tries) -> bool:
        node, was_used, rest = worker.node, worker.is_used, 0.0
        doubted, tries.doubted = tries.doubted, None
        try:
            if not (ran := await self._run(worker, tries)):
                return True
            attempt, run = ran
            if attempt is None:
                return tries.note(None, self._retries)
            evaluation = attempt.evaluation
            if evaluation.cause == "outage" and tries.sound_node == worker.node_name:
                failure = f"This input fills the disk by itself. {evaluation.failure}"
                own_fault = replace(evaluation, cause="raised", failure=failure)
                return tries.note(replace(attempt, evaluation=own_fault), retries=0)
            if evaluation.cause == "outage":
                if not await self._works_otherwise(worker, tries):
                    rest = self._rest_in_outage(worker, evaluation)
                return True
            if evaluation.outputs:
                self._good_point = evaluation.point
            self._downtime.note_result(evaluation, worker.node_name)
            lacked_memory = worker.lacked_memory or run.died_with_others
            self._wear.learn(evaluation, not was_used, doubted)
            streak = worker.failures_in_a_row
            if was_used and (lacked_memory or self._wear.may_explain(evaluation, streak)):
                tries.doubted = evaluation
            # An allocation that fails in a used worker is likeliest to be that worker's own leak.
            own_leak = was_used and evaluation.cause == "raised"
            if lacked_memory and not own_leak and self._had_neighbours(worker, node, run):
                self._tell_of_crowding(worker.node_name)
                return tries.note_crowded_out(run.thinned())
            if (again := tries.note(attempt, self._retries)) and evaluation.cause == "raised":
                await asyncio.sleep(pause(len(tries.attempts)))
            return again or tries.doubted is not None
        finally:
            worker.is_busy = False
            self._fleet.take_back(worker, worn_out=tries.doubted is not None, rest=rest)

    async def _works_otherwise(self, worker: Worker, tries: Tries) -> bool:
        """Now and then, try a good point in its place. If that works, the next attempt decides."""
        tries.outages, tries.sound_node = tries.outages + 1, None
        if tries.outages % PROBE_EVERY or self._good_point is None:
            return False
        probe = await worker.attempt(self._good_point)
        if probe and probe.evaluation.outputs:
            tries.sound_node, tries.most_at_once = worker.node_name, 1
        return tries.sound_node is not None

    def _rest_in_outage(self, worker: Worker, evaluation: Evaluation) -> float:
        others_work = self._fleet.has_hope_besides(worker)
        left = self._downtime.note_outage(evaluation, worker.node_name, others_work)
        return min(pause(worker.failures_in_a_row), left)

    def _tell_of_crowding(self, node: str) -> None:
        if not self._has_told:
            self._has_told = True
            log.warning(
                "Memory seems to have run out on %s. The runs that failed there are repeated, "
                "fewer at a time. To save that time, state an evaluation's memory in resources.",
                node,
            )

    def _had_neighbours(self, worker: Worker, node: str | None, run: Run) -> bool:
        """Idle ones count too, if they may hold memory that they have leaked."""
        return run.most_at_once > 1 and (run.peak > 1 or bool(self._fleet.used_on(node) - {worker}))

    async def _run(self, worker: Worker, tries: Tries) -> tuple[Attempt | None, Run] | None:
        """None if it never began, as the worker was gone, which is no loss of this point's."""
        crowd = self._crowds[worker.node]
        async with crowd.joined(tries.most_at_once) as run:
            if self._fleet.is_draining:
                return None
            worker.is_busy = True
            if run.most_at_once == 1 and worker.is_ready:
                await self._fleet.renew(self._fleet.used_on(worker.node) - {worker})
            if not await worker.answers(doubted=bool(tries.attempts or tries.losses)):
                return None
            attempt = await worker.attempt(tries.point)
            # A program's signal is known, and a segmentation fault is no sign of a shortage.
            maybe_killed = worker.lacked_memory or not worker.is_ready
            if attempt and attempt.evaluation.cause == "crashed" and maybe_killed:
                await crowd.note_death(run)
            return attempt, run
