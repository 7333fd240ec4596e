import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from situations import ask, planner_with, situation_of, tell, uniform

from leadline.strategies import AdaptiveMaximumEntropy, CrossValidation
from leadline.strategies.sampling.cross_validation import leave_one_out_errors
from leadline.strategies.testing import StrategyContract
from leadline.surrogates import entropy
from leadline.surrogates.gp import GaussianProcess
from leadline.surrogates.influence import ErrorModel, Influence
from leadline.surrogates.kernels import tensor
from leadline.surrogates.regression import fit_output
from leadline.surrogates.snapshot import Recipe

X, NEW = uniform(30), uniform(40, seed=2)


def front(x):
    return np.tanh(12 * (x[:, 0] - 0.6)) + 0.3 * np.sin(3 * x[:, 1])


Y = front(X) - front(X)[0]  # One value is exactly zero.


@pytest.fixture(scope="module")
def fit():
    return fit_output(X, Y, Recipe(stationary=True))


@pytest.fixture(scope="module")
def without_each(fit):
    return [GaussianProcess(fit, np.delete(X, i, 0), np.delete(Y, i)) for i in range(len(X))]


def stretched(model, x):
    return model.covariance.stretch(tensor(x)).numpy()


def literal_correlation(x, eta):
    lengths = 1 / eta
    matrix = np.ones((len(x), len(x)))
    spread = lengths[:, None] ** 2 + lengths**2
    for column in x.T:
        matrix *= np.sqrt(2 * np.outer(lengths, lengths) / spread)
        matrix *= np.exp(-((column[:, None] - column) ** 2) / spread)
    return matrix


def test_errors_match_refits_and_are_safe_at_zero(fit, without_each):
    model = GaussianProcess(fit, X, Y)
    literal = np.abs(Y - [each.predict(X[[i]])[0] for i, each in enumerate(without_each)])
    np.testing.assert_allclose(leave_one_out_errors(model, Y), literal, atol=1e-6)
    relative = leave_one_out_errors(model, np.insert(Y, 4, np.nan), floor=0.1)
    large = np.abs(Y) > 0.1 * Y.std()
    np.testing.assert_allclose(relative[large], literal[large] / np.abs(Y[large]), atol=1e-5)
    assert relative[0] == pytest.approx(literal[0] / (0.1 * Y.std()), rel=1e-3)


def test_the_jackknife_matches_refits_after_new_and_pending_points(fit, without_each):
    model = GaussianProcess(fit, X[:20], Y[:20])
    influence = Influence(model.posterior, NEW)
    for rows in (slice(20, 21), slice(21, 30)):
        influence.jackknife()
        model.observe(X[rows], Y[rows])
    model.posterior.suppose(tensor(NEW[:3]), fit.noise)
    full = model.posterior.mean(tensor(NEW))
    changes = torch.stack([each.posterior.mean(tensor(NEW)) - full for each in without_each])
    np.testing.assert_allclose(influence.jackknife(), changes.square().mean(0).sqrt(), atol=1e-6)


def test_the_error_model_matches_a_dense_gp_after_new_results(fit):
    model, errors = GaussianProcess(fit, X[:24], Y[:24]), np.exp(-9 * (X[:, 0] - 0.5) ** 2)
    error_model = ErrorModel(model, errors[:24], NEW)
    error_model.predict(errors[:24] / 2)
    model.observe(X[24:], Y[24:])
    known, kernel = tensor(stretched(model, X)), error_model.posterior.covariance
    matrix = kernel(known, known).numpy() + error_model.noise * np.eye(len(X))
    weights = np.linalg.solve(matrix, errors - errors.mean())
    expected = errors.mean() + kernel(tensor(stretched(model, NEW)), known).numpy() @ weights
    np.testing.assert_allclose(error_model.predict(errors), expected, atol=1e-6)
    assert np.abs(expected - np.exp(-9 * (NEW[:, 0] - 0.5) ** 2)).mean() < 0.1


def test_equal_factors_give_the_published_correlation():
    squares, eta = tensor(cdist(X, X, "sqeuclidean")), tensor(np.full(len(X), 0.4))
    expected = np.exp(-0.4 * 0.4 * squares.numpy() / 2)
    np.testing.assert_allclose(entropy.correlation(squares, eta, eta, 2), expected)


def test_the_correlation_is_positive_definite_where_the_published_one_is_not():
    x, eta = np.array([[0], [0.5], [1]]), np.array([1, 0.1, 1])
    squares = 20 * cdist(x, x, "sqeuclidean")
    assert np.linalg.eigvalsh(np.exp(-np.outer(eta, eta) * squares / 2)).min() < 0
    matrix = entropy.correlation(tensor(squares), tensor(eta), tensor(eta), 1)
    assert np.linalg.eigvalsh(matrix).min() > 0


@pytest.mark.parametrize("exponent", [0.5, 1, 100])
def test_one_factorisation_gives_the_bordered_determinants(fit, exponent):
    model, pending = GaussianProcess(fit, X, Y), uniform(3, seed=5)
    errors = leave_one_out_errors(model, Y)
    factors = (errors / errors.max()) ** exponent

    def log_determinant(x):
        z = stretched(model, x)
        eta = factors[cdist(z, z[: len(X)]).argmin(axis=1)].clip(entropy.LEAST_FACTOR)
        sign, value = np.linalg.slogdet(
            literal_correlation(z, eta) + entropy.NUGGET * np.eye(len(z))
        )
        assert sign == 1
        return value

    bordered = [log_determinant(np.vstack([X, pending, each])) for each in NEW]
    ratios = np.exp(np.array(bordered) - log_determinant(np.vstack([X, pending])))
    variance = entropy.adjusted_variance(model, factors, pending, NEW)
    np.testing.assert_allclose(variance + entropy.NUGGET, ratios, rtol=1e-3)


def test_the_cycle_goes_from_maximum_entropy_to_the_largest_error():
    planner = planner_with(AdaptiveMaximumEntropy([0, 100]), X, Y)
    survey = situation_of(planner).survey()
    outlook = survey.outlooks()["value"]
    most_uncertain = survey.best(outlook.variance)
    np.testing.assert_allclose(ask(planner), most_uncertain)
    model = outlook.model
    cell = cdist(stretched(model, ask(planner)), stretched(model, X)).argmin()
    assert cell == leave_one_out_errors(model, Y).argmax()


@pytest.mark.parametrize("estimate", ["relative", "absolute", "jackknife"])
def test_points_gather_at_a_bump(estimate):
    def bump(x):
        return np.exp(-60 * np.sum((x - 0.3) ** 2, axis=1))

    x = uniform(60)
    planner = planner_with(CrossValidation(estimate, "half-max"), x, bump(x))
    for _ in range(6):
        new = ask(planner)
        tell(planner, new, bump(new))
    assert np.median(np.linalg.norm(planner.observations.x[60:] - 0.3, axis=1)) < 0.3


class TestJackknife(StrategyContract):
    def make(self):
        return CrossValidation("jackknife", "half-max", exploration="cyclic")


def test_ame_gives_each_output_one_cycle_in_turn(monkeypatch):
    served = []

    def note(model, factors, pending, x):
        served.append(round(model.transform.centre, -3))
        return np.ones(len(x))

    monkeypatch.setattr(entropy, "adjusted_variance", note)
    outputs = [{"a": y, "b": 1000 + y, "c": 2000 + y} for y in Y]
    ask(planner_with(AdaptiveMaximumEntropy([1, 100]), X, outputs), 7)
    assert served == [0, 0, 1000, 1000, 2000, 2000, 0]
