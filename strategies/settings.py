"""What a planner is set up with, checked before any run."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, whole_number
from leadline.problem.goals import Goal
from leadline.problem.inputs import Real
from leadline.problem.space import Space
from leadline.strategies.allowed import AllowedSet
from leadline.strategies.base import Strategy
from leadline.strategies.registry import as_strategy
from leadline.surrogates.snapshot import MAX_MODEL_RESULTS

MAX_RESULTS = 1_000_000
REFERENCE_POINTS = 2_048


class Settings:
    """The user's choices.

    Attributes:
        reference: Evenly spread allowed points, over which errors are averaged.
        initial: The size of the initial design.
    """

    def __init__(
        self,
        space: Space | Mapping[str, Any],
        goal: Goal | None = None,
        strategy: Strategy | str = "auto",
        seed: int = 0,
        budget: int | None = None,
    ) -> None:
        if not isinstance(goal, Goal | None):
            raise InputError(f"goal must be a goal such as Accuracy(0.02), or None, not {goal!r}.")
        self.space = space if isinstance(space, Space) else Space(space)
        self.goal = goal
        self.strategy = copy.deepcopy(as_strategy(strategy))
        self.seed = whole_number("seed", seed, least=0)
        self.budget = None if budget is None else whole_number("budget", budget, most=MAX_RESULTS)
        self.initial = max(8, 2 * len(self.space) + 2)
        self._refuse_what_cannot_work()
        self.allowed = AllowedSet(self.space)
        self.reference = self.allowed.sample(
            REFERENCE_POINTS, np.random.default_rng([self.seed, 1])
        )

    @property
    def needs_gp(self) -> bool:
        """Whether the outputs must be modelled while the campaign runs."""
        return self.strategy.needs_gp or self.goal is not None

    @property
    def most_results(self) -> int:
        """The budget, or else the most that can be handled."""
        return self.budget or (MAX_MODEL_RESULTS if self.needs_gp else MAX_RESULTS)

    def _refuse_what_cannot_work(self) -> None:
        if self.needs_gp and self.most_results > MAX_MODEL_RESULTS:
            raise InputError(
                f"A budget of {self.budget:,} is above the {MAX_MODEL_RESULTS:,} results that the "
                "GP can hold. Lower it, or use strategy 'sobol' with no goal."
            )
        continuous = all(isinstance(each, Real) for each in self.space.inputs.values())
        if self.strategy.exact_points and (self.space.constraint or not continuous):
            raise InputError(
                f"Strategy {self.strategy!r} needs its exact points, so it cannot work with a "
                "constraint or with integer or choice inputs. Use another, such as 'auto'."
            )
