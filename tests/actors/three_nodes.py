"""A driver for test_elastic.py. The head has no cores, and each further node has one.

The Ray is the caller's, so each part also shows that the one before has left it running.
"""

import asyncio
import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import ray
from drivers import lines_of, wait_until
from nodes import add_node, demand, lose

import leadline as ll
from leadline.actors import fleet
from leadline.actors.embedded import embedded_ray
from leadline.journal import read_history
from leadline.status import status_of


def oracle(i):
    with open("calls", "a") as calls:
        print(i, file=calls)
    while not Path(f"go-{i}").exists():
        time.sleep(0.02)
    return i


def status():
    return status_of(read_history(Path("run")), Path("run"))


def running():
    """The input that each node is running, by the start of the node's id."""
    return {e["node"][-6:]: e["point"]["i"] for e in status()["workers"] if e["point"]}


def free_cores():
    return ray.available_resources().get("CPU", 0)


def follow_the_nodes(thread):
    space, options = {"i": ll.Integer(1, 6)}, {"strategy": "sobol", "surrogate": "stationary-gp"}
    campaign = thread.submit(ll.Campaign(space, oracle, budget=6, path="run", **options).run)
    wait_until(lambda: demand() == 6 and status()["workers_waiting"] == 6)

    first, second = add_node(1), add_node(1)
    wait_until(lambda: len(lines_of("calls")) == 2 and demand() == 4)
    cut_off, straggler = (running()[node.node_id[:6]] for node in (first, second))
    lose(first)
    wait_until(lambda: (status()["running"], status()["to_run_again"]) == (1, 1))
    third = add_node(1)
    wait_until(lambda: running().get(third.node_id[:6]) == cut_off)

    for i in {*range(1, 7)} - {straggler}:
        Path(f"go-{i}").touch()
    wait_until(lambda: status()["done"] == 5 and len(status()["workers"]) == 1)
    wait_until(lambda: demand() == 0 and free_cores() == 1)
    Path(f"go-{straggler}").touch()
    evaluations = campaign.result().evaluations
    wait_until(lambda: free_cores() == 2)

    assert sorted(each.outputs["value"] for each in evaluations) == [*range(1, 7)]
    assert sorted(map(int, lines_of("calls"))) == sorted([*range(1, 7), cut_off])
    nodes = [each.node[-6:] for each in evaluations]
    assert nodes == [third.node_id[:6]] * 5 + [second.node_id[:6]]
    assert {each.worker for each in evaluations} == {1, 2}
    return second, third


async def share_the_nodes():
    """Both pools want every core. The first has them, and the front of Ray's queue."""

    def fill(pool):
        return [asyncio.create_task(pool.submit({"x": 0.2})) for _ in range(500)]

    def ready(pool):
        return len(pool.fleet.roster()[0])

    def sleep(x):
        return time.sleep(x) or x

    async with ll.OraclePool(sleep, 5) as first:
        tasks = fill(first)
        await asyncio.to_thread(wait_until, lambda: demand() == 3)
        async with ll.OraclePool(sleep, 7) as second:
            tasks += fill(second)
            await tasks[500]
            await asyncio.to_thread(wait_until, lambda: ready(first) == ready(second) == 1)
            await asyncio.to_thread(wait_until, lambda: demand() == 4 + 6)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


async def lose_the_node_of_a_command():
    Path("deck").write_text("x = {{x}}")
    Path("mesh").write_text("coarse mesh")
    line = f"mkdir {Path.cwd()}/first && sleep 600; cat deck mesh; exit 1"
    command = ll.Command(line, shell=True, templates="deck", files="mesh")
    os.remove("deck"), os.remove("mesh")
    node = add_node(1, far=1)
    async with ll.OraclePool(command, resources={"far": 1}, logs="logs") as pool:
        running = asyncio.create_task(pool.submit({"x": 0.5}))
        await asyncio.to_thread(wait_until, Path("first").exists)
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                ends = {each.laddr.ip for each in process.net_connections()}
                assert ends <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}, ends
        node.kill_all_processes(check_alive=False)
        node = add_node(1, far=1)
        evaluation = await running
    lose(node)
    assert "exited with code 1." in evaluation.failure
    assert "Tried" not in evaluation.failure
    assert lines_of(f"logs/{evaluation.id}/stdout.log") == ["x = 0.5coarse mesh"]


async def share_one_cpu():
    async with ll.OraclePool(lambda x: x, 1) as first:
        await first.submit({"x": 1})
        async with ll.OraclePool(lambda x: x, 1) as second:
            waiting = asyncio.create_task(second.submit({"x": 2}))
            while not waiting.done():
                busy = asyncio.create_task(first.submit({"x": 1}))
                await asyncio.wait([busy, waiting], return_when="FIRST_COMPLETED")
                await asyncio.sleep(0.05)
        assert (await busy).outputs
        assert waiting.result().outputs


fleet.POLL_SECONDS = 0.5
with embedded_ray(cores=0), ThreadPoolExecutor() as thread:
    nodes = follow_the_nodes(thread)
    asyncio.run(share_the_nodes())
    wait_until(lambda: demand() == 0 and free_cores() == 2)
    nodes[0].kill_all_processes(check_alive=False)
    asyncio.run(share_one_cpu())
    asyncio.run(lose_the_node_of_a_command())
    lose(nodes[1])
