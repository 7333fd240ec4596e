import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from situations import ask, planner_with, situation_of, tell, uniform

from leadline.strategies import LolaVoronoi
from leadline.strategies.sampling.cells import MOST_PROBES, Cells
from leadline.strategies.sampling.nearest import NearestSite


def bump(x, centre=0.25):
    return np.exp(-60 * np.sum((x - centre) ** 2, axis=1))


def test_nearest_sites_follow_arrivals_and_departures():
    rng, x, pool = np.random.default_rng(0), uniform(400), uniform(300, seed=1)
    follower = NearestSite(x)
    for size in (3, 20, 300, 280, 0, 5, 1):
        sites = pool[rng.permutation(300)[:size]]
        follower.replace(sites)
        distances = cdist(x, sites)
        np.testing.assert_allclose(follower.distance, distances.min(axis=1, initial=np.inf))
        assert not size or (follower.row == distances.argmin(axis=1)).all()


def test_volumes_and_the_next_point_by_hand():
    planner = planner_with("voronoi", np.array([[0.1], [0.3], [0.9]]), [1.0, 2.0, 3.0])
    tell(planner, np.array([[1.0]]), [4.0])
    cells = Cells(situation := situation_of(planner))
    cells.update(situation)
    assert cells.volumes() == pytest.approx([0.2, 0.4, 0.35, 0.05], abs=0.003)
    assert ask(planner)[0, 0] == pytest.approx(0.6, abs=0.002)
    cells.update(situation_of(planner))
    assert cells.volumes() == pytest.approx([0.2, 0.25, 0.2, 0.05, 0.3], abs=0.003)


def test_voronoi_fills_the_space_from_nothing():
    x = ask(planner_with("voronoi", uniform(0), []), 100)
    assert pdist(x).min() > 0.04
    assert cdist(uniform(5_000), x).min(axis=1).max() < 0.12


@pytest.mark.parametrize("batch", [1, 12])
def test_each_point_of_a_batch_has_its_own_cell(batch):
    x = uniform(24)
    planner = planner_with("lola-voronoi", x, bump(x))
    new = np.vstack([ask(planner, batch) for _ in range(24 // batch)])
    assert sorted(cdist(new, x).argmin(axis=1)) == list(range(24))
    assert pdist(np.vstack([new, ask(planner, 40)])).min() > 0.005


def test_a_pending_point_keeps_its_cell_closed_as_results_arrive():
    x = uniform(30)
    planner = planner_with("lola-voronoi", x, bump(x))
    pending = ask(planner, 6)
    for _ in range(40):
        tell(planner, pending[:1], bump(pending[:1]))
        pending = np.vstack([pending[1:], ask(planner)])
        *others, newest = cdist(pending, planner.observations.x).argmin(axis=1)
        assert newest not in others


@pytest.mark.parametrize("weight", [0, 0.5, 1])
def test_the_cell_with_the_best_hybrid_score_is_chosen(weight):
    x = uniform(16, seed=3)
    planner = planner_with(strategy := LolaVoronoi(weight), x, bump(x))
    volumes = np.bincount(cdist(uniform(100_000), x).argmin(axis=1)) / 100_000
    scores = weight * volumes + (1 - weight) * strategy.nonlinearity(situation_of(planner))
    assert scores[cdist(ask(planner), x).argmin()] == pytest.approx(scores.max(), abs=0.003)


def test_outputs_count_alike_whatever_their_units_and_gaps():
    x = uniform(200)
    rows = [
        {"small": a, "large": 1e9 * b if point[0] > 0.45 else np.nan}
        for a, b, point in zip(bump(x), bump(x, 0.75), x, strict=True)
    ]
    planner = planner_with("sobol", x, rows)
    shares = LolaVoronoi().nonlinearity(situation_of(planner))
    assert shares[x.sum(axis=1) < 1].sum() == pytest.approx(0.5, abs=0.03)


def test_a_large_campaign_still_refines_where_the_output_bends():
    x = uniform(40_000)
    planner = planner_with("lola-voronoi", x, bump(x))
    new = ask(planner, 20)
    assert np.mean(np.linalg.norm(new - 0.25, axis=1) < 0.25) > 0.8
    assert len(set(cdist(new, x).argmin(axis=1))) == 20
    assert cdist(new, x).min() > 0.3 / np.sqrt(len(x))
    assert len(Cells(situation_of(planner))._probes) <= MOST_PROBES


def test_neither_loads_torch():
    script = """
import sys
from leadline import Learner
for name in ("voronoi", "lola-voronoi"):
    learner = Learner({"x": (0, 1)}, strategy=name)
    for _ in range(12):
        (point,) = learner.ask()
        learner.tell(point, point["x"] ** 2)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
