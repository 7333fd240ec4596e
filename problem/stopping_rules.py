"""Rules that end a campaign without claiming its goal. They are data; strategies/ judges them."""

import dataclasses
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from leadline.problem.errors import InputError, finite_number, positive_number, whole_number
from leadline.problem.goals import as_share, check_output, the_one_given
from leadline.problem.verdict import RuleName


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
        (as_share if given == "tolerance" else positive_number)(given, getattr(self, given))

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
