"""The questions that a campaign can answer. Goals are plain data; strategies/ judges them."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal

from leadline.problem.errors import InputError, finite_number, positive_number, unknown_name

Measure = Literal["nrmse", "rmse", "relative"]
# Reducers that keep some of the inputs, and those that keep directions through all of them.
INPUT_METHODS = ("anova", "anchored-anova")
DIRECTION_METHODS = ("active-subspace", "active-subspace-quadrature", "pca")


@dataclass(frozen=True)
class Accuracy:
    """A stand-in for the simulator, with a root-mean-square error within one of three limits.

    The error is averaged over the allowed points at which the oracle gives a value.

    Args:
        tolerance: The error as a share of the output's standard deviation.
        rmse: The error in the output's own units.
        relative: The error as a share of the true value at each point.
        output: The output meant. By default, every output must meet the limit.
    """

    tolerance: float | None = None
    _: KW_ONLY
    rmse: float | None = None
    relative: float | None = None
    output: str | None = None

    def __post_init__(self) -> None:
        name = the_one_given(self, ("tolerance", "rmse", "relative"))
        object.__setattr__(self, name, positive_number(name, getattr(self, name)))
        if name != "rmse":
            as_share(name, self.limit)
        check_output(self.output)

    @property
    def measure(self) -> Measure:
        return "nrmse" if self.tolerance else "rmse" if self.rmse else "relative"

    @property
    def limit(self) -> float:
        return self.tolerance or self.rmse or self.relative or 0.0


@dataclass(frozen=True)
class LevelSet:
    """Where the output is above a threshold, certified on a set of candidates.

    Args:
        margin: A value within this of the threshold need not be given a side. By default 1% of the
            output's standard deviation; less if the values near the threshold are small beside
            that, and more under noise.
        confidence: The probability with which every label is to be right.
        candidates: A table of points, or a grid's number of points along every input or each. By
            default 1,024 evenly spread ones. Only candidates are run for this goal.
        output: The output meant, if there are several.
    """

    threshold: float
    margin: float | None = None
    confidence: float = 0.99
    candidates: Any = field(default=None, compare=False, repr=False)
    _: KW_ONLY
    output: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "threshold", finite_number("threshold", self.threshold))
        object.__setattr__(self, "confidence", finite_number("confidence", self.confidence))
        if self.margin is not None:
            object.__setattr__(self, "margin", positive_number("margin", self.margin))
        if not 0 < self.confidence < 1:
            raise InputError(f"confidence is a probability such as 0.99, not {self.confidence:g}.")
        check_output(self.output)


@dataclass(frozen=True)
class Sensitivity:
    """Which inputs matter: first-order and total Sobol indices, for independent, even inputs.

    Args:
        tolerance: How far the 95% interval of any index may reach from its estimate.
        output: The output meant. By default, every output must meet the tolerance.
    """

    tolerance: float = 0.01
    output: str | None = None
    measure: ClassVar[Measure] = "nrmse"

    def __post_init__(self) -> None:
        object.__setattr__(self, "tolerance", as_share("tolerance", self.tolerance))
        check_output(self.output)

    @property
    def limit(self) -> float:
        """An error of the surrogate that is small enough, whatever its shape."""
        return self.tolerance


@dataclass(frozen=True)
class Reduction:
    """Which few inputs or directions suffice.

    Args:
        keep: The share of the simulator's variance that the reduced model is to keep.
        method: The reducer, as for `Result.reduce`.
        output: The output meant. By default, every output must be settled.
    """

    keep: float = 0.99
    method: str = "active-subspace"
    output: str | None = None
    measure: ClassVar[Measure] = "nrmse"

    def __post_init__(self) -> None:
        object.__setattr__(self, "keep", as_share("keep", self.keep))
        object.__setattr__(self, "method", as_method(self.method))
        check_output(self.output)

    @property
    def limit(self) -> float:
        """The error of the surrogate that would alone use up all that may be lost."""
        return math.sqrt(1 - self.keep)


def as_share(name: str, value: object) -> float:
    """Return `value` as a float between 0 and 1, or refuse it."""
    share = positive_number(name, value)
    if share >= 1:
        hint = f" For {share:g}%, write {share / 100:g}." if share < 100 else ""
        raise InputError(f"{name} is a share and must be below 1.{hint}")
    return share


def as_method(method: object) -> str:
    """The reducer's name as it is listed, or refuse it."""
    name = str(method).strip().lower().replace("_", "-").replace(" ", "-")
    if name not in (known := INPUT_METHODS + DIRECTION_METHODS):
        raise InputError(unknown_name("method", method, known))
    return name


