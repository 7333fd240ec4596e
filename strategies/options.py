"""Checks on the options of strategies."""

from collections.abc import Callable, Iterable

from leadline.problem.errors import InputError, finite_number, unknown_name


def share(name: str, value: object) -> float:
    """Return `value` as a float from 0 to 1, or refuse it."""
    number = finite_number(name, value)
    if not 0 <= number <= 1:
        raise InputError(f"{name} must be from 0 to 1, not {value!r}.")
    return number


def as_cycle(name: str, values: object, check: Callable[[str, object], float]) -> tuple[float, ...]:
    """Return one or more numbers that pass `check`, or refuse them."""
    items = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    if not items:
        raise InputError(f"{name} must be a list of one or more numbers, not {values!r}.")
    return tuple(check(f"Each of {name}", each) for each in items)


def one_of(what: str, name: object, known: Iterable[str]) -> str:
    """Return `name` if it is known, or refuse it."""
    if not isinstance(name, str) or name not in known:
        raise InputError(unknown_name(what, name, known))
    return name


def not_negative(name: str, value: object) -> float:
    """Return `value` as a float of zero or more, or refuse it."""
    number = finite_number(name, value)
    if number < 0:
        raise InputError(f"{name} must be zero or more, not {value!r}.")
    return number
