"""Which of a table's other columns hold outputs."""

from collections.abc import Collection

import numpy as np

from leadline.problem.errors import InputError, unknown_name
from leadline.problem.evaluation import MAX_OUTPUTS
from leadline.problem.space import LONE_OUTPUT, RESERVED_COLUMNS
from leadline.problem.tables.reading import Reading
from leadline.problem.tables.sheets import OPTION, folded, is_label

HEADING_ADVICE = f"For a column headed otherwise, give its heading under columns {OPTION}."


def numeric_columns(reading: Reading) -> list[int]:
    """Those of the `others` that hold mostly numbers, and whose heading is not reserved."""
    reserved = {"", *map(folded, RESERVED_COLUMNS)}
    named = [
        column for column in reading.others if folded(reading.headings[column]) not in reserved
    ]
    return [column for column in named if reading.holds_numbers(column)]


def spare_columns(reading: Reading, taken: Collection[int]) -> dict[int, np.ndarray]:
    """The values in the other columns of numbers."""
    columns = {}
    for column in [k for k in numeric_columns(reading) if k not in taken][:MAX_OUTPUTS]:
        try:
            columns[column] = reading.numbers(column)
        except InputError:
            continue  # Nobody asked for it, and the notes name it as unused.
    return columns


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
    if not (columns := _likely_outputs(reading)):
        others = ", ".join(reading.headings[k] for k in reading.others) or "no column"
        raise InputError(
            f"{reading.label} has no outputs: beside the inputs it has {others}. Add a column of "
            "bare numbers, or name the output meant. If it holds formulas, open the workbook "
            "in a spreadsheet program and save it, to store their values."
        )
    for column in columns:
        reading.find(reading.name_of(column))  # Refuses a heading that is there twice.
    return {reading.output_name(column): column for column in columns}


def could_be_output(reading: Reading, column: int) -> bool:
    """Whether a numeric column does more than label or count the rows."""
    if is_label(reading.name_of(column)):
        return False
    return column > 0 or not _counts_rows(reading.numbers(column))


def _likely_outputs(reading: Reading) -> list[int]:
    return [column for column in numeric_columns(reading) if could_be_output(reading, column)]


def _counts_rows(values: np.ndarray) -> bool:
    """Whether they go 1, 2, 3 and so on, though a few rows may have been deleted."""
    steps = np.diff(values, prepend=-1)
    rises = len(values) > 4 and (steps >= 1).all() and (steps % 1 == 0).all()
    return bool(rises and np.median(steps) == 1 and values[-1] < 2 * len(values))
