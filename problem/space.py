"""The input space, and its map to the unit cube in which strategies and models work."""

import contextlib
import copy
import dataclasses
import inspect
import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, mistakes_in, unknown_name
from leadline.problem.formats import Rounding
from leadline.problem.inputs import Choice, Input, Integer, Real, Value, cell_of

Point = dict[str, Value]

MAX_INPUTS = 200
# The columns that `Result.data` adds to the inputs and outputs.
RESERVED_COLUMNS = ("status", "seconds", "started_at", "failure")
LONE_OUTPUT = "value"
KINDS: dict[str, type[Input]] = {"real": Real, "integer": Integer, "choice": Choice}


class Space:
    """The inputs of a simulation.

    Args:
        inputs: For each name a `(low, high)` pair, a `Real`, an `Integer` or a `Choice`.
        constraint: A function of the named inputs (all or some), true where a run is allowed.
    """

    # For the real inputs of a program, which gets them as text.
    roundings: Mapping[str, Rounding] = {}

    def __init__(
        self,
        inputs: Mapping[str, Input | Sequence[float]],
        constraint: Callable[..., Any] | None = None,
    ) -> None:
        if not isinstance(inputs, Mapping) or not 1 <= len(inputs) <= MAX_INPUTS:
            raise InputError(
                f"A space needs a dict of 1 to {MAX_INPUTS} inputs, such as {{'x': (0, 1)}}."
            )
        self.inputs = {name: _as_input(name, spec) for name, spec in inputs.items()}
        self.names = tuple(self.inputs)
        self.constraint = constraint
        self._constrained = () if constraint is None else self._names_taken_by(constraint)

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        constraint = "" if self.constraint is None else f", constraint={self.constraint!r}"
        return f"Space({self.inputs!r}{constraint})"

    @property
    def size(self) -> float:
        """How many different points there are, constraint aside: infinite with a real input."""
        return math.prod(float(each.size) for each in self.inputs.values())

    @property
    def is_continuous(self) -> bool:
        return all(isinstance(each, Real) for each in self.inputs.values())

    def encode(self, points: Any) -> np.ndarray:
        """Map a DataFrame, dict, list of dicts or (n, d) array to the unit cube, as (n, d)."""
        columns = self.columns(points)
        unit = []
        for name, each in self.inputs.items():
            try:
                unit.append(each.to_unit(columns[name]))
            except InputError as error:
                raise InputError(f"Input {name!r}: {error}") from None
        if len({len(column) for column in unit}) > 1:
            raise InputError("The inputs have different numbers of values. Give one per point.")
        return np.column_stack(unit)

    def encode_near(self, points: Any, slack: float) -> tuple[np.ndarray, np.ndarray | None]:
        """As `encode`, but a real input up to `slack` of its range outside is taken at its bound.

        Also returns (n, d) how far outside each value is in its own units, or None if none is.
        """
        columns = dict(self.columns(points))
        with contextlib.suppress(InputError):
            return self.encode(columns), None
        beyond = {}
        for k, (name, each) in enumerate(self.inputs.items()):
            if isinstance(each, Real):
                with contextlib.suppress(TypeError, ValueError):  # `encode` says what is wrong.
                    given = np.asarray(columns[name], dtype=float)
                    inside = given.clip(each.low, each.high)
                    near = np.abs(given - inside) <= slack * units_across(each, inside)
                    columns[name], beyond[k] = np.where(near, inside, given), given - inside
        unit = self.encode(columns)
        return unit, np.column_stack([beyond.get(k, 0 * unit[:, k]) for k in range(len(self))])

    def per_input(self, slopes: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """From slopes along `embed`'s coordinates at `unit` to (n, d) slopes in the user's units.

        A choice has none, and gets NaN.
        """
        converted, column = np.full(unit.shape, np.nan), 0
        for k, each in enumerate(self.inputs.values()):
            if isinstance(each, Real):
                values = np.array(each.from_unit(unit[:, k]))
                converted[:, k] = slopes[:, column] / units_across(each, values)
            elif isinstance(each, Integer):
                converted[:, k] = slopes[:, column] / each.size
            column += each.size if isinstance(each, Choice) else 1
        return converted

    def columns(self, points: Any) -> Mapping[str, Any]:
        """Each input's values, unchecked, from any form that `encode` takes."""
        try:
            if hasattr(points, "keys"):
                return {
                    name: points[name] if np.ndim(points[name]) else [points[name]]
                    for name in self.names
                }
            if are_records(points):
                return {name: [point[name] for point in points] for name in self.names}
        except KeyError as error:
            raise InputError(
                f"Input {error.args[0]!r} is missing. Each point needs: {', '.join(self.names)}."
            ) from None
        table = points if isinstance(points, np.ndarray) else np.array(points, dtype=object)
        if table.ndim == 1 and (len(self) == 1 or len(table) in (0, len(self))):
            table = table.reshape(-1, len(self))
        if table.ndim != 2 or table.shape[1] != len(self):
            raise InputError(
                f"Points need the shape (n, {len(self)}), one column for each of "
                f"{', '.join(self.names)}, not {table.shape}."
            )
        return dict(zip(self.names, table.T, strict=True))

    def decode(self, unit: np.ndarray) -> list[Point]:
        """Map (n, d) unit coordinates to points of plain Python values."""
        columns = [each.from_unit(unit[:, k]) for k, each in enumerate(self.inputs.values())]
        rows = zip(*columns, strict=True)
        return [self.as_written(dict(zip(self.names, row, strict=True))) for row in rows]

    def rounded(self, roundings: Mapping[str, Rounding]) -> "Space":
        """The same space, decoding only to values that survive being written."""
        space = copy.copy(self)
        space.roundings = roundings
        return space

    def as_written(self, point: Point) -> Point:
        """The point that the oracle would get."""
        return point | {name: each(float(point[name])) for name, each in self.roundings.items()}

    def point(self, values: Any) -> Point:
        """Check one point of the user's, and return it in plain values and in the inputs' order."""
        if not hasattr(values, "keys"):
            raise InputError(f"A point is a dict with the keys {list(self.names)}, not {values!r}.")
        if extra := [name for name in dict(values) if name not in self.inputs]:
            raise InputError(unknown_name("input", extra[0], self.names))
        self.encode([values])
        return {name: each.plain(values[name]) for name, each in self.inputs.items()}

    def snap(self, unit: np.ndarray) -> np.ndarray:
        """Move (n, d) coordinates into the cube, and discrete ones to their cells' centres."""
        snapped = unit.clip(0, 1)
        for k, each in enumerate(self.inputs.values()):
            if not isinstance(each, Real):
                snapped[:, k] = (cell_of(snapped[:, k], each.size) + 0.5) / each.size
        return snapped

    def embed(self, unit: np.ndarray) -> np.ndarray:
        """Coordinates to measure distances in: all options of a choice are 1 apart."""
        if not any(isinstance(each, Choice) for each in self.inputs.values()):
            return np.array(unit, order="C")
        blocks = [
            np.eye(each.size)[cell_of(unit[:, k], each.size)] / math.sqrt(2)
            if isinstance(each, Choice)
            else unit[:, k : k + 1]
            for k, each in enumerate(self.inputs.values())
        ]
        return np.hstack(blocks)

    def allows(self, unit: np.ndarray) -> np.ndarray:
        """Which of the (n, d) points satisfy the constraint."""
        if self.constraint is None:
            return np.ones(len(unit), dtype=bool)
        return self.allows_points(self.decode(unit))

    def allows_points(self, points: Sequence[Point]) -> np.ndarray:
        """`allows` for points in the user's units."""
        constraint, allowed = self.constraint or (lambda: True), []
        for point in points:
            try:
                answer = constraint(**{k: point[k] for k in self._constrained})
                is_plain = answer in (True, False, None)
            except Exception as error:
                raise InputError(
                    f"The constraint raised {error!r} at {point}. "
                    "It must return true or false everywhere within the bounds."
                ) from error
            if not is_plain:  # Any other number would count as true, whatever its sign.
                raise InputError(
                    f"The constraint returned {reprlib.repr(answer)} at {point}. Return true where "
                    "a run is allowed and false elsewhere, as in x + y <= 1."
                )
            allowed.append(bool(answer))
        return np.array(allowed, dtype=bool)

    def describe(self) -> dict[str, dict[str, Any]]:
        """The inputs as JSON data. The constraint is code, and is left out."""
        kind_of = {kind: name for name, kind in KINDS.items()}
        return {
            name: {"type": kind_of[type(each)], **dataclasses.asdict(each)}
            for name, each in self.inputs.items()
        }

    @classmethod
    def from_description(cls, description: Mapping[str, Mapping[str, Any]]) -> "Space":
        """The inverse of `describe`."""
        return cls(
            {
                name: KINDS[fields["type"]](**{k: v for k, v in fields.items() if k != "type"})
                for name, fields in description.items()
            }
        )

    def _names_taken_by(self, constraint: Callable[..., Any]) -> tuple[str, ...]:
        if not callable(constraint):
            raise InputError(f"The constraint must be a function, not {constraint!r}.")
        try:
            signature = inspect.signature(constraint)
        except ValueError:
            raise InputError(
                f"The constraint {constraint!r} does not name its arguments. Give a function of "
                f"the inputs by name, such as lambda {self.names[0]}: {self.names[0]} > 0."
            ) from None
        takes_all = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        names = tuple(name for name in self.names if takes_all or name in signature.parameters)
        try:
            signature.bind(**dict.fromkeys(names))
        except TypeError as error:
            raise InputError(
                f"The constraint does not fit the space: {error}. "
                f"Name its arguments after the inputs: {', '.join(self.names)}."
            ) from None
        return names


def are_records(points: Any) -> bool:
    """Whether they are a list of dicts, or the like."""
    return isinstance(points, Sequence) and bool(points) and hasattr(points[0], "keys")


def units_across(real: Real, values: np.ndarray) -> np.ndarray | float:
    """The derivative of the input's value by its unit coordinate."""
    return values * math.log(real.high / real.low) if real.log else real.high - real.low


def _as_input(name: object, spec: object) -> Input:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"An input's name must be text, not {name!r}.")
    if name in (*RESERVED_COLUMNS, LONE_OUTPUT):
        raise InputError(f"Input {name!r} clashes with a column of the results. Rename it.")
    if isinstance(spec, Input):
        return spec
    spec = spec.tolist() if isinstance(spec, np.ndarray) else spec
    if not isinstance(spec, tuple | list) or len(spec) != 2 or isinstance(spec[0], str):
        raise InputError(
            f"Input {name!r} is {spec!r}. Give (low, high), Real(low, high, log=True), "
            "Integer(low, high) or Choice([...])."
        )
    with mistakes_in(f"Input {name!r}"):
        return Real(*spec)
