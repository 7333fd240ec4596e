import copy
import pickle

import numpy as np
import pytest
from situations import planner_with, situation_of, uniform

from leadline import strategies
from leadline.problem.errors import InputError
from leadline.strategies import (
    AdaptiveMaximumEntropy,
    CrossValidation,
    Cyclic,
    Decaying,
    EpsilonGreedy,
    HandOver,
    LolaVoronoi,
    TakeTurns,
)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: LolaVoronoi(1.5), "from 0 to 1, not 1.5"),
        (lambda: LolaVoronoi("cyclical"), "Did you mean 'cyclic'"),
        (lambda: LolaVoronoi(None), "weight of exploration"),
        (lambda: CrossValidation("jacknife"), "Did you mean 'jackknife'"),
        (lambda: CrossValidation(spacing=["mean"]), "Choose from: mean, half-max"),
        (lambda: CrossValidation(floor=0), "floor must be above zero"),
        (lambda: AdaptiveMaximumEntropy([]), "one or more numbers"),
        (lambda: AdaptiveMaximumEntropy(4), "must be a list"),
        (lambda: AdaptiveMaximumEntropy([0, -1]), "zero or more, not -1"),
        (lambda: EpsilonGreedy(np.nan), "epsilon must be a finite number"),
        (lambda: Decaying(0.2, 0.8), "must not be above start"),
        (lambda: Decaying(over=0), "over must be a whole number"),
        (lambda: Cyclic([0.5, 2]), "Each of weights"),
        (lambda: HandOver("sobol", "ame", 2.5), "after must be a whole number"),
        (lambda: HandOver("sobol", "amee", 9), "Did you mean 'ame'"),
        (lambda: TakeTurns(["sobol", "ame"]), "two or more strategies"),
    ],
)
def test_bad_options_are_refused(make, complaint):
    with pytest.raises(InputError, match=complaint):
        make()


@pytest.mark.parametrize(
    "text",
    [
        "LolaVoronoi(exploration=Decaying(start=0.9, end=0.1, over=40))",
        "AdaptiveMaximumEntropy(exponents=(4.0,))",
        "CrossValidation(estimate='absolute', spacing=None, "
        "exploration=EpsilonGreedy(epsilon=0.1), floor=0.2)",
        "HandOver(LolaVoronoi(exploration=Constant(value=0.5)), "
        "TakeTurns(AdaptiveMaximumEntropy(exponents=(0.0,)), "
        "LolaVoronoi(exploration=Cyclic(weights=(1.0, 0.0)))), after=30)",
    ],
)
def test_a_used_strategy_is_copied_with_its_options_and_without_its_caches(text):
    strategy = eval(text, {name: getattr(strategies, name) for name in strategies.__all__})
    x = uniform(12)
    situation = situation_of(planner_with(strategy, x, np.sin(4 * x).sum(axis=1)))
    strategy.propose(situation, 1)
    assert len(pickle.dumps(strategy)) < 2_000
    for each in (copy.deepcopy(strategy), pickle.loads(pickle.dumps(strategy))):
        assert repr(each) == text
        assert situation.admissible(each.propose(situation, 1)).tolist() == [True]
