"""Reading a program's outputs from what it printed or wrote."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leadline.problem.errors import InputError, mistakes_in, unknown_name
from leadline.problem.evaluation import MAX_OUTPUTS, Evaluation
from leadline.problem.programs.columns import Columns
from leadline.problem.programs.documents import json_in, looked_up
from leadline.problem.programs.files import inner_name
from leadline.problem.programs.patterns import NumberPattern
from leadline.problem.programs.readouts import TAKES, Bare, Readout, readout, taken
from leadline.problem.space import LONE_OUTPUT, RESERVED_COLUMNS, Point

STREAMS = ("stdout", "stderr")
PLACES = ("pattern", "column", "key")
KEYS = ("file", *PLACES, "below", "take")
BLOCK_CHARACTERS = 2**24
UNREADABLE = (OSError, ValueError, LookupError, RecursionError)


@dataclass(frozen=True)
class Source:
    """Where an output is: in a pattern's matches, a table's columns or a JSON document's key."""

    file: str
    place: NumberPattern | Columns | str
    take: str | None

    @property
    def identity(self) -> list[object]:
        """For the fingerprint, which journals hold: new entries go last, and only if in use."""
        place = self.place
        pattern = place.pattern.pattern if isinstance(place, NumberPattern) else None
        columns = [place.wanted, place.below] if isinstance(place, Columns) else None
        key = place if isinstance(place, str) else ""
        return [self.file, pattern, key, *filter(None, [self.take, columns])]

    def read(self, path: Path) -> Readout:
        place, take = self.place, self.take or "last"
        try:
            if isinstance(place, NumberPattern):
                found = taken(
                    take, place.readouts(_blocks(path), self.file, only_last=take == "last")
                )
                return found or Readout(
                    None, f"nothing in {self.file} matches {place.pattern.pattern}"
                )
            if isinstance(place, Columns):
                found = taken(take, place.readouts(path, self.file))
            else:
                value, where = looked_up(json_in(path), place), f"{self.file}: {place}"
                found = taken(take, _entries(value, where)) if self.take else _entry(value, where)
            return found or Readout(None, f"{self.file} has no values for it")
        except UNREADABLE as error:
            return _unreadable(self.file, error)


class Outputs:
    """A table of named sources, or one JSON document of which every number is an output."""

    def __init__(self, spec: object) -> None:
        if isinstance(spec, list | tuple) or (isinstance(spec, str) and re.search(r"[(\\]", spec)):
            raise InputError(
                f"outputs must be a JSON file, or give each name its pattern, not {spec!r}. "
                "Write a table such as {'drag': r'Cd = (\\S+)'}."
            )
        self.document = None if isinstance(spec, Mapping) else inner_name("outputs", spec)
        self.sources: dict[str, Source] = {}
        if isinstance(spec, Mapping):
            if not 1 <= len(spec) <= MAX_OUTPUTS:
                raise InputError(f"outputs needs 1 to {MAX_OUTPUTS} names, not {len(spec)}.")
            for name, each in spec.items():
                with mistakes_in(f"Output {name!r}"):
                    self.sources[name] = _source(name, each)

    @property
    def files(self) -> set[str]:
        return {self.document} if self.document else {each.file for each in self.sources.values()}

    def read(self, paths: Mapping[str, Path], inputs: Collection[str]) -> dict[str, Readout]:
        """A document may repeat the `inputs`, and hold text, flags and a status."""
        if self.document is None:
            return {name: each.read(paths[each.file]) for name, each in self.sources.items()}
        try:
            data = json_in(paths[self.document])
        except UNREADABLE as error:
            return {LONE_OUTPUT: _unreadable(self.document, error)}
        named = data if isinstance(data, dict) else {}
        named = {k: v for k, v in named.items() if k not in inputs and k not in RESERVED_COLUMNS}
        named = named or {LONE_OUTPUT: data}
        readouts = {k: _entry(v, f"{self.document}: {k}") for k, v in named.items()}
        numbers = {
            name: each
            for name, each in readouts.items()
            if isinstance(named[name], Bare)
            or each.array
            or (each.value is not None and not isinstance(named[name], bool))
        }
        return numbers or readouts


