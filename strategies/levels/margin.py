"""The default half width of the band around the threshold in which no side has to be given."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from leadline.problem.goals import LevelSet
from leadline.strategies.levels.probabilities import noise_margin
from leadline.strategies.measures import yardstick
from leadline.strategies.survey import Survey

if TYPE_CHECKING:
    from leadline.surrogates.gp import GaussianProcess

SPREAD_SHARE = 0.01
# Far values can make the spread dwarf those at the threshold. So the margin is also at most a tenth
# of the distance that holds the nearest tenth of the candidates, which leaves about 1% in the band.
# For evenly or normally distributed values, the share of the spread is the smaller.
NEAR_SHARE = 0.1


def margin_of(goal: LevelSet, survey: Survey, output: str, candidates: int) -> float:
    """The user's margin, or else one that is small beside the values, widened for noise."""
    if goal.margin is not None:
        return goal.margin
    outlook = survey.outlooks(pending=False)[output]
    values, model = survey.observations.values(output), outlook.model
    spread = float(yardstick("nrmse", outlook, survey.weights_for(output), values)[0])
    narrow = min(SPREAD_SHARE * spread, NEAR_SHARE * _near_distance(goal.threshold, survey, output))
    return max(narrow, margin_for_noise(goal, model, candidates))


def margin_for_noise(goal: LevelSet, model: "GaussianProcess", candidates: int) -> float:
    """The margin with which a few repeats settle a candidate, in the output's units."""
    noise = model.fit.variance * model.fit.noise * model.noise_share
    wide = noise_margin(noise, model.fit.variance, goal.confidence, candidates)
    return wide * slope_at(goal, model)


def slope_at(goal: LevelSet, model: "GaussianProcess") -> float:
    """The output's units for one of the model's at the threshold, or 0 if that is off its scale."""
    threshold = np.array([goal.threshold])
    if not model.transform.covers(threshold).all():
        return 0.0
    return float(model.transform.slope(model.transform.forward(threshold))[0])


def _near_distance(threshold: float, survey: Survey, output: str) -> float:
    """The distance from the threshold within which `NEAR_SHARE` of the candidates' values lie."""
    observations, weights = survey.observations, survey.weights_for(output)
    given = np.isfinite(observations.values(output))
    x, values = observations.x[given], observations.values(output)[given]
    expected = survey.outlooks(pending=False)[output].prediction.copy()
    # A model of large values smooths over small ones.
    candidates, results = survey.matches(x)
    expected[candidates] = values[results]
    distances = np.abs(expected[: len(weights)] - threshold)
    weights = weights * (distances > 0)
    if np.any(values == threshold):
        # A plateau at the threshold is in any band, and the model's ripples on it are no values.
        nearest = KDTree(observations.space.embed(x)).query(survey.embedded[: len(weights)])[1]
        weights *= values[nearest] != threshold
    if not weights.any():
        return np.inf
    distance = float(np.quantile(distances, NEAR_SHARE, weights=weights, method="inverted_cdf"))
    # An output of one sign has no values beyond zero, however few lie on that side.
    has_one_sign = threshold != 0 and np.all(np.sign(threshold) * values >= 0)
    return min(distance, abs(threshold)) if has_one_sign else distance
