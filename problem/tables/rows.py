"""Which rows of a sheet are data, and which are units, remarks, headings or summaries."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from leadline.problem.errors import InputError
from leadline.problem.tables.cells import ERROR, text_of
from leadline.problem.tables.sheets import COMMENT, Sheet, folded, headings_of, matches

# A row so labelled at the foot of a table is computed from the others.
SUMMARY = re.compile(
    r"((grand )?totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|st(d|dev|d\.? ?dev)"
    r"|count|summe|mittelwert)[.:]?",
    re.IGNORECASE,
)
FOOT_ROWS = 12

# The inputs' values by column, with NaN for all that is none.
Inputs = Mapping[int, np.ndarray]


def data_rows(sheet: Sheet, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is data, and the positions of those that are text."""
    given: np.ndarray = np.logical_or.reduce([np.isfinite(each) for each in inputs.values()])
    data, text, remarks = np.ones(len(given), dtype=bool), [], _remarks(sheet, inputs)
    foot = range(max(0, len(data) - FOOT_ROWS), len(data))
    for row in sorted({*np.flatnonzero(~given).tolist(), *foot, *remarks}):
        words = [text_of(column[row]) for column in sheet.columns]
        filled = [word for word in words if word]
        if not given[row] and row not in remarks:
            _refuse_other_heading(sheet, inputs, row, words)
        if row in remarks:
            is_text = True
        elif given[row]:
            is_text = _is_summary(sheet, inputs, row, words.index(filled[0]))
        else:
            figures = any(re.match(r"[-+.,]?\d(?!/[a-z])", word) for word in filled)
            is_text = any(words) and (not figures or bool(SUMMARY.fullmatch(filled[0])))
        # A file may have blank rows, but one in memory, which starts at 0, is a fault.
        data[row] = not is_text and (bool(filled) or sheet.rows[0] == 0)
        text += [row] if is_text else []
    return data, np.array(text, dtype=int)


def _remarks(sheet: Sheet, inputs: Inputs) -> set[int]:
    """A text file's rows behind a comment mark that is in no option, error, run number or path."""
    if sheet.separator is None:
        return set()
    first = sheet.columns[0]
    marked = {row for row, cell in enumerate(first) if COMMENT.match(cell)}
    if 0 in inputs:
        return {k for k in marked if np.isnan(inputs[0][k]) and not ERROR.fullmatch(first[k])}
    if sheet.separator == " " or 2 * len(marked) < len(first):
        return marked
    return {k for k in marked if not re.fullmatch(r"#\s?\w+|//\w.*", first[k])}


def _is_summary(sheet: Sheet, inputs: Inputs, row: int, column: int) -> bool:
    """Whether a word such as "max" labels this row alone, and is no option of an input."""
    cells = sheet.columns[column]
    word = text_of(cells[row]).lower()
    if not SUMMARY.fullmatch(word) or (column in inputs and np.isfinite(inputs[column][row])):
        return False
    # A corner case may be called so too. Unlike a summary, it has values of its own.
    is_corner = word.startswith(("min", "max")) and any(
        np.sum(values == values[row]) == 1 for values in inputs.values()
    )
    return not is_corner and cells.count(cells[row]) == 1


def _refuse_other_heading(sheet: Sheet, inputs: Inputs, row: int, words: Sequence[str]) -> None:
    again = headings_of(words)
    if not any(again) or list(map(folded, again)) == list(map(folded, sheet.headings)):
        return
    if all(matches(sheet.headings[k], again) for k in inputs):
        raise InputError(
            f"{sheet.label}, row {sheet.rows[row]} starts a second table with other "
            "headings. Put the rows under one heading, or in two files."
        )
