"""How much weight exploration gets beside exploitation, from one point to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from leadline.problem.errors import InputError, whole_number
from leadline.strategies.base import Situation
from leadline.strategies.options import as_cycle, one_of, share

Item = TypeVar("Item")

DECAY_POINTS_PER_INPUT = 50


def position(situation: Situation) -> int:
    """How many points come before the next one. A resume or a withdrawal cannot falsify this."""
    return len(situation.observations) + len(situation.pending)


def in_turn(cycle: Sequence[Item], situation: Situation) -> Item:
    """The item of a cycle that belongs to the next point."""
    return cycle[position(situation) % len(cycle)]


class Schedule(ABC):
    """A rule for the weight of exploration. Exploitation gets the rest."""

    @abstractmethod
    def weight(self, situation: Situation) -> float:
        """The weight for the next point, from 0 to 1."""

    def blend(self, situation: Situation, explore: np.ndarray, exploit: np.ndarray) -> np.ndarray:
        """The weighted sum of two scores that are on the same scale."""
        weight = self.weight(situation)
        return weight * explore + (1 - weight) * exploit


@dataclass
class Constant(Schedule):
    """The same weight for every point (Crombecq et al. 2011)."""

    value: float = 0.5

    def __post_init__(self) -> None:
        self.value = share("The weight of exploration", self.value)

    def weight(self, situation: Situation) -> float:
        return self.value


@dataclass
class EpsilonGreedy(Schedule):
    """Only exploration with probability `epsilon`, else only exploitation (Singh et al. 2013)."""

    epsilon: float = 0.25

    def __post_init__(self) -> None:
        self.epsilon = share("epsilon", self.epsilon)

    def weight(self, situation: Situation) -> float:
        # One draw per position, so that a proposal's replacement is of the same kind.
        draw = np.random.default_rng([situation.seed, 3, position(situation)]).random()
        return float(draw < self.epsilon)


@dataclass
class Decaying(Schedule):
    """A weight that falls in equal steps from `start` to `end` (Singh et al. 2013).

    Args:
        over: The number of points after which it stays at `end`. By default the budget; without
            one, fifty per input.
    """

    start: float = 1.0
    end: float = 0.0
    over: int | None = None

    def __post_init__(self) -> None:
        self.start, self.end = share("start", self.start), share("end", self.end)
        self.over = None if self.over is None else whole_number("over", self.over)
        if self.end > self.start:
            raise InputError(f"end ({self.end}) must not be above start ({self.start}). Swap them.")

    def weight(self, situation: Situation) -> float:
        over = self.over or situation.budget or DECAY_POINTS_PER_INPUT * len(situation.space)
        return self.start + (self.end - self.start) * min(1, position(situation) / over)


@dataclass
class Cyclic(Schedule):
    """The `weights` one after another, again and again (Liu et al. 2016)."""

    weights: Sequence[float] = (1.0, 0.5, 0.25, 0.0)

    def __post_init__(self) -> None:
        self.weights = as_cycle("weights", self.weights, share)

    def weight(self, situation: Situation) -> float:
        return in_turn(self.weights, situation)


SCHEDULES: dict[str, Callable[[], Schedule]] = {
    "constant": Constant,
    "epsilon-greedy": EpsilonGreedy,
    "decaying": Decaying,
    "cyclic": Cyclic,
}


def as_schedule(exploration: Schedule | str | float) -> Schedule:
    """The schedule itself, a new one of that name, or a constant one of that weight."""
    if isinstance(exploration, Schedule):
        return exploration
    if isinstance(exploration, str):
        return SCHEDULES[one_of("exploration schedule", exploration, SCHEDULES)]()
    return Constant(exploration)
