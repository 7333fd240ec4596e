"""What a campaign leaves: the data, the verdict and the surrogate."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from leadline.history import History, StopReason
from leadline.journal import read_history
from leadline.problem.errors import InputError, LeadlineError, unknown_name
from leadline.problem.goals import goal_from_description
from leadline.problem.observations import Observations
from leadline.summary import describe_state

if TYPE_CHECKING:
    import pandas as pd

    from leadline.surrogates.surrogate import Surrogate


class Result:
    """A campaign at one moment. The surrogate is built on first use.

    Attributes:
        outputs: The outputs' names.
        reached: Whether the goal holds on all of `data`.
        stop_reason: `goal`, `budget`, `max_time`, `exhausted`, `interrupted` or `error`. None if
            the campaign is still running or was killed.
        error: The estimated error of the worst output, in the goal's measure, or without a goal as
            a share of the output's standard deviation. NaN until there is an estimate.
        errors: The same by output.
        pending: The points that were handed out and have no result.
    """

    def __init__(
        self, history: History, path: Path | None, stop_reason: StopReason | None = None
    ) -> None:
        self.path, self.space = path, history.space
        self.goal = goal_from_description(history.run.goal if history.run else None)
        self.evaluations = tuple(history.evaluations)
        self.pending = [dict(point) for point in history.pending]
        self.outputs = tuple(history.outputs)
        self.reached = history.reached
        self.stop_reason = history.stop.reason if history.stop else stop_reason
        if self.reached:
            self.stop_reason = "goal"
        self.errors = dict(history.verdict.errors)
        self.error = max(self.errors.values(), default=float("nan"))
        self._snapshot = history.snapshot
        self._reference = history.run.reference if history.run else None
        self._summary = describe_state(history)

    def __repr__(self) -> str:
        return f"<Result: {self._summary}, stop reason {self.stop_reason}>"

    @functools.cached_property
    def data(self) -> "pd.DataFrame":
        """One row per evaluation: inputs, outputs, status, seconds, started_at and failure."""
        import pandas as pd

        rows = self.evaluations
        columns: dict[str, Any] = {k: [row.point[k] for row in rows] for k in self.space.names}
        columns |= {k: [row.outputs.get(k, np.nan) for row in rows] for k in self.outputs}
        started = np.array([row.started_at for row in rows], dtype=float)
        columns["status"] = [row.status for row in rows]
        columns["seconds"] = np.array([row.seconds for row in rows], dtype=float)
        columns["started_at"] = pd.to_datetime(started, unit="s", utc=True)
        columns["failure"] = [row.failure for row in rows]
        return pd.DataFrame(columns)

    @functools.cached_property
    def reference_points(self) -> "pd.DataFrame":
        """Evenly spread points that satisfy the constraint, for averaging predictions over."""
        import pandas as pd

        from leadline.strategies.settings import Settings

        unit = np.array(self._reference) if self._reference else Settings(self.space).reference
        return pd.DataFrame(self.space.decode(unit))

    def predict(self, points: Any, output: str | None = None, return_std: bool = False) -> Any:
        """The surrogate's values at a DataFrame, a dict, a list of dicts or an (n, d) array.

        Returns an (n,) array; with several outputs and none named, a DataFrame with a column for
        each. With `return_std`, also the expected root-mean-square difference from a new run.
        """
        x = self.space.embed(self.space.encode(points))
        names, models = self._chosen(output), self._surrogate.outputs

        def table(of: Callable[[str], np.ndarray]) -> Any:
            if len(names) == 1:
                return of(names[0])
            import pandas as pd

            index = points.index if isinstance(points, pd.DataFrame) else None
            return pd.DataFrame({name: of(name) for name in names}, index=index)

        mean = table(lambda name: models[name].predict(x))
        return (mean, table(lambda name: models[name].deviation(x))) if return_std else mean

    def probability_valid(self, points: Any, output: str | None = None) -> np.ndarray:
        """The probability that a run gives any output, or the one named, at each point."""
        self._chosen(output)
        return self._surrogate.probability_valid(self.space.encode(points), output)

    def leave_one_out(self, output: str | None = None) -> "pd.DataFrame":
        """Each result (`actual`) beside its prediction from all the others (`predicted`).

        The index is that of `data`.
        """
        import pandas as pd

        names = self._chosen(output)
        if len(names) != 1:
            raise InputError(f"Name the output meant, one of: {', '.join(names)}.")
        predicted = self._surrogate.outputs[names[0]].leave_one_out()
        actual = self.data[names[0]].dropna().iloc[: len(predicted)]
        return pd.DataFrame({"actual": actual, "predicted": predicted})

    def _chosen(self, output: str | None) -> tuple[str, ...]:
        if not self.outputs:
            raise LeadlineError("There is no surrogate, because no evaluation has given a value.")
        if output is not None and output not in self.outputs:
            raise InputError(unknown_name("output", output, self.outputs))
        return self.outputs if output is None else (output,)

    @functools.cached_property
    def _surrogate(self) -> "Surrogate":
        from leadline.surrogates.surrogate import Surrogate, fit_snapshot

        observations = Observations(self.space)
        observations.extend(self.evaluations)
        snapshot = self._snapshot
        if snapshot is None or not snapshot.covers(observations, self.outputs):
            # Cut off before its fit, so there is no judged model to be faithful to.
            snapshot = fit_snapshot(observations, self.outputs, snapshot)
        return Surrogate(snapshot, observations)


def load(path: str | Path) -> Result:
    """Open a campaign folder, finished or running. It needs neither Ray nor the oracle's code."""
    folder = Path(path).expanduser().absolute()
    return Result(read_history(folder), folder)
