"""What a planner is set up with, checked before any run."""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, finite_number, unknown_name, whole_number
from leadline.problem.formats import Format, Rounding, as_written
from leadline.problem.goals import (
    Goal,
    Goals,
    GoalSpec,
    LevelSet,
    Reduction,
    Sensitivity,
    as_goal,
    parts_of,
)
from leadline.problem.inputs import Real
from leadline.problem.space import Point, Space, units_across
from leadline.problem.stopping_rules import Rule
from leadline.strategies.allowed import AllowedSet
from leadline.strategies.base import Strategy
from leadline.strategies.initial import initial_size
from leadline.strategies.levels.grids import candidates_of
from leadline.strategies.reduction.request import CONSTRAINED, Request
from leadline.strategies.registry import as_strategy
from leadline.strategies.sampling.sparse_grid import SparseGridSampler
from leadline.strategies.stopping import LEAST_CROSS_VALIDATED, as_checks
from leadline.surrogates.regressors import (
    GridSurrogate,
    Regressor,
    Training,
    as_surrogate,
    describe,
)
from leadline.surrogates.snapshot import MAX_MODEL_RESULTS, Recipes

MAX_RESULTS = 1_000_000
REFERENCE_POINTS = 2_048
# As shares of an input's range: how far off its node a result is still found to be on a grid, and
# how far off a program may get the node. That is well below any usual tolerance.
ON_NODE, NEAR_NODE = 5e-12, 1e-3


