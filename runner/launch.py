"""One run of a campaign: from an open journal, through the actors, to a recorded stop."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Callable
from dataclasses import dataclass

from leadline.actors.cluster import connected
from leadline.actors.parcel import Parcel
from leadline.actors.planning import Planning
from leadline.actors.pool import OraclePool
from leadline.coordinator import Coordinator
from leadline.history import Cancel, Run, Stop, StopReason, Void
from leadline.interrupts import Interrupt
from leadline.journal import Journal
from leadline.problem.errors import JournalError
from leadline.problem.evaluation import Evaluation
from leadline.problem.oracle import Oracle
from leadline.progress import Progress
from leadline.recording import past_of
from leadline.screening import ResumeCheck, refuse_if_all_failed
from leadline.strategies.settings import Settings
from leadline.summary import describe_stop

log = logging.getLogger("leadline")

# With more of the budget in flight at once, too few points would be chosen from results.
LEAST_ROUNDS = 8
SETTINGS_CODE = "The constraint or the strategy, or the surrogate,"


@dataclass(frozen=True)
class Options:
    """The arguments of `Campaign` that the planner has no need of."""

    workers: int | None
    max_time: float | None
    timeout: float | str | None
    retry_failed: bool
    accept_changed_oracle: bool
    address: str | None
    progress: bool


class Launch:
    def __init__(
        self,
        journal: Journal,
        settings: Settings,
        oracle: Oracle,
        digests: dict[str, str],
        options: Options,
    ) -> None:
        assert journal.folder
        self._journal, self._history = journal, journal.history
        self._settings, self._oracle, self._digests, self._options = (
            settings,
            oracle,
            digests,
            options,
        )
        self._check = ResumeCheck(journal.history, journal.folder, digests)
        self._progress = Progress(journal.history, options.max_time, options.progress)

    def prepare(self, named_by_user: bool) -> None:
        """Refuse a resume that does not fit, and say where the results go."""
        self._check.check_setup(self._settings, self._options.accept_changed_oracle)
        done, folder = len(self._history.evaluations), self._journal.folder
        message = f"Resuming {folder} after {done} results." if done else f"Results go to {folder}."
        if named_by_user or self._options.progress:
            self._progress.say(message)
        else:
            log.warning("%s", message)

    async def run(self, interrupt: Interrupt, announce: Callable[[Evaluation], None]) -> None:
        if self._is_finished():
            assert self._history.stop
            self._progress.say(self._history.stop.message)
            return
        self._record_start()
        work = asyncio.create_task(self._coordinate(interrupt, announce))
        abort = asyncio.create_task(interrupt.abort())
        abort.add_done_callback(lambda _: work.cancel())
        try:
            async with self._progress.updating():
                reason = await work
            if reason != "interrupted":
                refuse_if_all_failed(self._history)
        except asyncio.CancelledError:
            self._record_stop("interrupted")
            if not abort.done() or abort.cancelled():
                raise
        except Exception as error:
            self._record_error(error)
            raise
        else:
            self._record_stop(reason)
        finally:
            abort.cancel()

    def _is_finished(self) -> bool:
        """Whether the same question has its answer already, so that Ray need not start."""
        history, run = self._history, Run.of(self._settings)
        if not (history.stop and history.run and run.asks_the_same_as(history.run)):
            return False
        spent = history.stop.reason == "budget" and run.budget == history.run.budget
        answered = history.reached or history.stop.reason == history.met_rule or spent
        return answered and not (self._options.retry_failed and history.failures)

    def _record_start(self) -> None:
        history = self._history
        # An oracle that never worked was broken, or was tried in the wrong places.
        if history.failures and (self._options.retry_failed or not history.outputs):
            self._progress.say(f"The {history.failures} earlier failures no longer count.")
            self._journal.append(Void(retry=self._options.retry_failed))
        # The constraint or the candidates may be new, perhaps to shut out these very points.
        allowed, waiting = self._settings.allowed, history.pending + history.spent
        forbidden = itertools.compress(waiting, ~allowed.contains(allowed.space.encode(waiting)))
        self._journal.append(Run.of(self._settings, self._digests), *map(Cancel, forbidden))

    async def _coordinate(
        self, interrupt: Interrupt, announce: Callable[[Evaluation], None]
    ) -> StopReason:
        settings, options = self._settings, self._options
        async with contextlib.AsyncExitStack() as stack:
            cluster = await stack.enter_async_context(connected(options.address))
            workers = self._count_workers(cluster.cores)
            parcel = Parcel(settings, SETTINGS_CODE)
            planning = Planning(parcel, past_of(self._history), settings.needs_models)
            pool = OraclePool(
                self._oracle, workers, timeout=options.timeout, address=options.address
            )
            coordinator = Coordinator(
                self._journal,
                await stack.enter_async_context(pool),
                await stack.enter_async_context(planning),
                workers,
                settings.most_results,
                options.max_time,
                self._check.check_result,
                announce,
            )
            return await coordinator.run(self._drain_requested(interrupt))

    async def _drain_requested(self, interrupt: Interrupt) -> None:
        await interrupt.drain()
        if running := len(self._history.pending):
            self._progress.say(f"Waiting for {running} running evaluations. Ctrl-C gives them up.")

    def _count_workers(self, cores: int) -> int:
        budget, wanted = self._settings.most_results, self._options.workers
        left = max(1, budget - len(self._history.evaluations))
        if wanted is None and self._settings.strategy.adaptive and cores > budget // LEAST_ROUNDS:
            wanted = max(1, budget // LEAST_ROUNDS)
            if wanted < cores:
                self._progress.say(
                    f"Using {wanted} of {cores} cores, at most an eighth of the budget, so that "
                    "points are chosen from results. Set workers to change that."
                )
        return min(wanted or cores, left)

    def _record_stop(self, reason: StopReason) -> None:
        stop = Stop(reason, describe_stop(self._history, reason))
        self._journal.append(stop)
        self._progress.say(stop.message)

    def _record_error(self, error: Exception) -> None:
        try:
            self._journal.append(Stop("error", f"Stopped by an error: {error}"))
        except JournalError:
            if lost := self._journal.discard_unwritten():
                listing = "\n".join(f"{each.point}: {each.outputs}" for each in lost)
                message = (
                    f"{error}\nThese results could not be saved, and will run again:\n{listing}"
                )
                raise JournalError(message) from error
