import asyncio
import ctypes
import os
import sys
import threading
import time
from pathlib import Path

import pytest

import leadline as ll

pytestmark = pytest.mark.usefixtures("shared_ray")


def outcomes(oracle, points, **options):
    async def main():
        async with ll.OraclePool(oracle, **options) as pool:
            return await asyncio.gather(*map(pool.submit, points))

    return asyncio.run(main())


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
