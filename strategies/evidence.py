"""A test of whether failures depend on the inputs, which may be consulted after every run."""

import functools

import numpy as np
from scipy.special import xlogy

from leadline.surrogates.snapshot import MAX_MODEL_RESULTS

# Beta priors on (value, failure), for the runs that a rule expects to work and to fail.
PRIORS = np.array([[3, 0.5], [0.5, 3]])
PLANES = 4_096
LOOK_BACK = 2_000


class Evidence:
    """How much better the runs' places foretell their failures than any one rate does.

    A run is forecast by many rules, each of which learns a rate for either of its sides: whether
    the nearest earlier run failed, and which side of a fixed plane the run is on. Their mixture
    over the rate that fits best is an e-process (Wasserman, Ramdas and Balakrishnan 2020). If runs
    fail at random, it ever reaches k with a probability of at most 1 / k, whatever chose them.

    Attributes:
        log: Its logarithm, and `log_most` the largest that this has been after any run.
        nearest: For each run, the number of the nearest earlier one.
    """

    def __init__(self) -> None:
        self.log = self.log_most = 0.0
        self.nearest: list[int] = []
        self._weights = np.append(0.5, np.full(PLANES, 0.5 / PLANES))
        self._counts = np.tile(PRIORS, (1 + PLANES, 1))  # Two rows for each rule.
        self._log_forecast, self._outcomes = 0.0, np.zeros(2)

    def update(self, x: np.ndarray, failed: np.ndarray) -> None:
        """Given all embedded points so far, in their order. Only the new ones cost time."""
        normals, heights = _planes(x.shape[1])
        for row in range(len(self.nearest), min(len(x), MAX_MODEL_RESULTS)):
            first = max(0, row - LOOK_BACK)
            squares = np.square(x[first:row] - x[row]).sum(axis=1)
            self.nearest.append(first + int(squares.argmin()) if row else 0)
            is_beside = row > 0 and failed[self.nearest[-1]]
            self._score(np.append(is_beside, normals @ (x[row] - 0.5) > heights), int(failed[row]))

    def _score(self, sides: np.ndarray, outcome: int) -> None:
        rows = 2 * np.arange(len(sides)) + sides
        same, other = self._counts[rows, outcome], self._counts[rows, 1 - outcome]
        self._counts[rows, outcome] = same + 1
        # The floor keeps a rule that has been wrong for long from slowing down the arithmetic.
        weights = np.maximum(self._weights, 1e-200) * same / (same + other)
        self._weights = weights / weights.sum()
        self._log_forecast += np.log(weights.sum())
        self._outcomes[outcome] += 1
        one_rate = xlogy(self._outcomes, self._outcomes / self._outcomes.sum()).sum()
        self.log = float(self._log_forecast - one_rate)
        self.log_most = max(self.log_most, self.log)


@functools.cache
def _planes(columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Their normals, in one to three inputs or in all, and their heights above the centre."""
    rng, shape = np.random.default_rng(0), (PLANES, columns)
    used = rng.random(shape).argsort(axis=1) < rng.choice([1, 2, 3, columns], (PLANES, 1))
    normals = used * rng.choice([-1, 1], shape) * rng.uniform(0.5, 1.5, shape)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True), rng.uniform(-0.2, 0.6, PLANES)
