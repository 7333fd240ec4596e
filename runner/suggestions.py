"""A campaign file with data and no oracle: a surrogate, and a table of the runs to make next."""

import inspect
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from leadline.journal import read_history
from leadline.learner import Learner
from leadline.problem.errors import JournalError, whole_number
from leadline.problem.space import Point
from leadline.spreadsheets import as_csv
from leadline.status import describe_point, describe_rows
from leadline.summary import describe_standing

DEFAULT_SUGGESTIONS = 8
MAX_SUGGESTIONS = 10_000
SHOWN = 20


def suggest(arguments: Mapping[str, Any]) -> str:
    """Import the data, fit, write the table, and say what came of it."""
    count, folder = suggestion_count(arguments), arguments["path"]
    with Learner(**taken_by(Learner, arguments)) as learner:
        result = learner.result()
        points = [] if learner.done else learner.ask(count)
        for point in points:
            learner.cancel(point)  # Any that are not run may be suggested again.
    figure, value = describe_standing(read_history(folder))
    rows = [("Surrogate", f"{folder}, from {len(result.evaluations):,} results")]
    rows.append((figure.capitalize(), value))
    if not points:
        why = "the goal is reached" if result.reached else f"stop reason {result.stop_reason}"
        return describe_rows([*rows, ("Next runs", f"none: {why}")])
    path = _saved(_as_csv(points, result.outputs), folder)
    rows.append(("Next runs", f"{len(points)}, in {path}"))
    rows += [(f"  {k}", describe_point(each)) for k, each in enumerate(points[:SHOWN], 1)]
    return f"{describe_rows(rows)}\nAdd their results to your data, and run this again."


def suggestion_count(arguments: Mapping[str, Any]) -> int:
    for key in ("suggestions", "workers"):
        if arguments[key] is not None:
            return whole_number(key, arguments[key], most=MAX_SUGGESTIONS)
    return DEFAULT_SUGGESTIONS


def taken_by(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a campaign file's arguments that the function has."""
    return {k: v for k, v in arguments.items() if k in inspect.signature(function).parameters}


def _as_csv(points: Sequence[Point], outputs: Sequence[str]) -> bytes:
    """With an empty column for each output."""
    rows: list[list[Any]] = [[*points[0], *outputs]]
    rows += [[*each.values(), *[""] * len(outputs)] for each in points]
    return as_csv(rows)


def _saved(content: bytes, folder: Path) -> Path:
    """Never over an earlier table, which the user may have filled in."""
    paths = (folder / f"suggested-{number}.csv" for number in itertools.count(1))
    try:
        while os.path.lexists(path := next(paths)):
            if not path.is_symlink() and path.is_file() and path.read_bytes() == content:
                return path
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise JournalError(f"Cannot write the suggestions to {folder}: {error.strerror}.") from None
    return path
