"""Strategies whose points do not depend on the results."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import qmc

from leadline.problem.errors import whole_number
from leadline.strategies.base import Situation, Strategy

BLOCK = 256
# After this many rejected points, the planner's own search does better.
PATIENCE = 20_000
# Each try among candidates costs a search for the nearest.
PATIENCE_AMONG_CANDIDATES = 512
MAX_OPTIMISED_ENTRIES = 1_000


class Sequence(Strategy):
    """Walks through a sequence that is fixed by the seed.

    A resumed campaign skips the points that it already has, and so carries on where it stopped.
    """

    adaptive = False
    _blocks: Iterator[np.ndarray] | None = None
    _ahead = np.empty((0, 0))

    @abstractmethod
    def blocks(self, situation: Situation, first_count: int) -> Iterator[np.ndarray]:
        """Yield the sequence without end, in (k, d) blocks."""

    def propose(self, situation: Situation, count: int) -> np.ndarray:
        self._blocks = self._blocks or self.blocks(situation, count)
        allowed = situation.allowed
        most = PATIENCE_AMONG_CANDIDATES if allowed.candidates else PATIENCE
        tried, patience = 0, min(most, 4 * situation.space.size)
        while tried < patience + 2 * len(situation.observations):
            if not len(self._ahead):
                self._ahead = next(self._blocks)
            window = allowed.snap(self._ahead[: max(count, tried)])
            rows = np.flatnonzero(situation.admissible(window))[:count]
            self._ahead = self._ahead[rows[-1] + 1 if len(rows) else len(window) :]
            if len(rows):
                return window[rows]
            tried += len(window)
        return self._ahead[:0]

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts afresh, as after a resume."""
        return {k: v for k, v in vars(self).items() if k not in ("_blocks", "_ahead")}


class Random(Sequence):
    """Independent uniform points, or candidates with equal chances."""

    def blocks(self, situation: Situation, first_count: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(situation.seed)
        while candidates := situation.allowed.candidates:
            yield rng.choice(candidates.x, BLOCK)
        while True:
            yield rng.random((BLOCK, len(situation.space)))


class Sobol(Sequence):
    """A scrambled Sobol sequence (Sobol 1967; Owen 1998)."""

    def blocks(self, situation: Situation, first_count: int) -> Iterator[np.ndarray]:
        sobol = qmc.Sobol(len(situation.space), rng=situation.seed)
        while True:
            yield sobol.random(BLOCK)


class LatinHypercube(Sequence):
    """One Latin hypercube after another (McKay, Beckman and Conover 1979).

    Args:
        size: Points in each. By default the budget; without one, the first batch asked for, or ten
            per input if points are asked for singly.
    """

    def __init__(self, size: int | None = None) -> None:
        self.size = None if size is None else whole_number("size", size)

    def blocks(self, situation: Situation, first_count: int) -> Iterator[np.ndarray]:
        dimensions = len(situation.space)
        size = (
            self.size or situation.budget or (first_count if first_count > 1 else 10 * dimensions)
        )
        small = size * dimensions <= MAX_OPTIMISED_ENTRIES
        rng = np.random.default_rng(situation.seed)
        optimisation = "random-cd" if small else None
        yield qmc.LatinHypercube(dimensions, optimization=optimisation, rng=rng).random(size)
        while True:
            yield qmc.LatinHypercube(dimensions, rng=rng).random(size)
