"""LOLA's neighbourhoods, and how far from linear an output is on each (Crombecq et al. 2011)."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

# A point's neighbours are chosen from this many times as many of the nearest points.
POOL = 3
# More newcomers than this are cheaper to take in by building everything at once.
MOST_SINGLY = 256
# Bounds the distances between neighbours that one build may compute.
MOST_WORK = 2**26
BLOCK_ENTRIES = 2**18
# Beyond this many points, a build in many dimensions makes do with nearly the nearest ones.
MOST_EXACT = 5_000
TINY = 1e-150


def swap_scores(offsets: np.ndarray) -> np.ndarray:
    """Score the neighbourhoods that are left when one point is dropped from m + 1.

    The score is R / C. Cohesion C is the mean distance from the centre, adhesion A the mean
    distance to the nearest other member, and R = A / (sqrt(2) C) is 1 for a cross-polytope.

    Args:
        offsets: (k, m + 1, d) from each of k centres, with m >= 2.

    Returns:
        (k, m + 1), where column j is the score without point j.
    """
    size = offsets.shape[1] - 1
    products = offsets @ offsets.transpose(0, 2, 1)
    squares = np.einsum("kii->ki", products).copy()
    lengths = np.sqrt(squares)
    cohesion = ((lengths.sum(axis=1, keepdims=True) - lengths) / size).clip(TINY)
    if offsets.shape[2] == 1:
        a, b = offsets[:, [1, 0, 0], 0], offsets[:, [2, 2, 1], 0]
        return (1 - np.abs(a + b) / (2 * cohesion + np.abs(a - b))) / cohesion
    between = (squares[:, :, None] + squares[:, None] - 2 * products).reshape(-1, size + 1)
    rows = np.arange(len(between))
    between[rows, rows % (size + 1)] = np.inf
    closest = between.argmin(axis=1)
    first = np.sqrt(np.maximum(between[rows, closest], 0))
    between[rows, closest] = np.inf
    second = np.sqrt(np.maximum(between.min(axis=1), 0))
    # Dropping j sends each member that had j as its nearest on to its second nearest.
    gain = np.bincount(rows - rows % (size + 1) + closest, second - first, len(rows))
    total = first.reshape(lengths.shape).sum(axis=1, keepdims=True)
    adhesion = (total + (gain - first).reshape(lengths.shape)) / size
    return adhesion / (np.sqrt(2) * cohesion**2)


def nonlinearity(offsets: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """(k,) the summed misses of the least-squares plane through each centre.

    Args:
        offsets: (k, m, d) from each centre to its neighbours.
        rises: (k, m) the neighbours' values less the centre's.
    """
    transposed = offsets.transpose(0, 2, 1)
    normal = transposed @ offsets
    # The ridge settles the slope along directions in which no neighbour lies.
    diagonal = np.einsum("kii->ki", normal)
    diagonal += 1e-13 * diagonal.sum(axis=1, keepdims=True) + TINY
    gradients = np.linalg.solve(normal, transposed @ rises[:, :, None])
    misses = np.abs(rises - (offsets @ gradients)[:, :, 0]).sum(axis=1)
    # A linear output leaves only rounding errors, which must not steer anything.
    return np.where(misses > 1e-7 * np.abs(rises).sum(axis=1), misses, 0)


class Neighbourhoods:
    """For each point, 2 d others that are close to it and surround it.

    Attributes:
        x: (n, d) distinct embedded points.
        members: (n, m) rows of `x`. There are fewer than 2 d while the points are too few.
    """

    def __init__(self, columns: int) -> None:
        self.x = np.empty((0, columns))
        self.members = np.empty((0, 0), dtype=np.int32)
        self._reach = np.empty(0)  # The distance to the farthest member.
        self._size = 2 * columns

    def extend(self, x: np.ndarray) -> np.ndarray:
        """Take in more points, and return the rows whose neighbourhoods are new or changed."""
        old, self.x = len(self.x), np.vstack([self.x, x])
        if old <= self._size or len(x) > min(old, MOST_SINGLY):
            self._build()
            return np.arange(len(self.x))
        self.members = np.pad(self.members, ((0, len(x)), (0, 0)))
        self._reach = np.pad(self._reach, (0, len(x)))
        return np.unique(np.concatenate([self._insert(row) for row in range(old, len(self.x))]))

    def nonlinearity(self, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How far the (n,) values `y` are from linear around each of these rows."""
        return np.concatenate(
            [
                nonlinearity(self._offsets(some), y[self.members[some]] - y[some, None])
                for some in self._blocks(rows)
            ]
        )

    def _build(self) -> None:
        count, columns = self.x.shape
        size = min(self._size, count - 1)
        offers = min((POOL - 1) * size, MOST_WORK // (count * self._size**2))
        self.members, self._reach = np.zeros((count, size), dtype=np.int32), np.zeros(count)
        if size:
            tree, slack = KDTree(self.x), columns / 4 if count > MOST_EXACT else 0
            ranks = range(2, min(count, size + offers + 1) + 1)  # The first is the point itself.
            for rows in self._blocks(tree.indices):
                self._select(rows, tree.query(self.x[rows], list(ranks), eps=slack)[1])

    def _insert(self, row: int) -> np.ndarray:
        distance = cdist(self.x[[row]], self.x[:row])[0]
        self._select(np.array([row]), _smallest(distance, POOL * self._size)[None])
        # Relative to their reach, so that a lonely point is offered a newcomer from farther away.
        others = _smallest(distance / self._reach[:row], POOL * self._size)
        changed = [self._offer(some, np.full(len(some), row)) for some in self._blocks(others)]
        return np.concatenate([*changed, [row]])

    def _select(self, rows: np.ndarray, pool: np.ndarray) -> None:
        """Start from the nearest points of each row's pool, and offer it the others in turn."""
        size = self.members.shape[1]
        self.members[rows] = pool[:, :size]
        self._measure(rows)
        for newcomers in pool.T[size : size + MOST_WORK // self._size**3 + 1]:
            self._offer(rows, newcomers)

    def _offer(self, rows: np.ndarray, newcomers: np.ndarray) -> np.ndarray:
        """Make each row's best swap if it is strictly better, and return the rows that changed."""
        enlarged = np.column_stack([self.members[rows], newcomers])
        scores = swap_scores(self.x[enlarged] - self.x[rows, None])
        better = scores.max(axis=1) > (1 + 1e-9) * scores[:, -1]
        changed = rows[better]
        if len(changed):
            self.members[changed, scores[better].argmax(axis=1)] = newcomers[better]
            self._measure(changed)
        return changed

    def _measure(self, rows: np.ndarray) -> None:
        self._reach[rows] = np.linalg.norm(self._offsets(rows), axis=2).max(axis=1)

    def _offsets(self, rows: np.ndarray) -> np.ndarray:
        return self.x[self.members[rows]] - self.x[rows, None]

    def _blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        step = max(1, BLOCK_ENTRIES // self._size**2)
        return [rows[start : start + step] for start in range(0, len(rows), step)]


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    """The rows of the `count` smallest values, in rising order."""
    rows = np.argpartition(values, min(count, len(values)) - 1)[:count]
    return rows[np.argsort(values[rows])]
