"""The rules by which the values of one output are flagged, tested and cleared."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from leadline.history import History
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import UNTESTED, WHOLE_RUN, Flag, State
from leadline.problem.sentinels import (
    MOST_SHARE,
    TOWERING,
    absurd_size,
    is_conventional,
    sentinels_among,
)
from leadline.wording import describe_point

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


class OutputRules:
    """They go by the results as they are now, less those that are void or settled as garbage."""

    def __init__(self, history: History, name: str) -> None:
        self._history, self._name = history, name
        self._flags = {key: own[name] for key, own in history.flags.items() if name in own}
        gone = {key for key, each in self._flags.items() if each.state in ("outlier", "diverged")}
        gone |= {key for key, own in history.flags.items() if WHOLE_RUN in own}
        self._runs = [each for each in history.evaluations if each.id not in gone]
        self._results = [each for each in self._runs if name in each.outputs]
        self._genuine = self._values_in("genuine")
        self._refuted = self._values_in("outlier") - self._genuine
        values = np.array([each.outputs[name] for each in self._results])
        minus_ones = (self._results[row].outputs for row in np.flatnonzero(values == -1))
        in_all = any(len(each) > 1 and set(each.values()) == {-1} for each in minus_ones)
        self._sentinels = sentinels_among(values, in_all) - self._genuine
        self._seen = set(values.tolist())
        values = values[~np.isin(values, list(self._sentinels))]
        self._absurd = absurd_size(values, proven=max(map(abs, self._genuine), default=0))
        self._values = values[np.abs(values) < self._absurd]
        self._largest = float(np.abs(self._values).max(initial=0))

    def is_news(self, value: float) -> bool:
        """Whether a later value may be garbage of a new kind, or may explain an earlier one."""
        if value in self._seen:
            return False
        factor = 1 if self._sentinels or self._absurd < np.inf else TOWERING
        return value == -1 or is_conventional(value) or abs(value) > factor * self._largest > 0

    def flag_new(self, result: Evaluation) -> Flag | None:
        """For a later value that is no news, but was garbage before."""
        value = result.outputs[self._name]
        if value in self._sentinels:
            return self._sentinel(result)
        if abs(value) >= self._absurd:
            return self._absurd_value(result)
        if value in self._refuted:  # Only the very same value again would show it to be true.
            return self._to_test(result, "withheld", "that has been garbage before", value)
        return None

    def flag_outlier(self, result: Evaluation, expected: float) -> Flag | None:
        """For a value where a model of the others has `expected`."""
        value, values = result.outputs[self._name], self._values
        miss, step = abs(value - expected), np.diff(np.unique(values)).min(initial=np.inf)
        nearest = self._nearest(result)[0].outputs.get(self._name)
        is_plateau = np.mean(values == value) > MOST_SHARE or nearest == value
        if miss < LEAST_STEPS * step or is_plateau:
            return None
        # Round values are to be expected at a bound, and where the output is clipped.
        is_inside = np.all(np.abs(self._place_of(result) - 0.5) < 0.5)
        is_filler = (value in FILLERS or is_conventional(value)) and is_inside
        is_plain = is_filler and values.min() < expected < values.max() and miss > values.std()
        why = f"the other results predict {expected:.6g}"
        return self._to_test(result, "withheld" if is_plain else "suspect", why, expected)

    def changes(self) -> Iterator[Flag]:
        """What the values show on their face, where the journal has it otherwise."""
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

    def rulings(self) -> Iterator[Flag]:
        """What follows from the runs beside the suspects."""
        for flag in (k.flag for k in self._history.suspects if k.flag.output == self._name):
            result = self._history.result(flag.id)
            value = result.outputs[self._name]
            rows = self._tree.query_ball_point(self._place_of(result), flag.reach, np.inf)
            tests = [self._runs[row] for row in sorted(rows) if self._runs[row].id != flag.id]
            seconds = [(k, k.outputs[self._name]) for k in tests if self._name in k.outputs]
            if valid := [(k, v) for k, v in seconds if v == value or not is_conventional(v)]:
                yield from self._rule(flag, result, *min(valid, key=lambda k: abs(k[1] - value)))
            elif len(tests) >= MOST_FAILED_TESTS:
                yield self._flag(result, "diverged", "the runs beside it give no value")

    def _rule(
        self, flag: Flag, result: Evaluation, test: Evaluation, second: float
    ) -> Iterator[Flag]:
        value, expected = result.outputs[self._name], flag.expected or 0
        tolerance, why = AGREEMENT * abs(value - expected), f"a run beside it gives {second:.6g}"
        if abs(second - value) <= tolerance:
            yield Flag(result.id, self._name, "genuine", why)
        elif flag.expected is None and abs(second) > TOWERING * self._largest:
            yield self._flag(result, "diverged", why)
            yield self._flag(test, "diverged", f"a run beside it gives {value:.6g}")
        elif flag.state == "withheld" or abs(second - expected) <= tolerance:
            yield self._flag(result, "outlier", why)
        else:  # The output is wild here, or noisy.
            yield Flag(result.id, self._name, "genuine", why)

    def _is_explained(self, flag: Flag, value: float) -> bool:
        """For a value that is neither a sentinel nor absurd, by now."""
        if flag.state in UNTESTED:
            return flag.expected is None or value in self._genuine
        return flag.state == "sentinel"

    def _values_in(self, state: State) -> set[float]:
        keys = (key for key, each in self._flags.items() if each.state == state)
        return {self._history.result(key).outputs[self._name] for key in keys}

    def _sentinel(self, result: Evaluation) -> Flag:
        return self._flag(result, "sentinel", "that is a solver's code for no value")

    def _absurd_value(self, result: Evaluation) -> Flag:
        why = f"the other values are at most {self._largest:.3g} in size"
        return self._to_test(result, "withheld", why, None)

    def _to_test(self, result: Evaluation, state: State, why: str, expected: float | None) -> Flag:
        reach = min(REACH, REACH_SHARE * self._nearest(result)[1])
        return dataclasses.replace(self._flag(result, state, why), expected=expected, reach=reach)

    def _flag(self, result: Evaluation, state: State, why: str) -> Flag:
        what = f"{self._name} is {result.outputs[self._name]:.6g} at {describe_point(result.point)}"
        return Flag(result.id, self._name, state, f"{what}, but {why}")

    def _nearest(self, result: Evaluation) -> tuple[Evaluation, float]:
        """The nearest other run, and its distance."""
        distances, rows = self._tree.query(self._place_of(result), 2, p=np.inf)
        other = int(self._runs[rows[0]].id == result.id)
        return self._runs[rows[other]], float(distances[other])

    def _place_of(self, result: Evaluation) -> np.ndarray:
        return self._history.space.encode([result.point])[0]

    @functools.cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._history.space.encode([each.point for each in self._runs]))
