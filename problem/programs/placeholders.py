"""`{{name}}` and `{{name:format}}` in input decks and command lines. Other braces stay."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, unknown_name
from leadline.problem.formats import Format, as_written
from leadline.problem.inputs import Value

# With its braces doubled, it is the program's own text.
PLACEHOLDER = re.compile(
    r"(?P<escape>\{\{)?(?P<text>\{\{(?P<name>[^{}:\n]{1,200})(?::(?P<style>[^{}\n]{0,40}))?\}\})"
    r"(?(escape)\}\})"
)
# Of an input, by which its formats can be judged.
LEAST_VALUES = 20
# An option such as 1/3 cannot be written exactly. Six digits are what e, f and g give unasked.
OPTION_TOLERANCE = 1e-5


def inputs_used(text: str, names: Collection[str]) -> set[str]:
    """The inputs that `text` asks for. A misspelt one is refused."""
    asked = {_name(each): each["text"] for each in PLACEHOLDER.finditer(text) if not each["escape"]}
    for name, placeholder in sorted(asked.items()):
        if name in names or not _looks_like_input(name, names):
            continue
        advice = "If the braces are the program's own, write {{" + placeholder + "}}."
        if name.isidentifier():
            raise InputError(f"{unknown_name('input', name, names)} {advice}")
        raise InputError(
            f"{placeholder} is no placeholder, which takes an input's name and a format, "
            f"and computes nothing. {advice}"
        )
    return set(asked).intersection(names)


def filled(
    text: str, point: Mapping[str, Any], wrap: Callable[[str, int], str] = lambda value, _: value
) -> str:
    """`text` with the point's values. `wrap` is given each of them and its position."""

    def replace(match: re.Match[str]) -> str:
        name = _name(match)
        if match["escape"]:
            return match["text"] if _looks_like_input(name, point) else match[0]
        if name not in point:
            return match[0]
        try:
            form = _format(match)
            shown = form.show(plain(point[name]))
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(
                f"{match[0]} cannot show {point[name]!r}: {error}. "
                "Give a Python format, such as .6e for a number, or none."
            ) from None
        wrapped = wrap(shown, match.start())
        if form.is_overflowed_by(shown):
            raise InputError(
                f"{match[0]} is too narrow: {shown} has {len(shown)} characters, and would shift "
                "later fields. Widen it or leave out the width. A width alone, as in "
                f"{{{{{name}:{form.width}}}}}, gives a real number as many digits as fit."
            )
        return wrapped

    return PLACEHOLDER.sub(replace, text)


def formats_in(text: str, name: str) -> list[Format]:
    """The different formats in which `text` has this input."""
    uses = (k for k in PLACEHOLDER.finditer(text) if _name(k) == name and not k["escape"])
    return list(dict.fromkeys(map(_format, uses)))


def refuse_coarse_formats(name: str, formats: Collection[Format], values: set[Value]) -> None:
    """A format such as .3f turns most of a range from 1e-9 to 1 into zero."""
    counts = Counter(" ".join(each.show(value) for each in formats) for value in values)
    if len(values) >= LEAST_VALUES and len(values) < 4 * max(counts.values()):
        raise InputError(
            f"The format of {name} gives {counts.most_common(1)[0][0].strip()} for over a quarter "
            f"of its values. Give it more digits, as in {{{{{name}:.6e}}}}, or make the input an "
            "integer or a choice."
        )


def refuse_changed_values(name: str, formats: Collection[Format], values: set[Value]) -> None:
    """An integer or an option is recorded as it is, so .2e must not turn 1234 into 1230."""
    are_real = all(each.kind in tuple("eEfFgG%") for each in formats)
    numbers = (each for each in values if not isinstance(each, str))
    for value in (each for each in numbers if are_real or isinstance(each, float)):
        written = as_written(value, formats)
        if not math.isclose(written, value, rel_tol=OPTION_TOLERANCE * isinstance(value, float)):
            raise InputError(
                f"The format of {name} turns {value!r} into {written!r}. Give it more digits."
            )
    texts = Counter(tuple(each.show(k) for each in formats) for k in values if isinstance(k, str))
    if alike := [text for text, count in texts.items() if count > 1]:
        raise InputError(
            f"The format of {name} cuts several options down to {alike[0][0]!r}. Leave it out."
        )


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _name(match: re.Match[str]) -> str:
    return match["name"].strip()


def _format(match: re.Match[str]) -> Format:
    return Format.parse((match["style"] or "").strip())


def _looks_like_input(name: str, names: Collection[str]) -> bool:
    """Whether it is an input, a misspelt one or a formula. `{{1,2}}` needs no escape."""
    words = {name, *re.findall(r"[^\W\d]\w*", name)}
    return name.isidentifier() or not words.isdisjoint(names)
