"""Errors in a goal's measure."""

from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.goals import Measure

if TYPE_CHECKING:
    from leadline.surrogates.outlook import Outlook


def yardstick(
    measure: Measure, outlook: "Outlook", weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """What an error at each point is divided by. `weights` covers the first points."""
    if measure == "rmse":
        return np.ones(len(weights))
    # Wild extrapolation must not make the errors look small beside it.
    predictions = outlook.prediction[: len(weights)].clip(np.nanmin(values), np.nanmax(values))
    size = np.abs(predictions).max() or 1.0
    if measure == "relative":
        floor = 0 if outlook.transform.kind == "log" else 1e-100 * size
        return np.maximum(np.abs(predictions), floor)
    spread = root_mean_square((predictions - weights @ predictions) / size, weights)
    return np.full(len(weights), size * max(spread, 1e-15))


def noise_of(output: str, outlook: "Outlook", weights: np.ndarray) -> dict[str, float]:
    """The noise's deviation under the output's name, if the output is known to be noisy."""
    if not outlook.model.noise_share:
        return {}
    return {output: root_mean_square(outlook.scatter[: len(weights)], weights)}


def root_mean_square(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    weights = np.ones(len(values)) if weights is None else weights
    terms = np.minimum(np.abs(values), 1e300) * np.sqrt(weights / (weights.sum() or 1))
    size = terms.max() or 1.0  # Squares of the values themselves may overflow, or vanish.
    return float(size * np.linalg.norm(terms / size))
