import numpy as np
import pytest
from situations import ask, planner_with, situation_of, uniform

from leadline.strategies import Constant, Cyclic, Decaying, EpsilonGreedy


def at(results, pending=0, **settings):
    planner = planner_with("random", uniform(results), np.ones(results), **settings)
    ask(planner, pending)
    return situation_of(planner)


def test_the_two_terms_are_blended():
    blended = Constant(0.25).blend(at(0), np.array([1.0, 0.0]), np.array([0.0, 2.0]))
    assert blended.tolist() == [0.25, 1.5]


def test_a_cycle_counts_results_and_pending_points():
    cycle = Cyclic([1, 0.5, 0])
    assert [cycle.weight(at(*each)) for each in [(3, 0), (3, 1), (1, 4), (6, 0)]] == [1, 0.5, 0, 1]


def test_decay_spans_its_own_length_or_the_budget_or_fifty_points_per_input():
    assert Decaying(0.9, 0.1, over=8).weight(at(1, 1, budget=50)) == pytest.approx(0.7)
    assert Decaying(0.9, 0.1, over=8).weight(at(20)) == pytest.approx(0.1)
    assert Decaying().weight(at(10, budget=40)) == pytest.approx(0.75)
    assert Decaying().weight(at(10)) == pytest.approx(0.9)


def test_epsilon_greedy_draws_once_for_each_position():
    planner, weights = planner_with("random", uniform(0), []), []
    for _ in range(400):
        weights.append(EpsilonGreedy(0.2).weight(situation_of(planner)))
        ask(planner)
    assert set(weights) == {0, 1}
    assert np.mean(weights) == pytest.approx(0.2, abs=0.06)
    assert [EpsilonGreedy(0.2).weight(at(count)) for count in range(20)] == weights[:20]
