"""Strategies for a `LevelSet` goal."""

from abc import abstractmethod

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from leadline.problem.errors import positive_number
from leadline.problem.goals import LevelSet
from leadline.strategies.base import Situation, Strategy
from leadline.strategies.levels.assessment import Assessment
from leadline.strategies.levels.probabilities import confidence_of
from leadline.strategies.schedules import position
from leadline.strategies.survey import Survey
from leadline.surrogates.twins import LEAST_TWINS

EXPLORE_EVERY = 8
# Before this many results, scatter is mostly structure that the model has yet to find.
LEAST_RESULTS_FOR_REPEATS = 24
MOST_REPELLING = 64
# Looking ahead, so many runs are tried for their effect on so many labels.
TRIED, TARGETS = 256, 768
# With fewer labels than this expected to be wrong, each is worth a run of its own.
MANY_WRONG = 20


class LevelStrategy(Strategy):
    """Runs the candidate with the highest `score`, apart from what the certificate needs.

    That is the largest gap now and then, and always once the labels look settled; and repeats
    to tell whether scatter is noise. Deviations allow for pending points, which spreads them.
    """

    needs_gp = True
    needs_level = True

    @abstractmethod
    def score(self, assessment: Assessment) -> np.ndarray:
        """One number for each candidate."""

    def propose(self, situation: Situation, count: int) -> np.ndarray:
        goal, survey = situation.goal, situation.survey()
        assert isinstance(goal, LevelSet)
        assessment = situation.assessment().counting_on(situation.pending)
        if len(repeat := _telling_repeat(situation, survey, assessment)):
            self.repeats = True
            return repeat
        self.repeats = assessment.scatter.is_noisy
        settled = confidence_of(float(assessment.risk.sum())) >= goal.confidence
        exploring = settled or not position(situation) % EXPLORE_EVERY
        if exploring and len(gap := survey.best(survey.distance())):
            return gap
        # A candidate without risk cannot bring the certificate any nearer.
        worthwhile = assessment.risk > (1 - goal.confidence) / (10 * len(assessment.risk))
        if (apart := worthwhile & survey.usable() & _apart_from_pending(situation, survey)).any():
            worthwhile = apart | (worthwhile & ~survey.unused)
        scores = np.where(worthwhile, self.score(assessment), -np.inf)
        also = self.repeats & (assessment.runs > 0)
        if not (worthwhile & (survey.usable() | also)).any():  # No safer run is left to help.
            also |= assessment.unsafe & survey.unused
        return survey.best(scores, again=also)


def _telling_repeat(situation: Situation, survey: Survey, assessment: Assessment) -> np.ndarray:
    """A candidate to run again, as (1, d), while it is open whether there is noise, or how much."""
    observations, scatter = situation.observations, assessment.scatter
    too_soon = len(observations) < LEAST_RESULTS_FOR_REPEATS and survey.unused.any()
    waiting = np.bincount(survey.matches(situation.pending)[0], minlength=len(assessment.runs))
    repeats = np.maximum(assessment.tries + waiting - 1, 0)[assessment.runs > 0]
    if scatter.is_noisy:
        wanted = repeats.sum() < LEAST_TWINS + 2
    else:  # One at a time, since one may be enough.
        wanted = not waiting[assessment.runs > 0].any()
    if scatter.is_exact or scatter.is_measured or too_soon or not wanted or not len(repeats):
        return survey.candidates[:0]
    run = np.flatnonzero(assessment.runs)
    order = np.lexsort([np.abs(assessment.mean - assessment.levels[1])[run], repeats])
    return survey.candidates[run[order[:1]]]


def _apart_from_pending(situation: Situation, survey: Survey) -> np.ndarray:
    """Where errors were large, a pending point lowers the doubt too little to repel the next."""
    space, pending = situation.space, situation.pending[-MOST_REPELLING:]
    spacing = len(situation.observations) ** (-1 / len(space))
    distances = cdist(survey.embedded, space.embed(pending))
    return distances.min(axis=1, initial=np.inf) > spacing / 2


class ProbabilisticLse(LevelStrategy):
    """The candidate whose label is most likely to be wrong (Ishibashi et al. 2025)."""

    def score(self, assessment: Assessment) -> np.ndarray:
        return assessment.risk


class Straddle(LevelStrategy):
    """The candidate whose interval of `width` deviations most overlaps the threshold.

    Bryan et al. 2005.
    """

    def __init__(self, width: float = 1.96) -> None:
        self.width = positive_number("width", width)

    def score(self, assessment: Assessment) -> np.ndarray:
        return self.width * assessment.deviation - np.abs(assessment.mean - assessment.levels[1])


class Mile(Straddle):
    """The largest expected gain in candidates that are `width` deviations above the threshold.

    Zanette, Zhang and Kochenderfer 2018. It is worked out among the most doubtful candidates.
    """

    def score(self, assessment: Assessment) -> np.ndarray:
        doubtful = np.argsort(-super().score(assessment))
        tried, targets = doubtful[:TRIED], doubtful[:TARGETS]
        deviation = assessment.deviation[targets]
        shifts = np.abs(assessment.outlook.correlation(tried, targets)) * deviation
        above = assessment.mean[targets] - assessment.levels[1]
        scores = np.full(len(doubtful), -float(len(targets)))
        scores[tried] = expected_gain(above, deviation, shifts, self.width)
        return scores


def expected_gain(
    above: np.ndarray, deviation: np.ndarray, shifts: np.ndarray, width: float
) -> np.ndarray:
    """(k,) given the (k, m) deviations of the shifts that each run would make in the m means."""
    left = np.sqrt(np.maximum(deviation**2 - shifts**2, 0))
    then = ndtr((above - width * left) / np.maximum(shifts, 1e-150)).sum(axis=1)
    return then - np.sum(above > width * deviation)


class AutoLevel(LevelStrategy):
    """The most doubtful label, weighted towards where the model knows least.

    While many labels are wrong, every second run is instead the one that tells most about all of
    those in doubt (Picheny et al. 2010).
    """

    def score(self, assessment: Assessment) -> np.ndarray:
        doubt, turn = assessment.risk * assessment.deviation, assessment.tries.sum()
        if assessment.risk.sum() < MANY_WRONG or turn % 2 or not doubt.any():
            return doubt
        rng = np.random.default_rng(turn)
        tried, targets = (
            rng.choice(len(doubt), size, p=weights / weights.sum())
            for size, weights in ((TRIED, doubt), (TARGETS, assessment.risk))
        )
        scores = doubt / doubt.max() - 1  # In case none of those tried may be run.
        scores[tried] = np.square(assessment.outlook.correlation(tried, targets)).sum(axis=1)
        return scores
