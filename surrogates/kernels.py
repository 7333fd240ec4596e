"""The stationary GPyTorch kernels that all the others are built from, and their parameters' priors.

Kernels are called through `forward` and factorised by `Posterior`. GPyTorch's global settings, its
noise floor, its variance clamps and its switch to iterative solves therefore never apply.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
import torch
from gpytorch.constraints import Positive
from gpytorch.kernels import Kernel, MaternKernel, RBFKernel
from torch import Tensor

from leadline.surrogates import devices
from leadline.surrogates.quick import QuickKernel
from leadline.surrogates.snapshot import Parameters

SMOOTHNESS = {"matern52": 2.5, "rbf": math.inf}


@dataclass(frozen=True)
class Prior:
    """A normal prior on a parameter's unconstrained value, cut off at `low` and `high`."""

    centre: float
    width: float
    low: float = -40
    high: float = 40


def tensor(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float64, device=devices.current())


@functools.cache
def unit_kernel(shape: str, device: str) -> Kernel:
    """A kernel with length scale 1. Covariances scale and warp the points instead."""
    smoothness, positive = SMOOTHNESS[shape], Positive(torch.exp, torch.log)
    options = {"ard_num_dims": 2, "lengthscale_constraint": positive}
    with torch.inference_mode(False):
        kernel = RBFKernel(**options) if shape == "rbf" else MaternKernel(smoothness, **options)
        # One length for any number of columns, yet on GPyTorch's path for differentiable points.
        kernel.raw_lengthscale.data = tensor([[0.0]])
    return kernel.to(device).requires_grad_(False)


class Covariance:
    """A stationary covariance with one length scale per column, and the base of all the others.

    A covariance maps points to `features`, which are cached, and pairs those. The first `width`
    features are coordinates in which nearby points are correlated.

    Args:
        shape: A key of `SMOOTHNESS`.
        columns: The number of embedded coordinates.
        parameters: Unconstrained values by name. Those missing take their starting values.
    """

    # Whether the mean can change at once far from any result, with little variance to show for it.
    can_jump = False
    is_discontinuous = False
    # The parameters that say where the output has its structure, and that act on features alone.
    geometry: tuple[str, ...] = ()

    def __init__(self, shape: str, columns: int, parameters: Parameters | None = None) -> None:
        self.kernel = unit_kernel(shape, devices.current())
        self.quick_kernel = QuickKernel(shape)
        self.columns, self.width = columns, columns
        self.free: dict[str, tuple[Tensor, Prior]] = {}
        self.given = parameters or {}
        self.declare()

    def declare(self) -> None:
        """Make the free parameters."""
        # Distances in the cube grow as the root of its dimension (Hvarfner et al. 2024).
        centre = math.log(0.3 * math.sqrt(self.columns))
        prior = Prior(centre, 2, math.log(2e-3), math.log(1e4))
        self.log_length = self.parameter("log_length", self.columns, prior)

    @staticmethod
    def carried_over(earlier: Parameters, x: np.ndarray, y: np.ndarray) -> Parameters:
        """Where to start on these results, given a fit to fewer."""
        return earlier

    def parameter(self, name: str, size: int, prior: Prior, start: float | None = None) -> Tensor:
        value = tensor(self.given.get(name, [prior.centre if start is None else start] * size))
        self.free[name] = (value, prior)
        return value

    def features(self, x: Tensor) -> Tensor:
        return (x - 0.5) * (-self.log_length).exp()

    def pair(self, a: Tensor, b: Tensor) -> Tensor:
        """(n, m) covariances, from features."""
        return self.kernel.forward(a, b)

    def weighted_sum(self, a: Tensor, weights: Tensor, x: Tensor) -> Tensor:
        """(m,) `weights @ pair(a, features(x))` to rounding: faster, and not differentiable.

        A covariance with its own `pair` needs its own sum too, if `Posterior.mean` is to work.
        """
        return self.quick_kernel.sums(weights, a, self.features(x))

    def variance(self, features: Tensor) -> Tensor:
        """(n,) variances, from features. They are about 1 on average."""
        return features.new_ones(len(features))

    def penalty(self, x: Tensor) -> Tensor:
        """Minus the log of a prior that depends on where the results lie."""
        return x.new_zeros(())

    def is_unresolved(self, x: Tensor) -> bool:
        """Whether the output may change faster than results at `x` let the covariance follow."""
        return False

    def heights(self, x: Tensor) -> Tensor:
        """(n, k) above each of the surfaces at which the output changes abruptly."""
        return x[:, :0]

    def side(self, features: Tensor) -> Tensor:
        """(n,) which of the parts between which the mean jumps each point is in."""
        return features.new_zeros(len(features))

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        features = self.features(a)
        return self.pair(features, features if b is a else self.features(b))

    def stretch(self, x: Tensor) -> Tensor:
        """Coordinates in which a distance of 1 is about one length scale."""
        return self.features(x)[:, : self.width]

    @property
    def parameters(self) -> Parameters:
        return {name: value.tolist() for name, (value, _) in self.free.items()}
