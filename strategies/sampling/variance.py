"""Strategies that go where the GP is uncertain."""

import numpy as np

from leadline.strategies.accuracy import yardstick
from leadline.strategies.base import ScoringStrategy, Situation
from leadline.strategies.survey import Survey


class MaxVariance(ScoringStrategy):
    """The point of largest predictive variance (MacKay 1992), summed over standardised outputs."""

    needs_gp = True

    def score(self, situation: Situation, survey: Survey) -> np.ndarray:
        outlooks = survey.outlooks().items()
        return np.sum([each.variance * survey.chance(name) for name, each in outlooks], axis=0)


class Imse(ScoringStrategy):
    """The point that most lowers the variance integrated over the space (Sacks et al. 1989)."""

    needs_gp = True

    def score(self, situation: Situation, survey: Survey) -> np.ndarray:
        total = np.zeros(len(survey.candidates))
        for name, outlook in survey.outlooks().items():
            if not outlook.transform.is_constant:
                chance = survey.chance(name)
                weights = self.weights(situation, survey, name, chance[: survey.even])
                total += chance * outlook.variance_reduction(weights)
        return total

    def weights(
        self, situation: Situation, survey: Survey, output: str, chance: np.ndarray
    ) -> np.ndarray:
        """How much the variance matters at each of the evenly spread points."""
        return chance / chance.sum()


class Auto(Imse):
    """Integrated variance in the goal's own measure, weighted by the errors made nearby."""

    def weights(
        self, situation: Situation, survey: Survey, output: str, chance: np.ndarray
    ) -> np.ndarray:
        outlook, even = survey.outlooks()[output], slice(survey.even)
        measure = situation.goal.measure if situation.goal else "nrmse"
        scale = yardstick(measure, outlook, chance, situation.observations.values(output))
        slope = np.minimum(outlook.transform.slope(outlook.mean[even]) / scale, 1e100)
        local = outlook.inflation[even] * chance / chance.sum()
        weights = local * slope**2
        if situation.goal is None and outlook.transform.kind == "log":
            # Nobody said whether small values matter, so half of the effort goes to each view.
            variance = outlook.variance[even] + np.finfo(float).tiny
            weights += local * (weights @ variance) / (local @ variance)
        return weights
