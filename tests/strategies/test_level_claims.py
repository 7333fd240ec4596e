"""What a level set says besides its labels, and why a goal is not reached."""

import math
import re

import numpy as np
import pytest
from learning import SQUARE, smooth, tell_all, until_done
from scipy.stats import qmc

import leadline as ll
from leadline.problem.functions import FRONT
from leadline.strategies.resolution import last_digit

QUICK = {"surrogate": "stationary-gp"}


def truth_of(found, oracle):
    return np.array([oracle(*row) for row in found.candidates.to_numpy()])


def ripples(x, y):
    return math.sin(9 * x) * math.cos(7 * y) + 0.4 * math.sin(31 * x * y)


def decades(x, y, z):
    return 10 ** (12 * x - 6 + math.sin(7 * y) + math.cos(6 * z + 3 * x) + abs(y - z))


@pytest.mark.parametrize(("threshold", "sign"), [(1e-3, 1), (1e-6, 1), (1e-3, -1)])
def test_the_default_margin_is_small_beside_the_values_near_the_threshold(threshold, sign):
    x = qmc.Sobol(3, rng=0).random(64)
    learner = ll.Learner(dict.fromkeys("xyz", (0, 1)), ll.LevelSet(sign * threshold), **QUICK)
    found = tell_all(learner, x, [sign * decades(*row) for row in x]).result().level_set
    assert found.margin <= 0.1 * threshold
    assert np.mean(np.abs(truth_of(found, decades) - threshold) < found.margin) < 0.02


def test_the_default_margin_is_small_where_an_offset_hides_the_decades():
    def oracle(x):
        return 10 ** (8 * x - 4) - 5

    result = until_done(
        ll.Learner({"x": (0, 1)}, ll.LevelSet(-4.99, candidates=40), **QUICK), oracle
    )
    found = result.level_set
    assert result.reached
    assert found.margin < 0.001
    assert list(found.above) == list(truth_of(found, oracle) > -4.99)


def test_a_plateau_at_the_threshold_does_not_shrink_the_margin():
    x = qmc.Sobol(2, rng=0).random(64)
    learner = ll.Learner(SQUARE, ll.LevelSet(0), **QUICK)
    found = tell_all(learner, x, np.maximum(0, x[:, 0] - 0.5)).result().level_set
    assert found.margin == pytest.approx(0.01 * math.sqrt(5 / 192), rel=0.1)


def test_the_bounds_hold_when_the_budget_ends_first():
    learner = ll.Learner(SQUARE, ll.LevelSet(0.1, candidates=30), budget=20)
    found = until_done(learner, ripples).level_set
    truth, said = truth_of(found, ripples) > 0.1, found.above
    hits = np.sum(truth & said)
    scores = {
        "f_score": 2 * hits / (truth.sum() + said.sum()),
        "precision": hits / said.sum(),
        "recall": hits / truth.sum(),
        "specificity": np.sum(~truth & ~said) / np.sum(~truth),
        "accuracy": np.mean(truth == said),
    }
    assert all(found.bounds[name] <= score < 0.9 for name, score in scores.items())


@pytest.mark.parametrize("share", [0.002, 0])
def test_the_volume_of_sampled_candidates_counts_their_sampling_error(share):
    table = 0.4 * np.random.default_rng(0).random((40_000, 2))
    goal = ll.LevelSet(0.4 * (1 - share) if share else 0.5, candidates=table)
    learner = tell_all(ll.Learner(SQUARE, goal, **QUICK), table[:30], table[:30, 0])
    volume = learner.result().level_set.volume
    assert volume.low <= share < volume.high
    width = 2 * 1.96 * math.sqrt(share / 40_000) or 3.7 / 40_000
    assert volume.high - volume.low == pytest.approx(width, rel=0.25)


def test_the_volume_of_a_whole_space_has_no_sampling_error():
    learner = ll.Learner({"n": ll.Integer(1, 10)}, ll.LevelSet(7.5), **QUICK)
    assert until_done(learner, lambda n: n).level_set.volume == pytest.approx([0.3] * 3)


def test_a_labels_risk_counts_the_doubt_about_a_learned_front():
    learner = ll.Learner(FRONT.space, ll.LevelSet(0, 0.05, candidates=30), seed=12, budget=400)
    result = until_done(learner, FRONT)
    found = result.level_set
    values = FRONT.formula(found.candidates.to_numpy())
    right = {"above": values > 0, "below": values <= 0, "margin": np.abs(values) <= 0.05}
    assert result.reached
    assert all(holds[found.labels == label].all() for label, holds in right.items())


def three_digits(x, y):
    return float(f"{100 + 3 * smooth(x, y):.3g}")


def plateau(x, y):
    return max(0, smooth(x, y) - 0.5)


def rare_count(x, y):
    return int(np.random.default_rng(int(1e9 * x)).poisson(0.6 * x * y))


def noisy(x, y):
    return smooth(x, y) + np.random.default_rng(int(1e9 * x)).normal(0, 0.1)


@pytest.mark.parametrize(
    ("goal", "oracle", "noise", "note"),
    [
        (ll.LevelSet(0), plateau, None, "plateau at 0, .* move the threshold"),
        (ll.LevelSet(101.5), three_digits, None, "steps of 1, .* print more digits"),
        (ll.LevelSet(0.2), rare_count, None, "count of rare events"),
        (ll.LevelSet(0.5, 0.005), noisy, 0.1, "noise of 0.1, .* margin of 0.005 is small"),
        (ll.LevelSet(0.1), ripples, None, "of the 1,024 candidates are in doubt; .* more runs"),
        (ll.LevelSet(0.1), lambda x, y: 0, None, "one value only, .* every candidate"),
        (ll.Sensitivity(), three_digits, None, "steps of 1, .* print more digits"),
        (ll.Sensitivity(), rare_count, None, "count of rare events"),
        (ll.Sensitivity(), noisy, None, "scatters by .* as noise"),
        (ll.Sensitivity(), ripples, None, r"reaches 0\.\d+ from its index; .*more runs"),
        (ll.Reduction(), three_digits, None, "has to fall below 0.08 first; .* more digits"),
        (ll.Reduction(), ripples, None, "has to fall below 0.08 first; .*more runs"),
    ],
)
def test_a_goal_that_is_not_reached_says_why(goal, oracle, noise, note):
    x = qmc.Sobol(2, rng=0).random(64)
    learner = ll.Learner(SQUARE, goal, noise=noise, **QUICK)
    result = tell_all(learner, x, [oracle(*row) for row in x]).result()
    assert not result.reached
    assert re.search(note, result.note), result.note


@pytest.mark.parametrize(("digits", "step"), [(".3g", 1), (".2f", 0.01), (".17g", 0)])
def test_the_last_digit_of_printed_values(digits, step):
    values = np.random.default_rng(0).uniform(95, 105, 40)
    assert last_digit(np.array([float(format(each, digits)) for each in values])) == step


def test_the_bounds_trust_no_prediction_that_is_unconfirmed():
    x = qmc.Sobol(2, rng=0).random(16)
    result = tell_all(ll.Learner(SQUARE, ll.LevelSet(2), **QUICK), x, x[:, 0]).result()
    assert result.level_set.confidence > 0.99
    assert result.level_set.bounds["accuracy"] <= 16 / 1_024  # Those that were run.
