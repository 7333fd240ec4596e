"""The records of a journal, and the state of a campaign that they add up to."""

import dataclasses
import os
import socket
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import psutil

from leadline.problem.evaluation import Evaluation
from leadline.problem.goals import Verdict, describe_goal
from leadline.problem.space import Point, Space
from leadline.surrogates.snapshot import Snapshot

if TYPE_CHECKING:
    from leadline.strategies.settings import Settings

FORMAT = 1

StopReason = Literal["goal", "budget", "max_time", "exhausted", "interrupted", "error"]


@dataclass(frozen=True)
class Header:
    """The first record of every journal."""

    format: int
    inputs: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Run:
    """A start or a resume.

    Attributes:
        oracle: The oracle's fingerprint. A `Learner` has none.
        reference: Evenly spread allowed points in unit coordinates, if there is a constraint.
    """

    goal: dict[str, Any] | None
    strategy: str
    seed: int
    budget: int | None
    oracle: dict[str, str] | None = None
    reference: list[list[float]] | None = None
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    at: float = field(default_factory=time.time)

    @classmethod
    def of(cls, settings: "Settings", oracle: dict[str, str] | None = None) -> "Run":
        reference = settings.reference.tolist() if settings.space.constraint else None
        goal, strategy = describe_goal(settings.goal), repr(settings.strategy)
        return cls(goal, strategy, settings.seed, settings.budget, oracle, reference)

    def asks_the_same_as(self, other: "Run | None") -> bool:
        """Whether it has the same goal over the same allowed points, so that a verdict holds."""
        return other is not None and (self.goal, self.reference) == (other.goal, other.reference)

    def is_alive(self) -> bool | None:
        """Whether its process still exists; None if that ran on another host."""
        if self.host != socket.gethostname():
            return None
        try:
            process = psutil.Process(self.pid)
            return process.create_time() <= self.at + 2 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False


@dataclass(frozen=True)
class Dispatch:
    """A point was handed out."""

    point: Point
    at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Cancel:
    """A point that was handed out will get no result."""

    point: Point


@dataclass(frozen=True)
class Void:
    """The failures so far no longer count. With `retry`, their points are pending again."""

    retry: bool


@dataclass(frozen=True)
class Stop:
    """The end of a run."""

    reason: StopReason
    message: str
    at: float = field(default_factory=time.time)


Record = Header | Run | Dispatch | Cancel | Evaluation | Void | Snapshot | Verdict | Stop
RECORD_TYPES: dict[str, type[Record]] = {
    "header": Header,
    "run": Run,
    "dispatch": Dispatch,
    "cancel": Cancel,
    "evaluation": Evaluation,
    "void": Void,
    "snapshot": Snapshot,
    "verdict": Verdict,
    "stop": Stop,
}


class History:
    """A campaign's state.

    Attributes:
        oracle: The fingerprint of the oracle that gave the latest valid result.
        spent: Points whose failures were voided without a retry. They run again only when no
            other point is left.
        outputs: The outputs' names, as the keys, in the order of their first appearance.
    """

    def __init__(self, header: Header) -> None:
        self.space = Space.from_description(header.inputs)
        self.evaluations: list[Evaluation] = []
        self.pending: list[Point] = []
        self.spent: list[Point] = []
        self.outputs: dict[str, None] = {}
        self.failures = 0
        self.oracle: dict[str, str] | None = None
        self.run: Run | None = None
        self.snapshot: Snapshot | None = None
        self.verdict = Verdict(0)
        self.stop: Stop | None = None
        self._ids: set[str] = set()

    def __contains__(self, evaluation: Evaluation) -> bool:
        return evaluation.id in self._ids

    @property
    def reached(self) -> bool:
        """Whether the goal holds on all the results that there are."""
        cut_short = self.stop is not None and self.stop.reason != "goal"
        judged = self.verdict.reached and self.verdict.count == len(self.evaluations)
        # A campaign's verdict is provisional until its running evaluations are in.
        provisional = self.stop is None and bool(self.run and self.run.oracle and self.pending)
        return judged and not cut_short and not provisional

    def apply(self, record: Record) -> None:
        match record:
            case Run():
                if not record.asks_the_same_as(self.run):
                    self.verdict = Verdict(0)
                self.run, self.stop = record, None
            case Dispatch(point):
                if point in self.spent:
                    self.spent.remove(point)
                self.pending.append(point)
            case Cancel(point):
                self._close(point)
            case Evaluation():
                self._add(record)
            case Void(retry):
                failed = [each.point for each in self.evaluations if not each.outputs]
                (self.pending if retry else self.spent).extend(failed)
                self.evaluations = [each for each in self.evaluations if each.outputs]
                self.failures, self.snapshot, self.verdict = 0, None, Verdict(0)
            case Snapshot():
                self.snapshot = record
                self.verdict = dataclasses.replace(self.verdict, reached=False)
            case Verdict():
                self.verdict = record
            case Stop():
                self.stop = record

    def _add(self, evaluation: Evaluation) -> None:
        self._close(evaluation.point)
        self._ids.add(evaluation.id)
        self.evaluations.append(evaluation)
        self.outputs |= dict.fromkeys(evaluation.outputs)
        self.failures += not evaluation.outputs
        if evaluation.outputs and self.run and self.run.oracle:
            self.oracle = self.run.oracle

    def _close(self, point: Point) -> None:
        for points in (self.pending, self.spent):
            if point in points:
                points.remove(point)
