"""A chart is a row of panels. Python gets one figure, and the page an image of each, to reflow."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.lines import Line2D

from leadline.report.overview import Table

INK, GREY, FAINT = "#1c2733", "#66727f", "#e4e8ec"
BLUE, PALE_BLUE, RED, AMBER, GREEN = "#1f63a8", "#b9d4ee", "#c8372d", "#e2a12b", "#24805a"
# In inches, of which a browser shows each as 96 pixels.
PAGE_WIDTH, PHONE_WIDTH = 9.8, 3.6
STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "text.usetex": False,
    "text.parse_math": True,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#aab3bc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "leadline",
    "svg.image_inline": True,
}
MARKS: dict[str, dict[str, Any]] = {
    "line": {},
    "dashes": {"linestyle": "--"},
    "area": {"linestyle": "", "marker": "s", "markersize": 9},
    "dot": {"linestyle": "", "marker": "o", "markersize": 5},
    "ring": {"linestyle": "", "marker": "o", "markerfacecolor": "none"},
    "cross": {"linestyle": "", "marker": "x"},
}


@dataclass(frozen=True)
class Key:
    """One entry of a legend. `mark` is one of `MARKS`."""

    label: str
    colour: str
    mark: str


@dataclass(frozen=True)
class Panel:
    description: str
    draw: Callable[[Axes], None]


@dataclass(frozen=True)
class Chart:
    """`columns` panels fill the page's width, and each is `height` inches high."""

    panels: Sequence[Panel]
    caption: str
    keys: Sequence[Key] = ()
    columns: int = 2
    height: float = 3.2
    table: Table | None = None


class NotebookFigure(Figure):
    """It shows in a notebook although pyplot, which would keep it alive, does not know of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def as_figure(chart: Chart) -> Figure:
    columns = min(chart.columns, len(chart.panels))
    rows, width = math.ceil(len(chart.panels) / columns), PAGE_WIDTH * columns / chart.columns
    with matplotlib.rc_context(STYLE):
        figure = NotebookFigure((width, rows * chart.height + 0.4), layout="constrained")
        for place, panel in enumerate(chart.panels, 1):
            panel.draw(figure.add_subplot(rows, columns, place))
        if chart.keys:
            marks = [Line2D([], [], color=key.colour, **MARKS[key.mark]) for key in chart.keys]
            labels = [key.label for key in chart.keys]
            figure.legend(marks, labels, loc="outside upper left", ncols=int(width / 1.6))
    return figure


def as_image(panel: Panel, width: float, height: float) -> str:
    """A data URL. As an image, an SVG can neither run a script nor fetch anything."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The browser sets the text, in fonts that have more scripts than matplotlib's.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height))
        panel.draw(figure.add_subplot())
        # A figure with a layout engine of its own would be drawn twice.
        TightLayoutEngine(pad=0.5).execute(figure)
        figure.savefig(image := io.BytesIO(), format="svg", dpi=170, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
