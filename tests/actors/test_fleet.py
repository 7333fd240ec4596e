"""When a fleet waits and when it gives up, with stand-ins for Ray and on a simulated clock."""

import asyncio
import random

import pytest
from simulation import JumpingLoop

import leadline as ll
from leadline.actors import fleet
from leadline.actors.capacity import Cluster
from leadline.actors.worker import Charter, Worker
from leadline.problem.resources import as_groups

CLUSTER = Cluster(False, [{"CPU": 64}])


@pytest.fixture
def simulate(monkeypatch):
    """Runs `await use(offers)` beside workers that start by `await start(worker)`."""
    monkeypatch.setattr(fleet, "survey", lambda embedded: CLUSTER)
    monkeypatch.setattr(fleet, "debts", lambda teams: {})
    monkeypatch.setattr(asyncio, "to_thread", lambda call, *given: asyncio.sleep(0, call(*given)))

    async def main(count, use):
        workers, offers = fleet.Fleet(as_groups(None), count, lambda: 0), asyncio.Queue()
        workers.open(Charter(CLUSTER, None, None, False), offers.put_nowait)
        try:
            return await asyncio.wait_for(use(offers), 3600)
        finally:
            await workers.close()

    def run(count, start, use=asyncio.Queue.get):
        monkeypatch.setattr(Worker, "start", start)
        with asyncio.Runner(loop_factory=JumpingLoop) as runner:
            return runner.run(main(count, use))

    return run


async def set_up(worker, seconds, works):
    worker.node = "a"
    await asyncio.sleep(seconds)
    if not works:
        worker.stop()
        raise ll.OracleError("No licence.")
    worker.is_ready = True


def test_a_slow_set_up_that_fails_in_every_worker_of_many_is_reported(simulate):
    rng = random.Random(0)

    async def start(worker):
        await asyncio.sleep(rng.uniform(0, 40))
        await set_up(worker, 60, works=False)

    assert isinstance(simulate(64, start), ll.OracleError)


def test_workers_that_fail_at_once_wait_for_one_whose_set_up_is_slow(simulate):
    licences = ["one"]

    def start(worker):
        return set_up(worker, 900, licences.pop()) if licences else set_up(worker, 1, False)

    assert isinstance(simulate(8, start), Worker)


def test_each_long_wait_for_a_node_is_explained_once(simulate, caplog):
    async def start(worker):
        await asyncio.sleep(300)
        await set_up(worker, 1, works=True)

    async def lose_the_node(offers):
        worker = await offers.get()
        await asyncio.sleep(300)
        assert len(caplog.records) == 1
        worker.stop()
        await asyncio.sleep(300)

    simulate(1, start, lose_the_node)
    assert caplog.text.count("waiting for the cluster to have room") == 2


def test_a_long_set_up_is_mentioned_once(simulate, caplog):
    simulate(3, lambda worker: set_up(worker, 900, works=True))
    assert caplog.text.count("still being loaded or set up") == len(caplog.records) == 1
