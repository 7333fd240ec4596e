"""One place in the pool: an oracle actor, replaced whenever it dies."""

import asyncio
import time
import traceback
from typing import Any

import ray
from ray.exceptions import RayError

from leadline.actors.parcel import Parcel
from leadline.problem.errors import ClusterError, LeadlineError, OracleError
from leadline.problem.evaluation import Evaluation
from leadline.problem.oracle import Oracle, evaluate
from leadline.problem.space import Point

# The first death may be the machine's fault. The second is taken to be the input's.
ATTEMPTS = 2


class OracleActor:
    def load(self, parcel: Parcel[Oracle]) -> str | None:
        """Unpack the oracle, and return the traceback if that fails."""
        try:
            self._oracle = parcel.open()
        except Exception:
            return traceback.format_exc()
        return None

    def evaluate(self, point: Point) -> Evaluation:
        return evaluate(self._oracle, point)


_REMOTE_ORACLE: Any = ray.remote(OracleActor)


class Worker:
    def __init__(self, parcel: Parcel[Oracle], cpus: int, timeout: float | None) -> None:
        self._parcel, self._cpus, self._timeout = parcel, cpus, timeout
        self._actor: Any = None
        self._closed = False

    async def start(self) -> None:
        """Make sure that there is an actor, with the oracle loaded."""
        if self._closed:
            raise LeadlineError("The pool was closed before this point had its result.")
        if self._actor is not None:
            return
        self._actor = _REMOTE_ORACLE.options(num_cpus=self._cpus).remote()
        try:
            problem = await self._actor.load.remote(self._parcel)
        except RayError as error:
            raise ClusterError(f"A worker died while it was starting: {error}") from None
        if problem:
            raise OracleError(f"The oracle cannot be loaded in a worker:\n{problem}")

    async def evaluate(self, point: Point) -> Evaluation:
        for _ in range(ATTEMPTS):
            await self.start()
            started_at = time.time()
            try:
                return await self._in_time(self._actor.evaluate.remote(point))
            except RayError:
                self.stop()
            except TimeoutError:
                self.stop()
                failure = f"No result within the timeout of {self._timeout:g} s."
                return Evaluation(point, {}, "timeout", failure, started_at, self._timeout)
            except asyncio.CancelledError:
                self.stop()
                raise
        failure = f"The worker's process died on this input, {ATTEMPTS} times running."
        return Evaluation(point, {}, "crashed", failure, started_at, time.time() - started_at)

    async def _in_time(self, call: Any) -> Evaluation:
        try:
            async with asyncio.timeout(self._timeout):
                return await call
        except TimeoutError:
            # If the caller's event loop was held up, the result may have come long ago.
            if not ray.wait([call], timeout=0)[0]:
                raise
            return await call

    def stop(self) -> None:
        """End the actor, since nothing less interrupts a running oracle."""
        if self._actor is not None:
            ray.kill(self._actor)
            self._actor = None

    def close(self) -> None:
        self._closed = True
        self.stop()
