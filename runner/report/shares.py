"""Shares of an output's variance: each input's, and what a reduced model keeps."""

import functools
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from leadline.problem.goals import Sensitivity, goal_for
from leadline.report.charts import BLUE, GREY, INK, PALE_BLUE, Chart, Key, Panel
from leadline.report.findings import Findings
from leadline.report.overview import Table
from leadline.report.predictions import draw_parity
from leadline.report.scales import InputScale, as_text, dots, label_output, spans_decades, use_log
from leadline.wording import counted, listed, percent, rounded_down, shortened

if TYPE_CHECKING:
    import pandas as pd

    from leadline.strategies.reduction.reduced import ReducedModel

MOST_BARS, MOST_DIRECTIONS = 12, 2
# A model that averages over the removed inputs is slow, so only so many runs are compared with it.
MOST_COMPARED = 200


def sensitivity(findings: Findings, output: str) -> Chart:
    whole = findings.sensitivity(output)
    table, rows = whole.iloc[:MOST_BARS], np.arange(min(len(whole), MOST_BARS))

    def draw(axes: Axes) -> None:
        for kind, colour, shift in (("total", BLUE, -0.19), ("first", PALE_BLUE, 0.19)):
            axes.barh(rows + shift, table[kind], 0.36, color=colour)
            axes.hlines(rows + shift, table[f"{kind}_low"], table[f"{kind}_high"], INK, lw=1.1)
        _name_rows(axes, list(table.index))
        axes.set_xlabel(f"share of the variance of {as_text(output, 20)}")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set_xlim(left=0)

    def cell(index: "pd.Series", kind: str) -> str:
        reach = max(index[f"{kind}_high"] - index[kind], index[kind] - index[f"{kind}_low"])
        return f"{index[kind]:.3f} ± {np.ceil(1e3 * reach) / 1e3:.3f}"

    figures = [[str(k), cell(row, "total"), cell(row, "first")] for k, row in table.iterrows()]
    caption = (
        "The first-order Sobol index is the share that an input causes alone, and the total index "
        f"the share in which it has any part. {whole.attrs['note']}"
    )
    if len(whole) > len(table):
        rest = whole["total_high"].iloc[MOST_BARS:]
        caption += f" No interval of the other {len(rest)} reaches above {rest.max() + 5e-4:.3f}."
    if not isinstance(goal_for(findings.result.goal, output), Sensitivity):
        caption += " These indices were not the goal, and no verdict covers them."
    keys = [Key("total", BLUE, "area"), Key("first-order", PALE_BLUE, "area")]
    return Chart(
        [Panel(f"Sobol indices of {output}", draw)],
        caption,
        [*keys, Key("95% interval", INK, "line")],
        height=0.9 + 0.36 * max(len(rows), 2),
        table=Table(("Input", "Total", "First-order"), figures),
    )


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), [as_text(name, 20) for name in names], color=INK)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def reduction(findings: Findings, model: "ReducedModel") -> Chart:
    values = findings.values(model.output)
    x, y = findings.x[np.isfinite(values)], values[np.isfinite(values)]
    points, keys = findings.space.decode(x), []
    if model.dimensions == 1:
        draw = functools.partial(_draw_profile, model, x, model.transform(points)[:, 0], y)
        keys = [Key("run", BLUE, "dot"), Key("reduced model", INK, "line")]
    else:
        some = np.random.default_rng(0).permutation(len(y))[:MOST_COMPARED]
        predicted = model.predict([points[row] for row in some])
        draw = functools.partial(draw_parity, model.output, y[some], predicted)
    panels = [Panel(f"The reduced model of {model.output} beside the runs", draw)]
    if model.dimensions == 2:
        draw = functools.partial(_draw_plane, model, x, model.transform(points), y)
        panels.append(Panel(f"The runs' {model.output} in the kept plane", draw))
    kept = shortened(listed(model.inputs), 300)
    if model.basis is not None:
        kept = counted(model.dimensions, "direction")
        for k in range(min(model.dimensions, MOST_DIRECTIONS)):
            draw = functools.partial(_draw_direction, model, k)
            panels.append(Panel(f"The inputs' weights in direction {k + 1}", draw))
    if model.eigenvalues is not None and np.any(model.eigenvalues > 0):
        panels.append(Panel("The eigenvalues", functools.partial(_draw_eigenvalues, model)))
    share, low = (percent(rounded_down(k)) for k in (model.share, model.share_interval[0]))
    caption = (
        f"By {model.method}, the model of {kept} keeps {share} of the surrogate's variance, and "
        f"at least {low} of the simulator's by its 95% interval; {model.note}."
    )
    if model.basis is not None:
        caption += " Directions are in coordinates in which each input runs from 0 to 1."
    return Chart(
        panels, caption, keys, columns=3 if len(panels) % 2 and len(panels) > 1 else 2, height=3
    )


def _draw_profile(
    model: "ReducedModel", x: np.ndarray, along: np.ndarray, y: np.ndarray, axes: Axes
) -> None:
    if model.basis is None:
        scale = InputScale(model.space, model.space.names.index(model.inputs[0]))
        steps = scale.steps(60)
        along, places = scale.scatter(x), scale.place(steps)
        scale.label(axes.xaxis)
    else:
        places = steps = np.linspace(along.min(), along.max(), 100)
        axes.set_xlabel("direction 1")
    axes.scatter(along, y, color=BLUE, alpha=0.7, **dots(len(y)))
    axes.plot(places, model.profile(steps[:, None]), color=INK, linewidth=1.2)
    label_output(axes.yaxis, model.output, y)


def _draw_plane(
    model: "ReducedModel", x: np.ndarray, places: np.ndarray, y: np.ndarray, axes: Axes
) -> None:
    if model.basis is None:
        scales = [InputScale(model.space, model.space.names.index(k)) for k in model.inputs]
        places = np.column_stack([each.scatter(x) for each in scales])
        scales[0].label(axes.xaxis)
        scales[1].label(axes.yaxis)
    else:
        axes.set(xlabel="direction 1", ylabel="direction 2")
    norm = "log" if spans_decades(y) else "linear"
    runs = axes.scatter(places[:, 0], places[:, 1], c=y, norm=norm, **dots(len(y)))
    axes.figure.colorbar(runs, ax=axes, aspect=30, format="%g", label=as_text(model.output))


def _draw_direction(model: "ReducedModel", column: int, axes: Axes) -> None:
    weights = model.directions.iloc[:, column]
    largest = weights.iloc[np.sort(np.argsort(-weights.abs().to_numpy())[:MOST_BARS])]
    axes.barh(range(len(largest)), largest, 0.6, color=BLUE)
    axes.axvline(0, color=GREY, linewidth=0.8)
    _name_rows(axes, list(largest.index))
    which = "largest weights" if len(largest) < len(weights) else "weight"
    axes.set_xlabel(f"{which} in direction {column + 1}")


def _draw_eigenvalues(model: "ReducedModel", axes: Axes) -> None:
    assert model.eigenvalues is not None
    shares = np.maximum(model.eigenvalues / model.eigenvalues.sum(), 1e-12)
    numbers = np.arange(1, len(shares) + 1)
    colours = [BLUE if k <= model.dimensions else GREY for k in numbers]
    axes.scatter(numbers, shares, 22, colours, linewidths=0)
    use_log(axes.yaxis, shares.min(), shares.max())
    axes.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True))
    axes.set(xlabel="direction (kept in blue)", ylabel="share of the eigenvalues")
    axes.grid(axis="y")
