"""Rules that end a campaign without claiming its goal. They are data; strategies/ judges them."""

import dataclasses
import hashlib
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np

from leadline.problem.errors import (
    InputError,
    finite_number,
    mistakes_in,
    positive_number,
    whole_number,
)
from leadline.problem.goals import check_output, the_one_given
from leadline.problem.space import LONE_OUTPUT, Space
from leadline.problem.tables.reading import Reading
from leadline.problem.verdict import RuleName

MAX_TEST_POINTS = 100_000


class StoppingRule:
    """What the rules share."""

    reason: ClassVar[RuleName]

    def __repr__(self) -> str:
        fields = [each.name for each in dataclasses.fields(self) if each.repr]  # type: ignore[arg-type]
        given = [f"{k}={value!r}" for k in fields if (value := getattr(self, k)) is not None]
        return f"{type(self).__name__}({', '.join(given)})"


@dataclass(frozen=True, repr=False, eq=False)
class HoldOut(StoppingRule):
    """Stop when the surrogate predicts a test set well enough, by one of three measures.

    Args:
        data: A file, a DataFrame, a list of dicts or a `Table`, with inputs and outputs. With
            `values`, only the inputs, which may then be an (n, d) array too.
        values: The true values of `output`, or of a lone output.
        mee: The largest mean Euclidean error, which for one output is the mean absolute error.
        mse: The largest mean squared error.
        r2: The smallest coefficient of determination.
        output: The output meant. By default, every one in `data` must meet the limit.
    """

    reason = "hold_out"

    data: Any = field(repr=False)
    values: Any = field(default=None, repr=False)
    _: KW_ONLY
    mee: float | None = None
    mse: float | None = None
    r2: float | None = None
    output: str | None = None

    def __post_init__(self) -> None:
        check_output(self.output)
        if self.measure != "r2":
            positive_number(self.measure, getattr(self, self.measure))
        elif not 0 < finite_number("r2", self.r2) < 1:
            raise InputError(f"r2 must be above 0 and below 1, such as 0.95, not {self.r2!r}.")

    @property
    def measure(self) -> str:
        return the_one_given(self, ("mee", "mse", "r2"))

    @property
    def limit(self) -> float:
        """The largest error. That of `r2` is the share of the variance that is unexplained."""
        return 1 - self.r2 if self.r2 else getattr(self, self.measure)


@dataclass(frozen=True, repr=False)
class CrossValidated(StoppingRule):
    """Stop when the root-mean-square error of predicting left-out results is small enough.

    Args:
        tolerance: The error as a share of the results' standard deviation.
        rmse: The error in the output's own units.
        output: The output meant. By default, every output must meet the limit.
    """

    reason = "cross_validated"

    tolerance: float | None = None
    _: KW_ONLY
    rmse: float | None = None
    output: str | None = None

    def __post_init__(self) -> None:
        check_output(self.output)
        given = the_one_given(self, ("tolerance", "rmse"))
        if positive_number(given, getattr(self, given)) >= 1 and given == "tolerance":
            raise InputError("tolerance is a share and must be below 1. For 5%, write 0.05.")

    @property
    def measure(self) -> str:
        return "nrmse" if self.tolerance else "rmse"

    @property
    def limit(self) -> float:
        return self.tolerance or self.rmse or 0.0


@dataclass(frozen=True, repr=False)
class Plateau(StoppingRule):
    """Stop when the successive relative improvement of an error has stayed small.

    Args:
        improvement: A check counts if the error fell by less than this share since the last one.
        patience: The number of such checks in a row.
        every: Results from one check to the next. By default a tenth of those there are, and at
            least five.
        of: The rule whose error is watched; its limit plays no part. By default the
            cross-validation error of the worst output.
    """

    reason = "plateau"

    improvement: float = 0.02
    _: KW_ONLY
    patience: int = 3
    every: int | None = None
    of: HoldOut | CrossValidated | None = None

    def __post_init__(self) -> None:
        if not 0 <= finite_number("improvement", self.improvement) < 1:
            raise InputError("improvement is a share from 0 to below 1. For 2%, write 0.02.")
        whole_number("patience", self.patience)
        if self.every is not None:
            whole_number("every", self.every)
        if not isinstance(self.of, HoldOut | CrossValidated | None):
            raise InputError(f"of must be a HoldOut or a CrossValidated, not {self.of!r}.")


Rule = HoldOut | CrossValidated | Plateau


class KnownValues:
    """The test set of a `HoldOut`, checked against a space.

    Attributes:
        x: (m, e) embedded points.
        values: (m,) for each output.
        digest: Changes with the points and the values.
    """

    def __init__(self, rule: HoldOut, space: Space) -> None:
        with mistakes_in(f"The test set of {rule!r}"):
            reading = Reading(rule.data, space)
            self.x = space.embed(space.encode(reading.all_inputs()))
            if not 1 <= len(self.x) <= MAX_TEST_POINTS:
                raise InputError(f"It has {len(self.x):,} rows. Give 1 to {MAX_TEST_POINTS:,}.")
            self.values = {
                name: self._numbers(name, column, varying=rule.measure == "r2")
                for name, column in _output_columns(rule, reading).items()
            }
        table = np.column_stack([self.x, *self.values.values()])
        self.digest = hashlib.sha256(table.tobytes()).hexdigest()[:12]

    def _numbers(self, name: str, column: Any, varying: bool) -> np.ndarray:
        try:
            numbers = np.array(column, dtype=float, ndmin=1)
        except (TypeError, ValueError):
            raise InputError(
                f"{name!r} is not all numbers. Drop that column, or name the output meant."
            ) from None
        if numbers.shape not in ((len(self.x),), (len(self.x), 1)):
            raise InputError(
                f"{name!r} has the shape {numbers.shape}. Give one value for each of the "
                f"{len(self.x)} points."
            )
        if not np.isfinite(numbers).all():
            raise InputError(f"{name!r} has missing or infinite values. Drop those rows.")
        if varying and not np.ptp(numbers):
            raise InputError(f"{name!r} has one value only, so it has no r2. Use mee or mse.")
        return numbers.ravel()


def _output_columns(rule: HoldOut, reading: Reading) -> dict[str, Any]:
    if rule.values is not None:
        return {rule.output or LONE_OUTPUT: rule.values}
    if not reading.others:
        raise InputError("It has no outputs. Add a column for each, or give values.")
    places = {rule.output: reading.output(rule.output)} if rule.output else reading.guess_outputs()
    columns = {name: reading.numbers(column) for name, column in places.items()}
    for name, values in columns.items():
        if (gaps := np.flatnonzero(reading.kept)[np.isnan(values)]).size:
            raise InputError(
                f"{reading.label}, {reading.name_rows(gaps)}: {name!r} is missing or infinite. "
                "Drop those rows."
            )
    return columns
