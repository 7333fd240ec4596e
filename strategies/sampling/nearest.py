"""Nearest-point searches in embedded coordinates."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

BLOCK_ENTRIES = 2**20
# A tree pays for its construction from this many queries on, and only in few dimensions.
TREE_QUERIES = 256
TREE_COLUMNS = 10


def nearest(x: np.ndarray, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `x`, the distance to the nearest site and that site's row."""
    distance, row = np.full(len(x), np.inf), np.full(len(x), -1)
    if not len(sites):
        return distance, row
    if min(len(x), len(sites)) >= TREE_QUERIES and x.shape[1] <= TREE_COLUMNS:
        return KDTree(sites).query(x)
    step = max(1, BLOCK_ENTRIES // len(sites))
    for start in range(0, len(x), step):
        block = slice(start, start + step)
        squares = cdist(x[block], sites, "sqeuclidean")
        distance[block], row[block] = np.sqrt(squares.min(axis=1)), squares.argmin(axis=1)
    return distance, row


class NearestSite:
    """The nearest site to each of the m points `x`, kept up as sites come and go.

    Attributes:
        distance: (m,) infinite while there is no site.
        row: (m,) the site's row, or -1.
    """

    def __init__(self, x: np.ndarray) -> None:
        self.x = x
        self.distance, self.row = nearest(x, x[:0])
        self._keys: list[bytes] = []

    def add(self, sites: np.ndarray, rows: np.ndarray) -> None:
        """Take in further sites, which go by the numbers `rows`."""
        if len(sites):
            distance, which = nearest(self.x, sites)
            nearer = np.flatnonzero(distance < self.distance)
            self.distance[nearer], self.row[nearer] = distance[nearer], rows[which[nearer]]

    def replace(self, sites: np.ndarray) -> None:
        """Make these the sites. Only the differences from the previous call cost time."""
        keys, before = [each.tobytes() for each in sites], set(self._keys)
        if keys[: len(self._keys)] != self._keys:
            row_of = {key: row for row, key in enumerate(keys)}
            self.row = np.array([row_of.get(key, -1) for key in self._keys])[self.row]
            orphans = np.flatnonzero(self.row < 0)
            self.distance[orphans], self.row[orphans] = nearest(self.x[orphans], sites)
        new = np.flatnonzero([key not in before for key in keys])
        self.add(sites[new], new)
        self._keys = keys
