"""What is known against a result, and what the models therefore see of it."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Point

State = Literal[
    "suspect", "withheld", "outlier", "sentinel", "diverged", "void", "genuine", "cleared"
]
# A run beside the value has yet to decide.
UNTESTED: tuple[State, ...] = ("suspect", "withheld")
# The run says nothing of its point, in any output.
REMOVING: tuple[State, ...] = ("withheld", "outlier", "void")
# The oracle had no value to give there, as if it had returned NaN.
FAILING: tuple[State, ...] = ("sentinel", "diverged")
WHOLE_RUN = ""


@dataclass(frozen=True)
class Flag:
    """The state of one output of the result with this `id`. A later flag replaces it.

    Attributes:
        expected: What a model of the other values predicts, if that is what raised the suspicion.
        reach: Any other run within this distance, in every unit coordinate, tests the value.
    """

    id: str
    output: str
    state: State
    reason: str = ""
    expected: float | None = None
    reach: float = 0.0


@dataclass(frozen=True)
class Review:
    """Flags that take effect together."""

    flags: tuple[Flag, ...]


@dataclass(frozen=True)
class Suspect:
    """A value that waits for its test, as the planner needs to know it."""

    point: Point
    flag: Flag


def as_modelled(evaluation: Evaluation, flags: Iterable[Flag]) -> Evaluation | None:
    """The result without its garbage, or None if nothing is to be learned from it."""
    flags = list(flags)
    if any(each.state in REMOVING for each in flags):
        return None
    reasons = {each.output: each.reason for each in flags if each.state in FAILING}
    if not reasons:
        return evaluation
    outputs = {name: value for name, value in evaluation.outputs.items() if name not in reasons}
    return dataclasses.replace(
        evaluation,
        outputs=outputs,
        missing=(*evaluation.missing, *reasons) if outputs else (),
        cause=None if outputs else "no-value",
        failure="; ".join(reasons.values()),
    )
