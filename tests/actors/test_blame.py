"""Failures that are not the input's: a neighbour's memory, a worn-out worker, a full disk."""

import asyncio
import errno
import math
import os
import resource
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from drivers import lines_of, outcomes, with_support
from hosts import require_hosts

import leadline as ll
from leadline.actors.crowding import Crowd
from leadline.journal import read_history
from leadline.problem.evaluation import Evaluation
from leadline.problem.programs.logs import Attempt

SOBOL = {"strategy": "sobol", "surrogate": "stationary-gp", "path": "run"}


def noted(name, text=""):
    with open(name, "a") as file:
        print(text, file=file)
    return len(lines_of(name))


def test_a_crowd_keeps_to_the_smallest_limit_and_lets_nobody_jump_the_queue():
    crowd, running, seen = Crowd(), set(), {}

    async def run(name, most_at_once):
        async with crowd.joined(most_at_once) as run:
            running.add(name)
            for _ in range(5):
                await asyncio.sleep(0)
                seen.setdefault(name, set()).update(running)
            running.remove(name)
        return run.peak

    async def main():
        return await asyncio.gather(*map(run, "abcdefg", [None, None, 1, 2, None, None, None]))

    assert asyncio.run(main())[:5] == [2, 2, 1, 2, 2]
    assert (seen["b"], seen["c"]) == ({"a", "b"}, {"c"})


