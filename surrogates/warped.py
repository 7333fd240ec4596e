"""Covariances for outputs whose length scale or amplitude changes across the space."""

import math

import numpy as np
import torch
from scipy.stats import qmc
from torch import Tensor

from leadline.surrogates.kernels import Covariance, Prior, tensor
from leadline.surrogates.snapshot import Parameters


class Warped(Covariance):
    """Each input bent by a Kumaraswamy curve (Snoek et al. 2014), and one oblique direction added.

    A second, shorter scale carries the detail that the first cannot.
    """

    geometry = ("bend_low", "bend_high", "direction")

    def declare(self) -> None:
        super().declare()
        self.width = self.columns + 1
        self.bend_low = self.parameter("bend_low", self.columns, Prior(0, 0.5, -3, 3))
        self.bend_high = self.parameter("bend_high", self.columns, Prior(0, 0.5, -3, 3))
        self.direction = self.parameter("direction", self.columns, Prior(0, 3))
        self.detail_share = self.parameter("detail_share", 1, Prior(-3, 4, -25, 5))
        self.detail_scale = self.parameter("detail_scale", 1, Prior(1.2, 1, 0, 5))

    def features(self, x: Tensor) -> Tensor:
        # Kept off the ends, where the curve's slope may be infinite.
        bent = 1 - (1 - (0.002 + 0.996 * x) ** self.bend_low.exp()) ** self.bend_high.exp()
        return torch.cat([super().features(bent), (bent - 0.5) @ self.direction[:, None]], dim=1)

    def pair(self, a: Tensor, b: Tensor) -> Tensor:
        scale = self.detail_scale.exp()
        detail = self.kernel.forward(a * scale, b * scale)
        return torch.lerp(self.kernel.forward(a, b), detail, self.detail_share.sigmoid())

    def weighted_sum(self, a: Tensor, weights: Tensor, x: Tensor) -> Tensor:
        b, scale, sums = self.features(x), self.detail_scale.exp(), self.quick_kernel.sums
        detail = sums(weights, a * scale, b * scale)
        return torch.lerp(sums(weights, a, b), detail, self.detail_share.sigmoid())


def along_the_slope(x: np.ndarray, y: np.ndarray) -> Parameters:
    """A start for `Warped`: the direction in which a plane through the data rises."""
    slope = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y)[0][:-1]
    return {"direction": (2 * slope / (np.linalg.norm(slope) or 1)).tolist()}


class Envelope(Covariance):
    """An amplitude whose logarithm is quadratic, for peaks and decays."""

    MAX_COLUMNS_WITH_CROSS_TERMS = 4

    def declare(self) -> None:
        super().declare()
        self._probes = self._terms(tensor(qmc.Halton(self.columns, rng=0).random(128)))
        self.envelope = self.parameter("envelope", self._probes.shape[1], Prior(0, 2))

    def features(self, x: Tensor) -> Tensor:
        log_mean = (self._probes @ self.envelope).logsumexp(0) - math.log(len(self._probes))
        amplitude = (self._terms(x) @ self.envelope - log_mean).clamp(-100, 10).exp()
        return torch.cat([super().features(x), amplitude[:, None]], dim=1)

    def pair(self, a: Tensor, b: Tensor) -> Tensor:
        return self.kernel.forward(a[:, :-1], b[:, :-1]) * a[:, -1:] * b[:, -1]

    def weighted_sum(self, a: Tensor, weights: Tensor, x: Tensor) -> Tensor:
        b = self.features(x)
        return self.quick_kernel.sums(weights * a[:, -1], a[:, :-1], b[:, :-1]) * b[:, -1]

    def variance(self, features: Tensor) -> Tensor:
        return features[:, -1].square()

    def _terms(self, x: Tensor) -> Tensor:
        centred = 2 * x - 1
        if self.columns > self.MAX_COLUMNS_WITH_CROSS_TERMS:
            return torch.cat([centred, centred.square()], dim=1)
        first, second = torch.triu_indices(self.columns, self.columns)
        return torch.cat([centred, centred[:, first] * centred[:, second]], dim=1)
