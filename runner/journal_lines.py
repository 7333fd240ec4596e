"""A record as a line of the journal, and the sound lines of a journal's bytes."""

import codecs
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from leadline.entries import FORMAT, RECORD_TYPES, Record
from leadline.problem.destinations import JOURNAL_START
from leadline.problem.errors import JournalError

_ADAPTERS: dict[str, TypeAdapter[Record]] = {k: TypeAdapter(v) for k, v in RECORD_TYPES.items()}
_NAMES = {kind: name for name, kind in RECORD_TYPES.items()}
_CHECKSUM = b',"crc":'
_LINE = re.compile(rb"[^\r\n]*\r?\n?")
_ENDING_BYTES = len(_CHECKSUM + b'"00000000"}')


class Line(NamedTuple):
    """A record, and where it was found.

    Attributes:
        number: Its place in the file, from 1.
        seq: Its place among the records as they were written, from 1. Release 0.1.0 gave none.
        text: Its bytes, without the line's ending.
    """

    record: Record
    number: int
    seq: int | None
    text: bytes


def encode(record: Record, seq: int) -> bytes:
    name = _NAMES[type(record)]
    fields = {"type": name} | _ADAPTERS[name].dump_python(record) | {"seq": seq}
    body = json.dumps(fields, separators=(",", ":")).encode()[:-1]
    return b'%s%s"%08x"}\n' % (body, _CHECKSUM, zlib.crc32(body))


def sound_length(content: bytes | bytearray) -> int:
    """The number of bytes up to a last line whose writing was cut off."""
    start = max(content.rfind(b"\n", 0, -1), content.rfind(b"\r", 0, -2)) + 1
    text = _stripped(content[start:])
    is_ours = content.find(b'"header"', 0, start) >= 0 or JOURNAL_START.startswith(
        text[: len(JOURNAL_START)]
    )
    checksum = text.find(_CHECKSUM)
    # Such a write never gets to its line's end, or a power cut has left zeros in it.
    is_cut = checksum < 0 or len(text) < checksum + _ENDING_BYTES or b"\0" in text
    return start if is_ours and is_cut and not _fields_of(text) else len(content)


def read_lines(content: bytes | bytearray, path: Path) -> Iterator[Line]:
    """Each in turn, but for a torn last one. Any other damage is refused."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise JournalError(
            f"{path} has been saved as UTF-16. Nothing was changed. Save it as UTF-8 again."
        )
    is_first = True
    for number, found in enumerate(_LINE.finditer(content, 0, sound_length(content)), 1):
        if text := _stripped(found[0]):
            try:
                yield _decode(text, number, path)
            except ValueError as error:
                raise damaged(path, number, str(error), is_header=is_first) from None
            is_first = False


def damaged(path: Path, number: int, cause: str, is_header: bool = False) -> JournalError:
    remedy = (
        "The first line has to be the header. Take out any text above it, restore the file from a "
        "backup, or copy the header of a new campaign with the same inputs."
        if is_header
        else "Restore the file from a backup, or delete that line to do without it."
    )
    return JournalError(
        f"{path} is damaged at line {number} ({cause}). Nothing was changed. {remedy}"
    )


def _stripped(line: bytes | bytearray) -> bytes:
    return bytes(line).removeprefix(codecs.BOM_UTF8).strip()


def _fields_of(text: bytes) -> dict[str, Any]:
    """Empty unless it is a JSON object."""
    try:
        fields = json.loads(text.decode())
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _decode(text: bytes, number: int, path: Path) -> Line:
    """Raises a ValueError that says what is wrong with it."""
    fields = _fields_of(text)
    name, seq = fields.get("type"), fields.get("seq")
    if not isinstance(name, str):
        raise ValueError("it is not one whole record")
    is_newer = name == "header" and isinstance(k := fields.get("format"), int) and k > FORMAT
    checksum = f"{zlib.crc32(text.rpartition(_CHECKSUM)[0]):08x}"
    if not is_newer and fields.get("crc") != checksum:
        raise ValueError("its checksum does not match, as after an edit or a reformatting")
    if is_newer or name not in _ADAPTERS:
        raise JournalError(f"{path} was written by a newer Leadline. Upgrade to open it.")
    try:
        record = _ADAPTERS[name].validate_python(fields)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"][:1])) or name
        raise ValueError(f"its {place} is wrong") from None
    return Line(record, number, seq if isinstance(seq, int) else None, text)