def the_one_given(owner: object, names: tuple[str, ...]) -> str:
    """The name of the only one of these attributes that is set, or refuse them."""
    given = [name for name in names if getattr(owner, name) is not None]
    if len(given) != 1:
        listing = f"{', '.join(names[:-1])} and {names[-1]}"
        raise InputError(f"{type(owner).__name__} takes exactly one of {listing}.")
    return given[0]


def check_output(output: object) -> None:
    if not isinstance(output, str | None) or output == "":
        raise InputError(f"output must be the name of one output, not {output!r}.")


Goal = Accuracy | LevelSet | Sensitivity | Reduction
GOALS: dict[str, type[Goal]] = {
    "accuracy": Accuracy,
    "level-set": LevelSet,
    "sensitivity": Sensitivity,
    "reduction": Reduction,
}


@dataclass(frozen=True)
class Goals:
    """A goal for each of several outputs. It is reached when all of them are, at once."""

    parts: tuple[Goal, ...]
    output: ClassVar[None] = None

    def __post_init__(self) -> None:
        outputs = [each.output for each in self.parts]
        if None in outputs:
            raise InputError(
                "With several goals, each needs its output, as in Accuracy(0.02, output='drag')."
            )
        if twice := [name for name in outputs if outputs.count(name) > 1]:
            raise InputError(
                f"There are two goals for {twice[0]!r}. Keep one, and resume with the other."
            )


GoalSpec = Goal | Goals | Sequence[Goal] | Mapping[str, Goal] | None


def as_goal(given: GoalSpec) -> Goal | Goals | None:
    """From one goal, a list of them, or a dict of them by output."""
    if isinstance(given, Goal | Goals | None):
        return given
    parts = list(given.values()) if isinstance(given, Mapping) else given
    if not isinstance(parts, list | tuple) or not all(isinstance(each, Goal) for each in parts):
        raise InputError(
            f"goal must be a goal such as Accuracy(0.02), a list of goals, or None, not {given!r}."
        )
    if isinstance(given, Mapping):
        if clash := [k for k, each in given.items() if each.output not in (None, k)]:
            raise InputError(f"The goal for {clash[0]!r} names another output. Leave that out.")
        parts = [dataclasses.replace(each, output=name) for name, each in given.items()]
    return Goals(tuple(parts)) if len(parts) > 1 else next(iter(parts), None)


def parts_of(goal: Goal | Goals | None) -> tuple[Goal, ...]:
    return goal.parts if isinstance(goal, Goals) else (goal,) if goal else ()


def goal_for(goal: Goal | Goals | None, output: str) -> Goal | None:
    """The one that concerns this output."""
    return next((each for each in parts_of(goal) if each.output in (None, output)), None)


def meant_output(goal: Goal | Goals | None, output: str | None, kind: type) -> str | None:
    """The output named, or that of the only goal, or that of the only goal of this kind."""
    goals = [each for each in parts_of(goal) if isinstance(each, kind)] or parts_of(goal)
    return goals[0].output if output is None and len(goals) == 1 else output


def describe_goal(goal: Goal | Goals | None) -> dict[str, Any] | None:
    """A goal as JSON data, in the form that campaign.toml uses, and without its candidates."""
    if goal is None:
        return None
    if isinstance(goal, Goals):
        return {"type": "several", "parts": [describe_goal(each) for each in goal.parts]}
    kind = next(name for name, each in GOALS.items() if isinstance(goal, each))
    given = {
        each.name: getattr(goal, each.name) for each in dataclasses.fields(goal) if each.compare
    }
    return {"type": kind} | {name: value for name, value in given.items() if value is not None}


def goal_from_description(description: dict[str, Any] | None) -> Goal | Goals | None:
    """The inverse of `describe_goal`."""
    if description is None:
        return None
    parts = description.get("parts", [description])
    return as_goal([GOALS[k["type"]](**{n: k[n] for n in k if n != "type"}) for k in parts])
