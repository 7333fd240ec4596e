"""Legendre polynomials on the unit cube, orthonormal under the uniform distribution."""

import functools
import itertools

import numpy as np
import torch
from numpy.polynomial import Legendre, Polynomial
from torch import Tensor

from leadline.surrogates.kernels import tensor

# Each degree of a smooth field is expected to be this much smaller than the one before.
DECAY = 0.4


def legendre(x: Tensor, degree: int) -> Tensor:
    """(..., degree + 1) values of each polynomial up to `degree`."""
    powers = torch.linalg.vander((2 * x - 1).flatten(), N=degree + 1)
    return powers.view(*x.shape, degree + 1) @ legendre_table(degree, x.device)


class SurfaceBasis:
    """All products up to the highest total degree that keeps a surface below 30 terms.

    The constant comes first, and high degrees are damped.

    Attributes:
        degrees: (terms,) the total degree of each.
    """

    def __init__(self, columns: int) -> None:
        self._degree = 4 if columns <= 2 else 3 if columns == 3 else 2 if columns <= 6 else 1
        factors = itertools.combinations_with_replacement(range(columns + 1), self._degree)
        powers = np.array([np.bincount(each, minlength=columns + 1)[1:] for each in factors])
        self.degrees, self.terms = powers.sum(axis=1), len(powers)
        self._powers = tensor(powers).long()
        self._damping = tensor(DECAY ** (self.degrees - 1).clip(min=0))
        self._last = (tensor([]), tensor([]))

    def __call__(self, x: Tensor) -> Tensor:
        """(n, terms)."""
        last = self._last  # Read once, as other threads may replace it.
        if x is not last[0]:  # A fit asks about the same points hundreds of times.
            last = self._last = (x, self._evaluate(x))
        return last[1]

    def _evaluate(self, x: Tensor) -> Tensor:
        each = legendre(x, self._degree)
        if self._degree == 1:
            return torch.cat([each[:, 0, :1], each[..., 1]], dim=1)
        # With the points last, whole rows are gathered, which is several times faster.
        rows = each.permute(1, 2, 0).contiguous()
        factors = rows[torch.arange(x.shape[1], device=x.device), self._powers]
        return factors.prod(1).T * self._damping


@functools.cache
def legendre_table(degree: int, device: torch.device) -> Tensor:
    """A column for each polynomial, with its coefficients of the powers of 2 x - 1."""
    table = np.zeros((degree + 1, degree + 1))
    for k in range(degree + 1):
        table[: k + 1, k] = Legendre.basis(k).convert(kind=Polynomial).coef * np.sqrt(2 * k + 1)
    return torch.tensor(table, device=device)
