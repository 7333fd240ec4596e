"""Which of a table's other columns hold outputs."""

import re

import numpy as np

from leadline.problem.errors import InputError, unknown_name
from leadline.problem.space import LONE_OUTPUT, RESERVED_COLUMNS
from leadline.problem.tables.reading import Reading
from leadline.problem.tables.sheets import OPTION, folded

HEADING_ADVICE = f"For a column headed otherwise, give its heading under columns {OPTION}."
LABEL = re.compile(
    r"|unnamed:.*|((run|case|job|sample|sim|simulation|trial|row|test)\W?)?(id|n[or]\.?|number|#)?"
    r"|index|seed|date|datum|timestamp|(comment|note|remark)s?"
)


def numeric_columns(reading: Reading) -> list[int]:
    """Those of the `others` that hold mostly numbers, and whose heading is not reserved."""
    reserved = {"", *map(folded, RESERVED_COLUMNS)}
    named = [
        column for column in reading.others if folded(reading.headings[column]) not in reserved
    ]
    return [column for column in named if reading.holds_numbers(column)]


def unheaded_columns(reading: Reading) -> list[int]:
    """The columns of numbers that have no heading, but for the first, which counts the rows."""
    bare = [column for column in reading.others if column and not reading.headings[column]]
    return [column for column in bare if reading.holds_numbers(column)]


def output_column(reading: Reading, name: str) -> int:
    """The column of this output. A lone output's is the only one that could be an output."""
    column = reading.find(name)
    if column is None and name == LONE_OUTPUT and len(likely := _likely_outputs(reading)) == 1:
        return likely[0]
    if column is None:
        hint = unknown_name("output", name, [reading.headings[k] for k in reading.others])
        raise InputError(
            f"{reading.label}: {hint} {HEADING_ADVICE} If it was not recorded, add its heading."
        )
    return column


def guess_outputs(reading: Reading) -> dict[str, int]:
    """The column of a lone output if there is one, or else all that could be outputs."""
    if (lone := reading.find(LONE_OUTPUT)) is not None:
        return {LONE_OUTPUT: lone}
    if not (names := [reading.name_of(column) for column in _likely_outputs(reading)]):
        others = ", ".join(reading.headings[k] for k in reading.others) or "no column"
        raise InputError(
            f"{reading.label} has no outputs: beside the inputs it has {others}. Add a column of "
            "bare numbers, or name the output meant. If it holds formulas, open the workbook "
            "in a spreadsheet program and save it, to store their values."
        )
    return {name: output_column(reading, name) for name in names}


def _likely_outputs(reading: Reading) -> list[int]:
    """The numeric columns that do not just label or count the rows."""
    found = []
    for column in numeric_columns(reading):
        if not LABEL.fullmatch(folded(reading.headings[column])):
            values = reading.numbers(column)
            counts = len(values) > 4 and values[0] in (0, 1) and (np.diff(values) == 1).all()
            found += [] if counts and column == 0 else [column]
    return found
