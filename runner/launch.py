"""One run of a campaign: from an open journal, through the actors, to a recorded stop."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from leadline.actors.capacity import Cluster, allot
from leadline.actors.cluster import connected
from leadline.actors.parcel import Parcel
from leadline.actors.planning import Planning
from leadline.actors.pool import OraclePool
from leadline.coordinator import Coordinator
from leadline.entries import Cancel, Run, Stop, StopReason, Void
from leadline.importing import import_data, most_evaluations
from leadline.interrupts import Interrupt
from leadline.journal import Journal
from leadline.outages import Outages
from leadline.problem.errors import JournalError
from leadline.problem.evaluation import Evaluation
from leadline.problem.oracle import Oracle, declared_outputs
from leadline.problem.resources import MAX_WORKERS, Resources, surrogate_needs
from leadline.problem.tables.earlier import EarlierData
from leadline.progress import Progress
from leadline.recording import past_of
from leadline.screening import ResumeCheck, failures_if_all, refuse_if_all_failed
from leadline.strategies.settings import Settings
from leadline.summary import describe_stop

log = logging.getLogger("leadline")

# With more of the budget in flight at once, too few points would be chosen from results.
LEAST_ROUNDS = 8
LOGS_NAME = "logs"
ROSTER_SECONDS = 0.5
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
    groups: Sequence[Resources] = (Resources(),)
    surrogate_resources: Resources = field(default_factory=lambda: surrogate_needs(None))
    retries: int = 0
    max_outage: float | None = None
    data: EarlierData | None = None

    def pool(self, oracle: Oracle, places: Sequence[Resources] | None, folder: Path) -> OraclePool:
        """One with these workers, or else one that follows the cluster."""
        groups = [replace(each, workers=count) for each, count in Counter(places).items()]
        pool = OraclePool(
            oracle,
            None if places else self.workers,
            resources=groups or list(self.groups),
            timeout=self.timeout,
            retries=self.retries,
            logs=folder / LOGS_NAME,
            address=self.address,
        )
        pool.fleet.set_aside = None if places else self.surrogate_resources
        return pool

    def most_workers(self, settings: Settings) -> int:
        """However large the machines are."""
        stated = [each.workers for each in self.groups if each.workers]
        if self.workers or len(stated) == len(self.groups):
            return self.workers or sum(stated)
        if stated or not settings.strategy.adaptive:
            return MAX_WORKERS
        return max(1, settings.most_results // LEAST_ROUNDS)

    def reach(self, settings: Settings, results: int) -> int:
        """Up to how many workers the autoscaler is asked for. Those that fit are used anyway."""
        if self.workers or not (settings.strategy.adaptive or settings.is_judged):
            return self.most_workers(settings)
        if settings.budget:
            return settings.budget // LEAST_ROUNDS
        return max(settings.initial, results // LEAST_ROUNDS)

    def places(
        self, cluster: Cluster, settings: Settings, say: Callable[[str], None]
    ) -> list[Resources]:
        """The needs of each worker."""
        places = allot(cluster, self.groups, self.workers, self.surrogate_resources)
        if cluster.embedded and cluster.total("GPU") and self.groups == [Resources()]:
            say("The oracle sees no GPU, unless resources gives it gpus.")
        if len(places) <= (most := self.most_workers(settings)):
            return places
        say(
            f"Using {most} of {len(places)} possible workers, at most an eighth of the budget, so "
            "that points are chosen from results. Set workers to change that."
        )
        return places[:most]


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
        self._folder = journal.folder
        self._check = ResumeCheck(journal.history, journal.folder, digests)
        self._progress = Progress(journal.history, options.max_time, options.progress)

    def prepare(self, named_by_user: bool) -> None:
        """Refuse a resume that does not fit, say where the results go, and take in the data."""
        self._check.check_setup(self._settings, self._options.accept_changed_oracle)
        done, folder = len(self._history.evaluations), self._folder
        message = f"Resuming {folder} after {done} results." if done else f"Results go to {folder}."
        if named_by_user or self._options.progress:
            self._progress.say(message)
        else:
            log.warning("%s", message)
        if data := self._options.data:
            declared = declared_outputs(self._oracle)
            self._warn(str(import_data(self._journal, data, self._settings, declared)))
            self._check = ResumeCheck(self._history, folder, self._digests)

    def _warn(self, message: str) -> None:
        """Say it even where progress is not shown."""
        if self._options.progress:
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
        answered = history.reached or history.stop.reason == history.short_ending or spent
        return answered and not (self._options.retry_failed and history.failures)

    def _record_start(self) -> None:
        history = self._history
        if history.failures and self._options.retry_failed:
            self._progress.say(f"The {history.failures} earlier failures no longer count.")
            self._journal.append(Void(retry=True))
        elif failures := failures_if_all(history):
            # An oracle that never worked was broken, or was tried in the wrong places.
            self._progress.say(f"The {len(failures)} earlier failures no longer count.")
            self._journal.append(Void(retry=False, ids=tuple(each.id for each in failures)))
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
            most = most_evaluations(settings, self._history)
            left = max(1, most - len(self._history.evaluations))
            places = options.places(cluster, settings, self._progress.say)[:left]
            workers = len(places) if cluster.embedded else min(options.most_workers(settings), left)
            pool = options.pool(self._oracle, places if cluster.embedded else None, self._folder)
            pool.fleet.reach = lambda: options.reach(settings, self._history.simulated)
            pool.limit(workers)
            parcel, past = Parcel(settings, SETTINGS_CODE), past_of(self._history)
            needs, max_time = options.surrogate_resources, options.max_time
            planning = Planning(parcel, past, settings.needs_models, cluster, needs)
            starting, began = stack.enter_async_context(planning), time.monotonic()
            if reason := await _unless_ended(starting, interrupt, max_time):
                return reason
            await stack.enter_async_context(pool)
            stack.callback(asyncio.create_task(self._keep_roster(pool)).cancel)
            coordinator = Coordinator(
                self._journal,
                pool,
                planning,
                workers,
                most,
                max_time and max(0, began + max_time - time.monotonic()),
                self._check.check_result,
                announce,
                Outages(self._history, options.max_outage, self._warn),
            )
            return await coordinator.run(self._drain_requested(interrupt))

    async def _keep_roster(self, pool: OraclePool) -> None:
        """For `leadline status`. A full disk is left for the coordinator to report."""
        with contextlib.suppress(JournalError):
            while True:
                if change := self._history.activity.change_to(*pool.fleet.roster()):
                    self._journal.append(change)
                await asyncio.sleep(ROSTER_SECONDS)

    async def _drain_requested(self, interrupt: Interrupt) -> None:
        await interrupt.drain()
        if running := len(self._history.activity.running):
            self._progress.say(f"Waiting for {running} running evaluations. Ctrl-C gives them up.")

    def _record_stop(self, reason: StopReason) -> None:
        stop = Stop(reason, describe_stop(self._history, reason))
        self._journal.append(stop)
        self._progress.say(stop.message)
        outputs = self._history.outputs
        if outputs and (unseen := [k for k in declared_outputs(self._oracle) if k not in outputs]):
            self._warn(
                f"No run gave {', '.join(unseen)}, so there is no model and no verdict for that. "
                "`leadline check` shows what is read from a run."
            )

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


async def _unless_ended(
    start: Awaitable[object], interrupt: Interrupt, max_time: float | None
) -> StopReason | None:
    """Why `start` was given up, if it was. The surrogate may wait for ever for its node."""
    starting, drain = asyncio.ensure_future(start), asyncio.create_task(interrupt.drain())
    try:
        done, _ = await asyncio.wait(
            [starting, drain], timeout=max_time, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        drain.cancel()
        starting.cancel()
        await asyncio.wait([starting])
    if starting.cancelled():
        return "interrupted" if drain in done else "max_time"
    starting.result()
    return None
