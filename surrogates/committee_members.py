"""The regressors that committees have by default. They are refitted often, so they are cheap."""

import itertools
import math
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.utils.validation import check_is_fitted, validate_data

from leadline.surrogates.snapshot import MAX_MODEL_RESULTS

# As shares of the diagonal of the box around the data.
LENGTHS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
NOISES = (1e-8, 1e-4, 1e-2, 0.2)
MOST_TUNING_ROWS = 256
BLOCK_ENTRIES = 2**20


class PlainGP(RegressorMixin, BaseEstimator):
    """The mean of a Matérn GP whose one length scale and noise are the likeliest of a small grid.

    Args:
        nu: The smoothness: 0.5, 1.5, 2.5, or infinity for a Gaussian kernel.
    """

    def __init__(self, nu: float = 2.5) -> None:
        self.nu = nu

    def fit(self, x: Any, y: Any) -> Self:
        x, y = validate_data(self, x, y, y_numeric=True, dtype=float)
        x, y = x[:MAX_MODEL_RESULTS], y[:MAX_MODEL_RESULTS]
        self.x_, self.mean_ = x, y.mean()
        some = slice(None, None, math.ceil(len(x) / MOST_TUNING_ROWS))
        diagonal = np.linalg.norm(np.ptp(x, axis=0)) or 1.0
        kernels = [Matern(share * diagonal, nu=self.nu) for share in LENGTHS]
        matrices = [kernel(x[some]) for kernel in kernels]
        best, self.noise_ = min(
            itertools.product(range(len(kernels)), NOISES),
            key=lambda pair: _deviance(matrices[pair[0]], pair[1], y[some] - self.mean_),
        )
        self.kernel_ = kernels[best]
        self.weights_ = cho_solve(_factor(self.kernel_(x), self.noise_), y - self.mean_)
        return self

    def predict(self, x: Any) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, x, reset=False, dtype=float)
        blocks = np.array_split(x, min(len(x), 1 + len(x) * len(self.x_) // BLOCK_ENTRIES))
        offsets = [self.kernel_(block, self.x_) @ self.weights_ for block in blocks]
        return self.mean_ + np.concatenate(offsets)


def mixed_members() -> list[Any]:
    """A smooth model, a rough one and a piecewise constant one."""
    return [PlainGP(2.5), PlainGP(0.5), ExtraTreesRegressor(n_estimators=12)]


def _factor(matrix: np.ndarray, noise: float) -> tuple[np.ndarray, bool]:
    return cho_factor(matrix + noise * np.eye(len(matrix)), overwrite_a=True, check_finite=False)


def _deviance(matrix: np.ndarray, noise: float, y: np.ndarray) -> float:
    """Minus twice the log likelihood at the best signal variance, up to a constant."""
    factor = _factor(matrix, noise)
    misfit = max(y @ cho_solve(factor, y, check_finite=False), np.finfo(float).tiny)
    return len(y) * math.log(misfit) + 2 * np.log(factor[0].diagonal()).sum()
