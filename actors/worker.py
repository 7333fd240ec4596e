"""One worker of a pool: an oracle actor, and what its deaths mean."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field, replace
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from leadline.actors.capacity import Cluster
from leadline.actors.confinement import confine
from leadline.actors.crowding import OUT_OF_MEMORY, oom_kills
from leadline.actors.downtime import Downtime
from leadline.actors.parcel import Parcel
from leadline.actors.sharing import Claim
from leadline.problem.errors import ClusterError, LeadlineError, OracleError
from leadline.problem.evaluation import Cause, Evaluation
from leadline.problem.oracle import Oracle, Session, describe_error
from leadline.problem.programs.logs import Attempt
from leadline.problem.programs.processes import adopt_descendants
from leadline.problem.resources import Resources
from leadline.problem.space import Point

log = logging.getLogger("leadline")

# An actor that has been idle for longer is asked whether it lives, lest a point be blamed.
TRUSTED_SECONDS = 0.5
# For a `Command` to end its program and send the logs, before its actor is ended.
COMMAND_GRACE_SECONDS = 30
# A short timeout is meant for short runs, which a far longer set-up may serve.
LEAST_SET_UP_SECONDS = 60
# Imports take minutes when many workers read large libraries from one network disk.
LEAST_IMPORT_SECONDS = 300
# A machine that shuts down ends its programs a moment before it ends its node.
SHUTDOWN_SECONDS = 2
NODE_ANSWER_SECONDS = 120


class OracleActor:
    def whereabouts(self) -> tuple[str, str, int]:
        return ray.get_runtime_context().get_node_id(), socket.gethostname(), oom_kills()

    def load(self, parcel: Parcel[Oracle], resources: Resources) -> str | None:
        """Fetch the oracle, and import what it needs. Returns why that failed, if it did."""
        confine(resources)
        self._family, self._parcel = adopt_descendants(), parcel
        try:
            self._oracle = parcel.open()
        except (Exception, SystemExit) as error:
            return _describe_failed_start(error)
        return None

    def works_in_copy(self) -> bool:
        return self._parcel.is_copy

    def set_up(self) -> str | bool:
        """Returns why that failed, or else whether the oracle needs closing."""
        try:
            self._session = Session(self._oracle)
        except (Exception, SystemExit) as error:
            return _describe_failed_start(error)
        return self._session.needs_closing

    def attempt(self, point: Point, timeout: float | None) -> tuple[Attempt, int]:
        attempt = self._session.attempt(self._parcel.moved(point), timeout)
        # Ray turns SIGTERM, with which its memory monitor begins, into an exception in the oracle.
        if ", in sigterm_handler\n" in (attempt.evaluation.failure or ""):
            os._exit(1)
        return replace(attempt, evaluation=replace(attempt.evaluation, point=point)), oom_kills()

    def close(self) -> None:
        self._session.close()


_REMOTE_ORACLE: Any = ray.remote(OracleActor)
_REMOTE_OOM_KILLS: Any = ray.remote(num_cpus=0, max_retries=0)(oom_kills)


@dataclass(frozen=True)
class Charter:
    """What all workers of a pool have in common.

    Attributes:
        parcel: Ray's reference to the oracle's `Parcel`, which each node fetches once.
        original: That parcel itself, which knows what was not sent.
        is_program: Whether the oracle is a `Command`, which ends itself at the timeout, and leaves
            no state in its worker.
    """

    cluster: Cluster
    parcel: Any
    timeout: float | None
    is_program: bool
    original: Parcel[Oracle] | None = None
    downtime: Downtime = field(default_factory=Downtime)


class Worker:
    """Evaluates one point at a time, until its actor dies or it is retired.

    Attributes:
        team: The name under which it competes for resources.
        number: Tells it from the pool's other workers, once it is ready.
        node: Ray's name for the node of its actor, once there is one.
        node_name: The same for people, which stays when the actor has gone.
        failed_starts: How often `start` has failed, as counted by its caller.
        is_used: Whether an earlier attempt may have left state in its process.
        lacked_memory: Whether its last attempt failed, and the node's memory may be why.
    """

    def __init__(self, charter: Charter, resources: Resources, team: str) -> None:
        self._charter, self.resources, self.team, self.number = charter, resources, team, 0
        self._actor: Any = None
        self._heard_at = 0.0
        self._needs_closing = self.is_ready = self.is_busy = False
        self.node: str | None = None
        self.node_name = ""
        self.failed_starts = self.failures_in_a_row = self._oom_kills = 0
        self.is_used = self.lacked_memory = False
        self._copy_of: Parcel[Oracle] | None = None  # If it does not see the driver's folder.

    @property
    def is_loading(self) -> bool:
        return self.node is not None and not self.is_ready

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._heard_at if self.is_ready and not self.is_busy else 0

    async def start(self) -> None:
        """Start an actor, and set the oracle up. It may wait for a node, and outlasts lost ones."""
        cluster = self._charter.cluster
        claim = Claim(self.team, cluster.reserved(self.resources))
        # Ray's record of every call would grow in the head's memory.
        options = cluster.options(self.resources) | {"enable_task_events": False}
        while not self.is_ready:
            self._actor = actor = _REMOTE_ORACLE.options(
                name=claim.actor_name(), **options
            ).remote()
            try:
                self.node, host, self._oom_kills = await actor.whereabouts.remote()
                answer = await self._prepare(actor)
            except RayError as error:
                node = self.node
                self.stop()
                if node and await _ask_oom_kills(node) is None:
                    continue
                raise ClusterError(f"A worker died while it was setting up: {error}") from None
            if isinstance(answer, str):
                self.stop()
                if self._copy_of:
                    self._copy_of.refuse_if_unsent(answer, host)
                raise OracleError(answer)
            self.node_name = f"{host}/{self.node[:6]}"
            self._needs_closing, self.is_ready, self._heard_at = answer, True, time.monotonic()

    async def answers(self, doubted: bool) -> bool:
        """Whether the actor lives, as far as is known without asking, unless `doubted`."""
        if self.is_ready and (doubted or time.monotonic() > self._heard_at + TRUSTED_SECONDS):
            try:
                *_, self._oom_kills = await self._actor.whereabouts.remote()
            except RayError:
                self.stop()
        return self.is_ready

    async def attempt(self, point: Point) -> Attempt | None:
        """Try the point once. None if it was cut off through no fault of its own."""
        node, timeout, started_at = self.node, self._charter.timeout, time.time()
        assert node

        def failed(cause: Cause, failure: str) -> Attempt:
            self.stop()
            seconds = time.time() - started_at
            return Attempt(Evaluation(point, {}, cause, failure, started_at, seconds))

        kills: int | None = None
        try:
            limit = timeout and timeout + self._charter.is_program * COMMAND_GRACE_SECONDS
            attempt, kills = await self._in_time(self._actor.attempt.remote(point, timeout), limit)
        except RayError as error:
            preempted = getattr(error, "preempted", False)
            if not self.is_ready or preempted or isinstance(error, ActorUnavailableError):
                self.stop()
                return None
            attempt = failed("crashed", _describe_death(error))
        except TimeoutError:
            attempt = failed("timeout", f"No result within the timeout of {timeout:g} s.")
        except asyncio.CancelledError:
            self.stop()
            raise
        self._heard_at = time.monotonic()
        if kills is None or attempt.evaluation.cause in ("crashed", "timeout"):
            kills = await _ask_oom_kills(node)
        if kills is None:
            self.stop()
            return None
        self._note(attempt.evaluation, kills)
        if self._copy_of and not attempt.evaluation.outputs:
            self._copy_of.refuse_if_unsent(attempt.evaluation.failure or "", self.node_name)
        return attempt

    def retire(self, seconds: float) -> Coroutine[None, None, None]:
        """Take no more points. The result lets an idle oracle clean up, and ends the actor."""
        closing = self._needs_closing and self.is_ready and not self.is_busy
        self.is_ready = False
        return self._leave(seconds if closing else None)

    def stop(self) -> None:
        """End the actor, since nothing less interrupts a running oracle."""
        if self._actor is not None:
            ray.kill(self._actor)
        self._actor, self.node, self.is_ready = None, None, False

    def _note(self, evaluation: Evaluation, kills: int) -> None:
        self.is_used = not self._charter.is_program
        self.failures_in_a_row = 0 if evaluation.outputs else self.failures_in_a_row + 1
        self.lacked_memory = not evaluation.outputs and (
            kills > self._oom_kills or bool(OUT_OF_MEMORY.search(evaluation.failure or ""))
        )
        self._oom_kills = kills

    async def _prepare(self, actor: Any) -> str | bool:
        """As `OracleActor.set_up`, after loading the oracle."""
        charter, timeout = self._charter, self._charter.timeout
        try:
            stage, limit = "import", timeout and max(timeout, LEAST_IMPORT_SECONDS)
            failure = await self._in_time(actor.load.remote(charter.parcel, self.resources), limit)
            self._copy_of = charter.original if await actor.works_in_copy.remote() else None
            if self._copy_of:
                self._copy_of.tell_what_stayed()
            stage, limit = "set-up", timeout and max(timeout, LEAST_SET_UP_SECONDS)
            return failure or await self._in_time(actor.set_up.remote(), limit)
        except TimeoutError:
            return (
                f"The oracle's {stage} did not end within {limit:g} s. "
                "If it needs longer, raise timeout, which covers it too."
            )

    async def _leave(self, seconds: float | None) -> None:
        try:
            if seconds and self._actor:
                await self._in_time(self._actor.close.remote(), seconds)
        except RayTaskError as error:
            log.warning("The oracle's clean-up failed:\n%s", error)
        except TimeoutError:
            log.warning("The oracle's clean-up was cut off after %g s.", seconds)
        except RayError:
            pass  # It has died since its last evaluation.
        finally:
            self.stop()

    async def _in_time(self, call: Any, seconds: float | None) -> Any:
        try:
            async with asyncio.timeout(seconds):
                return await call
        except TimeoutError:
            # If the caller's event loop was held up, the result may have come long ago.
            if self._actor is None or not ray.wait([call], timeout=0)[0]:
                raise
            return await call


async def _ask_oom_kills(node: str) -> int | None:
    """None if the node is gone. Ray itself lists a lost one as alive for up to half a minute."""
    if node == ray.get_runtime_context().get_node_id():
        return oom_kills()
    there = NodeAffinitySchedulingStrategy(node, soft=False)
    await asyncio.sleep(SHUTDOWN_SECONDS)
    if not ray.is_initialized():  # The pool has closed, and a call would start another Ray.
        return None
    try:
        async with asyncio.timeout(NODE_ANSWER_SECONDS):
            return int(await _REMOTE_OOM_KILLS.options(scheduling_strategy=there).remote())
    except (RayError, TimeoutError):
        return None


def _describe_failed_start(error: BaseException) -> str:
    if isinstance(error, LeadlineError):
        return str(error)
    return f"The oracle cannot be loaded in a worker:\n{describe_error(error)}"


def _describe_death(error: RayError) -> str:
    # Not Ray's own words, which blame the memory for every death.
    if isinstance(error, OutOfMemoryError) or "node running low on memory" in str(error):
        return "The node ran out of memory on this input. State its needs in resources."
    if isinstance(error, RayTaskError):
        return f"The oracle ended its worker on this input, with {error.cause!r}."
    return "The worker's process died on this input."
