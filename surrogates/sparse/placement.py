"""Finding the grid that some evaluated points belong to."""

import numpy as np

from leadline.problem.space import Space
from leadline.surrogates.sparse.bases import Basis
from leadline.surrogates.sparse.contributions import resolution
from leadline.surrogates.sparse.fingerprints import fingerprints, just_below, positions
from leadline.surrogates.sparse.subspaces import Layout

# A stray point on a fine node must not bring in a grid with more points than these for each given.
POINTS_PER_GIVEN, SPARE_POINTS = 16, 64


def place(x: np.ndarray, space: Space, basis: Basis) -> tuple[Layout, np.ndarray]:
    """The least grid with those of the points x that are on one, and their numbers in it, or -1."""
    most = POINTS_PER_GIVEN * len(x) + SPARE_POINTS
    starts = basis.starts(basis.deepest)
    line = basis.nodes(min(int(np.searchsorted(starts, most)), basis.deepest))
    nodes, on_grid = _nearest_nodes(x, line, space)
    depths = (np.searchsorted(starts, nodes[on_grid], side="right") - 1).astype(np.int16)
    depths = _distinct(np.vstack([np.zeros((1, len(space)), np.int16), depths]))
    limit = most = POINTS_PER_GIVEN * int(on_grid.sum()) + SPARE_POINTS
    needs = resolution(depths, basis)
    while (closed := _closure(depths[needs <= limit], basis, most)) is None:
        limit //= 2
    layout = Layout(closed, basis)
    found = positions(fingerprints(nodes), fingerprints(layout.nodes.T))
    return layout, np.where(on_grid, found, -1)


def _nearest_nodes(x: np.ndarray, line: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray]:
    """(n, d) the nearest node along each input, and (n,) whether the point is on all of them."""
    order = np.argsort(line)
    nodes = order[np.searchsorted((line[order][1:] + line[order][:-1]) / 2, x)]
    # Points have been through the user's units, which rounds them more the narrower a range is.
    probes = np.tile(np.linspace(0, 1, 24)[:, None], len(space))
    rounding = np.abs(space.encode(space.decode(probes)) - probes).max(axis=0)
    return nodes, np.all(np.abs(x - line[nodes]) <= 1e-11 + 4 * rounding, axis=1)


def _distinct(depths: np.ndarray) -> np.ndarray:
    return depths[np.unique(fingerprints(depths), return_index=True)[1]]


def _closure(depths: np.ndarray, basis: Basis, most: int) -> np.ndarray | None:
    """With all subspaces below them, the coarsest first. None if that is over `most` points."""
    fresh = depths
    while len(fresh):
        if basis.sizes(depths).sum() > most:
            return None
        row, axis, keys = just_below(fresh)
        lacking = positions(keys, fingerprints(depths)) < 0
        fresh = fresh[row[lacking]]
        fresh[np.arange(len(fresh)), axis[lacking]] -= 1
        fresh = _distinct(fresh)
        depths = np.vstack([depths, fresh])
    return depths[np.lexsort([*depths.T, depths.sum(axis=1)])]
