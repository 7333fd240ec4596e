"""Finding the garbage among a solver's values, and keeping it from the models.

A sentinel is known on its face. Any other odd value may be a true peak, so it is only a suspect
until a run beside it agrees with it, or with what the other results led one to expect.
"""

import dataclasses
import functools
import logging
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from leadline.history import History
from leadline.journal import Journal
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import UNTESTED, WHOLE_RUN, Flag, Review, State
from leadline.problem.sentinels import (
    MOST_SHARE,
    TOWERING,
    absurd_size,
    is_conventional,
    sentinels_among,
)
from leadline.wording import describe_point, first_few

log = logging.getLogger("leadline")

# All values are looked at again whenever their number has grown by this factor.
REVIEW_GROWTH = 1.1
# A test lies within this unit distance, and within this share of the way to the nearest result. A
# true feature that narrow, or a jump that close, is beyond any surrogate.
REACH, REACH_SHARE = 3e-4, 0.01
# Two values agree if they differ by no more than this share of the suspect's miss.
AGREEMENT = 0.5
# A miss of fewer steps than this is ordinary for a count, or for a value with few digits.
LEAST_STEPS = 10
# One test may fail by chance. After a second, the value is taken to lie where runs fail.
MOST_FAILED_TESTS = 2
# Often true, but also what scripts write for a run that failed.
FILLERS = (0, -1)


class Screen:
    """Writes the flags of a journal's results. Making one reviews those that it has."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._history = journal, journal.history
        self.review()

    def review(self) -> None:
        """Hold every value against the others of its output."""
        history = self._history
        self._reviewed = len(history.evaluations)
        self._outputs = {name: _Output(history, name) for name in history.outputs}
        self._record(flag for each in self._outputs.values() for flag in each.changes())

    def take_in(self, result: Evaluation) -> None:
        """Look at the journal's latest result, before the planner is told of it."""
        rulings = list(self._rulings(result))
        self._record(rulings)
        outputs, values = self._outputs, result.outputs.items()
        is_news = any(name not in outputs or outputs[name].is_news(value) for name, value in values)
        if rulings or is_news or len(self._history.evaluations) >= REVIEW_GROWTH * self._reviewed:
            self.review()
        if result.id not in self._history.flags:
            self._record(filter(None, (self._outputs[k].flag_new(result) for k in result.outputs)))

    def suspect(self, outliers: Mapping[str, Mapping[int, float]]) -> None:
        """Take in what a fit found: by output, rows of the modelled results and expected values."""
        history, flags = self._history, []
        for name, rows in outliers.items():
            found = [(history.modelled[row], expected) for row, expected in rows.items()]
            if new := [each for each in found if name not in history.flags.get(each[0].id, ())]:
                output = _Output(history, name)
                flags += [output.flag_outlier(*each) for each in new]
        self._record(filter(None, flags))

    def _rulings(self, test: Evaluation) -> Iterator[Flag]:
        """On the suspects that this result lies beside."""
        suspects = self._history.suspects
        if not suspects:
            return
        x = self._history.space.encode([test.point, *(each.point for each in suspects)])
        for suspect, distance in zip(suspects, np.abs(x[1:] - x[0]).max(axis=1), strict=True):
            if distance <= suspect.flag.reach:
                result = self._history.result(suspect.flag.id)
                yield from self._outputs[suspect.flag.output].rule(suspect.flag, result, test)

    def _record(self, flags: Iterable[Flag]) -> None:
        if not (flags := tuple(flags)):
            return
        self._journal.append(Review(flags))
        if news := [each for each in flags if each.state not in ("suspect", "genuine", "cleared")]:
            log.warning("Set aside: %s.", first_few([each.reason for each in news]))


