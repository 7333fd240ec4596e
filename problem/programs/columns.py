"""The columns of a table that a program wrote: CSV, or blocks of numbers among other text.

No row is ever passed over in silence, since it could be the one that holds the maximum.
"""

import csv
import re
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from leadline.problem.errors import InputError, unknown_name, whole_number
from leadline.problem.programs.readouts import NOT_FINITE_TEXT, NUMBER_TEXT, Readout, readout

VALUE = re.compile(rf"{NUMBER_TEXT}|{NOT_FINITE_TEXT}|\*+|[-+.\d][-+.,\d*eEdD]*\d")
RULE = re.compile(r"[-=_+|*,;\s]*")
BANNER = re.compile(r"\*+\s*(?!nan|inf)[a-z]", re.IGNORECASE)
COMMENT_MARKS = ("#", "%", "!")
UNITS = re.compile(r"(?:\[[^\]]*\]|\([^)]*\)|[-,;|\"\s])*")
# Brackets enclose vectors, and in fixed columns a sign may touch the number before it.
GAP = re.compile(r"[\s()|]+|(?<=[dDeE][-+]\d\d)(?=[-+])|(?<=\d)(?=-\d+\.\d)(?<![eEdD][-+]\d)")
# In a heading such as v(out), they are a part of the word.
CALL = re.compile(r"[A-Za-z_]\w*\(\S*\)")
TWO_NUMBERS = re.compile(rf"\(?{NUMBER_TEXT}\s+\(?{NUMBER_TEXT}(?:[\s)]|$)")
QUOTED = reprlib.Repr()
QUOTED.maxstring = 80


class Columns:
    """One column or several, by heading or by number from 1.

    Args:
        below: Matches the line above each table to read. Without it, the file is one table.
    """

    def __init__(self, column: object, below: re.Pattern[str] | None) -> None:
        listed = column if isinstance(column, list | tuple) else [column]
        if not listed:
            raise InputError("column is empty. Give a heading, or a number from 1.")
        self.wanted = [
            k.strip() if isinstance(k, str) else whole_number("column", k) for k in listed
        ]
        self.below, self._below = below and below.pattern, below

    def readouts(self, path: Path, file: str) -> Iterator[Readout]:
        """Raises a ValueError for a table whose cells cannot be told apart for certain."""
        table = None if self._below else _Table(self.wanted, opening="")
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                if self._below and self._below.search(line):
                    if table:
                        table.refuse_if_empty()
                    table = _Table(self.wanted, opening=line)
                    table.offer_headings(line)
                elif table and not table.is_left:
                    try:
                        cells = table.wanted_cells(line)
                    except (ValueError, csv.Error) as error:
                        shown = QUOTED.repr(line.strip())
                        raise ValueError(f"line {number}, {shown}, {error}") from None
                    yield from (readout(each, f"{file}, line {number}") for each in cells)
        if table is None:
            raise ValueError(f"no line matches {self.below}")
        table.refuse_if_empty()


