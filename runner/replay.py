"""From a journal's lines to its history, also where lines were doubled, swapped or deleted.

Results are facts, and each counts once. A snapshot, a verdict or a stop is a conclusion from all
the records before it, and is dropped if one of those is gone.
"""

import hashlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path

from leadline.activity import Dispatch
from leadline.entries import Cancel, Header, Record, Run, Stop
from leadline.history import History
from leadline.import_records import Import, Relabel, row_id
from leadline.journal_lines import Line, damaged, read_lines
from leadline.problem.errors import InputError
from leadline.problem.evaluation import Evaluation
from leadline.problem.goals import goal_from_description
from leadline.problem.verdict import Verdict
from leadline.surrogates.snapshot import Snapshot

log = logging.getLogger("leadline")

EDITED = "Lines of the journal were deleted or added. Run it again to judge the results afresh."


def replay(content: bytes | bytearray, path: Path) -> tuple[History | None, int]:
    """The history, unless there is no line yet, and the `seq` of the last record."""
    lines = _as_written(_without_doubles(read_lines(content, path)))
    if (first := next(lines, None)) is None:
        return None, 0
    history, seq, is_edited = _begin(first, path), first.seq or 0, False
    for line in lines:
        record = line.record
        if isinstance(record, Run):
            is_edited = False  # That run read the journal for itself.
        if line.seq not in (None, seq + 1) or _counts_more_than(history, record):
            history.snapshot, history.verdict, is_edited = None, Verdict(0), True
            if history.stop:
                history.stop = Stop("interrupted", EDITED, history.stop.at)
        seq = max(seq, line.seq or 0)
        if is_edited and isinstance(record, Stop):
            record = Stop("interrupted", EDITED, record.at)
        if is_edited and isinstance(record, Snapshot | Verdict):
            continue
        if cause := _misfit(history, record):
            raise damaged(path, line.number, cause)
        if not _is_superseded(history, record):
            history.apply(record)
    if is_edited:
        log.warning("%s: %s", path.parent, EDITED)
    return history, seq


def _without_doubles(lines: Iterator[Line]) -> Iterator[Line]:
    seen, is_double = set(), False
    for line in lines:
        digest, record = hashlib.blake2b(line.text, digest_size=12).digest(), line.record
        # One with nothing to tell it from its like may recur, except within a doubled stretch.
        is_unique = line.seq or hasattr(record, "at") or isinstance(record, Header | Evaluation)
        is_double = digest in seen and bool(is_unique or is_double)
        seen.add(digest)
        if not is_double:
            yield line


def _as_written(lines: Iterator[Line]) -> Iterator[Line]:
    """In the order of `seq`. A line that has none stays behind the one before it."""
    seq = 0
    waiting: list[tuple[int, Line]] = []
    for line in lines:
        is_next, seq = line.seq in (None, seq + 1), line.seq or seq
        if is_next and not waiting:
            yield line
        else:
            waiting.append((seq, line))
    yield from (line for _, line in sorted(waiting, key=lambda each: each[0]))


def _begin(line: Line, path: Path) -> History:
    if not isinstance(line.record, Header):
        raise damaged(path, line.number, "the header is missing", is_header=True)
    try:
        return History(line.record)
    except (InputError, KeyError, TypeError):
        raise damaged(path, line.number, "its inputs are wrong", is_header=True) from None


def _counts_more_than(history: History, record: Record) -> bool:
    """This also shows a deletion among lines that have no `seq`, or before an earlier run."""
    return isinstance(record, Snapshot | Verdict) and record.count > len(history.evaluations)


def _is_superseded(history: History, record: Record) -> bool:
    if isinstance(record, Verdict):
        return record.count < history.verdict.count
    return isinstance(record, Evaluation) and record in history


def _misfit(history: History, record: Record) -> str | None:
    """Why the record cannot follow this history, if it cannot."""
    other_inputs, lacking = (
        "it is of a campaign with other inputs",
        "an import before it is missing",
    )
    inputs, imports = history.space.inputs, history.imports
    match record:
        case Evaluation() | Dispatch() | Cancel():
            return None if record.point.keys() == inputs.keys() else other_inputs
        case Header() if json.dumps(record.inputs) != json.dumps(history.space.describe()):
            return other_inputs
        case Run():
            try:
                goal_from_description(record.goal)
            except (InputError, KeyError, TypeError, AttributeError):
                return "its goal is wrong"
        case Import() if record.inputs.keys() != inputs.keys():
            return other_inputs
        case Import():
            earlier = {row_id(k, 0).rpartition("-")[0] for k in range(len(imports))}
            if not earlier.issuperset(each.rpartition("-")[0] for each in record.replaces):
                return lacking
        case Relabel(number, outputs):
            if not 0 <= number < len(imports) or set(outputs.values()) - set(
                imports[number].columns
            ):
                return lacking
    return None
