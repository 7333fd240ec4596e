"""The GPyTorch kernels, and the priors on their parameters.

Kernels are called through `forward` and factorised by `Posterior`. GPyTorch's global settings, its
noise floor, its variance clamps and its switch to iterative solves therefore never apply.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from gpytorch.constraints import Positive
from gpytorch.kernels import Kernel, MaternKernel, RBFKernel
from torch import Tensor

from leadline.surrogates.snapshot import Parameters


@dataclass(frozen=True)
class Prior:
    """A normal prior on a parameter's unconstrained value, cut off at `low` and `high`."""

    centre: float
    width: float
    low: float
    high: float


def length_prior(columns: int) -> Prior:
    # Distances in the cube grow as the root of its dimension (Hvarfner, Hellsten and Nardi 2024).
    return Prior(math.log(0.3 * math.sqrt(columns)), 2.0, math.log(2e-3), math.log(1e4))


def tensor(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float64, device="cpu")


class Covariance:
    """A GPyTorch kernel in float64, with the priors of its free parameters.

    Args:
        name: A key of `KERNELS`.
        columns: The number of embedded coordinates.
        parameters: Unconstrained values by name. Those missing start at their priors' centres.
    """

    def __init__(self, name: str, columns: int, parameters: Parameters | None = None) -> None:
        on_log_scale = Positive(transform=torch.exp, inv_transform=torch.log)
        self.kernel = KERNELS[name](ard_num_dims=columns, lengthscale_constraint=on_log_scale)
        self.kernel.to(device="cpu", dtype=torch.float64).requires_grad_(False)
        self.free = {"log_length": (self.kernel.raw_lengthscale, length_prior(columns))}
        for key, (value, prior) in self.free.items():
            value.copy_(tensor((parameters or {}).get(key, prior.centre)))

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        return self.kernel.forward(a, b)

    def diagonal(self, x: Tensor) -> Tensor:
        return x.new_ones(len(x))

    def stretch(self, x: Tensor) -> Tensor:
        """Coordinates in which equal distances mean equal correlations."""
        return x / self.kernel.lengthscale

    @property
    def parameters(self) -> Parameters:
        return {key: value.flatten().tolist() for key, (value, _) in self.free.items()}


KERNELS: dict[str, Callable[..., Kernel]] = {
    "matern52": lambda **options: MaternKernel(nu=2.5, **options),
    "rbf": RBFKernel,
    "matern32": lambda **options: MaternKernel(nu=1.5, **options),
}
