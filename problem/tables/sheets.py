"""From a file, a DataFrame or records to named columns of raw cells."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, unknown_name

MAX_BYTES = 500_000_000
MAX_TITLE_ROWS = 200
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
OPTION = "(an option of Table, of leadline predict, and of a file in campaign.toml)"
# The comma is late, so that a lone column of decimal commas stays whole.
SEPARATORS = (";", "\t", "|", ",", " ")
FIGURE = re.compile(r"(?<!\w)\d")
UNIT = re.compile(r"\s*(\[.*\]|\(.*\))\s*$|\s+/\s.*$")

Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Sheet:
    """Columns of cells under their headings.

    Attributes:
        rows: The number of each row as its user sees it; in a DataFrame, its position from 0.
        short: The positions of the rows that have fewer cells than there are headings.
        frame: A Parquet file's DataFrame, whose columns have types.
    """

    label: str
    headings: list[str]
    columns: list[Any]
    rows: np.ndarray
    separator: str | None = None
    short: Sequence[int] = ()
    frame: Any = None


def folded(text: str) -> str:
    """What is left of a name when letter case, spacing and typography do not count."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", text).casefold()).lstrip("#\ufeff")


def matches(name: str, headings: Sequence[str], taken: Collection[str] = ()) -> list[int]:
    """The headings that are this name to the letter, or else when folded or without a unit.

    Args:
        taken: Other names, whose headings are not to be had: there may be both a t and a T.
    """
    if exact := [k for k, each in enumerate(headings) if each == name]:
        return exact
    wanted, bare = folded(name), [UNIT.sub("", each) for each in headings]
    return [
        k
        for k, each in enumerate(headings)
        if wanted in (folded(each), folded(bare[k])) and (bare[k] == name or bare[k] not in taken)
    ]


def headings_of(row: Sequence[Any]) -> list[str]:
    return [" ".join(str(cell).split()) for cell in row]


def sheet_in_memory(source: Any, label: str) -> Sheet:
    """Of a DataFrame, a dict of columns or of single values, or a list of dicts."""
    if any(getattr(getattr(source, "index", None), "names", ())):
        source = source.reset_index(drop=set(source.index.names) <= set(source.columns))
    if not hasattr(source, "keys"):
        if any(hasattr(row, "columns") for row in source):
            raise InputError("This is a list of DataFrames. Join them, with pandas.concat.")
        if not all(hasattr(row, "keys") for row in source):
            raise InputError(f"{label} mixes dicts with other things. Give a dict for each row.")
        names = dict.fromkeys(itertools.chain.from_iterable(row.keys() for row in source))
        source = {name: [row.get(name) for row in source] for name in names}
    named = list(source.items())
    columns = [_as_column(cells) for _, cells in named]
    if len({len(cells) for cells in columns}) > 1:
        raise InputError(f"The columns of {label} have different numbers of values. Even them.")
    rows = np.arange(len(columns[0]) if columns else 0)
    return Sheet(label, headings_of([name for name, _ in named]), columns, rows)


def sheet_in_file(
    path: Path, names: Sequence[str], sheet: str | None, encoding: str | None
) -> Sheet:
    """The table whose heading has these names, or else the one that has most of them."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is above {MAX_BYTES // 10**6} MB. Give a part of it.")
        if sheet is not None and path.suffix.lower() not in WORKBOOKS:
            raise InputError(
                f"{path} is no workbook, so it has no sheet {sheet!r}. Leave that out."
            )
        if path.suffix.lower() in WORKBOOKS:
            return _from_workbook(path, names, sheet)
        if path.suffix.lower() in PARQUET:
            return _from_parquet(path)
        return _from_text(path, names, encoding)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Give a CSV, xlsx or Parquet file."
        ) from None


def _as_column(cells: Any) -> Any:
    if isinstance(cells, Mapping):
        return list(cells.values())
    if isinstance(cells, list | tuple | range):
        return list(cells)
    if np.ma.is_masked(cells):  # As netCDF gives them, with a fill value under each gap.
        return np.ma.ravel(cells).tolist()
    array = np.atleast_1d(np.asarray(cells))
    if array.dtype.kind in "fiu" and array.ndim == 1:
        return array
    return array.astype(str).tolist() if array.dtype.kind in "mM" else array.tolist()


def _heading_in(rows: Rows, names: Sequence[str]) -> tuple[int, int, int]:
    """The likeliest heading's count of names, its count of words, and minus its position."""
    best = (0, 0, 0)
    for position, row in enumerate(rows[:MAX_TITLE_ROWS]):
        words = [cell for cell in headings_of(row) if re.search(r"[^\W\deE]|^\D+$|^[eE]", cell)]
        found = sum(bool(matches(name, words)) for name in names)
        best = max(best, (found, len(words), -position))
    return best


