import pytest
from learning import SQUARE, smooth, teach

import leadline as ll
from leadline.strategies.initial import initial_size


@pytest.mark.parametrize(
    ("initial", "size"), [(7, 7), ("auto", 10), ("5d", 20), ("10D", 40), ("half_budget", 75)]
)
def test_sizes_for_four_inputs_and_a_budget_of_151(initial, size):
    assert initial_size(initial, 4, 151) == size


@pytest.mark.parametrize(
    ("initial", "budget", "complaint"),
    [
        (1, None, "whole number of 2 or more"),
        (0.5, None, "whole number"),
        ("0d", None, "such as '5d' or '10d'"),
        ("half-budget", None, "there is no budget"),
        ("10d", 19, "20 points, more than the budget of 19"),
    ],
)
def test_bad_sizes_are_refused(initial, budget, complaint):
    with pytest.raises(ll.InputError, match=complaint):
        ll.Learner(SQUARE, initial=initial, budget=budget)


@pytest.mark.parametrize(("strategy", "size"), [("auto", 2), ("qbc-homogeneous", 2), ("qbc", 14)])
def test_the_strategy_takes_over_after_that_many_points(strategy, size):
    sobol = ll.Learner(SQUARE, strategy="sobol").ask(size + 1)
    learner = teach(ll.Learner(SQUARE, strategy=strategy, initial=size), smooth, size + 1)
    points = [each.point for each in learner.result().evaluations]
    assert points[:size] == sobol[:size]
    assert points[size] != sobol[size]
