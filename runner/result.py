"""What a campaign leaves: the data, the verdict and the surrogate."""

import dataclasses
import functools
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from leadline.entries import Run, StopReason
from leadline.extrapolation import ConstraintWatch
from leadline.fitted import Fitted
from leadline.history import History
from leadline.journal import read_history
from leadline.locations import folder_of
from leadline.model import Model
from leadline.problem.errors import LeadlineError
from leadline.problem.goals import (
    DIRECTION_METHODS,
    LevelSet,
    Reduction,
    Sensitivity,
    goal_for,
    goal_from_description,
    meant_output,
    parts_of,
)
from leadline.problem.space import Space
from leadline.problem.verdict import Verdict
from leadline.records import Records
from leadline.summary import describe_note, describe_state
from leadline.surrogates.regressors import GRID_SURROGATES, Regressor, as_surrogate, describe
from leadline.surrogates.snapshot import Recipes

if TYPE_CHECKING:
    import pandas as pd

    from leadline.level_result import LevelSetResult
    from leadline.report.findings import Findings
    from leadline.report.plots import Plots
    from leadline.strategies.reduction.reduced import ReducedModel

log = logging.getLogger("leadline")


class Result:
    """A campaign at one moment. The surrogate is built on first use.

    Attributes:
        outputs: The outputs' names.
        reached: Whether the goal holds on all of `data`.
        stop_reason: `goal`, `budget`, `max_time`, `exhausted`, `unanswerable`, `interrupted`,
            `error`, or a rule: `hold_out`, `cross_validated` or `plateau`. None if the campaign is
            still running or was killed.
        error: The estimated error of the worst output, in the goal's measure, or without a goal as
            a share of the output's standard deviation. NaN until there is an estimate, and
            for any surrogate but the GP and a sparse grid. For `Sensitivity`, it is the farthest
            that the interval of an index reaches.
        errors: The same by output, each in the measure of its own goal.
        noise: The standard deviation of each output that repeated runs have shown to be noisy.
        note: Why the goal is not reached and what would help, and which values are set aside.
        pending: The points that were handed out and have no result.
        fitted, records: The models themselves and the journal's state, for Leadline's own use.
    """

    def __init__(
        self,
        history: History,
        path: Path | None,
        stop_reason: StopReason | None = None,
        regressor: Regressor | None = None,
        users_space: Space | None = None,
    ) -> None:
        self.path, self.space = path, history.space
        self.goal = goal_from_description(history.run.goal if history.run else None)
        self.evaluations = tuple(history.evaluations)
        self.pending = [dict(point) for point in history.pending]
        left = {name for each in history.modelled for name in each.outputs}
        self.outputs, self._named = (
            tuple(k for k in history.outputs if k in left),
            tuple(history.outputs),
        )
        self.reached = history.reached
        self.stop_reason = _stop_reason(history, stop_reason)
        self.errors = dict(history.verdict.errors)
        self.error = max(self.errors.values(), default=float("nan"))
        self.noise = dict(history.verdict.noise)
        self.note = describe_note(history)
        self.records, run = Records.of(history), history.run
        if regressor is None and run:
            regressor = GRID_SURROGATES.get(run.surrogate or "")
        self.fitted = Fitted(
            self.space,
            tuple(history.modelled),
            self.outputs,
            history.snapshot,
            regressor,
            run.seed if run else 0,
            bool(run and run.constrained),
            Recipes(self.goal, run.stationary, run.noise) if run else Recipes(),
            missing=run.surrogate if run and regressor is None else None,
        )
        self._constraint_watch = ConstraintWatch(self.fitted.constrained, users_space)
        self._summary = describe_state(history)
        self._at, self._was_alive = time.time(), run.is_alive() if run else False

    def __repr__(self) -> str:
        stop = f"stop reason {self.stop_reason}" if self.stop_reason else "not finished"
        return f"<Result: {self._summary}, {stop}>"

    def _repr_html_(self) -> str:
        from leadline.report.markup import card

        return card(self._findings)

    @property
    def plot(self) -> "Plots":
        """The report's charts as matplotlib figures, such as `plot.slices()`."""
        from leadline.report.plots import Plots

        return Plots(self._findings)

    def report(self, path: str | Path | None = None, outputs: Sequence[str] | None = None) -> Path:
        """Write one HTML page, by default into the campaign's folder, and return its path."""
        from leadline.report.page import write_report

        return write_report(self._findings, path, outputs)

    @property
    def _findings(self) -> "Findings":
        from leadline.report.findings import Findings

        return Findings(self, self._at, self._was_alive)

    @functools.cached_property
    def data(self) -> "pd.DataFrame":
        """One row per evaluation: inputs, outputs, status, seconds, started_at and failure."""
        import pandas as pd

        rows = self.evaluations + self.records.shelved
        columns: dict[str, Any] = {k: [row.point[k] for row in rows] for k in self.space.names}
        columns |= {k: [row.outputs.get(k, np.nan) for row in rows] for k in self._named}
        started = np.array([row.started_at for row in rows], dtype=float)
        statuses: list[str] = [row.status for row in rows]
        failures = [row.failure for row in rows]
        for row, flag in self.records.flagged:
            if flag.state != "suspect":
                statuses[row] = "void" if "void" in (flag.state, statuses[row]) else "set-aside"
                failures[row] = "; ".join(filter(None, [failures[row], flag.reason]))
        columns["status"] = pd.Series(statuses, dtype=str)
        columns["seconds"] = np.array([row.seconds for row in rows], dtype=float)
        columns["started_at"] = pd.to_datetime(started, unit="s", utc=True)
        columns["failure"] = failures
        return pd.DataFrame(columns)

    @functools.cached_property
    def flagged(self) -> "pd.DataFrame":
        """The `output`, `state` and `reason` of values in doubt or set aside, by row of `data`."""
        import pandas as pd

        rows = [(row, k.output or None, k.state, k.reason) for row, k in self.records.flagged]
        return pd.DataFrame(rows, columns=["row", "output", "state", "reason"]).set_index("row")

    @functools.cached_property
    def reference_points(self) -> "pd.DataFrame":
        """Evenly spread points that satisfy the constraint, for averaging predictions over."""
        import pandas as pd

        from leadline.strategies.settings import Settings

        run = self.records.run
        unit = np.array(run.reference) if run and run.reference else Settings(self.space).reference
        return pd.DataFrame(self.space.decode(unit))

    @property
    def level_set(self) -> "LevelSetResult":
        """The candidates and their labels, for a `LevelSet` goal."""
        if not self.level_sets:
            raise LeadlineError("There is no level set. Run the campaign with goal=LevelSet(...).")
        if len(self.level_sets) > 1:
            names = ", ".join(self.level_sets)
            raise LeadlineError(f"There are level sets of {names}. Use level_sets[output].")
        return next(iter(self.level_sets.values()))

    @functools.cached_property
    def level_sets(self) -> "dict[str, LevelSetResult]":
        """That of each `LevelSet` goal, by its output."""
        from leadline.level_result import LevelSetResult

        found, run = {}, self.records.run
        for goal in (each for each in parts_of(self.goal) if isinstance(each, LevelSet)):
            if self.fitted.regressor is not None:
                raise LeadlineError("The labels come from the GP. Leave out the other surrogate.")
            verdict = self.records.verdict.part_for(goal)
            # A void drops the verdict, and changes little of the default margin.
            earlier = (k.part_for(goal).margin for k in self.records.on_this_goal()[::-1])
            if (
                margin := goal.margin or verdict.margin or next(filter(None, earlier), None)
            ) is None:
                why = verdict.note or "no model was fitted"
                raise LeadlineError(f"There are no labels yet, as {why}.")
            assert run
            output = self.fitted.chosen(goal.output)[0]
            found[output] = LevelSetResult(
                goal, run, self.fitted.surrogate, output, margin, verdict.reached
            )
        return found

    def predict(self, points: Any, output: str | None = None, return_std: bool = False) -> Any:
        """The surrogate's values at a DataFrame, a dict, a list of dicts or an (n, d) array.

        Returns an (n,) array; with several outputs and none named, a DataFrame with a column for
        each. With `return_std`, also a deviation, two of which cover about 95% of new runs;
        for a scikit-learn regressor, its own deviation if it has one.
        """
        model = Model(self.fitted, output)
        predicted = model.predict(points, return_std)
        self._constraint_watch.look_at(points)
        if len(model.outputs) == 1:
            return predicted
        import pandas as pd

        index = points.index if isinstance(points, pd.DataFrame) else None
        table = functools.partial(pd.DataFrame, index=index, columns=list(model.outputs))
        return tuple(map(table, predicted)) if return_std else table(predicted)

    def probability_valid(self, points: Any, output: str | None = None) -> np.ndarray:
        """The probability that a run gives any output, or the one named, at each point."""
        return Model(self.fitted).probability_valid(points, output)

    def surrogate(self, output: str | None = None) -> Model:
        """The surrogate of all outputs or of one, to save, or to hand to other libraries."""
        return Model.handed_out(self.fitted, output)

    def leave_one_out(self, output: str | None = None) -> "pd.DataFrame":
        """Each result (`actual`) beside its prediction from all the others (`predicted`).

        The index is that of `data`. A result that only repeats an earlier one is left out.
        """
        import pandas as pd

        name = self.fitted.one(output)
        predicted = self.fitted.predictors[name].leave_one_out()
        modelled = {each.id for each in self.fitted.evaluations}
        rows = [row for row, each in enumerate(self.evaluations) if each.id in modelled]
        actual = (
            pd.Series(self.fitted.observations.values(name), rows).dropna().iloc[: len(predicted)]
        )
        return pd.DataFrame({"actual": actual, "predicted": predicted})

    def sensitivity(self, output: str | None = None) -> "pd.DataFrame":
        """Each input's `first`-order and `total` Sobol index, from the surrogate alone.

        The columns `first_low` to `total_high` are 95% intervals, which count the surrogate's
        error, and `distribution` is what is assumed of the input. With several outputs, and none
        named here or in the goal, the rows are by output and input, and a constant
        output is left out.
        """
        names = self.fitted.chosen(meant_output(self.goal, output, Sensitivity))
        goals = [
            goal for name in names if isinstance(goal := goal_for(self.goal, name), Sensitivity)
        ]
        tolerance = min(each.tolerance for each in goals or [Sensitivity()])
        return self.fitted.analysis.sensitivity(names, tolerance)

    def reduce(
        self,
        method: str | None = None,
        keep: float | None = None,
        dimensions: int | None = None,
        output: str | None = None,
        **options: Any,
    ) -> "ReducedModel":
        """A model of few inputs or directions, from the surrogate alone.

        Args:
            method: By default that of a `Reduction` goal, or else "active-subspace".
            keep: The share of the variance to keep. By default that of the goal, or else 0.99.
            dimensions: How many to keep, instead.
            options: `order`, `centred`, `anchor`, `profile`, `samples`, `sweeps`, `step` and
                `seed`, as for `leadline.strategies.reduction.request.Request`.
        """
        from leadline.strategies.reduction.request import Request

        name = self.fitted.one(meant_output(self.goal, output, Reduction))
        own = goal_for(self.goal, name)
        goal = own if isinstance(own, Reduction) else Reduction()
        if keep is None and dimensions is None and options.get("order") in (None, "auto"):
            keep = goal.keep
        request = Request.of(
            method or goal.method, keep, dimensions, {"seed": self.fitted.seed} | options
        )
        # A campaign that looked for directions has judged its own fit of them.
        judged = goal is own and goal.method in DIRECTION_METHODS and self.reached
        return self.fitted.analysis.reduce(name, request, may_refit=not judged)