class Settings:
    """The user's choices.

    Attributes:
        reference: Evenly spread allowed points, over which errors are averaged.
        initial: The size of the initial design.
        checks: The stopping rules.
        surrogate: The regressor or grid that models the outputs, or None for the GP.
            `surrogate_name` is its description.
    """

    def __init__(
        self,
        space: Space | Mapping[str, Any],
        goal: GoalSpec = None,
        strategy: Strategy | str = "auto",
        seed: int = 0,
        budget: int | None = None,
        initial: int | str = "auto",
        stop: Rule | Sequence[Rule] | None = None,
        surrogate: Regressor | str = "auto",
        candidates: Any = None,
        noise: float | Mapping[str, float] | None = None,
    ) -> None:
        self.space = space if isinstance(space, Space) else Space(space)
        self.goal = as_goal(goal)
        self.strategy = copy.deepcopy(as_strategy(strategy))
        self.seed = whole_number("seed", seed, least=0)
        self.budget = None if budget is None else whole_number("budget", budget, most=MAX_RESULTS)
        self.initial = initial_size(initial, len(self.space), self.budget)
        self.checks = as_checks(stop, self.space)
        self.surrogate = self._surrogate_for(surrogate)
        stationary = isinstance(surrogate, str) and surrogate == "stationary-gp"
        self.recipes = Recipes(self.goal, stationary, _as_noise(noise))
        self.surrogate_name = None if self.surrogate is None else describe(self.surrogate)
        self._take_points_from(candidates)
        self._parts: list[Settings] = []
        if isinstance(self.goal, Goals):
            self._parts = [self._with_only(each, candidates) for each in self.goal.parts]
        for each in self.parts:
            each._refuse_what_cannot_work()

    @property
    def parts(self) -> list["Settings"]:
        """For each goal, the settings that it would have alone."""
        return self._parts or [self]

    @property
    def goal_outputs(self) -> list[str]:
        """The outputs that the goals name."""
        return [each.output for each in parts_of(self.goal) if each.output]

    @property
    def needs_gp(self) -> bool:
        """Whether the GP must be fitted while the campaign runs."""
        return self.strategy.needs_gp or (self.is_judged and self.surrogate is None)

    @property
    def needs_models(self) -> bool:
        """Whether any model of the outputs must be."""
        return self.needs_gp or bool(self.trainings)

    @property
    def has_grid(self) -> bool:
        """Whether the surrogate is the strategy's own sparse grid."""
        return isinstance(self.surrogate, GridSurrogate)

    @property
    def is_judged(self) -> bool:
        """Whether a goal or a stopping rule can end the campaign."""
        return self.goal is not None or bool(self.checks)

    @property
    def trainings(self) -> dict[str, Training]:
        """The regressors that must be trained while the campaign runs."""
        jobs = {key: Training(each, self.seed) for key, each in self.strategy.regressors.items()}
        # A grid's judge goes by the schedule of these fits, and needs their classifiers.
        analysed = any(isinstance(each, Sensitivity | Reduction) for each in parts_of(self.goal))
        if self.surrogate_name and (self.checks or analysed):
            crossed = any(check.known is None for check in self.checks)
            least = LEAST_CROSS_VALIDATED if crossed else np.inf
            jobs[self.surrogate_name] = Training(self.surrogate, self.seed, least)
        return jobs

    @property
    def most_results(self) -> int:
        """The budget, or else the most that can be handled."""
        return self.budget or self.capacity

    @property
    def capacity(self) -> int:
        """The most results that the models can hold."""
        return MAX_MODEL_RESULTS if self.needs_gp or self.strategy.regressors else MAX_RESULTS

    def refuse_unknown_outputs(self, known: Collection[str]) -> None:
        """Refuse a goal or a noise for another output than these, if any are known."""
        for what, names in (
            ("goal output", self.goal_outputs),
            ("noise output", self.recipes.noise),
        ):
            if known and (unknown := [name for name in names if name and name not in known]):
                raise InputError(unknown_name(what, unknown[0], sorted(known)))
        if isinstance(self.goal, LevelSet) and not self.goal.output and len(known) > 1:
            raise InputError(
                "A level set concerns one output, and there are several: "
                f"{', '.join(sorted(known))}. Name it with output=."
            )

    def written_space(
        self, formats: Mapping[str, Collection[Format]], recorded: Sequence[Point]
    ) -> Space:
        """The space for a program that gets its inputs in these formats.

        Args:
            recorded: A journal's points. They stay as they are, lest they be run again, rounded.
        """
        roundings = {}
        for name, real in self.space.inputs.items():
            if isinstance(real, Real) and self._may_round(name, real, own := formats[name]):
                values = {float(point[name]) for point in recorded}
                roundings[name] = Rounding(
                    real, own, {k for k in values if as_written(k, own) != k}
                )
        return self.space.rounded(roundings)

    def _may_round(self, name: str, real: Real, formats: Collection[Format]) -> bool:
        """A grid's results have to be recorded at its nodes."""
        if not self.strategy.exact_points:
            return True
        unit = np.r_[0, self.reference[:, self.space.names.index(name)], 1]
        values = np.array(real.from_unit(unit))
        written = np.array([as_written(each, formats) for each in values.tolist()])
        shift = np.max(np.abs(written - values) / units_across(real, values))
        if shift > NEAR_NODE:
            raise InputError(
                f"Strategy {self.strategy!r} needs its exact points, and the format of {name} "
                f"moves them by up to {shift:.1%} of the range. Write {{{{{name}}}}}, or use "
                "another strategy, such as 'auto'."
            )
        return shift <= ON_NODE

    def _take_points_from(self, candidates: Any) -> None:
        if isinstance(self.goal, LevelSet):
            candidates = candidates_of(self.goal, self.space, candidates)
        self.allowed = AllowedSet(self.space, candidates)
        rng = np.random.default_rng([self.seed, 1])
        self.reference = self.allowed.sample(REFERENCE_POINTS, rng)

    def _with_only(self, goal: Goal, candidates: Any) -> "Settings":
        part = copy.copy(self)
        part.goal = goal
        if isinstance(goal, LevelSet):
            part._take_points_from(candidates)
        return part

    def _surrogate_for(self, wanted: Regressor | str) -> Regressor | None:
        is_default = isinstance(wanted, str) and wanted == "auto"
        surrogate = None if is_default else as_surrogate(wanted)
        is_grid = isinstance(surrogate, GridSurrogate)
        if isinstance(self.strategy, SparseGridSampler) and (is_default or is_grid):
            return self.strategy.surrogate
        if is_grid:
            raise InputError(
                f"The surrogate {surrogate} needs results on its grid. "
                "Give strategy='sparse-grid', or leave out surrogate."
            )
        return surrogate

    def _refuse_what_cannot_work(self) -> None:
        if inputs := [name for name in self.goal_outputs if name in self.space.names]:
            raise InputError(f"The goal's output {inputs[0]!r} is an input. Name an output.")
        if isinstance(self.strategy, SparseGridSampler):
            self.strategy.refuse_too_large(len(self.space), self.budget)
        if self.surrogate_name and self.strategy.needs_gp:
            raise InputError(
                f"Strategy {self.strategy!r} needs the GP, so it cannot work with the surrogate "
                f"{self.surrogate_name}. Leave out surrogate, or use a strategy that needs no GP, "
                "such as 'lola-voronoi', 'qbc' or 'sobol'."
            )
        if self.strategy.needs_level and not isinstance(self.goal, LevelSet):
            raise InputError(
                f"Strategy {self.strategy!r} looks for a threshold. "
                "Give goal=LevelSet(threshold), or use another strategy, such as 'auto'."
            )
        if self.surrogate_name and self.goal and not self.has_grid:
            raise InputError(
                "The goal rests on the GP's calibrated error, which says nothing about "
                f"{self.surrogate_name}. Leave out surrogate, or replace the goal by a stopping "
                "rule such as stop=CrossValidated(0.05) or stop=HoldOut(data, r2=0.99)."
            )
        if self.surrogate_name and self.recipes.noise:
            raise InputError(f"noise is for the GP, not for {self.surrogate_name}. Leave it out.")
        if isinstance(self.goal, Sensitivity | Reduction):
            self._refuse_what_cannot_be_analysed(self.goal)
        if self.most_results > self.capacity:
            raise InputError(
                f"A budget of {self.budget:,} is above the {MAX_MODEL_RESULTS:,} results that the "
                "GP can hold, or a committee. Lower it, or use strategy 'sobol' with no goal and "
                "no stopping rule."
            )
        restricted = (
            self.space.constraint or self.allowed.candidates or not self.space.is_continuous
        )
        if self.strategy.exact_points and restricted:
            raise InputError(
                f"Strategy {self.strategy!r} needs its exact points, so it cannot work with a "
                "constraint or with integer or choice inputs, nor with candidates. "
                "Use another, such as 'auto'."
            )

    def _refuse_what_cannot_be_analysed(self, goal: Sensitivity | Reduction) -> None:
        name = type(goal).__name__
        if self.space.constraint:
            raise InputError(f"The goal {name} cannot be reached: {CONSTRAINED}.")
        if self.allowed.candidates:
            raise InputError(
                f"The goal {name} concerns the whole space, which runs at candidates cannot cover. "
                "Leave out candidates, or leave out the goal and analyse the result afterwards."
            )
        if isinstance(goal, Reduction):
            Request(goal.method).check(self.space)


def _as_noise(noise: float | Mapping[str, float] | None) -> dict[str, float]:
    given = {} if noise is None else noise if isinstance(noise, Mapping) else {"": noise}
    stated = {str(name): finite_number("noise", each) for name, each in given.items()}
    if min(stated.values(), default=0) < 0:
        raise InputError(f"noise is a standard deviation, and cannot be negative: {noise!r}.")
    return stated
