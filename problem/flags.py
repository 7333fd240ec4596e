"""What is known against a result, and what the models therefore see of it."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Point

State = Literal[
    "suspect",
    "withheld",
    "outlier",
    "sentinel",
    "diverged",
    "void",
    "genuine",
    "redundant",
    "cleared",
]
# A run beside the value has yet to decide.
UNTESTED: tuple[State, ...] = ("suspect", "withheld")
# The run says nothing of its point, in any output.
DISCREDITED: tuple[State, ...] = ("outlier", "void")
# A test that agrees is redundant: with it, the value would be predicted from itself when left out,
# and the model's errors would look small just where it was surprised.
REMOVING: tuple[State, ...] = (*DISCREDITED, "withheld", "redundant")
TRUE: tuple[State, ...] = ("genuine", "redundant")
# The oracle had no value to give there, as if it had returned NaN.
FAILING: tuple[State, ...] = ("sentinel", "diverged")
WHOLE_RUN = ""


@dataclass(frozen=True)
class Flag:
    """The state of one output of the result with this `id`. A later flag replaces it.

    Attributes:
        expected: What a model of the other values predicts, if that is what raised the suspicion.
        reach: Any other run within this distance, in every unit coordinate, tests the value.
        witness: The id of the run that this state rests on. It lapses if that is discredited.
    """

    id: str
    output: str
    state: State
    reason: str = ""
    expected: float | None = None
    reach: float = 0.0
    witness: str | None = None


@dataclass(frozen=True)
class Review:
    """Flags that take effect together."""

    flags: tuple[Flag, ...]


@dataclass(frozen=True)
class Suspect:
    """A value that waits for its test, as the planner needs to know it.

    Attributes:
        tested: The point of a first test, if that leaves a doubt.
    """

    point: Point
    flag: Flag
    tested: Point | None = None


def carried_over(
    flags: Mapping[str, dict[str, Flag]], before: Iterable[Evaluation], after: Sequence[Evaluation]
) -> dict[str, dict[str, Flag]]:
    """The flags that still hold. An imported row gets a new id when it gains or loses a column."""
    if not flags:
        return {}
    by_id, old_ids = {each.id: each for each in after}, {each.id: each for each in before}
    new = {tuple(k.point.values()): k for k in after if k.id not in old_ids}
    kept = {}
    for key, own in flags.items():
        old = old_ids[key]
        now = by_id.get(key) or new.get(tuple(old.point.values()))
        # A corrected value is another result.
        if now and all(
            now.outputs.get(name, value) == value for name, value in old.outputs.items()
        ):
            names = (name for name in own if name == WHOLE_RUN or name in now.outputs)
            kept[now.id] = {name: dataclasses.replace(own[name], id=now.id) for name in names}
    return kept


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
