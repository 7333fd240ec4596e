"""Starting a private Ray that listens on loopback only and contacts nothing."""

import contextlib
import logging
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import ray
from ray._private import ray_constants
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray._private.worker import print_to_stdstream
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from leadline.actors.janitor import janitor

# Read by the processes that Ray starts.
ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Every listener on 127.0.0.1.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # SIGTERM is no crash.
    "RAY_worker_niceness": "0",  # Or any other program on the machine would starve the actors.
}
# Read by this process, when Ray was imported.
CONSTANTS = {"ENABLE_RAY_CLUSTER": False, "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False}
# Ray opens its folder to all users, so that lies within a private one.
RAYS_FOLDER = "r"
# A socket's path may have 107 bytes, of which Ray needs about 70.
MAX_TEMPORARY_PATH = 22
# Ray starts one process per CPU in advance. Embedded actors reserve none, so more is no use.
MAX_DECLARED_CPUS = 16
OBJECT_STORE_BYTES = 512 * 2**20
# Ray takes many more workers than cores for a mistake, and says so again and again.
NEEDLESS_WARNING = "worker processes have been started on node"


@contextlib.contextmanager
def embedded_ray(cores: int) -> Iterator[None]:
    """Run Ray for the length of the block. Its processes die with the thread that enters it."""
    usual = tempfile.gettempdir()
    parent = usual if len(os.fsencode(usual)) <= MAX_TEMPORARY_PATH else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="ll", dir=parent, ignore_cleanup_errors=True) as folder,
        # Ray would point this at its own debugger for good.
        _environment({"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT", "")}),
        mock.patch.multiple(ray_constants, **CONSTANTS),  # type: ignore[call-overload]
        mock.patch.object(ray._private.worker, "print_to_stdstream", _print_unless_needless),
        _token_in(folder),
        contextlib.ExitStack() as afterwards,
    ):
        try:
            _start(cores, folder)
            afterwards.enter_context(janitor(folder, _agents()))
            yield
        finally:
            ray.shutdown(wait_for_processes=True)


def _start(cores: int, folder: str) -> None:
    with (
        _environment(ENVIRONMENT),
        _hang_up_blocked(),
        # The API server asks the clouds' metadata addresses whatever the settings say.
        mock.patch.object(Node, "start_api_server"),
        mock.patch.object(Node, "start_monitor"),  # There is nothing to scale.
    ):
        ray.init(
            address="local",
            num_cpus=min(cores, MAX_DECLARED_CPUS),
            resources={"TPU": 0},  # Looking for one also asks a metadata address.
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.ERROR,
            _node_ip_address="127.0.0.1",
            _temp_dir=os.path.join(folder, RAYS_FOLDER),
        )


def _print_unless_needless(message: dict[str, Any], ignore_prefix: bool) -> None:
    if not (message.get("pid") == "raylet" and NEEDLESS_WARNING in "".join(message["lines"])):
        # An error from a closed stream would end the thread that also prints to the other.
        with contextlib.suppress(OSError):
            print_to_stdstream(message, ignore_prefix)


@contextlib.contextmanager
def _hang_up_blocked() -> Iterator[None]:
    """Ray's processes inherit this, so a closing terminal leaves their fate to the driver."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _token_in(folder: str) -> contextlib.AbstractContextManager[None]:
    """For a user who has no token, Ray would leave one in the home folder, or fail to."""
    loader = AuthenticationTokenLoader.instance()
    loader.reset_cache()
    if loader.has_token(ignore_auth_mode=True):
        return contextlib.nullcontext()
    file = Path(folder, "auth_token")
    file.touch(0o600)
    file.write_text(secrets.token_hex(32))
    ray._private.worker.ensure_token_if_auth_enabled = _ensure_token_afresh
    return _environment({"RAY_AUTH_TOKEN_PATH": str(file)})


def _ensure_token_afresh(*arguments: Any, **options: Any) -> None:
    """Has the next `ray.init` forget a private token.

    That cannot be done at the shutdown: a thread that is still ending would abort without one.
    """
    AuthenticationTokenLoader.instance().reset_cache()
    ensure_token_if_auth_enabled(*arguments, **options)


def _agents() -> list[int]:
    """The processes that Ray's node manager has started so far."""
    node = ray._private.worker._global_node
    assert node
    (raylet,) = node.all_processes[ray_constants.PROCESS_TYPE_RAYLET]
    return [each.pid for each in psutil.Process(raylet.process.pid).children()]


@contextlib.contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    # Not mock.patch.dict, which empties the environment for a moment under other threads.
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
