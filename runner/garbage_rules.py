"""The rules by which the values of one output are flagged, tested and cleared."""

import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from leadline.history import History
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import DISCREDITED, TRUE, UNTESTED, Flag, State
from leadline.problem.sentinels import (
    LEAST_HUGE,
    MOST_SHARE,
    TOWERING,
    absurd_size,
    is_code,
    sentinels_among,
)
from leadline.surrogates.twins import TWIN_OFFSET
from leadline.wording import describe_point

# A test lies within this unit distance, and within this share of the way to the nearest result. A
# true feature that narrow, or a jump that close, is beyond any surrogate.
REACH, REACH_SHARE = 3e-4, 0.01
# Two values agree if they differ by no more than this share of the suspect's miss.
AGREEMENT = 0.5
# A miss of fewer steps than this is ordinary for a count, or for a value with few digits.
LEAST_STEPS = 10
# A miss below this many times the median difference between repeats, which is about a deviation,
# may be noise. It takes so many pairs of them to tell.
NOISE_DIFFERENCES, LEAST_PAIRS = 8, 3
# One test may fail by chance. After a second, the value is taken to lie where runs fail.
MOST_FAILED_TESTS = 2
# Often true, but also what scripts write for a run that failed.
FILLERS = (0.0, -1.0)


def rules_for(history: History) -> dict[str, "OutputRules"]:
    """Those of each output. A code that a run gives in all outputs is one in all, if in any."""
    several = history.evaluations if len(history.outputs) > 1 else []
    shared = {value for each in several if (value := _shared_value(each)) is not None}
    rules = {name: OutputRules(history, name, shared) for name in history.outputs}
    codes = shared.intersection(code for each in rules.values() for code in each.sentinels)
    for each in rules.values():
        each.shared_codes = codes
    return rules


