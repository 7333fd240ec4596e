import numpy as np
import pytest
import torch
from surrogates_by_hand import MIXED, engine, points_of, result_of, shaken

import leadline as ll
from leadline.surrogates.catalogue import covariance_named
from leadline.surrogates.geometry import MISFIT, GeometryDoubt
from leadline.surrogates.kernels import tensor
from leadline.surrogates.posterior import Posterior


@pytest.mark.parametrize("kernel", ["warped-rbf", "front", "thresholds"])
def test_the_doubt_is_what_a_trend_of_the_parameters_effects_adds_to_the_variance(kernel):
    rng, parameters, signal = np.random.default_rng(0), shaken(kernel, 2), 0.7
    x, count = tensor(rng.random((45, 2))), 25
    covariance, y = covariance_named(kernel, 2, parameters), x[:count].sum(1).sin()
    posterior = Posterior(covariance, 2)
    posterior.observe(x[:count], y, 1e-3)
    doubt = GeometryDoubt(posterior, signal)
    posterior.observe(x[-3:], x[-3:, 0], 1e-3)  # Later results change nothing until the next fit.

    plain = signal * (covariance(x, x).numpy() + 1e-3 * np.eye(len(x)))
    weights = signal * np.linalg.solve(plain[:count, :count], y.numpy())
    known, widened = covariance.features(x[:count]), plain.copy()
    for name in covariance.geometry:
        for step in 1e-5 * np.eye(len(parameters[name])):
            up, down = (
                covariance_named(kernel, 2, parameters | {name: parameters[name] + each})
                for each in (step, -step)
            )
            change = up.pair(known, up.features(x)) - down.pair(known, down.features(x))
            effect = weights @ change.numpy() / 2e-5 * covariance.free[name][1].width
            widened += np.outer(effect, effect)

    def left(k):
        return np.diag(k - k[:, :count] @ np.linalg.solve(k[:count, :count], k[:count]))[count:]

    expected = MISFIT * (left(widened) - left(plain))
    assert doubt.variance(x[count:]).numpy() == pytest.approx(expected, rel=5e-3, abs=1e-8)


def test_intervals_cover_a_ridge_that_the_warp_fits_almost_exactly():
    def ridge(a, b):
        return 1 / (1 + (10 * (a**2 + b - 0.8)) ** 2)

    fresh, coverages = np.random.default_rng(0).random((500, 2)), []
    for seed in range(3):  # One campaign's coverage is anywhere from 0.74 to 1.
        learner = ll.Learner({"a": (0, 1), "b": (0, 1)}, ll.Accuracy(1e-9), seed=seed)
        for _ in range(40):
            (point,) = learner.ask()
            learner.tell(point, ridge(**point))
        mean, deviation = learner.result().predict(fresh, return_std=True)
        coverages.append(np.mean(np.abs(mean - ridge(*fresh.T)) < 2 * deviation))
    assert np.mean(coverages) > 0.85


@pytest.mark.parametrize("kernel", ["warped-rbf", "front", "thresholds"])
def test_deviations_and_gradients_are_the_same_within_a_callers_inference_mode(kernel):
    def answers():
        model, points = result_of(MIXED, engine, kernel).surrogate(), points_of(MIXED, 5, seed=1)
        return np.column_stack([*model.predict(points, return_std=True), model.gradient(points)])

    with torch.inference_mode():
        within = answers()
    assert np.isfinite(within[:, :3]).all()
    assert np.array_equal(within, answers(), equal_nan=True)
