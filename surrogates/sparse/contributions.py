"""How much each subspace adds to an interpolant, and how fine it is."""

import functools
import math
from typing import Any

import numpy as np

from leadline.surrogates.sparse.bases import Basis
from leadline.surrogates.sparse.subspaces import Layout


def norms(depths: np.ndarray, basis: Basis) -> np.ndarray:
    """(s,) the root mean square that each subspace adds if its surpluses are of size 1."""
    along = np.array([_norm(basis, depth) for depth in range(depths.max(initial=0) + 1)])
    return math.prod((along[column] for column in depths.T), start=np.ones(len(depths)))


@functools.cache
def _norm(basis: Basis, depth: int) -> float:
    if basis.bits(depth) > 1:
        return _norm(basis, depth - 1)  # The same shapes, twice as many and half as wide.
    x, weights = basis.gauss_rule(depth)
    return math.sqrt(weights @ basis.table(x, depth)[1][depth] ** 2)


def spread_of(values: np.ndarray) -> float:
    """The unit of `contributions`: the values' standard deviation, if that is not just rounding."""
    size = float(np.abs(values).max()) or 1.0  # Squares of the values themselves may overflow.
    return size * max(float(np.std(values / size)), 1e-13)


def contributions(layout: Layout, surpluses: np.ndarray, known: Any = True) -> np.ndarray:
    """(s,) the root mean square that each subspace adds, going by its `known` points, or NaN."""
    known = np.broadcast_to(known, len(layout))
    squares = np.add.reduceat(surpluses**2 * known, layout.offsets)
    counts = np.add.reduceat(known, layout.offsets, dtype=float)
    mean_squares = squares / np.where(counts, counts, np.nan)
    return np.sqrt(mean_squares) * norms(layout.depths, layout.basis)


def resolution(depths: np.ndarray, basis: Basis) -> np.ndarray:
    """(s,) the number of points of the full grid that ends with each subspace."""
    along = basis.starts(depths.max(initial=0))[1:].astype(float)
    return math.prod((along[column] for column in depths.T), start=np.ones(len(depths)))
