"""Judging an `Accuracy` goal where the surrogate is a sparse grid."""

import dataclasses

import numpy as np

from leadline.problem.goals import Accuracy
from leadline.problem.verdict import Verdict
from leadline.strategies.confirmation import (
    REACHES_ZERO,
    SAFETY,
    fewest_values,
    reached_unless_waiting,
)
from leadline.strategies.measures import root_mean_square
from leadline.strategies.models import Models
from leadline.strategies.sampling.sparse_grid import (
    RELEARN_GROWTH,
    SparseGridSampler,
    describe_untested,
)
from leadline.strategies.settings import Settings
from leadline.strategies.shortfall import describe_constants, describe_excess
from leadline.surrogates.sparse.contributions import spread_of
from leadline.surrogates.sparse.model import GridModel
from leadline.surrogates.transforms import transforms_for

# The mean square at the check points is raised by this many of its standard errors.
STANDARD_ERRORS = 2
# The bound has to hold for this many more results. The error of a growing grid can pause and rise
# again, so there it is also for this share more, unless it is below the limit by the last factor.
CONFIRMING, CONFIRMING_SHARE, FAR_BELOW = 20, 0.3, 10


class GridJudge:
    """Stands where an `AccuracyJudge` does, in a campaign that its sparse grid models.

    Surpluses can all be small by chance, so no goal is reached without check points, which the grid
    never interpolates. The estimate must then stay within the limit while more results come in.
    """

    def __init__(self, settings: Settings, models: Models, past: Verdict) -> None:
        assert isinstance(settings.strategy, SparseGridSampler)
        self._seed, self._grids = settings.seed, settings.strategy.surrogate.grids
        self._grid_size = settings.strategy.size(len(settings.space))
        self._budget = settings.most_results
        self._goal = settings.goal if isinstance(settings.goal, Accuracy) else None
        self._observations, self._since = models.observations, past.since
        self._judged: tuple[tuple[str, ...], Verdict] = ((), Verdict(0))

    def forget_models(self) -> None:
        """The grid depends on no fit."""

    def verdict(self, outputs: tuple[str, ...]) -> Verdict:
        count, (names, last) = len(self._observations), self._judged
        # Without a goal, the only verdict asked for is the last.
        is_recent = count < min(RELEARN_GROWTH * last.count, self._grid_size, self._budget)
        may_wait = self._goal and is_recent and not last.reached
        if names != outputs or not (count == last.count or may_wait):
            self._judged = outputs, self._judge(outputs)
        return dataclasses.replace(self._judged[1], count=count)

    def _judge(self, outputs: tuple[str, ...]) -> Verdict:
        observations, goal = self._observations, self._goal
        errors, bounds, obstacle, constants, spreads = {}, [0.0], "", [], {}
        for name in outputs:
            model = GridModel(observations, name, self._seed, self._grids)
            if transforms_for(model.y)["linear"].is_constant:
                constants.append(name)
            elif goal and goal.relative and model.y.min() <= 0 <= model.y.max():
                obstacle = REACHES_ZERO.format(name)
            else:
                errors[name], bound = self._error_of(model, observations.values(name)[model.checks])
                bounds.append(bound)
                sizes = {"rmse": 1, "nrmse": model.spread, "relative": np.median(np.abs(model.y))}
                spreads[name] = sizes[goal.measure if goal else "nrmse"]
                obstacle = describe_untested(len(model.checks)) or obstacle
        verdict = Verdict(len(observations), errors=errors)
        if goal is None or not outputs:
            return verdict
        constant = describe_constants(constants, are_all=len(constants) == len(outputs))
        obstacle = obstacle or ("" if errors else constant)
        if obstacle or SAFETY * max(bounds) > goal.limit:
            self._since = None
            if not obstacle:
                worst = max(errors, key=errors.__getitem__)
                error, values = errors[worst], observations.values(worst)
                obstacle = describe_excess(
                    worst, error / goal.limit, values, error * spreads[worst]
                )
            return dataclasses.replace(verdict, note=obstacle)
        verdict = dataclasses.replace(verdict, note=constant)
        present = fewest_values(observations, errors)
        self._since = self._since or present
        is_settled = self._grid_size < np.inf or FAR_BELOW * max(bounds) <= goal.limit
        confirming = max(CONFIRMING, 0 if is_settled else round(CONFIRMING_SHARE * self._since))
        return reached_unless_waiting(verdict, self._since, self._since + confirming - present)

    def _error_of(self, model: GridModel, actual: np.ndarray) -> tuple[float, float]:
        """The estimate in the goal's measure, and a bound that allows for the checks' luck."""
        measure = self._goal.measure if self._goal else "nrmse"
        scale: float | np.ndarray = 1.0
        if measure == "relative":
            scale = np.abs(actual if len(actual) else model.y)
        elif measure == "nrmse":
            # Grid points crowd the boundary, so their spread may overstate that of the output.
            scale = min(model.spread, spread_of(actual) if len(actual) > 1 else np.inf)
        expected = root_mean_square(model.surplus_error / np.atleast_1d(scale))
        if not len(actual):
            return expected, np.inf
        misses = model.oversight * model.misses / scale
        checked = root_mean_square(misses)
        luck = np.std((misses / (checked or 1)) ** 2) / np.sqrt(len(misses))
        return max(expected, checked), max(expected, checked * np.sqrt(1 + STANDARD_ERRORS * luck))
