"""What the cells of a column mean: numbers as people write them, options, or nothing."""

import functools
import itertools
import math
import numbers
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from leadline.problem.errors import InputError
from leadline.problem.inputs import Choice
from leadline.problem.tables.sheets import OPTION, Sheet, folded

MARKS = ".,"
SAMPLED_CELLS = 500
# A decimal mark, or one between thousands.
DOUBTFUL = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
NUMBER = {
    mark: rf"[+-]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{other} '\u2019]\d{{3}})+|\d*)"
    rf"(?:[{mark}]\d*)?(?:[eEdD][+-]?\d+)?"
    for mark, other in (".,", ",.")
}
# Fortran drops the E to make room for a third digit, and has Q for quadruple precision.
FORTRAN = re.compile(r"([+-]?\d?\.\d+)(?:(?=[+-][1-3]\d\d$)|[qQ])([+-]\d+)")
ANY_NUMBER = re.compile("|".join([*NUMBER.values(), FORTRAN.pattern]))
RAISED = re.compile(r"(?<=[0-9])(?=[\u00b2\u00b3\u00b9\u2070-\u207b])")
ERROR = re.compile(r"#[\w/ ]+[!?]|#n/a|#nv|err:\d+", re.IGNORECASE)
NOTHING = re.compile(
    r"|[-\u2013\u2014?.*#]+|n\.?/?a\.?|[+-]?(nan|inf|infinity)|nat|null|none|<na>|tbd|pending"
    r"|[+-]?(1\.#(inf|ind|[qs]nan)\d*(e\+0+)?|nan[qs]|nan\(\w*\))"  # As C libraries print them.
    rf"|{ERROR.pattern}",
    re.IGNORECASE,
)
FAILED = re.compile(
    r"(fail(ed|ure)?|error|crash(ed)?|diverge(d|nce)|aborted|killed|cancell?ed|invalid|not ok"
    r"|((did )?not?[ _]|non-?|un)converge(d|nce)?|timed?[ _-]?out)\b.*",
    re.IGNORECASE,
)


class Decimals:
    """Tells decimals from thousands in a sheet, unless the mark is `given`."""

    def __init__(self, sheet: Sheet, given: str | None, note: Callable[[str], None]) -> None:
        self._sheet, self._given, self._note = sheet, given, note

    @functools.cached_property
    def _marks(self) -> list[set[str]]:
        return [_marks_in(column) for column in self._sheet.columns]

    def mark(self, column: int) -> str:
        """The decimal mark that the column shows, or else the rest of the table."""
        if self._given:
            return self._given
        cells, own = self._sheet.columns[column], self._marks[column]
        marks = own or set().union(*self._marks)
        mark, semicolons = min(marks) if len(marks) == 1 else ".", self._sheet.separator == ";"
        # Semicolons are there because the comma is the decimal mark.
        is_shown = len(marks) == 1 and not (semicolons and mark == ".")
        if is_shown and own:
            return mark
        is_free = len(marks) == 1 or not (marks or semicolons)
        doubts = [row for row in _doubtful_in(cells) if not (is_free and mark in cells[row])]
        if not doubts:
            return mark
        cell = f"{cells[doubts[0]]!r} under {self._sheet.headings[column]!r}"
        # If all of a column's numbers are like that, it may well have been printed with 3 decimals.
        if not is_shown or np.isfinite(numbers_in(cells, mark)[0]).sum() == len(doubts):
            raise InputError(
                f"{self._sheet.label}, row {self._sheet.rows[doubts[0]]}: {cell} may have decimals "
                f"or thousands. Name the decimal mark, as in decimal=',' {OPTION}."
            )
        self._note(f"{cell} is read as thousands, as the table's decimal mark is {mark!r}.")
        return mark


