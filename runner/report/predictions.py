"""What the surrogate predicts: at results that it has not seen, and along each input."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from leadline.problem.goals import LevelSet, goal_for
from leadline.report.charts import BLUE, GREY, INK, PALE_BLUE, RED, Chart, Key, Panel
from leadline.report.findings import Findings
from leadline.report.scales import InputScale, dots, label_output, spans_decades
from leadline.status import describe_point
from leadline.strategies.stopping import error_of
from leadline.surrogates.regressors import FOLDS
from leadline.wording import counted, shortened

MOST_SLICES, ROW, STEPS = 9, 3, 61
NEGLIGIBLE = 0.01


def predicted_against_actual(findings: Findings, output: str) -> Chart:
    actual, predicted = findings.held_out(output)
    is_relative = spans_decades(actual) and predicted.min() > 0
    misses = 100 * (predicted / actual - 1) if is_relative else predicted - actual

    def draw_misses(axes: Axes) -> None:
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.scatter(actual, misses, color=BLUE, alpha=0.7, **dots(len(actual)))
        label_output(axes.xaxis, f"actual {output}", actual)
        axes.set_ylabel("miss, % of actual" if is_relative else "predicted less actual")

    draw = functools.partial(draw_parity, output, actual, predicted)
    panels = [Panel(f"Predicted against actual {output}", draw), Panel("The misses", draw_misses)]
    way = f"by {FOLDS}-fold cross-validation" if findings.is_regressor else "from all the others"
    caption = (
        f"Each of {counted(len(actual), 'result')} is predicted {way}. The misses have a root "
        f"mean square of {error_of('rmse', actual, predicted):.2g}, and the largest is "
        f"{np.abs(predicted - actual).max():.2g}. Runs are seldom spread evenly, so this is a "
        "check on the surrogate and not its error over the space."
    )
    return Chart(panels, caption)


def draw_parity(output: str, actual: np.ndarray, predicted: np.ndarray, axes: Axes) -> None:
    both = np.concatenate([actual, predicted])
    axes.plot(*2 * [[both.min(), both.max()]], color=GREY, linewidth=0.8, zorder=0)
    axes.scatter(actual, predicted, color=BLUE, alpha=0.7, **dots(len(actual)))
    label_output(axes.xaxis, f"actual {output}", both)
    label_output(axes.yaxis, f"predicted {output}", both)


@dataclass(frozen=True)
class Slice:
    """The surrogate along one input. `band` is half the width of its uncertainty."""

    scale: InputScale
    places: np.ndarray
    mean: np.ndarray
    band: np.ndarray
    doubtful: np.ndarray

    @classmethod
    def of(cls, findings: Findings, output: str, centre: np.ndarray, column: int) -> "Slice":
        scale = InputScale(findings.space, column)
        steps = scale.steps(5 * STEPS if len(centre) == 1 else STEPS)
        x = np.tile(centre, (len(steps), 1))
        x[:, column] = steps
        mean, deviation = findings.mean(x, output), findings.deviation(x, output)
        band = 0 * mean if deviation is None else 2 * deviation
        return cls(scale, scale.place(steps), mean, band, findings.is_doubtful(x, output))

    def draw(self, axes: Axes) -> None:
        places, sure = self.places, np.where(self.doubtful, np.nan, self.mean)
        if self.scale.is_real or len(places) >= STEPS:
            axes.fill_between(places, sure - self.band, sure + self.band, color=PALE_BLUE, lw=0)
            if self.doubtful.any():
                axes.plot(places, self.mean, color=GREY, linestyle="--", linewidth=0.9)
            axes.plot(places, sure, color=BLUE, linewidth=1.7)
        else:
            axes.vlines(places, sure - self.band, sure + self.band, color=PALE_BLUE, linewidth=7)
            axes.plot(places, sure, "o", color=BLUE, markersize=4.5)
            doubted = places[self.doubtful], self.mean[self.doubtful]
            axes.plot(*doubted, "_", color=GREY, markersize=7)
        self.scale.label(axes.xaxis)


def slices(
    findings: Findings,
    output: str,
    columns: list[int] | None = None,
    centre: np.ndarray | None = None,
) -> Chart:
    columns = columns or _worth_a_slice(findings, output)
    through = findings.centre(output) if centre is None else centre
    found = [Slice.of(findings, output, through, column) for column in columns]
    values, goal = findings.values(output), goal_for(findings.result.goal, output)
    levels = [goal.threshold] if isinstance(goal, LevelSet) else []
    is_alone = len(findings.space) == 1
    span = _span(found, values, [*levels, *(values[np.isfinite(values)] if is_alone else [])])

    def draw(each: Slice, axes: Axes) -> None:
        each.draw(axes)
        if is_alone:
            axes.scatter(
                each.scale.scatter(findings.x), values, color=INK, zorder=3, **dots(len(values))
            )
        for level in levels:
            axes.axhline(level, color=RED, linestyle="--", linewidth=1)
        label_output(axes.yaxis, shortened(output, 26), values)
        if span[0] < span[1]:
            axes.set_ylim(*span)
        axes.grid(axis="y")

    keys = [Key("prediction", BLUE, "line")]
    if any(each.band.any() for each in found):
        own = "two of the regressor's own deviations, uncalibrated"
        keys.append(Key(own if findings.is_regressor else "two deviations", PALE_BLUE, "area"))
    if any(each.doubtful.any() for each in found):
        keys.append(Key("likely to fail, or not allowed", GREY, "dashes"))
    keys += [Key("threshold", RED, "dashes")] * len(levels) + [Key("run", INK, "dot")] * is_alone
    panels = [Panel(f"{output} along {k.scale.name}", functools.partial(draw, k)) for k in found]
    across = 2 if len(panels) == 4 else min(len(panels), ROW)
    caption = _describe_slices(findings, through, len(columns))
    return Chart(panels, caption, keys, across, height=3.2 if is_alone else 2.4)


def _worth_a_slice(findings: Findings, output: str) -> list[int]:
    """Of many inputs, those with next to no effect only fill up a row."""
    columns = findings.leading_inputs(output, MOST_SLICES)
    if len(columns) == len(findings.space):
        return columns
    influence = findings.influence(output)[columns]
    return columns[: ROW * math.ceil(np.sum(influence >= NEGLIGIBLE * influence[0]) / ROW)]


def _span(found: list[Slice], values: np.ndarray, others: list[float]) -> tuple[float, float]:
    """The same for all slices, so that they compare. Wild extrapolation does not widen it."""
    ends = [(k.mean + side * k.band)[~k.doubtful] for k in found for side in (-1, 0, 1)]
    shown = np.concatenate([*ends, others])
    shown = shown if len(shown) else found[0].mean
    if spans_decades(values):
        least = np.nanmin(values) / 10
        return max(shown.min(), least) / 1.3, max(shown.max(), least) * 1.3
    room = 0.05 * np.ptp(shown)
    return shown.min() - room, shown.max() + room


def _describe_slices(findings: Findings, centre: np.ndarray, count: int) -> str:
    parts, space = [], findings.space
    if len(space) > 1:
        point = shortened(describe_point(space.decode(centre[None])[0]), 240)
        parts.append(f"One input varies, and the others stay at {point}.")
    if count < len(space):
        parts.append(f"Shown are the {count} of {len(space)} inputs that move the output most.")
    if not findings.is_regressor:
        parts.append(
            "The band is meant to hold about 95% of new runs, and may be thinner than the line."
        )
    if findings.run and findings.run.constrained:
        parts.append("The constraint is not stored, so its edge is only approximate.")
    return " ".join(parts)
