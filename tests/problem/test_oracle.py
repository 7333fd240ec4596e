import functools
import math
from pathlib import Path

import numpy as np
import pytest

from leadline.problem.errors import InputError, OracleError
from leadline.problem.fingerprint import changed_parts, fingerprint
from leadline.problem.oracle import check_oracle, evaluate, refuse_without_return


@pytest.mark.parametrize(
    ("returned", "outputs", "cause"),
    [
        (1.5, {"value": 1.5}, None),
        (np.array([2]), {"value": 2.0}, None),
        ({"a": np.float32(1), "b": math.inf, "c": None, "log": "text"}, {"a": 1.0}, None),
        (math.nan, {}, "no-value"),
        (None, {}, "no-value"),
        (np.ma.masked, {}, "no-value"),
        ("1.5", {}, "bad-return"),
        ((1, 2), {}, "bad-return"),
        (np.ones(3), {}, "bad-return"),
        ({"a": 1.0, "curve": np.ones(3)}, {}, "bad-return"),
        ({"a": 1.0, "curve": [1, 2]}, {}, "bad-return"),
        ({"a": 1.0, "warnings": ["none"]}, {"a": 1.0}, None),
        (1j, {}, "bad-return"),
        ({"x": 1.0}, {}, "bad-return"),
        ({"seconds": 1.0}, {}, "bad-return"),
    ],
)
def test_what_counts_as_an_output(returned, outputs, cause):
    evaluation = evaluate(lambda x: returned, {"x": 0.0})
    assert (evaluation.outputs, evaluation.cause) == (outputs, cause)
    assert evaluation.status == ("ok" if outputs else "failed")


def test_a_traceback_shows_the_oracle_and_not_leadline():
    failure = evaluate(lambda x: 1 / x, {"x": 0}).failure
    assert "ZeroDivisionError" in failure
    assert "test_oracle.py" in failure
    assert "in evaluate" not in failure


def defined_by(source):
    namespace = {"__name__": "simulation"}
    exec(source, namespace)
    return fingerprint(namespace["oracle"])


