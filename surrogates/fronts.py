"""A covariance for outputs that step, kink or ridge along one smooth surface, which is learned."""

import math

import numpy as np
import scipy.linalg
import torch
from torch import Tensor

from leadline.surrogates.kernels import Covariance, Prior, tensor
from leadline.surrogates.polynomials import field_basis, field_powers
from leadline.surrogates.posterior import Posterior
from leadline.surrogates.snapshot import Parameters

# Results count as within a front up to about this many of its widths away.
ZONE = 1.5
WITHIN_PER_TERM = 0.7
STIFFNESS = 30


def surface_degree(columns: int) -> int:
    """The highest degree that keeps the surface below 30 terms."""
    return 4 if columns <= 2 else 3 if columns == 3 else 2 if columns <= 6 else 1


class Front(Covariance):
    """The surface is the zero set of a polynomial t(x). Three coordinates join the inputs: a step
    in t, a kink in t, and t itself. This is a small manifold GP (Calandra et al. 2016).
    """

    def declare(self) -> None:
        super().declare()
        self.width, self._degree = self.columns + 3, surface_degree(self.columns)
        terms = len(field_powers(self.columns, self._degree))
        self.surface = self.parameter("surface", terms, Prior(0, 1))
        self.log_sharpness = self.parameter("log_sharpness", 1, Prior(1.5, 2, -3, 14))
        self.log_weights = self.parameter("log_weights", 3, Prior(-1, 2.5, -12, 5))
        self._last = (tensor([]), tensor([]))

    def features(self, x: Tensor) -> Tensor:
        t, sharpness = self._height(x), self.log_sharpness.exp()
        added = torch.stack([(sharpness * t).tanh(), t.hypot(1 / sharpness), t], dim=1)
        return torch.cat([super().features(x), added * self.log_weights.exp()], dim=1)

    def penalty(self, x: Tensor) -> Tensor:
        """A front may only be as sharp as the results within it can show.

        The likelihood alone would close it to a line anywhere in the gap between two sides, and
        leave no variance to draw the runs that find where it really is.
        """
        t = self.log_sharpness.exp() * self._height(x)
        within = (1 / (1 + (t / ZONE).square())).sum()
        return (
            STIFFNESS
            * (math.log(len(self.surface) * WITHIN_PER_TERM) - within.log()).clamp_min(0).square()
        )

    def _height(self, x: Tensor) -> Tensor:
        if x is not self._last[0]:  # A fit asks about the same points hundreds of times.
            self._last = (x, field_basis(x, self._degree))
        return self._last[1] @ self.surface


def along_the_mean_contour(x: np.ndarray, y: np.ndarray) -> Parameters:
    """A start for `Front`: where a polynomial fit to the centred data crosses zero."""
    basis = field_basis(tensor(x), surface_degree(x.shape[1])).numpy()
    ridge = 0.3 * np.eye(basis.shape[1])
    return _normalised(basis, np.linalg.solve(basis.T @ basis + ridge, basis.T @ y))


def through_the_errors(x: np.ndarray, y: np.ndarray) -> Parameters:
    """A start for `Front`: the surface nearest to where a plain GP fails (Taubin 1991)."""
    columns, points = x.shape[1], tensor(x)
    plain = Posterior(Covariance("matern52", columns), columns)
    plain.observe(points, tensor(y), 1e-4)
    weights = plain.leave_one_out()[0].square().numpy() + 1e-300
    root = np.sqrt(weights / weights.sum())[:, None]
    degree = surface_degree(columns)
    basis = field_basis(points, degree).numpy()
    steps = tensor(1e-6 * np.eye(columns))
    slopes = np.vstack([root * (field_basis(points + h, degree).numpy() - basis) for h in steps])
    curved = field_powers(columns, degree).sum(1).numpy() > 1
    misses = (root * basis).T @ (root * basis) + np.diag(2e-3 * curved + 1e-9)
    # The steepest surface for its misses has the least distance to the points.
    return _normalised(basis, scipy.linalg.eigh(1e12 * slopes.T @ slopes, misses)[1][:, -1])


def _normalised(basis: np.ndarray, surface: np.ndarray) -> Parameters:
    return {"surface": (surface / ((basis @ surface).std() or 1)).tolist()}
