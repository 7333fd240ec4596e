"""The process's one connection to Ray, shared by its campaigns and pools."""

import asyncio
import contextlib
import logging
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import joblib
import ray
from ray._common.utils import get_system_memory
from ray._private import ray_constants, state

from leadline.actors.addresses import check_address, launched_address
from leadline.actors.capacity import Cluster
from leadline.actors.embedded import embedded_ray
from leadline.problem.errors import ClusterError


@contextlib.asynccontextmanager
async def connected(address: str | None) -> AsyncIterator[Cluster]:
    """Use the caller's Ray, or else the one at `address` or RAY_ADDRESS, or else the one that
    Ray's launcher started here, or else an embedded one.

    Whatever is started or joined here ends with its last user.
    """
    user = object()
    try:
        yield await asyncio.wrap_future(_THREAD.submit(_CONNECTION.enter, user, address))
    finally:
        await asyncio.shield(asyncio.wrap_future(_THREAD.submit(_CONNECTION.leave, user)))


def survey(embedded: bool) -> Cluster:
    """The machines as they are now."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if embedded:
        return Cluster(
            True, [nodes[0] | {"CPU": joblib.cpu_count(), "memory": get_system_memory()}]
        )
    config = state.state.get_cluster_config()
    groups = [each for each in config.node_group_configs if each.max_count] if config else []
    # Launcher files seldom state the memory, which is measured when a node starts.
    return Cluster(False, nodes, [{"memory": sys.maxsize, **each.resources} for each in groups])


def is_embedded() -> bool:
    return _CONNECTION.embedded


def on_leaving(action: Callable[[], object]) -> None:
    """Do this when the last campaign or pool has ended."""
    _CONNECTION.owned.callback(action)


class _Connection:
    def __init__(self) -> None:
        self._users: set[object] = set()
        self.owned = contextlib.ExitStack()
        self.embedded = False

    def enter(self, user: object, address: str | None) -> Cluster:
        address = address or os.environ.get("RAY_ADDRESS")
        if not ray.is_initialized():
            address = address or launched_address() or "local"
            self.embedded = address == "local"
            try:
                start = embedded_ray(joblib.cpu_count()) if self.embedded else _joined(address)
                self.owned.enter_context(start)
            except Exception as error:
                action = "start Ray" if self.embedded else f"join the Ray cluster at {address}"
                raise ClusterError(f"Could not {action}: {error}") from error
        elif self.embedded and address not in (None, "", "local"):
            raise ClusterError(
                f"Cannot join {address} while this process runs an embedded Ray. "
                "Let the other campaign finish first, or use another process."
            )
        self._users.add(user)
        return survey(self.embedded)

    def leave(self, user: object) -> None:
        self._users.discard(user)
        if not self._users:
            self.embedded = False
            self.owned.close()


@contextlib.contextmanager
def _joined(address: str) -> Iterator[None]:
    check_address(address)
    # Under `uv run`, Ray would upload the whole current folder.
    with mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
        ray.init(address=address, logging_level=logging.ERROR)
    try:
        yield
    finally:
        ray.shutdown()


_CONNECTION = _Connection()
# One lasting thread: the event loop stays free, Ray leaves the signal handlers alone, and the
# kernel does not end Ray's processes early along with a passing thread.
_THREAD = ThreadPoolExecutor(1, thread_name_prefix="leadline-ray")
