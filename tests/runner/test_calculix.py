"""A real finite-element solver, which reads only 20 characters of a number."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leadline as ll
from leadline.checking import check_file
from leadline.config import read_campaign_file

ROOT = Path(__file__).parents[2]
BAR = """\
budget = 40
workers = 2
strategy = "sobol"
inputs.area = [1e-5, 9e-5]
[oracle]
command = "ccx bar"
templates = "bar.inp.tmpl"
outputs.u = { file = "bar.dat", below = "displacements", column = 2 }
"""

pytestmark = pytest.mark.skipif(not shutil.which("ccx"), reason="needs CalculiX")


@pytest.fixture
def jib():
    return read_campaign_file(ROOT / "examples/jib.toml")


@pytest.mark.usefixtures("shared_ray", "local_planning")
def test_a_bar_gets_the_very_area_that_is_recorded():
    shutil.copy(ROOT / "tests/problem/decks/bar.inp.tmpl", ".")
    Path("bar.toml").write_text(BAR)
    result = ll.Campaign(**read_campaign_file(Path("bar.toml"))).run()
    assert len(result.data) == 40
    assert list(result.data["u"]) == pytest.approx(list(1000 / 2e11 / result.data["area"]), 1e-6)
    for each in result.evaluations:
        deck = Path("runs/bar/logs", each.id, "bar.inp").read_text().splitlines()
        assert float(deck[9]) == each.point["area"]

    said = []
    check_file(Path("bar.toml"), [], True, False, said.append)
    (logs,) = (line.split()[-1] for line in said if line.startswith("Logs"))
    assert 18 <= len(Path(logs, "bar.inp").read_text().splitlines()[9]) <= 20


def beam_theory(radius, wall, tie, anchor, load=5000, length=3000, joint=2000, modulus=210e3):
    """The force method, with the tie's force as the redundant."""
    inertia = np.pi / 4 * (radius**4 - (radius - wall) ** 4)
    area = np.pi * (radius**2 - (radius - wall) ** 2)
    rod = np.hypot(joint, anchor)
    sine, cosine = anchor / rod, joint / rod
    coupling = sine * joint**2 * (3 * length - joint) / (6 * inertia)
    flexibility = sine**2 * joint**3 / (3 * inertia) + cosine**2 * joint / area + rod / tie
    force = load * coupling / flexibility
    moment = max(load * (length - joint), abs(load * length - force * sine * joint))
    return {
        "sag": (load * length**3 / (3 * inertia) - force * coupling) / modulus,
        "stress": moment * (radius - wall / 2) / inertia + force * cosine / area,
        "volume": area * length + tie * rod,
    }


def test_the_jib_agrees_with_beam_theory(jib):
    space = jib["space"]
    for point in space.decode(np.vstack([np.eye(4), 1 - np.eye(4)])):
        outputs, theory = jib["oracle"](**point), beam_theory(**point)
        assert outputs["volume"] == pytest.approx(theory["volume"], rel=1e-6)
        assert outputs["sag"] == pytest.approx(theory["sag"], rel=0.04)
        # The integration points lie beside the peak.
        assert outputs["stress"] == pytest.approx(theory["stress"], rel=0.08)


@pytest.mark.usefixtures("shared_ray", "local_planning")
def test_the_jib_example_reaches_its_goal_and_is_right_on_fresh_runs(jib):
    # With one worker, the seed fixes the points. Choosing among kernels would take longer.
    quicker = {"workers": 1, "surrogate": "stationary-gp", "path": "run"}
    result = ll.Campaign(**jib | quicker).run()
    assert result.reached
    points = result.space.decode(np.random.default_rng(0).random((100, 4)))
    truth = pd.DataFrame([jib["oracle"](**point) for point in points])
    errors = ((result.predict(points) - truth) ** 2).mean() ** 0.5 / truth.std()
    assert errors.max() < 0.02
