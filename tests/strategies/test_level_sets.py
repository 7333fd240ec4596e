import math

import numpy as np
import pandas as pd
import pytest
from learning import FRESH, SQUARE, teach, until_done
from scipy.spatial.distance import pdist
from simulation import Simulation

import leadline as ll
from leadline.strategies.levels import judge
from leadline.strategies.settings import Settings

QUICK = {"surrogate": "stationary-gp", "budget": 300}


def bowl(x, y):
    return (x - 0.4) ** 2 + (y - 0.5) ** 2


def wrong_labels(found, function, points=None):
    labels = found.labels if points is None else found.classify(points)
    points = found.candidates.to_numpy() if points is None else points
    offset = np.array([function(*row) for row in points]) - found.threshold
    right = {"above": offset > 0, "below": offset <= 0, "margin": np.abs(offset) <= found.margin}
    return sum(np.sum((labels == label) & ~holds) for label, holds in right.items())


@pytest.mark.parametrize("strategy", ["auto", "probabilistic-lse", "straddle", "mile", "sobol"])
def test_a_certified_disc_is_right(strategy):
    learner = ll.Learner(SQUARE, ll.LevelSet(0.09, candidates=20), strategy, **QUICK)
    result = until_done(learner, bowl, batch=2)
    found = result.level_set
    assert result.reached
    assert len(result.data) < 60
    assert not result.data.duplicated(["x", "y"]).any()
    assert found.confidence >= 0.99
    assert wrong_labels(found, bowl) == 0
    assert found.margin == pytest.approx(
        0.01 * np.std(bowl(*found.candidates.to_numpy().T)), rel=0.1
    )


def test_the_answer_is_saved_in_the_users_order_and_reaches_beyond_the_candidates():
    table = pd.DataFrame(FRESH[:300], columns=["x", "y"])
    with ll.Learner(SQUARE, ll.LevelSet(0.09, candidates=table), path="run", **QUICK) as learner:
        live = until_done(learner, bowl).level_set
    found = ll.load("run").level_set
    assert found.candidates.equals(table)
    assert list(found.labels) == list(live.labels)
    assert wrong_labels(found, bowl, FRESH) == 0
    assert found.volume.low < 1 - math.pi * 0.09 < found.volume.high < found.volume.low + 0.02
    assert found.bounds["f_score"] > 0.98
    assert 0.05 < found.gap < 0.25


def test_a_peak_that_the_first_points_miss_is_not_certified_away():
    def peak(x, y):
        return 0.01 * x + math.exp(-((x - 0.83) ** 2 + (y - 0.17) ** 2) / 0.003)

    result = until_done(ll.Learner(SQUARE, ll.LevelSet(0.3, 0.02, candidates=20), **QUICK), peak)
    assert result.data["value"][:10].max() < 0.05
    assert result.reached
    assert wrong_labels(result.level_set, peak) == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_sides_are_not_swapped_by_a_log_scale(sign):
    def steep(x, y):
        return sign * math.exp(9 * bowl(x, y))

    learner = ll.Learner(SQUARE, ll.LevelSet(sign * 3, candidates=15), **QUICK)
    result = until_done(learner, steep)
    assert result.fitted.surrogate.outputs["value"].transform.kind == "log"
    assert result.reached
    assert wrong_labels(result.level_set, steep) == 0


def test_candidates_beside_a_jump_are_run_before_they_get_a_side():
    def step(x, y):
        return (y > 0.3 + 0.4 * x * x) + 0.6 * x

    result = until_done(ll.Learner(SQUARE, ll.LevelSet(0.5, candidates=30), seed=1), step)
    assert len(result.data) < 150
    assert wrong_labels(result.level_set, step) == 0


def test_a_spent_budget_reports_the_confidence_that_it_has():
    learner = ll.Learner(SQUARE, ll.LevelSet(0.1, candidates=20), budget=12)
    result = until_done(learner, lambda x, y: math.sin(9 * x) * math.cos(7 * y))
    assert (result.reached, result.stop_reason) == (False, "budget")
    assert result.level_set.confidence < 0.5
    assert "confidence 0 (goal 0.99)" in repr(result)


def test_noise_widens_the_margin_and_brings_repeats():
    rng = np.random.default_rng(0)
    learner = ll.Learner({"x": (0, 1)}, ll.LevelSet(0.5, candidates=30), **QUICK)
    result = until_done(learner, lambda x: x**2 + rng.normal(0, 0.03))
    assert result.reached
    assert result.data.duplicated("x").sum() >= 10
    assert result.noise["value"] == pytest.approx(0.03, rel=0.3)
    assert result.level_set.margin == pytest.approx(1.6 * 0.03, rel=0.3)
    assert wrong_labels(result.level_set, lambda x: x**2) == 0


def test_noise_that_the_gp_could_interpolate_is_found_by_a_repeat():
    rng, learner = np.random.default_rng(1), ll.Learner(SQUARE, ll.LevelSet(0.3, candidates=9))
    result = until_done(learner, lambda x, y: max(0, x + y - 1 + rng.normal(0, 0.1)))
    assert result.level_set.margin > 0.05
    assert wrong_labels(result.level_set, lambda x, y: x + y - 1) == 0


@pytest.mark.parametrize("seed", range(4))
def test_counts_that_tie_by_chance_are_not_taken_as_exact(seed):
    rng = np.random.default_rng(seed)
    learner = ll.Learner({"x": (0, 1)}, ll.LevelSet(2.5, candidates=25), seed=seed, **QUICK)
    result = until_done(learner, lambda x: round(5 * x + rng.normal(0, 0.4)))
    assert result.reached
    assert wrong_labels(result.level_set, lambda x: 5 * x) == 0


