"""Weighted points for averaging over the space, with many of them where the campaign is at work.

Errors concentrate on fronts and peaks far thinner than the gaps of an even sample. Recent results
mark such places, so a share of the points is drawn near them, and weighted down to match.
"""

import numpy as np
from scipy.spatial.distance import cdist

from leadline.problem.inputs import Choice, Real
from leadline.problem.space import Space
from leadline.strategies.allowed import AllowedSet

RECENT_SHARE = 1 / 6
LEAST_RECENT, MOST_RECENT = 16, 256
# A result's box reaches to this nearest neighbour.
NEIGHBOUR = 4


def refined(
    even: np.ndarray, count: int, results: np.ndarray, allowed: AllowedSet, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`even` and up to `count` points near the latest `results`, with weights that sum to one."""
    if allowed.listed is not None or len(results) <= NEIGHBOUR:
        return even, np.full(len(even), 1 / len(even))
    low, high = _boxes(results, allowed.space)
    box = np.arange(count) % len(low)
    near = allowed.space.snap(rng.uniform(low[box], high[box]))
    points = np.vstack([even, near[allowed.space.allows(near)]])
    # The balance heuristic (Veach and Guibas 1995): one over the density of all draws together.
    density = np.full(len(points), len(even) / allowed.share)
    for start, end, draws in zip(low, high, np.bincount(box, minlength=len(low)), strict=True):
        inside = np.all((start <= points) & (points <= end), axis=1)
        density[inside] += draws / max(np.prod(end - start), 1e-200)
    return points, 1 / density / np.sum(1 / density)


def _boxes(results: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray]:
    recent = results[-int(np.clip(RECENT_SHARE * len(results), LEAST_RECENT, MOST_RECENT)) :]
    distances = cdist(recent, results[-20 * MOST_RECENT :], "chebyshev")
    reach = np.partition(distances, NEIGHBOUR, axis=1)[:, NEIGHBOUR, None].clip(min=1e-9)
    low, high = (recent - reach).clip(0, 1), (recent + reach).clip(0, 1)
    for k, each in enumerate(space.inputs.values()):
        if not isinstance(each, Real):  # Whole cells, so that rounding keeps a point in its box.
            first, last = (recent, recent) if isinstance(each, Choice) else (low, high)
            low[:, k], high[:, k] = (
                np.floor(first[:, k] * each.size) / each.size,
                np.ceil(last[:, k] * each.size) / each.size,
            )
    return low, high
