"""Dimension-adaptive refinement, after Gerstner and Griebel 2003.

They evaluate every subspace of the margin to learn which to refine. Here its worth is forecast from
the subspaces below it, whether those have results yet or only forecasts, so nothing has to wait.
"""

import numpy as np

from leadline.surrogates.sparse.bases import Basis
from leadline.surrogates.sparse.contributions import resolution
from leadline.surrogates.sparse.fingerprints import fingerprints, looked_up
from leadline.surrogates.sparse.margin import DOUBT, Outline, margin_of
from leadline.surrogates.sparse.subspaces import Layout

# A round takes subspaces with this share of the best worth or more, up to this growth in points.
NEAR_BEST, GROWTH = 0.25, 0.04
# The share of a measured error that is put down to subspaces of which the surpluses give no sign.
UNFORESEEN = 0.03
# As that error finds what surpluses hide, they need be doubted less.
CHECKED_DOUBT = 0.02


class Refinement:
    """A growing set of subspaces.

    Attributes:
        depths: (s, d) the subspaces so far, in the order in which they were added.
    """

    def __init__(self, depths: np.ndarray, basis: Basis) -> None:
        self.depths, self._basis = depths, basis
        self.learn(depths[:1], np.full(1, np.nan))

    def learn(self, depths: np.ndarray, measured: np.ndarray, error: float = 0) -> None:
        """Take these `contributions`, and an error that was measured away from the grid.

        Both are in units of the output's standard deviation.
        """
        self._keys, self._measured, self._error = fingerprints(depths), measured, error

    def grow(self, room: float = np.inf) -> np.ndarray:
        """Add the subspaces that promise most for their points, and return those points.

        Args:
            room: Subspaces that would bring more points than this are passed over.
        """
        margin, basis = margin_of(self.depths, self._basis), self._basis
        costs = basis.sizes(margin)
        margin, costs = margin[costs <= room], costs[costs <= room]
        if not len(margin):
            return np.empty((0, self.depths.shape[1]))
        measured = looked_up(fingerprints(self.depths), self._keys, self._measured)
        doubt = CHECKED_DOUBT if self._error else DOUBT
        outline = Outline(np.vstack([self.depths, margin]))
        expected = outline.forecast(measured, doubt)[0][len(measured) :]
        coarseness = resolution(margin, basis) ** -1.0
        unforeseen = UNFORESEEN * self._error * coarseness / np.linalg.norm(coarseness)
        worth = np.maximum(expected, unforeseen) / np.sqrt(costs)
        order = np.argsort(-worth, kind="stable")
        size = basis.sizes(self.depths).sum()
        taken = (worth[order] >= NEAR_BEST * worth.max()) & (
            np.cumsum(costs[order]) <= min(room, GROWTH * size)
        )
        chosen = margin[order[: max(1, taken.sum())]]
        self.depths = np.vstack([self.depths, chosen])
        return Layout(chosen, basis).points
