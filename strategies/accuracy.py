"""Estimating the surrogate's error, and judging an `Accuracy` goal by it."""

from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.goals import Accuracy, Measure, Verdict
from leadline.problem.observations import Observations
from leadline.strategies.survey import Survey

if TYPE_CHECKING:
    from leadline.surrogates.gp import Outlook

# The estimate is itself uncertain, so it must undercut the limit by this factor.
SAFETY = 1.5
LEAST_FORECASTS = 12


def yardstick(
    measure: Measure, outlook: "Outlook", weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """What an error at each point is divided by. `weights` covers the evenly spread points."""
    if measure == "rmse":
        return np.ones(len(weights))
    # Wild extrapolation must not make the errors look small beside it.
    predictions = outlook.prediction[: len(weights)].clip(np.nanmin(values), np.nanmax(values))
    floor = 1e-12 * np.abs(predictions).max() or 1.0
    if measure == "relative":
        return np.maximum(np.abs(predictions), floor * 1e-100)
    offsets = (predictions - np.average(predictions, weights=weights)) / floor
    spread = floor * np.sqrt(np.average(offsets**2, weights=weights))
    return np.full(len(weights), max(spread, floor * 1e-3))


def judge_accuracy(goal: Accuracy | None, survey: Survey, observations: Observations) -> Verdict:
    """Average each output's calibrated error over the survey. With no goal, none is reached."""
    measure = goal.measure if goal else "nrmse"
    errors, notes = {}, []
    for name, outlook in survey.outlooks(pending=False).items():
        values, weights = observations.values(name), survey.chance(name)[: survey.even]
        if outlook.transform.is_constant:
            notes.append(f"{name} has had one value only, which may hide a narrow feature")
            continue
        shares = outlook.deviation[: survey.even] / yardstick(measure, outlook, weights, values)
        errors[name] = float(np.sqrt(np.average(np.minimum(shares, 1e150) ** 2, weights=weights)))
        if measure == "relative" and np.nanmin(values) <= 0 <= np.nanmax(values):
            notes.append(f"{name} reaches zero, where no relative error holds; use rmse instead")
        elif len(outlook.model.surprises) < LEAST_FORECASTS:
            notes.append("too few predictions have been checked against later runs")
    if goal is None:
        return Verdict(len(observations), errors=errors)
    worst = max(errors.values(), default=np.inf)
    if not notes and worst <= goal.limit < SAFETY * worst:
        notes.append("the estimate is within the limit, but not yet by a safe margin")
    reached = not notes and SAFETY * worst <= goal.limit
    return Verdict(len(observations), reached, errors, notes[0] if notes else "")
