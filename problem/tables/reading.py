"""The one reader of users' tables: earlier data, candidates, test sets and points to predict."""

import logging
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, unknown_name
from leadline.problem.inputs import Choice, Integer
from leadline.problem.space import RESERVED_COLUMNS, Space, are_records
from leadline.problem.tables import cells
from leadline.problem.tables.files import sheet_in_file
from leadline.problem.tables.rows import data_rows
from leadline.problem.tables.sheets import (
    IN_MEMORY,
    OPTION,
    Sheet,
    are_positions,
    folded,
    matches,
    quantities_in,
    sheet_in_memory,
)

log = logging.getLogger("leadline")

LISTED_ROWS = 8


@dataclass(frozen=True, eq=False)
class Table:
    """A table, with what cannot be told from looking at it. It stands wherever a table does.

    Args:
        source: The path of a CSV or Parquet file or of a workbook, a DataFrame, a dict of columns,
            or a list of dicts.
        columns: The heading of each input or output that has another name in the table, or
            the number of its column, from 1.
        sheet: The sheet meant, if several have the inputs.
        decimal: The decimal mark, "." or ",".
        encoding: That of a text file, unless it is UTF-8.
    """

    source: Any = field(repr=False)
    _: KW_ONLY
    columns: Mapping[str, str | int] = field(default_factory=dict)
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.encoding, str | None):
            raise InputError(f"encoding must be a name such as 'cp1251', not {self.encoding!r}.")
        if not isinstance(self.columns, Mapping) or not all(
            isinstance(name, str) and (isinstance(each, str) or (type(each) is int and each > 0))
            for name, each in self.columns.items()
        ):
            raise InputError(
                "columns must give a heading for each name, such as {'T': 'Temperature'}, or a "
                f"column's number from 1, not {self.columns!r}."
            )


