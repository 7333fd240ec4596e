"""Changes to what an oracle uses without carrying it."""

import importlib.util
import os
import shutil
import sys
import termios
import types
from pathlib import Path

import pytest

import leadline as ll
from leadline.problem.fingerprint import changed_parts, fingerprint, own_parts

RELEASED = {
    "the oracle": "b2ac90ec3c2edf86",
    "the command": "033907e74d488e4e",
    "its outputs": "e82640480a514329",
    "template deck": "e983f2d7e384c75e",
}


def defined_by(source):
    namespace = {"__name__": "simulation"}
    exec(source, namespace)
    return namespace["oracle"]


@pytest.fixture
def installed(tmp_path_factory, monkeypatch):
    """A solver on the PATH, whose command only starts the binary, and a case beside it."""
    home = tmp_path_factory.mktemp("installed")
    (home / "case").mkdir()
    files = {"solver": f"#!/bin/sh\nexec {home}/binary\n", "binary": "1", "case/a mesh": "1"}
    for name, text in (files | {"mesh": "1"}).items():
        (home / name).write_text(text)
    for name in ("solver", "binary"):
        (home / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    return home


@pytest.mark.parametrize(
    ("line", "deck", "changed"),
    [
        ("solver", "", "solver"),
        ("HOME/solver", "", "solver"),
        ("mpirun -n 2 solver", "", "binary"),
        ("sh deck", "#!/bin/sh\nsolver >log", "solver"),
        ("true --mesh=HOME/mesh", "", "mesh"),
        ("true", "*INCLUDE,INPUT=HOME/mesh\n", "mesh"),
        ("true", 'include "HOME/case/a mesh";', "case/a mesh"),
        ("true -case HOME/case", "", "case/a mesh"),
    ],
)
def test_a_program_or_a_file_that_a_command_names(line, deck, changed, installed):
    Path("deck").write_text(deck.replace("HOME", str(installed)))
    command = ll.Command(line.replace("HOME", str(installed)), templates="deck")
    before = fingerprint(command)
    (installed / changed).touch()
    assert fingerprint(command) == before
    with (installed / changed).open("a") as file:
        file.write("2")
    assert len(changed_parts(before, fingerprint(command))) == 1


def test_a_mesh_that_is_a_choice_or_that_a_function_opens(installed):
    space = ll.Space({"mesh": ll.Choice([str(installed / "mesh"), "none"])})
    opens = defined_by(f"def oracle(x): return open('{installed}/mesh').read()")
    cases = [(ll.Command("true {{mesh}}"), space), (opens, None)]
    before = [fingerprint(*each) for each in cases]
    (installed / "mesh").write_text("2")
    for digests, each in zip(before, cases, strict=True):
        assert changed_parts(digests, fingerprint(*each)) == [f"the contents of {installed}/mesh"]


def test_a_huge_mesh_is_not_read(installed):
    os.truncate(installed / "mesh", 2**40)
    command = ll.Command(["true", installed / "mesh"])
    before = fingerprint(command)
    os.utime(installed / "mesh", (1, 1))
    assert changed_parts(before, fingerprint(command))


def test_exit_codes_and_what_is_taken():
    def digests(codes=(0, 1), take="max"):
        outputs = {"y": {"column": 1, "take": take}}
        return fingerprint(ll.Command("true", exit_codes=codes, outputs=outputs))

    assert changed_parts(digests(), digests([1, 0])) == []
    assert changed_parts(digests(), digests(0)) == ["exit_codes"]
    assert changed_parts(digests(), digests(take="min")) == ["its outputs"]


@pytest.mark.parametrize(
    "made",
    [
        "import torch; f = torch.tensor([111.0], requires_grad=True).mul",
        "import torch; k = torch.tensor([111.0]).bfloat16(); f = lambda x: k * x",
        "import torch; m = torch.nn.PReLU(init=111); f = lambda x: m(torch.tensor([x]))",
        "f = si.CubicSpline(t, 111 * t)",
        "f = si.UnivariateSpline(t, 111 * t)",
        "f = si.make_interp_spline(t, 111 * t)",
        "f = si.interp1d(t, 111 * t)",
        "g = si.LinearNDInterpolator(np.c_[t, t**2], 111 * t); f = lambda x: g(x, x)",
        "import scipy.stats; f = scipy.stats.norm(111).cdf",
        "import scipy.sparse; k = scipy.sparse.eye(3) * 111; f = lambda x: k * x",
        "import sklearn.tree as s; m = s.DecisionTreeRegressor().fit(t[:, None], 111 * t); "
        "f = lambda x: m.predict([[x]])",
        "f = np.poly1d([111, 1])",
        "f = np.vectorize(lambda x: 111 * x)",
        "K = 111; f = np.vectorize(lambda x: K * x)",
    ],
)
def test_what_a_librarys_object_holds(made):
    source = (
        "import numpy as np, scipy.interpolate as si; t = np.arange(6.0)\n"
        f"rng = np.random.default_rng(); {made}\ndef oracle(x): return f(x), rng.random()"
    )
    before, used = fingerprint(defined_by(source)), defined_by(source)
    used(0.5)
    assert fingerprint(used) == before
    assert changed_parts(before, fingerprint(defined_by(source.replace("111", "222"))))


@pytest.mark.parametrize(
    "source",
    [
        "import kernel\ndef oracle(x): return kernel.f(x)",
        "from kernel import f\ndef oracle(x): return f(x)",
        "from kernel import f as oracle",
        "def oracle(x):\n import kernel\n return kernel.f(x)",
        "import ctypes; f = ctypes.CDLL('./kernel.so').labs\ndef oracle(x): return f(x)",
    ],
)
def test_a_compiled_module(source, monkeypatch):
    # One of Python's own, under another name, so that no compiler is needed.
    shutil.copy(termios.__file__, "kernel.so")
    kernel = types.ModuleType("kernel")
    kernel.__file__, kernel.f = os.path.abspath("kernel.so"), termios.tcdrain
    kernel.__spec__ = importlib.util.spec_from_file_location("kernel", kernel.__file__)
    monkeypatch.setitem(sys.modules, "kernel", kernel)
    oracle = defined_by(source)
    before = fingerprint(oracle)
    with open("kernel.so", "ab") as file:
        file.write(b"rebuilt")
    (changed,) = changed_parts(before, fingerprint(oracle))
    assert "kernel" in changed


def test_the_digests_of_the_first_release_still_match(installed):
    Path("deck").write_text("{{x}}")
    command = ll.Command("solver {{x}}", templates="deck", outputs={"y": r"y = (\S+)", "z": {}})
    assert changed_parts(RELEASED, fingerprint(command)) == []
    assert own_parts(fingerprint(command)) == RELEASED


@pytest.mark.usefixtures("shared_ray", "local_planning")
def test_a_resume_is_refused_for_a_new_mesh_but_not_for_a_log_that_the_runs_write(installed):
    (installed / "log").touch()
    line = f"echo {{{{x}}}} >>{installed}/log; cat {installed}/mesh"

    def run(budget):
        command = ll.Command(line, shell=True)
        return ll.Campaign({"x": (0, 1)}, command, None, budget, 1, "run", "sobol").run()

    run(1)
    assert len(run(2).data) == 2
    (installed / "mesh").write_text("2")
    with pytest.raises(ll.JournalError, match=f"Changed: the contents of {installed}/mesh\\."):
        run(3)
