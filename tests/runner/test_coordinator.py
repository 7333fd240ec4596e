"""Scheduling, on a simulated clock. Faults are tested with real Ray elsewhere."""

import asyncio
import math

import numpy as np
import pytest
from learning import SQUARE, smooth, teach
from simulation import Simulation, busy_share
from sklearn.dummy import DummyRegressor

import leadline as ll
from leadline.entries import Void
from leadline.strategies.settings import Settings


def uneven():
    rng = np.random.default_rng(0)
    return lambda point: rng.lognormal(-0.5, 1)


def points_of(evaluations):
    return [tuple(each.point.values()) for each in evaluations]


def test_no_worker_waits_for_another_or_for_a_fit():
    simulation = Simulation(Settings(SQUARE, budget=90), smooth, 8, uneven(), fit_seconds=0.4)
    assert simulation.run() == "budget"
    assert busy_share(simulation.spans, 8, warm_up=24) > 0.99
    assert len(set(points_of(simulation.history.evaluations))) == 90


def test_dispatch_waits_when_the_oracle_outruns_the_fits():
    simulation = Simulation(Settings(SQUARE, budget=120), smooth, 4, uneven(), fit_seconds=500)
    simulation.run()
    for done, fitted in simulation.fitted_when_dispatched:
        assert done <= 2 * (fitted or simulation.settings.initial) + 3 * 4


def test_one_worker_chooses_the_learners_points_whatever_the_timing():
    simulation = Simulation(Settings(SQUARE, budget=24, seed=5), smooth, 1, uneven(), 3)
    simulation.run()
    expected = teach(ll.Learner(SQUARE, seed=5), smooth, 24).result().evaluations
    assert points_of(simulation.history.evaluations) == points_of(expected)


def test_a_late_result_that_overturns_the_verdict_restarts_dispatch():
    late = []

    def seconds(point):
        if len(simulation.spans) == 15:
            late.append(point)
        return 1000 if point in late else 1

    def oracle(x, y):
        is_on_peak = late and math.dist((x, y), late[0].values()) < 1e-3
        return smooth(x, y) + 50 * bool(is_on_peak)

    simulation = Simulation(Settings(SQUARE, ll.Accuracy(0.1), budget=70), oracle, 3, seconds)
    assert simulation.run() == "budget"
    starts = np.transpose(simulation.spans)[0]
    assert 20 < np.sum(starts < 1000) < 60


@pytest.mark.parametrize(
    ("ending", "reason"), [({"max_time": 5.5}, "max_time"), ({"interrupt_at": 5.5}, "interrupted")]
)
def test_an_ending_stops_dispatch_only(ending, reason):
    simulation = Simulation(Settings(SQUARE, budget=500), smooth, 3)
    assert simulation.run(**ending) == reason
    assert len(simulation.history.evaluations) == len(simulation.spans) == 18


@pytest.mark.parametrize(("budget", "results"), [(500, 18), (9, 9)])
def test_a_slow_last_fit_does_not_outlast_max_time(budget, results):
    class Endless(Simulation):
        async def fit(self, request):
            await asyncio.Event().wait()

    simulation = Endless(Settings(SQUARE, budget=budget), smooth, 3)
    assert simulation.run(max_time=5.5) == "max_time"
    assert len(simulation.history.evaluations) == len(simulation.spans) == results


@pytest.mark.parametrize(("seconds", "blind"), [(600, 48 + 8), (1, 96)])
def test_after_a_round_of_long_runs_the_next_waits_for_the_first_fit(seconds, blind):
    settings = Settings(SQUARE, strategy="max-variance", budget=96, surrogate="stationary-gp")
    simulation = Simulation(settings, smooth, 48, lambda point: seconds, fit_seconds=3)
    simulation.run()
    assert sum(not fitted for _, fitted in simulation.fitted_when_dispatched) == blind


def test_an_exhausted_space_ends_the_campaign():
    space = ll.Space({"i": ll.Integer(1, 6), "j": ll.Integer(1, 6)}, lambda i, j: i <= j)
    simulation = Simulation(Settings(space, budget=99), lambda i, j: i * math.log(j), 4, uneven())
    assert simulation.run() == "exhausted"
    assert len(set(points_of(simulation.history.evaluations))) == len(simulation.spans) == 21


