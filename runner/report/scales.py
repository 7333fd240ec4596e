"""Inputs and outputs on a panel's axes, in the user's units and under the user's names."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from leadline.problem.inputs import Choice, Input, Integer, Real, cell_of
from leadline.problem.space import Space
from leadline.wording import shortened

MOST_OPTION_TICKS = 12
# More marks than this are drawn as pixels, which keeps the page small.
MOST_VECTORS = 400


def as_text(name: object, most: int = 36) -> str:
    """A name that matplotlib shows as it is, and that any SVG can hold."""
    printable = "".join(each if each.isprintable() else " " for each in str(name))
    return shortened(printable, most).replace("$", r"\$")


def dots(count: int) -> dict[str, Any]:
    """The look of so many points in one scatter plot."""
    size = float(np.clip(2_500 / max(count, 1) ** 0.9, 3, 20))
    return {"s": size, "linewidths": 0, "rasterized": count > MOST_VECTORS}


def use_log(axis: Axis, low: float, high: float, as_percent: bool = False) -> None:
    """A log scale with plain numbers, as many as suit the span."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    decades = np.log10(high) - np.log10(low)
    steps = (1.0,) if decades > 2.2 else (1.0, 3.0) if decades > 1.4 else (1.0, 2.0, 5.0)
    spaced = ticker.LogLocator(subs=steps, numticks=7)
    axis.set_major_locator(spaced if decades > 0.7 else ticker.MaxNLocator(5))
    axis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if as_percent else f"{value:g}")
    axis.set_minor_locator(ticker.NullLocator())


def spans_decades(values: np.ndarray) -> bool:
    """Whether a linear scale would press most of these values against zero."""
    low, middle, high = np.nanquantile(values, [0, 0.5, 1])
    return bool(low > 0 and high > 100 * low and high > 15 * middle)


def label_output(axis: Axis, label: str, values: np.ndarray) -> None:
    axis.set_label_text(as_text(label, 40))
    if spans_decades(values):
        use_log(axis, np.nanmin(values), np.nanmax(values))
    else:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))


class InputScale:
    """One input along an axis. The options of a choice are at 0, 1, 2 and so on."""

    def __init__(self, space: Space, column: int) -> None:
        self.column, self.name = column, space.names[column]
        self.input: Input = space.inputs[self.name]
        self.is_real = isinstance(self.input, Real)

    def steps(self, most: int) -> np.ndarray:
        """Unit coordinates from end to end, and all options of a choice."""
        if self.is_real:
            return np.linspace(0, 1, most)
        size = int(self.input.size)
        count = size if isinstance(self.input, Choice) else min(size, most)
        return (np.linspace(0, size - 1, count).round() + 0.5) / size

    def place(self, unit: np.ndarray) -> np.ndarray:
        if isinstance(self.input, Choice):
            return cell_of(unit, self.input.size).astype(float)
        return np.array(self.input.from_unit(unit), dtype=float)

    def scatter(self, x: np.ndarray) -> np.ndarray:
        """The places of (n, d) points. Discrete values are spread a little, so that all show."""
        spread = np.random.default_rng(self.column).uniform(-0.22, 0.22, len(x))
        return self.place(x[:, self.column]) + (0 if self.is_real else spread)

    def edges(self, unit: np.ndarray) -> np.ndarray:
        """The places of the borders between cells around these rising coordinates."""
        if self.is_real:
            return self.place(np.r_[unit[0], (unit[1:] + unit[:-1]) / 2, unit[-1]])
        places = self.place(unit)
        return np.r_[places[0] - 0.5, (places[1:] + places[:-1]) / 2, places[-1] + 0.5]

    def label(self, axis: Axis, margin: float = 0.02) -> None:
        each, along = self.input, axis.axis_name  # type: ignore[attr-defined]
        axis.set_label_text(as_text(self.name))
        if isinstance(each, Choice):
            low, high = -0.5, each.size - 0.5
            shown = range(0, each.size, -(-each.size // MOST_OPTION_TICKS))
            labels = [as_text(each.options[k], 14) for k in shown]
            crowded = along == "x" and len(labels) * max(map(len, labels)) > 30
            slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
            axis.set_ticks(shown, labels, **slant)
        elif isinstance(each, Integer):
            low, high = each.low - 0.5, each.high + 0.5
            axis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        elif each.log:
            use_log(axis, each.low, each.high)
            room = (each.high / each.low) ** margin
            low, high = each.low / room, each.high * room
        else:
            axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            room = (each.high - each.low) * margin
            low, high = each.low - room, each.high + room
        axis.axes.set(**{f"{along}lim": (low, high)})
