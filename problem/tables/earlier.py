"""Earlier results: which columns of a table are outputs, and which rows are runs."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leadline.problem.errors import InputError
from leadline.problem.evaluation import MAX_OUTPUTS, Status
from leadline.problem.space import LONE_OUTPUT, RESERVED_COLUMNS, Space, are_records
from leadline.problem.tables.cells import FAILED
from leadline.problem.tables.fillers import REMEDY, Fillers, find_fillers
from leadline.problem.tables.output_columns import (
    HEADING_ADVICE,
    guess_outputs,
    output_column,
    spare_columns,
    unheaded_columns,
)
from leadline.problem.tables.reading import Reading
from leadline.problem.tables.sheets import matches

MAX_ROWS = 1_000_000
WENT_WELL = re.compile(r"|ok|done|success(ful)?|finished|completed?|converged|valid|good", re.I)
# Such a run may have written the values of an early step, or was found wrong, but has not failed.
UNUSABLE = re.compile(
    r"running|started|in[ _]progress|queued|pending|submitted|waiting|void|set-aside", re.I
)
OUTPUTS_ADVICE = f"Name the outputs, as in outputs=['drag']. {HEADING_ADVICE}"


@dataclass(frozen=True)
class Runs:
    """The runs in a table.

    Attributes:
        rows: Their positions in the reading.
        columns: Every column of numbers, outputs or not, with NaN for what is missing.
        outputs: The column of each output.
        guessed: Whether nothing but the table itself said which columns are outputs.
        failures: The status and the text of each run that failed.
        lacking: The outputs whose empty column is not in the table.
    """

    rows: np.ndarray
    inputs: dict[str, np.ndarray]
    columns: dict[str, np.ndarray]
    outputs: dict[str, str]
    guessed: bool
    failures: dict[int, tuple[Status, str]]
    notes: list[str]
    lacking: list[str]


def earlier_data(
    data: Any, space: Space, outputs: str | Sequence[str] | None
) -> "EarlierData | None":
    """From the arguments `data` and `outputs`, which may both be left out."""
    if data is None and outputs is not None:
        raise InputError("outputs names columns of earlier data. Give data, or leave it out.")
    return None if data is None else EarlierData(data, space, outputs)


class EarlierData:
    """A table of earlier results, read and checked. Making one writes nothing.

    Args:
        data: A path, a DataFrame, a list of dicts or a `Table`.
        outputs: The name of an output, or of several. No other column is then taken, unless the
            oracle returns it.
    """

    def __init__(self, data: Any, space: Space, outputs: str | Sequence[str] | None = None) -> None:
        names = [outputs] if isinstance(outputs, str) else [] if outputs is None else outputs
        if not isinstance(names, list | tuple) or not all(isinstance(k, str) for k in names):
            raise InputError(f"outputs must be a list of names such as ['drag'], not {outputs!r}.")
        if clashes := [name for name in names if name in (*space.names, *RESERVED_COLUMNS)]:
            raise InputError(f"{clashes[0]!r} cannot name an output, as it is taken. Use another.")
        source = getattr(data, "source", data) if not hasattr(data, "keys") else data
        records = isinstance(source, list | tuple) and are_records(source)
        if not (isinstance(source, str | os.PathLike) or hasattr(source, "keys") or records):
            raise InputError(
                "data must be the path of a CSV, xlsx or Parquet file, a DataFrame or a list of "
                "dicts, with named columns and at least one row, "
                f"not this {type(source).__name__}."
            )
        self.reading, self.named = Reading(data, space), tuple(names)
        reading = self.reading
        reading.refuse_absent_headings()
        if (count := int(reading.kept.sum())) > MAX_ROWS:
            raise InputError(f"{reading.label} has {count:,} rows. Give {MAX_ROWS:,} at most.")
        reading.refuse_if_empty()
        self._statuses = reading.statuses()
        for name in self.named:
            reading.numbers(output_column(reading, name))

    def runs(
        self,
        known: Sequence[str] = (),
        needed: Collection[str] = (),
        declared: Collection[str] = (),
    ) -> Runs:
        """Read the outputs, given those that the oracle is `known` to have, and those `needed`.

        Args:
            declared: Those that get an empty column if the table has none.
        """
        reading = self.reading
        places = {name: output_column(reading, name) for name in (*self.named, *needed)}
        places = self._with_known(places, known)
        guessed = not places
        places = places or guess_outputs(reading)
        if len(places) > MAX_OUTPUTS or len(set(places.values())) < len(places):
            raise InputError(
                f"{reading.label} needs a column of its own for each output, and at most "
                f"{MAX_OUTPUTS} of them. {OUTPUTS_ADVICE}"
            )
        columns = {reading.name_of(k): reading.numbers(k) for k in places.values()}
        given = np.isfinite(list(columns.values())).sum(axis=0) > 0
        failures = self._failures(list(places.values()), given)
        failed = np.isin(np.arange(len(given)), list(failures))
        if not (given & ~failed).any() and not failed.all():
            raise InputError(
                f"{reading.label} has no value under {', '.join(columns)}. If they are formulas, "
                "open the workbook in a spreadsheet program and save it, to store their values."
            )
        notes = self._notes(places, guessed, ~given & ~failed, given & failed)
        unusable = given & self._has_status(UNUSABLE)
        notes += self._notes_on_statuses(given & ~failed, unusable)
        given &= ~unusable
        fillers = find_fillers(reading, places, given & ~failed)
        notes += self._notes_on_fillers(fillers)
        for row, values in fillers.failed.items():
            failures[row], failed[row] = ("failed", f"Filler in place of results: {values}."), True
        # These are kept in case the oracle turns out to return them.
        spare = spare_columns(reading, places.values())
        columns = {reading.name_of(k): values for k, values in spare.items()} | columns
        lacking = [name for name in declared if name not in places and name not in columns]
        if lacking := [name for name in lacking if reading.find(name) is None]:
            notes.insert(1, f"It has no column for {', '.join(lacking)}. {HEADING_ADVICE}")
            columns |= {name: np.full(len(given), np.nan) for name in lacking}
        if not (taken := np.flatnonzero(given | failed)).size:
            raise InputError(
                f"By their status, no run in {reading.label} has finished. Wait for one."
            )
        return Runs(
            np.flatnonzero(reading.kept)[taken],
            {name: values[taken] for name, values in reading.inputs().items()},
            {name: np.where(failed, np.nan, values)[taken] for name, values in columns.items()},
            {name: reading.name_of(column) for name, column in places.items()}
            | {name: name for name in lacking},
            guessed,
            {int(np.searchsorted(taken, row)): failure for row, failure in failures.items()},
            notes,
            lacking,
        )

    def _with_known(self, places: dict[str, int], known: Sequence[str]) -> dict[str, int]:
        found = {name: k for name in known if (k := self.reading.find(name)) is not None}
        if known and not found and not places:
            return {known[0]: output_column(self.reading, known[0])}
        if set(known) == {LONE_OUTPUT} and not found and len(places) == 1:
            return {LONE_OUTPUT: min(places.values())}
        return found | places

    def _failures(self, outputs: list[int], given: np.ndarray) -> dict[int, tuple[Status, str]]:
        """Runs whose status is a word for failure, or that have one in place of their outputs."""
        reading, rows = self.reading, np.flatnonzero(self.reading.kept)
        status, text = reading.find("status"), reading.find("failure")
        searched = [(column, np.flatnonzero(~given)) for column in outputs]
        searched += [] if status is None else [(status, np.arange(len(rows)))]
        failures: dict[int, tuple[Status, str]] = {}
        for column, among in searched:
            for k, word in zip(among.tolist(), reading.texts(column, rows[among]), strict=True):
                if FAILED.fullmatch(word):
                    why = "" if text is None else reading.texts(text, rows[k : k + 1])[0]
                    late = word.lower().startswith("time")
                    failures[k] = ("timeout" if late else "failed", why or f"Marked {word!r}.")
        return failures

    def _has_status(self, kind: re.Pattern[str]) -> np.ndarray:
        return np.isin(self._statuses, list(filter(kind.fullmatch, set(self._statuses))))

    def _notes_on_statuses(self, given: np.ndarray, unusable: np.ndarray) -> list[str]:
        reading, rows, notes = self.reading, np.flatnonzero(self.reading.kept), []
        if unusable.any():
            notes.append(
                f"Left out {reading.name_rows(rows[unusable])} as unusable: the status is "
                f"{self._statuses[unusable.argmax()]!r}."
            )
        if (odd := given & ~unusable & ~self._has_status(WENT_WELL)).any():
            notes.append(
                f"Took {reading.name_rows(rows[odd])} as valid, with a status such as "
                f"{self._statuses[odd.argmax()]!r}. If they are not, write 'failed' there."
            )
        return notes

    def _notes_on_fillers(self, fillers: Fillers) -> list[str]:
        reading, rows, notes = self.reading, np.flatnonzero(self.reading.kept), []
        if fillers.failed:
            notes.append(
                f"Took {reading.name_rows(rows[list(fillers.failed)])} as failed: every output "
                f"holds a filler, as in {fillers.failed[min(fillers.failed)]}. {REMEDY}"
            )
        if fillers.unclear.size:
            notes.append(
                f"Kept {reading.name_rows(rows[fillers.unclear])}, where every output has one "
                "round value far from its others, as that may be a true plateau. If the runs "
                "failed, write 'failed' in a column 'status'."
            )
        return notes

    def _notes(
        self, places: dict[str, int], guessed: bool, empty: np.ndarray, spoilt: np.ndarray
    ) -> list[str]:
        reading, rows = self.reading, np.flatnonzero(self.reading.kept)
        shown = [
            name if reading.headings[k] == name else f"{name} (column {reading.headings[k]!r})"
            for name, k in places.items()
        ]
        notes = [f"Outputs: {', '.join(shown)}."]
        if guessed and len(places) > 1:
            notes.append(
                "Those are all its columns of numbers, until a new result shows which are "
                "outputs. To choose, give outputs=[...]."
            )
        unused = [k for k in reading.others if k not in places.values() and reading.headings[k]]
        headings = [reading.headings[k] for k in unused]
        headings += [f"column {k + 1} (no heading)" for k in unheaded_columns(reading)]
        if headings := [each for each in headings if not matches(each, RESERVED_COLUMNS)]:
            notes.append(f"Not taken as outputs: {', '.join(headings)}.")
        notes += reading.notes
        notes += [f"Left out {reading.name_rows(k)}: {why}." for why, k in reading.faults]
        if empty.any():
            notes.append(
                f"Left out {reading.name_rows(rows[empty])} as not yet run: no output has a value. "
                "For a run that failed, write 'failed' there or in a column 'status'."
            )
        if spoilt.any():
            notes.append(f"The status voids the values in {reading.name_rows(rows[spoilt])}.")
        for name, column in places.items():
            if (gaps := np.isnan(reading.numbers(column)) & ~empty).any() and len(places) > 1:
                notes.append(f"{name} has no value in {reading.name_rows(rows[gaps])}.")
        return notes