def _sheet_of(label: str, rows: Rows, top: int, separator: str | None = None) -> Sheet:
    headings, body = headings_of(rows[top] if rows else []), rows[top + 1 :]
    width = len(headings)
    columns = [list(cells) for cells in itertools.zip_longest(*body, fillvalue="")]
    columns += [[""] * len(body)] * (width - len(columns))
    named = max((k + 1 for k, each in enumerate(headings) if each), default=0)
    short = [position for position, row in enumerate(body) if len(row) < named]
    return Sheet(label, headings, columns[:width], np.arange(len(body)) + top + 2, separator, short)


def _from_text(path: Path, names: Sequence[str], encoding: str | None) -> Sheet:
    try:
        text = path.read_text(encoding or "utf-8-sig")
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} is not text in {encoding or 'UTF-8'}. Save it as CSV in UTF-8, or give its "
            f"encoding {OPTION}: Excel's plain CSV often has encoding='cp1252', and its Unicode "
            "text 'utf-16'."
        ) from None
    found = {
        each: _heading_in(list(itertools.islice(_split(text, each, path), MAX_TITLE_ROWS)), names)
        for each in SEPARATORS
    }
    separator = max(SEPARATORS, key=lambda each: (found[each][0], each != " ", found[each][1]))
    top = -found[separator][2]
    rows = list(_split(text, separator, path, strict_from=top + 1))
    if found[separator][0] == len(names):
        _check_widths(rows, top, separator, path)
    return _sheet_of(path.name, rows, top, separator)


def _split(
    text: str, separator: str, path: Path, strict_from: int | None = None
) -> Iterator[list[str]]:
    """The rows. A stray quotation mark would swallow those after it, unless they are strict."""
    lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
    if separator == " ":
        # Headings may stand behind a #. Figures behind one, further down, are a discarded run.
        body_from = math.inf if strict_from is None else strict_from
        lines = (
            line.replace("\t", " ").lstrip(" " if k >= body_from and FIGURE.search(line) else "# ")
            for k, line in enumerate(lines)
        )
    titles = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    body = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    count = 0
    try:
        for row in itertools.chain(itertools.islice(titles, strict_from), body):
            count += 1
            yield row
    except csv.Error as error:
        if strict_from is not None:
            raise InputError(
                f"{path.name}, row {count + 1}: {error}. Look for a stray quotation mark."
            ) from None


def _check_widths(rows: Rows, top: int, separator: str, path: Path) -> None:
    """Refuse rows whose cells may stand under the wrong headings."""
    width = len(rows[top])
    # A separator that ends every row is a habit. Among commas, one in some rows may be a decimal's.
    uneven = separator == "," and any(len(row) == width for row in rows[top + 1 :])
    for number, row in enumerate(rows[top + 1 :], top + 2):
        if len(row) == width or not FIGURE.search(" ".join(row)) or row[0].startswith("#"):
            continue
        too_long = len(row) > width and (uneven or any(map(str.strip, row[width:])))
        if too_long or (separator == " " and len(row) < width):
            raise InputError(
                f"{path.name}, row {number} has {len(row)} cells under {width} headings. Give each "
                f"column a heading and a cell, and put cells that hold {separator!r} in quotes."
            )


def _from_workbook(path: Path, names: Sequence[str], wanted: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            if wanted not in (None, *book.sheet_names):
                raise InputError(f"{path.name}: {unknown_name('sheet', wanted, book.sheet_names)}")
            pages = {
                name: book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
                for name in ([wanted] if wanted else book.sheet_names)
            }
            sheets = {k: page.to_python(skip_empty_area=False) for k, page in pages.items()}
    except CalamineError as error:
        raise InputError(
            f"Cannot read {path} as a workbook: {error}. Save it again, without a password."
        ) from None
    found = {name: _heading_in(rows, names) for name, rows in sheets.items()}
    if len(whole := [name for name in found if found[name][0] == len(names)]) > 1:
        raise InputError(
            f"{path.name} has the inputs on several sheets: {', '.join(whole)}. "
            f"Name the one meant, as in sheet={whole[0]!r} {OPTION}."
        )
    name = max(found, key=found.__getitem__)
    rows, top = sheets[name], -found[name][2]
    inputs = {k for each in names if rows for k in matches(each, headings_of(rows[top]), names)}
    # An input that is merged over several runs belongs to each of them. An output does not.
    for (first, column), (last, _) in pages[name].merged_cell_ranges or ():
        for row in rows[first + 1 : last + 1] if first > top and column in inputs else ():
            row[column] = rows[first][column]
    return _sheet_of(f"{path.name}, sheet {name!r}", rows, top)


def _from_parquet(path: Path) -> Sheet:
    import pandas as pd

    try:
        frame = pd.read_parquet(path)
    except ValueError:
        raise InputError(f"{path} is damaged, or is not Parquet. Save it again.") from None
    frame = frame.reset_index(drop=all(name in (None, *frame) for name in frame.index.names))
    return replace(sheet_in_memory(frame, path.name), frame=frame)
