"""`Result.plot`: the report's charts as matplotlib figures."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from leadline.problem.errors import InputError
from leadline.problem.goals import LevelSet, Sensitivity, meant_output
from leadline.report import convergence, levels, points, predictions, shares, timeline
from leadline.report.charts import as_figure
from leadline.report.findings import Findings, names_among

MOST_TRAILS, MOST_PAIRED = 12, 8
Names = str | Sequence[str] | None


class Plots:
    """Each method returns a new figure, or raises a `LeadlineError` that says why there is none.

    `output` is needed only if there are several, and the goal does not name one.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def __repr__(self) -> str:
        return f"<Plots: {', '.join(f'{name}()' for name in vars(Plots) if name[0] != '_')}>"

    def convergence(self, output: str | None = None) -> Figure:
        """The estimated error, or a level set's risk, against the number of results."""
        findings = self._findings
        names = findings.outputs[:MOST_TRAILS] if output is None else [self._output(output)]
        return as_figure(convergence.convergence(findings, names))

    def predicted_against_actual(self, output: str | None = None) -> Figure:
        """Each result beside its prediction by a model that did not see it."""
        return as_figure(predictions.predicted_against_actual(self._findings, self._output(output)))

    def slices(
        self, output: str | None = None, inputs: Names = None, at: Mapping[str, Any] | None = None
    ) -> Figure:
        """The prediction and its uncertainty along each input. `at` moves some from the centre."""
        findings, name = self._findings, self._output(output)
        space = findings.space
        if at is not None and not hasattr(at, "keys"):
            raise InputError(f"at must be a dict of values for some inputs, not {at!r}.")
        moved = {} if at is None else dict(at)
        point = space.point(space.decode(findings.centre(name)[None])[0] | moved)
        columns = self._columns(inputs, len(space))
        return as_figure(predictions.slices(findings, name, columns, space.encode([point])[0]))

    def points(self, inputs: Names = None) -> Figure:
        """Where runs and failures fell, for each pair of the inputs."""
        return as_figure(points.points(self._findings, self._columns(inputs, MOST_PAIRED)))

    def level_set(self, output: str | None = None, inputs: Names = None) -> Figure:
        """The candidates' labels and the predicted surface, in the plane of two inputs."""
        name = self._output(output, LevelSet)
        return as_figure(levels.level_set(self._findings, name, self._columns(inputs, 2)))

    def sensitivity(self, output: str | None = None) -> Figure:
        """The largest Sobol indices, with their intervals."""
        return as_figure(shares.sensitivity(self._findings, self._output(output, Sensitivity)))

    def reduction(self, *arguments: Any, **options: Any) -> Figure:
        """The model that `Result.reduce` gives for the same arguments."""
        model = self._findings.result.reduce(*arguments, **options)
        return as_figure(shares.reduction(self._findings, model))

    def timeline(self) -> Figure:
        """When each worker was running what."""
        return as_figure(timeline.timeline(self._findings))

    def _output(self, output: str | None, kind: type = object) -> str:
        result = self._findings.result
        return result.fitted.one(meant_output(result.goal, output, kind))

    def _columns(self, inputs: Names, most: int) -> list[int] | None:
        if inputs is None:
            return None
        known = self._findings.space.names
        names = names_among(known, inputs, "input")
        if len(names) > most:
            raise InputError(f"This plot takes {most} inputs at most, not {len(names)}.")
        return [known.index(name) for name in names]
