"""What a strategy is, and what it gets to see."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from leadline.problem.goals import Goal
from leadline.problem.observations import Observations
from leadline.problem.space import Space
from leadline.strategies.allowed import AllowedSet
from leadline.strategies.levels.assessment import Assessment
from leadline.strategies.survey import Survey
from leadline.surrogates.regressors import Regressor, Trained, describe


@dataclass(frozen=True)
class Situation:
    """The campaign as it stands. All points are rows of unit coordinates.

    Attributes:
        outputs: The names of the outputs that the goal concerns.
        pending: (p, d) points that were proposed and have no result yet.
        rng: A generator that never repeats itself, even across a resume.
        admissible: Says which of some points are new, allowed and not expected to fail.
        survey: Returns the candidate points, with the models' view of them.
        allowed: Draws allowed points, and moves others onto the user's candidates.
        trained: The latest copies of `Strategy.regressors`, by key and then by output.
        assessment: For a `LevelSet` goal, returns how the labels of the survey's candidates stand.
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
    allowed: AllowedSet
    trained: Mapping[str, dict[str, Trained]]
    assessment: Callable[[], Assessment]


class Strategy(ABC):
    """A rule for choosing points. Each campaign works on its own copy, which may keep state.

    Attributes:
        adaptive: It looks at results, so an initial design comes first.
        needs_gp: It reads `Survey.outlooks`, and is only asked once they exist.
        needs_level: It only works with a `LevelSet` goal.
        exact_points: Its points must not be rounded, filtered or replaced by others.
        repeats: It may ask for a point that was already evaluated.
        regressors: scikit-learn regressors, under keys of its choosing, that are trained for it
            in the background. It is only asked once they are in `Situation.trained`.
    """

    adaptive = True
    needs_gp = False
    needs_level = False
    exact_points = False
    repeats = False
    regressors: Mapping[str, Regressor] = {}

    @abstractmethod
    def propose(self, situation: Situation, count: int) -> np.ndarray:
        """Return up to `count` points as (k, d).

        The planner drops those that are not admissible, makes the others pending, and asks again
        for the rest.
        """

    @property
    def is_finite(self) -> bool:
        """Whether it has a fixed set of points, after which the campaign ends."""
        return self.exact_points and not self.adaptive

    def __repr__(self) -> str:
        """The class, with each argument that is kept in an attribute of the same name."""
        names = [name for name in inspect.signature(type(self)).parameters if hasattr(self, name)]
        options = ", ".join(f"{name}={describe(getattr(self, name))}" for name in names)
        return f"{type(self).__name__}({options})"


class ScoringStrategy(Strategy):
    """Takes the candidate with the highest score, one at a time."""

    @abstractmethod
    def score(self, situation: Situation, survey: Survey) -> np.ndarray:
        """Return one number for each row of `survey.candidates`."""

    def propose(self, situation: Situation, count: int) -> np.ndarray:
        survey = situation.survey()
        return survey.best(self.score(situation, survey))
