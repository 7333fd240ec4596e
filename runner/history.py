"""The state of a campaign that its journal's records add up to."""

import dataclasses
from collections.abc import Mapping

from leadline.activity import Activity, Dispatch, Release, Roster
from leadline.entries import Cancel, Header, Record, Run, Stop, Void, Written
from leadline.import_records import Import, Relabel, row_id
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import (
    FAILING,
    TRUE,
    UNTESTED,
    WHOLE_RUN,
    Flag,
    Review,
    Suspect,
    as_modelled,
    carried_over,
)
from leadline.problem.inputs import Value
from leadline.problem.space import Point, Space
from leadline.problem.verdict import ShortEnding, Verdict
from leadline.surrogates.snapshot import Snapshot


class History:
    """A campaign's state.

    Attributes:
        evaluations: The results as they came, garbage included.
        modelled: The same as the models see them. Snapshots and verdicts count these.
        revision: Rises whenever `modelled` changes otherwise than at its end.
        flags: By the result's id, and then by output.
        rejected: The results that are left out of `modelled`, and whose points need no new run.
        suspects: The values that wait for a run beside them.
        oracle: The fingerprint of the oracle that gave the latest valid result.
        written: The paths that the oracle names, and has been seen to write to.
        spent: Points whose failures were voided without a retry. They run again only when no
            other point is left.
        outputs: The outputs' names, as the keys, in the order of their first appearance.
        imported: How many of the `evaluations` are earlier data, which costs no budget.
        course: Every run and verdict, in their order.
        activity: The workers of the latest run, unless it has stopped.
        shelved: Imported rows beyond what the surrogate holds. They are not among `evaluations`.
    """

    def __init__(self, header: Header) -> None:
        self.space = Space.from_description(header.inputs)
        self.format = header.format
        self.evaluations: list[Evaluation] = []
        self.modelled: list[Evaluation] = []
        self.revision = 0
        self.flags: dict[str, dict[str, Flag]] = {}
        self.rejected: list[Evaluation] = []
        self.suspects: list[Suspect] = []
        self.pending: list[Point] = []
        self.spent: list[Point] = []
        self.outputs: dict[str, None] = {}
        self.failures = 0
        self.oracle: dict[str, str] | None = None
        self.written: set[str] = set()
        self.run: Run | None = None
        self.snapshot: Snapshot | None = None
        self.verdict = Verdict(0)
        self.stop: Stop | None = None
        self.imports: list[Import] = []
        self.imported = 0
        self.shelved: list[Evaluation] = []
        self.activity = Activity()
        self.course: list[Run | Verdict] = []
        self._ids: set[str] = set()
        self._rows: dict[str, int] = {}
        self._turns: dict[tuple[Value, ...], int] = {}
        self._replaced: set[str] = set()
        self._voided: set[str] = set()

    def __contains__(self, evaluation: Evaluation) -> bool:
        return evaluation.id in self._ids

    def result(self, key: str) -> Evaluation:
        """The one of `evaluations` that has this id."""
        return self.evaluations[self._rows[key]]

    def has(self, key: str) -> bool:
        """Whether one of `evaluations` has this id."""
        return key in self._rows

    def turn_of(self, point: Point) -> int | None:
        """How many points were finished or pending when this one was handed out.

        None if it never was, or has its result.
        """
        return self._turns.get(tuple(point.values()))

    @property
    def flagged(self) -> list[tuple[int, Flag]]:
        """The flags that put a value in doubt, each after its row in `evaluations`."""
        flags = (each for own in self.flags.values() for each in own.values())
        rows = ((self._rows[each.id], each) for each in flags if each.state not in TRUE)
        return sorted(rows, key=lambda pair: pair[0])

    @property
    def simulated(self) -> int:
        """The number of evaluations that count against the budget."""
        return len(self.evaluations) - self.imported

    @property
    def firm_outputs(self) -> list[str]:
        """The outputs, but for columns of earlier data that were only guessed to be some."""
        return self.firm_outputs_without(None)

    def firm_outputs_without(self, source: str | None) -> list[str]:
        imports = [each for each in self.imports if not each.guessed and each.source != source]
        own = [each for each in self.evaluations if not each.source]
        firm = {name for each in imports for name in each.outputs}.union(*(e.outputs for e in own))
        return [name for name in self.outputs if name in firm]

    def all_results(self, outputs: Mapping[int, Mapping[str, str]]) -> list[Evaluation]:
        """Shelved and voided imports too, with other `outputs` for the imports of these numbers."""
        rows = (e for n, k in enumerate(self.imports) for e in k.evaluations(n, outputs.get(n)))
        own = [each for each in self.evaluations if not each.source]
        return [each for each in rows if each.id not in self._replaced] + own

    @property
    def reached(self) -> bool:
        """Whether the goal holds on all the results that there are."""
        cut_short = self.stop is not None and self.stop.reason != "goal"
        judged = self.verdict.reached and self.verdict.count == len(self.modelled)
        # A campaign's verdict is provisional until its running evaluations are in.
        provisional = self.stop is None and bool(self.run and self.run.oracle and self.pending)
        return judged and not cut_short and not provisional

    @property
    def short_ending(self) -> ShortEnding | None:
        """The verdict's, if that is on all the results that there are."""
        return self.verdict.short_ending if self.verdict.count == len(self.modelled) else None

    def apply(self, record: Record) -> None:
        if isinstance(record, Run | Verdict):
            self.course.append(record)
        match record:
            case Header():
                self.format = record.format
            case Run():
                if not record.asks_the_same_as(self.run):
                    same_model = self.run and self.run.surrogate == record.surrogate
                    self.verdict = Verdict(0, trails=self.verdict.trails if same_model else {})
                if self.run and self.run.stationary != record.stationary:
                    self.snapshot = None
                self.run, self.stop, self.activity = record, None, Activity()
            case Dispatch(point):
                self.activity.start(record)
                if not record.again:
                    if point in self.spent:
                        self.spent.remove(point)
                    self._turns[tuple(point.values())] = len(self.evaluations) + len(self.pending)
                    self.pending.append(point)
            case Release(point, worker):
                self.activity.finish(worker, point)
            case Roster():
                self.activity.apply(record)
            case Cancel(point):
                self._close(point)
            case Evaluation():
                self._add(record)
            case Import():
                self.imports.append(record)
                self._replaced.update(record.replaces)
                self.stop = None
                if record.replaces:
                    self._rebuild()
                else:
                    self._add_import(len(self.imports) - 1)
            case Relabel(number, outputs):
                before = self.imports[number]
                self.imports[number] = dataclasses.replace(before, outputs=outputs, guessed=False)
                if outputs != before.outputs:
                    self._rebuild()
            case Void():
                self._void(record)
            case Written(path):
                self.written.add(path)
            case Review(flags):
                self._review(flags)
            case Snapshot():
                self.snapshot = record
                self.verdict = dataclasses.replace(self.verdict, reached=False, rule=None)
            case Verdict():
                self.verdict = record
            case Stop():
                self.stop, self.activity = record, Activity()

    def _add(self, evaluation: Evaluation) -> None:
        self._close(evaluation.point)
        self.activity.finish(evaluation.worker, evaluation.point)
        self._ids.add(evaluation.id)
        self._turns.pop(tuple(evaluation.point.values()), None)
        self._extend([evaluation])
        if evaluation.outputs and self.run and self.run.oracle:
            self.oracle = self.run.oracle

    def _void(self, record: Void) -> None:
        failed = {each.id: each for each in self.evaluations if not each.outputs}
        if record.ids is not None:
            failed = {key: failed[key] for key in record.ids if key in failed}
        voided = {key for key, each in failed.items() if each.source}
        self._voided |= voided
        self.imported -= len(voided)
        (self.pending if record.retry else self.spent).extend(e.point for e in failed.values())
        before = self.evaluations
        self.evaluations = [each for each in before if each.id not in failed]
        self.failures -= len(failed)
        self.snapshot, self.verdict = None, Verdict(0)
        self._renumber(before)

    def _review(self, flags: tuple[Flag, ...]) -> None:
        for each in (each for each in flags if each.id in self._rows):
            self.flags.setdefault(each.id, {})[each.output] = each
            if each.state == "cleared":
                del self.flags[each.id][each.output]
        latest = self.modelled[-1] if self.modelled else None
        seen = max(self.verdict.count, self.snapshot.count if self.snapshot else 0)
        is_latest = latest and all(k.id == latest.id and k.state in FAILING for k in flags)
        if latest and is_latest and seen < len(self.modelled):
            # The usual case, a sentinel that has just come in, takes no pass over all results.
            self.modelled[-1] = (
                as_modelled(self.result(latest.id), self.flags[latest.id].values()) or latest
            )
        else:
            self._remodel()

    def _renumber(self, before: list[Evaluation]) -> None:
        """After `evaluations` has lost or changed rows."""
        self._rows = {each.id: row for row, each in enumerate(self.evaluations)}
        self.flags = carried_over(self.flags, before, self.evaluations)
        self._remodel()
        self.revision += 1

    def _remodel(self) -> None:
        """Apply the flags, and forget what was fitted to or judged on results that have changed."""
        results: list[Evaluation | None] = [*self.evaluations]
        self.rejected, self.suspects = [], []
        for key, own in self.flags.items():
            result = self.result(key)
            results[self._rows[key]] = seen = as_modelled(result, own.values())
            if WHOLE_RUN not in own:
                self.rejected += [] if seen else [result]
                self.suspects += [self._suspect(k) for k in own.values() if k.state in UNTESTED]
        before, self.modelled = self.modelled, list(filter(None, results))
        if self.snapshot and before[: self.snapshot.count] != self.modelled[: self.snapshot.count]:
            self.snapshot = None
        if before[: self.verdict.count] != self.modelled[: self.verdict.count]:
            self.verdict = Verdict(0)
        self.verdict = dataclasses.replace(self.verdict, reached=False, rule=None)
        self.revision += before != self.modelled

    def _suspect(self, flag: Flag) -> Suspect:
        first = self.result(flag.witness) if flag.witness and self.has(flag.witness) else None
        return Suspect(self.result(flag.id).point, flag, first.point if first else None)

    def _extend(self, results: list[Evaluation]) -> None:
        self._rows |= {each.id: row for row, each in enumerate(results, len(self.evaluations))}
        self.evaluations += results
        self.modelled += results
        self.outputs |= {name: None for each in results for name in each.outputs}
        self.failures += sum(not each.outputs for each in results)
        self.imported += sum(each.source is not None for each in results)

    def _add_import(self, number: int) -> None:
        record, gone = self.imports[number], self._replaced | self._voided
        rows = [each for each in record.evaluations(number) if each.id not in gone]
        if record.modelled is not None:
            modelled = {row_id(number, row) for row in record.modelled}
            self.shelved += [each for each in rows if each.id not in modelled]
            rows = [each for each in rows if each.id in modelled]
        self._extend(rows)

    def _rebuild(self) -> None:
        """Imported rows have changed, so nothing that was fitted or judged still holds."""
        before = self.evaluations
        own = [each for each in before if not each.source]
        self.evaluations, self.shelved, self.outputs = [], [], {}
        self.failures = self.imported = 0
        self.snapshot, self.verdict, self.stop = None, Verdict(0), None
        for number in range(len(self.imports)):
            self._add_import(number)
        self._extend(own)
        self._renumber(before)

    def _close(self, point: Point) -> None:
        for points in (self.pending, self.spent):
            if point in points:
                points.remove(point)
