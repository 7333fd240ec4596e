import copy
import pickle

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from situations import ask, planner_with, situation_of, tell, uniform
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

from leadline.problem.errors import InputError
from leadline.problem.functions import FRONT, PEAK
from leadline.strategies import (
    HomogeneousCommittee,
    LatinHypercube,
    QueryByCommittee,
    Sobol,
    TakeTurns,
)
from leadline.strategies.models import Fit
from leadline.strategies.planner import Past, Planner
from leadline.strategies.settings import Settings
from leadline.strategies.steps import News, step
from leadline.strategies.testing import SQUARE, drive, wave
from leadline.surrogates import PlainGP

X = uniform(25)
Y = np.sin(5 * X[:, 0]) * X[:, 1]
MEMBERS = [LinearRegression(), KNeighborsRegressor(1), KNeighborsRegressor(4)]


@pytest.mark.parametrize("spacing", [None, "mean", "half-max"])
def test_the_point_has_the_largest_variance_of_those_that_keep_their_distance(spacing):
    planner = planner_with(QueryByCommittee(MEMBERS, spacing), X, Y)
    pool = situation_of(planner).survey().candidates
    votes = [copy.deepcopy(each).fit(X, Y).predict(pool) for each in MEMBERS]
    variance = sum((each - sum(votes) / 3) ** 2 for each in votes) / 3
    gaps = np.sort(cdist(X, X))[:, 1]
    least = {None: 0, "mean": gaps.mean(), "half-max": gaps.max() / 2}[spacing]
    best = np.argmax(variance * (cdist(pool, X).min(axis=1) >= least))
    assert ask(planner)[0] == pytest.approx(pool[best])


def test_results_since_the_training_count_like_pending_points():
    waiting, told = (planner_with(QueryByCommittee(MEMBERS, None), X, Y) for _ in range(2))
    tell(told, ask(told), [0.0])
    assert ask(told)[0] == pytest.approx(ask(waiting, 2)[1])


def test_proposing_trains_nothing_and_a_resume_waits_for_the_training(monkeypatch):
    settings = Settings(SQUARE, strategy=TakeTurns("sobol", "qbc-homogeneous"))
    planner = Planner(settings)
    evaluations = drive(planner, wave, 24)
    fit = planner.fit_request(final=True).run()
    resumed = Planner(settings, Past(evaluations, fit=Fit(fit.count, fit.snapshot)))
    plan = step(resumed, News(wanted=2, slack=4))
    assert not plan.points
    fit = pickle.loads(pickle.dumps(plan.request.run()))
    monkeypatch.setattr(PlainGP, "fit", None)
    plan = step(resumed, News(fit=fit, wanted=4, slack=4))
    assert (len(plan.points), plan.adapting) == (4, True)


def test_a_member_that_fails_leaves_the_classifier_and_the_design():
    strategy = QueryByCommittee([LinearRegression(), KNeighborsRegressor(40)])
    planner = Planner(Settings(SQUARE, strategy=strategy))
    tell(planner, X, np.where(X[:, 0] < 0.3, np.nan, Y))
    planner.adopt(fit := planner.fit_request().run())
    assert "n_neighbors" in fit.failure
    assert planner.fit_request() is None
    assert ask(planner, 8)[:, 0].min() > 0.15


@pytest.mark.parametrize("problem", [PEAK, FRONT], ids=lambda each: each.name)
def test_committees_beat_random_points(problem):
    fresh = uniform(1000)
    low, high = np.transpose(problem.bounds)
    truth, errors = problem.formula(low + (high - low) * fresh), {}
    for name in ("random", "qbc", "qbc-homogeneous"):
        errors[name] = 0
        for seed in range(3):
            planner = Planner(Settings(problem.space, strategy=name, seed=seed, initial=60))
            drive(planner, problem, 140)
            model = RBFInterpolator(planner.observations.x, planner.observations.values("value"))
            errors[name] += np.mean((model(fresh) - truth) ** 2)
    assert max(errors["qbc"], errors["qbc-homogeneous"]) < 0.8 * errors["random"]


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: QueryByCommittee([LinearRegression()]), "two or more regressors"),
        (lambda: QueryByCommittee(RandomForestRegressor()), "must be a list"),
        (lambda: QueryByCommittee([LinearRegression, PlainGP()]), "scikit-learn regressor"),
        (lambda: HomogeneousCommittee(LogisticRegression()), "scikit-learn regressor"),
        (lambda: HomogeneousCommittee(KNeighborsRegressor(-1)), "n_neighbors"),
        (lambda: HomogeneousCommittee(folds=1), "folds must be a whole number of 2 or more"),
    ],
)
def test_bad_committees_are_refused(make, complaint):
    with pytest.raises(InputError, match=complaint):
        make()


def test_a_strategy_shows_its_options():
    assert repr(LatinHypercube(12)) == "LatinHypercube(size=12)"
    assert repr(HomogeneousCommittee(PlainGP(1.5), 3, None)) == (
        "HomogeneousCommittee(member=PlainGP(nu=1.5), folds=3, spacing=None, "
        "exploration=Constant(value=0.0))"
    )


def test_a_used_sequence_can_be_copied():
    situation, sobol = situation_of(Planner(Settings(SQUARE))), Sobol()
    first = sobol.propose(situation, 3)
    for each in (copy.deepcopy(sobol), pickle.loads(pickle.dumps(sobol))):
        assert np.array_equal(each.propose(situation, 3), first)
    assert not np.array_equal(sobol.propose(situation, 3), first)
