"""Keeping new points away from old ones, for strategies whose own score would make them cluster."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from leadline.problem.observations import Observations
from leadline.strategies.base import ScoringStrategy, Situation
from leadline.strategies.memo import Memo
from leadline.strategies.options import one_of
from leadline.strategies.sampling.nearest import BLOCK_ENTRIES, NearestSite
from leadline.strategies.schedules import Schedule, as_schedule
from leadline.strategies.survey import Survey

# The least distance for a new point, from each result's distance to its nearest other one.
RULES: dict[str, Callable[[np.ndarray], float]] = {
    "mean": lambda gaps: gaps.mean(),  # Li, Aute and Azarm 2010
    "half-max": lambda gaps: gaps.max() / 2,  # Aute et al. 2013
}


class Gaps:
    """Each result's distance to the nearest one at another point, kept up as results arrive."""

    def __init__(self, observations: Observations) -> None:
        self._observations = observations
        self._gaps = np.empty(0)

    def least_distance(self, rule: str) -> float:
        """What one of the `RULES` demands. Zero until there are two different points."""
        self._update()
        gaps = self._gaps[np.isfinite(self._gaps)]
        return float(RULES[rule](gaps)) if len(gaps) else 0.0

    def _update(self) -> None:
        old, new = len(self._gaps), len(self._observations)
        if old == new:
            return
        x = self._observations.space.embed(self._observations.x)
        gaps = self._gaps = np.pad(self._gaps, (0, new - old), constant_values=np.inf)
        step = max(1, BLOCK_ENTRIES // new)
        for start in range(old, new, step):
            end = min(start + step, new)
            distances = cdist(x[start:end], x[:end])
            distances[distances == 0] = np.inf
            gaps[:end] = np.minimum(gaps[:end], distances.min(axis=0))
            gaps[start:end] = distances.min(axis=1)


class SpacedStrategy(ScoringStrategy):
    """Takes the best candidate among those far enough from all evaluated and pending points.

    Args:
        spacing: "mean" or "half-max" of the distances from each result to its nearest other one,
            or None for no least distance.
        exploration: The weight of a candidate's distance beside `exploitation`: a number from 0
            to 1, a `Schedule` or its name.
    """

    def __init__(
        self, spacing: str | None = "mean", exploration: Schedule | str | float = 0.0
    ) -> None:
        self.spacing = None if spacing is None else one_of("spacing", spacing, RULES)
        self.exploration = as_schedule(exploration)
        self._gaps: Memo[Gaps] = Memo()
        self._to_result: Memo[NearestSite] = Memo()

    @abstractmethod
    def exploitation(self, situation: Situation, survey: Survey) -> np.ndarray:
        """Return a number of zero or more, on any scale, for each row of `survey.candidates`."""

    def score(self, situation: Situation, survey: Survey) -> np.ndarray:
        distance, usable = survey.distance(), survey.usable()
        if self.spacing:
            gaps = self._gaps.of(situation.observations, lambda: Gaps(situation.observations))
            least, room = gaps.least_distance(self.spacing), distance[usable].max(initial=0)
            # Dropping a rule that cannot be met would put all pending points on one peak.
            usable &= distance >= (least if least <= room else room / 2)
        explore = by_largest(distance * usable)
        left = self._left_by_pending(situation, survey, distance)
        exploit = by_largest(self.exploitation(situation, survey) * left * usable)
        scores = self.exploration.blend(situation, explore, exploit if exploit.any() else explore)
        return np.where(usable, scores, np.nan)

    def _left_by_pending(
        self, situation: Situation, survey: Survey, distance: np.ndarray
    ) -> np.ndarray:
        """(m,) the share of an error that pending points leave: it falls as distance squared."""
        if not len(situation.pending):
            return np.ones(len(distance))
        to_result = self._to_result.of(survey, lambda: NearestSite(survey.embedded))
        to_result.replace(situation.space.embed(situation.observations.x))
        return (distance / to_result.distance.clip(np.finfo(float).tiny)) ** 2


def by_largest(scores: np.ndarray) -> np.ndarray:
    """Scores of zero or more, scaled so that the largest is 1 unless all are zero."""
    return scores / (scores.max(initial=0) or 1)
