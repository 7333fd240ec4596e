"""The probabilities, labels and bounds of probabilistic level-set estimation.

After Ishibashi, Matsui, Kutsukake and Hino 2025 (arXiv 2503.20272), and Hino's note on it.
"""

import functools
import math

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

LABELS = np.array(["above", "below", "margin"])
# The authors' number of repeats at one point, after which noise should no longer hide its side.
REPEATS = 5
# Beyond this many deviations, even a million heavy tails add up to nothing.
FAR = 80


class Probabilities:
    """Where values with this `mean` and `deviation` lie. Small tails keep their relative accuracy.

    Args:
        levels: The margin's lower end, the threshold, and the margin's upper end.
        freedom: The degrees of freedom of each value's Student's t. By default it is normal.

    Attributes:
        above, below, within: The probabilities of each side of the threshold, and of the margin.
        outside: `1 - within`.
    """

    def __init__(
        self,
        mean: np.ndarray,
        deviation: np.ndarray,
        levels: np.ndarray,
        freedom: np.ndarray | None = None,
    ) -> None:
        (under, over_low), (self.below, self.above), (under_high, over) = (
            _sides(level, mean, deviation, freedom) for level in levels
        )
        self.outside = under + over
        self.within = np.where(mean > levels[1], under_high - under, over_low - over)

    @functools.cached_property
    def _mistakes(self) -> np.ndarray:
        """(3, m) the probability that each of the `LABELS` would be wrong."""
        return np.stack([self.below, self.above, self.outside])

    @property
    def labels(self) -> np.ndarray:
        return LABELS[self._mistakes.argmin(axis=0)]

    @property
    def risk(self) -> np.ndarray:
        """The note's r: the probability that the label is wrong, and the acquisition."""
        return self._mistakes.min(axis=0)

    @property
    def epsilon(self) -> np.ndarray:
        """Theorem 4.1's bound on how far the side, as 0 or 1, is from its expectation."""
        return np.maximum(np.minimum(self.above, self.below), self.within)

    @property
    def eta(self) -> np.ndarray:
        """Theorem 4.1's claim that a value is within the margin."""
        return self._mistakes.argmin(axis=0) == 2


def _sides(
    level: float, mean: np.ndarray, deviation: np.ndarray, freedom: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities of being at or below a level, and of being above it."""
    gap, tail = np.abs(mean - level), np.zeros(len(mean))
    near = gap < FAR * deviation
    z = -gap[near] / deviation[near]
    tail[near] = ndtr(z) if freedom is None else stdtr(freedom[near], z)
    return np.where(mean > level, tail, 1 - tail), np.where(mean > level, 1 - tail, tail)


def confidence_of(total_risk: float) -> float:
    """The union bound on the probability that every label is right."""
    return max(0.0, 1 - total_risk)


def noise_margin(noise: float, prior: float, confidence: float, candidates: int) -> float:
    """The authors' half width, from the variances of the noise and of the GP's prior."""
    left = noise * prior / (noise + REPEATS * prior)
    return math.sqrt(left) * float(-ndtri((1 - confidence) / (2 * candidates)))


def score_bounds(labels: np.ndarray, trusted: np.ndarray | bool = True) -> dict[str, float]:
    """Lower bounds that hold if the `trusted` labels are right, whichever side the others are on.

    A label that is not trusted counts like the margin.
    """
    labels = np.where(trusted | (labels == "failed"), labels, "margin")
    above, below, margin = (int(np.sum(labels == each)) for each in LABELS)

    def share(right: int) -> float:
        return right / (right + margin) if margin else 1.0

    return {
        "f_score": share(2 * above),
        "precision": share(above),
        "recall": share(above),
        "specificity": share(below),
        "accuracy": share(above + below),
    }
