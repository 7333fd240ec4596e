"""Grids with values that are missing, because their runs failed or have not finished.

The surpluses are taken to be independent, each of the size that its subspace is believed to have.
A gap gets the likeliest value under that model, which is the one that leaves the least surpluses.
"""

import functools
import itertools

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from leadline.surrogates.sparse.bases import Basis, Matrix
from leadline.surrogates.sparse.contributions import contributions, norms, resolution
from leadline.surrogates.sparse.margin import Outline
from leadline.surrogates.sparse.subspaces import Layout
from leadline.surrogates.sparse.transforms import (
    coarser_functions,
    dehierarchise,
    hierarchise,
    hierarchise_transposed,
)

# The sizes are first guessed from this power of the resolution, and then learnt in a few rounds.
SMOOTHNESS, ROUNDS = 2.5, 3
LEAST_SIZE = 1e-10
RIDGE, PASSES = 1e-14, 4


class Completion:
    """The interpolant of `values`, which are standardised and NaN in the gaps.

    Attributes:
        counted: (n,) false for the gaps with no known point above them, which have no surplus.
        measured: (s,) the subspaces' `contributions`.
    """

    def __init__(self, layout: Layout, values: np.ndarray) -> None:
        self._layout, self._outline = layout, Outline(layout.depths)
        self._steps, known = list(layout.steps()), np.isfinite(values)
        self.counted = self._at_or_below(known)
        # The finest first, as eliminating those brings least fill-in.
        self._gaps = np.flatnonzero(self.counted & ~known)[::-1]
        self.surpluses = (
            hierarchise(layout.basis, self._steps, np.nan_to_num(values)) * self.counted
        )
        sizes = resolution(layout.depths, layout.basis) ** -SMOOTHNESS
        for _ in range(ROUNDS if len(self._gaps) else 0):
            self._smooth(self._weights(sizes))
            sizes = self._outline.forecast(contributions(layout, self.surpluses, self.counted))[1]
        self.measured = contributions(layout, self.surpluses, self.counted)

    @property
    def values(self) -> np.ndarray:
        return dehierarchise(self._layout, self.surpluses)

    def left_out_misses(self) -> np.ndarray:
        """(n,) each value, less what it would be given as the only gap."""
        basis = self._layout.basis
        precisions = self._weights(self._outline.forecast(self.measured)[0]) ** 2
        pulls = hierarchise_transposed(basis, self._steps[::-1], precisions * self.surpluses)
        for _, depth, coarse, fine in self._steps:
            rows = _surplus_rows(basis, depth)
            precisions[coarse] += (rows * rows).T @ precisions[fine]
        return pulls / np.where(precisions, precisions, np.nan)

    def _at_or_below(self, marked: np.ndarray) -> np.ndarray:
        reached = marked.copy()
        for _, depth, coarse, fine in () if marked.all() else self._steps[::-1]:
            links = abs(coarser_functions(self._layout.basis, depth))
            reached[coarse] |= links.T @ reached[fine] > 0
        return reached

    def _weights(self, sizes: np.ndarray) -> np.ndarray:
        layout = self._layout
        weights = norms(layout.depths, layout.basis) / np.maximum(sizes, LEAST_SIZE)
        return weights[layout.subspace] * self.counted

    @functools.cached_property
    def _effects(self) -> Matrix:
        """(n, gaps) what each gap's value adds to the surpluses."""
        size, basis = len(self._layout), self._layout.basis
        effects = sparse.eye_array(size, format="csc")[:, self._gaps].tocsr()
        for _, steps in itertools.groupby(self._steps, lambda step: step.axis):
            entries = []
            for _, depth, coarse, fine in steps:
                links = _surplus_rows(basis, depth).tocoo()
                weights = np.repeat(links.data, fine.shape[1])
                entries.append((weights, fine[links.row].ravel(), coarse[links.col].ravel()))
            weights, rows, columns = map(np.concatenate, zip(*entries, strict=True))
            effects = effects + sparse.csr_array((weights, (rows, columns)), (size, size)) @ effects
        return effects.tocsc()

    def _smooth(self, weights: np.ndarray) -> None:
        """Move the gaps to where the surpluses' weighted norm is least."""
        weighted = sparse.diags_array(weights) @ self._effects
        normal = weighted.T @ weighted
        scales = sparse.diags_array(normal.diagonal() ** -0.5)
        scaled = scales @ normal @ scales + RIDGE * sparse.eye_array(len(self._gaps))
        factors = splu(scaled.tocsc(), "NATURAL", diag_pivot_thresh=0)
        # Normal equations lose digits, which solving again for what is left wins back.
        for _ in range(PASSES):
            moves = scales @ factors.solve(scales @ (weighted.T @ (weights * self.surpluses)))
            self.surpluses -= (self._effects @ moves) * self.counted


@functools.lru_cache(maxsize=512)
def _surplus_rows(basis: Basis, depth: int) -> Matrix:
    """What the coarser values on a line add to the surpluses of one depth."""
    start = basis.starts(depth)[-2]
    return _hierarchisation(basis, depth)[start:, :start]


@functools.lru_cache(maxsize=512)
def _hierarchisation(basis: Basis, top: int) -> Matrix:
    """The matrix that takes the values on one line to its surpluses."""
    if not top:
        return sparse.csr_array([[1.0]])
    coarse = _hierarchisation(basis, top - 1)
    fine = -sparse.csr_array(coarser_functions(basis, top) @ coarse)
    return sparse.block_array(
        [[coarse, None], [fine, sparse.eye_array(fine.shape[0])]], format="csr"
    )
