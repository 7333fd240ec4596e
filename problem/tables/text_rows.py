"""The lines below a text file's heading, as rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from leadline.problem.errors import InputError
from leadline.problem.tables.cells import is_number
from leadline.problem.tables.sheets import COMMENT, is_label

# The comma is late, so that a lone column of decimal commas stays whole.
SEPARATORS = (";", "\t", "|", ",", " ")
FIGURE = re.compile(r"(?<!\w)\d")
# As OpenFOAM writes one. A lone number in brackets may be an accountant's negative one.
VECTOR = re.compile(r"(?<!\S)\( *([-+.\deE]+(?: +[-+.\deE]+)+) *\)(?!\S)")
# In fixed-width fields, a sign takes the place of the space before a number.
TOUCHING = re.compile(r"(?<=[\d.])(?=[-+]\d*\.\d)")

Rows = Sequence[Sequence[str]]


def reader(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    """Cells may be quoted. The separator " " stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    ended = (line.rstrip(" ") + "\n" for line in lines)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)


def split_rows(
    lines: Iterable[str], separator: str, width: int = 0, strict: bool = False
) -> Iterator[list[str]]:
    """The rows, which should have `width` cells. A remark after the last cell is dropped."""
    if separator != " ":
        yield from reader(lines, separator, strict)
        return
    for row in reader(map(_without_brackets, lines), separator, strict):
        if len(row) < width:
            apart = [part for cell in row for part in TOUCHING.split(cell)]
            yield apart if len(apart) == width else row
        elif 0 < width < len(row) and COMMENT.match(row[width]):
            yield row[:width]
        else:
            yield row


def all_rows(
    label: str, lines: Iterable[str], separator: str, width: int, first: int
) -> list[list[str]]:
    """Rows from number `first` on, read strictly: a stray quote would swallow the later ones."""
    rows: list[list[str]] = []
    try:
        for row in split_rows(lines, separator, width, strict=True):
            rows.append(row)
    except csv.Error as error:
        raise InputError(
            f"{label}, row {first + len(rows)}: {error}. Look for a stray quotation mark."
        ) from None
    return rows


def has_number(line: str) -> bool:
    """Whether it may be a row of data."""
    return not COMMENT.match(line) and any(map(is_number, re.split(r"[\s,;|\"]+", line)))


def count_numbers(rows: Rows) -> int:
    return sum(is_number(cell) for row in rows for cell in row)


def filled_width(row: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((k for k in range(len(row), 0, -1) if row[k - 1].strip()), 0)


def refuse_long_or_short_rows(
    label: str, headings: Sequence[str], rows: Rows, separator: str, first: int, may_be_short: bool
) -> None:
    """Refuse rows whose cells may stand under the wrong headings."""
    width = len(headings)
    # A separator that ends every row is a habit. Among commas, one in some rows may be a decimal's.
    uneven = separator == "," and any(len(row) == width for row in rows)
    for number, row in enumerate(rows, first):
        if len(row) == width or not FIGURE.search(" ".join(row)) or COMMENT.match(row[0]):
            continue
        count = f"{label}, row {number} has {len(row)} cells under {width} headings"
        if len(row) > width and (uneven or filled_width(row) > width):
            raise InputError(
                f"{count}. Give each column a heading, one of row names too, and put cells that "
                f"hold {separator!r} in quotes."
            )
        if len(row) < width and not may_be_short:
            raise InputError(
                f"{count} ({', '.join(map(repr, headings))[:300]}). Put a heading of several "
                "words in quotes, write nan for a blank, and leave a space between numbers."
            )


def refuse_split_heading(
    label: str, line: str, headings: Sequence[str], rows: Rows, separator: str, inputs: set[int]
) -> None:
    """Refuse a heading that a separator within it may have cut in two, which shifts the columns.

    Args:
        line: The heading as it is written.
        inputs: The inputs' columns.
    """
    named = filled_width(headings)
    runs = [row for row in rows if len(row) > 1 and not COMMENT.match(row[0])]
    # Most often the first row shows that the last heading has cells.
    if any(filled_width(row) >= named and count_numbers([row]) for row in runs):
        return
    runs = [row for row in runs if count_numbers([row])]
    filled = max(map(filled_width, runs), default=0)
    pairs = [k for k in range(filled - 1) if not {k, k + 1} <= inputs]
    # In prose a space follows a comma. Between cells it follows all of them, or none.
    spaced = [piece.startswith(" ") for piece in line.split(separator)[1:]]
    is_odd = len(spaced) == len(headings) - 1 and not all(spaced[: named - 1])
    cells = max(map(len, runs), default=named)
    last = [filled - 1] if pairs and cells < named else []
    suspects = [k for k in [*pairs, *last] if is_odd and spaced[k]]
    if suspects:
        cause = f"the heading {f'{separator} '.join(headings[suspects[0] :][:2])!r} holds"
    elif pairs and cells < named and not all(map(_may_stay_blank, headings[cells:named])):
        cause = f"one of {separator.join(headings)[:300]!r} may be a heading that holds"
    else:
        return
    raise InputError(
        f"{label} has {named} headings over rows of {filled} values: {cause} {separator!r}, which "
        f"shifts the columns. Put it in quotes. If the last columns are just empty, end the rows "
        f"with a {separator!r} for each, and leave no space after one in the heading."
    )


def _may_stay_blank(heading: str) -> bool:
    return is_label(heading) or heading.lower() in ("status", "failure")


def _without_brackets(line: str) -> str:
    if COMMENT.match(line):
        return line.replace('"', "")
    return VECTOR.sub(r"\1", line) if "(" in line else line
