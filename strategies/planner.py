"""The planner: all that strategies have in common. It knows nothing of Ray or asyncio."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import Suspect
from leadline.problem.observations import Observations
from leadline.problem.space import Point
from leadline.problem.verdict import Verdict
from leadline.strategies.confirmation import search_size
from leadline.strategies.ledger import Ledger, keys_of
from leadline.strategies.models import Fit, FitRequest, Models
from leadline.strategies.pursuit import Pursuit
from leadline.strategies.retests import beside, held_back, untested
from leadline.strategies.settings import Settings
from leadline.strategies.stopping import Referee

# Goals take turns by this step, which falls in with none of the strategies' own cycles.
GOLDEN = (math.sqrt(5) - 1) / 2


@dataclasses.dataclass(frozen=True)
class Past:
    """What a planner is rebuilt from.

    Attributes:
        spent: Points that have no result among these, and are not to be tried again.
        turns: For each pending point, how many were finished or pending before it, if known.
    """

    evaluations: Sequence[Evaluation] = ()
    pending: Sequence[Point] = ()
    spent: Sequence[Point] = ()
    fit: Fit | None = None
    verdict: Verdict = dataclasses.field(default_factory=lambda: Verdict(0))
    turns: Sequence[int | None] = ()


class Planner:
    """Proposes points and judges the goals, given results in any order.

    Attributes:
        suspects: The values that wait for a test, which its owner keeps up to date.
    """

    def __init__(self, settings: Settings, past: Past | None = None) -> None:
        past = past or Past()
        self.settings, self.space = settings, settings.space
        self.observations = Observations(self.space)
        self.models = Models(self.observations, settings)
        self._referee = Referee(settings, self.models, past.verdict.trails)
        self._ledger = Ledger(len(self.space))
        turns = zip(past.pending, past.turns, strict=False)
        design = [point for point, turn in turns if turn is not None and turn < settings.initial]
        self._design_keys = keys_of(self.space.encode(design))
        self.suspects: Sequence[Suspect] = ()
        self._rng = rng = np.random.default_rng(
            [settings.seed, 2, len(past.evaluations), len(past.pending)]
        )
        self.pursuits = [
            Pursuit(each, self.models, self._ledger, rng, past.verdict.part_for(each.goal))
            for each in settings.parts
        ]
        self.tell(past.evaluations)
        self._ledger.close(self.space.encode(past.spent))
        self._ledger.open(self.space.encode(past.pending))
        if past.fit:
            self.adopt(past.fit)

    def tell(self, evaluations: Sequence[Evaluation]) -> None:
        if not evaluations:
            return
        outputs = self.outputs
        self._ledger.close(self.observations.extend(evaluations))
        for each in self.pursuits if self.outputs != outputs else ():
            each.forget_survey()

    def cancel(self, points: Sequence[Point]) -> None:
        self._ledger.withdraw(self.space.encode(points))
        for each in self.pursuits:
            each.ran_out &= not points

    def adopt(self, fit: Fit) -> None:
        self.models.adopt(fit)
        for each in self.pursuits:
            each.forget_models()

    def fit_request(self, final: bool = False) -> FitRequest | None:
        with self.models.numerics():
            return self.models.request(final)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs seen so far that the goals concern."""
        return tuple(name for each in self.pursuits for name in each.outputs)

    @property
    def is_adapting(self) -> bool:
        """Whether the next proposal depends on results, and so gets better by being replaced."""
        return any(each.is_adapting for each in self.pursuits)

    @property
    def is_exhausted(self) -> bool:
        """Whether every point that could help has been evaluated or is pending."""
        return not self._untested() and all(each.is_exhausted for each in self._open_pursuits())

    def ask(self, count: int) -> list[Point]:
        """Up to `count` points, which are pending from now on. Fewer if no more exist yet."""
        self.models.refuse_if_hopeless()
        points = [
            beside(each, self.settings, self._rng) for each in self._untested()[: max(0, count)]
        ]
        self._ledger.open(self.space.encode(points))
        with self.models.numerics():
            while len(points) < count and (more := self._next_points(count - len(points))):
                points += more
        return points

    def verdict(self) -> Verdict:
        """How the goals and the stopping rules stand on the finished results."""
        count = len(self.observations)
        knows_its_error = self.settings.surrogate is None or self.settings.has_grid
        goal = self._goal_verdict() if knows_its_error else Verdict(count)
        ready = count >= self.settings.initial and not self._design_is_running()
        return held_back(self._referee.judge(goal, ready), self._relevant_suspects())

    def _relevant_suspects(self) -> list[Suspect]:
        """A withheld run is lost to all outputs. Any other suspect matters to its own."""
        wanted = self.observations.names if self.settings.checks else self.outputs
        return [k for k in self.suspects if k.flag.state == "withheld" or k.flag.output in wanted]

    def _untested(self) -> list[Suspect]:
        return untested(self._relevant_suspects(), self._ledger.pending, self.settings)

    def _design_is_running(self) -> bool:
        return any(map(self._ledger.is_pending, self._design_keys))

    def _goal_verdict(self) -> Verdict:
        self.settings.refuse_unknown_outputs(self.observations.named)
        verdict, *more = (each.verdict() for each in self.pursuits)
        if more:
            parts = zip(self.settings.goal_outputs, [verdict, *more], strict=True)
            verdict = Verdict.of_parts(dict(parts))
        # Flat regions tend to answer first, and the slow runs may hold the peak.
        if verdict.reached and self._design_is_running():
            note = "the initial design is running; its results have to come in, or be cancelled"
            return dataclasses.replace(verdict, reached=False, note=note)
        if verdict.reached and (note := self._describe_search()):
            return dataclasses.replace(verdict, reached=False, note=note)
        return verdict

    def _describe_search(self) -> str:
        """Beside others, a constant output passes. But one that is 0 tends to start somewhere."""
        left = search_size(len(self.space)) - len(self.observations)
        zeros = [k for k in self.outputs if not np.nan_to_num(self.observations.values(k)).any()]
        if left <= 0 or not zeros or self.is_exhausted:
            return ""
        return (
            f"{', '.join(zeros)} has only been 0, and {left} more runs have to look for where it "
            "is not; if it is 0 everywhere, name the other outputs in the goal"
        )

    def _open_pursuits(self) -> list[Pursuit]:
        """Those that points are chosen for. A grid is one for all outputs."""
        if self.settings.strategy.exact_points:
            return self.pursuits[:1]
        return [each for each in self.pursuits if not each.is_reached] or self.pursuits

    def _next_points(self, count: int) -> list[Point]:
        known, pursuits = len(self.observations) + len(self._ledger.pending), self._open_pursuits()
        turn = int(known * GOLDEN % 1 * len(pursuits)) if known >= self.settings.initial else 0
        for each in pursuits[turn:] + pursuits[:turn]:
            outputs = self.outputs if self.settings.strategy.exact_points else each.outputs
            if points := each.next_points(count if len(pursuits) == 1 else 1, outputs):
                design = points[: max(0, self.settings.initial - known)]
                self._design_keys += keys_of(self.space.encode(design))
                return points
        return []
