import numpy as np
import pytest
from situations import ask, planner_with, uniform

from leadline.problem.evaluation import Evaluation
from leadline.strategies import HandOver, LolaVoronoi, Strategy, TakeTurns
from leadline.strategies.planner import Past, Planner
from leadline.strategies.testing import StrategyContract


class Marked(Strategy):
    """Proposes points whose first coordinate shows who proposed them."""

    adaptive = False

    def __init__(self, mark, repeats=False):
        self.mark, self.repeats = mark, repeats

    def propose(self, situation, count):
        return np.column_stack([np.full(count, self.mark), situation.rng.random(count)])


def start(strategy):
    return planner_with(strategy, uniform(0), [])


def test_a_hand_over_falls_within_a_batch():
    planner = start(HandOver(Marked(0), Marked(1), after=3))
    assert ask(planner, 5)[:, 0].tolist() == [0, 0, 0, 1, 1]


def test_a_latin_hypercube_is_sized_for_its_part():
    planner = planner_with(HandOver("lhs", "voronoi", after=10), uniform(0), [], budget=100)
    assert sorted((10 * ask(planner, 10)[:, 0]).astype(int)) == list(range(10))


def test_turns_survive_withdrawals_and_resumes():
    planner = start(TakeTurns(Marked(0), Marked(0.5), Marked(1)))
    points = planner.ask(5)
    assert [each["x0"] for each in points] == [0, 0.5, 1, 0, 0.5]
    planner.cancel(points[4:])
    past = Past([Evaluation.from_return(each, 1.0) for each in points[:3]], points[3:4])
    for each in (planner, Planner(planner.settings, past)):
        assert ask(each, 2)[:, 0].tolist() == [0.5, 1]


def test_the_members_needs_are_declared():
    def needs(strategy):
        return strategy.adaptive, strategy.needs_gp, strategy.repeats

    assert needs(TakeTurns("sobol", "voronoi")) == (False, False, False)
    assert needs(HandOver("sobol", "lola-voronoi", 9)) == (True, False, False)
    assert needs(HandOver(Marked(0, True), TakeTurns("sobol", "ame"), 9)) == (True, True, True)


def test_only_the_member_that_wants_repeats_gets_them():
    x = ask(start(TakeTurns("sobol", "sobol", Marked(0, repeats=True))), 12)
    assert len(np.unique(x, axis=0)) == 12


class TestCombinators(StrategyContract):
    @pytest.fixture(autouse=True, params=["hand-over", "turns"])
    def _each_kind(self, request):
        self.kind = request.param

    def make(self):
        if self.kind == "hand-over":
            return HandOver("voronoi", LolaVoronoi("decaying"), after=18)
        return TakeTurns(LolaVoronoi("epsilon-greedy"), "ame", "sobol")
