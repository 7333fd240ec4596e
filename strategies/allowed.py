"""Drawing points that satisfy the constraint, however few they are."""

import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import qmc

from leadline.problem.errors import InputError, mistakes_in
from leadline.problem.formats import Format
from leadline.problem.space import Point, Space
from leadline.problem.tables.reading import Reading
from leadline.strategies.candidates import Candidates

MAX_LISTED_POINTS = 100_000
MAX_DRAWS = 2**16
MAX_FIRST_DRAWS = 2**20
BLOCK = 2**11


class AllowedSet:
    """The allowed part of a space.

    Args:
        candidates: A table of points, outside which nothing is allowed.

    Attributes:
        listed: Every allowed point, if they are candidates or few enough to list.
        share: How much of the box the constraint allows, going by the last even sample.
    """

    def __init__(self, space: Space, candidates: Any = None) -> None:
        self.space = space
        self.listed: np.ndarray | None = None
        self.share = 1.0
        self._known = np.empty((0, len(space)))
        if candidates is not None and space.roundings:
            candidates = _as_written(candidates, space)
        self.candidates = None if candidates is None else Candidates(space, candidates)
        if self.candidates:
            self.listed = self.candidates.x
        elif space.size <= MAX_LISTED_POINTS:
            axes = [(np.arange(each.size) + 0.5) / each.size for each in space.inputs.values()]
            points = np.array(list(itertools.product(*axes)))
            self.listed = points[space.allows(points)]
            self._refuse_if_empty(self.listed, len(points))

    @property
    def size(self) -> float:
        """The number of allowed points, or a bound on it."""
        if self.listed is not None:
            return len(self.listed)
        # Formats such as .2f leave only so many values, which a campaign can use up.
        roundings = self.space.roundings.values()
        is_finite = roundings and all(Format() not in each.formats for each in roundings)
        return sys.float_info.max if is_finite else self.space.size

    def contains(self, x: np.ndarray) -> np.ndarray:
        return self.candidates.contains(x) if self.candidates else self.space.allows(x)

    def snap(self, x: np.ndarray) -> np.ndarray:
        """As `Space.snap`, and then on to the nearest candidate, or point that can be written."""
        x = self.space.snap(x)
        if self.candidates:
            return self.candidates.x[self.candidates.nearest(x)]
        return self.space.encode(self.space.decode(x)) if self.space.roundings else x

    def decode(self, x: np.ndarray) -> list[Point]:
        """As `Space.decode`, but a candidate has exactly the values that it was given with."""
        if self.candidates:
            return self.candidates.points(self.candidates.nearest(x))
        return self.space.decode(x)

    def pick(
        self, count: int, rng: np.random.Generator, wanted: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`count` random `listed` points for which `wanted` holds, or all that there are."""
        tried = count
        while True:
            points = self.sample(tried, rng)
            found = points[wanted(points)]
            if len(found) >= count or tried >= self.size:
                return found[:count]
            tried *= 4

    def sample(self, count: int, rng: np.random.Generator, overshoot: float = 0) -> np.ndarray:
        """Up to `count` evenly spread points.

        With `overshoot` they come from a box wider by that share on each side, and those that fall
        outside land on the faces, edges and corners.
        """
        if self.listed is not None:
            return rng.choice(self.listed, min(count, len(self.listed)), replace=False)
        sobol = qmc.Sobol(len(self.space), rng=rng)
        found = self._known[:0]
        while len(found) < count and sobol.num_generated < self._patience(found):
            points = self.space.snap((1 + 2 * overshoot) * sobol.random(BLOCK) - overshoot)
            found = np.vstack([found, points[self.space.allows(points)]])
        if not overshoot:
            self.share = max(1, len(found)) / sobol.num_generated
        if len(found) < count:
            seeds = np.vstack([found, self._known])
            self._refuse_if_empty(seeds, sobol.num_generated)
            found = self._walk(seeds[np.arange(count) % len(seeds)], rng)
        self._known = found[:count]
        return self._known

    def _patience(self, found: np.ndarray) -> int:
        return MAX_DRAWS if len(found) or len(self._known) else MAX_FIRST_DRAWS

    def _walk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Spread points over a thin set by differential-evolution moves (ter Braak 2006)."""
        for _ in range(30):
            step = rng.permutation(points) - rng.permutation(points)
            step *= 10 ** rng.uniform(-2, 0, (len(points), 1))
            step += rng.normal(size=points.shape) * 10 ** rng.uniform(-5, -1, (len(points), 1))
            inside = np.all(np.abs(points + step - 0.5) <= 0.5, axis=1)
            moved = self.space.snap(points + step)
            points = np.where((inside & self.space.allows(moved))[:, None], moved, points)
        return points

    @staticmethod
    def _refuse_if_empty(points: np.ndarray, tried: int) -> None:
        if not len(points):
            raise InputError(
                f"The constraint allows none of {tried:,} points tried. It must be true where a "
                "run is allowed. For an equality, drop one input and compute it in the oracle."
            )


def _as_written(candidates: Any, space: Space) -> dict[str, np.ndarray]:
    with mistakes_in("candidates"):
        columns = Reading(candidates, space).all_inputs()
    return columns | {
        name: np.array(list(map(rounding, columns[name].tolist())))
        for name, rounding in space.roundings.items()
    }
