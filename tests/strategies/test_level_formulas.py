import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats

from leadline.strategies.levels.acquisitions import AutoLevel, expected_gain
from leadline.strategies.levels.probabilities import Probabilities, noise_margin, score_bounds
from leadline.surrogates.kernels import Covariance, tensor
from leadline.surrogates.posterior import Posterior

LEVELS = np.array([0.9, 1.0, 1.1])


@pytest.mark.parametrize(("freedom", "law"), [(None, stats.norm()), (10, stats.t(10))])
def test_probabilities_labels_and_the_theorems_quantities(freedom, law):
    mean, deviation = np.array([1.3, 0.2, 1.01]), np.array([0.2, 0.5, 0.03])
    p = Probabilities(mean, deviation, LEVELS, freedom and np.full(len(mean), freedom))
    below = law.cdf((1 - mean) / deviation)
    within = law.cdf((1.1 - mean) / deviation) - law.cdf((0.9 - mean) / deviation)
    assert np.array([p.above, p.below, p.within]) == pytest.approx(
        np.array([1 - below, below, within])
    )
    assert list(p.labels) == ["above", "below", "margin"]
    assert p.risk == pytest.approx([below[0], 1 - below[1], 1 - within[2]])
    assert p.epsilon == pytest.approx(np.maximum(np.minimum(below, 1 - below), within))
    assert list(p.eta) == [False, False, True]


def test_tiny_risks_are_not_rounded_away_and_known_values_have_none():
    p = Probabilities(np.array([13.0, -11, 1, 1.05]), np.array([1, 1, 0.1 / 12, 0]), LEVELS)
    tail = math.erfc(12 / math.sqrt(2)) / 2
    assert p.risk == pytest.approx([tail, tail, 2 * tail, 0], rel=1e-9, abs=0)


def test_the_margin_under_noise_is_the_authors_figure():
    assert noise_margin(1, 1e9, 0.99, 400) == pytest.approx(1.88, abs=0.01)


def test_the_bounds_are_attained_by_the_worst_sides_for_the_margin():
    bounds = score_bounds(np.array(["above"] * 6 + ["below"] * 3 + ["margin"] * 2 + ["failed"]))
    assert list(bounds.values()) == pytest.approx([12 / 14, 6 / 8, 6 / 8, 3 / 5, 9 / 11])


def test_miles_gain_is_the_expectation_over_the_runs_result():
    above, deviation, shift = (
        np.array([0.3, -0.2, 2]),
        np.array([0.4, 0.5, 0.3]),
        np.array([0.3, 0.45, 0.1]),
    )

    def counted(z):
        return np.sum(above + shift * z > 1.96 * np.sqrt(deviation**2 - shift**2)) * stats.norm.pdf(
            z
        )

    expected = integrate.trapezoid([counted(z) for z in np.linspace(-6, 6, 2401)], dx=0.005) - 1
    assert expected_gain(above, deviation, shift[None], 1.96) == pytest.approx(expected, abs=3e-3)


def test_on_draws_from_the_gps_own_prior_the_bound_holds_at_its_rate():
    rng, x = np.random.default_rng(0), tensor(np.linspace(0, 1, 40)[:, None])
    covariance = Covariance("matern52", 1, {"log_length": [math.log(0.25)]})
    draws = rng.multivariate_normal(np.zeros(40), covariance(x, x).numpy(), 300)
    levels, mistaken, risks = np.array([-0.1, 0, 0.1]), [], []
    for truth in draws:
        posterior, row = Posterior(covariance, 1), 20
        while True:
            posterior.observe(x[[row]], tensor([truth[row] + rng.normal(0, 0.05)]), 0.05**2)
            mean, variance = posterior.predict(x)
            p = Probabilities(mean.numpy(), variance.sqrt().numpy(), levels)
            if p.risk.sum() <= 0.2:
                break
            row = p.risk.argmax()
        right = {"above": truth > 0, "below": truth <= 0, "margin": np.abs(truth) <= 0.1}
        mistaken.append(not all(right[label][k] for k, label in enumerate(p.labels)))
        risks.append(p.risk.sum())
    # The union bound is not far from tight here, so a rule that never stopped early would show.
    assert np.mean(risks) / 3 < np.mean(mistaken) <= 0.2


@pytest.mark.parametrize(("runs", "risk", "best"), [(10, 0.4, 50), (11, 0.4, 101), (10, 0.1, 101)])
def test_auto_runs_the_middle_of_many_doubtful_labels_in_turn_with_the_worst(runs, risk, best):
    x = np.append(np.linspace(0, 1, 101), 9)
    outlook = SimpleNamespace(correlation=lambda a, b: np.exp(-((x[a, None] - x[b]) ** 2)))
    risks, deviation = np.where(x < 9, risk, 0.5), np.ones(len(x))
    stub = SimpleNamespace(risk=risks, deviation=deviation, tries=np.array([runs]), outlook=outlook)
    assert x[AutoLevel().score(stub).argmax()] == pytest.approx(x[best], abs=0.1)
