"""The journal's records of earlier data."""

import dataclasses
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from leadline.problem.evaluation import Evaluation, Status
from leadline.problem.space import Point

if TYPE_CHECKING:
    from leadline.problem.tables.earlier import Runs


@dataclass(frozen=True)
class Import:
    """The new rows of a table, by column. As one record, they arrive all together or not at all.

    Attributes:
        source: The name of the file and the sheet.
        columns, outputs, guessed: As for `Runs`, with None for what is missing.
        failures: The position, status and text of each run that failed.
        replaces: The ids of rows imported before that these correct or complete, or that have
            been deleted from the table.
        modelled: The positions of the rows that the surrogate gets, unless that is all of them.
        edits: If the table is a later state of one imported before, that one's first import.
    """

    source: str
    inputs: dict[str, list[Any]]
    columns: dict[str, list[Any]]
    outputs: dict[str, str]
    guessed: bool = False
    failures: list[tuple[int, Status, str]] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    modelled: list[int] | None = None
    at: float = field(default_factory=time.time)
    edits: int | None = None

    @classmethod
    def of(cls, source: str, runs: "Runs") -> "Import":
        return cls(
            source,
            {name: values.tolist() for name, values in runs.inputs.items()},
            {
                name: [None if math.isnan(each) else each for each in values.tolist()]
                for name, values in runs.columns.items()
            },
            runs.outputs,
            runs.guessed,
            [(row, *failure) for row, failure in sorted(runs.failures.items())],
        )

    def only(self, rows: Sequence[int]) -> "Import":
        """With just these rows, given in ascending order."""
        kept, order = set(rows), np.array(rows)
        return dataclasses.replace(
            self,
            inputs={name: [cells[k] for k in rows] for name, cells in self.inputs.items()},
            columns={name: [cells[k] for k in rows] for name, cells in self.columns.items()},
            failures=[
                (int(order.searchsorted(k)), status, text)
                for k, status, text in self.failures
                if k in kept
            ],
        )

    def points(self) -> list[Point]:
        rows = zip(*self.inputs.values(), strict=True)
        return [dict(zip(self.inputs, row, strict=True)) for row in rows]

    def evaluations(
        self, number: int, outputs: Mapping[str, str] | None = None
    ) -> list[Evaluation]:
        """The rows that failed or have an output, as the journal's import of this `number`."""
        named = self.outputs if outputs is None else outputs
        columns = [(name, self.columns[column]) for name, column in named.items()]
        failures = {row: (status, text) for row, status, text in self.failures}
        # So that an output is known by name although the table has no value of it.
        empty = tuple(name for name, cells in columns if all(each is None for each in cells))
        results = []
        for row, point in enumerate(self.points()):
            values = {name: cells[row] for name, cells in columns if cells[row] is not None}
            status, text = failures.get(row, (None, None))
            if values or status:
                cause: Any = status and ("timeout" if status == "timeout" else "no-value")
                origin: Any = {"id": row_id(number, row), "source": self.source}
                results.append(Evaluation(point, values, cause, text, missing=empty, **origin))
        return results


@dataclass(frozen=True)
class Relabel:
    """The import of this `number`, counted from 0, is now known to have these `outputs`."""

    number: int
    outputs: dict[str, str]


def row_id(number: int, row: int) -> str:
    return f"import-{number}-{row}"


def import_number(result: Evaluation) -> int:
    """Of the import that an imported result came with."""
    return int(result.id.split("-")[1])
