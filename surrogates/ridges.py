"""A GP on a few learned directions through many inputs.

One length scale for each input cannot express an oblique direction. So a kernel is refitted a few
times in the metric of its own gradients (Radhakrishnan et al. 2024), and the leading directions are
then polished by their likelihood (Tripathy, Bilionis and Gonzalez 2016).
"""

import contextlib
import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from torch import Tensor

from leadline.surrogates.kernels import Covariance, Prior
from leadline.surrogates.likelihood import Likelihood
from leadline.surrogates.snapshot import OutputFit, Ridge
from leadline.surrogates.threads import numerics
from leadline.surrogates.transforms import Transform

REFITS = 12
MOST_ROWS, MOST_POLISHED_ROWS = 1_200, 500
MOST_DIRECTIONS = 8
# A direction is kept if it has this share of the first one's mean squared slope.
FAINT = 0.003
# The latest results are kept from the fit, to measure its error on.
HELD_SHARE, LEAST_HELD, MOST_HELD = 0.15, 20, 150


class _Projected(Covariance):
    def __init__(self, shape: str, start: np.ndarray) -> None:
        self._start = start
        super().__init__(shape, len(start), {"projection": start.ravel().tolist()})

    def declare(self) -> None:
        self.width = self._start.shape[1]
        prior = Prior(0, 3 / math.sqrt(self.columns), -300, 300)
        self.projection = self.parameter("projection", self._start.size, prior)

    def features(self, x: Tensor) -> Tensor:
        return (x - 0.5) @ self.projection.view(self.columns, -1)


def is_worth_a_ridge(rows: int, columns: int) -> bool:
    return columns >= 6 and rows >= LEAST_HELD + 4 * columns


def fit_ridge(x: np.ndarray, y: np.ndarray, transform: Transform) -> Ridge | None:
    """Fit the finite values `y` at the points `x`, or return None if that fails."""
    fitted = len(y) - int(np.clip(HELD_SHARE * len(y), LEAST_HELD, MOST_HELD))
    rows = np.random.default_rng(fitted).permutation(fitted)[:MOST_ROWS]
    x, latent = x[rows], transform.forward(y[rows])
    projection, ridges = _leading_directions(x, latent), []
    few = slice(MOST_POLISHED_ROWS)
    for shape in ("matern52", "rbf"):
        covariance = _Projected(shape, projection)
        likelihood = Likelihood(covariance, x[few], latent[few], 1e-2, len(y))
        with contextlib.suppress(FloatingPointError), numerics(len(latent[few])):
            cost = likelihood.maximise(rounds=4)
            projection = np.reshape(covariance.parameters["projection"], projection.shape)
            lengths = {"log_length": [0.0] * covariance.width}
            moments = likelihood.mean, likelihood.variance, likelihood.noise
            fit = OutputFit(shape, lengths, transform, *moments)
            ridges.append((cost, Ridge(projection.tolist(), fit, fitted)))
    return min(ridges, key=lambda pair: pair[0])[1] if ridges else None


def _leading_directions(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(columns, k) each scaled by the inverse of a length scale."""
    x, y = x - x.mean(axis=0), y - y.mean()
    projection = np.eye(x.shape[1])
    for _ in range(REFITS):
        points = x @ projection
        scale = 1 / (1.5 * np.sqrt(points.var(axis=0).sum()))
        distances = cdist(scale * points, scale * points)
        decay = np.exp(-distances)
        weights = cho_solve(cho_factor((1 + distances) * decay + 1e-3 * np.eye(len(x))), y)
        pull = decay * weights
        slopes = (pull @ points - pull.sum(axis=1)[:, None] * points) @ projection.T
        _, sizes, axes = np.linalg.svd(slopes, full_matrices=False)
        shares = sizes / (sizes[0] or 1)
        # The root keeps a weak direction from being starved by the strong ones.
        projection = axes.T * np.sqrt(shares + 1e-6)
    count = int(np.clip(np.sum(shares**2 > FAINT) + 1, 1, min(MOST_DIRECTIONS, x.shape[1] - 1)))
    leading = projection[:, :count]
    return leading / (2 * np.sqrt((x @ leading).var(axis=0).sum()))
