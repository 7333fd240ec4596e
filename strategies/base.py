"""What a strategy is, and what it gets to see."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leadline.problem.goals import Goal
from leadline.problem.observations import Observations
from leadline.problem.space import Space
from leadline.strategies.survey import Survey


@dataclass(frozen=True)
class Situation:
    """The campaign as it stands. All points are rows of unit coordinates.

    Attributes:
        outputs: The names of the outputs that the goal concerns.
        pending: (p, d) points that were proposed and have no result yet.
        rng: A generator that never repeats itself, even across a resume.
        admissible: Says which of some points are new, allowed and not expected to fail.
        survey: Returns the candidate points, with the models' view of them.
    """

    space: Space
    goal: Goal | None
    budget: int | None
    seed: int
    observations: Observations
    outputs: tuple[str, ...]
    pending: np.ndarray
    rng: np.random.Generator
    admissible: Callable[[np.ndarray], np.ndarray]
    survey: Callable[[], Survey]


class Strategy(ABC):
    """A rule for choosing points. Each campaign works on its own copy, which may keep state.

    Attributes:
        adaptive: It looks at results, so an initial design comes first.
        needs_gp: It reads `Survey.outlooks`, and is only asked once they exist.
        exact_points: Its points must not be rounded, filtered or replaced by others.
        repeats: It may ask for a point that was already evaluated.
    """

    adaptive = True
    needs_gp = False
    exact_points = False
    repeats = False

    @abstractmethod
    def propose(self, situation: Situation, count: int) -> np.ndarray:
        """Return up to `count` points as (k, d).

        The planner drops those that are not admissible, makes the others pending, and asks again
        for the rest.
        """

    def __repr__(self) -> str:
        return type(self).__name__


class ScoringStrategy(Strategy):
    """Takes the candidate with the highest score, one at a time."""

    @abstractmethod
    def score(self, situation: Situation, survey: Survey) -> np.ndarray:
        """Return one number for each row of `survey.candidates`."""

    def propose(self, situation: Situation, count: int) -> np.ndarray:
        survey = situation.survey()
        return survey.best(self.score(situation, survey))
