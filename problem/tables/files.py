"""From a text file, a workbook or a Parquet file to a `Sheet`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from leadline.problem.errors import InputError, unknown_name
from leadline.problem.tables import text_rows
from leadline.problem.tables.sheets import (
    COMMENT,
    MAX_TITLE_ROWS,
    OPTION,
    PARQUET,
    Rows,
    Sheet,
    are_positions,
    count_names,
    headings_of,
    is_word,
    matches,
    numbered_headings,
    sheet_in_memory,
    sheet_of_rows,
)
from leadline.problem.tables.text_layout import Layouts, heading_again

MAX_BYTES = 500_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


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


def _from_text(path: Path, names: Sequence[str], encoding: str | None) -> Sheet:
    try:
        lines = path.read_text(encoding or "utf-8-sig").removeprefix("\ufeff").split("\n")
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} is not text in {encoding or 'UTF-8'}. Save it as CSV in UTF-8, or give its "
            f"encoding {OPTION}: Excel's plain CSV often has encoding='cp1252', and its Unicode "
            "text 'utf-16'."
        ) from None
    if not lines[-1]:
        lines.pop()
    layout, label = Layouts(lines, names).best(), path.name
    headings, separator, is_headed = layout.headings, layout.separator, layout.start > layout.top
    first = layout.top + is_headed + 1
    rows = text_rows.all_rows(label, lines[layout.start :], separator, len(headings), first)
    for position, row in enumerate(rows):
        is_odd = row and (len(row) != len(headings) or COMMENT.match(row[0]))
        if is_odd and names and not text_rows.count_numbers([row]):
            rows[position] = heading_again(separator.join(row), layout, names) or row
    # If an input is missing, that is the news.
    if headings and all(matches(name, headings) for name in names):
        # Only under a heading with the same, visible separator may a row leave out its last cells.
        may_be_short = is_headed and layout.heading_separator == separator != " "
        text_rows.refuse_long_or_short_rows(label, headings, rows, separator, first, may_be_short)
        if may_be_short:
            inputs = {k for name in names for k in matches(name, headings, names)}
            text_rows.refuse_split_heading(
                label, lines[layout.top], headings, rows, separator, inputs
            )
    return replace(
        sheet_of_rows(label, headings, rows, first),
        separator=separator,
        is_headed=is_headed,
        is_from_tool=is_headed and bool(COMMENT.match(lines[layout.top].lstrip('"'))),
        has_row_names=layout.row_names,
    )


def _heading_in(rows: Rows, names: Sequence[str]) -> tuple[int, int, int]:
    """The likeliest heading's count of names, its count of words, and minus its position."""
    best = (0, 0, 0)
    for position, row in enumerate(rows[:MAX_TITLE_ROWS]):
        words = list(filter(is_word, headings_of(row)))
        best = max(best, (count_names(names, words), len(words), -position))
    return best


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
    if len(whole := [name for name in found if found[name][0] == len(names) and sheets[name]]) > 1:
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
    label, headings = f"{path.name}, sheet {name!r}", headings_of(rows[top] if rows else [])
    is_from_pandas = are_positions([each.removesuffix(".0") for each in headings])
    if rows and not found[name][1] and not is_from_pandas:
        sheet = sheet_of_rows(label, numbered_headings(len(headings)), rows, first=1)
        return replace(sheet, is_headed=False)
    return sheet_of_rows(label, headings, rows[top + 1 :], first=top + 2)


def _from_parquet(path: Path) -> Sheet:
    import pandas as pd

    try:
        frame = pd.read_parquet(path)
    except ValueError:
        raise InputError(f"{path} is damaged, or is not Parquet. Save it again.") from None
    frame = frame.reset_index(drop=all(name in (None, *frame) for name in frame.index.names))
    return replace(sheet_in_memory(frame, path.name), frame=frame)