class _Output:
    """The values of one output at one moment, less those that are settled as garbage."""

    def __init__(self, history: History, name: str) -> None:
        self._history, self._name = history, name
        self._flags = {key: own[name] for key, own in history.flags.items() if name in own}
        genuine, refuted = self._values_in("genuine"), self._values_in("outlier")
        diverged = self._values_in("diverged")
        gone = {*refuted, *diverged, *(k for k, own in history.flags.items() if WHOLE_RUN in own)}
        self._results = [k for k in history.evaluations if name in k.outputs and k.id not in gone]
        self._genuine = set(genuine.values())
        self._refuted = set(refuted.values()) - self._genuine
        values = np.array([each.outputs[name] for each in self._results])
        in_all = any(
            _is_minus_one_throughout(self._results[k]) for k in np.flatnonzero(values == -1)
        )
        self._sentinels = sentinels_among(values, in_all) - self._genuine
        self._seen = set(values.tolist())
        values = values[~np.isin(values, list(self._sentinels))]
        self._absurd = absurd_size(values, proven=max(map(abs, self._genuine), default=0))
        self._values = values[np.abs(values) < self._absurd]
        self._largest = float(np.abs(self._values).max(initial=0))

    def is_news(self, value: float) -> bool:
        """Whether this new value may be garbage of a new kind, or may explain an earlier one."""
        if value in self._seen:
            return False
        factor = 1 if self._flags else TOWERING
        return value == -1 or is_conventional(value) or abs(value) > factor * self._largest > 0

    def changes(self) -> Iterator[Flag]:
        """The flags that differ from those in the journal."""
        for result in self._results:
            value, flag = result.outputs[self._name], self._flags.get(result.id)
            state = flag and flag.state
            if value in self._sentinels:
                if state != "sentinel":
                    yield self._sentinel(result)
            elif abs(value) >= self._absurd:
                if state != "withheld":
                    yield self._absurd_value(result)
            elif flag and self._is_explained(flag, value):
                yield Flag(result.id, self._name, "cleared")

    def flag_new(self, result: Evaluation) -> Flag | None:
        """For a value that was garbage before."""
        value = result.outputs[self._name]
        if value in self._sentinels:
            return self._sentinel(result)
        if abs(value) >= self._absurd:
            return self._absurd_value(result)
        if value in self._refuted:  # Only the very same value again would show it to be true.
            return self._to_test(result, "withheld", "that has been garbage before", value)
        return None

    def flag_outlier(self, result: Evaluation, expected: float) -> Flag | None:
        value, values = result.outputs[self._name], self._values
        miss, step = abs(value - expected), np.diff(np.unique(values)).min(initial=np.inf)
        is_plateau = np.mean(values == value) > MOST_SHARE
        nearest = self._nearest(result)[0].outputs[self._name]
        if miss < LEAST_STEPS * step or is_plateau or nearest == value:
            return None
        # Round values are to be expected at a bound, and where the output is clipped.
        is_inside = np.all(np.abs(self._history.space.encode([result.point]) - 0.5) < 0.5)
        is_filler = (value in FILLERS or is_conventional(value)) and is_inside
        is_plain = is_filler and values.min() < expected < values.max() and miss > values.std()
        why = f"the other results predict {expected:.6g}"
        return self._to_test(result, "withheld" if is_plain else "suspect", why, expected)

    def rule(self, flag: Flag, result: Evaluation, test: Evaluation) -> Iterator[Flag]:
        """What follows from a run beside a suspect."""
        value, second = result.outputs[self._name], test.outputs.get(self._name)
        if second is None or (second != value and is_conventional(second)):
            if flag.failed_tests + 1 < MOST_FAILED_TESTS:
                yield dataclasses.replace(flag, failed_tests=flag.failed_tests + 1)
            else:
                yield self._flag(result, "diverged", "the runs beside it give no value")
            return
        expected, why = flag.expected or 0, f"a run beside it gives {second:.6g}"
        tolerance = AGREEMENT * abs(value - expected)
        if abs(second - value) <= tolerance:
            yield self._flag(result, "genuine", why, contrary=False)
        elif flag.expected is None and abs(second) > TOWERING * self._largest:
            yield self._flag(result, "diverged", why)
            yield self._flag(test, "diverged", f"a run beside it gives {value:.6g}")
        elif flag.state == "withheld" or abs(second - expected) <= tolerance:
            yield self._flag(result, "outlier", why)
        else:  # The output is wild here, or noisy.
            yield self._flag(result, "genuine", why, contrary=False)

    def _is_explained(self, flag: Flag, value: float) -> bool:
        """For a value that is neither a sentinel nor absurd, by now."""
        if flag.state in UNTESTED:
            return flag.expected is None or value in self._genuine
        return flag.state == "sentinel"

    def _values_in(self, state: State) -> dict[str, float]:
        keys = (key for key, each in self._flags.items() if each.state == state)
        return {key: self._history.result(key).outputs[self._name] for key in keys}

    def _sentinel(self, result: Evaluation) -> Flag:
        return self._flag(result, "sentinel", "that is a solver's code for no value")

    def _absurd_value(self, result: Evaluation) -> Flag:
        why = f"the other values are at most {self._largest:.3g} in size"
        return self._to_test(result, "withheld", why, None)

    def _to_test(self, result: Evaluation, state: State, why: str, expected: float | None) -> Flag:
        reach = min(REACH, REACH_SHARE * self._nearest(result)[1])
        return dataclasses.replace(self._flag(result, state, why), expected=expected, reach=reach)

    def _flag(self, result: Evaluation, state: State, why: str, contrary: bool = True) -> Flag:
        what = f"{self._name} is {result.outputs[self._name]:.6g} at {describe_point(result.point)}"
        return Flag(result.id, self._name, state, f"{what}, {'but' if contrary else 'and'} {why}")

    def _nearest(self, result: Evaluation) -> tuple[Evaluation, float]:
        """The nearest other result, and its distance."""
        distances = np.abs(self._x - self._history.space.encode([result.point])).max(axis=1)
        row = next(k for k in np.argsort(distances) if self._results[k].id != result.id)
        return self._results[row], float(distances[row])

    @functools.cached_property
    def _x(self) -> np.ndarray:
        return self._history.space.encode([each.point for each in self._results])


def _is_minus_one_throughout(result: Evaluation) -> bool:
    return len(result.outputs) > 1 and set(result.outputs.values()) == {-1}
