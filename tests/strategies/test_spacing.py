import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from situations import ask, planner_with, tell, uniform

from leadline.strategies import SpacedStrategy
from leadline.strategies.sampling.spacing import Gaps

# Their nearest others are 0.02 away six times, and 0.3 and 0.6 away once each.
LINE = np.array([[0.0], [0.02], [0.04], [0.06], [0.08], [0.1], [0.4], [1.0]])


class Leftwards(SpacedStrategy):
    def exploitation(self, situation, survey):
        return np.exp(-10 * survey.candidates[:, 0])


def test_both_rules_by_hand_with_a_repeated_point():
    gaps = Gaps(planner_with("sobol", LINE[[*range(8), 7]], np.ones(9)).observations)
    assert gaps.least_distance("mean") == pytest.approx(1.62 / 9)
    assert gaps.least_distance("half-max") == pytest.approx(0.3)


def test_gaps_keep_up_with_results():
    x, planner = uniform(1_300, 3), planner_with("sobol", uniform(0, 3), [])
    gaps = Gaps(planner.observations)
    assert gaps.least_distance("mean") == 0
    for start, end in [(0, 2), (2, 3), (3, 40), (40, 1_300)]:
        tell(planner, x[start:end], np.ones(end - start))
        literal = np.sort(cdist(x[:end], x[:end]))[:, 1]
        assert gaps.least_distance("mean") == pytest.approx(literal.mean())
        assert gaps.least_distance("half-max") == pytest.approx(literal.max() / 2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"spacing": None}, 0),
        ({"spacing": "mean"}, 0.1 + 1.02 / 8),
        ({"spacing": None, "exploration": 1}, 0.7),
    ],
)
def test_the_best_point_that_keeps_its_distance_is_chosen(options, expected):
    planner = planner_with(Leftwards(**options), LINE, np.ones(8))
    assert ask(planner)[0, 0] == pytest.approx(expected, abs=0.002)


def test_points_stay_apart_when_the_rule_cannot_be_met():
    x = np.linspace(0, 1, 9)[:, None]
    new = ask(planner_with(Leftwards(), x, np.ones(9)), 6)
    assert new[0, 0] == pytest.approx(1 / 32, abs=0.002)
    assert pdist(np.vstack([x, new])).min() > 0.03
