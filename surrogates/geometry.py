"""The error that comes from a learned warp or surface being slightly off.

A kernel that has found an output's geometry needs few results, and its variance is tiny even where
none of them has tested that geometry. To first order, a change in one of its parameters adds a
known function to the mean. These functions are a trend with uncertain coefficients, whose variance
is that of universal kriging (Rasmussen and Williams 2006, eq. 2.41).
"""

import copy
import functools

import torch
from torch import Tensor

from leadline.surrogates.posterior import BLOCK_ROWS, Posterior

NUDGE = 1e-6
# The true geometry lies outside the kernel's family too. Misses have been twice the deviation.
MISFIT = 2**2
# So many results have tested the geometry everywhere, and the doubt is not worth its cost.
MOST_RESULTS = 1_000


class GeometryDoubt:
    """Given the results that the posterior holds now: those that its parameters were fitted to.

    Args:
        signal: The variance that the posterior's covariances are shares of.
    """

    def __init__(self, posterior: Posterior, signal: float) -> None:
        self._posterior, self._signal = posterior, signal
        self._covariance, self._weights = posterior.covariance, posterior.weights
        self._x = posterior.x[: posterior.observed]
        self._known = posterior.features[: posterior.observed]

    @torch.inference_mode(False)
    def variance(self, x: Tensor) -> Tensor:
        """(m,) on the scale of the posterior's values."""
        if not (self._covariance.geometry and 0 < len(self._x) <= MOST_RESULTS):
            return x.new_zeros(len(x))
        absorbed, factor = self._fit
        variances = []
        for block in x.split(BLOCK_ROWS):
            effects, cross = self._effects(block)
            left = torch.linalg.solve_triangular(factor, effects - absorbed @ cross, upper=False)
            variances.append(left.square().sum(0))
        return MISFIT * torch.cat(variances)

    @functools.cached_property
    def _fit(self) -> tuple[Tensor, Tensor]:
        """The weights by which the GP mimics each effect, and the root of their precision."""
        effects = torch.cat([self._effects(each)[0] for each in self._x.split(BLOCK_ROWS)], dim=1)
        whitened = self._posterior.solve(effects.T)
        prior = torch.eye(len(effects), dtype=effects.dtype, device=effects.device)
        # By QR, as the precision itself spans more than the sixteen digits.
        root = torch.linalg.qr(torch.cat([whitened / self._signal**0.5, prior]), mode="r").R
        return self._posterior.solve(whitened, transposed=True).T, root.T

    def _effects(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(parameters, m) the mean's change per width of each prior, and (n, m) covariances."""
        covariance, effects = self._covariance, []
        features = covariance.features(x)
        with torch.enable_grad():
            moved = features.clone().requires_grad_()
            cross = covariance.pair(self._known, moved)
            slopes = torch.autograd.grad((self._weights @ cross).sum(), moved)[0]
        for name in covariance.geometry:
            values, prior = covariance.free[name]
            other = copy.copy(covariance)
            for nudge in torch.diag(torch.full_like(values, NUDGE)):
                setattr(other, name, values + nudge)
                change = (other.features(x) - features) * (prior.width / NUDGE)
                effects.append((slopes * change).sum(1))
        return torch.stack(effects), cross.detach()