def evaluation_of(point: Point, readouts: dict[str, Readout]) -> Evaluation:
    values = {name: each.array or each.value for name, each in readouts.items()}
    evaluation = Evaluation.from_return(point, values)
    unread = [f"{each.describe(k)}." for k, each in readouts.items() if each.value is None]
    if not unread:
        return evaluation
    if evaluation.cause == "bad-return":
        has_array = any(each.array for each in readouts.values())
        return replace(evaluation, failure=" ".join(unread)) if has_array else evaluation
    # A NaN that the program printed is its answer. Silence is a fault, and worth a retry.
    cause = "raised" if len(unread) == len(readouts) else evaluation.cause
    return replace(evaluation, cause=cause, failure=" ".join(unread))


def _source(name: str, spec: object) -> Source:
    table = spec if isinstance(spec, Mapping) else {"pattern": spec}
    fields: dict[str, Any] = {str(key).lower(): value for key, value in table.items()}
    if isinstance(spec, tuple | list) and len(spec) == 2:
        fields = {"file": spec[0], "pattern": spec[1]}
    if wrong := fields.keys() - set(KEYS):
        raise InputError(unknown_name("key", wrong.pop(), KEYS))
    if len(places := [each for each in PLACES if each in fields]) > 1:
        raise InputError(f"It has both a {places[0]} and a {places[1]}. Remove one.")
    if "below" in fields and "column" not in fields:
        raise InputError("below says where a table starts. Add the column to read.")
    file = inner_name("Its file", fields.get("file", "stdout"))
    take = re.sub("[_ ]", "-", str(fields["take"]).lower()) if "take" in fields else None
    if take not in (None, *TAKES):
        raise InputError(unknown_name("take", fields["take"], TAKES))
    if "pattern" in fields:
        return Source(file, _number_pattern(fields["pattern"]), take)
    if "column" not in fields:
        return Source(file, str(fields.get("key", name)), take)
    below = _compiled(fields["below"]) if "below" in fields else None
    columns = Columns(fields["column"], below)
    if len(columns.wanted) > 1 and take in (None, "last"):
        raise InputError('Several columns have no last value. Add take = "max", or the like.')
    return Source(file, columns, take)


def _compiled(given: Any) -> re.Pattern[str]:
    try:
        pattern = given if isinstance(given, re.Pattern) else re.compile(given, re.MULTILINE)
        pattern.match("")  # One of bytes cannot search text.
    except (re.error, TypeError, OverflowError) as error:
        raise InputError(f"{given!r} is no regular expression: {error}.") from None
    return pattern


def _number_pattern(given: object) -> NumberPattern:
    pattern = _compiled(given)
    if pattern.groups > 1:
        raise InputError(
            f"Its pattern has {pattern.groups} groups. Keep the one round the number, and write "
            "the others as (?:...)."
        )
    if not pattern.groups and not re.search(r"\\[dS]|\[|\.[*+{]", pattern.pattern):
        raise InputError(
            f"The pattern {pattern.pattern!r} has no place for a number. Put (\\S+) where that "
            "stands. To search a file, give a table with file and pattern."
        )
    return NumberPattern(pattern)


def _entry(value: Any, place: str) -> Readout:
    entries = _entries(value, place) if isinstance(value, list) else ()
    if not (array := [each.value for each in entries if each.value is not None]):
        return readout(value, place)
    remark = (
        f"it is an array ({place}), and only single numbers can be learned. In outputs, give each "
        'name its key, and for an array a take, such as "max"'
    )
    return Readout(None, remark, array)


def _entries(value: Any, place: str) -> Iterator[Readout]:
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _entries(each, f"{place}.{index}")
    else:
        yield readout(value, place)


def _blocks(path: Path) -> Iterator[str]:
    """Whole lines, a few million at a time, since a solver's log can outgrow the memory."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while block := file.read(BLOCK_CHARACTERS) + file.readline(BLOCK_CHARACTERS):
            yield block


def _unreadable(file: str, error: Exception) -> Readout:
    if isinstance(error, FileNotFoundError):
        return Readout(None, f"the program wrote no {file}")
    if isinstance(error, LookupError):
        return Readout(None, f"{file} has no key {error}")
    return Readout(None, f"{file} cannot be read: {error}")
