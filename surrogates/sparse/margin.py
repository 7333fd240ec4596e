"""The subspaces that could join a grid next, and what each is expected to add."""

import itertools
import math

import numpy as np

from leadline.surrogates.sparse.bases import Basis
from leadline.surrogates.sparse.fingerprints import fingerprints, just_below, multipliers, positions

# A subspace is expected to add this share of what the subspaces just below it did.
DECAY = 0.5
# A surplus may vanish by symmetry, so it counts as at least this share of what was expected.
DOUBT = 0.2
# The weight of the least of the subspaces below, against that of their geometric mean.
CAUTION = 0.5


class Outline:
    """How subspaces lie below one another. With each, all below it must be given."""

    def __init__(self, depths: np.ndarray) -> None:
        self.depths = depths
        levels = depths.sum(axis=1)
        self._order = np.argsort(levels, kind="stable")
        row, _, keys = just_below(depths[self._order])
        self._parents = positions(keys, fingerprints(depths))
        self._first_parent = np.searchsorted(row, np.arange(len(depths) + 1))
        self._bounds = np.cumsum(np.bincount(levels))

    def forecast(self, measured: np.ndarray, doubt: float = DOUBT) -> tuple[np.ndarray, np.ndarray]:
        """What each subspace adds, in units of the output's standard deviation.

        Args:
            measured: The `contributions` of the first subspaces.

        Returns:
            That going by the subspaces below it alone, and that with its own measure taken in.
        """
        expected, believed = np.zeros((2, len(self.depths)))
        logs = np.full(len(self.depths), np.nan)
        logs[: len(measured)] = np.log(measured + 1e-300)
        for start, end in itertools.pairwise(self._bounds):
            rows, firsts = self._order[start:end], self._first_parent[start : end + 1]
            below, cuts = believed[self._parents[firsts[0] : firsts[-1]]], firsts[:-1] - firsts[0]
            least, mean = np.minimum.reduceat(below, cuts), np.add.reduceat(below, cuts)
            guess = CAUTION * least + (1 - CAUTION) * mean / np.diff(firsts) + math.log(DECAY)
            own = np.maximum(logs[rows], guess + math.log(doubt + 1e-300))
            expected[rows], believed[rows] = guess, np.where(np.isnan(own), guess, own)
        return np.exp(expected), np.exp(believed)


def margin_of(depths: np.ndarray, basis: Basis) -> np.ndarray:
    """(m, d) the subspaces that a grid lacks although it has all those below them."""
    keys, dimensions = fingerprints(depths), depths.shape[1]
    above, first, ways = np.unique(
        keys[:, None] + multipliers(dimensions), return_index=True, return_counts=True
    )
    row, axis = np.divmod(first, dimensions)
    depth = depths[row, axis] + 1
    orders = np.count_nonzero(depths, axis=1)[row] + (depth == 1)
    ready = (ways == orders) & (depth <= basis.deepest) & (positions(above, keys) < 0)
    margin = depths[row[ready]]
    margin[np.arange(len(margin)), axis[ready]] += 1
    return margin[np.lexsort(margin.T)]
