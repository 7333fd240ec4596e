"""The kinds of record that a journal holds."""

import base64
import os
import socket
import time
import zlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from leadline.activity import Dispatch, Release, Roster
from leadline.folder_lock import is_alive
from leadline.import_records import Import, Relabel
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import Review
from leadline.problem.goals import LevelSet, describe_goal
from leadline.problem.space import Point
from leadline.problem.verdict import ShortEnding, Verdict
from leadline.surrogates.snapshot import Snapshot

if TYPE_CHECKING:
    from leadline.strategies.settings import Settings

FORMAT = 2

StopReason = (
    Literal["goal", "budget", "max_time", "exhausted", "interrupted", "error"] | ShortEnding
)


def packed(table: np.ndarray) -> str:
    """Little-endian doubles, row by row, deflated and in Base64: a million rows stay manageable."""
    return base64.b64encode(zlib.compress(table.astype("<f8").tobytes(), 1)).decode()


def unpacked(text: str, columns: int) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f8").reshape(-1, columns)


@dataclass(frozen=True)
class Header:
    """The first record of every journal. It recurs where a later format takes over."""

    format: int
    inputs: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Run:
    """A start or a resume.

    Attributes:
        oracle: The oracle's fingerprint. A `Learner` has none.
        reference: Evenly spread allowed points in unit coordinates, under a constraint or among
            candidates.
        rules: The stopping rules, in words.
        surrogate: The regressor that models the outputs, in words, or None for the GP.
        candidates: How many there are, if points are chosen from a table.
        tables: For each `LevelSet`, by its output or "", the candidates themselves; see `packed`.
        noise: What the user has stated of it, by output or "".
        constrained: Whether the space has a constraint.
        stationary: Whether the GP is `stationary-gp`.
    """

    goal: dict[str, Any] | None
    strategy: str
    seed: int
    budget: int | None
    oracle: dict[str, str] | None = None
    reference: list[list[float]] | None = None
    rules: tuple[str, ...] = ()
    surrogate: str | None = None
    candidates: int | None = None
    tables: dict[str, str] = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)
    constrained: bool = False
    stationary: bool = False
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    at: float = field(default_factory=time.time)

    @classmethod
    def of(cls, settings: "Settings", oracle: dict[str, str] | None = None) -> "Run":
        table = settings.allowed.candidates
        candidates = len(table) if table else None
        reference = settings.reference.tolist() if settings.space.constraint or candidates else None
        rules = tuple(check.key for check in settings.checks)
        goal, strategy = describe_goal(settings.goal), repr(settings.strategy)
        return cls(
            goal,
            strategy,
            settings.seed,
            settings.budget,
            oracle,
            reference,
            rules,
            settings.surrogate_name,
            candidates,
            {
                each.goal.output or "": packed(each.allowed.candidates.as_given())
                for each in settings.parts
                if isinstance(each.goal, LevelSet) and each.allowed.candidates
            },
            dict(settings.recipes.noise),
            settings.space.constraint is not None,
            settings.recipes.stationary,
        )

    def asks_the_same_as(self, other: "Run | None") -> bool:
        """Whether it puts the same questions to the same model, so that a verdict holds."""
        terms = ("goal", "reference", "rules", "surrogate", "stationary", "tables", "noise")
        return other is not None and all(getattr(self, k) == getattr(other, k) for k in terms)

    def is_alive(self) -> bool | None:
        """Whether its process still exists; None if that ran on another host."""
        return is_alive(self.host, self.pid, self.at)


@dataclass(frozen=True)
class Cancel:
    """A point that was handed out will get no result."""

    point: Point


@dataclass(frozen=True)
class Void:
    """Failures that no longer count. With `retry`, their points are pending again.

    Attributes:
        ids: Those meant, or None for all so far.
    """

    retry: bool
    ids: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Written:
    """The oracle writes to the file or folder at this `path`, so it may change before a resume."""

    path: str


@dataclass(frozen=True)
class Stop:
    """The end of a run."""

    reason: StopReason
    message: str
    at: float = field(default_factory=time.time)


Record = (
    Header
    | Run
    | Dispatch
    | Release
    | Roster
    | Cancel
    | Evaluation
    | Import
    | Relabel
    | Void
    | Review
    | Written
    | Snapshot
    | Verdict
    | Stop
)
RECORD_TYPES: dict[str, type[Record]] = {
    "header": Header,
    "run": Run,
    "dispatch": Dispatch,
    "release": Release,
    "roster": Roster,
    "cancel": Cancel,
    "evaluation": Evaluation,
    "import": Import,
    "relabel": Relabel,
    "void": Void,
    "review": Review,
    "written": Written,
    "snapshot": Snapshot,
    "verdict": Verdict,
    "stop": Stop,
}