class Reading:
    """A table, read for a space. Columns are known by position.

    Args:
        table: A `Table`, its `source`, or an (n, d) array of the inputs alone.

    Attributes:
        label: The file's name and the sheet's.
        kept: Which rows hold a point of the space.
        faults: Why other rows do not, each with the rows' positions. Blank rows and text aside.
        notes: What the user should know of how the table was read.
        others: The columns that hold no input.
    """

    def __init__(self, table: Any, space: Space) -> None:
        self._table = table if isinstance(table, Table) else Table(table)
        self._space, self._sheet = space, _sheet_of(self._table, space)
        self.label, self.headings = self._sheet.label, self._sheet.headings
        self.notes: list[str] = []
        self._decimals = cells.Decimals(self._sheet, self._table.decimal, self.notes.append)
        self.faults: list[tuple[str, np.ndarray]] = []
        self._parsed: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.others = list(range(len(self.headings)))
        self._places = {name: self._take(name) for name in space.names}
        self._inputs = {name: self._read_input(name) for name in space.names}
        self.kept, text = data_rows(self._sheet, self._input_columns())
        if text.size:
            rows = self.name_rows(text)
            self.notes.append(f"Passed over {rows}, as remarks, units or a summary of other rows.")
        if self._sheet.has_row_names:
            self.notes.append("The first column has no heading, and is taken for the rows' names.")
        if self._sheet.separator and are_positions(self.headings):
            self.notes.append("The row 0, 1, ... is taken for headings, as pandas writes them.")
        self._set_aside_faults()
        if (short := np.intersect1d(self._sheet.short, np.flatnonzero(self.kept))).size:
            rows = self.name_rows(short.astype(int))
            self.notes.append(f"Cells are missing in {rows}; they are taken to be the last ones.")

    def inputs(self) -> dict[str, np.ndarray]:
        """Each input's values in the kept rows."""
        columns = {}
        for name, each in self._space.inputs.items():
            values = self._inputs[name][self.kept]
            if isinstance(each, Choice):
                values = np.array(each.options, dtype=object)[values.astype(int)]
            columns[name] = values.astype(np.int64) if isinstance(each, Integer) else values
        return columns

    def all_inputs(self) -> dict[str, np.ndarray]:
        """`inputs`, where every row counts: a fault is refused, and the notes are logged."""
        for cause, rows in self.faults[:1]:
            raise InputError(f"{self.label}, {self.name_rows(rows)}: {cause}. Correct or drop it.")
        for note in self.notes:
            log.warning("%s: %s", self.label, note)
        return self.inputs()

    def embedded_inputs(self) -> np.ndarray:
        """The kept rows' points, as a model sees them."""
        return self._space.embed(self._space.encode(self.inputs()))

    def find(self, name: str) -> int | None:
        """The column of this name, among the `others`."""
        if isinstance(given := self._table.columns.get(name, name), int):
            return given - 1 if given - 1 in self.others else None
        heading = " ".join(given.split())
        free = [self.headings[k] for k in self.others]
        found = [self.others[k] for k in matches(heading, free, self._space.names)]
        if len(found) > 1:
            listing = " and ".join(f"{self.headings[k]!r} (column {k + 1})" for k in found)
            raise InputError(f"{self.label}: {listing} could each be {name!r}. Rename all but one.")
        return found[0] if found else None

    def refuse_if_empty(self) -> None:
        if not self.kept.any():
            causes = "".join(f" In {self.name_rows(rows)}, {why}." for why, rows in self.faults)
            remedy = "Correct the rows or the space." if causes else "Add rows below the headings."
            raise InputError(f"{self.label} has no row with a point of the space.{causes} {remedy}")

    def refuse_absent_headings(self) -> None:
        """Refuse a heading in the `Table`'s `columns` that the table does not have."""
        for name, heading in self._table.columns.items():
            if name not in self._places and self.find(name) is None:
                self._refuse_column_number(name)
                hint = unknown_name("heading", heading, self.headings)
                raise InputError(f"{self.label}: {hint}")

    def name_of(self, column: int) -> str:
        """Its heading, or the name that the user gave it."""
        given = (name for name in self._table.columns if self.find(name) == column)
        return next(given, self.headings[column])

    def output_name(self, column: int) -> str:
        """For an output that the table names. A tool's additions go, unless names then clash."""
        if (name := self.name_of(column)) in self._table.columns:
            return name
        if not self._sheet.is_headed:
            return f"column {name}"
        quantities = quantities_in(self._sheet)
        taken = [*quantities, *self._space.names, *self._table.columns, *RESERVED_COLUMNS, ""]
        return quantities[column] if taken.count(quantities[column]) == 1 else name

    def numbers(self, column: int) -> np.ndarray:
        """The kept rows' values, with NaN for blanks, error cells and words for failure."""
        values, unread = self._parse(column)
        rows = np.flatnonzero(unread & self.kept)
        texts = self.texts(column, rows)
        self._refuse_unread(column, rows[[not cells.FAILED.fullmatch(each) for each in texts]])
        return values[self.kept]

    def texts(self, column: int, rows: np.ndarray) -> list[str]:
        return [cells.text_of(self._sheet.columns[column][row]) for row in rows.tolist()]

    def statuses(self) -> list[str]:
        """The kept rows' words in the column "status", and blanks if there is none."""
        rows, column = np.flatnonzero(self.kept), self.find("status")
        return [""] * len(rows) if column is None else self.texts(column, rows)

    def holds_numbers(self, column: int) -> bool:
        return cells.holds_numbers(self._cells(column))

    def name_rows(self, rows: np.ndarray) -> str:
        """Such as "rows 3, 4 and 9 more"."""
        listing = ", ".join(map(str, self._sheet.rows[rows[:LISTED_ROWS]]))
        more = f" and {len(rows) - LISTED_ROWS:,} more" if len(rows) > LISTED_ROWS else ""
        return f"row{'s' * (len(rows) > 1)} {listing}{more}"

    def _cells(self, column: int) -> Any:
        return self._sheet.columns[column]

    def _take(self, name: str) -> int:
        if (column := self.find(name)) is None:
            if not any(self.headings):
                raise InputError(f"{self.label} has no headings. Put the inputs' names in row 1.")
            self._refuse_column_number(name)
            if not self._sheet.is_headed:
                example = {each: k for k, each in enumerate(self._space.names[:3], 1)}
                raise InputError(
                    f"{self.label} has no headings: nothing names the columns above its first "
                    f"numbers, in row {self._sheet.rows[0]}. Add a row of names there, or give "
                    f"each column's number, as in columns={example} {OPTION}."
                )
            raise InputError(
                f"Input {name!r} is missing from {self.label}, whose headings are "
                f"{', '.join(map(repr, self.headings))[:1000]}. Head its column so, or give the "
                f"heading for {name!r} under columns {OPTION}."
            )
        if name not in self._table.columns and folded(self.headings[column]) != folded(name):
            self.notes.append(f"{name} is read from {self.headings[column]!r}, as it stands.")
        self.others.remove(column)
        return column

    def _refuse_column_number(self, name: str) -> None:
        if isinstance(number := self._table.columns.get(name), int):
            raise InputError(
                f"{self.label} has no column {number} left for {name!r}. Give each name a number "
                f"of its own, from 1 to {len(self.headings)}."
            )

    def _read_input(self, name: str) -> np.ndarray:
        each, column = self._space.inputs[name], self._places[name]
        if not isinstance(each, Choice):
            return self._parse(column)[0]
        numeric = any(isinstance(option, float) for option in each.options)
        return cells.options_in(
            self._cells(column), each, self._decimals.mark(column) if numeric else "."
        )

    def _input_columns(self) -> dict[int, np.ndarray]:
        """The inputs' values by column, with NaN for all that is none."""
        columns = {}
        for name, each in self._space.inputs.items():
            values = self._inputs[name]
            is_none = values < 0 if isinstance(each, Choice) else False
            columns[self._places[name]] = np.where(is_none, np.nan, values)
        return columns

    def _parse(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        if column not in self._parsed:
            self._parsed[column] = cells.numbers_in(
                self._cells(column), self._decimals.mark(column)
            )
        return self._parsed[column]

    def _set_aside_faults(self) -> None:
        for name, each in self._space.inputs.items():
            values, column = self._inputs[name], self._places[name]
            if isinstance(each, Choice):
                wrong, cause = values < 0, f"none of {', '.join(map(str, each.options))}"
            else:
                self._refuse_unread(column, np.flatnonzero(self._parse(column)[1] & self.kept))
                wrong = np.isfinite(values) & ~each.admits(values)
                cause = f"outside its bounds, {each.low:.12g} to {each.high:.12g}"
                cause += ", or not a whole number" if isinstance(each, Integer) else ""
            if (rows := np.flatnonzero(wrong & self.kept)).size:
                shown = self.texts(column, rows[:1])[0] + ", ..." * (len(rows) > 1)
                self.faults.append((f"{name!r} ({shown}) is {cause}", rows))
            if (rows := np.flatnonzero(np.isnan(values) & self.kept)).size:
                self.faults.append((f"{name!r} has no value", rows))
        for _, rows in self.faults:
            self.kept[rows] = False

    def _refuse_unread(self, column: int, rows: np.ndarray) -> None:
        if rows.size:
            text = self.texts(column, rows[:1])[0]
            remedy = "Leave a bare number in each cell, or nothing."
            if text.endswith("%"):
                remedy = "A percentage may be meant as a share or not. Write it without the sign."
            if column in self.others:
                remedy += " If the column is no output, name those that are."
            raise InputError(
                f"{self.label}, {self.name_rows(rows)}: {self.headings[column]!r} is not all "
                f"numbers; it holds {text[:60]!r}. {remedy}"
            )


def _sheet_of(table: Table, space: Space) -> Sheet:
    source = table.source
    if isinstance(source, str | os.PathLike):
        names = [table.columns.get(name, name) for name in space.names]
        headings = [each for each in names if isinstance(each, str)]
        return sheet_in_file(Path(source).expanduser(), headings, table.sheet, table.encoding)
    named = hasattr(source, "keys") or are_records(source)
    return sheet_in_memory(source if named else space.columns(source), IN_MEMORY)
