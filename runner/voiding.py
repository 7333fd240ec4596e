"""The user's own word on a result: voiding it, and restoring it."""

import contextlib
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from leadline.entries import Stop
from leadline.garbage import Screen
from leadline.history import History
from leadline.journal import Journal, read_history
from leadline.locations import folder_of
from leadline.problem.errors import InputError, unknown_name
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import TRUE, WHOLE_RUN, Flag, Review
from leadline.problem.inputs import Choice, Input, Value
from leadline.problem.space import RESERVED_COLUMNS
from leadline.wording import describe_point

# A row of `Result.data`, an id, an evaluation, or the values of some inputs.
Which = int | str | Evaluation | Mapping[str, Any]
LISTED_ROWS = 10


def void(path: str | Path, *results: Which, reason: str = "") -> list[Evaluation]:
    """Keep results that are known to be wrong out of the models, and return them.

    They stay in the data, and `restore` undoes this. A `Learner` that is open has its own `void`.

    Args:
        path: The campaign's folder, or its TOML file.
        results: Each a row of `result.data`, an `Evaluation` or its id, or a dict of inputs that
            only one result has, to the digits given.
    """
    with _opened(path) as journal:
        return void_in(journal, results, reason)


def restore(path: str | Path, *results: Which) -> list[Evaluation]:
    """Undo `void`, or vouch for values that were taken for garbage. Arguments are as for `void`."""
    with _opened(path) as journal:
        return restore_in(journal, results)


def void_in(journal: Journal, results: Sequence[Which], reason: str) -> list[Evaluation]:
    found, why = _found(journal.history, results), f": {reason}" if reason else ""
    words = "the result at {} was voided{}"
    flags = (
        Flag(k.id, WHOLE_RUN, "void", words.format(describe_point(k.point), why)) for k in found
    )
    journal.append(Review(tuple(flags)))
    return found


def restore_in(journal: Journal, results: Sequence[Which]) -> list[Evaluation]:
    found, flags = _found(journal.history, results), []
    for each in found:
        own = journal.history.flags.get(each.id, {})
        if WHOLE_RUN in own:
            flags.append(Flag(each.id, WHOLE_RUN, "cleared"))
        elif doubted := [name for name, flag in own.items() if flag.state not in TRUE]:
            flags += [Flag(each.id, name, "genuine", "the user restored it") for name in doubted]
        else:
            raise InputError(
                f"The result at {describe_point(each.point)} is neither void nor suspect, so "
                "nothing was restored. `leadline status` lists those that are."
            )
    journal.append(Review(tuple(flags)))
    return found


def from_text(text: str) -> Which:
    """As it is typed on the command line."""
    if "=" not in text:
        return int(text) if re.fullmatch(r"-?\d{1,9}", text) else text
    pairs = (each.partition("=") for each in re.split(r",(?=[^,=]+=)", text))
    return {name.strip(): value.strip() for name, _, value in pairs}


def describe_change(verb: str, results: Sequence[Evaluation]) -> str:
    lines = [
        f"{verb} {describe_point(k.point)}: {describe_point({**k.outputs}) or k.status}"
        for k in results
    ]
    return "\n".join([*lines, "Run the campaign again to judge its goal anew."])


@contextlib.contextmanager
def _opened(path: str | Path) -> Iterator[Journal]:
    folder = folder_of(path)
    with contextlib.closing(Journal(folder, read_history(folder).space)) as journal:
        yield journal
        Screen(journal)  # To vouch for a value is to vouch for its equals.
        if journal.history.stop:
            message = "Results were voided or restored since the last run. Run again to judge them."
            journal.append(Stop("interrupted", message))


def _found(history: History, results: Sequence[Which]) -> list[Evaluation]:
    if len(results) == 1:  # Perhaps a list, or some rows of `Result.data`, or their index.
        given: Any = results[0]
        given = given.index if hasattr(given, "columns") else given
        is_one = isinstance(given, str) or hasattr(given, "keys") or not isinstance(given, Iterable)
        results = [given] if is_one else list(given)
    if not results:
        raise InputError("No result was named. Give its row in the data, its id or its inputs.")
    return list({each.id: each for each in (_one(history, k) for k in results)}.values())


def _one(history: History, which: Any) -> Evaluation:
    rows = history.evaluations
    if isinstance(which, numbers.Integral) and not isinstance(which, bool):
        if not 0 <= int(which) < len(rows):
            raise InputError(f"There is no row {which}. The data has rows 0 to {len(rows) - 1}.")
        return rows[int(which)]
    if hasattr(which, "keys"):
        inputs, columns = history.space.inputs, [*history.outputs, *RESERVED_COLUMNS]
        if unknown := [name for name in dict(which) if name not in [*inputs, *columns]]:
            raise InputError(unknown_name("input", unknown[0], inputs))
        given = {name: which[name] for name in inputs if name in which}
        matching = [row for row, each in enumerate(rows) if each.point == given] or [
            row
            for row, each in enumerate(rows)
            if all(_is_meant(inputs[k], each.point[k], value) for k, value in given.items())
        ]
    else:
        key = which.id if isinstance(which, Evaluation) else which
        matching = [row for row, each in enumerate(rows) if each.id == key]
    if len(matching) == 1:
        return rows[matching[0]]
    if not matching:
        raise InputError(f"No result matches {which!r}. Give its row in the data, or its inputs.")
    raise InputError(
        f"{len(matching)} results match {which!r}, such as the rows "
        f"{', '.join(map(str, matching[:LISTED_ROWS]))}. Give the row, or more inputs or digits."
    )


def _is_meant(kind: Input, value: Value, given: Any) -> bool:
    """Whether `given`, which may be text, is this value to the digits that it has."""
    if isinstance(kind, Choice):
        return given == value or str(given) == str(value)
    try:
        number = Decimal(str(given))
        last_digit = Decimal(1).scaleb(int(number.as_tuple().exponent))
    except (ArithmeticError, ValueError):
        raise InputError(f"{given!r} is not a number. Give the input's value.") from None
    return abs(Decimal(str(value)) - number) <= last_digit / 2
