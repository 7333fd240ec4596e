"""Estimating the surrogate's error, and judging an `Accuracy` goal by it."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.goals import Accuracy
from leadline.problem.verdict import Verdict
from leadline.strategies.confirmation import (
    CONTRADICTED,
    NO_MODEL,
    REACHES_ZERO,
    SAFETY,
    all_are_evaluated,
    confirmed_at,
    fewest_values,
    reached_unless_waiting,
)
from leadline.strategies.ledger import Ledger
from leadline.strategies.measures import noise_of, root_mean_square, yardstick
from leadline.strategies.models import Models
from leadline.strategies.quadrature import refined
from leadline.strategies.settings import Settings
from leadline.strategies.shortfall import describe_constants, describe_excess
from leadline.strategies.survey import Survey

if TYPE_CHECKING:
    from leadline.surrogates.outlook import Outlook
    from leadline.surrogates.surrogate import Surrogate

NEAR_REFERENCES = 512
# Points too unlikely to be worth a run may yet be valid, and there the model extrapolates.
LEAST_CHANCE = 0.01
# Outputs tend to steepen towards failure, where misses exceed the deviation by up to this factor.
FRINGE_DOUBT = 3


def error_survey(
    settings: Settings, surrogate: "Surrogate", ledger: Ledger, outputs: tuple[str, ...]
) -> Survey:
    """The weighted points over which a snapshot's errors are averaged."""
    observations, fitted = surrogate.observations, surrogate.snapshot.count
    rng, results = np.random.default_rng([settings.seed, 3, fitted]), observations.x[:fitted]
    points = refined(settings.reference, NEAR_REFERENCES, results, settings.allowed, rng)
    return Survey(*points, observations, ledger, surrogate, outputs)


class AccuracyJudge:
    """Averages each output's calibrated error over the space. With no goal, none is reached.

    The estimate has to stay within the limit, and the predictions in place, until it is confirmed.

    Args:
        past: The last verdict before a resume.
    """

    def __init__(self, settings: Settings, models: Models, ledger: Ledger, past: Verdict) -> None:
        self._settings, self._models, self._ledger = settings, models, ledger
        self._since, self._confirmed = past.since, past.count if past.reached else 0
        self._observations = models.observations
        self._goal = settings.goal if isinstance(settings.goal, Accuracy) else None
        self._measure = self._goal.measure if self._goal else "nrmse"
        self._survey: Survey | None = None
        self._anchors: dict[str, np.ndarray] = {}
        self._verdict = Verdict(-1)

    def forget_models(self) -> None:
        """Let go of the last snapshot's factors, before those of the next are made."""
        self._survey = None

    def verdict(self, outputs: tuple[str, ...]) -> Verdict:
        count = len(self._observations)
        if not self._models.cover(outputs):
            self._since = None
            return Verdict(count, note=NO_MODEL)
        with self._models.numerics():
            surrogate = self._models.surrogate()
            assert surrogate
            if self._survey is None:
                self._survey = error_survey(self._settings, surrogate, self._ledger, outputs)
                self._verdict = Verdict(-1)
            if self._verdict.count != count:
                self._verdict = self._judge(self._survey)
        return self._verdict

    def _judge(self, survey: Survey) -> Verdict:
        noise: dict[str, float] = {}
        errors, predictions, obstacle, advice, drift = {}, {}, "", {}, 0.0
        constants, sizes = [], {}
        for name, outlook in survey.outlooks(pending=False).items():
            values = self._observations.values(name)
            weights = survey.weights_for(name, LEAST_CHANCE)
            if outlook.transform.is_constant:
                constants.append(name)
                continue
            if self._measure == "relative" and np.nanmin(values) <= 0 <= np.nanmax(values):
                obstacle = REACHES_ZERO.format(name)
            scale = yardstick(self._measure, outlook, weights, values)
            chance = survey.chance(name, 0)
            misses = outlook.error * np.interp(chance, [0, chance.max()], [FRINGE_DOUBT, 1])
            errors[name] = root_mean_square(misses / scale, weights)
            sizes[name] = root_mean_square(misses[: len(weights)], weights)
            noise |= noise_of(name, outlook, weights)
            advice[name] = self._advice(name, errors[name], outlook, weights, scale)
            even = slice(len(self._settings.reference))  # The same points for every snapshot.
            predictions[name] = now = outlook.prediction[even]
            if self._since is not None and name not in self._anchors:
                # The journal keeps no predictions, and an output may be new.
                known = max(self._since, int(np.isfinite(values[: self._confirmed]).sum()))
                self._anchors[name] = outlook.earlier_prediction(known)[even]
            moves = (now - self._anchors.get(name, now)) / scale[even]
            drift = max(drift, root_mean_square(moves, survey.chance(name)[even] + 1e-300))
        verdict = Verdict(len(self._observations), errors=errors, noise=noise)
        if self._goal is None:
            return verdict
        limit, constant = self._goal.limit, describe_constants(constants, are_all=not errors)
        if not errors:
            obstacle = constant
        if verdict.count < self._settings.initial and not all_are_evaluated(
            self._settings, self._ledger
        ):
            obstacle = (
                obstacle or f"the initial design of {self._settings.initial} runs is not complete"
            )
        if obstacle or not all(SAFETY * each <= limit for each in errors.values()):
            self._since, self._anchors = None, {}
            if not obstacle:
                worst = max(errors, key=errors.__getitem__)
                values = self._observations.values(worst)
                obstacle = describe_excess(
                    worst, errors[worst] / limit, values, sizes[worst], advice[worst]
                )
            return dataclasses.replace(verdict, note=obstacle)
        verdict = dataclasses.replace(verdict, note=constant)
        return self._confirm(verdict, predictions, moved=drift > limit)

    def _confirm(
        self, verdict: Verdict, predictions: dict[str, np.ndarray], moved: bool
    ) -> Verdict:
        present = fewest_values(self._observations, predictions)
        if self._since is None or moved:
            self._since, self._anchors = present, predictions
        if self._models.is_contradicted():
            return dataclasses.replace(verdict, note=CONTRADICTED, since=self._since)
        exhausted = all_are_evaluated(self._settings, self._ledger)
        left = 0 if exhausted else confirmed_at(self._since) - present
        return reached_unless_waiting(verdict, self._since, left)

    def _advice(
        self, name: str, error: float, outlook: "Outlook", weights: np.ndarray, scale: np.ndarray
    ) -> str:
        """Why the limit is out of reach, if the output's scatter is the cause."""
        goal, scatter = self._goal, root_mean_square(outlook.scatter / scale, weights)
        if goal is None or scatter <= goal.limit:
            return ""
        if outlook.model.noise_share < 1:
            return (
                f"{name} scatters by {scatter:.2g} around the model, which is above the limit; "
                "that counts as error unless repeated runs show it to be noise, so tighten "
                "the solver's tolerances, state its noise with noise=, or raise the limit"
            )
        # Averaging out noise gains at best the root of the number of results.
        needed = len(self._observations) * min(SAFETY * error / goal.limit, 1e15) ** 2
        if needed <= self._settings.most_results:
            return ""
        return (
            f"{name} has noise of {scatter:.2g}, so the limit cannot be reached within the "
            f"budget; it would take some {float(f'{needed:.1g}'):,.0f} results or more, "
            "or less noise"
        )