@dataclass
class _Table:
    """Takes a table's lines in turn: titles and headings, the rows, and the text that ends it.

    Attributes:
        opening: The line that `below` matched. Empty if the file is this one table.
        titles: The wording of each other line above the first row.
        width: The number of cells in each row, once there is one.
        has_labels: Whether the rows start with text.
        is_over: Whether text has followed the rows.
        is_left: Whether no further line can be this table's.
        last_key: The first cell of the latest row.
    """

    wanted: list[str | int]
    opening: str
    headings: list[str] = field(default_factory=list)
    last_text: list[str] = field(default_factory=list)
    titles: set[str] = field(default_factory=set)
    places: list[int] = field(default_factory=list)
    width: int = 0
    has_labels: bool = False
    follows_row: bool = False
    follows_gap: bool = False
    is_over: bool = False
    is_left: bool = False
    last_key: str = ""

    @property
    def _names(self) -> set[str]:
        return {each for each in self.wanted if isinstance(each, str)}

    def wanted_cells(self, line: str) -> list[str]:
        """None of them, unless the line is a row."""
        text = line.strip()
        cells = [] if RULE.fullmatch(text) and not self._is_starred(text) else _cells(line)
        is_comment = text.startswith(COMMENT_MARKS)
        may_be_row = bool(cells) and not is_comment and not BANNER.match(text)
        self.follows_row = is_row = may_be_row and self._is_row(cells, text)
        follows_gap, self.follows_gap = self.follows_gap, not text
        if is_row:
            return self._take(cells)
        if not cells:
            self.is_left = self.is_over and bool(self.opening)
        elif not self.width:
            # CalculiX ends all titles with the time, and prints one also where it has no rows.
            self.is_left = follows_gap and text.split()[-2:] == self.opening.split()[-2:]
            self.titles.add(_wording(line))
            self.offer_headings(line)
        elif is_comment:
            self.is_over |= self._is_new_title(text, follows_gap)
        elif cells not in (self.headings, self.last_text):
            self.is_over = True
        return []

    def offer_headings(self, line: str) -> None:
        self.last_text = cells = _uncommented(line)
        if self._names and self._names <= set(cells):
            self.headings = cells

    def refuse_if_empty(self) -> None:
        if self._names and not self.headings:
            raise ValueError(f"its table has no line with the headings {sorted(self._names)}")
        if not self.width:
            raise ValueError("its table has no rows")

    def _take(self, cells: list[str]) -> list[str]:
        if self.is_over:
            self._leave_at(cells)
            return []
        if not self.width:
            self._start(cells)
        if self.has_labels and not self.headings and VALUE.fullmatch(cells[0]):
            raise ValueError("follows a title that has numbers. Name that line with below")
        if len(cells) != self.width:
            raise ValueError(f"has {len(cells)} values, and the first row {self.width}")
        self.last_key = cells[0]
        return [cells[place] for place in self.places]

    def _leave_at(self, cells: list[str]) -> None:
        """A row after the end is another table's, unless it counts on from this one's last."""
        if not self.opening:
            raise ValueError("starts another table. Name the line above the right one with below")
        before, now = (readout(each, "").value or 0 for each in (self.last_key, cells[0]))
        if len(cells) == self.width and now > before:
            raise ValueError("goes on with a table that a line of text has broken into")
        self.is_left = True

    def _is_new_title(self, comment: str, follows_gap: bool) -> bool:
        """Whether a comment below the rows opens another table, or heads the columns anew."""
        cells, headings = _uncommented(comment), self.headings or self.last_text
        is_heading = len(cells) == len(headings) and not set(cells).isdisjoint(headings)
        is_known = cells == headings or _wording(comment) in self.titles
        return (follows_gap or is_heading) and not is_known

    def _is_starred(self, text: str) -> bool:
        """Whether a row's numbers have all overflowed their fields."""
        return set(text) <= {"*", " "} and len(text.split()) == self.width > 0 and self.follows_row

    def _is_row(self, cells: list[str], text: str) -> bool:
        if cells in (self.headings, self.last_text):
            return False
        values = [bool(VALUE.fullmatch(each)) for each in cells]
        if not self.width:
            is_below_headings = len(cells) == len(self.headings) or (
                len(cells) == len(self.last_text)
                and all(isinstance(k, int) and any(values[k - 1 : k]) for k in self.wanted)
            )
            is_title = bool(self._names and not self.headings)
            mostly_values = 2 * sum(values) >= len(cells) and not is_title
            return mostly_values or values[0] or (is_below_headings and not UNITS.fullmatch(text))
        if values[0] or (self.has_labels and len(cells) == self.width):
            return True
        if len(cells) != self.width:
            return self.has_labels and self.follows_row and 2 * sum(values) >= len(cells)
        # A footer such as "Total 55" is no row, but one of garbage is, and one marked as in "3*".
        is_garbage = self.follows_row and not all(values[k] for k in self.places)
        return not cells[0] or cells[0][0].isdigit() or is_garbage

    def _start(self, cells: list[str]) -> None:
        self.width, self.has_labels = len(cells), not VALUE.fullmatch(cells[0])
        self.places = list(map(self._place, self.wanted))

    def _place(self, column: str | int) -> int:
        if isinstance(column, int):
            if column > self.width:
                raise ValueError(f"is the first row, and has no column {column}")
            return column - 1
        if not self.headings:
            hint = unknown_name("heading", column, self.last_text).rstrip(".")
            raise ValueError(f"is the first row. {hint}, or give the column's number")
        if len(self.headings) != self.width or self.headings.count(column) > 1:
            raise ValueError(
                f"does not line up with the headings {self.headings}. Give the column's number"
            )
        return self.headings.index(column)


def _cells(line: str) -> list[str]:
    """Split at the first separator that leaves no two numbers in one cell, or else at spaces."""
    for separator in ";\t,":
        if separator in line:
            (row,) = csv.reader([line.strip("\n")], delimiter=separator, skipinitialspace=True)
            cells = [each.strip() for each in row]
            if not any(map(TWO_NUMBERS.match, cells)):
                return cells
    words = ([word] if CALL.fullmatch(word) else GAP.split(word) for word in line.split())
    return [each for word in words for each in word if each]


def _uncommented(line: str) -> list[str]:
    return _cells(line.lstrip(" ".join(COMMENT_MARKS)))


def _wording(line: str) -> str:
    """What the titles of a table's blocks have in common, if they differ in a time or a step."""
    return " ".join(re.sub(NUMBER_TEXT, "", line).split())
