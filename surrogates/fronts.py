"""Covariances for outputs that step, kink or ridge along surfaces, which are learned.

Each surface is the zero set of a height t(x). A step in t and a kink in t join the inputs as
coordinates, which makes a small manifold GP (Calandra et al. 2016).
"""

import math

import numpy as np
import scipy.linalg
import torch
from torch import Tensor

from leadline.surrogates.kernels import Covariance, Prior, tensor
from leadline.surrogates.polynomials import SurfaceBasis
from leadline.surrogates.posterior import Posterior
from leadline.surrogates.snapshot import Parameters

# Results count as within a front up to about this many of its widths away.
ZONE = 1.5
STIFFNESS = 30
# With heavier steps, the GP could memorise any values within a front, wherever that was put.
WEIGHT_PRIOR = Prior(-1, 2.5, -12, 1)


class _Fronts(Covariance):
    can_jump = True

    def declare_fronts(self, count: int, log_sharpness: float, least_within: float) -> None:
        self.width, self._least_within = self.columns + 2 * count, least_within
        self.log_sharpness = self.parameter("log_sharpness", count, Prior(log_sharpness, 2, -3, 14))
        self.log_step = self.parameter("log_step", count, WEIGHT_PRIOR)
        self.log_kink = self.parameter("log_kink", count, WEIGHT_PRIOR)

    def features(self, x: Tensor) -> Tensor:
        t, sharpness = self.heights(x), self.log_sharpness.exp()
        step, kink = (sharpness * t).tanh(), t.hypot(1 / sharpness)
        weighted = [step * self.log_step.exp(), kink * self.log_kink.exp()]
        return torch.cat([super().features(x), *weighted], dim=1)

    def is_unresolved(self, x: Tensor) -> bool:
        return bool(self.penalty(x) > 0)

    def penalty(self, x: Tensor) -> Tensor:
        """A front may only be as sharp as the results within it can show.

        The likelihood alone would close it to a line anywhere in the gap between two sides, and
        leave no variance to draw the runs that find where it really is.
        """
        within = (1 / (1 + (self.log_sharpness.exp() * self.heights(x) / ZONE).square())).sum(0)
        return STIFFNESS * (math.log(self._least_within) - within.log()).clamp_min(0).square().sum()


class Front(_Fronts):
    """One curved surface, whose height is a polynomial and a further coordinate."""

    geometry = ("surface",)

    def declare(self) -> None:
        super().declare()
        self._basis = SurfaceBasis(self.columns)
        terms = self._basis.terms
        self.surface = self.parameter("surface", terms, Prior(0, 1))
        self.log_height = self.parameter("log_height", 1, Prior(-1, 2.5, -12, 5))
        self.declare_fronts(1, log_sharpness=1.5, least_within=0.7 * terms)
        self.width += 1

    def heights(self, x: Tensor) -> Tensor:
        return self._basis(x) @ self.surface[:, None]

    def features(self, x: Tensor) -> Tensor:
        return torch.cat([super().features(x), self.heights(x) * self.log_height.exp()], dim=1)


class Thresholds(_Fronts):
    """One threshold on each input, as where a simulator switches between formulas."""

    geometry = ("threshold",)

    def declare(self) -> None:
        super().declare()
        self.threshold = self.parameter("threshold", self.columns, Prior(0.5, 0.5, 0, 1))
        self.declare_fronts(self.columns, log_sharpness=2.7, least_within=2)

    def heights(self, x: Tensor) -> Tensor:
        return x - self.threshold


def along_the_mean_contour(x: np.ndarray, y: np.ndarray) -> Parameters:
    """A start for `Front`: where a polynomial fit to the centred data crosses zero."""
    basis = SurfaceBasis(x.shape[1])(tensor(x)).numpy(force=True)
    ridge = 0.3 * np.eye(basis.shape[1])
    return _normalised(basis, np.linalg.solve(basis.T @ basis + ridge, basis.T @ y))


def through_the_errors(x: np.ndarray, y: np.ndarray) -> Parameters:
    """A start for `Front`: the surface nearest to where a plain GP fails (Taubin 1991)."""
    columns, points, root = x.shape[1], tensor(x), np.sqrt(_error_shares(x, y))[:, None]
    terms = SurfaceBasis(columns)
    basis = terms(points).numpy(force=True)
    steps = tensor(1e-6 * np.eye(columns))
    slopes = np.vstack([root * (terms(points + h).numpy(force=True) - basis) for h in steps])
    misses = (root * basis).T @ (root * basis) + np.diag(2e-3 * (terms.degrees > 1) + 1e-9)
    # The steepest surface for its misses has the least distance to the points.
    return _normalised(basis, scipy.linalg.eigh(1e12 * slopes.T @ slopes, misses)[1][:, -1])


def at_the_errors(x: np.ndarray, y: np.ndarray) -> Parameters:
    """A start for `Thresholds`: the value of each input around which a plain GP fails most."""
    places = np.linspace(0.05, 0.95, 91)
    nearness = np.exp(-(((x[..., None] - places) / 0.06) ** 2))
    density = np.tensordot(_error_shares(x, y), nearness, axes=1)
    return {"threshold": places[density.argmax(axis=1)].tolist()}


def _error_shares(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each point's share of a plain GP's squared leave-one-out errors."""
    plain = Posterior(Covariance("matern52", x.shape[1]), x.shape[1])
    plain.observe(tensor(x), tensor(y), 1e-4)
    squares = plain.leave_one_out()[0].square().numpy(force=True) + 1e-300
    return squares / squares.sum()


def _normalised(basis: np.ndarray, surface: np.ndarray) -> Parameters:
    return {"surface": (surface / ((basis @ surface).std() or 1)).tolist()}
