"""A record as a line of the journal, and the sound lines of a journal's bytes."""

import codecs
import json
import logging
import zlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from leadline.entries import FORMAT, RECORD_TYPES, Record
from leadline.problem.destinations import JOURNAL_START
from leadline.problem.errors import JournalError

log = logging.getLogger("leadline")

_ADAPTERS: dict[str, TypeAdapter[Record]] = {k: TypeAdapter(v) for k, v in RECORD_TYPES.items()}
_NAMES = {kind: name for name, kind in RECORD_TYPES.items()}
_CHECKSUM = b',"crc":'
_ENDING_BYTES = len(_CHECKSUM + b'"00000000"}')


@dataclass(frozen=True, slots=True)
class Line:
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


def read_lines(content: bytes, path: Path) -> tuple[list[Line], int]:
    """The lines, and the number of bytes up to a torn last one. Other damage is refused."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise JournalError(
            f"{path} has been saved as UTF-16. Nothing was changed. Save it as UTF-8 again."
        )
    lines, length, texts = [], 0, content.splitlines(keepends=True)
    for number, whole in enumerate(texts, 1):
        if text := whole.removeprefix(codecs.BOM_UTF8).strip():
            try:
                lines.append(_decode(text, number, path))
            except ValueError as error:
                ours = bool(lines) or JOURNAL_START.startswith(text[: len(JOURNAL_START)])
                if number < len(texts) or not ours or not _is_torn(text):
                    raise damaged(path, number, str(error), is_header=not lines) from None
                log.debug("Dropped the torn last line of %s.", path)
                break
        length += len(whole)
    return lines, length


def damaged(path: Path, number: int, cause: str, is_header: bool = False) -> JournalError:
    remedy = (
        "The first line has to be the header: restore the file from a backup, or take that line "
        "from the journal of a new campaign with the same inputs."
        if is_header
        else "Restore the file from a backup, or delete that line to do without it."
    )
    return JournalError(
        f"{path} is damaged at line {number} ({cause}). Nothing was changed. {remedy}"
    )


def _is_torn(text: bytes) -> bool:
    """A write that is cut off never gets to its line's end. A power cut leaves zeros, too."""
    checksum = text.find(_CHECKSUM + b'"')
    return checksum < 0 or len(text) < checksum + _ENDING_BYTES or b"\0" in text


def _decode(text: bytes, number: int, path: Path) -> Line:
    """Raises a ValueError that says what is wrong with it."""
    try:
        fields = json.loads(text.decode())
    except (ValueError, RecursionError):
        fields = None
    match fields:
        case {"type": "header", "format": int(written)} if written > FORMAT:
            raise JournalError(f"{path} was written by a newer Leadline. Upgrade to open it.")
        case {"type": str(name), "crc": checksum}:
            if checksum != f"{zlib.crc32(text.rpartition(_CHECKSUM)[0]):08x}":
                raise ValueError("its checksum does not match")
        case _:
            raise ValueError("it is not one whole record")
    if name not in _ADAPTERS:
        raise JournalError(
            f"{path} was written by a newer Leadline: line {number} is a {name!r}. "
            "Upgrade to open it."
        )
    try:
        record, seq = _ADAPTERS[name].validate_python(fields), fields.get("seq")
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"][:1])) or name
        raise ValueError(f"its {place} is wrong") from None
    return Line(record, number, seq if isinstance(seq, int) else None, text)
