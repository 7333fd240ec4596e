"""One run of a campaign: from an open journal, through the actors, to a recorded stop."""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leadline.actors.capacity import Cluster, allot
from leadline.actors.cluster import connected
from leadline.actors.parcel import Parcel
from leadline.actors.planning import Planning
from leadline.actors.pool import OraclePool
from leadline.bookkeeping import Bookkeeper
from leadline.coordinator import Coordinator
from leadline.entries import StopReason
from leadline.importing import most_evaluations
from leadline.interrupts import Interrupt
from leadline.journal import Journal
from leadline.outages import Outages
from leadline.problem.destinations import unused_path
from leadline.problem.errors import JournalError
from leadline.problem.evaluation import Evaluation
from leadline.problem.oracle import Oracle
from leadline.problem.resources import MAX_WORKERS, Resources
from leadline.problem.tables.earlier import EarlierData
from leadline.progress import Progress
from leadline.recording import past_of
from leadline.screening import refuse_if_all_failed
from leadline.strategies.settings import Settings
from leadline.streams import silence_closed_streams

log = logging.getLogger("leadline")

# With more of the budget in flight at once, too few points would be chosen from results.
LEAST_ROUNDS = 8
LOGS_NAME = "logs"
ROSTER_SECONDS = 0.5
# Less than another driver needs to start, and to find the folder unlocked.
WATCH_SECONDS = 0.5
SETTINGS_CODE = "The constraint or the strategy, or the surrogate,"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `Campaign` that the planner has no need of."""

    workers: int | None
    max_time: float | None
    timeout: float | str | None
    retry_failed: bool
    accept_changed_oracle: bool
    address: str | None
    progress: bool
    groups: Sequence[Resources]
    surrogate_resources: Resources
    retries: int
    max_outage: float | None
    data: EarlierData | None

    def pool(self, oracle: Oracle, places: Sequence[Resources] | None, folder: Path) -> OraclePool:
        """One with these workers, or else one that follows the cluster."""
        groups = [replace(each, workers=count) for each, count in Counter(places).items()]
        pool = OraclePool(
            oracle,
            None if places else self.workers,
            resources=groups or list(self.groups),
            timeout=self.timeout,
            retries=self.retries,
            logs=_logs_in(folder),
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
    """Making one refuses a resume that does not fit, and takes in the earlier data."""

    def __init__(
        self,
        journal: Journal,
        settings: Settings,
        oracle: Oracle,
        digests: dict[str, str],
        options: Options,
        named_by_user: bool,
    ) -> None:
        assert journal.folder
        self._journal, self._history, self._folder = journal, journal.history, journal.folder
        self._settings, self._oracle, self._options = settings, oracle, options
        self._progress = Progress(journal.history, options.max_time, options.progress)
        self._books = Bookkeeper(journal, settings, oracle, digests, self._progress)
        self._books.resume_check().check_setup(settings, options.accept_changed_oracle)
        self._books.say_where(named_by_user)
        if options.data:
            self._books.take_in(options.data)

    async def run(self, interrupt: Interrupt, announce: Callable[[Evaluation], None]) -> None:
        if not self._books.start(self._options.retry_failed):
            return
        work = asyncio.create_task(self._coordinate(interrupt, announce))
        abort = asyncio.create_task(interrupt.abort())
        abort.add_done_callback(lambda _: work.cancel())
        watch = asyncio.create_task(self._watch_surroundings())
        try:
            async with self._progress.updating():
                reason = await work
            if reason != "interrupted":
                refuse_if_all_failed(self._history)
        except asyncio.CancelledError:
            self._books.stop("interrupted")
            if not abort.done() or abort.cancelled():
                raise
        except Exception as error:
            self._books.stop_by_error(error)
            raise
        else:
            self._books.stop(reason)
        finally:
            abort.cancel()
            watch.cancel()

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
                self._books.resume_check().check_result,
                announce,
                Outages(self._history, options.max_outage, self._progress.warn),
            )
            return await coordinator.run(self._drain_requested(interrupt))

    async def _watch_surroundings(self) -> None:
        """The next record may be hours away. A lasting fault is left for that one to report."""
        while True:
            silence_closed_streams()
            with contextlib.suppress(JournalError):
                self._journal.keep_whole()
            await asyncio.sleep(WATCH_SECONDS)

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


def _logs_in(folder: Path) -> Path | None:
    """Never a link, which in a folder from elsewhere may lead anywhere."""
    logs = folder / LOGS_NAME
    if logs.is_symlink():
        try:
            aside = logs.rename(unused_path(logs, "-link-"))
        except OSError:  # Nothing can be written to this folder, and only a check gets so far.
            return None
        log.warning("%s was a link, and is now %s. New logs stay in the folder.", logs, aside)
    return logs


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
