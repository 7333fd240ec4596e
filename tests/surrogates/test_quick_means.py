import numpy as np
import pytest
import torch
from surrogates_by_hand import shaken

from leadline.surrogates import threads
from leadline.surrogates.catalogue import KERNELS, covariance_named
from leadline.surrogates.gp import GaussianProcess
from leadline.surrogates.kernels import tensor
from leadline.surrogates.snapshot import OutputFit
from leadline.surrogates.transforms import Transform


@pytest.mark.parametrize("columns", [1, 2, 3, 5])
@pytest.mark.parametrize("kernel", KERNELS)
def test_weighted_sums_are_those_of_gpytorchs_covariances(kernel, columns):
    rng = np.random.default_rng(1)
    covariance = covariance_named(kernel, columns, shaken(kernel, columns))
    known, weights = tensor(rng.random((150, columns))), tensor(rng.normal(size=150))
    # Several tiles and an odd one, the results themselves, a corner; then a few, and none.
    x = tensor(np.vstack([rng.random((1001, columns)), known, np.ones(columns)]))
    for points in (x, x[:3], x[:0]):
        quick = covariance.weighted_sum(covariance.features(known), weights, points)
        expected = (weights @ covariance(known, x))[: len(points)]
        # A jump's doubt has so short a length that its distances keep only half their digits.
        tolerance = 1e-7 if kernel == "jump" else 1e-11
        assert quick.numpy() == pytest.approx(expected.numpy(), abs=tolerance, rel=1e-11)


@pytest.mark.parametrize("kernel", ["rbf", "matern52", "anova-rbf", "anova-matern52"])
def test_the_shortest_lengths_give_no_overflow(kernel):
    covariance = covariance_named(kernel, 2, {"log_length": [-6.2, -6.2]})
    x, weights = tensor(np.random.default_rng(0).random((50, 2))), tensor(np.ones(50))
    quick = covariance.weighted_sum(covariance.features(x), weights, x)
    assert quick.numpy() == pytest.approx((weights @ covariance(x, x)).numpy(), abs=1e-9)


@pytest.mark.parametrize("kernel", ["front", "jump", "polynomial"])
def test_threads_give_the_means_of_one_and_leave_torch_as_it_was(kernel, monkeypatch):
    rng = np.random.default_rng(2)
    x, points = rng.random((40, 3)), rng.random((3001, 3))
    fit = OutputFit(kernel, shaken(kernel, 3), Transform("log", 2.0, 0.5), 0.1, 1.0, 1e-4)
    model = GaussianProcess(fit, x, np.exp(x.sum(axis=1)))
    alone, before = model.predict(points), torch.get_num_threads()
    monkeypatch.setattr(threads, "THREAD_ENTRIES", 1000)
    torch.set_num_threads(3)
    try:
        assert model.predict(points) == pytest.approx(alone, rel=1e-9)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
