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
    return torch.linalg.vander((2 * x - 1).flatten(), N=degree + 1).view(
        *x.shape, degree + 1
    ) @ _table(degree)


def field_basis(x: Tensor, degree: int) -> Tensor:
    """(n, terms) all products up to a total degree, the constant first, high degrees damped."""
    powers = field_powers(x.shape[1], degree)
    if degree == 1:
        return torch.cat([x.new_ones((len(x), 1)), legendre(x, 1)[..., 1]], dim=1)
    factors = legendre(x, degree)[:, torch.arange(x.shape[1]), powers]
    return factors.prod(-1) * DECAY ** (powers.sum(1) - 1).clamp_min(0).to(x.dtype)


@functools.cache
def field_powers(columns: int, degree: int) -> Tensor:
    """(terms, columns) the degree that each term of `field_basis` has in each column."""
    terms = itertools.combinations_with_replacement(range(columns + 1), degree)
    return torch.tensor(np.array([np.bincount(each, minlength=columns + 1)[1:] for each in terms]))


@functools.cache
def _table(degree: int) -> Tensor:
    table = np.zeros((degree + 1, degree + 1))
    for k in range(degree + 1):
        table[: k + 1, k] = Legendre.basis(k).convert(kind=Polynomial).coef * np.sqrt(2 * k + 1)
    return tensor(table)
