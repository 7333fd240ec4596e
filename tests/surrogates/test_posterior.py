"""The incremental algebra, against dense solves by scikit-learn and by GPyTorch's own ExactGP."""

import gpytorch
import numpy as np
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from leadline.surrogates.field import Field
from leadline.surrogates.kernels import Covariance, tensor
from leadline.surrogates.posterior import Posterior

LENGTHS, NOISE = np.array([0.3, 0.5, 0.9]), 1e-6
RNG = np.random.default_rng(0)
X, QUERY = RNG.random((2000, 3)), RNG.random((60, 3))
Y = np.sin(5 * X[:, 0]) + X[:, 1] * X[:, 2]


def posterior_of(count):
    posterior = Posterior(Covariance("matern52", 3, {"log_length": list(np.log(LENGTHS))}), 3)
    posterior.observe(tensor(X[:count]), tensor(Y[:count]), NOISE)
    return posterior


def dense(x, y):
    return GaussianProcessRegressor(Matern(LENGTHS, nu=2.5), alpha=NOISE, optimizer=None).fit(x, y)


@pytest.mark.parametrize("count", [800, 801, 2000])
def test_large_posteriors_are_exact_whatever_else_is_asked(count):
    posterior = posterior_of(count - 3)
    for row in range(count - 3, count):
        posterior.observe(tensor(X[row : row + 1]), tensor(Y[row : row + 1]), NOISE)
    mean, deviation = dense(X[:count], Y[:count]).predict(QUERY, return_std=True)
    together = posterior.predict(tensor(QUERY))
    assert together[0].numpy() == pytest.approx(mean, abs=1e-9)
    assert together[1].numpy() == pytest.approx(deviation**2, abs=1e-11)
    assert float(posterior.mean(tensor(QUERY[7:8]))) == pytest.approx(mean[7], abs=1e-9)
    assert float(posterior.predict(tensor(QUERY[7:8]))[1]) == pytest.approx(
        deviation[7] ** 2, abs=1e-11
    )


def test_agrees_with_gpytorchs_exact_gp():
    posterior = posterior_of(50)

    class Exact(gpytorch.models.ExactGP):
        def forward(self, x):
            covariance = posterior.covariance(x, x)
            return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), covariance)

    with gpytorch.settings.min_fixed_noise(double_value=NOISE), torch.no_grad():
        likelihood = gpytorch.likelihoods.FixedNoiseGaussianLikelihood(tensor([NOISE] * 50))
        expected = Exact(tensor(X[:50]), tensor(Y[:50]), likelihood).eval()(tensor(QUERY))
    mean, variance = posterior.predict(tensor(QUERY))
    assert mean.numpy() == pytest.approx(expected.mean.numpy(), abs=1e-8)
    assert variance.numpy() == pytest.approx(expected.variance.numpy(), abs=1e-8)


def test_leave_one_out_equals_really_leaving_one_out():
    posterior = posterior_of(20)
    posterior.suppose(tensor(QUERY[:4]), NOISE)
    posterior.observe(tensor(X[20:25]), tensor(Y[20:25]), NOISE)
    errors, variances = posterior.leave_one_out()
    for row in range(25):
        others = np.delete(np.arange(25), row)
        mean, deviation = dense(X[others], Y[others]).predict(X[[row]], return_std=True)
        assert float(errors[row]) == pytest.approx(Y[row] - mean[0], abs=1e-9)
        assert float(variances[row]) == pytest.approx(deviation[0] ** 2 + NOISE, rel=1e-7)


def test_a_field_follows_any_sequence_of_results_and_pending_points():
    rng, posterior, count = np.random.default_rng(1), posterior_of(10), 10
    field, weights = Field(posterior, tensor(QUERY)), rng.random(20)
    pending = rng.random((3, 3))
    for _ in range(25):
        new = rng.integers(0, 3)
        posterior.observe(tensor(X[count : count + new]), tensor(Y[count : count + new]), NOISE)
        count += new
        pending = np.vstack(
            [pending[rng.random(len(pending)) < 0.7], rng.random((rng.integers(3), 3))]
        )
        posterior.suppose(tensor(pending), NOISE)
        field.update()

        mean, deviation = dense(X[:count], Y[:count]).predict(QUERY, return_std=True)
        design = np.vstack([X[:count], pending])
        left = dense(design, np.zeros(len(design))).predict(QUERY, return_std=True)[1] ** 2
        design = np.vstack([design, QUERY[33]])
        then = dense(design, np.zeros(len(design))).predict(QUERY, return_std=True)[1] ** 2
        assert field.mean.numpy() == pytest.approx(mean, abs=1e-9)
        assert field.variance.numpy() == pytest.approx(deviation**2, abs=1e-10)
        assert field.remaining_variance.numpy() == pytest.approx(left, abs=1e-10)
        gain = float(field.variance_reduction(tensor(weights), NOISE)[33])
        assert gain == pytest.approx(weights @ (left - then)[:20], abs=1e-9)


def test_a_discounted_row_acts_as_one_with_more_noise():
    posterior, plain = posterior_of(30), dense(X[:30], Y[:30])
    mean, deviation = plain.predict(X[[30]], return_std=True)
    score = posterior.observe_one(tensor(X[[30]]), tensor(9.0), NOISE, most=400)
    assert score == pytest.approx((9 - mean[0]) ** 2 / (deviation[0] ** 2 + NOISE))
    noise = np.r_[[NOISE] * 30, (9 - mean[0]) ** 2 / 20 - deviation[0] ** 2]
    expected = plain.set_params(alpha=noise).fit(X[:31], np.r_[Y[:30], 9]).predict(QUERY)
    assert posterior.mean(tensor(QUERY)).numpy() == pytest.approx(expected, abs=1e-8)


def test_rounding_above_the_noise_is_not_amplified_row_by_row():
    class Rounded(Covariance):
        def pair(self, a, b):
            return super().pair(a, b).round(decimals=9)

    posterior = Posterior(Rounded("rbf", 3, {"log_length": [2.0] * 3}), 3)
    for row in X[:150]:
        posterior.observe(tensor(row[None]), tensor([row.sum()]), 1e-13)
    assert posterior.mean(tensor(QUERY)).numpy() == pytest.approx(QUERY.sum(1), abs=0.1)
