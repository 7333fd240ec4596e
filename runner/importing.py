"""Earlier results into a journal, once."""

import dataclasses
import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leadline.entries import Cancel, Record
from leadline.history import History
from leadline.import_records import Import, Relabel
from leadline.journal import Journal
from leadline.overlap import Overlap, nearest
from leadline.problem.errors import InputError, unknown_name
from leadline.problem.evaluation import Evaluation
from leadline.problem.inputs import Real
from leadline.problem.space import LONE_OUTPUT, Space
from leadline.problem.tables.earlier import OUTPUTS_ADVICE, EarlierData, Runs
from leadline.problem.tables.reading import Reading
from leadline.problem.tables.sheets import matches
from leadline.strategies.settings import Settings
from leadline.surrogates.snapshot import MAX_MODEL_RESULTS

log = logging.getLogger("leadline")

# A pending point that went through an input deck may come back rounded by this share of each range.
ROUNDING = 1e-4
# Of what the GP can hold, this much is left for new runs if there is no budget.
ROOM_FOR_RUNS = 2_000


@dataclass(frozen=True)
class ImportReport:
    """What became of a table. `str` gives it in words.

    Attributes:
        added: The rows that were new, `failed` of them failures.
        known: The rows that the campaign had already.
        left_out: The rows that the notes give a reason for not taking.
        deleted: The rows imported before that the table has lost, and that no longer count.
    """

    source: str
    outputs: tuple[str, ...]
    added: int
    failed: int
    known: int
    left_out: int
    notes: tuple[str, ...]
    deleted: int = 0

    def __str__(self) -> str:
        counts = {"of them failed": self.failed, "known already": self.known}
        counts |= {"left out": self.left_out, "deleted": self.deleted}
        more = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
        return "\n  ".join([f"From {self.source}: {self.added:,} new rows{more}.", *self.notes])


def import_data(
    journal: Journal, data: EarlierData, settings: Settings, declared: Sequence[str] = ()
) -> ImportReport:
    """Add the rows that the journal lacks, all or none.

    Args:
        declared: The oracle's outputs, if it states them, as a `Command` does.
    """
    records, report = preview(journal.history, data, settings, declared)
    journal.append(*records)
    return report


def preview(
    history: History, data: EarlierData, settings: Settings, declared: Sequence[str] = ()
) -> tuple[list[Record], ImportReport]:
    """The records that `import_data` would append, and its report."""
    reading = data.reading
    if set(declared) - {LONE_OUTPUT} and (strange := [k for k in data.named if k not in declared]):
        raise InputError(f"outputs: {unknown_name('output', strange[0], declared)}")
    asked = settings.goal_outputs
    asked += [name for check in settings.checks for name in check.names(())]
    # What was named for this very table before gives way to what is named now.
    firm = history.firm_outputs_without(reading.label if data.named else None)
    known = list(dict.fromkeys([*declared, *firm]))
    if asked or known or data.named:
        asked += filter(None, settings.recipes.noise)
    # A lone output's column may have any heading, and is looked for.
    stated = [] if len(declared) == 1 else declared
    runs = data.runs(known, [k for k in asked if k not in (*firm, *stated)], stated)
    runs = _in_known_spelling(runs, history) if runs.guessed else runs
    relabels = [] if runs.guessed else _relabels(history, runs.outputs, data)
    record, new, overlap = _new_rows(history, relabels, reading, runs)
    notes = _notes_on(overlap, reading, runs) if overlap else []
    if settings.space.constraint:
        allowed = settings.space.allows_points(record.points())
        if not allowed.all():
            rows = reading.name_rows(new[~allowed])
            notes.append(f"Kept {rows}, which the constraint forbids, for the model to learn from.")
    freed = set(record.replaces).intersection(each.id for each in history.evaluations)
    if (room := _room_in_model(settings, history) + len(freed)) < len(new):
        chosen = np.random.default_rng(0).choice(len(new), int(room), replace=False)
        record = dataclasses.replace(record, modelled=sorted(chosen.tolist()))
        notes.append(
            f"The GP holds {MAX_MODEL_RESULTS:,} results, new runs included, so it gets a random "
            f"{room:,} of these. The others are in the journal too, and are not run again."
        )
    left_out = len({k for _, rows in reading.faults for k in rows.tolist()})
    report = ImportReport(
        reading.label,
        tuple(k for k, column in runs.outputs.items() if np.isfinite(runs.columns[column]).any()),
        len(new),
        len(record.failures),
        len(runs.rows) - len(new),
        left_out + int(reading.kept.sum()) - len(runs.rows),
        (*runs.notes, *notes),
        len(overlap.deleted) if overlap else 0,
    )
    changes = [record] if len(new) or record.replaces else []
    answered = _answered(history, record) if len(new) else []
    return [*relabels, *changes, *answered], report


def most_evaluations(settings: Settings, history: History) -> int:
    """The length of `history.evaluations` at which the budget is spent, or the model is full."""
    return min(settings.most_results + history.imported, settings.capacity)