def test_failures_here_and_there_do_not_block_the_certificate():
    rng = np.random.default_rng(5)
    learner = ll.Learner(SQUARE, ll.LevelSet(0.09, candidates=20), **QUICK)
    result = until_done(learner, lambda x, y: None if rng.random() < 0.15 else bowl(x, y))
    assert result.reached
    assert len(result.data) < 100
    assert np.sum(result.level_set.labels == "failed") == result.data["value"].isna().sum() > 1


def test_a_resume_may_move_the_threshold_beyond_the_models_scale():
    def steep(x, y):
        return math.exp(9 * bowl(x, y))

    for threshold in (3, -5):
        goal = ll.LevelSet(threshold, candidates=(4, 5))
        with ll.Learner(SQUARE, goal, path="run", **QUICK) as learner:
            until_done(learner, steep)
    assert list(ll.load("run").level_set.labels) == ["above"] * 20


def test_an_output_that_never_varies_is_certified_only_by_running_every_candidate():
    table = pd.DataFrame(np.vstack([FRESH[:3], FRESH[:30]]), columns=["x", "y"])
    learner = teach(ll.Learner(SQUARE, ll.LevelSet(1, candidates=table)), lambda x, y: 0, 20)
    assert 0.5 < learner.result().level_set.confidence < 0.6
    result = until_done(learner, lambda x, y: 0)
    assert (result.reached, len(result.data), set(result.level_set.labels)) == (True, 30, {"below"})
    assert result.level_set.candidates.equals(table.drop_duplicates())


def test_the_volume_is_of_the_candidates_where_they_fill_only_a_part():
    goal = ll.LevelSet(0.5, candidates=FRESH[:200] * [0.4, 1])
    result = until_done(ll.Learner(SQUARE, goal, **QUICK), lambda x, y: y + 8 * max(0, x - 0.5))
    assert result.level_set.volume.estimate == pytest.approx(np.mean(FRESH[:200, 1] > 0.5))


def test_detail_that_the_gp_takes_for_noise_is_settled_by_the_candidates_own_values():
    def rough(x):
        return x + 0.1 * math.sin(1e4 * x**2)

    result = until_done(ll.Learner({"x": (0, 1)}, ll.LevelSet(0.5, candidates=60), **QUICK), rough)
    assert result.reached
    assert result.data.duplicated("x").sum() == 1
    assert result.level_set.margin < 0.005
    assert wrong_labels(result.level_set, rough) == 0


def test_candidates_where_the_oracle_fails_get_no_side():
    learner = ll.Learner(SQUARE, ll.LevelSet(0.09, candidates=15), **QUICK)
    result = until_done(learner, lambda x, y: bowl(x, y) if x + y < 1.45 else None)
    found = result.level_set
    assert result.reached
    assert list(found.labels == "failed") == list(found.candidates.sum(axis=1) >= 1.45)
    assert list(found.classify([[0.97, 0.97]])) == ["failed"]
    assert wrong_labels(found, bowl) == 0


@pytest.mark.parametrize("strategy", ["auto", "probabilistic-lse", "straddle", "mile"])
def test_concurrent_points_spread_along_the_boundary(strategy):
    def wavy(x, y):
        return y - 0.5 - 0.2 * math.sin(11 * x) + 0.1 * abs(math.sin(23 * x))

    learner = ll.Learner(SQUARE, ll.LevelSet(0, candidates=60), strategy, **QUICK)
    x = SQUARE.encode(teach(learner, wavy, 33).ask(7))
    assert np.median([abs(wavy(*row)) for row in x]) < 0.12
    assert np.ptp(x[:, 0]) > 0.35
    assert pdist(x).min() > 0.08


def test_of_many_candidates_only_the_doubtful_are_followed_but_all_are_certified(monkeypatch):
    monkeypatch.setattr(judge, "MOST_FOLLOWED", 2600)
    result = until_done(ll.Learner(SQUARE, ll.LevelSet(0.09, candidates=110), **QUICK), bowl)
    assert result.reached
    assert result.level_set.confidence >= 0.99
    assert wrong_labels(result.level_set, bowl) == 0


def test_a_slow_result_that_overturns_the_labels_is_waited_for():
    late = []

    def seconds(point):
        if len(simulation.spans) == 12:
            late.append(point)
        return 1000 if point in late else 1

    def oracle(x, y):
        return bowl(x, y) if {"x": x, "y": y} not in late else 0.09 - 5 * (bowl(x, y) - 0.09)

    settings = Settings(SQUARE, ll.LevelSet(0.09, candidates=12), **QUICK)
    simulation = Simulation(settings, oracle, 3, seconds)
    assert simulation.run() == "goal"
    assert max(start for start, _ in simulation.spans) > 1000
    assert wrong_labels(ll.Result(simulation.history, None).level_set, oracle) == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ll.LevelSet(1, confidence=99), "a probability such as 0.99"),
        (lambda: ll.Learner(SQUARE, strategy="straddle"), "Give goal=LevelSet"),
        (lambda: ll.Learner(SQUARE, ll.LevelSet(1, candidates=2000)), "over 1,000,000"),
        (lambda: ll.Learner(SQUARE, ll.LevelSet(1, candidates=9), candidates=FRESH), "once"),
        (
            lambda: teach(ll.Learner(SQUARE, ll.LevelSet(1)), lambda x, y: {"a": x, "b": y}, 2),
            "several: a, b. Name it",
        ),
    ],
)
def test_mistakes_name_their_remedy(make, message):
    with pytest.raises(ll.InputError, match=message):
        make()
