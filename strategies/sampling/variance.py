"""Strategies that go where the GP is uncertain."""

from typing import TYPE_CHECKING

import numpy as np

from leadline.strategies.base import ScoringStrategy, Situation
from leadline.strategies.survey import Survey

if TYPE_CHECKING:
    from leadline.surrogates.outlook import Outlook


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
                weights = self.weights(situation, outlook, name, survey.weights_for(name))
                total += survey.chance(name) * outlook.variance_reduction(weights)
        return total

    def weights(
        self, situation: Situation, outlook: "Outlook", output: str, shares: np.ndarray
    ) -> np.ndarray:
        """How much the variance matters at each of the points that have these `shares`."""
        return shares
