"""The test set of a `HoldOut` rule."""

import hashlib
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, mistakes_in
from leadline.problem.space import LONE_OUTPUT, Space
from leadline.problem.stopping_rules import HoldOut
from leadline.problem.tables.fillers import REMEDY, find_fillers
from leadline.problem.tables.output_columns import (
    guess_outputs,
    output_column,
)
from leadline.problem.tables.reading import Reading

MAX_TEST_POINTS = 100_000


class KnownValues:
    """The points and their true values, checked against a space.

    Attributes:
        x: (m, e) embedded points.
        values: (m,) for each output.
        digest: Changes with the points and the values.
    """

    def __init__(self, rule: HoldOut, space: Space) -> None:
        with mistakes_in(f"The test set of {rule!r}"):
            reading = Reading(rule.data, space)
            self.x = space.embed(space.encode(reading.all_inputs()))
            if not 1 <= len(self.x) <= MAX_TEST_POINTS:
                raise InputError(f"It has {len(self.x):,} rows. Give 1 to {MAX_TEST_POINTS:,}.")
            self.values = {
                name: self._numbers(name, column, varying=rule.measure == "r2")
                for name, column in _output_columns(rule, reading).items()
            }
        table = np.column_stack([self.x, *self.values.values()])
        self.digest = hashlib.sha256(table.tobytes()).hexdigest()[:12]

    def _numbers(self, name: str, column: Any, varying: bool) -> np.ndarray:
        try:
            numbers = np.array(column, dtype=float, ndmin=1)
        except (TypeError, ValueError):
            raise InputError(
                f"{name!r} is not all numbers. Drop that column, or name the output meant."
            ) from None
        if numbers.shape not in ((len(self.x),), (len(self.x), 1)):
            raise InputError(
                f"{name!r} has the shape {numbers.shape}. Give one value for each of the "
                f"{len(self.x)} points."
            )
        if not np.isfinite(numbers).all():
            raise InputError(f"{name!r} has missing or infinite values. Drop those rows.")
        if varying and not np.ptp(numbers):
            raise InputError(f"{name!r} has one value only, so it has no r2. Use mee or mse.")
        return numbers.ravel()


def _output_columns(rule: HoldOut, reading: Reading) -> dict[str, Any]:
    if rule.values is not None:
        return {rule.output or LONE_OUTPUT: rule.values}
    if not reading.others:
        raise InputError("It has no outputs. Add a column for each, or give values.")
    places = (
        {rule.output: output_column(reading, rule.output)}
        if rule.output
        else guess_outputs(reading)
    )
    columns = {name: reading.numbers(column) for name, column in places.items()}
    for name, values in columns.items():
        if (gaps := np.flatnonzero(reading.kept)[np.isnan(values)]).size:
            raise InputError(
                f"{reading.label}, {reading.name_rows(gaps)}: {name!r} is missing or infinite. "
                "Drop those rows."
            )
    rows = np.flatnonzero(reading.kept)
    if failed := find_fillers(reading, places, np.ones(len(rows), dtype=bool)).failed:
        raise InputError(
            f"{reading.label}, {reading.name_rows(rows[list(failed)])}: every output holds a "
            f"filler for a failed run, as in {failed[min(failed)]}. Drop those rows. {REMEDY}"
        )
    return columns