SOURCE = """
import math
SCALE, UNUSED = 2.0, 1
class Model:
    def run(self, x): return math.sin(x)
def helper(x): return SCALE * Model().run(x)
def oracle(x, offset=1): return helper(x) + offset
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("2.0, 1", "2.5, 1", ["SCALE"]),
        ("math.sin", "math.cos", ["Model"]),
        ("SCALE * ", "SCALE + ", ["helper"]),
        ("offset=1", "offset=2", ["the oracle"]),
        ("2.0, 1", "2.0, 7", []),
        ("offset=1): return", 'offset=1):\n\n  "Words."  # More.\n  return', []),
    ],
)
def test_a_fingerprint_names_what_changed_and_ignores_layout(old, new, changed):
    assert changed_parts(defined_by(SOURCE), defined_by(SOURCE.replace(old, new))) == changed


@pytest.mark.parametrize(
    "source",
    [
        "import argparse; args = argparse.Namespace(k=111)\ndef oracle(x): return args.k",
        "import types; args = types.SimpleNamespace(k=111)\ndef oracle(x): return run(args)",
        "import pandas; table = pandas.DataFrame({'k': [111]})\ndef oracle(x): return table.k[0]",
        "import decimal; k = decimal.Decimal(111)\ndef oracle(x): return k",
        "class A:\n @property\n def _k(self): return 111\ndef oracle(x): return A()._k",
        "class A: __slots__ = ['k']\na = A(); a.k = 111\ndef oracle(x): return a.k",
        "from types import ModuleType as M; a = M('a'); a.b = M('a.b'); a.b.k = 111; a.b.a = a\n"
        "def oracle(x): return a.b.a.b.k",
        "".join(f"def f{k}(): return f{k + 1}()\n" for k in range(20))
        + "def f20(): return 111\noracle = f0",
    ],
    ids=["argument", "namespace", "table", "decimal", "property", "slot", "submodule", "deep"],
)
def test_a_fingerprint_sees_a_constant_wherever_it_is_kept(source):
    assert defined_by(source) == defined_by(source) != defined_by(source.replace("111", "222"))


def test_a_fingerprint_ignores_a_scripts_other_arguments():
    source = "import argparse; a = argparse.Namespace(k=1, budget=50)\ndef oracle(x): return a.k"
    assert defined_by(source) == defined_by(source.replace("50", "90"))


def test_a_fingerprint_sees_closures_partials_and_instances():
    class Scaled:
        def __init__(self, factor):
            self.factor = factor

        def __call__(self, x):
            return self.factor * x

    for make in (lambda k: lambda x: k * x, lambda k: functools.partial(pow, exp=k), Scaled):
        assert fingerprint(make(2)) == fingerprint(make(2)) != fingerprint(make(3))


def test_a_fingerprint_reads_modules_imported_inside_a_function_without_running_them(monkeypatch):
    Path("kit").mkdir()
    Path("kit/__init__.py").write_text("raise SystemExit")
    Path("kit/solver.py").write_text("import numpy\nfrom . import constants")
    monkeypatch.syspath_prepend(".")

    def digests(constants):
        Path("kit/constants.py").write_text(constants)
        return defined_by("def oracle(x):\n from kit.solver import f\n return f(x)")

    assert digests("K = 1") == digests('"""Words."""\n\nK = 1  # More.')
    assert digests("class A: K = 1") == digests("# Words.\nclass A: K = 1")
    assert changed_parts(digests("K = 1"), digests("K = 2")) == ["module kit.constants"]


@pytest.mark.parametrize(
    ("body", "file"),
    [
        ("from bare.inner.solver import K", "bare/inner/solver.py"),
        ("import importlib; importlib.import_module('solver')", "solver.py"),
        ("import sys; sys.path.insert(0, 'lib'); import solver", "lib/solver.py"),
        ("return run(handed)", "solver.py"),
    ],
)
def test_a_fingerprint_finds_modules_that_are_reached_in_other_ways(body, file, monkeypatch):
    source = f"import types; handed = types.ModuleType('solver')\ndef oracle(x): {body}"
    unfound = defined_by(source)
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text("K = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    before = defined_by(source)
    assert not changed_parts(unfound, before)
    Path(file).write_text("K = 2")
    (changed,) = changed_parts(before, defined_by(source))
    assert changed.endswith("solver")


def test_a_class_must_be_callable_with_the_inputs_and_need_no_arguments():
    class Solver:
        def __init__(self, mesh):
            pass

        def __call__(self, x):
            return x

    check_oracle(functools.partial(Solver, mesh=1), ["x"])
    with pytest.raises(InputError, match="does not fit the space"):
        check_oracle(functools.partial(Solver, mesh=1), ["z"])
    with pytest.raises(InputError, match=r"'mesh'.*functools\.partial"):
        check_oracle(Solver, ["x"])
    with pytest.raises(InputError, match="__call__"):
        check_oracle(dict, ["x"])


def test_an_oracle_is_refused_only_if_it_cannot_return_a_value():
    def forgets(x):
        def square():
            return x * x

        if x < 0:
            return
        square()

    class Forgets:
        async def __call__(self, x):
            x * x

    def sometimes(x):
        if x > 0:
            return x
        return None

    def raises(x):
        raise NotImplementedError

    for oracle in (forgets, functools.partial(forgets), Forgets, Forgets(), Forgets().__call__):
        with pytest.raises(OracleError, match="no `return` with a value"):
            refuse_without_return(oracle)
    wrapper = functools.wraps(forgets)(lambda x: forgets(x) or 1)
    either = (lambda x: x if x else None, lambda x: x or None, lambda x: 0)
    for oracle in (sometimes, raises, wrapper, math.sin, np.sin, *either):
        refuse_without_return(oracle)
