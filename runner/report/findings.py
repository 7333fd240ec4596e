"""What the report reads from a `Result`. Anything that needs a model is worked out on first use."""

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from leadline.entries import Run
from leadline.problem.errors import InputError, LeadlineError, unknown_name
from leadline.problem.goals import Goal, Sensitivity, goal_for, parts_of
from leadline.problem.verdict import Verdict
from leadline.surrogates.regressors import FOLDS, GridSurrogate, Trained

if TYPE_CHECKING:
    import pandas as pd

    from leadline.result import Result
    from leadline.strategies.reduction.reduced import ReducedModel

# A model of fewer values than this says nothing worth a picture.
LEAST_VALUES = 3
RANKING_POINTS = 64


def names_among(known: Sequence[str], given: str | Iterable[str], what: str) -> list[str]:
    """The inputs or outputs that the user has named, each once."""
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if unknown := [name for name in names if name not in known]:
        raise InputError(unknown_name(what, unknown[0], known))
    return list(dict.fromkeys(names))


class Findings:
    """Points are in unit coordinates. What cannot be had raises a `LeadlineError` that says why.

    Attributes:
        at: When the result was taken, which may be long before it is drawn.
        is_alive: Whether the driver's process existed then, or None if that is unknown.
    """

    def __init__(self, result: "Result", at: float, is_alive: bool | None) -> None:
        self.result, self.space, self.goals = result, result.space, parts_of(result.goal)
        self._fitted, records = result.fitted, result.records
        self.run, self.stop, self.verdict = records.run, records.stop, records.verdict
        self.evaluations, self.shelved = result.fitted.evaluations, len(records.shelved)
        self.flagged = records.flagged
        self.resumes = [each.at for each in records.course if isinstance(each, Run)][1:]
        self.at, self.is_alive = at, is_alive
        self.running = () if self.is_alive is False else records.running
        self.values = functools.cache(self._values)
        self.influence = functools.cache(self._influence)
        self.sensitivity = functools.cache(self._sensitivity)
        self.reduced = functools.cache(self._reduced)

    @property
    def outputs(self) -> list[str]:
        """Those that a goal names come first."""
        named = [goal.output for goal in self.goals]
        return sorted(self.result.outputs, key=lambda name: name not in named)

    def outputs_of(self, goal: Goal | None) -> list[str]:
        return [name for name in self.outputs if goal is None or goal.output in (None, name)]

    @property
    def x(self) -> np.ndarray:
        return self._fitted.observations.x

    @property
    def is_regressor(self) -> bool:
        """Whether the surrogate is neither the GP nor a grid, so that nothing has calibrated it."""
        is_grid = isinstance(self._fitted.regressor, GridSurrogate)
        return bool(self.run and self.run.surrogate) and not is_grid

    def verdicts(self) -> list[tuple[Run, Verdict]]:
        """Those on the present surrogate, each with its run, by rising count."""
        run = None
        found: list[tuple[Run, Verdict]] = []
        for record in self.result.records.course:
            if isinstance(record, Run):
                run = record
            elif run and self.run and run.surrogate == self.run.surrogate:
                # A count falls when failures are voided or earlier data is replaced.
                while found and found[-1][1].count >= record.count:
                    found.pop()
                found.append((run, record))
        return found

    def mean(self, x: np.ndarray, output: str) -> np.ndarray:
        return self._model(output).predict(self.space.embed(x))

    def deviation(self, x: np.ndarray, output: str) -> np.ndarray | None:
        model = self._model(output)
        try:
            return model.deviation(self.space.embed(x))
        except LeadlineError:  # Most regressors have none.
            return None

    def held_out(self, output: str) -> tuple[np.ndarray, np.ndarray]:
        """The values, and their predictions by models that did not see them."""
        model = self._model(output)
        if not isinstance(model, Trained):
            table = self.result.leave_one_out(output)
            return table["actual"].to_numpy(), table["predicted"].to_numpy()
        if self.is_regressor and len(model.y) < 2 * FOLDS:
            raise LeadlineError(f"Cross-validation needs {2 * FOLDS} values of {output}.")
        return model.y, model.held_out()

    def is_doubtful(self, x: np.ndarray, output: str) -> np.ndarray:
        """Where a run would probably give no value, or lies away from all allowed points."""
        doubtful = np.zeros(len(x), dtype=bool)
        if np.isnan(self.values(output)).any():
            doubtful |= self._fitted.surrogate.probability_valid(x, output) < 0.5
        if self.run and self.run.constrained and self.run.reference:
            from scipy.spatial import KDTree

            # The constraint is code, and is not stored. Points that satisfy it are.
            allowed = KDTree(self.space.embed(np.array(self.run.reference)))
            spacing = allowed.query(allowed.data, 2)[0][:, 1].max()
            doubtful |= allowed.query(self.space.embed(x))[0] > spacing
        return doubtful

    def centre(self, output: str) -> np.ndarray:
        """The middle of the space or, if no value is to be had there, the most central run."""
        middle = self.space.snap(np.full((1, len(self.space)), 0.5))
        if not (self.run and self.run.reference) and not self.is_doubtful(middle, output)[0]:
            return middle[0]
        x = self.x[np.isfinite(self.values(output))]
        return x[np.linalg.norm(x - x.mean(axis=0), axis=1).argmin()]

    def leading_inputs(self, output: str, count: int) -> list[int]:
        """The columns of all inputs or, if they are too many, of those that matter most."""
        if len(self.space) <= count:
            return list(range(len(self.space)))
        return np.argsort(-self.influence(output), kind="stable")[:count].tolist()

    def _values(self, output: str) -> np.ndarray:
        return np.array([each.outputs.get(output, np.nan) for each in self.evaluations])

    def _influence(self, output: str) -> np.ndarray:
        """A rough ranking that, unlike Sobol indices, exists under a constraint too."""
        runs = self.x[np.isfinite(self.values(output))]
        a, b = np.random.default_rng(0).choice(runs, (2, RANKING_POINTS))
        swapped = np.where(np.eye(len(self.space), dtype=bool)[:, None], b, a)
        moved = self.mean(np.concatenate(swapped), output).reshape(-1, RANKING_POINTS)
        return np.abs(moved - self.mean(a, output)).mean(axis=1)

    def _sensitivity(self, output: str) -> "pd.DataFrame":
        """By falling total index. Unless they are the goal, they are sampled only briefly."""
        from leadline.strategies.reduction.subject import WORK

        self._model(output)
        if isinstance(goal_for(self.result.goal, output), Sensitivity):
            table = self.result.sensitivity(output)
        else:
            work = 2 * WORK / len(self.outputs)
            table = self._fitted.analysis.sensitivity((output,), Sensitivity().tolerance, work)
        return table.sort_values("total", ascending=False, kind="stable")

    def _reduced(self, output: str) -> "ReducedModel":
        self._model(output)
        return self.result.reduce(output=output)

    def _model(self, output: str) -> Any:
        if np.isfinite(self.values(output)).sum() < LEAST_VALUES:
            raise LeadlineError(f"There are fewer than {LEAST_VALUES} values of {output} so far.")
        try:
            return self._fitted.predictors[output]
        except ValueError as error:
            if not self.is_regressor:
                raise
            raise LeadlineError(f"The surrogate cannot be trained on these data: {error}") from None
