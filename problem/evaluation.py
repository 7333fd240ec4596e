"""The record of one finished evaluation, and how an oracle's return value becomes one."""

import math
import reprlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, Literal

import numpy as np

from leadline.problem.space import LONE_OUTPUT, RESERVED_COLUMNS, Point

Status = Literal["ok", "failed", "timeout"]
# An "outage" is known to be the machine's fault, such as a full disk. It blames no point.
Cause = Literal["raised", "no-value", "bad-return", "crashed", "timeout", "outage"]

MAX_OUTPUTS = 100
RETURN_ADVICE = "Return a number, or a dict of numbers such as {'drag': 0.31}."


@dataclass(frozen=True)
class Evaluation:
    """One finished run of the oracle.

    Attributes:
        point: The inputs, by name.
        outputs: The finite outputs, by name. Empty if the run failed.
        missing: The names that came without a finite value, in a run that gave others.
        cause: The kind of failure, if it failed.
        failure: The traceback or message of a failure, or why an output is missing.
        started_at: Unix time on the worker's clock.
        id: Tells a result that arrives twice from a repeated run.
        source: The table that it was imported from, if it was not run here.
        worker: The number of the worker that ran it, from 1. A later worker may reuse it.
        node: That worker's host, and the start of Ray's name for the node.
        turn: How many points a `Learner` had finished or pending when it handed out this one.
    """

    point: Point
    outputs: dict[str, float] = field(default_factory=dict)
    cause: Cause | None = None
    failure: str | None = None
    started_at: float | None = None
    seconds: float | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    source: str | None = None
    missing: tuple[str, ...] = ()
    worker: int | None = None
    node: str | None = None
    turn: int | None = None

    @property
    def status(self) -> Status:
        return "ok" if self.outputs else "timeout" if self.cause == "timeout" else "failed"

    @property
    def last_words(self) -> str:
        """The last line of `failure`, which gives the cause."""
        return (self.failure or "").strip().rpartition("\n")[2]

    @classmethod
    def from_return(cls, point: Point, returned: object) -> "Evaluation":
        """Read what an oracle returned. Every usable output is kept, whatever the others are."""
        named = returned if isinstance(returned, Mapping) else {LONE_OUTPUT: returned}
        if len(named) > MAX_OUTPUTS:
            problem = f"The oracle returned {len(named)} outputs. Return {MAX_OUTPUTS} at most."
            return cls(point, cause="bad-return", failure=problem)
        outputs, problems = {}, []
        for name, value in named.items():
            if not isinstance(name, str) or name in point or name in RESERVED_COLUMNS:
                problem = (
                    f"The oracle returned {dict(named)!r}, but {name!r} cannot name an output. "
                    f"Use text other than {', '.join([*point, *RESERVED_COLUMNS])}."
                )
                return cls(point, cause="bad-return", failure=problem)
            if is_array(value):
                problem = (
                    f"Output {name!r} is an array, {reprlib.repr(value)}, and only single numbers "
                    "can be learned. Give its maximum, its mean or chosen entries as outputs."
                )
                return cls(point, cause="bad-return", failure=f"{problem} {RETURN_ADVICE}")
            number = _as_number(value)
            if number is None:
                problems.append(f"Output {name!r} is {reprlib.repr(value)}. {RETURN_ADVICE}")
            elif math.isfinite(number):
                outputs[name] = number
        if outputs:
            missing = tuple(name for name in named if name not in outputs)
            return cls(point, outputs, failure=" ".join(problems) or None, missing=missing)
        if problems:
            return cls(point, cause="bad-return", failure=" ".join(problems))
        hint = " Does the oracle lack a return statement?" if returned is None else ""
        failure = f"No finite value: {reprlib.repr(returned)}.{hint}"
        return cls(point, cause="no-value", failure=failure)


def is_array(value: Any) -> bool:
    """Whether it holds numbers, as a curve does. A list of messages is no array."""
    if isinstance(value, list | tuple):
        return any(
            isinstance(each, Number) or hasattr(each, "item") or is_array(each) for each in value
        )
    shape = getattr(value, "shape", ())
    return isinstance(shape, tuple) and math.prod(shape) > 1


def _as_number(value: Any) -> float | None:
    if value is None or np.ma.is_masked(value):  # A masked number's item is 0.
        return math.nan
    try:
        # NumPy and torch hand back single numbers in arrays.
        plain = value.item() if hasattr(value, "item") else value
        return None if isinstance(plain, str | bytes) else float(plain)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None
