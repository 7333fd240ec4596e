import compileall
import os

import drivers
import pytest

import leadline

# Small matrices gain nothing from threads, and two test processes share two cores.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")
os.environ.pop("RAY_ADDRESS", None)


def pytest_sessionstart():
    """Where Python is told to write no caches, each of hundreds of processes would compile it."""
    for folder, _, _ in os.walk(leadline.__path__[0], followlinks=True):
        compileall.compile_dir(folder, maxlevels=0, quiet=2)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_driver_outlives_its_test():
    yield
    while drivers.STARTED:
        driver = drivers.STARTED.pop()
        driver.kill()
        driver.wait()


@pytest.fixture(scope="session")
def shared_ray(tmp_path_factory):
    """Leadline's own embedded Ray, kept up between tests, since starting it takes seconds.

    It has two logical GPUs and one `licence`.
    """
    import asyncio

    from leadline.actors.cluster import connected

    with asyncio.Runner() as runner, pytest.MonkeyPatch.context() as patch:
        connection = connected(None)
        patch.chdir(tmp_path_factory.mktemp("ray"))
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 2, "licence": 1}')
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        runner.run(connection.__aenter__())
        patch.undo()
        yield
        runner.run(connection.__aexit__(None, None, None))


@pytest.fixture
def local_planning(monkeypatch):
    """Real workers, but no strategy and surrogate actors, which would each import torch anew."""
    from simulation import LocalPlanning

    monkeypatch.setattr("leadline.launch.Planning", LocalPlanning)
