"""Which subspaces a grid has, where their points are, and the walk along one input.

A subspace is a row of depths, one for each input. Its points are all combinations of the nodes of
those depths, and are stored together, the last input changing fastest.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leadline.problem.errors import InputError, unknown_name, whole_number
from leadline.surrogates.sparse.bases import BASES, Basis

MAX_POINTS = 10_000_000
MAX_COORDINATES = 100_000_000
MAX_DIMENSIONS = 1_000
MAX_LEVEL = 255

OPENINGS = {"boundary": (0.0, 1.0, 0.5), "anova": (0.0, 1.0, 0.5), "centred": (0.5, 0.0, 1.0)}


def basis_of(kind: str, basis: str) -> Basis:
    for what, name, known in (("kind of grid", kind, OPENINGS), ("basis", basis, BASES)):
        if not isinstance(name, str) or name not in known:
            raise InputError(unknown_name(what, name, known))
    return BASES[basis](OPENINGS[kind])


def count_points(dimensions: int, level: int, kind: str = "boundary", basis: str = "linear") -> int:
    """The number of points of a regular grid, however large, without building it."""
    line, (costs, allowance) = basis_of(kind, basis), _costs(level, kind)
    by_cost = np.zeros(allowance + 1, dtype=object)
    for depth, cost in enumerate(costs):
        by_cost[cost] += 2 ** int(line.bits(depth))
    product = np.ones(1, dtype=object)
    for digit in f"{whole_number('dimensions', dimensions, most=MAX_DIMENSIONS):b}":
        product = np.convolve(product, product)[: allowance + 1]
        if digit == "1":
            product = np.convolve(product, by_cost)[: allowance + 1]
    return int(product.sum())


def refuse_too_large(points: float, dimensions: int) -> None:
    most = min(MAX_POINTS, MAX_COORDINATES // max(dimensions, 1))
    if points > most:
        count = f"{int(points):,}" if points < 10**18 else "more than 10^18"
        raise InputError(
            f"This grid would have {count} points, and with {dimensions} inputs at most {most:,} "
            "fit in memory. Lower the level, use kind='centred', or refine adaptively."
        )


def regular_depths(dimensions: int, level: int, kind: str, basis: str) -> np.ndarray:
    """(s, d) the subspaces of a regular grid."""
    refuse_too_large(count_points(dimensions, level, kind, basis), dimensions)
    costs, allowance = _costs(level, kind)
    left, choices = np.array([allowance]), []
    for _ in range(dimensions):
        parent, depth = groups_and_places(np.searchsorted(costs, left, side="right"))
        left = left[parent] - costs[depth]
        choices.append((parent, depth))
    depths, rows = np.empty((len(left), dimensions), np.int16, order="F"), np.arange(len(left))
    for axis, (parent, depth) in reversed(list(enumerate(choices))):
        depths[:, axis], rows = depth[rows], parent[rows]
    return depths


def _costs(level: int, kind: str) -> tuple[np.ndarray, int]:
    """What each depth within reach adds to a subspace's level, and what the sum may be."""
    level = whole_number("level", level, least=-1 if kind == "anova" else 0, most=MAX_LEVEL)
    depth = np.arange(level + 2)
    if kind == "anova":
        return depth, level + 1
    costs = np.maximum(depth - 1, np.minimum(depth, kind == "centred"))
    return costs[costs <= level], level


def groups_and_places(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes laid end to end: each item's group, and its place within it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(axis=0, return_inverse=True)`, but by radix sorts, and many times faster."""
    order = np.lexsort(rows.T[::-1]) if rows.shape[1] else np.arange(len(rows))
    is_first = np.arange(len(rows)) == 0
    for column in rows.T:
        ordered = column[order]
        is_first[1:] |= ordered[1:] != ordered[:-1]
    inverse = np.empty(len(rows), np.intp)
    inverse[order] = np.cumsum(is_first) - 1
    return rows[order[is_first]], inverse


class Step(NamedTuple):
    """All lines of points along `axis` that reach `depth`, one line in each column.

    Attributes:
        coarse, fine: The numbers of the points of smaller depths, and of this one.
    """

    axis: int
    depth: int
    coarse: np.ndarray
    fine: np.ndarray


class Layout:
    """The points of a set of subspaces that holds, with each, all those below it.

    Attributes:
        depths: (s, d) the subspaces.
        sizes, offsets: (s,) how many points each has, and the number of its first.
        subspace: (n,) each point's subspace.
        nodes: (d, n) each point's node along each input.
        tops: (d,) the greatest depth along each input.
    """

    def __init__(self, depths: np.ndarray, basis: Basis) -> None:
        self.depths, self.basis = depths, basis
        self.tops: list[int] = depths.max(axis=0).tolist()
        self.top = max(self.tops, default=0)
        shift = basis.bits(depths).sum(axis=1, dtype=np.intp)
        self.sizes = 1 << shift
        self.offsets = np.cumsum(self.sizes) - self.sizes
        self.subspace, place = groups_and_places(self.sizes)
        self._starts = basis.starts(self.top)
        small = np.min_scalar_type(self._starts[-1])
        self.nodes = np.empty((depths.shape[1], len(place)), small)
        for axis in reversed(range(depths.shape[1])):
            depth = depths[:, axis][self.subspace]
            bits = basis.bits(depth).astype(np.intp)
            self.nodes[axis] = self._starts[depth] + (place & ((1 << bits) - 1))
            place >>= bits

    def __len__(self) -> int:
        return len(self.subspace)

    @functools.cached_property
    def points(self) -> np.ndarray:
        points = self.basis.nodes(self.top)[np.ascontiguousarray(self.nodes.T)]
        points.flags.writeable = False
        return points

    def steps(self, descending: bool = False) -> Iterator[Step]:
        """Input by input, each depth from 1 up, or down to 1."""
        order = np.lexsort(self.nodes[::-1]) if len(self.nodes) else np.zeros(1, np.intp)
        for axis in reversed(range(len(self.nodes))):
            if not self.tops[axis]:
                continue
            # The input that is sorted by last has each of its lines in one piece.
            nodes = self.nodes[axis][order]
            firsts = np.flatnonzero(nodes == 0)
            lengths = np.diff(firsts, append=len(nodes))
            for depth in range(1, self.tops[axis] + 1)[:: -1 if descending else 1]:
                start, end = self._starts[depth : depth + 2]
                lines = order[np.arange(end)[:, None] + firsts[lengths > start]]
                yield Step(axis, depth, lines[:start], lines[start:])
            order = order[np.argsort(nodes, kind="stable")]
