"""The default GP finds structure that a stationary one cannot."""

import numpy as np
import pytest
from learning import tell_all
from scipy.stats import qmc

import leadline as ll

SHAPES = {
    "polynomial": (3, lambda a, b, c: (a - 2 * b**2) ** 2 - c**3),
    "additive waves": (3, lambda a, b, c: np.sin(19 * a) + np.cos(14 * b) + c),
    "bump": (2, lambda a, b: (b - 0.4) * np.exp(-40 * (a - 0.6) ** 2 - 25 * (b - 0.3) ** 2)),
    "oblique front": (2, lambda a, b: np.tanh(20 * (a + b**2 - 0.8)) + a),
    "kinks": (3, lambda a, b, c: np.abs(a - 0.45) * np.abs(b - 0.55) + np.abs(c - 0.5) - 0.3),
}


def error_of(function, dimensions, surrogate):
    x, fresh = np.split(qmc.Sobol(dimensions, rng=1).random(1024), [80])
    learner = ll.Learner({f"x{k}": (0, 1) for k in range(dimensions)}, surrogate=surrogate)
    result = tell_all(learner, x, function(*x.T)).result()
    return np.sqrt(np.mean((result.predict(fresh) - function(*fresh.T)) ** 2))


@pytest.mark.parametrize("shape", SHAPES)
def test_structure_is_found(shape):
    dimensions, function = SHAPES[shape]
    stationary = error_of(function, dimensions, "stationary-gp")
    assert error_of(function, dimensions, "gp") < stationary / 3


def test_values_near_zero_do_not_force_a_log_scale_that_misses_the_large_ones():
    def spikes(a, b):
        return np.sin(np.pi * a) ** 16 + np.sin(np.pi * b) ** 16

    assert error_of(spikes, 2, "gp") < 0.01


def test_a_true_jump_is_placed_between_the_results_and_leaves_no_ripples():
    def jump(a, b):
        return np.sin(3 * a) * b + (b > 0.3 + a**2)

    x, fresh = np.split(qmc.Sobol(2, rng=1).random(1024), [100])
    result = tell_all(ll.Learner({"a": (0, 1), "b": (0, 1)}), x, jump(*x.T)).result()
    away = fresh[np.abs(fresh[:, 1] - 0.3 - fresh[:, 0] ** 2) > 0.15]
    assert np.quantile(np.abs(result.predict(away) - jump(*away.T)), 0.98) < 2e-3
