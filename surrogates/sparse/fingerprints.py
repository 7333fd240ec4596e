"""Finding subspaces and nodes among others, by a hash of their rows."""

import functools

import numpy as np


@functools.cache
def multipliers(dimensions: int) -> np.ndarray:
    """(d,) what a step along each input adds to a fingerprint."""
    return np.random.default_rng(0).integers(0, 2**64, dimensions, dtype=np.uint64)


def fingerprints(rows: np.ndarray) -> np.ndarray:
    """(n,) a 64-bit hash of each row of whole numbers, which is linear in them."""
    return rows.astype(np.uint64) @ multipliers(rows.shape[1])


def positions(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each key is found among others, or -1."""
    order = np.argsort(among)
    found = order[np.searchsorted(among[order], keys).clip(max=len(among) - 1)]
    return np.where(among[found] == keys, found, -1)


def looked_up(keys: np.ndarray, among: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each key, the value that belongs to it `among` others, or NaN."""
    found = positions(keys, among)
    return np.where(found < 0, np.nan, values[found])


def just_below(depths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each depth above 0: its row, its input, and the hash of the row with it lowered."""
    row, axis = np.nonzero(depths)
    return row, axis, fingerprints(depths)[row] - multipliers(depths.shape[1])[axis]


def have_none_above(depths: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(s,) which subspaces lie just below none of the others."""
    return ~np.isin(fingerprints(depths), just_below(others)[2])