def reconciled(history: History, evaluation: Evaluation) -> tuple[*tuple[Relabel, ...], Evaluation]:
    """A new result in the campaign's names, after the records that bring imports into line.

    A lone number takes the name of the imported rows' only output. An imported column becomes an
    output once a result has it, and one that was only guessed to be an output ceases to be.
    """
    if not history.imports or not evaluation.outputs:
        return (evaluation,)
    if set(evaluation.outputs) == {LONE_OUTPUT} and len(history.outputs) == 1:
        outputs = dict.fromkeys(history.outputs, evaluation.outputs[LONE_OUTPUT])
        evaluation = dataclasses.replace(evaluation, outputs=outputs)
    relabels = _relabels(history, evaluation.outputs)
    now = {each.number: each.outputs for each in relabels}
    theirs = {k for n, each in enumerate(history.imports) for k in now.get(n, each.outputs)}
    lone = LONE_OUTPUT in evaluation.outputs and LONE_OUTPUT not in {*history.outputs, *theirs}
    if (lone and len(evaluation.outputs) == 1) or not theirs:
        raise InputError(
            f"The earlier data has the outputs {', '.join(history.outputs)}, but the result at "
            f"{evaluation.point} is {evaluation.outputs}. It was not recorded. {OUTPUTS_ADVICE}"
        )
    for each in relabels:
        before = history.imports[each.number]
        if each.outputs != before.outputs:
            names = ", ".join(each.outputs) or "none"
            log.warning("Going by the new result, the outputs in %s are: %s.", before.source, names)
    return (*relabels, evaluation)


def _relabels(
    history: History, names: Collection[str], data: EarlierData | None = None
) -> list[Relabel]:
    """What changes in the imports, now that these are known to be outputs."""
    relabels = []
    for number, each in enumerate(history.imports):
        outputs, headings = {} if each.guessed else dict(each.outputs), list(each.columns)
        if data and data.named and data.reading.label == each.source:
            outputs = {k: v for k, v in outputs.items() if v not in data.reading.headings}
        for name in (name for name in names if name not in outputs):
            column = data.reading.find(name) if data else None
            heading = data.reading.headings[column] if data and column is not None else name
            found = matches(name, headings, names) or matches(heading, headings, names)
            if name in each.outputs:
                outputs[name] = each.outputs[name]
            elif len(found) == 1 and headings[found[0]] not in outputs.values():
                outputs[name] = headings[found[0]]
        if (each.guessed or outputs != each.outputs) and (outputs or not data):
            relabels.append(Relabel(number, outputs))
    return relabels


def _in_known_spelling(runs: Runs, history: History) -> Runs:
    known = list(history.outputs)
    outputs = {
        known[found[0]] if (found := matches(name, known, runs.outputs)) else name: column
        for name, column in runs.outputs.items()
    }
    return dataclasses.replace(runs, outputs=outputs)


def _new_rows(
    history: History, relabels: list[Relabel], reading: Reading, runs: Runs
) -> tuple[Import, np.ndarray, Overlap | None]:
    """The record of what has changed, and the positions of its rows in the reading."""
    offered = Import.of(reading.label, runs)
    if not (held := history.all_results({each.number: each.outputs for each in relabels})):
        return offered, runs.rows, None
    read = [name for name in runs.outputs if name not in runs.lacking]
    overlap = Overlap(history.space, offered.evaluations(0), held, read, history.imports)
    replaces = [*overlap.replaces.values(), *(each.id for each in overlap.deleted)]
    record = dataclasses.replace(offered.only(overlap.new), replaces=replaces, edits=overlap.edits)
    return record, runs.rows[overlap.new], overlap


def _notes_on(overlap: Overlap, reading: Reading, runs: Runs) -> list[str]:
    notes = []
    if overlap.replaces:
        changed = reading.name_rows(runs.rows[sorted(overlap.replaces)])
        notes.append(f"The values in {changed} replace those imported before.")
    if overlap.repeats:
        notes.append(
            f"Other values were known for {reading.name_rows(runs.rows[overlap.repeats])}. Both "
            "are kept, as repeated runs. If the new ones are corrections, void the old ones."
        )
    if overlap.deleted:
        notes.append(
            f"What was deleted from it no longer counts: {_named(overlap.deleted)}. "
            "To restore a row, put it back."
        )
    if overlap.absent:
        notes.append(
            f"It lacks {_named(overlap.absent)}, of {overlap.absent[0].source}. As it is not "
            "plainly an edit of that table, such rows still count, unless you void them."
        )
    return notes


def _named(rows: Sequence[Evaluation]) -> str:
    point = ", ".join(f"{name} = {value}" for name, value in rows[0].point.items())
    return f"the row at {point}" + (f", and {len(rows) - 1:,} more" if len(rows) > 1 else "")


def same_but_for_rounding(space: Space, points: Any, among: Any) -> Sequence[int | None]:
    """For each of the points, the position of such a one. Only real inputs are ever rounded."""
    scale = [1 if isinstance(each, Real) else each.size for each in space.inputs.values()]
    return nearest(space.encode(points) * scale, space.encode(among) * scale, ROUNDING)


def _answered(history: History, record: Import) -> list[Cancel]:
    """Points that were asked for, and whose results have come back in the table."""
    if not history.pending:
        return []
    found = zip(
        history.pending,
        same_but_for_rounding(history.space, history.pending, record.inputs),
        strict=True,
    )
    return [Cancel(point) for point, row in found if row is not None]


def _room_in_model(settings: Settings, history: History) -> float:
    """How many more imported rows the surrogate can take."""
    if settings.surrogate is not None and not settings.strategy.regressors:
        return math.inf
    runs = min(settings.budget or ROOM_FOR_RUNS, MAX_MODEL_RESULTS // 2)
    return max(0, MAX_MODEL_RESULTS - max(runs, history.simulated) - history.imported)