def test_the_planner_is_not_polled_while_the_last_points_wait_for_a_worker():
    settings = Settings({"i": ll.Integer(1, 6)}, strategy="sobol", budget=99)
    simulation = Simulation(settings, lambda i: i, 4, lambda point: 2)
    assert simulation.run() == "exhausted"
    assert simulation.steps < 20


def test_fixed_points_are_planned_in_batches_that_leave_no_worker_waiting():
    settings = Settings(SQUARE, strategy="sobol", budget=1000, surrogate=DummyRegressor())
    simulation = Simulation(settings, smooth, 4, uneven())
    assert simulation.run() == "budget"
    assert busy_share(simulation.spans, 4, warm_up=8) > 0.999
    assert simulation.steps < 300


def test_points_whose_failures_were_voided_run_before_the_space_is_exhausted():
    settings = Settings({"i": ll.Integer(1, 12)}, strategy="sobol", budget=99)
    simulation = Simulation(settings, lambda i: 1 / 0, 2)
    assert simulation.run() == "error"
    simulation.journal.append(Void(retry=False))
    simulation.oracle = lambda i: i
    assert simulation.run() == "exhausted"
    assert sorted(points_of(simulation.history.evaluations)) == [(i,) for i in range(1, 13)]


def test_nothing_is_started_while_a_reached_goal_waits_for_its_last_fit():
    class Watched(Simulation):
        started = None

        async def step(self, news):
            plan = await super().step(news)
            if plan.verdict and plan.verdict.reached:
                self.started = self.started or len(self.spans)
            return plan

    simulation = Watched(Settings(SQUARE, ll.Accuracy(0.1), "sobol", budget=99), smooth, 8)
    assert simulation.run() == "goal"
    assert len(simulation.spans) == simulation.started


def test_quick_failures_wait_for_a_slow_success_before_giving_up():
    def oracle(x, y):
        return smooth(x, y) if x < 0.2 else 1 / 0

    simulation = Simulation(
        Settings(SQUARE, budget=40), oracle, 4, lambda point: 100 if point["x"] < 0.2 else 0.1
    )
    assert simulation.run() == "budget"
    assert simulation.history.failures < 22


def test_a_broken_strategy_loses_no_running_result():
    class Broken(ll.strategies.Strategy):
        def propose(self, situation, count):
            return np.full((1, 2), 7.0)

    simulation = Simulation(Settings(SQUARE, strategy=Broken(), budget=40), smooth, 4, uneven())
    with pytest.raises(ll.InputError, match="unit coordinates"):
        simulation.run()
    assert len(simulation.history.evaluations) == len(simulation.spans) > 4


def test_a_lost_planner_is_rebuilt_and_disturbs_neither_runs_nor_fits():
    class Losing(Simulation):
        fits = 0

        async def step(self, news):
            plan = await super().step(news)
            if self.steps % 7:
                return plan
            self.planner = None
            return None

        async def fit(self, request):
            self.fits += 1
            fit = await super().fit(request)
            self.fits -= 1
            return fit

    settings = Settings(SQUARE, budget=40, surrogate="stationary-gp")
    simulation = Losing(settings, smooth, 4, uneven(), fit_seconds=2)
    assert simulation.run() == "budget"
    assert len(set(points_of(simulation.history.evaluations))) == len(simulation.spans) == 40
    assert simulation.fits == 0


def test_the_pool_hears_how_many_workers_are_of_use():
    settings = Settings(SQUARE, strategy="sobol", budget=9, surrogate="stationary-gp")
    simulation = Simulation(settings, smooth, 4, uneven())
    simulation.run()
    ends = np.transpose(simulation.spans)[1]
    for at, most, _ in simulation.limits:
        assert min(4, np.sum(ends > at)) <= most <= min(4, np.sum(ends >= at))
    assert simulation.limits[-1][1] == 0


def test_a_large_pool_stays_busy_beside_a_slow_planner():
    class Slow(Simulation):
        async def step(self, news):
            await asyncio.sleep(1 + 0.1 * news.wanted)
            return await super().step(news)

    settings = Settings(SQUARE, strategy="lola-voronoi", budget=600, surrogate=DummyRegressor())
    rng = np.random.default_rng(0)
    simulation = Slow(settings, smooth, 160, lambda point: rng.uniform(300, 900))
    simulation.run()
    assert busy_share(simulation.spans, 160, warm_up=160) > 0.995
    assert simulation.steps < 160 + 600 / 5  # Each of the last results is told at once.
