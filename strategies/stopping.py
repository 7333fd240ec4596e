"""Judging the stopping rules."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.errors import InputError, unknown_name
from leadline.problem.observations import Observations
from leadline.problem.space import Space
from leadline.problem.stopping_rules import CrossValidated, HoldOut, Plateau, Rule
from leadline.problem.tables.known_values import KnownValues
from leadline.problem.verdict import Trail, Verdict
from leadline.strategies.models import Models
from leadline.surrogates.regressors import Trained

if TYPE_CHECKING:
    from leadline.strategies.settings import Settings
    from leadline.surrogates.gp import GaussianProcess

    Predictors = Mapping[str, GaussianProcess | Trained]

# With fewer results, a cross-validation error is mostly luck.
LEAST_CROSS_VALIDATED = 20
# An output that none of this many valid runs had is taken to be misspelt.
RUNS_TO_SEE_OUTPUTS = 8
CHECK_GROWTH, LEAST_CHECK_STEP = 0.1, 5
MEASURE_NAMES = {
    "mee": "the mean Euclidean error on the test set",
    "mse": "the mean squared error on the test set",
    "r2": "R² on the test set",
    "rmse": "the cross-validation RMSE",
    "nrmse": "the cross-validation RMSE over the results' standard deviation",
}


def error_of(measure: str, actual: np.ndarray, predicted: np.ndarray) -> float:
    """Hingar 2023, eq. 2.11 to 2.13. For "r2" it is 1 - R², so that less is always better."""
    size = float(np.abs(actual).max()) or 1.0  # Squares of the values themselves may overflow.
    misses = ((predicted - actual) / size).clip(-1e100, 1e100)
    if measure == "mee":
        return size * float(np.abs(misses).mean())
    root = math.sqrt(np.mean(misses**2))
    root = root * size if measure in ("rmse", "mse") else root / float((actual / size).std())
    return root * root if measure in ("mse", "r2") else root


class Check:
    """A rule, with its test set checked against the space.

    Attributes:
        key: Tells this rule from any other, in every process.
    """

    def __init__(self, rule: Rule, space: Space) -> None:
        watched = (rule.of or CrossValidated(0.5)) if isinstance(rule, Plateau) else rule
        self.rule, self.watched = rule, watched
        self.known = KnownValues(watched, space) if isinstance(watched, HoldOut) else None
        self.key = f"{rule!r} on {self.known.digest}" if self.known else repr(rule)

    def names(self, outputs: tuple[str, ...]) -> tuple[str, ...]:
        """The outputs that it concerns, in a campaign that has `outputs`."""
        if self.known:
            return tuple(self.known.values)
        return (self.watched.output,) if self.watched.output else outputs

    def refuse_unknown_outputs(self, outputs: tuple[str, ...]) -> None:
        for name in self.names(outputs):
            if name not in outputs:
                raise InputError(f"{self.rule!r}: {unknown_name('output', name, outputs)}")

    def error(self, observations: Observations, models: "Predictors") -> float | None:
        """That of the worst output, or None while any cannot be judged."""
        errors = []
        for name in self.names(observations.names):
            if name not in models:
                return None
            if self.known:
                actual, predicted = self.known.values[name], models[name].predict(self.known.x)
            elif pair := _cross_validated(models[name], observations.values(name)):
                actual, predicted = pair
            else:
                return None
            errors.append(error_of(self.watched.measure, actual, predicted))
        return max(errors) if errors and np.isfinite(errors).all() else None

    def describe(self, error: float) -> str:
        measure = self.watched.measure
        return f"{MEASURE_NAMES[measure]} is {1 - error if measure == 'r2' else error:.4g}"


def as_checks(stop: Rule | Sequence[Rule] | None, space: Space) -> tuple[Check, ...]:
    checks = {}
    for rule in () if stop is None else stop if isinstance(stop, list | tuple) else (stop,):
        if not isinstance(rule, Rule):
            raise InputError(
                "stop must be a rule or a list of rules, such as CrossValidated(0.05), "
                f"HoldOut(data, r2=0.95) or Plateau(), not {rule!r}."
            )
        check = Check(rule, space)
        checks[check.key] = check
    return tuple(checks.values())


class Referee:
    """Judges the rules as results arrive. Its only memory, the trails, travels in each verdict."""

    def __init__(self, settings: "Settings", models: Models, trails: Mapping[str, Trail]) -> None:
        self._checks, self._surrogate_name = settings.checks, settings.surrogate_name
        self._models, self._observations = models, models.observations
        self._trails = {each.key: trails[each.key] for each in self._checks if each.key in trails}
        self._judged: tuple[object, int] = (None, 0)
        self._met: tuple[Check, str] | None = None

    def judge(self, verdict: Verdict, ready: bool) -> Verdict:
        """Add the first rule that is met to the goal's verdict. None is, unless `ready`."""
        if not self._checks:
            return verdict
        self._check_outputs()
        with self._models.numerics():
            models = self._predictors() if ready else {}
            count = max((_count(each, self._observations) for each in models.values()), default=0)
            if self._judged[0] is not models or self._judged[1] != count:
                findings = [(each, self._finding(each, models, count)) for each in self._checks]
                self._met = next((pair for pair in findings if pair[1]), None)
                self._judged = (models, count)
        verdict = dataclasses.replace(verdict, trails=dict(self._trails))
        if self._met is None:
            return verdict
        check, finding = self._met
        finding = f"{check.rule!r} is met, as {finding}"
        return dataclasses.replace(verdict, rule=check.rule.reason, finding=finding)

    def _predictors(self) -> "Predictors":
        if self._surrogate_name:
            return self._models.trained.get(self._surrogate_name, {})
        surrogate, observations = self._models.surrogate(), self._observations
        if surrogate and surrogate.snapshot.covers(observations, observations.names):
            return surrogate.outputs
        return {}

    def _check_outputs(self) -> None:
        observations = self._observations
        if len(observations) - observations.failures < RUNS_TO_SEE_OUTPUTS:
            return
        for check in self._checks:
            check.refuse_unknown_outputs(tuple(sorted(observations.named)))

    def _finding(self, check: Check, models: "Predictors", count: int) -> str:
        """Why the rule is met, or nothing."""
        rule = check.rule
        if not isinstance(rule, Plateau):
            error = check.error(self._observations, models)
            return check.describe(error) if error is not None and error <= rule.limit else ""
        if not models:
            return ""
        trail = self._trails.get(check.key, [])
        last = trail[-1][0] if trail else 0
        due = not trail or count >= last + (
            rule.every or max(LEAST_CHECK_STEP, CHECK_GROWTH * last)
        )
        if due and (error := check.error(self._observations, models)) is not None:
            trail = self._trails[check.key] = [*trail[-rule.patience :], (count, error)]
        if not has_stalled([error for _, error in trail], rule):
            return ""
        return (
            f"{check.describe(trail[-1][1])}, and no check since {trail[0][0]} results found the "
            f"error {100 * rule.improvement:g}% below the one before"
        )


def has_stalled(errors: Sequence[float], rule: Plateau) -> bool:
    """Whether each of the last `patience` errors improved too little on the one before."""
    steps = list(itertools.pairwise(errors))[-rule.patience :]
    slow = [new >= old or old - new < rule.improvement * old for old, new in steps]
    return len(slow) == rule.patience and all(slow)


def _count(model: "GaussianProcess | Trained", observations: Observations) -> int:
    """The number of results that a model knows of."""
    return model.count if isinstance(model, Trained) else len(observations)


def _cross_validated(
    model: "GaussianProcess | Trained", values: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The model's values, and their predictions when left out."""
    actual = model.y if isinstance(model, Trained) else values[model.transform.covers(values)]
    # An output that has had one value only may hide a narrow feature.
    if len(actual) < LEAST_CROSS_VALIDATED or not np.ptp(actual):
        return None
    if isinstance(model, Trained):
        return actual, model.held_out()
    if model.transform.is_constant:
        return None
    predicted = model.leave_one_out()
    return actual[: len(predicted)], predicted
