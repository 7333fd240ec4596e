"""Judging a `LevelSet` goal, on finished results only."""

import dataclasses
from collections.abc import Callable

import numpy as np

from leadline.problem.goals import LevelSet
from leadline.problem.verdict import Verdict
from leadline.strategies.confirmation import CONTRADICTED, NO_MODEL, all_are_evaluated, search_size
from leadline.strategies.ledger import Ledger
from leadline.strategies.levels.assessment import Assessment, scan
from leadline.strategies.levels.margin import margin_of
from leadline.strategies.levels.notes import MORE_RUNS, describe_doubt
from leadline.strategies.levels.probabilities import confidence_of
from leadline.strategies.measures import noise_of
from leadline.strategies.models import Models
from leadline.strategies.settings import Settings
from leadline.strategies.survey import Survey

# Of more candidates than this, only the most doubtful are followed between fits.
MOST_FOLLOWED, MOST_FOLLOWED_ENTRIES = 20_000, 4 * 10**7
# The confidence must hold while this many further results come in, plus this share of the earlier.
LEAST_CHECKS, CHECK_SHARE, MOST_CHECKS = 10, 0.15, 40
# The checks start again if the risk rises to this many times that allowed. Noise moves it by less.
SETBACK = 10


class LevelJudge:
    """The published rule trusts its GP. Here the confidence must also survive unseen results.

    Args:
        survey: Returns the planner's survey, which is of the candidates that `focus` gave.
    """

    def __init__(
        self,
        goal: LevelSet,
        settings: Settings,
        models: Models,
        ledger: Ledger,
        past: Verdict,
        survey: Callable[[], Survey],
    ) -> None:
        assert settings.allowed.listed is not None
        self._goal, self._settings, self._models, self._ledger = goal, settings, models, ledger
        self._x, self._since, self._survey = settings.allowed.listed, past.since, survey
        self._observations = models.observations
        self._other_risk = 0.0
        self.forget_models()

    def forget_models(self) -> None:
        self._verdict = Verdict(-1)
        self._assessed: tuple[Survey, int, Assessment] | None = None

    def assessment(self, output: str) -> Assessment:
        """Of the planner's survey. The verdict and the strategy share one for each result."""
        survey, count = self._survey(), len(self._observations)
        if self._assessed is None or self._assessed[:2] != (survey, count):
            margin = margin_of(self._goal, survey, output, len(self._x))
            self._assessed = survey, count, Assessment(self._goal, survey, output, margin)
        return self._assessed[2]

    def focus(self, outputs: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The candidates to follow, and the weights of the evenly spread ones that come first."""
        most = min(MOST_FOLLOWED, MOST_FOLLOWED_ENTRIES // (1 + len(self._observations)))
        if len(self._x) <= most:
            return self._x, np.full(len(self._x), 1 / len(self._x))
        even = self._settings.reference
        weights, surrogate = np.full(len(even), 1 / len(even)), self._models.surrogate()
        if not (surrogate and self._is_modelled(outputs)):
            return even, weights
        sample = Survey(even, weights, self._observations, self._ledger, surrogate, outputs)
        risk = self._all_risks(outputs[0], margin_of(self._goal, sample, outputs[0], len(self._x)))
        assert self._settings.allowed.candidates
        risk[self._settings.allowed.candidates.nearest(even)] = -1
        order = np.argsort(-risk)[: len(risk) - len(even)]
        self._other_risk = float(risk[order[most - len(even) :]].sum())
        return np.vstack([even, self._x[order[: most - len(even)]]]), weights

    def verdict(self, outputs: tuple[str, ...]) -> Verdict:
        count = len(self._observations)
        if self._verdict.count != count:
            with self._models.numerics():
                self._verdict = self._judge(outputs, count)
        return self._verdict

    def _is_modelled(self, outputs: tuple[str, ...]) -> bool:
        return self._models.cover(outputs) and self._models.follows_recipes()

    def _judge(self, outputs: tuple[str, ...], count: int) -> Verdict:
        if not self._is_modelled(outputs):
            self._since = None
            return Verdict(count, note=NO_MODEL)
        (output,), goal, survey = outputs, self._goal, self._survey()
        assessment = self.assessment(output)
        margin = assessment.margin
        confidence = confidence_of(float(assessment.risk.sum()) + self._other_risk)
        noise = noise_of(output, assessment.outlook, survey.weights_for(output))
        verdict = Verdict(count, noise=noise, confidence=confidence, margin=margin)
        values = self._observations.values(output)
        values = values[np.isfinite(values)]
        if confidence < goal.confidence:
            # A doubt whether a candidate gives any value is no setback for the model of the values.
            risk = assessment.risk[~assessment.unsafe].sum() + self._other_risk
            if risk >= min(1, SETBACK * (1 - goal.confidence)):
                self._since = None
            note = describe_doubt(goal, output, values, assessment, len(self._x))
            return dataclasses.replace(verdict, since=self._since, note=note)
        self._since = len(values) if self._since is None else self._since
        verdict = dataclasses.replace(verdict, since=self._since)
        if note := self._obstacle(values, self._since):
            return dataclasses.replace(verdict, note=note)
        if len(survey.candidates) < len(self._x):
            confidence = confidence_of(float(self._all_risks(output, margin).sum()))
        reached = confidence >= goal.confidence
        note = "" if reached else f"the latest results have put some labels in doubt; {MORE_RUNS}"
        return dataclasses.replace(verdict, reached=reached, confidence=confidence, note=note)

    def _obstacle(self, values: np.ndarray, since: int) -> str:
        if self._models.is_contradicted():
            return CONTRADICTED
        if all_are_evaluated(self._settings, self._ledger):
            return ""
        search = search_size(self._x.shape[1])
        if len(values) < search and not values.min() <= self._goal.threshold < values.max():
            return f"no result has crossed the threshold, so the search goes on to {search} runs"
        checks = min(MOST_CHECKS, LEAST_CHECKS + round(CHECK_SHARE * since))
        left = max(since + checks - len(values), self._settings.initial - len(self._observations))
        return f"{left} more results have to confirm the labels" if left > 0 else ""

    def _all_risks(self, output: str, margin: float) -> np.ndarray:
        surrogate = self._models.surrogate()
        assert surrogate
        blocks = scan(self._goal, surrogate, output, margin, self._x)
        return np.concatenate([block.risk for block in blocks])
