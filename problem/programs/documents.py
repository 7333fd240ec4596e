"""JSON as programs print it."""

import json
import re
import reprlib
from pathlib import Path
from typing import Any

from leadline.problem.programs.readouts import NOT_FINITE, NUMBER, Bare

JSON_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|(?:true|false|null)\b|([^\s"{}\[\],:]+)')
MAX_JSON_BYTES = 256 * 2**20


def json_in(path: Path) -> Any:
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


def looked_up(data: Any, key: str) -> Any:
    """`a.b.0` reaches into objects and lists."""
    if isinstance(data, dict) and key in data:
        return data[key]
    try:
        for part in key.split("."):
            data = data[int(part) if isinstance(data, list) else part]
    except (LookupError, TypeError, ValueError):
        raise KeyError(key) from None
    return data
