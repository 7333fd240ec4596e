"""The Voronoi cells of the evaluated and pending points, estimated from a cloud of probes."""

from collections.abc import Callable

import numpy as np

from leadline.problem.inputs import Choice
from leadline.strategies.base import Situation
from leadline.strategies.sampling.nearest import NearestSite, nearest
from leadline.strategies.schedules import position

PROBES_PER_POINT = 100
LEAST_PROBES, MOST_PROBES = 2**11, 2**15
# Each probe costs a call of the constraint.
MOST_CONSTRAINED_PROBES = 2**13
# Bounds the distances that a new cloud needs, and so the time that a resume takes.
MOST_PAIRS = 2**28
# The cloud is drawn afresh when the points have grown by this share of themselves, or of it.
GROWTH, WEAR = 0.25, 0.125
# A cell with fewer probes than this is also searched along rays.
SPARSE, RAYS = 8, 24
PROBES_CHECKED = 128
CELLS_TRIED = 64
SAME_POINT = 1e-9


class Cells:
    """One cell for each result, failed ones too, and after those one for each pending point.

    Attributes:
        sites: (n + p, e) the cells' centres, embedded.
    """

    _seen: int  # The number of results that the probes know of.
    _expiry: float
    _barren: set[int]

    def __init__(self, situation: Situation) -> None:
        self._space, self._allowed = situation.space, situation.allowed
        self.sites = self._results = self._space.embed(situation.pending[:0])
        self._draw(situation)

    def update(self, situation: Situation) -> None:
        """Catch up with the results and the pending points."""
        if position(situation) > self._expiry:
            self._draw(situation)
        x, embed = situation.observations.x, self._space.embed
        if len(x) > len(self._results):
            self._results = np.vstack([self._results, embed(x[len(self._results) :])])
        self._to_result.add(self._results[self._seen :], np.arange(self._seen, len(x)))
        self._seen, pending = len(x), embed(situation.pending)
        self._to_pending.replace(pending)
        self.sites = np.vstack([self._results, pending])

    def volumes(self) -> np.ndarray:
        """(n + p,) each cell's share of the part of the space where runs may be tried."""
        # Laplace's rule: where probes are fewer than cells, an empty cell is not a tiny one.
        counts = 1 + np.bincount(self._owners()[self._open], minlength=len(self.sites))
        return counts / counts.sum()

    def choose(
        self, situation: Situation, rank: Callable[[np.ndarray], np.ndarray], split: bool
    ) -> np.ndarray:
        """The loneliest admissible point of the best cell that has one, as (1, d) or (0, d).

        Args:
            rank: Turns the volumes into one score for each cell that may be chosen.
            split: Whether pending points have taken their cells out of those of the results.
        """
        if not len(self.sites):
            return self._probes[:1]
        owners = self._owners() if split else self._to_result.row
        distance = np.minimum(self._to_result.distance, self._to_pending.distance)
        # The numbers of pending points' cells change, so nothing is remembered about those.
        self._barren = {cell for cell in self._barren if cell < self._seen}
        for _ in range(CELLS_TRIED):
            scores = rank(self.volumes())
            scores[list(self._barren)] = -np.inf
            if scores.max() == -np.inf:
                break
            best = scores == scores.max()
            rows = np.flatnonzero(best[owners] & self._open)
            # Among equal cells, the one with the loneliest probe.
            cell = int(owners[rows[distance[rows].argmax()]] if len(rows) else best.argmax())
            rows = rows[(owners[rows] == cell) & (distance[rows] > SAME_POINT)]
            rows = rows[np.argsort(-distance[rows])[:PROBES_CHECKED]]
            x, gaps = self._probes[rows], distance[rows]
            if len(rows) < SPARSE and not self._allowed.candidates:
                ends, lengths = self._ray_ends(situation, cell, split)
                x, gaps = np.vstack([x, ends]), np.concatenate([gaps, lengths])
            good = situation.admissible(x)
            self._open[rows[~good[: len(rows)]]] = False
            if good.any():
                return x[good][[gaps[good].argmax()]]
            if len(rows) < SPARSE:
                self._barren.add(cell)
        return self._probes[:0]

    def _owners(self) -> np.ndarray:
        result, pending = self._to_result, self._to_pending
        return np.where(pending.distance < result.distance, self._seen + pending.row, result.row)

    def _ray_ends(
        self, situation: Situation, cell: int, split: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points on the cell's border in random directions, and their distances from any site."""
        space, seen = self._space, self._seen
        start = situation.observations.x[cell] if cell < seen else situation.pending[cell - seen]
        movable = [not isinstance(each, Choice) for each in space.inputs.values()]
        directions = situation.rng.normal(size=(RAYS, len(space))) * movable
        to_wall = np.where(directions > 0, 1 - start, start).clip(SAME_POINT)
        # In a step of 1 / pace, a ray reaches a wall or the plane halfway to another site.
        pace = (np.abs(directions) / to_wall).max(axis=1).clip(SAME_POINT)
        offsets = (self.sites if split else self._results) - self.sites[cell]
        offsets /= np.einsum("ij,ij->i", offsets, offsets).clip(SAME_POINT**2)[:, None]
        headings = space.embed(start + directions) - self.sites[cell]
        pace = np.maximum(pace, 2 * (headings @ offsets.T).max(axis=1))
        ends = space.snap(start + (1 - 1e-6) * directions / pace[:, None])
        rivals = np.vstack([self.sites[cell], self.sites[seen:]])
        lengths, _ = nearest(space.embed(ends), rivals)
        apart = lengths > 1e3 * SAME_POINT
        return ends[apart], lengths[apart]

    def _draw(self, situation: Situation) -> None:
        points = max(1, position(situation))
        most = MOST_CONSTRAINED_PROBES if self._space.constraint else MOST_PROBES
        count = max(LEAST_PROBES, min(PROBES_PER_POINT * points, most, MOST_PAIRS // points))
        self._probes = self._allowed.sample(count, situation.rng)
        embedded = self._space.embed(self._probes)
        self._to_result, self._to_pending = NearestSite(embedded), NearestSite(embedded)
        self._seen = 0
        self._expiry = points + min(GROWTH * points + 4, WEAR * count)
        # Probes and cells that were found inadmissible are left alone until the next cloud.
        self._open = np.ones(len(self._probes), dtype=bool)
        self._barren = set()
