import asyncio
import ctypes
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from drivers import lines_of, outcomes, processes_in, stubborn_wrapper, wait_until

import leadline as ll

pytestmark = pytest.mark.usefixtures("shared_ray")


def test_more_workers_than_cores_run_at_once_and_without_torch():
    def meet(number):
        Path(f"here-{number}").touch()
        while len(list(Path().glob("here-*"))) < 5:
            time.sleep(0.02)
        return {"pid": os.getpid(), "torch": "torch" in sys.modules, "nice": os.nice(0)}

    results = outcomes(meet, [{"number": k} for k in range(5)], workers=5)
    assert len({each.outputs["pid"] for each in results}) == 5
    assert not any(each.outputs["torch"] for each in results)
    assert {each.outputs["nice"] for each in results} == {os.nice(0)}


def test_a_result_is_no_timeout_because_the_callers_loop_was_busy():
    async def main():
        async with ll.OraclePool(lambda x: time.sleep(0.1) or x, 1, timeout=0.4) as pool:
            running = asyncio.create_task(pool.evaluate(await pool.acquire(), {"x": 1.0}))
            await asyncio.sleep(0.02)
            time.sleep(0.6)
            return await running

    assert asyncio.run(main()).outputs == {"value": 1.0}


def test_each_kind_of_fault_costs_that_evaluation_only():
    def oracle(kind):
        actions = {
            "raise": lambda: 1 / 0,
            "exit": lambda: sys.exit(3),
            "segfault": lambda: ctypes.string_at(0),
            "hang": lambda: ctypes.PyDLL(None).sleep(600),
            "fine": lambda: 1.0,
        }
        return actions[kind]()

    kinds = ["raise", "exit", "segfault", "hang", "fine"]
    results = outcomes(oracle, [{"kind": kind} for kind in kinds], workers=1, timeout=3)
    assert [each.cause for each in results] == ["raised", "raised", "crashed", "timeout", None]
    assert [each.status for each in results] == ["failed", "failed", "failed", "timeout", "ok"]


