"""The strategy actor, which proposes, and the surrogate actor, which refits in the background."""

import dataclasses
import importlib
import logging
import threading
import uuid
from typing import Any, Self

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from leadline.actors.capacity import Cluster
from leadline.actors.confinement import confine
from leadline.actors.parcel import Parcel
from leadline.actors.sharing import Claim
from leadline.problem.errors import ClusterError, LeadlineError
from leadline.problem.resources import Resources
from leadline.strategies.models import Fit, FitRequest
from leadline.strategies.planner import Past, Planner
from leadline.strategies.settings import Settings
from leadline.strategies.steps import News, Plan, step
from leadline.surrogates import devices

log = logging.getLogger("leadline")

FIT_ATTEMPTS = 3
# The strategy actor's deaths, with no progress between them, at which the campaign stops.
MAX_DEATHS = 5


def _load_models() -> None:
    importlib.import_module("leadline.surrogates.surrogate")


class StrategyActor:
    def start(self, parcel: Parcel[Settings], past: Past) -> None:
        self._planner = Planner(parcel.open(), past)
        # The initial design needs no model, and is handed out while torch loads.
        self._loading = threading.Thread(target=_load_models, daemon=True)
        if self._planner.settings.needs_models:
            self._loading.start()

    def step(self, news: News) -> Plan:
        if (news.fit or self._planner.models.snapshot) and self._loading.is_alive():
            self._loading.join()
        return step(self._planner, news)


class SurrogateActor:
    def start(self, surroundings: Parcel[None], warm_up: bool, resources: Resources) -> None:
        confine(resources)
        surroundings.open()  # A request may hold regressors from the user's own modules.
        if resources.gpus:
            devices.use("cuda")
        if warm_up:
            _load_models()

    def has_cuda(self) -> bool:
        return importlib.import_module("torch").cuda.is_available()

    def fit(self, request: FitRequest) -> Fit:
        fit = request.run()
        if fit.snapshot or (device := devices.current()) == "cpu":
            return fit
        # Torch lists GPUs that it has no code for, and another job may hold all the memory.
        devices.use("cpu")
        cause = fit.failure.strip().rpartition("\n")[2]
        remark = f"A fit failed on {device}, so the models are now fitted on the CPU: {cause}"
        return dataclasses.replace(request.run(), remark=remark)


# No CPU is reserved, or the helpers would compete with the oracles for places.
_REMOTE_STRATEGY: Any = ray.remote(num_cpus=0)(StrategyActor)
_REMOTE_SURROGATE: Any = ray.remote(SurrogateActor)


def _beside_the_driver() -> dict[str, Any]:
    """Any other node may be preempted, or be kept from shutting down by an idle actor."""
    node = ray.get_runtime_context().get_node_id()
    strategy = NodeAffinitySchedulingStrategy(node, soft=True)
    return {"scheduling_strategy": strategy, "enable_task_events": False}


class Planning:
    """Both actors, for the length of an `async with` block on a connected Ray.

    Args:
        resources: Those of the surrogate actor.
    """

    def __init__(
        self,
        parcel: Parcel[Settings],
        past: Past,
        will_fit: bool,
        cluster: Cluster,
        resources: Resources,
    ) -> None:
        self._parcel, self._past, self._will_fit = parcel, past, will_fit
        self._cluster, self._resources = cluster, resources
        self._surroundings = Parcel(None, "Nothing")
        self._deaths = 0

    async def __aenter__(self) -> Self:
        self._strategy = _REMOTE_STRATEGY.options(**_beside_the_driver()).remote()
        self.restart(self._past)
        self._start_surrogate()
        try:
            await self._secure_resources()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        ray.kill(self._strategy)
        ray.kill(self._surrogate)

    def restart(self, past: Past) -> None:
        """Make the planner anew, because it was lost, or results that it was told have changed."""
        self._started = self._strategy.start.remote(self._parcel, past)

    async def step(self, news: News) -> Plan | None:
        """None if the actor has died. A new one then waits for `restart`."""
        try:
            if self._started:
                await self._started
                self._started = None
            plan = await self._strategy.step.remote(news)
        except RayTaskError as error:
            if isinstance(error.cause, LeadlineError):
                raise type(error.cause)(*error.cause.args) from None
            raise LeadlineError(f"The strategy failed:\n{error}") from None
        except RayError as error:
            self._replace_strategy(error)
            return None
        if plan.points or news.evaluations:
            self._deaths = 0
        return plan

    async def fit(self, request: FitRequest) -> Fit:
        # Not Ray's own retries, which announce themselves when the actor is ended on purpose.
        for _ in range(FIT_ATTEMPTS):
            try:
                return await self._surrogate.fit.remote(request)
            except RayError as error:
                failure = str(error)
                log.info("The surrogate actor died, and is started again.")
                ray.kill(self._surrogate)
                self._start_surrogate()
        return Fit(len(request.observations), failure=failure)

    def _replace_strategy(self, error: RayError) -> None:
        self._deaths += 1
        if self._deaths >= MAX_DEATHS:
            raise ClusterError(
                f"The strategy actor died {MAX_DEATHS} times in a row. Give the driver's node more "
                f"memory, or mend or change the strategy, and run again to resume.\n{error}"
            ) from None
        log.warning("The strategy actor died, and is rebuilt from the journal.")
        ray.kill(self._strategy)
        self._strategy = _REMOTE_STRATEGY.options(**_beside_the_driver()).remote()

    def _start_surrogate(self) -> None:
        resources, options = self._resources, _beside_the_driver()
        if reserved := self._cluster.reserved(resources):
            # Under this name, workers that have taken its resources give way to it.
            options = {"name": Claim(uuid.uuid4().hex, reserved, firm=True).actor_name()}
        options |= self._cluster.options(resources)
        self._surrogate = _REMOTE_SURROGATE.options(**options).remote()
        self._warm = self._surrogate.start.remote(self._surroundings, self._will_fit, resources)

    async def _secure_resources(self) -> None:
        """Wait until the surrogate has what it needs, before the workers can take it."""
        try:
            if self._cluster.reserved(self._resources):
                await self._warm
            if self._resources.gpus and not await self._surrogate.has_cuda.remote():
                raise ClusterError(
                    "The surrogate was given a GPU, but PyTorch finds no CUDA device there. "
                    "Install a build of torch with CUDA, or leave gpus out of surrogate_resources."
                )
        except RayError as error:
            raise ClusterError(f"The surrogate actor could not start: {error}") from None
