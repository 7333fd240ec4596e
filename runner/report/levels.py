"""The map of a level set: the candidates' labels, beside the surface that they come from."""

import dataclasses
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, TwoSlopeNorm

from leadline.problem.errors import LeadlineError
from leadline.report.charts import INK, Chart, Key, Panel
from leadline.report.findings import Findings
from leadline.report.predictions import slices
from leadline.report.scales import InputScale, as_text, dots
from leadline.status import describe_point
from leadline.wording import shortened

LABELS = {"below": "#a9cbea", "above": "#ec9b85", "margin": "#f5d05c", "failed": "#c4c9ce"}
SIDES = LinearSegmentedColormap.from_list("sides", ["#4c8cc7", "#fbfaf7", "#d9654a"])
STEPS, MOST_DRAWN = 90, 20_000


def level_set(findings: Findings, output: str, columns: list[int] | None = None) -> Chart:
    if output not in findings.result.level_sets:
        raise LeadlineError(f"There is no level set of {output}. Give it the goal LevelSet(...).")
    found, space = findings.result.level_sets[output], findings.space
    x, values = space.encode(found.candidates), findings.values(output)
    codes = np.select([found.labels == each for each in LABELS], range(len(LABELS)))
    shown = np.random.default_rng(0).permutation(len(x))[:MOST_DRAWN]
    words = {"margin": f"within {found.margin:.3g}", "failed": "fails"}
    keys = [
        Key(words.get(label, f"{label} {found.threshold:g}"), colour, "area")
        for label, colour in LABELS.items()
        if label in found.labels
    ]
    certified = "certified" if findings.result.reached else "not certified"
    # The plane goes through the run nearest to the threshold, so that it shows the boundary.
    centre = findings.x[np.nanargmin(np.abs(values - found.threshold))]
    scales = [InputScale(space, k) for k in columns or findings.leading_inputs(output, 2)]
    if len(scales) == 1:
        line = slices(findings, output, [scales[0].column], centre)

        def draw_line(axes: Axes) -> None:
            line.panels[0].draw(axes)
            at, foot = scales[0].scatter(x[shown]), axes.get_xaxis_transform()
            colours = np.array([*LABELS.values()])[codes[shown]].tolist()
            axes.vlines(at, 0, 0.05, colours, linewidth=2, transform=foot, rasterized=True)

        panels = [Panel(f"The labels of {output}", draw_line)]
        caption = f"The candidates' labels, along the foot, are {certified}."
        return dataclasses.replace(line, panels=panels, caption=caption, keys=[*keys, *line.keys])
    across, up = scales
    runs = findings.x[np.isfinite(values)] if len(space) == 2 else findings.x[:0]

    def draw_labels(axes: Axes) -> None:
        _draw_candidates(axes, across, up, x, codes, shown)
        axes.scatter(across.scatter(runs), up.scatter(runs), color=INK, **dots(4 * len(runs)))
        _frame(axes, across, up, f"Candidates ({certified})")

    steps = across.steps(STEPS), up.steps(STEPS)
    plane = np.tile(centre, (len(steps[0]) * len(steps[1]), 1))
    plane[:, across.column], plane[:, up.column] = (k.ravel() for k in np.meshgrid(*steps))
    mean = np.ma.array(findings.mean(plane, output), mask=findings.is_doubtful(plane, output))

    def draw_surface(axes: Axes) -> None:
        _draw_surface(axes, across, up, steps, mean.reshape(len(steps[1]), -1), found.threshold)
        _frame(axes, across, up, f"Predicted {as_text(output, 26)}")

    caption = "The surface is the surrogate's prediction, and no certificate covers it."
    if len(space) > 2:
        point = space.decode(centre[None])[0]
        rest = {name: point[name] for name in space.names if name not in (across.name, up.name)}
        caption = (
            "Candidates are drawn whatever their other inputs, so the two sides can overlap. "
            f"{caption} It is the plane at {shortened(describe_point(rest), 200)}."
        )
    caption += " It is blank where runs would fail or are not allowed." * bool(mean.mask.any())
    panels = [Panel(f"The labels of {output}", draw_labels), Panel(output, draw_surface)]
    keys += [Key("threshold", INK, "line")] * (across.is_real and up.is_real)
    return Chart(panels, caption, keys + [Key("run", INK, "dot")] * bool(len(runs)), height=3.8)


def _frame(axes: Axes, across: InputScale, up: InputScale, title: str) -> None:
    across.label(axes.xaxis, margin=0.01)
    up.label(axes.yaxis, margin=0.01)
    axes.set_title(title)


def _draw_candidates(
    axes: Axes,
    across: InputScale,
    up: InputScale,
    x: np.ndarray,
    codes: np.ndarray,
    shown: np.ndarray,
) -> None:
    """As cells if they are a grid in this plane, perhaps with holes. Else, some as dots."""
    colours: dict[str, Any] = {
        "cmap": ListedColormap([*LABELS.values()]),
        "vmin": 0,
        "vmax": len(LABELS) - 1,
    }
    (a, column), (b, row) = (np.unique(x[:, k.column], return_inverse=True) for k in (across, up))
    if x.shape[1] == 2 and min(len(a), len(b)) > 1 and len(a) * len(b) <= 4 * len(x):
        cells = np.full((len(b), len(a)), np.nan)
        cells[row, column] = codes
        axes.pcolormesh(across.edges(a), up.edges(b), cells, rasterized=True, **colours)
        return
    look: dict[str, Any] = dots(len(shown) // 5) | {"rasterized": True} | colours
    axes.scatter(across.scatter(x[shown]), up.scatter(x[shown]), c=codes[shown], **look)


def _draw_surface(
    axes: Axes,
    across: InputScale,
    up: InputScale,
    steps: tuple[np.ndarray, np.ndarray],
    mean: np.ma.MaskedArray,
    threshold: float,
) -> None:
    if not mean.count():
        return
    low, high = min(mean.min(), threshold), max(mean.max(), threshold)
    room = 0.02 * (high - low) or 1e-6 * abs(threshold) or 1.0
    norm = TwoSlopeNorm(threshold, low - room, high + room)
    edges = across.edges(steps[0]), up.edges(steps[1])
    mesh = axes.pcolormesh(*edges, mean, cmap=SIDES, norm=norm, rasterized=True)
    bar = axes.figure.colorbar(mesh, ax=axes, aspect=30, pad=0.02, format="%.4g")
    bar.set_ticks(sorted({low, threshold, high}))
    bar.outline.set_visible(False)
    if across.is_real and up.is_real and low < threshold < high:
        places = across.place(steps[0]), up.place(steps[1])
        axes.contour(*places, mean, [threshold], colors=INK, linewidths=1.2, linestyles="-")
