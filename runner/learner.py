"""Ask and tell, for loops of the user's own. No Ray."""

import asyncio
import dataclasses
import logging
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from leadline.activity import Dispatch
from leadline.entries import Cancel, Record, Run, StopReason
from leadline.folders import as_folder
from leadline.garbage import Screen
from leadline.importing import import_data, most_evaluations, reconciled, same_but_for_rounding
from leadline.journal import Journal
from leadline.problem.errors import InputError, JournalError, whole_number
from leadline.problem.evaluation import Evaluation
from leadline.problem.goals import GoalSpec
from leadline.problem.space import Point, Space
from leadline.problem.stopping_rules import Rule
from leadline.problem.tables.earlier import earlier_data
from leadline.problem.verdict import Verdict
from leadline.recording import Feed, past_of, record_fit
from leadline.result import Result
from leadline.screening import refuse_renamed_outputs
from leadline.strategies.base import Strategy
from leadline.strategies.planner import Planner
from leadline.strategies.settings import Settings
from leadline.surrogates.regressors import Regressor
from leadline.voiding import Which, restore_in, void_in

log = logging.getLogger("leadline")

_NOT_GIVEN: Any = object()


class Learner:
    """Proposes points and takes their results, in any order and from any thread.

    Args:
        goal: When `done` turns true. Without one, points aim at accuracy everywhere.
        path: A folder for the journal. Opening it again carries on where it stopped.
        budget: The most new results wanted, failed ones included. Earlier data costs none of it.
        data: Earlier results: the path of a CSV or xlsx file, a DataFrame, or a `Table`.
        outputs: The columns of `data` that are outputs, if that is not plain.
        initial, stop, surrogate, candidates, noise: As for `Campaign`.

    Attributes:
        imported: What became of `data`.
    """

    def __init__(
        self,
        space: Space | Mapping[str, Any],
        goal: GoalSpec = None,
        strategy: Strategy | str = "auto",
        seed: int = 0,
        path: str | Path | None = None,
        *,
        budget: int | None = None,
        initial: int | str = "auto",
        stop: Rule | Sequence[Rule] | None = None,
        surrogate: Regressor | str = "auto",
        candidates: Any = None,
        noise: float | Mapping[str, float] | None = None,
        data: Any = None,
        outputs: str | Sequence[str] | None = None,
    ) -> None:
        self._settings = Settings(
            space, goal, strategy, seed, budget, initial, stop, surrogate, candidates, noise
        )
        self.space = self._settings.space
        earlier = earlier_data(data, self.space, outputs)
        self._journal = Journal(None if path is None else as_folder(path), self.space)
        self._history = self._journal.history
        # Results can be told while another thread holds the planner for a fit.
        self._journal_lock, self._planner_lock = threading.RLock(), threading.Lock()
        self._cancelled: list[Point] = []
        asked = (each for each in self._history.evaluations if each.turn is not None)
        self._answers = {tuple(each.point.values()): each.outputs for each in asked}
        self._earlier = [each for each in self._history.evaluations if not each.source]
        try:
            self.imported = import_data(self._journal, earlier, self._settings) if earlier else None
            self._journal.append(Run.of(self._settings))
            self._screen = Screen(self._journal)
            self._replan()
        except BaseException:
            self.close()  # A notebook keeps the traceback, and with it the folder's lock.
            raise
        if self.imported:
            log.warning("%s", self.imported)
        if self.pending:
            log.warning(
                "%d points asked for earlier are still pending (Learner.pending). "
                "Tell their results, or cancel them.",
                len(self.pending),
            )

    @property
    def pending(self) -> list[Point]:
        """The points asked for and neither told nor cancelled."""
        with self._journal_lock:
            return [dict(point) for point in self._history.pending]

    def ask(self, count: int = 1) -> list[Point]:
        """The next points to run. Fewer than `count` only if the budget or the space runs out."""
        count = whole_number("count", count, least=0)
        with self._planner_lock:
            if self._settings.goal:
                self._judge(final=False)  # It has to hold all along, whether or not anyone asks.
            else:
                self._catch_up()
            used = len(self._history.evaluations) + len(self._history.pending)
            points = self._planner.ask(min(count, self._most_evaluations() - used))
            try:
                self._record(*map(Dispatch, points))
            except JournalError:
                self._planner.cancel(points)
                raise
            return [dict(point) for point in points]

    async def ask_async(self, count: int = 1) -> list[Point]:
        """`ask` in a thread, so that a refit does not hold up the event loop."""
        asking = asyncio.ensure_future(asyncio.to_thread(self.ask, count))
        try:
            return await asyncio.shield(asking)
        except asyncio.CancelledError:
            asking.add_done_callback(self._withdraw_unclaimed)
            raise

    def tell(self, point: Mapping[str, Any] | Evaluation, result: Any = _NOT_GIVEN) -> None:
        """Record a number, a dict of numbers, None for a failure, or an `OraclePool`'s outcome."""
        evaluation = self._as_evaluation(point, result)
        key = tuple(evaluation.point.values())
        with self._journal_lock:
            *relabels, evaluation = reconciled(self._history, evaluation)
            asked = self._pending_near(evaluation.point)
            repeated = asked is None and self._answers.get(key) == evaluation.outputs
            if evaluation in self._history or repeated:
                return
            refuse_renamed_outputs(self._earlier, evaluation)
            if asked and self._stands_for(evaluation.point, asked):
                evaluation = dataclasses.replace(evaluation, point=asked)
            turn = self._history.turn_of(asked or evaluation.point)
            evaluation = dataclasses.replace(evaluation, turn=turn)
            rounded = [Cancel(asked)] if asked and asked != evaluation.point else []
            self._record(*relabels, *rounded, evaluation)
            if turn is not None or asked:
                self._answers[key] = evaluation.outputs
            if evaluation.outputs:
                self._earlier = []
            self._screen.take_in(evaluation)

    def void(self, *results: Which, reason: str = "") -> list[Evaluation]:
        """Keep results that are known to be wrong out of the models, as `leadline.void` does."""
        with self._journal_lock:
            voided = void_in(self._journal, results, reason)
            for each in voided:  # If it is told again, it was run again.
                self._answers.pop(tuple(each.point.values()), None)
            self._screen.review()
            return voided

    def restore(self, *results: Which) -> list[Evaluation]:
        """Undo `void`, or vouch for values that were taken for garbage."""
        with self._journal_lock:
            restored = restore_in(self._journal, results)
            self._screen.review()
            return restored

    def cancel(self, point: Mapping[str, Any]) -> None:
        """Withdraw a pending point. It is not taken as a failure."""
        with self._journal_lock:
            asked = self._pending_near(self.space.point(point))
            if asked is None:
                raise InputError(
                    f"{point} is not pending. Only points from ask() can be cancelled."
                )
            self._record(Cancel(asked))

    @property
    def done(self) -> bool:
        """Whether the goal or a stopping rule is met, or the budget or the points are used up."""
        with self._planner_lock:
            if not self._settings.is_judged:
                self._catch_up()
            elif self._judge(final=False).rule:
                self._judge(final=True)  # A regressor may not have seen the latest results.
            return self._stop_reason() is not None

    def result(self) -> Result:
        """The data and the surrogate as they stand. Later results do not change it."""
        with self._planner_lock:
            self._judge(final=True)
            with self._journal_lock:
                reason, regressor = self._stop_reason(), self._settings.surrogate
                return Result(self._history, self._journal.folder, reason, regressor, self.space)

    def close(self) -> None:
        """Release the folder. Everything told is on disk already."""
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _most_evaluations(self) -> int:
        return most_evaluations(self._settings, self._history)

    def _as_evaluation(self, point: Mapping[str, Any] | Evaluation, result: Any) -> Evaluation:
        if isinstance(point, list) and all(isinstance(each, Mapping) for each in point):
            raise InputError("tell takes one point, and ask gives a list. Tell each in turn.")
        if isinstance(point, Evaluation) and result is _NOT_GIVEN:
            point, result = point.point, point
        if result is _NOT_GIVEN:
            raise InputError("tell needs the point and its result; for a failure, that is None.")
        checked = self.space.point(point)
        if isinstance(result, Evaluation):
            if result.cause == "outage":
                raise InputError(
                    f"An outage says nothing of {checked}, so it is not recorded. Run the point "
                    f"again, or cancel it. {result.last_words}"
                )
            if self.space.point(result.point) != checked:
                raise InputError(f"This outcome belongs to {result.point}, not to {checked}.")
            return dataclasses.replace(result, point=checked, source=None)
        evaluation = Evaluation.from_return(checked, result)
        if evaluation.cause == "bad-return":
            raise InputError(evaluation.failure)
        return evaluation

    def _pending_near(self, point: Point) -> Point | None:
        pending = self._history.pending
        if point in pending or not pending:
            return point if pending else None
        (row,) = same_but_for_rounding(self.space, [point], pending)
        return None if row is None else pending[row]

    def _stands_for(self, told: Point, asked: Point) -> bool:
        """Whether to record it as the point asked for, which would else be proposed again."""
        x, parts = self.space.encode([told, asked]), self._settings.parts
        listed = [each.allowed.contains(x) for each in parts if each.allowed.candidates]
        is_candidate = any(row[1] for row in listed) and not any(row[0] for row in listed)
        return is_candidate or self._settings.strategy.exact_points

    def _record(self, *records: Record) -> None:
        with self._journal_lock:
            try:
                self._journal.append(*records)
            except JournalError:
                self._journal.discard_unwritten()  # The caller still has them.
                raise
            self._cancelled += [each.point for each in records if isinstance(each, Cancel)]

    def _replan(self) -> None:
        self._planner = Planner(self._settings, past_of(self._history))
        self._feed, self._cancelled = Feed(self._history), []

    def _catch_up(self, final: bool = False) -> None:
        with self._journal_lock:
            if self._feed.is_outdated:
                self._replan()
            cancelled, self._cancelled, results = self._cancelled, [], self._feed.take()
            self._planner.suspects = self._history.suspects
        self._planner.cancel(cancelled)
        self._planner.tell(results)
        if request := self._planner.fit_request(final):
            fit = request.run()
            with self._journal_lock:
                if not self._feed.is_outdated:
                    record_fit(self._journal, self._screen, fit)
                is_outdated, self._planner.suspects = self._feed.is_outdated, self._history.suspects
            if is_outdated:
                self._catch_up(final)
            else:
                self._planner.adopt(fit)

    def _judge(self, final: bool) -> Verdict:
        self._catch_up(final)
        verdict = self._planner.verdict()
        with self._journal_lock:
            if verdict != self._history.verdict and not self._feed.is_outdated:
                self._record(verdict)
        return verdict

    def _stop_reason(self) -> StopReason | None:
        if self._history.reached:
            return "goal"
        if self._history.short_ending:
            return self._history.short_ending
        if len(self._history.evaluations) >= self._most_evaluations():
            return "budget"
        return "exhausted" if not self._history.pending and self._planner.is_exhausted else None

    def _withdraw_unclaimed(self, asking: "asyncio.Future[list[Point]]") -> None:
        if not asking.cancelled() and asking.exception() is None:
            self._record(*map(Cancel, asking.result()))