def test_closures_notebook_functions_and_sibling_modules_are_oracles(monkeypatch, tmp_path):
    Path("sibling_solver.py").write_text(
        "import threading\nLOCK = threading.Lock()\ndef f(x): return 2 * x"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import sibling_solver

    cell = {"__name__": "__main__"}
    exec("import math\nOFFSET = 5\nasync def g(x): return OFFSET + math.sqrt(x)", cell)
    g = cell["g"]
    (result,) = outcomes(
        lambda x: {"f": sibling_solver.f(x), "g": asyncio.run(g(x))}, [{"x": 9}], workers=1
    )
    assert result.outputs == {"f": 18, "g": 8}


def test_an_oracle_that_cannot_be_sent_or_called_fails_before_any_run():
    lock = threading.Lock()
    with pytest.raises(ll.InputError, match=r"cannot be sent.*lock"):
        ll.Campaign({"x": (0, 1)}, lambda x: lock and x, budget=5)
    with pytest.raises(ll.InputError, match="one keyword argument per input: x"):
        ll.Campaign({"x": (0, 1)}, lambda z: z, budget=5)
    assert not list(Path().iterdir())


def test_an_oracle_that_cannot_be_loaded_shows_why():
    class Fragile:
        def __call__(self, x):
            return x

        def __reduce__(self):
            return int, ("no licence",)

    with pytest.raises(ll.OracleError, match=r"(?s)cannot be loaded.*no licence"):
        outcomes(Fragile(), [{"x": 1}], workers=1)


def test_the_timeout_ends_a_set_up_that_hangs(monkeypatch):
    class Hanging:
        def __init__(self):
            time.sleep(600)

        def __call__(self, x):
            return x

    monkeypatch.setattr("leadline.actors.worker.LEAST_SET_UP_SECONDS", 0.2)
    with pytest.raises(ll.OracleError, match=r"set-up did not end within 0\.2 s"):
        outcomes(Hanging, [{"x": 1}], workers=1, timeout=0.1)


def test_a_class_is_set_up_once_in_a_worker_and_closed_at_the_end():
    class Solver:
        def __init__(self, scale):
            self.lock, self.scale, self.calls = threading.Lock(), scale, 0

        def __call__(self, x):
            self.calls += 1
            return self.scale * self.calls

        def close(self):
            Path("closed").write_text(str(self.calls))

    results = outcomes(functools.partial(Solver, scale=10), [{"x": 0}] * 3, workers=1)
    assert [each.outputs["value"] for each in results] == [10, 20, 30]
    assert Path("closed").read_text() == "3"


def test_an_async_oracle_keeps_its_event_loop_from_set_up_to_clean_up():
    class Client:
        async def __aenter__(self):
            self.loop = asyncio.get_running_loop()

        async def __call__(self, x):
            await asyncio.sleep(0)
            return self.loop is asyncio.get_running_loop()

        async def __aexit__(self, *error):
            Path("closed").write_text(str(await self(0)))

    assert [e.outputs for e in outcomes(Client, [{"x": 0}] * 2, workers=1)] == [{"value": 1}] * 2
    assert Path("closed").read_text() == "True"


def test_workers_that_get_no_licence_leave_the_work_to_the_one_that_does():
    class Licensed:
        def __init__(self):
            os.mkdir("seat")

        def __call__(self, x):
            return x

    results = outcomes(Licensed, [{"x": 1}] * 3, workers=2)
    assert [each.status for each in results] == ["ok"] * 3


def test_nothing_that_an_oracle_started_survives_a_timeout_or_its_workers_death():
    wrapper, pids = stubborn_wrapper(), Path("pids").absolute()

    def oracle(kind):
        before = len(lines_of(pids))
        if not os.fork():  # As multiprocessing does.
            with pids.open("a") as file:
                print(os.getpid(), file=file)
            time.sleep(600)
        subprocess.Popen([wrapper, pids], start_new_session=kind == "die")
        threading.Thread(target=ll.Command([wrapper, pids])).start()
        wait_until(lambda: len(lines_of(pids)) == before + 7)
        return time.sleep(600) if kind == "hang" else os._exit(1)

    async def main():
        async with ll.OraclePool(oracle, 1, timeout=2) as pool:
            for kind, cause in (("hang", "timeout"), ("die", "crashed")):
                assert (await pool.submit({"kind": kind})).cause == cause
                await asyncio.to_thread(wait_until, lambda: not processes_in(pids), 20)

    asyncio.run(main())
    assert len(lines_of(pids)) == 3 * 7


def test_retries_are_bounded_and_every_attempts_logs_are_kept():
    script = (
        f"f={Path.cwd()}/{{{{kind}}}}; echo >>$f; n=$(wc -l <$f); echo attempt $n >&2; "
        "case {{kind}}$n in flaky1|broken*) exit 1;; slow1) sleep 600;; nan*) echo nan;; "
        "*) echo $n;; esac"
    )
    kinds = ["flaky", "broken", "slow", "nan"]
    flaky, broken, slow, nan = outcomes(
        ll.Command(script, shell=True),
        [{"kind": kind} for kind in kinds],
        workers=1,
        retries=1,
        timeout=1,
        logs="logs",
    )
    assert [len(lines_of(kind)) for kind in kinds] == [2, 2, 2, 1]
    assert (flaky.outputs, slow.outputs, nan.cause) == ({"value": 2}, {"value": 2}, "no-value")
    assert broken.failure.endswith(f"Tried 2 times. Logs: {Path.cwd() / 'logs' / broken.id}")
    assert lines_of(f"logs/{broken.id}/stderr.log") == ["attempt 2"]
    assert lines_of(f"logs/{slow.id}/attempt-1/stderr.log") == ["attempt 1"]


def test_workers_that_died_while_idle_are_no_fault_of_the_next_point():
    async def main():
        async with ll.OraclePool(lambda x: os.getpid(), 2) as pool:
            for worker in [await pool.acquire(), await pool.acquire()]:
                pid = (await pool.evaluate(worker, {"x": 0})).outputs["value"]
                os.kill(int(pid), signal.SIGKILL)
            return await pool.submit({"x": 1})

    assert asyncio.run(main()).status == "ok"


def test_a_program_that_is_not_installed_fails_before_any_run():
    with pytest.raises(ll.OracleError, match="no program 'no-such-solver'"):
        outcomes(ll.Command("no-such-solver {{x}}"), [{"x": 1}], workers=1)


def test_closing_the_pool_under_a_running_evaluation_is_no_failure_of_its_point():
    async def main():
        async with ll.OraclePool(lambda x: Path("on").touch() or time.sleep(600), 1) as pool:
            running = asyncio.create_task(pool.submit({"x": 0}))
            await asyncio.to_thread(wait_until, Path("on").exists)
        await running

    with pytest.raises(ll.LeadlineError, match="pool was closed"):
        asyncio.run(main())
