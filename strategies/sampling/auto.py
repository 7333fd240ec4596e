"""The default strategy."""

from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.goals import Accuracy, LevelSet
from leadline.problem.inputs import Real
from leadline.strategies.base import Situation
from leadline.strategies.levels.acquisitions import AutoLevel
from leadline.strategies.measures import root_mean_square, yardstick
from leadline.strategies.sampling.variance import Imse
from leadline.strategies.schedules import position
from leadline.strategies.survey import Survey
from leadline.surrogates.twins import LEAST_TWINS, TWIN_OFFSET

if TYPE_CHECKING:
    from leadline.surrogates.outlook import Outlook

EXPLORE_EVERY = 10
PROBE_EVERY = 3
TWIN_EVERY = 3
# Before this many results, scatter is mostly structure that the model has yet to find.
LEAST_RESULTS_FOR_TWINS = 40
# With no goal and a log scale, how much more relative errors count than absolute ones.
LOG_VIEW = 4


class Auto(Imse):
    """Integrated variance in the goal's own measure, weighted by the errors made nearby.

    Now and then it fills the largest gap instead, since a model cannot doubt what it has not seen.
    If the model has a front, it also probes where that departs most from the results (Lam 2008).
    For a `LevelSet` it is `AutoLevel`.
    Where scatter stands in the goal's way, it runs twins of earlier points to see if that is noise.
    """

    # The snapshot since which twins have been proposed, and how many.
    _twins_since = (0, 0)
    _level: AutoLevel | None = None

    def propose(self, situation: Situation, count: int) -> np.ndarray:
        if isinstance(situation.goal, LevelSet):
            self._level = self._level or AutoLevel()
            points, self.repeats = self._level.propose(situation, count), self._level.repeats
            return points
        turn = position(situation)
        if situation.goal and turn >= LEAST_RESULTS_FOR_TWINS and not turn % TWIN_EVERY:
            survey = situation.survey()
            fitted = survey.surrogate.snapshot.count if survey.surrogate else 0
            proposed = self._twins_since[1] if self._twins_since[0] == fitted else 0
            for name, outlook in survey.outlooks().items():
                if proposed < _twins_wanted(situation, survey, name, outlook):
                    self._twins_since = (fitted, proposed + 1)
                    if len(twin := _twin(situation, name)):
                        return twin
        return super().propose(situation, count)

    def score(self, situation: Situation, survey: Survey) -> np.ndarray:
        turn = position(situation)
        if not turn % EXPLORE_EVERY:
            # Not on the boundary, where the largest gaps of a space with many inputs would all be.
            return survey.distance() * (np.arange(len(survey.candidates)) < len(survey.weights))
        if turn % PROBE_EVERY == 1:
            outlooks = survey.outlooks().items()
            if bold := [(name, each) for name, each in outlooks if each.model.covariance.can_jump]:
                name, outlook = bold[turn // PROBE_EVERY % len(bold)]
                return outlook.departure() * survey.distance() * survey.chance(name)
        return super().score(situation, survey)

    def weights(
        self, situation: Situation, outlook: "Outlook", output: str, shares: np.ndarray
    ) -> np.ndarray:
        weighted = slice(len(shares))
        measure = situation.goal.measure if isinstance(situation.goal, Accuracy) else "nrmse"
        scale = yardstick(measure, outlook, shares, situation.observations.values(output))
        if isinstance(situation.goal, Accuracy) and measure == "rmse":
            scale *= situation.goal.limit  # Squares in the output's own units may vanish.
        slope = np.minimum(outlook.transform.slope(outlook.mean[weighted]) / scale, 1e100)
        local = outlook.inflation[weighted] * shares
        weights = local * slope**2
        if situation.goal is None and outlook.transform.kind == "log":
            # Nobody said that small values do not matter, and here they span decades.
            variance = outlook.variance[weighted] + 1e-100
            weights += LOG_VIEW * local * (weights @ variance) / (local @ variance)
        return weights


def _twins_wanted(situation: Situation, survey: Survey, output: str, outlook: "Outlook") -> int:
    """How many more than the last fit knew of. One pair is enough to show an exact oracle."""
    assert not isinstance(situation.goal, LevelSet | None)
    fit, shares = outlook.model.fit, survey.weights_for(output)
    scale = yardstick(
        situation.goal.measure, outlook, shares, situation.observations.values(output)
    )
    if root_mean_square(outlook.scatter[: len(shares)] / scale, shares) < situation.goal.limit / 2:
        return 0
    if fit.twins == 0 or fit.twin_share < 1e-4:
        return int(fit.twins == 0)
    # Twins that show only a part of the scatter may have agreed by chance, which more would undo.
    one_in = 10 if 0 < outlook.model.noise_share < 1 else 25
    return max(LEAST_TWINS + 2, len(situation.observations) // one_in) - fit.twins


def _twin(situation: Situation, output: str) -> np.ndarray:
    """A result's point moved a hair along the real inputs, as (1, d), or else (0, d)."""
    observations = situation.observations
    known = observations.x[np.isfinite(observations.values(output))]
    x = situation.rng.choice(known, min(8, len(known)), replace=False)
    is_real = [isinstance(each, Real) for each in situation.space.inputs.values()]
    x += TWIN_OFFSET * np.where(x < 0.5, 1, -1) * is_real
    return x[situation.admissible(x)][:1]
