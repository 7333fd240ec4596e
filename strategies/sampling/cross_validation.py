"""Strategies that go where leaving out a result changes the GP's predictions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.errors import positive_number
from leadline.strategies.base import ScoringStrategy, Situation
from leadline.strategies.memo import Memo
from leadline.strategies.options import as_cycle, not_negative, one_of
from leadline.strategies.sampling.spacing import SpacedStrategy, by_largest
from leadline.strategies.schedules import Schedule, in_turn, position
from leadline.strategies.survey import Survey

if TYPE_CHECKING:
    from leadline.surrogates.gp import GaussianProcess
    from leadline.surrogates.influence import ErrorModel, Influence
    from leadline.surrogates.outlook import Outlook

ESTIMATES = ("relative", "absolute", "jackknife")


def leave_one_out_errors(
    model: "GaussianProcess", values: np.ndarray, floor: float | None = None
) -> np.ndarray:
    """How far each of the model's `values` is from its prediction by the others.

    With a `floor`, errors are relative to the value, or to that share of the values' standard
    deviation where the value is smaller.
    """
    y = values[model.transform.covers(values)][: model.posterior.observed]
    errors = np.abs(y - model.leave_one_out())
    if floor is None:
        return errors
    size = np.abs(y).max()
    return errors / np.maximum(np.abs(y), floor * size * (y / size).std())


class CrossValidation(SpacedStrategy):
    """The point of largest estimated error that keeps its distance (Aute et al. 2013).

    Args:
        estimate: "relative" or "absolute" for a GP of those leave-one-out errors, or "jackknife"
            for the spread of the leave-one-out predictions (Jin, Chen and Sudjianto 2002).
        floor: Relative errors divide by no less than this share of the output's standard deviation.
    """

    needs_gp = True

    def __init__(
        self,
        estimate: str = "relative",
        spacing: str | None = "mean",
        exploration: Schedule | str | float = 0.0,
        floor: float = 0.5,
    ) -> None:
        super().__init__(spacing, exploration)
        self.estimate = one_of("estimate", estimate, ESTIMATES)
        self.floor = positive_number("floor", floor)
        self._influences: Memo[dict[str, Influence]] = Memo()
        self._error_models: Memo[dict[str, ErrorModel]] = Memo()

    def exploitation(self, situation: Situation, survey: Survey) -> np.ndarray:
        estimate = self._jackknife if self.estimate == "jackknife" else self._modelled_error
        total = np.zeros(len(survey.candidates))
        for name, outlook in _varying_outlooks(survey).items():
            total += by_largest(estimate(situation, survey, name, outlook) * survey.chance(name))
        return total

    def _jackknife(
        self, situation: Situation, survey: Survey, name: str, outlook: "Outlook"
    ) -> np.ndarray:
        from leadline.surrogates.influence import Influence

        influences = self._influences.of(survey, dict)
        if name not in influences:
            influences[name] = Influence(outlook.model.posterior, survey.embedded)
        return influences[name].jackknife() * outlook.transform.slope(outlook.mean)

    def _modelled_error(
        self, situation: Situation, survey: Survey, name: str, outlook: "Outlook"
    ) -> np.ndarray:
        from leadline.surrogates.influence import ErrorModel

        floor = self.floor if self.estimate == "relative" else None
        values = situation.observations.values(name)
        errors = by_largest(leave_one_out_errors(outlook.model, values, floor))
        models = self._error_models.of(survey, dict)
        if name not in models:
            models[name] = ErrorModel(outlook.model, errors, survey.embedded)
        return models[name].predict(errors).clip(0)


class AdaptiveMaximumEntropy(ScoringStrategy):
    """Maximum entropy, with correlations shortened where errors are large (Liu et al. 2016).

    Args:
        exponents: One for each point in turn. At 0 the errors play no part; at 100 only the
            largest does.
    """

    needs_gp = True

    def __init__(self, exponents: Sequence[float] = (0, 0.5, 1, 100)) -> None:
        self.exponents = as_cycle("exponents", exponents, not_negative)

    def score(self, situation: Situation, survey: Survey) -> np.ndarray:
        from leadline.surrogates.entropy import adjusted_variance

        exponent = in_turn(self.exponents, situation)
        pending = situation.space.embed(situation.pending)
        total = np.zeros(len(survey.candidates))
        outlooks = list(_varying_outlooks(survey, pending=not exponent).items())
        if exponent and outlooks:
            # Each output would need a factorisation of its own, so they take one cycle in turn.
            outlooks = [outlooks[position(situation) // len(self.exponents) % len(outlooks)]]
        for name, outlook in outlooks:
            errors = leave_one_out_errors(outlook.model, situation.observations.values(name))
            # A bordered determinant is the old one times the variance left at the new point.
            if exponent:
                factors = by_largest(errors) ** exponent
                variance = adjusted_variance(outlook.model, factors, pending, survey.embedded)
            else:
                variance = outlook.variance
            total += by_largest(variance * survey.chance(name))
        return total


def _varying_outlooks(survey: Survey, pending: bool = False) -> dict[str, "Outlook"]:
    outlooks = survey.outlooks(pending).items()
    return {name: each for name, each in outlooks if not each.transform.is_constant}
