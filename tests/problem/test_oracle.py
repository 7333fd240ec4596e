import functools
import math

import numpy as np
import pytest

from leadline.problem.fingerprint import changed_parts, fingerprint
from leadline.problem.oracle import evaluate


@pytest.mark.parametrize(
    ("returned", "outputs", "cause"),
    [
        (1.5, {"value": 1.5}, None),
        (np.array([2]), {"value": 2.0}, None),
        ({"a": np.float32(1), "b": math.inf, "c": None, "log": "text"}, {"a": 1.0}, None),
        (math.nan, {}, "no-value"),
        (None, {}, "no-value"),
        ("1.5", {}, "bad-return"),
        ((1, 2), {}, "bad-return"),
        (np.ones(3), {}, "bad-return"),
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
