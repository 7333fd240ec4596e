"""The options, and combinations of them, that have to give a value before a claim covers them.

A model cannot interpolate between options: one that was never run may do anything, and leave no
trace in the others. Where combinations are too many to run all, those of two inputs stand in for
them, as in pairwise testing.
"""

import functools
import itertools
import math

import numpy as np

from leadline.problem.inputs import Choice, Real, cell_of
from leadline.problem.observations import Observations
from leadline.problem.space import Space
from leadline.strategies.failed_runs import PROVEN, lacks_value

# Each combination costs a run, so these limits are what a claim may cost: most for two choices,
# whose interactions are the likeliest, and with an ordered input what a smooth output takes anyway.
MOST_OF_TWO_CHOICES, MOST_OF_MORE_CHOICES, MOST_WITH_INTEGERS = 256, 128, 40
# It bounds the work for each result. Pairs with fewer combinations are soon met by chance.
MOST_PAIRS = 200
# An option is given up after so many failures: enough to try both ends and the middle of another
# input, and more where runs fail anyway.
LEAST_FAILURES, MOST_FAILURES = 4, 16
MOST_NAMED = 3


class Combinations:
    """Numbers them, single options included. Those of one group of inputs are consecutive.

    Attributes:
        groups: The columns of each group of inputs, the groups with fewer inputs first.
        sizes: The number of combinations of each group.
    """

    def __init__(self, space: Space) -> None:
        self.space, self._inputs = space, list(space.inputs.values())
        self.groups = self._chosen_groups()
        self.sizes = np.array([self._size(each) for each in self.groups], dtype=int)
        self._starts = np.cumsum(self.sizes) - self.sizes

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def at(self, x: np.ndarray) -> np.ndarray:
        """(n, groups) the number of the combination that each point has in each group."""
        numbers = np.empty((len(x), len(self.groups)), dtype=np.int32)
        for k, group in enumerate(self.groups):
            shape = self._shape(group)
            options = [cell_of(x[:, column], n) for column, n in zip(group, shape, strict=True)]
            numbers[:, k] = self._starts[k] + np.ravel_multi_index(options, shape)
        return numbers

    def count(self, numbers: np.ndarray) -> np.ndarray:
        """How often each combination is among these numbers."""
        return np.bincount(numbers.ravel(), minlength=len(self))

    def by_group(self, values: np.ndarray) -> list[np.ndarray]:
        """Split one value for each combination."""
        return [values[start:][:size] for start, size in zip(self._starts, self.sizes, strict=True)]

    def coordinates(self, number: int) -> tuple[list[int], np.ndarray]:
        """The columns that a combination fixes, and their unit coordinates."""
        k = int(np.searchsorted(self._starts, number, "right")) - 1
        shape = self._shape(self.groups[k])
        options = np.unravel_index(number - self._starts[k], shape)
        return list(self.groups[k]), (np.array(options) + 0.5) / shape

    def describe(self, marked: np.ndarray) -> str:
        """The marked ones of the first group that has any, such as "fuel='CO' and 4 more"."""
        k = int(np.searchsorted(self._starts, marked.argmax(), "right")) - 1
        numbers = self._starts[k] + np.flatnonzero(self.by_group(marked)[k])
        named, more = ", ".join(map(self._name, numbers[:MOST_NAMED])), len(numbers) - MOST_NAMED
        return f"{named} and {more} more" if more > 0 else named

    def _name(self, number: int) -> str:
        columns, unit = self.coordinates(number)
        return " with ".join(
            f"{self.space.names[k]}={self._inputs[k].from_unit(np.array([value]))[0]!r}"
            for k, value in zip(columns, unit, strict=True)
        )

    def _chosen_groups(self) -> list[tuple[int, ...]]:
        discrete = [k for k, each in enumerate(self._inputs) if not isinstance(each, Real)]
        small = tuple(k for k in discrete if self._is_few((k,)))
        pairs = sorted(filter(self._is_few, itertools.combinations(small, 2)), key=self._size)
        wholes = dict.fromkeys([tuple(filter(self._is_unordered, small)), small])
        larger = [each for each in wholes if len(each) > 2 and self._is_few(each)]
        return [*((k,) for k in small), *pairs[-MOST_PAIRS:], *larger]

    def _is_few(self, group: tuple[int, ...]) -> bool:
        if not all(map(self._is_unordered, group)):
            return self._size(group) <= MOST_WITH_INTEGERS
        most = MOST_OF_TWO_CHOICES if len(group) <= 2 else MOST_OF_MORE_CHOICES
        return self._size(group) <= most

    def _is_unordered(self, column: int) -> bool:
        """An integer with two values is a switch."""
        return isinstance(self._inputs[column], Choice) or self._inputs[column].size == 2

    def _shape(self, group: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(int(self._inputs[k].size) for k in group)

    def _size(self, group: tuple[int, ...]) -> int:
        return math.prod(self._shape(group))


@functools.lru_cache(maxsize=8)
def combinations_of(space: Space) -> Combinations:
    return Combinations(space)


class Tally:
    """What the finished runs have shown of one output at each combination.

    Attributes:
        runs: How often each was run.
        is_unknown: True where none of those runs gave a value.
        always_fails: True where they failed too often for bad luck.
    """

    def __init__(self, observations: Observations, output: str) -> None:
        self.combinations = combinations = combinations_of(observations.space)
        numbers, gave = combinations.at(observations.x), observations.gave(output)
        self.runs = combinations.count(numbers)
        self.is_unknown = combinations.count(numbers[gave]) == 0
        failed = numbers[lacks_value(observations, output)]
        self.always_fails = self._always_fails(failed, int(gave.sum()))

    def is_unknown_at(self, x: np.ndarray) -> np.ndarray:
        """(n,) true where a point has an option or a combination that has given no value."""
        return self._has_any(self.is_unknown, x)

    def always_fails_at(self, x: np.ndarray) -> np.ndarray:
        return self._has_any(self.always_fails, x)

    def _has_any(self, marked: np.ndarray, x: np.ndarray) -> np.ndarray:
        if not marked.any():
            return np.zeros(len(x), dtype=bool)
        return marked[self.combinations.at(x)].any(axis=1)

    def _always_fails(self, failed: np.ndarray, values: int) -> np.ndarray:
        """Given the (k, groups) numbers of the failed runs, and how many runs gave a value."""
        combinations, groups = self.combinations, self.combinations.groups
        always = np.zeros(len(combinations), dtype=bool)
        if not (self.is_unknown.any() and len(failed)):
            return always
        unlucky = np.sum(~self.is_unknown[failed].any(axis=1))
        rate = (unlucky + 1) / (unlucky + values + 2)  # Laplace's rule of succession.
        # Luck is to explain it as rarely as a failing region, over all combinations together.
        enough = np.clip(-math.log(PROVEN * len(always), rate), LEAST_FAILURES, MOST_FAILURES)
        often = self.is_unknown & (combinations.count(failed) >= enough)
        # An option that always fails takes the blame, and its combinations need no second try.
        singles = [group[0] for group in groups if len(group) == 1]
        blamed = often[failed[:, : len(singles)]]
        has_blamed = blamed @ np.array([np.isin(singles, group) for group in groups]).T
        always[failed[has_blamed]] = True
        unexplained = combinations.count(failed[~blamed.any(axis=1)])
        return always | (self.is_unknown & (unexplained >= enough))
