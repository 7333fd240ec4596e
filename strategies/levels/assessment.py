"""What the surrogate and the results say about the side of each candidate."""

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.goals import LevelSet
from leadline.strategies.combinations import Tally
from leadline.strategies.failures import failures_of
from leadline.strategies.ledger import Ledger
from leadline.strategies.levels.margin import slope_at
from leadline.strategies.levels.probabilities import Probabilities
from leadline.strategies.levels.scatter import Scatter
from leadline.strategies.survey import BOLD, Survey

if TYPE_CHECKING:
    from leadline.surrogates.surrogate import Surrogate

# The deviation is scaled by the errors of about this many results, so it is itself uncertain.
FREEDOM = 10
# The noise seen everywhere counts as much as this many repeats at the candidate itself.
POOLED_REPEATS = 20
# A candidate that is less likely than this to give a value, beside the likeliest, has to be run.
SURELY_VALID = 0.95
# Runs that fail at random make that chance dip, by up to this many times their share.
LUCKLESS_DIP = 4
# The risk of a candidate that no result shields from a jump. It is enough to have it run.
WRONG_SIDE = 0.2
# That of a candidate with an option that has given no value, whose side is a guess.
UNKNOWN_SIDE = 0.5
SCAN_ENTRIES = 2**23


class Assessment:
    """A survey's candidates. Means, deviations and levels are on the model's scale, made to rise.

    It rests on finished results only, as a certificate must.

    Attributes:
        runs: (m,) how many values each candidate has given, and `tries` how often it was run.
        failed: (m,) true where the oracle failed or is expected to. Nothing is claimed there.
        unsafe: (m,) true where it may well fail, so that only a run can give a label.
        suspect: (m,) those of them that would be in a failing region, while none is proven.
        risk: (m,) the probability that the label is wrong.
    """

    def __init__(self, goal: LevelSet, survey: Survey, output: str, margin: float) -> None:
        self.outlook = outlook = survey.outlooks(pending=False)[output]
        self.margin, self._survey = margin, survey
        transform, observations = outlook.transform, survey.observations
        self._sign, size = transform.direction, len(survey.candidates)
        candidates, results = survey.matches(observations.x)
        values = observations.values(output)[results]
        given = np.isfinite(values)
        self.tries = np.bincount(candidates, minlength=size)
        self.runs = np.bincount(candidates[given], minlength=size)
        self.levels = goal.threshold + margin * np.array([-1.0, 0, 1])
        if transform.is_constant:
            self.mean = np.full(size, transform.centre)
            self.mean[candidates[given]] = values[given]  # They may differ by round-off.
            # Laplace's rule of succession is all that can be said for the next value.
            unknown = np.full(size, 1 / (2 + observations.gave(output).sum()))
        else:
            self.mean, self.levels = self._sign * outlook.mean, self._on_scale(self.levels)
            width = margin / (slope_at(goal, outlook.model) or 1)
            self.scatter = Scatter(
                observations, output, outlook.model, self._sign * self.levels[1], width
            )
            self._use_results(candidates[given], self._on_scale(values[given]))
            unknown = WRONG_SIDE * self._may_cross()
        unknown += UNKNOWN_SIDE * Tally(observations, output).is_unknown_at(survey.candidates)
        self._unmodelled_risk = (self.runs == 0) * (unknown + self._allow_for_failures(output))
        self._weigh(pending=False)

    def counting_on(self, pending: np.ndarray) -> "Assessment":
        """The same with the doubt that will be left once the survey's `pending` points are in."""
        self._survey.outlooks(pending=True)
        if not len(pending):
            return self
        later = copy.copy(self)
        later._weigh(pending=True)
        return later

    @property
    def labels(self) -> np.ndarray:
        return np.where(self.failed, "failed", self.probabilities.labels)

    def _allow_for_failures(self, output: str) -> np.ndarray:
        """Mark where the oracle fails or may, and return the risk of having no value to label."""
        assert self._survey.surrogate
        failures = failures_of(self._survey.surrogate, output)
        chance, untried = self._survey.chance(output, 0), self.tries == 0
        hopeless = chance < BOLD * failures.best
        self.failed = (self.runs == 0) & (~untried | (hopeless & failures.is_region))
        dipped = chance < SURELY_VALID * failures.best - LUCKLESS_DIP * failures.unlucky
        self.unsafe = untried & ~self.failed & (dipped | hopeless)
        self.suspect = self.unsafe & failures.suspects(chance) & (not failures.is_region)
        return self.unsafe * (1 - chance)

    def _may_cross(self) -> np.ndarray:
        """(m,) true where a candidate may be across a jump, and would then have another label."""
        across = self._sign * self.outlook.values_across()
        above = (self.mean > self.levels[1])[:, None]
        differs = np.where(above, across < self.levels[2], across > self.levels[0])
        return differs.any(axis=1)

    def _on_scale(self, values: np.ndarray) -> np.ndarray:
        """Those that the scale cannot express lie beyond all that it can."""
        transform = self.outlook.transform
        covered, scaled = transform.covers(values), np.copysign(np.inf, values - transform.centre)
        scaled[covered] = self._sign * transform.forward(values[covered])
        return scaled

    def _use_results(self, candidates: np.ndarray, values: np.ndarray) -> None:
        """A candidate's own results hold whatever the GP makes of them."""
        run, size = self.runs > 0, len(self.runs)
        means = np.bincount(candidates, values, size) / np.maximum(self.runs, 1)
        if self.scatter.is_measured:
            self._squares = np.bincount(candidates, (values - means[candidates]) ** 2, size)[run]
        if self.scatter.is_exact or (self.scatter.is_measured and not self._is_all_noise):
            self.mean[run] = means[run]

    @property
    def _is_all_noise(self) -> bool:
        """Otherwise the GP smooths over real detail."""
        return self.outlook.model.noise_share == 1

    def _weigh(self, pending: bool) -> None:
        size, run = len(self.runs), self.runs > 0
        deviation, freedom = np.zeros(size), np.full(size, float(FREEDOM))
        if not self.outlook.transform.is_constant:
            deviation = self.outlook.doubt(pending)
            if self.scatter.is_exact:
                deviation[run] = 0
            elif self.scatter.is_measured:
                deviation[run], freedom[run] = self._doubt_under_noise(deviation[run], pending)
            else:
                deviation[run] = np.maximum(deviation[run], self.scatter.most)
        self.deviation = deviation
        self.probabilities = Probabilities(self.mean, deviation, self.levels, freedom)
        risk = self.probabilities.risk + self._unmodelled_risk
        self.risk = np.where(self.failed, 0, np.minimum(risk, 1))

    def _doubt_under_noise(self, doubt: np.ndarray, pending: bool) -> tuple[np.ndarray, np.ndarray]:
        """For the candidates that gave values: a deviation, and its degrees of freedom."""
        fit, run = self.outlook.model.fit, self.runs > 0
        runs, fitted = self.runs[run], fit.variance * fit.noise
        pooled = fitted * max(fit.twin_share, self._is_all_noise)
        # The noise may be stronger here than elsewhere, which the repeats here would show.
        freedom = POOLED_REPEATS + runs - 1
        noise = (POOLED_REPEATS * pooled + self._squares) / freedom
        if not self._is_all_noise:
            return np.sqrt(noise / runs), freedom
        # The share of the variance that is the noise of these runs, and no doubt of the model.
        own = np.minimum(self.outlook.plain_variance(False)[run] * runs / fitted, 1)
        sure = own * self.outlook.plain_variance(pending)[run] * noise / fitted
        unsure = (1 - own) * doubt**2
        total = sure + unsure + 1e-300
        # Satterthwaite 1946.
        return np.sqrt(total), 1 / ((sure / total) ** 2 / freedom + (unsure / total) ** 2 / FREEDOM)


def scan(
    goal: LevelSet, surrogate: "Surrogate", output: str, margin: float, x: np.ndarray
) -> Iterator[Assessment]:
    """Assess any number of points, in blocks of bounded memory."""
    observations = surrogate.observations
    step, unused = max(1024, SCAN_ENTRIES // max(256, len(observations))), Ledger(x.shape[1])
    for start in range(0, len(x), step):
        block = x[start : start + step]
        weights = np.full(len(block), 1 / len(block))
        survey = Survey(block, weights, observations, unused, surrogate, (output,))
        yield Assessment(goal, survey, output, margin)