def test_of_the_victims_of_rays_monitor_or_the_kernel_only_one_that_fills_the_memory_is_blamed():
    require_hosts()
    for name in ("meminfo", "vmstat"):
        Path(name).write_text(Path("/proc", name).read_text())
    driver = [sys.executable, Path(__file__).with_name("full_memory.py")]
    line = 'mount --bind meminfo /proc/meminfo && mount --bind vmstat /proc/vmstat && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", line, "sh", *driver]
    done = subprocess.run(command, env=with_support(), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.usefixtures("shared_ray")
@pytest.mark.parametrize("kind", ["function", "program"])
def test_of_runs_that_are_killed_together_only_the_one_that_dies_alone_is_blamed(kind):
    """As the kernel does it. A victim waits for the culprit for as long as that is to come."""
    Path("job.py").write_text(f"""
import os, sys, time
from pathlib import Path

def job(i):
    os.chdir({os.getcwd()!r})
    Path(f"running-{{os.getpid()}}").touch()
    while not Path("killed").exists() and (i or len(list(Path().glob("running-*"))) < 3):
        time.sleep(0.02)
    others = [k for k in Path().glob("running-*") if k.name != f"running-{{os.getpid()}}"]
    if i == 0:
        for each in others:
            each.unlink()
            os.kill(int(each.name[8:]), 9)
        Path("killed").touch()
    else:
        time.sleep(0.7)
    os.remove(f"running-{{os.getpid()}}")
    return i or os.kill(os.getpid(), 9)
""")
    if kind == "program":
        oracle = ll.Command(
            [sys.executable, "-c", "import job; print(job.job({{i}}))"], files="job.py"
        )
    else:
        oracle = lambda i: runpy.run_path("job.py")["job"](i)  # noqa: E731
    results = outcomes(oracle, [{"i": i} for i in range(3)], workers=3)
    assert [each.cause for each in results] == ["crashed", None, None]


@pytest.mark.usefixtures("shared_ray")
def test_a_crash_that_is_not_about_memory_does_not_stop_its_neighbour():
    def oracle(i):
        while i and not Path("go").exists():
            Path("running").touch()
            time.sleep(0.02)
        while not Path("running").exists():
            time.sleep(0.02)
        return i or os._exit(1)

    async def main():
        async with ll.OraclePool(oracle, 2) as pool:
            neighbour = asyncio.create_task(pool.submit({"i": 1}))
            crash = await pool.submit({"i": 0})
            Path("go").touch()
            return crash.cause, (await neighbour).cause

    assert asyncio.run(main()) == ("crashed", None)


@pytest.mark.usefixtures("shared_ray")
def test_programs_that_crash_together_of_their_own_accord_do_not_empty_the_node(caplog):
    Path("job.sh").write_text(f"""
        cd {os.getcwd()} && touch running-$1
        until [ -e running-0 ] && [ -e running-1 ]; do sleep 0.02; done
        kill -SEGV $$
    """)
    results = outcomes(
        ll.Command("sh job.sh {{i}}", files="job.sh"), [{"i": 0}, {"i": 1}], workers=2
    )
    assert [each.cause for each in results] == ["crashed"] * 2
    assert "Memory" not in caplog.text


@pytest.mark.usefixtures("shared_ray")
@pytest.mark.parametrize("leak", ["memory", "descriptors", "nan", "crash"])
def test_a_worker_that_is_worn_out_is_replaced_and_no_input_is_blamed(leak):
    class Leaky:
        """Good for three runs."""

        def __init__(self):
            self.kept = []
            if leak == "memory":
                most = psutil.Process().memory_info().vms + 3 * 10**9 + 7 * 10**8
                resource.setrlimit(resource.RLIMIT_AS, (most, most))
            if leak == "descriptors":
                most = psutil.Process().num_fds() + 350
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

        def __call__(self, x):
            if leak == "memory":
                self.kept.append(bytes(10**9))  # Addresses only, as nothing is written.
            elif leak == "descriptors":
                self.kept += [os.open(os.devnull, os.O_RDONLY) for _ in range(100)]
            elif len(self.kept) < 3:
                self.kept.append(x)
            else:
                return math.nan if leak == "nan" else os._exit(1)
            return x

    results = outcomes(Leaky, [{"x": x} for x in range(7)], workers=1)
    assert [each.outputs for each in results] == [{"value": x} for x in range(7)]


@pytest.mark.usefixtures("shared_ray", "local_planning")
def test_wear_that_looks_like_a_failing_region_is_no_outage(capsys):
    calls = []

    def oracle(i):
        calls.append(i)
        if len(calls) > 14 or noted("calls") == 1:
            raise RuntimeError("no convergence")
        return i

    result = ll.Campaign({"i": ll.Integer(0, 99)}, oracle, budget=22, workers=1, **SOBOL).run()
    assert list(result.data["status"]) == ["failed"] + ["ok"] * 21
    assert "outage" not in capsys.readouterr().err


@pytest.mark.usefixtures("shared_ray")
def test_no_fresh_worker_starts_a_run_once_the_campaign_is_stopping():
    async def main():
        async with ll.OraclePool(lambda x: 1 / x, 1) as pool:
            await pool.submit({"x": 1})
            worker = await pool.acquire()
            running = asyncio.create_task(pool.evaluate(worker, {"x": 0}))
            await asyncio.sleep(0)
            pool.limit(1, for_now=0)
            return await running

    assert asyncio.run(main()) is None


@pytest.mark.usefixtures("shared_ray")
def test_a_failing_region_costs_one_fresh_worker():
    def oracle(x):
        noted("pids", os.getpid())
        return x if x % 2 == 0 else {}[f"mesh {x}"]

    results = outcomes(oracle, [{"x": x} for x in range(20)], workers=1)
    assert [each.cause for each in results] == [None, "raised"] * 10
    assert (len(lines_of("pids")), len(set(lines_of("pids")))) == (21, 2)


@pytest.mark.usefixtures("shared_ray")
def test_the_last_point_gets_its_fresh_worker_although_a_used_one_is_idle():
    async def main():
        async with ll.OraclePool(lambda x: 1 / x, 2) as pool:
            for worker in [await pool.acquire(), await pool.acquire()]:
                await pool.evaluate(worker, {"x": 1})
            worker = await pool.acquire()
            running = asyncio.create_task(pool.evaluate(worker, {"x": 0}))
            while worker.is_ready:
                await asyncio.sleep(0.01)
            pool.limit(1, for_now=1)
            return await running

    assert asyncio.run(main()).cause == "raised"


class OnFullDisk(ll.Command):
    def __init__(self, is_full):
        super().__init__("echo {{x}}")
        self.is_full = is_full

    def attempt(self, point, timeout=None):
        if self.is_full():
            return Attempt(Evaluation(point, cause="outage", failure="The disk /scratch is full."))
        return super().attempt(point, timeout)


@pytest.mark.usefixtures("shared_ray", "local_planning")
def test_a_known_outage_is_never_recorded_and_costs_no_budget(caplog):
    oracle = OnFullDisk(lambda: noted("calls") in (1, 2, 6))
    ll.Campaign({"x": (0, 1)}, oracle, budget=6, workers=1, **SOBOL).run()
    history = read_history(Path("run"))
    assert (len(history.evaluations), history.failures, len(lines_of("calls"))) == (6, 0, 9)
    assert "/scratch" not in Path("run/journal.jsonl").read_text()
    assert "/scratch is full" in caplog.text


@pytest.mark.usefixtures("shared_ray")
def test_an_input_that_fills_the_disk_by_itself_is_blamed():
    def oracle(x):
        if x == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return x

    results = outcomes(oracle, [{"x": 1}, {"x": 2}, {"x": 3}], workers=1)
    assert [each.status for each in results] == ["ok", "failed", "ok"]
    assert "fills the disk by itself" in results[1].failure


@pytest.mark.usefixtures("shared_ray")
def test_a_full_disk_that_stays_full_is_an_error_and_no_result():
    with pytest.raises(ll.OracleError, match=r"(?s)max_outage.*/scratch is full"):
        outcomes(OnFullDisk(lambda: noted("calls")), [{"x": 1}], workers=1, max_outage=1)
    assert len(lines_of("calls")) <= 4


@pytest.mark.usefixtures("shared_ray")
def test_max_outage_also_holds_when_no_fresh_worker_gets_a_licence(monkeypatch):
    class Licensed:
        def __init__(self):
            self(0)

        def __call__(self, x):
            if noted("calls") > 2:
                raise RuntimeError("no licence")
            return x

    monkeypatch.setattr("leadline.actors.fleet.FRESH_WORKER_SECONDS", 1)
    with pytest.raises(ll.OracleError, match="no licence"):
        outcomes(Licensed, [{"x": 1}, {"x": 2}], workers=1, max_outage=0.1)


@pytest.mark.usefixtures("shared_ray")
def test_an_outage_of_one_worker_outlasts_the_patience_while_another_works():
    def is_full():
        if noted("pids", os.getpid()) and lines_of("pids")[0] == str(os.getpid()):
            return noted("spoiled")
        while len(lines_of("spoiled")) < 3:
            time.sleep(0.02)
        return False

    async def main():
        async with ll.OraclePool(OnFullDisk(is_full), 2, max_outage=0.3) as pool:
            for worker in [await pool.acquire(), await pool.acquire()]:
                pool.fleet.take_back(worker)
            return await asyncio.gather(pool.submit({"x": 1}), pool.submit({"x": 2}))

    assert [each.outputs["value"] for each in asyncio.run(main())] == [1, 2]


@pytest.mark.usefixtures("shared_ray")
def test_the_timeout_ends_an_import_that_hangs(monkeypatch):
    class Hanging:
        def __call__(self, x):
            return x

        def __reduce__(self):
            return time.sleep, (600,)

    monkeypatch.setattr("leadline.actors.worker.LEAST_IMPORT_SECONDS", 0.2)
    with pytest.raises(ll.OracleError, match=r"import did not end within 0\.2 s"):
        outcomes(Hanging(), [{"x": 1}], workers=1, timeout=0.1)


@pytest.mark.usefixtures("shared_ray")
def test_a_worker_that_is_told_to_end_is_no_error_of_the_input():
    def oracle(x):
        if noted("calls") == 1:
            signal.raise_signal(signal.SIGTERM)
        return x

    assert outcomes(oracle, [{"x": 1}], workers=1)[0].outputs == {"value": 1}
