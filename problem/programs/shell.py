"""Values in a line for the shell. They are passed in variables, so that none becomes code."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from leadline.problem.errors import InputError
from leadline.problem.programs.placeholders import PLACEHOLDER, filled

VARIABLE = "leadline_value_"
HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*(['"\\]?)([^\W\d][\w.-]*)['"]?""")
CLOSERS = {"'": "'", '"': '"', "`": "`", "$(": ")", "(": ")"}


def shell_arguments(script: str, point: Mapping[str, Any]) -> list[str]:
    """A call of the shell, in which each placeholder gives its value to the letter."""
    values: list[str] = []

    def wrap(value: str, position: int) -> str:
        context = _context(PLACEHOLDER.sub("_", script[:position]))
        if shlex.quote(value) == value or (context == "<<'" and _is_padded_word(value)):
            return value
        if context == "<<'":
            raise InputError(
                f"{value!r} cannot go into a here-document whose marker is in quotes. Remove "
                "those quotes, or give the text as a template, and its name as stdin."
            )
        values.append(value)
        variable = f"${{{VARIABLE}{len(values)}}}"
        forms = {"'": f"'\"{variable}\"'", '"': variable, "<<": variable}
        return forms.get(context, f'"{variable}"')

    body = filled(script, point, wrap)
    # The script's functions have arguments of their own, so the values get names.
    names = "".join(f'{VARIABLE}{k}="${{{k}}}"; ' for k in range(1, len(values) + 1))
    return ["/bin/sh", "-c", names + "set --; " * bool(values) + body, "sh", *values]


def _is_padded_word(value: str) -> bool:
    word = value.strip(" ")
    return word != value and shlex.quote(word) == word


def _context(start: str) -> str:
    """The innermost quote, bracket or here-document ("<<", or "<<'" if quoted) that is open."""
    opened, markers, k = [""], [], 0
    while k < len(start):
        inner, step = opened[-1], 1
        token = "$(" if start.startswith("$(", k) else start[k]
        if token == CLOSERS.get(inner):
            opened.pop()
        elif inner == "'":
            pass
        elif token == "\\":
            step = 2
        elif token in CLOSERS and (inner != '"' or token in ("$(", "`")):
            opened.append(token)
            step = len(token)
        elif inner == '"':
            pass
        elif token == "#" and (k == 0 or start[k - 1] in " \t\n;"):
            step = len(start[k:].partition("\n")[0])
        elif marker := HERE_DOCUMENT.match(start, k):
            markers.append(marker)
            step = len(marker[0])
        elif token == "\n" and markers:
            marker = markers.pop(0)
            end = re.search(rf"\n\t*{re.escape(marker[2])}(?=\n)", start[k:])
            if end is None:
                return "<<'" if marker[1] else "<<"
            step = end.end()
        k += step
    return opened[-1]
