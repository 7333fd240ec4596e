"""The kinds of input, and how each maps to and from the unit interval."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, finite_number, flag, unknown_name

Value = float | int | str | bool

MAX_CHOICES = 100
# Bounds that were printed and read back may be off in their last digits.
BOUND_SLACK = 1e-9
# Of the range. Where single precision is coarser than this, its numbers are other points.
SINGLE_SLACK = 1e-3


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`, spread evenly in its logarithm if `log` is set."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", finite_number("low", self.low))
        object.__setattr__(self, "high", finite_number("high", self.high))
        object.__setattr__(self, "log", flag("log", self.log))
        _check_order(self.low, self.high)
        if self.log and self.low <= 0:
            raise InputError(f"A log scale needs low above zero, not {self.low:g}. Raise low.")

    @property
    def size(self) -> float:
        return math.inf

    def admits(self, numbers: np.ndarray) -> np.ndarray:
        return _is_within(numbers, self.low, self.high)

    def to_unit(self, values: Iterable[Any]) -> np.ndarray:
        numbers = _within(values, self.low, self.high)
        if self.log:
            return np.log(numbers / self.low) / math.log(self.high / self.low)
        return (numbers - self.low) / (self.high - self.low)

    def from_unit(self, unit: np.ndarray) -> list[Value]:
        if self.log:
            numbers = self.low * (self.high / self.low) ** unit
        else:
            numbers = self.low + (self.high - self.low) * unit
        return np.where(unit >= 1, self.high, numbers.clip(self.low, self.high)).tolist()

    def plain(self, value: Any) -> Value:
        return min(max(float(value), self.low), self.high)


@dataclass(frozen=True)
class Integer:
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            bound = finite_number(name, getattr(self, name))
            if not bound.is_integer() or abs(bound) >= 2**53:  # Inputs pass through floats.
                raise InputError(
                    f"An integer input needs a whole {name} within ±9e15, not {bound:g}."
                )
            object.__setattr__(self, name, int(bound))
        _check_order(self.low, self.high)

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def admits(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers >= self.low) & (numbers <= self.high) & (numbers == numbers.round())

    def to_unit(self, values: Iterable[Any]) -> np.ndarray:
        numbers = _within(values, self.low, self.high)
        if (fractional := numbers[numbers != numbers.round()]).size:
            raise InputError(f"{fractional[0]:g} is not a whole number.")
        return (numbers - self.low + 0.5) / self.size

    def from_unit(self, unit: np.ndarray) -> list[Value]:
        return (self.low + cell_of(unit, self.size)).tolist()

    def plain(self, value: Any) -> Value:
        return round(float(value))


@dataclass(frozen=True, init=False)
class Choice:
    """One of a few unordered options: text, numbers or booleans."""

    options: tuple[Value, ...]

    def __init__(self, options: Iterable[Value]) -> None:
        if isinstance(options, str | set | frozenset) or not isinstance(options, Iterable):
            raise InputError(f"Give the choices as a list such as ['a', 'b'], not {options!r}.")
        plain = tuple(each.item() if isinstance(each, np.generic) else each for each in options)
        for option in plain:
            if not isinstance(option, str | bool):
                finite_number("A choice that is not text", option)
        if len(set(plain)) != len(plain) or not 2 <= len(plain) <= MAX_CHOICES:
            raise InputError(
                f"A choice needs 2 to {MAX_CHOICES} options, all different, not {list(plain)!r}."
            )
        object.__setattr__(self, "options", plain)

    @property
    def size(self) -> int:
        return len(self.options)

    def to_unit(self, values: Iterable[Any]) -> np.ndarray:
        position = {option: index for index, option in enumerate(self.options)}
        try:
            return (np.array([position[value] for value in values]) + 0.5) / self.size
        except (KeyError, TypeError):
            wrong = next(k for k in values if not isinstance(k, Hashable) or k not in position)
        if all(isinstance(option, str) for option in position):
            raise InputError(unknown_name("choice", wrong, map(str, position)))
        raise InputError(f"Unknown choice {wrong!r}. Choose from: {list(position)}.")

    def from_unit(self, unit: np.ndarray) -> list[Value]:
        return [self.options[index] for index in cell_of(unit, self.size)]

    def plain(self, value: Any) -> Value:
        return self.options[self.options.index(value)]


Input = Real | Integer | Choice


def cell_of(unit: np.ndarray, cells: int) -> np.ndarray:
    """Which of `cells` equal parts of the unit interval each number lies in."""
    return (unit * cells).astype(np.int64).clip(0, cells - 1)


def _check_order(low: float, high: float) -> None:
    if low > high:
        raise InputError(f"The lower bound {low:g} is above the upper bound {high:g}. Swap them.")
    if low == high:
        raise InputError(f"Both bounds are {low:g}. Widen them, or fix the value in the oracle.")


def _within(values: Iterable[Any], low: float, high: float) -> np.ndarray:
    try:
        numbers = np.array(values, dtype=float)  # A copy, as a column of an array is slow to read.
    except (TypeError, ValueError) as error:
        raise InputError(f"Numbers are needed, but {error}.") from None
    if numbers.ndim != 1:
        raise InputError("Each point needs a single number here.")
    if low <= numbers.min(initial=high) and numbers.max(initial=low) <= high:
        return numbers
    if (outside := numbers[~_is_within(numbers, low, high)]).size:
        raise InputError(f"{outside[0]:.12g} is outside its bounds, {low:.12g} to {high:.12g}.")
    return numbers.clip(low, high)


def _is_within(numbers: np.ndarray, low: float, high: float) -> np.ndarray:
    inside = numbers.clip(low, high)
    beyond = np.abs(numbers - inside)
    # A bound that has been through single precision, as 0.3 comes back from a tensor.
    with np.errstate(over="ignore"):
        is_single = (numbers == inside.astype(np.float32)) & (beyond <= SINGLE_SLACK * (high - low))
    return is_single | (beyond <= BOUND_SLACK * np.minimum(high - low, np.abs(inside)))
