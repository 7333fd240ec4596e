"""`{{name}}` and `{{name:format}}` in input decks and command lines. Other braces stay."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, unknown_name

PLACEHOLDER = re.compile(r"\{\{([^{}:\n]{1,200})(?::([^{}\n]{0,40}))?\}\}")
# Of an input, by which its formats can be judged.
LEAST_VALUES = 20


def inputs_used(text: str, names: Collection[str]) -> set[str]:
    """The inputs that `text` asks for. A misspelt one is refused."""
    asked = {match[1].strip() for match in PLACEHOLDER.finditer(text)}
    for name in sorted(asked.difference(names)):
        advice = f"If the braces are the program's own, write {{ {{{name}}} }}."
        if name.isidentifier():
            raise InputError(f"{unknown_name('input', name, names)} {advice}")
        if set(re.findall(r"[^\W\d]\w*", name)).intersection(names):
            raise InputError(
                f"{{{{{name}}}}} is no placeholder, which takes an input's name and a format, "
                f"and computes nothing. {advice}"
            )
    return asked.intersection(names)


def filled(
    text: str, point: Mapping[str, Any], wrap: Callable[[str, int], str] = lambda value, _: value
) -> str:
    """`text` with the point's values. `wrap` is given each of them and its position."""

    def replace(match: re.Match[str]) -> str:
        name, style = match[1].strip(), (match[2] or "").strip()
        if name not in point:
            return match[0]
        try:
            return wrap(format(plain(point[name]), style), match.start())
        except ValueError as error:
            raise InputError(
                f"{match[0]} cannot show {point[name]!r}: {error}. "
                "Give a Python format, such as .6e for a number, or none."
            ) from None

    return PLACEHOLDER.sub(replace, text)


def refuse_coarse_formats(text: str, points: Sequence[Mapping[str, Any]]) -> None:
    """A format such as .3f turns 1e-9 into zero, and the result would be recorded for 1e-9."""
    uses: dict[str, set[str]] = {}
    for match in PLACEHOLDER.finditer(text):
        uses.setdefault(match[1].strip(), set()).add(match[0])
    for name, placeholders in uses.items():
        values = {point[name] for point in points if name in point}
        together = " ".join(sorted(placeholders))
        counts = Counter(filled(together, {name: value}) for value in values)
        if len(values) >= LEAST_VALUES and len(values) < 4 * max(counts.values()):
            raise InputError(
                f"{together} gives {counts.most_common(1)[0][0].strip()} for over a quarter "
                f"of the values of {name}. Give it more digits, as in {{{{{name}:.6e}}}}, or make "
                "the input an integer or a choice."
            )


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