def text_of(cell: Any) -> str:
    """A cell as plain text, and empty if it is blank."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    # Normalising alone would turn ten cubed into 103.
    text = RAISED.sub("^", str(cell))
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip()


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return bool(ANY_NUMBER.fullmatch(text.strip().replace("\u2212", "-")))


def holds_numbers(cells: Any) -> bool:
    """Whether most of the first cells that say anything are numbers."""
    if isinstance(cells, np.ndarray):
        return bool(np.isfinite(cells).any())
    texts = (text_of(cell) for cell in cells if not isinstance(cell, str) or cell)
    telling = (each for each in texts if not NOTHING.fullmatch(each) and not FAILED.fullmatch(each))
    sample = list(itertools.islice(telling, SAMPLED_CELLS))
    return 0 < len(sample) <= 2 * sum(map(is_number, sample))


def _marks_in(cells: Any) -> set[str]:
    """The decimal marks that some cell shows beyond doubt."""
    if isinstance(cells, np.ndarray):
        return set()
    text = "\n".join(cell.strip() for cell in cells if isinstance(cell, str))
    pattern = rf"(?m)^(?=.*[.,])(?!{DOUBTFUL}$)%s$"
    if "." not in text and "," not in text:
        return set()
    return {mark for mark in MARKS if re.search(pattern % NUMBER[mark], text)}


def _doubtful_in(cells: Any) -> Iterable[int]:
    """The positions of cells such as 1,234."""
    fits = re.compile(DOUBTFUL).fullmatch
    if isinstance(cells, np.ndarray):
        return ()
    texts = ((k, cell.strip()) for k, cell in enumerate(cells) if isinstance(cell, str))
    return (k for k, text in texts if len(text) <= len("-123,456") and fits(text_of(text)))


def numbers_in(cells: Any, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """The finite numbers, with NaN for all else, and which cells hold something unreadable."""
    given = isinstance(cells, np.ndarray)
    values = cells if given else [_number(cell, mark) for cell in cells]
    unread = np.zeros(len(cells), bool) if given else np.array([k is None for k in values], bool)
    array = np.array(values, dtype=float)
    array[np.isinf(array)] = np.nan
    return array, unread


def options_in(cells: Any, choice: Choice, mark: str) -> np.ndarray:
    """The position of each cell's option: NaN if it is blank, and -1 if it is none of them."""
    exact = {option: k for k, option in enumerate(choice.options)}
    names = [folded(str(option)) for option in choice.options]
    loose = {name: k for k, name in enumerate(names) if names.count(name) == 1}

    def position(cell: Any) -> float:
        text = text_of(cell)
        whole = f"{cell:.0f}" if isinstance(cell, float) and cell.is_integer() else text
        for key in (cell, text, _number(cell, mark)):
            if key in exact:
                return exact[key]
        return loose.get(folded(whole), math.nan if NOTHING.fullmatch(text) else -1)

    hashable = [cell if isinstance(cell, str | numbers.Number) else text_of(cell) for cell in cells]
    known = {cell: position(cell) for cell in set(hashable)}
    return np.array([known[cell] for cell in hashable], dtype=float)


def _number(cell: Any, mark: str) -> float | None:
    if type(cell) is float:
        return cell
    if not isinstance(cell, str) and isinstance(cell, numbers.Real | Decimal | np.bool_):
        return float(cell)
    if isinstance(cell, str) and "_" not in cell and (mark == "." or "." not in cell):
        try:
            return float(cell if mark == "." else cell.replace(",", "."))
        except ValueError:
            pass
    text = text_of(cell)
    if NOTHING.fullmatch(text):
        return math.nan
    for each in (mark, MARKS.replace(mark, "")):
        if re.fullmatch(NUMBER[each], text):
            bare = re.sub(rf"[^\d{each}eEdD+-]", "", text)
            return float(bare.lower().replace(each, ".").replace("d", "e"))
    if fortran := FORTRAN.fullmatch(text):
        return float("e".join(fortran.groups()))
    return {"true": 1.0, "false": 0.0}.get(text.lower())
