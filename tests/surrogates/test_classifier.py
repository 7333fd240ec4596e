import numpy as np
import pytest
from scipy.special import ndtr

from leadline.surrogates.classifier import Classifier, fit_classifier
from leadline.surrogates.kernels import tensor

RNG = np.random.default_rng(0)


def test_probabilities_match_a_monte_carlo_posterior():
    x = np.array([[0.1], [0.3], [0.45], [0.6], [0.9], [0.2], [0.5], [0.75]])
    labels = np.array([False, False, True, False, True])
    classifier = Classifier({"log_length": [np.log(0.4)], "log_variance": [2.0]}, x[:4], labels[:4])
    classifier.observe(x[4:5], labels[4:])
    prior = classifier.posterior.covariance(tensor(x), tensor(x)).numpy()
    draws = RNG.multivariate_normal(np.zeros(8), prior, 400_000)
    likelihood = ndtr(draws[:, :5] * (2 * labels - 1)).prod(axis=1)
    expected = np.average(ndtr(draws[:, 5:]), axis=0, weights=likelihood)
    assert classifier.predict(x[5:]) == pytest.approx(expected, abs=0.015)


def fitted(x, labels):
    return Classifier(fit_classifier(x, labels, None), x, labels)


def test_a_curved_border_is_learned_beyond_the_rows_that_are_fitted():
    x, fresh = RNG.random((900, 3)), RNG.random((2000, 3))

    def inside(points):
        return np.hypot(points[:, 0] - 0.2, points[:, 1]) > 0.6

    assert np.mean((fitted(x, inside(x)).predict(fresh) > 0.5) == inside(fresh)) > 0.985


def test_failures_by_chance_make_no_region():
    x = RNG.random((200, 2))
    chance = fitted(x, RNG.random(200) > 0.15).predict(RNG.random((500, 2)))
    assert chance.min() > 0.6
    assert chance.mean() == pytest.approx(0.85, abs=0.06)
