"""Telling a region in which the oracle fails from failures at random.

The classifier says where a region would be, but finds one in a few unlucky runs too, and runs that
avoid the place never correct it. So a region is put to the test, and has to earn its belief.
"""

import math
import weakref
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from leadline.problem.observations import Observations
from leadline.strategies.evidence import Evidence
from leadline.strategies.failed_runs import PROVEN, has_failed
from leadline.strategies.survey import Survey

if TYPE_CHECKING:
    from leadline.surrogates.surrogate import Surrogate

# A point is suspect if a value is less than this share as likely there as it can be.
SUSPECT = 0.5
# At any one time, the evidence of failures at random is below this, about 19 times in 20.
USUAL = 0.5
# A second look goes this share of the way from a failure to the nearest candidate.
CLOSE = 1 / 3
# A failure is lone if its nearest runs, this many, all gave values.
LONE = 3
BEST_OF = 256
# The runs are put in order and weighed anew whenever their number has grown by this factor.
REORDER_GROWTH = 1.05


class Failures:
    """What to make of the runs that gave no value of one output. Get it from `failures_of`.

    Attributes:
        best: The probability of a value where that is highest.
        unlucky: The share of the runs that failed alone, and where no region is suspected.
        suspected: (k, d) the failed runs that lie where one is.
    """

    def __init__(self, output: str) -> None:
        self._output, self._evidence, self._count = output, Evidence(), 0
        self._rows = np.empty(0, dtype=int)
        self.best, self.unlucky, self.suspected = 1.0, 0.0, np.empty((0, 0))

    @property
    def is_region(self) -> bool:
        """Whether one is proven."""
        return self._evidence.log_most >= math.log(PROVEN)

    @property
    def is_bad_luck(self) -> bool:
        """Whether some runs have failed at random, and nothing shows that others have not."""
        return self.unlucky > 0 and self._evidence.log < math.log(USUAL) and not self.is_region

    def suspects(self, chance: np.ndarray) -> np.ndarray:
        """True where this probability of a value would put a point in the region."""
        return chance < SUSPECT * self.best

    def update(self, surrogate: "Surrogate") -> None:
        observations, output = surrogate.observations, self._output
        if self._count == len(observations) or not has_failed(observations, output):
            return
        self._count = len(observations)
        rows = _in_fair_order(observations)
        rows = rows[(observations.shows_presence(output) | ~observations.valid)[rows]]
        if not np.array_equal(rows[: len(self._rows)], self._rows):
            self._evidence = Evidence()
        self._rows, x, failed = rows, observations.x[rows], ~observations.gave(output)[rows]
        self._x, self._failed, self._runs = x, failed, KDTree(surrogate.embed(x))
        self._evidence.update(self._runs.data, failed)
        self.best = float(surrogate.probability_valid(x[~failed][:BEST_OF], output).max())
        is_suspect = self.suspects(surrogate.probability_valid(x[failed], output))
        nearest = self._runs.query(self._runs.data[failed], range(1, 1 + min(1 + LONE, len(x))))[1]
        is_lone = failed[nearest].sum(axis=1) == 1
        self.unlucky = float(np.sum(is_lone & ~is_suspect)) / len(x)
        self.suspected = x[failed][is_suspect]

    def second_look(self, survey: Survey, pending: np.ndarray, initial: int) -> np.ndarray:
        """Two points by a failure that no run has followed up, or none: a close one, a candidate.

        The runs of the `initial` design are too far apart to count.
        """
        waiting = self._failed.copy()
        waiting[self._evidence.nearest[initial:]] = False
        waiting[self._runs.query(survey.observations.space.embed(pending))[1]] = False
        rows = np.flatnonzero(survey.unused & waiting.any())
        distance, nearest = self._runs.query(survey.embedded[rows])
        if not waiting[nearest].any():
            return survey.candidates[:0]
        row = np.where(waiting[nearest], distance, np.inf).argmin()
        failure, candidate = self._x[nearest[row]], survey.candidates[rows[row]]
        return np.array([failure + CLOSE * (candidate - failure), candidate])

    def probe(self, survey: Survey, among: np.ndarray) -> np.ndarray:
        """The candidate of those marked that best tests a region, as (1, d), or else (0, d)."""
        rows = np.flatnonzero(among & survey.unused)
        if not len(rows):
            return survey.candidates[rows]
        # Next to a failure, another one is evidence for a region of any shape.
        beside = self._failed[self._runs.query(survey.embedded[rows])[1]]
        worth = (survey.distance() * (1 - survey.chance(self._output, 0)))[rows]
        return survey.candidates[rows[np.lexsort([worth, beside])[-1:]]]


def _in_fair_order(observations: Observations) -> np.ndarray:
    """All rows. Failures that return before the values of their round would pass for neighbours."""
    count = len(observations)
    ordered = min(count, math.ceil(REORDER_GROWTH ** int(math.log(count, REORDER_GROWTH))))
    return np.append(observations.start_order(ordered), np.arange(ordered, count))


_KEPT: "weakref.WeakKeyDictionary[Surrogate, dict[str, Failures]]" = weakref.WeakKeyDictionary()


def failures_of(surrogate: "Surrogate", output: str) -> Failures:
    """They are kept for as long as the surrogate is, so that each result is weighed once."""
    failures = _KEPT.setdefault(surrogate, {}).setdefault(output, Failures(output))
    failures.update(surrogate)
    return failures
