"""No claim covers options, or few enough combinations, that were never run."""

import math

import numpy as np
import pytest
from learning import teach, until_done

import leadline as ll
from leadline.strategies.combinations import Combinations

QUICK = {"surrogate": "stationary-gp", "budget": 150}
MANY = {"x": (0, 1), "k": ll.Choice(range(80))}
PAIR = {"x": (0, 1), "a": ll.Choice(list("abcdef")), "b": ll.Choice(range(6))}
GOALS = [ll.Accuracy(0.1), ll.LevelSet(2), ll.Sensitivity(0.05), ll.Reduction(0.9, "anova")]
WAVE_VARIANCE = 0.5 - math.sin(6) / 12 - ((1 - math.cos(3)) / 3) ** 2


def one_odd_option(x, k):
    return math.sin(3 * x) + 3 * (k == 37)


def sides_are_right(found, oracle):
    truth = np.array([oracle(**each) for each in found.candidates.to_dict("records")])
    return np.all(
        ((found.labels == "above") == (truth > found.threshold))[found.labels != "margin"]
    )


def without_the_last_option(goal, options=12, **settings):
    """All others give sin 3x, often enough for any judge."""
    learner = ll.Learner({"x": (0, 1), "k": ll.Choice(range(options))}, goal, **QUICK | settings)
    for k, x in enumerate(np.random.default_rng(0).random(60)):
        learner.tell({"x": x, "k": k % (options - 1)}, math.sin(3 * x))
        if k == 40:
            learner.result()
    return learner


@pytest.mark.parametrize("goal", GOALS, ids=lambda goal: type(goal).__name__)
def test_an_option_that_was_only_asked_for_holds_back_every_goal(goal):
    learner = without_the_last_option(goal)
    assert learner.ask()[0]["k"] == 11
    result = learner.result()
    assert not result.reached
    assert "no run has given a value for k=11" in result.note


def test_one_odd_option_of_eighty_is_found():
    result = until_done(ll.Learner(MANY, ll.LevelSet(2), seed=2), one_odd_option, batch=4)
    assert result.reached
    assert result.data["k"][:84].nunique() == 80
    assert sides_are_right(result.level_set, one_odd_option)


def test_the_index_of_a_choice_counts_its_odd_option():
    space = {"x": (0, 1), "k": ll.Choice(range(10, 40))}
    result = until_done(ll.Learner(space, ll.Sensitivity(0.05), seed=2, **QUICK), one_odd_option, 4)
    odd = 9 * (1 / 30) * (29 / 30)
    assert result.reached
    assert result.sensitivity()["total"]["k"] == pytest.approx(
        odd / (odd + WAVE_VARIANCE), abs=0.05
    )


def test_an_odd_combination_is_found_and_not_taken_for_an_offset():
    def oracle(x, a, b):
        return math.sin(3 * x) + 3 * x * (a == "c" and b == 5)

    result = until_done(ll.Learner(PAIR, ll.LevelSet(0.9), budget=150), oracle)
    assert result.reached
    assert sides_are_right(result.level_set, oracle)


def test_each_value_of_a_small_integer_is_run_whatever_the_strategy():
    space = {"x": (0, 1), "n": ll.Integer(1, 36)}
    learner = ll.Learner(space, ll.Accuracy(0.1), "random", **QUICK)
    result = until_done(learner, lambda x, n: x + 0.01 * n, batch=4)
    assert result.reached
    assert result.data["n"].nunique() == 36


def test_what_is_forbidden_is_not_waited_for_and_what_is_seldom_allowed_is_run():
    space = ll.Space(PAIR, lambda x, a, b: b < 4 and (a != "c" or x > 0.97))
    result = until_done(ll.Learner(space, ll.Accuracy(0.1), **QUICK), lambda x, a, b: x, batch=4)
    assert result.reached
    assert len(result.data.groupby(["a", "b"])) == 24
    assert space.allows_points(result.data.to_dict("records")).all()


def test_only_the_options_among_the_candidates_are_needed():
    table = [{"x": x, "k": 0} for x in np.linspace(0, 1, 500)] + [{"x": 0.5, "k": 7}]
    learner = ll.Learner(MANY, ll.Accuracy(0.1), candidates=table, **QUICK)
    result = until_done(learner, lambda x, k: x if k == 0 else None, batch=4)
    assert result.reached
    assert list(result.data["k"]).count(7) == 1


def test_an_option_that_always_fails_is_given_up():
    def oracle(x, a, b):
        return None if a == "c" else x

    result = until_done(ll.Learner(PAIR, ll.Accuracy(0.1), **QUICK), oracle, batch=2)
    assert result.reached
    assert len(result.data.dropna(subset="value").groupby(["a", "b"])) == 30
    assert (result.data["a"] == "c").sum() < 12
    result = until_done(ll.Learner(PAIR, ll.Sensitivity(), **QUICK), oracle)
    assert result.stop_reason == "unanswerable"
    assert "17% of the space, as every run fails for a='c'" in result.note


def test_an_option_that_failed_once_is_tried_again():
    learner = without_the_last_option(ll.Accuracy(0.1))
    learner.tell(learner.ask()[0], None)
    assert not learner.done
    assert learner.ask()[0]["k"] == 11


def test_later_analyses_claim_nothing_while_an_option_is_missing(caplog):
    learner = without_the_last_option(None)
    result = learner.result()
    assert list(result.sensitivity().loc["k", ["total_low", "total_high"]]) == [0, 1]
    assert result.reduce("anova").share_interval == (0, 1)
    assert "no run has given a value for k=11" in caplog.text
    learner.tell({"x": 0.5, "k": 11}, math.sin(1.5))
    assert learner.result().sensitivity().loc["k", "total_high"] < 0.05


def test_labels_and_volume_allow_for_a_missing_option():
    found = without_the_last_option(ll.LevelSet(2)).result().level_set
    assert found.confidence == 0
    assert found.volume.high > 1 / 12


def test_without_a_goal_the_strategy_keeps_all_its_runs():
    plain, points = ll.Learner(MANY, strategy="random", **QUICK), []
    teach(plain, lambda x, k: points.append(k) or x, 40)
    assert len(set(points[8:])) < 32


@pytest.mark.parametrize(
    ("inputs", "sizes"),
    [
        ([ll.Choice(range(16))] * 2, [16, 16, 256]),
        ([ll.Choice(range(17))] * 2, [17, 17]),
        ([ll.Choice(range(5))] * 3, [5, 5, 5, 25, 25, 25, 125]),
        ([ll.Choice(range(6))] * 3, [6, 6, 6, 36, 36, 36]),
        ([ll.Integer(1, 10), ll.Choice(range(4)), ll.Integer(1, 41), (0, 1)], [10, 4, 40]),
        ([ll.Integer(0, 1), ll.Choice(range(100))], [2, 100, 200]),
    ],
)
def test_which_combinations_are_few_enough(inputs, sizes):
    space = ll.Space({f"x{k}": each for k, each in enumerate(inputs)})
    assert list(Combinations(space).sizes) == sizes
