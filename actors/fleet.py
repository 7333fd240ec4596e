"""Which workers a pool has: as many as it can use, of those that the cluster can hold or add.

The request to the autoscaler is the actors that wait for a node. Unlike `request_resources`, of
which a cluster keeps only the latest, these add up over campaigns, and vanish with a dead driver.
"""

import asyncio
import contextlib
import heapq
import itertools
import logging
import time
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Sequence

from leadline.actors.capacity import Cluster, fill
from leadline.actors.cluster import survey
from leadline.actors.retries import pause
from leadline.actors.sharing import Debt, debts
from leadline.actors.worker import Charter, Worker
from leadline.problem.errors import LeadlineError, OracleError
from leadline.problem.resources import MAX_WORKERS, Resources

log = logging.getLogger("leadline")

POLL_SECONDS = 2
# After giving way: the time for the other team's actors to start, before looking again.
SETTLE_SECONDS = 6
# How long idle workers are kept if they may be wanted again.
LINGER_SECONDS = 30
CLEAN_UP_SECONDS = 120
DEATHS_IN_FIRST_SET_UP = 3
QUIET_WAIT_SECONDS = 60
# If no worker has begun to load for this long, the cluster has no room for a fresh one.
FRESH_WORKER_SECONDS = 30


class Fleet:
    """Starts and dismisses workers, between `open` and `close`.

    Args:
        groups, workers, set_aside: As for `allot`.
        reach: Up to how many workers the autoscaler is asked for, in groups of no stated size.

    Attributes:
        fitting: How many workers the cluster holds as it is, or how many were stated.
    """

    def __init__(
        self, groups: Sequence[Resources], workers: int | None, reach: Callable[[], int]
    ) -> None:
        self.groups, self.workers, self.reach = groups, workers, reach
        self.set_aside: Resources | None = None
        self.fitting = 0
        self._most = MAX_WORKERS
        self._lull: tuple[int, float] | None = None  # How many can be used, and since when.
        self._places: list[Resources] = []
        self._members: dict[Worker, asyncio.Task[None]] = {}  # Each with the task that starts it.
        self._leaving: dict[asyncio.Task[None], Worker] = {}
        self._free_numbers: list[int] = []  # A heap.
        self._new_numbers = itertools.count(1)
        self._upkeep: list[asyncio.Task[None]] = []
        self._teams: dict[Resources, str] = defaultdict(lambda: uuid.uuid4().hex[:12])
        self._debts: dict[str, Debt] = {}
        self._settled_at = 0.0
        self._proven: set[Resources] = set()  # The groups in which the oracle has been set up.
        self._complaint = ""
        self._in_outage: set[Worker] = set()
        self._want_fresh: deque[asyncio.Future[Worker]] = deque()

    def open(self, charter: Charter, offer: Callable[[Worker | Exception], None]) -> None:
        """From now on, `offer` is given each worker that comes free, or the reason for none."""
        self._charter, self._offer, self._changed = charter, offer, asyncio.Event()
        self._debts = {}
        self._plan(charter.cluster)
        self._adjust()
        duties = [self._keep, self._explain_wait]
        if self._is_rationed():
            duties.append(self._watch)
        self._upkeep = [asyncio.create_task(duty()) for duty in duties]

    async def close(self, seconds: float = CLEAN_UP_SECONDS) -> None:
        """End every actor, after at most this long for the oracles to clean up."""
        for task in self._upkeep:
            task.cancel()
        self._upkeep = []
        for worker in list(self._members):
            self._dismiss(worker, seconds)
        try:
            if self._leaving:
                await asyncio.wait(self._leaving, timeout=seconds + 1)
        finally:
            for task, worker in self._leaving.items():
                task.cancel()
                worker.stop()

    def limit(self, most: int, for_now: int | None = None) -> None:
        before, self._most = self._limit(), most
        since = self._lull[1] if self._lull else time.monotonic()
        self._lull = None if for_now is None else (for_now, since)
        if self._upkeep and not len(self._members) <= self._limit() <= before:
            self._changed.set()

    @property
    def is_draining(self) -> bool:
        """Whether no run is to start just now."""
        return self._lull is not None and self._lull[0] == 0

    def roster(self) -> tuple[dict[int, str], int]:
        """The node of each worker that is ready, by its number, and how many more are wanted."""
        ready = {each.number: each.node_name for each in self._members if each.is_ready}
        return ready, len(self._members) - len(ready)

    def take_back(self, worker: Worker, worn_out: bool = False, rest: float = 0) -> None:
        """After an attempt. One that met an outage gets no point for `rest` seconds."""
        self._in_outage.discard(worker)
        if worker not in self._members:
            return
        if worn_out or not worker.is_ready or self._gives_way(worker):
            self._dismiss(worker)
            self._changed.set()
        elif rest:
            self._in_outage.add(worker)
            asyncio.get_running_loop().call_later(rest, self._offer, worker)
        else:
            self._offer(worker)

    def has_hope_besides(self, worker: Worker) -> bool:
        """Whether another, which has met no outage, is at work or is about to be."""
        others = self._members.keys() - self._in_outage - {worker}
        return any(each.is_busy or (each.is_loading and not each.failed_starts) for each in others)

    def used_on(self, node: str | None) -> set[Worker]:
        return {each for each in self._members if each.node == node and each.is_used}

    async def renew(self, workers: Collection[Worker]) -> None:
        """Replace these, and return once they are gone."""
        leaving = [self._dismiss(worker) for worker in workers]
        self._changed.set()
        if leaving:
            await asyncio.wait(leaving)

    async def fresh_worker(self) -> Worker | None:
        """The next that becomes ready, which is not offered. None if none is on its way."""
        coming: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        self._want_fresh.append(coming)
        try:
            waited = 0
            while self._upkeep and waited < FRESH_WORKER_SECONDS:
                if coming.done() or self.is_draining:
                    break
                await asyncio.wait([coming], timeout=POLL_SECONDS)
                loading = (each for each in self._members if each.is_loading)
                on_its_way = self._leaving or any(not each.failed_starts for each in loading)
                waited = 0 if on_its_way else waited + POLL_SECONDS
        except asyncio.CancelledError:
            if coming.done():
                self.take_back(coming.result())
            raise
        finally:
            if not coming.done():
                self._want_fresh.remove(coming)
        return coming.result() if coming.done() else None

    def _is_rationed(self) -> bool:
        """Whether workers may have to wait for resources."""
        cluster = self._charter.cluster
        return not cluster.embedded or any(map(cluster.reserved, self._places))

    def _limit(self) -> int:
        # Near the end, those that rest or are used must not take the place of one that can serve.
        awaited = len(self._want_fresh)
        most = min(self._most + len(self._in_outage) + awaited, self.workers or MAX_WORKERS)
        # Nobody else waits for an embedded Ray's cores, and an oracle's set-up may be slow.
        if not self._lull or self._charter.cluster.embedded:
            return most
        count, since = self._lull
        return min(most, count + awaited) if time.monotonic() >= since + LINGER_SECONDS else most

    def _plan(self, cluster: Cluster) -> None:
        arguments = (cluster, self.groups, self.workers, self.set_aside)
        self.fitting = len(fill(*arguments))
        self._places = fill(*arguments, reach=self.reach())

    def _adjust(self) -> None:
        placed = [each for each in self._members if each.node]
        spare = sorted((each for each in placed if not each.is_busy), key=lambda e: e.is_ready)
        for worker in spare[: max(0, len(placed) - self._limit())]:
            self._dismiss(worker)
        for worker in placed if self._debts else ():
            if worker.idle_seconds > POLL_SECONDS and self._gives_way(worker):
                self._dismiss(worker)
        vacancies = self._vacancies()
        for worker in [each for each in self._members if not each.node]:
            vacancies[worker.resources] -= 1
            if vacancies[worker.resources] < 0:
                self._dismiss(worker)
        for resources in vacancies.elements():
            worker = Worker(self._charter, resources, self._teams[resources])
            self._members[worker] = asyncio.create_task(self._enlist(worker))

    def _vacancies(self) -> Counter[Resources]:
        """How many workers of each group are to wait for a node."""
        filled = Counter(each.resources for each in self._members if each.node)
        room, vacant = self._limit() - filled.total(), []
        if room and not filled:
            room = max(room, len(self.groups))  # Some group may never get a node.
        for resources in self._places:
            if filled[resources]:
                filled[resources] -= 1
            elif self._teams[resources] not in self._debts:
                vacant.append(resources)
        return Counter(vacant[: max(0, room)])

    def _gives_way(self, worker: Worker) -> bool:
        debt = self._debts.get(worker.team)
        if not (debt and debt.workers and worker.node in debt.nodes):
            return False
        debt.workers -= 1
        self._settled_at = time.monotonic() + SETTLE_SECONDS
        return True

    def _dismiss(self, worker: Worker, seconds: float = CLEAN_UP_SECONDS) -> asyncio.Task[None]:
        self._members.pop(worker).cancel()
        self._in_outage.discard(worker)
        if worker.number:
            heapq.heappush(self._free_numbers, worker.number)
        task = asyncio.create_task(worker.retire(seconds))
        self._leaving[task] = worker
        task.add_done_callback(self._leaving.pop)
        return task

    async def _keep(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._changed.wait()
            self._changed.clear()
            self._adjust()

    async def _watch(self) -> None:
        """Follow the nodes, and what others are waiting for."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if not self._charter.cluster.embedded:
                    self._plan(await asyncio.to_thread(survey, False))
                if time.monotonic() >= self._settled_at:
                    owed = await asyncio.to_thread(debts, list(self._teams.values()))
                    self._debts = owed if time.monotonic() >= self._settled_at else self._debts
            except Exception:  # A head that is slow to answer must not end a campaign of days.
                log.debug("The cluster could not be surveyed.", exc_info=True)
            self._changed.set()

    async def _enlist(self, worker: Worker) -> None:
        try:
            await self._start(worker)
        except Exception as error:
            self._offer(error)
        else:
            free = self._free_numbers
            worker.number = heapq.heappop(free) if free else next(self._new_numbers)
            if self._want_fresh:
                self._want_fresh.popleft().set_result(worker)
            else:
                self._offer(worker)

    async def _start(self, worker: Worker) -> None:
        """Keep trying, unless the oracle is broken: a licence may be short, or its server down."""
        for failures in itertools.count(1):
            try:
                await worker.start()
                self._proven.add(worker.resources)
                return
            except LeadlineError as error:
                worker.failed_starts = failures
                if failures == 1 or any(each.is_ready for each in self._members):
                    hopeful_at = time.monotonic()
                if worker.resources in self._proven:
                    if time.monotonic() > hopeful_at + self._charter.downtime.set_up_patience:
                        raise
                    if self._complaint != (complaint := str(error).rstrip().rpartition("\n")[2]):
                        log.warning("A worker could not start, and keeps trying. %s", error)
                        self._complaint = complaint
                elif not self._has_hopeful_peer(worker) and (
                    isinstance(error, OracleError) or failures >= DEATHS_IN_FIRST_SET_UP
                ):
                    raise
            await asyncio.sleep(pause(failures))

    def _has_hopeful_peer(self, worker: Worker) -> bool:
        """Not one that has failed as often, since of many some are always trying again."""
        peers = (each for each in self._members if each.resources == worker.resources)
        return any(each.is_loading and each.failed_starts < worker.failed_starts for each in peers)

    async def _explain_wait(self) -> None:
        last, polls = None, 0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            reason = self._wait_reason()
            last, polls = reason, polls + 1 if reason == last else 1
            if reason and polls == QUIET_WAIT_SECONDS // POLL_SECONDS:
                log.warning("%s", reason)

    def _wait_reason(self) -> str | None:
        """Why no worker is ready, unless failed starts have told that."""
        if not self._members or any(e.is_ready or e.failed_starts for e in self._members):
            return None
        if any(each.is_loading for each in self._members):
            return "No worker is ready yet: the oracle is still being loaded or set up."
        if self._is_rationed():
            return "No worker has a node: waiting for the cluster to have room."
        return None
