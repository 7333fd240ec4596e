"""The text in which a program gets a number, and the numbers that such text can stand for."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from leadline.problem.inputs import Real

# CalculiX and other Fortran programs read this much of a free-format field, and drop the rest.
MAX_CHARACTERS = 20
FLOAT_DIGITS = 17
STYLE = re.compile(
    r"(?P<layout>(?:.?[<>=^])?[-+ ]?z?#?0?(?P<width>\d*)[,_]?)"
    r"(?:\.(?P<precision>\d+))?(?P<kind>[a-zA-Z%]?)"
)


@dataclass(frozen=True)
class Format:
    """A Python format, which may be empty. The names are those of Python's own manual."""

    layout: str = ""
    width: int = 0
    precision: int | None = None
    kind: str = ""

    @classmethod
    def parse(cls, style: str) -> "Format":
        if not (parts := STYLE.fullmatch(style)):
            raise ValueError("that is no format")
        precision = int(parts["precision"]) if parts["precision"] else None
        return cls(parts["layout"], int(parts["width"] or 0), precision, parts["kind"])

    def show(self, value: Any) -> str:
        precision = self._fitting_precision(value) if isinstance(value, float) else self.precision
        return self._text(value, self.layout, precision)

    def is_overflowed_by(self, text: str) -> bool:
        """In 1.6f, as C programs often have it, the width is no field's: no number could fit."""
        return (self.precision or 0) < self.width < len(text)

    def written(self, number: float) -> float:
        """The number that a program reads from the text of this one."""
        text = self._text(number, "", self._fitting_precision(number))
        return float(f"{text[:-1]}e-2" if self.kind == "%" else text)

    def _fitting_precision(self, number: float) -> int | None:
        """A format of no fixed shape drops digits to fit."""
        if self.kind not in ("", "g", "G") or (self.precision or 0) > self.width:
            return self.precision
        room = min(self.width or MAX_CHARACTERS, MAX_CHARACTERS)
        for precision in (self.precision, *range((self.precision or FLOAT_DIGITS) - 1, 0, -1)):
            text = self._text(number, self.layout, precision)
            if (
                len(text) <= max(room, self.width)
                and len(self._text(number, "", precision)) <= room
            ):
                return precision
        return self.precision

    def _text(self, value: Any, layout: str, precision: int | None) -> str:
        return format(value, layout + ("" if precision is None else f".{precision}") + self.kind)


def as_written(number: float, formats: Collection[Format]) -> float:
    """What the finest of an input's formats makes of it. A coarser one may be for a title."""
    return min((each.written(number) for each in formats), key=lambda k: abs(k - number))


class Rounding:
    """Moves a real input's values to those that survive being written, within its bounds.

    Args:
        recorded: Values that stay as they are, as a journal has results for them already.
    """

    def __init__(
        self, real: Real, formats: Collection[Format], recorded: Collection[float] = ()
    ) -> None:
        self.formats, self._recorded = formats, frozenset(recorded)
        self._low, self._high = self._inside(real.low, 1), self._inside(real.high, -1)

    def __call__(self, number: float) -> float:
        if number in self._recorded:
            return number
        return min(max(as_written(number, self.formats), self._low), self._high)

    def _inside(self, bound: float, inwards: int) -> float:
        """The written value nearest to a bound, on its inner side."""
        written = as_written(bound, self.formats)
        step = abs(written - bound)
        while (written - bound) * inwards < 0:
            written, step = as_written(bound + inwards * step, self.formats), 2 * step
        return written
