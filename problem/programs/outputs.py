"""Reading a program's outputs from what it printed or wrote."""

import json
import math
import re
import reprlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leadline.problem.errors import InputError, unknown_name
from leadline.problem.evaluation import MAX_OUTPUTS, Evaluation
from leadline.problem.programs.files import inner_name
from leadline.problem.space import LONE_OUTPUT, RESERVED_COLUMNS, Point

STREAMS = ("stdout", "stderr")
# Fortran writes 1.5D+03, and drops the letter before an exponent of three digits.
NUMBER = re.compile(
    r"([-+]?(?:\d+(?:\.\d*)?|\.\d+))(?:[deq]([-+]?\d+))?|([-+]?\d*\.\d+)([-+]\d{3})", re.IGNORECASE
)
# A number that stands by itself, and is no part of a name, a version or a date.
LONE_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:\d*\.\d+[-+]\d{3}|(?:\d+(?:\.\d*)?|\.\d+)(?:[deq][-+]?\d+)?)(?!\.?\d)",
    re.IGNORECASE,
)
LONGEST_NUMBER = 40
# Patterns that count columns, or that step over a minus sign on purpose.
CUTS_ON_PURPOSE = re.compile(r"(?<!\\)\.\{\d+\}|-\)?\((?!\?[:=!])")
JSON_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|(?:true|false|null)\b|([^\s"{}\[\],:]+)')
NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
BLOCK_CHARACTERS = 2**24
# A match of several lines may lie across two blocks.
OVERLAP_CHARACTERS = 2**16
MAX_JSON_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Readout:
    """One output: its value or None, and where it was found or why it was not."""

    value: float | None
    remark: str

    def describe(self, name: str) -> str:
        if self.value is None:
            return f"{name} is missing: {self.remark}"
        return f"{name} = {self.value!r}, from {self.remark}"


class Bare(str):
    """What stands without quotes where JSON has a number, such as nan, 1.5D+03 or ****."""


@dataclass(frozen=True)
class Source:
    """Where an output is: the last match of a pattern, or else a key of a JSON document."""

    file: str
    pattern: re.Pattern[str] | None = None
    key: str = ""

    def read(self, path: Path) -> Readout:
        try:
            if self.pattern is None:
                return _readout(_looked_up(_json_in(path), self.key), f"{self.file}: {self.key}")
            if (match := _last_match(self.pattern, path)) is None:
                return Readout(None, f"nothing in {self.file} matches {self.pattern.pattern}")
            return _matched(match, self.file)
        except (OSError, ValueError, LookupError) as error:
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
            self.sources = {name: _source(name, each) for name, each in spec.items()}

    @property
    def files(self) -> set[str]:
        return {self.document} if self.document else {each.file for each in self.sources.values()}

    def read(self, paths: Mapping[str, Path], inputs: Collection[str]) -> dict[str, Readout]:
        """A document may repeat the `inputs`, and hold text, flags and a status."""
        if self.document is None:
            return {name: each.read(paths[each.file]) for name, each in self.sources.items()}
        try:
            data = _json_in(paths[self.document])
        except (OSError, ValueError) as error:
            return {LONE_OUTPUT: _unreadable(self.document, error)}
        named = data if isinstance(data, dict) else {}
        named = {k: v for k, v in named.items() if k not in inputs and k not in RESERVED_COLUMNS}
        named = named or {LONE_OUTPUT: data}
        readouts = {k: _readout(v, f"{self.document}: {k}") for k, v in named.items()}
        numbers = {
            name: each
            for name, each in readouts.items()
            if isinstance(named[name], Bare)
            or (each.value is not None and not isinstance(named[name], bool))
        }
        return numbers or readouts


def evaluation_of(point: Point, readouts: dict[str, Readout]) -> Evaluation:
    evaluation = Evaluation.from_return(point, {k: each.value for k, each in readouts.items()})
    unread = [f"{each.describe(k)}." for k, each in readouts.items() if each.value is None]
    if not unread or evaluation.cause == "bad-return":
        return evaluation
    # A NaN that the program printed is its answer. Silence is a fault, and worth a retry.
    cause = "raised" if len(unread) == len(readouts) else evaluation.cause
    return replace(evaluation, cause=cause, failure=" ".join(unread))


def _source(name: str, spec: object) -> Source:
    table = spec if isinstance(spec, Mapping) else {"pattern": spec}
    fields = {str(key).lower(): value for key, value in table.items()}
    if isinstance(spec, tuple | list) and len(spec) == 2:
        fields = {"file": spec[0], "pattern": spec[1]}
    if wrong := fields.keys() - {"file", "pattern", "key"}:
        known = ("file", "pattern", "key")
        raise InputError(f"Output {name!r}: {unknown_name('key', wrong.pop(), known)}")
    file = inner_name(f"The file of output {name!r}", fields.get("file", "stdout"))
    if "pattern" not in fields:
        return Source(file, key=str(fields.get("key", name)))
    if "key" in fields:
        raise InputError(f"Output {name!r} has both a pattern and a JSON key. Remove one.")
    given: Any = fields["pattern"]
    try:
        pattern = given if isinstance(given, re.Pattern) else re.compile(given, re.MULTILINE)
        pattern.match("")  # One of bytes cannot search text.
    except (re.error, TypeError) as error:
        raise InputError(f"Output {name!r}: {given!r} is no regular expression: {error}.") from None
    if pattern.groups > 1:
        raise InputError(
            f"Output {name!r}: its pattern has {pattern.groups} groups. Keep the one round the "
            "number, and write the others as (?:...)."
        )
    if not pattern.groups and not re.search(r"\\[dS]|\[|\.[*+{]", pattern.pattern):
        raise InputError(
            f"Output {name!r}: the pattern {pattern.pattern!r} has no place for a number. Put "
            "(\\S+) where that stands. To search a file, give a table with file and pattern."
        )
    return Source(file, pattern)


def _matched(match: re.Match[str], file: str) -> Readout:
    """The number in the group: all of it, although a pattern such as [\\d.]+ takes only a part."""
    text, (start, end) = match.string, match.span(match.re.groups)
    start += len(text[start:end]) - len(text[start:end].lstrip())
    if NUMBER.fullmatch(text[start:end].rstrip("eEdD+-")):
        near = LONE_NUMBER.finditer(text, max(0, start - LONGEST_NUMBER), end + LONGEST_NUMBER)
        around = [each.span() for each in near if each.start() <= start < end <= each.end()]
        if around and not CUTS_ON_PURPOSE.search(match.re.pattern):
            start, end = around[0]
        if end >= match.end() and "." not in text[start:end]:
            # A decimal comma, or one between thousands. A separator would be in the pattern.
            rest = re.match(r",\d\S*", text[end : end + LONGEST_NUMBER])
            end += rest.end() if rest else 0
    found = " ".join(text[min(start, match.start()) : max(end, match.end())].split())
    return _readout(text[start:end], f"{file}: {found[-200:]}")


def _readout(found: Any, place: str) -> Readout:
    text = found.strip().rstrip(",;") if isinstance(found, str) else json.dumps(found)
    if isinstance(found, bool):
        return Readout(float(found), place)
    if parts := NUMBER.fullmatch(text):
        return Readout(float(f"{parts[1] or parts[3]}e{parts[2] or parts[4] or 0}"), place)
    if found is None or NOT_FINITE.fullmatch(text):
        return Readout(math.nan, place)
    shown = str(found) if isinstance(found, Bare) else found
    return Readout(None, f"{reprlib.repr(shown)} is no number ({place})")


def _unreadable(file: str, error: Exception) -> Readout:
    if isinstance(error, FileNotFoundError):
        return Readout(None, f"the program wrote no {file}")
    if isinstance(error, LookupError):
        return Readout(None, f"{file} has no key {error}")
    return Readout(None, f"{file} cannot be read: {error}")


def _last_match(pattern: re.Pattern[str], path: Path) -> re.Match[str] | None:
    last = None
    for text in _blocks(path):
        for match in pattern.finditer(text):
            last = match if match[0] else last
    return last


def _blocks(path: Path) -> Iterator[str]:
    """Whole lines, a few million at a time, since a solver's log can outgrow the memory."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        overlap = ""
        while block := file.read(BLOCK_CHARACTERS) + file.readline(BLOCK_CHARACTERS):
            yield overlap + block
            overlap = block[-OVERLAP_CHARACTERS:].partition("\n")[2]


def _json_in(path: Path) -> Any:
    """The document, which may follow lines of other text."""
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ValueError(f"it is over {MAX_JSON_BYTES // 2**20} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    candidates = (text, text[text.rfind("\n{") + 1 :])
    fault = ""
    for parse in (json.loads, _printed_json) if text.endswith(("}", "]")) else ():
        for candidate in candidates:
            try:
                return parse(candidate)
            except json.JSONDecodeError as error:
                fault = error.msg
    last_line = text.rpartition("\n")[2].strip()
    if text.rfind("{") > text.rfind("}"):
        raise ValueError(f"it breaks off inside braces, at {reprlib.repr(last_line)}")
    if text.endswith("}"):
        raise ValueError(f"it is not valid JSON ({fault}), and ends in {reprlib.repr(last_line)}")
    if not (NUMBER.fullmatch(last_line) or NOT_FINITE.fullmatch(last_line)):
        raise ValueError(
            f"it does not end in JSON or a number, but in {reprlib.repr(last_line)}. To find a "
            "number within text, give outputs a pattern for it"
        )
    return last_line


def _printed_json(text: str) -> Any:
    """JSON from print statements, in which one odd number must not cost the others."""
    # A NUL, which no document has, tells these strings from the document's own.
    quoted = JSON_TOKEN.sub(lambda each: json.dumps(f"\0{each[1]}") if each[1] else each[0], text)
    return _unquoted(json.loads(quoted))


def _unquoted(data: Any) -> Any:
    if isinstance(data, dict):
        return {name.lstrip("\0"): _unquoted(value) for name, value in data.items()}
    if isinstance(data, list):
        return list(map(_unquoted, data))
    return Bare(data[1:]) if isinstance(data, str) and data.startswith("\0") else data


def _looked_up(data: Any, key: str) -> Any:
    """`a.b.0` reaches into objects and lists."""
    if isinstance(data, dict) and key in data:
        return data[key]
    try:
        for part in key.split("."):
            data = data[int(part) if isinstance(data, list) else part]
    except (LookupError, TypeError, ValueError):
        raise KeyError(key) from None
    return data
