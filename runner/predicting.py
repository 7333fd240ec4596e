"""`leadline predict`: a user's table of points, given back whole with predictions beside them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from leadline.locations import is_campaign_file, is_saved_surrogate
from leadline.model import UNCHECKED_CONSTRAINT, Model
from leadline.model_file import read_model
from leadline.problem.errors import InputError, unknown_name
from leadline.problem.inputs import Choice
from leadline.problem.space import Space
from leadline.problem.tables.reading import Reading, Table
from leadline.result import load
from leadline.table_files import check_table, is_parquet, say, write_table

# Such as a part number or a seed: as a float it would lose a leading zero or its last digits.
CODE = re.compile(r"\s*(0\d+|\d{16,})\s*")


def predict(
    source: Path, table: Table, file: Path | None, overwrite: bool, surrogate: str | None
) -> bool:
    """Write the table with its predictions, and return whether every point has them."""
    given: Path = table.source
    if given.is_dir() or is_campaign_file(given) or given.suffix.lower() == ".json":
        raise InputError(f"{given} is not a table. Give the campaign first, and then the table.")
    check_table(file, overwrite, source, given)
    if (is_saved := is_saved_surrogate(source)) and surrogate:
        raise InputError("A saved surrogate cannot be changed. Leave out --surrogate.")
    fitted = read_model(source) if is_saved else load(source, surrogate).fitted
    model, constraint = Model(fitted), None
    if fitted.constrained and is_campaign_file(source):
        from leadline.config import read_campaign_file

        constraint = read_campaign_file(source)["space"].constraint
    points = Points(table, Space(fitted.space.inputs, constraint))
    gappy = [name for name in model.outputs if fitted.observations.has_gaps(name)]
    predicted = points.with_predictions(model, gappy, typed=is_parquet(file))
    write_table(predicted, file, overwrite, *points.dialect)
    for note in points.notes:
        say(f"{points.label}: {note}")
    for cause, rows in points.faults:
        say(f"No prediction for {points.name_rows(rows)}: {cause}.")
    if fitted.constrained and constraint is None:
        say(f"{UNCHECKED_CONSTRAINT} Given the campaign's TOML file, predict checks it.")
    return not points.faults


class Points(Reading):
    """A table whose rows all stay, in their order. Those among the `faults` get no prediction."""

    def __init__(self, table: Table, space: Space) -> None:
        for name in table.columns.keys() - space.inputs.keys():
            raise InputError(f"--columns: {unknown_name('input', name, space.names)}")
        super().__init__(table, space)
        if space.constraint and self.kept.any():
            allowed = space.allows_points(cast(Any, pd.DataFrame(self.inputs()).to_dict("records")))
            if (rows := np.flatnonzero(self.kept)[~allowed]).size:
                self.faults.append(("the constraint does not hold", rows))
                self.kept[rows] = False
        self.refuse_if_empty()

    @property
    def dialect(self) -> tuple[str, str]:
        """The separator and the decimal mark, so that new columns are written as the others are."""
        inputs = self._space.inputs.items()
        numbers = [self._places[name] for name, each in inputs if not isinstance(each, Choice)]
        if any(self._decimals.mark(column) == "," for column in numbers):
            return ";", ","
        return ";" if self._sheet.separator == ";" and len(self.headings) > 1 else ",", "."

    def with_predictions(self, model: Model, gappy: list[str], typed: bool) -> pd.DataFrame:
        """The user's cells as they stand or, if `typed`, with columns of numbers as numbers.

        Args:
            gappy: The outputs that some valid run has lacked.
        """
        inputs, rows = self.inputs(), np.flatnonzero(self.kept)
        means, deviations = (k.reshape(len(rows), -1).T for k in model.predict(inputs, True))
        added: dict[str, np.ndarray] = {}
        for name, mean, deviation in zip(model.outputs, means, deviations, strict=True):
            added |= {f"{name}_predicted": mean, f"{name}_std": deviation}
            if name in gappy:
                added[f"{name}_probability_valid"] = model.probability_valid(inputs, name)
        new = pd.DataFrame(
            added | {"probability_valid": model.probability_valid(inputs)}, index=rows
        )
        new = new.reindex(range(len(self.kept)))
        if self.faults:
            causes = np.full(len(new), "", dtype=object)
            for cause, faulty in self.faults:
                # The example in a cause is that of its first row.
                causes[faulty] = re.sub(r" \(.*?, \.\.\.\) is ", " is ", cause)
            new["not_predicted"] = causes
        own = self._own_columns(typed)
        table = pd.concat([own, new], axis=1)
        headings = _distinct(table.columns)
        table.columns = headings if typed else [*own.columns, *headings[own.shape[1] :]]
        filled = np.flatnonzero(self.kept | (own.notna() & own.ne("")).any(axis=1).to_numpy())
        return table.iloc[: filled[-1] + 1]

    def _own_columns(self, typed: bool) -> pd.DataFrame:
        if self._sheet.frame is not None:
            return self._sheet.frame
        columns = {}
        for k, cells in enumerate(self._sheet.columns):
            numbers = self._as_numbers(k) if typed else None
            plain = [_plain(cell) for cell in cells]
            columns[k] = pd.Series(plain, dtype=object) if numbers is None else numbers
        return pd.DataFrame(columns).set_axis(self.headings, axis=1)

    def _as_numbers(self, column: int) -> np.ndarray | None:
        cells = self._cells(column)
        if any(isinstance(cell, str) and CODE.fullmatch(cell) for cell in cells):
            return None
        if any(str(cell).strip().lower() in ("true", "false") for cell in cells):
            return None
        try:
            values, unread = self._parse(column)
        except InputError:  # Its decimal mark is in doubt.
            return None
        said = np.array([cell != "" for cell in cells])
        if unread.any() or np.isnan(values[said]).any():
            return None
        whole = (values == values.round()).all() and np.abs(values).max() < 2**53
        return values.astype(np.int64) if whole else values


def _plain(cell: Any) -> Any:
    """A workbook holds 3 as 3.0."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _distinct(headings: Iterable[Any]) -> list[str]:
    """A heading that is taken gets a number, so that none of the user's columns is replaced."""
    taken: dict[str, None] = {}
    for heading in map(str, headings):
        name, number = heading, 1
        while name in taken:
            number += 1
            name = f"{heading}_{number}"
        taken[name] = None
    return list(taken)
