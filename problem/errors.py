"""Leadline's own errors. Each message gives the cause and the remedy."""

import contextlib
import difflib
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from pathlib import Path

from leadline.problem.tracebacks import hiding_own_frames, lines_for_notebook

SECONDS_IN = {
    **dict.fromkeys(("", "s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3_600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
}


class LeadlineError(Exception):
    """Base of every error that Leadline raises on purpose."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of its own traceback."""
        return lines_for_notebook(self)


sys.excepthook = hiding_own_frames(LeadlineError, sys.excepthook)


class InputError(LeadlineError, ValueError):
    """An argument, a setting or a point is wrong."""


class OracleError(LeadlineError, RuntimeError):
    """The oracle cannot be used, or never gave a result."""


class JournalError(LeadlineError, RuntimeError):
    """A campaign folder cannot be read, written or resumed."""


class ClusterError(LeadlineError, RuntimeError):
    """Ray could not provide what the campaign needs."""


@contextlib.contextmanager
def mistakes_in(place: Path | str) -> Iterator[None]:
    """Put the file or the key in front of the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unknown_name(what: str, name: object, known: Iterable[str]) -> str:
    """Word the complaint about a misspelt name, with the nearest known one."""
    by_case = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_case, n=1)
    hint = f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
    return f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(by_case.values())}."


def whole_number(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """Return `value` as an int, or refuse it."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        limits = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
        fits = isinstance(value, float) and value.is_integer() and least <= value <= most
        hint = f" Write {value:.0f}." if fits else ""
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.{hint}")
    return int(value)


def finite_number(name: str, value: object) -> float:
    """Return `value` as a float, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def positive_number(name: str, value: object) -> float:
    """Return `value` as a float above zero, or refuse it."""
    number = finite_number(name, value)
    if number <= 0:
        raise InputError(f"{name} must be above zero, not {value!r}.")
    return number


def flag(name: str, value: object) -> bool:
    """Return `value` as a bool, or refuse it, since even the text "false" would count as true."""
    if value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def as_path(given: object, what: str) -> Path:
    """Return `given` as a path, or refuse it, saying `what` it has to name."""
    if not isinstance(given, str | os.PathLike) or not str(given).strip():
        raise InputError(f"path must name {what}, not {given!r}.")
    return Path(given).expanduser()


def duration(name: str, value: object) -> float:
    """Return seconds, from a number of them or from text such as "90min", "2h" or "1.5d"."""
    if not isinstance(value, str):
        return positive_number(name, value)
    parts = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", value.strip().lower())
    if not parts or parts[2] not in SECONDS_IN:
        raise InputError(f"{name} must be seconds, or text such as '90min' or '2h', not {value!r}.")
    return positive_number(name, float(parts[1]) * SECONDS_IN[parts[2]])
