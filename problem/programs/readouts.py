"""Numbers as solvers print them, and making one value of many."""

import json
import math
import re
import reprlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

SIGN = r"[-+\u2212]"
# Fortran writes 1.5D+03, and drops the letter before three digits. Nastran drops it always: 2.3+2.
# In 2.3+2i, though, that is an imaginary part.
NUMBER_TEXT = (
    rf"{SIGN}?(?:(?:\d+\.\d*|\.\d+)[-+]\d{{1,3}}(?![ij]\b)"
    rf"|(?:\d+(?:\.\d*)?|\.\d+)(?:[dDeEqQ]{SIGN}?\d{{1,3}})?)"
)
# Microsoft's C library writes 1.#INF and -1.#IND, and rounds them to 1.#J or 1.$.
NOT_FINITE_TEXT = rf"{SIGN}?(?i:[qs]?nan[qs]?(?:\(\w*\))?|inf(?:inity)?|1\.(?:\#\w*[-+]?\d*|\$))"
NUMBER, NOT_FINITE = re.compile(NUMBER_TEXT), re.compile(NOT_FINITE_TEXT)
EXPONENT_MARK = re.compile(r"[dDqQ]|(?<=[\d.])(?=[-+])")
SCORES: dict[str, Callable[[float], float]] = {"max": float, "min": lambda k: -k, "max-abs": abs}
TAKES = ("last", *SCORES, "mean")


@dataclass(frozen=True)
class Readout:
    """One output: its value or None, and where it was found or why it was not."""

    value: float | None
    remark: str
    array: list[Any] | None = None

    def describe(self, name: str) -> str:
        if self.value is None:
            return f"{name} is missing: {self.remark}"
        return f"{name} = {self.value!r}, from {self.remark}"


class Bare(str):
    """What stands without quotes where JSON has a number, such as nan, 1.5D+03 or ****."""


def readout(found: Any, place: str) -> Readout:
    """From a piece of text, or a value of a JSON document."""
    text = found.strip().rstrip(",;") if isinstance(found, str) else json.dumps(found)
    if isinstance(found, bool):
        return Readout(float(found), place)
    if found is None or NOT_FINITE.fullmatch(text):
        return Readout(math.nan, place)
    if NUMBER.fullmatch(text):
        return Readout(float(EXPONENT_MARK.sub("e", text.replace("\u2212", "-"))), place)
    shown = str(found) if isinstance(found, Bare) else found
    return Readout(None, f"{reprlib.repr(shown)} is no number ({place})")


def taken(take: str, readouts: Iterable[Readout]) -> Readout | None:
    """One of `TAKES`, or None if there are no values. One that is no finite number spoils all."""
    best, best_score, total, count = None, -math.inf, 0.0, 0
    for count, each in enumerate(readouts, 1):
        if take == "last":
            best = each
        elif each.value is None or not math.isfinite(each.value):
            return Readout(each.value and math.nan, f"{each.remark}, value {count} of the {take}")
        elif (score := SCORES.get(take, float)(each.value)) > best_score:
            best, best_score = each, score
        total += each.value or 0
    if best is None or take == "last":
        return best
    if take == "mean":
        return Readout(total / count, f"the mean of {count:,}, the largest in {best.remark}")
    value = best_score if take == "max-abs" else best.value
    return Readout(value, f"{best.remark}, the {take} of {count:,}")