class OutputRules:
    """They go by the results as they are now, less those that are void or settled as garbage.

    Args:
        shared: The values that some run has given in each of several outputs.
    """

    def __init__(self, history: History, name: str, shared: set[float]) -> None:
        self._history, self._name = history, name
        self._flags = {key: own[name] for key, own in history.flags.items() if name in own}
        every_flag = (each for own in history.flags.values() for each in own.values())
        self._discredited = {each.id for each in every_flag if each.state in DISCREDITED}
        gone = self._discredited | {
            k for k, each in self._flags.items() if each.state == "diverged"
        }
        self._runs = [each for each in history.evaluations if each.id not in gone]
        self._results = [each for each in self._runs if name in each.outputs]
        self._genuine = self._values_in("genuine")
        self._refuted = self._values_in("outlier") - self._genuine
        values = np.array([each.outputs[name] for each in self._results])
        self.sentinels, self._unsure = (k - self._genuine for k in sentinels_among(values, shared))
        self._least_huge = min(
            (abs(k) for k in self.sentinels if abs(k) >= LEAST_HUGE), default=np.inf
        )
        self.shared_codes: set[float] = set()
        self._seen = set(values.tolist())
        values = values[~np.isin(values, list(self.sentinels))]
        self._absurd = absurd_size(values, proven=max(map(abs, self._genuine), default=0))
        self._values = values[np.abs(values) < self._absurd]
        self._largest = float(np.abs(self._values).max(initial=0))

    def is_news(self, value: float) -> bool:
        """Whether a later value may be garbage of a new kind, or may explain an earlier one."""
        if value in self._seen or self._is_known_huge(value):
            return False
        factor = 1 if self.sentinels or self._absurd < np.inf else TOWERING
        is_odd = value in FILLERS or is_code(value, self._largest)
        return is_odd or abs(value) > factor * self._largest > 0

    def flag_new(self, result: Evaluation) -> Flag | None:
        """For a later value that is no news, but was garbage before."""
        value = result.outputs[self._name]
        if self._is_sentinel(result) or self._is_known_huge(value):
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
        nearest = self._nearest(result)[0]
        is_plateau = (
            np.mean(values == value) > MOST_SHARE or nearest.outputs.get(self._name) == value
        )
        if miss < LEAST_STEPS * step or is_plateau or self._may_be_noise(result, miss):
            return None
        # Round values are to be expected at a bound, and where the output is clipped.
        is_inside = np.all(np.abs(self._place_of(result) - 0.5) < 0.5)
        is_filler = (value in FILLERS or is_code(value, self._largest)) and is_inside
        is_plain = is_filler and values.min() < expected < values.max() and miss > values.std()
        why = f"the other results predict {expected:.6g}"
        return self._to_test(result, "withheld" if is_plain else "suspect", why, expected)

    def changes(self) -> Iterator[Flag]:
        """What the values show on their face, where the journal has it otherwise."""
        for flag in self._flags.values():
            if flag.witness and (
                flag.witness in self._discredited or not self._history.has(flag.witness)
            ):
                yield self._reopened(flag)
        for result in self._results:
            value, own = result.outputs[self._name], self._flags.get(result.id)
            state = own and own.state
            if state in TRUE:
                continue
            if self._is_sentinel(result):
                if state != "sentinel":
                    yield self._sentinel(result)
            elif abs(value) >= self._absurd:
                if state != "withheld":
                    yield self._absurd_value(result)
            elif own and self._is_explained(own, value):
                yield Flag(result.id, self._name, "cleared")
            elif not own and value in self._lone_codes:
                yield self._to_test(result, "withheld", "that may be a code for no value", value)
            elif not own and value in self._lone_fillers:
                least = float(self._values[self._values > 0].min())
                yield self._to_test(result, "suspect", "all other values are positive", least)

    def rulings(self) -> Iterator[Flag]:
        """What follows from the runs beside the suspects."""
        flags = [each.flag for each in self._history.suspects if each.flag.output == self._name]
        for flag in flags:
            result = self._history.result(flag.id)
            value = result.outputs[self._name]
            rows = self._tree.query_ball_point(self._place_of(result), flag.reach, np.inf)
            tests = [self._runs[row] for row in sorted(rows) if self._runs[row].id != flag.id]
            seconds = [(k, k.outputs[self._name]) for k in tests if self._name in k.outputs]
            size = max(self._largest, abs(value))
            if valid := [(k, v) for k, v in seconds if v == value or not is_code(v, size)]:
                yield from self._rule(flag, result, valid)
            elif len(tests) >= MOST_FAILED_TESTS:
                yield self._flag(result, "diverged", "the runs beside it give no value")

    def _rule(
        self, flag: Flag, result: Evaluation, tests: list[tuple[Evaluation, float]]
    ) -> Iterator[Flag]:
        value, expected = result.outputs[self._name], flag.expected or 0
        test, second = min(tests, key=lambda each: abs(each[1] - value))
        scatter = np.ptp([each for _, each in tests])
        state: State = "genuine"  # Also if the output is wilder still beside it, or noisy.
        if abs(second - value) <= AGREEMENT * abs(value - expected):
            if test.id not in self._flags:
                yield Flag(test.id, self._name, "redundant", witness=result.id)
        elif flag.expected is None and abs(second) > TOWERING * self._largest:
            state = "diverged"
            other = self._flag(test, state, f"a run beside it gives {value:.6g}")
            yield dataclasses.replace(other, witness=result.id)
        elif flag.state == "withheld":
            state = "outlier"
        elif len(tests) == 1:  # Noise, or a jump between the two, would do the same.
            if flag.witness != test.id:
                yield dataclasses.replace(flag, witness=test.id)
            return
        elif (second - value) / math.copysign(NOISE_DIFFERENCES, expected - value) > scatter:
            state = "outlier"
        reason = self._flag(result, state, f"a run beside it gives {second:.6g}").reason
        yield dataclasses.replace(flag, state=state, reason=reason, witness=test.id)

    def _may_be_noise(self, result: Evaluation, miss: float) -> bool:
        """Going by the repeats of other points. The first repeats that differ are taken for it."""
        pairs = [
            (self._runs[a], self._runs[b])
            for a, b in self._tree.query_pairs(2 * TWIN_OFFSET, np.inf)
        ]
        pairs = [(a, b) for a, b in pairs if self._name in a.outputs and self._name in b.outputs]
        others = [(a, b) for a, b in pairs if result.id not in (a.id, b.id)]
        if len(others) < LEAST_PAIRS:
            return len(others) < len(pairs)
        differences = [abs(a.outputs[self._name] - b.outputs[self._name]) for a, b in others]
        return miss < NOISE_DIFFERENCES * float(np.median(differences))

    def _reopened(self, flag: Flag) -> Flag:
        """For a ruling whose witness no longer counts."""
        if flag.expected is None:  # No model raised it, so the values alone will show it again.
            return Flag(flag.id, self._name, "cleared")
        result = self._history.result(flag.id)
        reason = self._flag(result, "suspect", "the run that tested it no longer counts").reason
        return dataclasses.replace(flag, state="suspect", reason=reason, witness=None)

    def _is_sentinel(self, result: Evaluation) -> bool:
        value = result.outputs[self._name]
        is_shared = value in self.shared_codes and _shared_value(result) is not None
        return value in self.sentinels or is_shared

    def _is_known_huge(self, value: float) -> bool:
        """Blow-ups all differ, and would each take a review."""
        return abs(value) >= self._least_huge

    @functools.cached_property
    def _lone_codes(self) -> set[float]:
        """The unsure sentinels that no two neighbours share, as they would on a plateau."""
        holders = (k for k in self._results if k.outputs[self._name] in self._unsure)
        pairs = (
            (k.outputs[self._name], self._nearest(k)[0].outputs.get(self._name)) for k in holders
        )
        return self._unsure - {value for value, beside in pairs if value == beside}

    @functools.cached_property
    def _lone_fillers(self) -> set[float]:
        """A rare 0 or -1 among values that span decades. It would cost them their log scale."""
        is_filler = np.isin(self._values, FILLERS)
        others = self._values[~is_filler]
        is_rare = 0 < is_filler.sum() <= MOST_SHARE * len(is_filler)
        spans_decades = is_rare and 0 < TOWERING * others.min() < others.max()
        return set(FILLERS) - self._genuine if spans_decades else set()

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


def _shared_value(result: Evaluation) -> float | None:
    values = set(result.outputs.values())
    return values.pop() if len(values) == 1 < len(result.outputs) else None