def _stop_reason(history: History, known: StopReason | None) -> StopReason | None:
    if history.reached:
        return "goal"
    if history.stop:
        return history.stop.reason
    if known or not (run := history.run) or run.oracle:
        return known
    # A Learner records no stop.
    is_spent = run.budget is not None and history.simulated >= run.budget
    return history.short_ending or ("budget" if is_spent else None)


def _surrogate_of(run: Run) -> str:
    return run.surrogate or ("'stationary-gp'" if run.stationary else "'gp'")


def load(path: str | Path, surrogate: Regressor | str | None = None) -> Result:
    """Open a campaign, finished or running. It needs neither Ray nor the oracle's code.

    Args:
        path: Its folder, or its TOML file.
        surrogate: What predicts, as for `Campaign`. A scikit-learn regressor is never saved, so a
            campaign that had one only predicts if it is given here, and is then trained again.
    """
    folder = folder_of(path)
    history = read_history(folder)
    if isinstance(surrogate, str) and surrogate == "auto":
        surrogate = None
    regressor = None if surrogate is None else as_surrogate(surrogate)
    if surrogate is None or not (run := history.run):
        return Result(history, folder, regressor=regressor)
    name = None if regressor is None else describe(regressor)
    stationary = isinstance(surrogate, str) and surrogate == "stationary-gp"
    history.run = dataclasses.replace(run, surrogate=name, stationary=stationary)
    if not history.run.asks_the_same_as(run):
        log.warning(
            "The campaign in %s had the surrogate %s. Predictions now come from %s, about which "
            "its verdict and stop reason say nothing.",
            folder,
            _surrogate_of(run),
            _surrogate_of(history.run),
        )
        history.verdict = Verdict(0)
    if stationary != run.stationary:
        history.snapshot = None
    return Result(history, folder, regressor=regressor)
