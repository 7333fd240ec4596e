"""Finished evaluations as arrays, in the order in which they were recorded."""

from collections.abc import Sequence

import numpy as np

from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Space


class Observations:
    """A growing table of unit coordinates and outputs. Missing outputs are NaN.

    So are echoes: the one value that a point has had, told again. They are no new evidence, and
    would make every error look small that is measured by leaving a result out. Once an output has
    differed between repeats, an equal value is chance, and counts.

    Attributes:
        named: The outputs that the oracle has named, those that never had a value too.
    """

    def __init__(self, space: Space) -> None:
        # Without the constraint, so that the table can go to any process.
        self.space = Space(space.inputs)
        self._count = 0
        self._x = np.empty((0, len(space)))
        self._valid = np.empty(0, dtype=bool)
        self._own = np.empty(0, dtype=bool)
        self._own_valid = 0
        self._started = np.empty((0, 2))  # The time if it is known, and the turn.
        self._outputs: dict[str, np.ndarray] = {}
        self._present: dict[str, int] = {}
        self._first_rows: dict[str, dict[bytes, int]] = {}
        self._varying: set[str] = set()
        self._echoes: dict[str, dict[int, float]] = {}
        self.named: set[str] = set()
        self.failures = self.imported = 0

    def __len__(self) -> int:
        return self._count

    @property
    def x(self) -> np.ndarray:
        """(n, d) unit coordinates, failed runs included."""
        return self._x[: self._count]

    @property
    def valid(self) -> np.ndarray:
        """(n,) true where the run gave at least one output."""
        return self._valid[: self._count]

    def start_order(self, count: int) -> np.ndarray:
        """The first `count` rows in an order that owes nothing to how the runs ended.

        That is the order of their starts, or else of their turns. Earlier data may have been sorted
        by an output, so it is shuffled, and comes first.
        """
        started, turns = self._started[:count].T
        keys = np.where(started > 0, started, np.maximum.accumulate(started))
        shuffled = -np.random.default_rng(0).random(count)
        return np.lexsort([turns, np.where(self._own[:count], keys, shuffled)])

    @property
    def names(self) -> tuple[str, ...]:
        """The outputs seen so far."""
        return tuple(self._outputs)

    def values(self, name: str) -> np.ndarray:
        """(n,) values of one output."""
        return self._outputs[name][: self._count]

    def gave(self, name: str) -> np.ndarray:
        """(n,) true where the run gave this output, echoes included."""
        given = np.isfinite(self.values(name))
        given[list(self._echoes.get(name, ()))] = True
        return given

    def is_noisy(self, name: str) -> bool:
        """Whether runs at the same point have differed in this output."""
        return name in self._varying

    def echoed(self, name: str) -> list[float]:
        """The value of each echo."""
        return list(self._echoes.get(name, {}).values())

    def has_gaps(self, name: str) -> bool:
        """Whether the oracle has left this output out of some valid run."""
        return self._present[name] < self._own_valid

    def shows_presence(self, name: str) -> np.ndarray:
        """(n,) the valid runs that show whether the oracle gives this output there.

        A blank in earlier data does not: the value may just not have been recorded.
        """
        return self.gave(name) | (self.valid & self._own[: self._count])

    def extend(self, evaluations: Sequence[Evaluation]) -> np.ndarray:
        """Add rows, and return their unit coordinates."""
        x = self.space.encode([each.point for each in evaluations])
        start, end = self._count, self._count + len(x)
        if end > len(self._x):
            self._reserve(2 * end)
        self._x[start:end] = x
        for row, evaluation in enumerate(evaluations, start):
            self._valid[row] = bool(evaluation.outputs)
            self.failures += not evaluation.outputs
            self._own[row] = own = evaluation.source is None
            turn = row if evaluation.turn is None else evaluation.turn
            self._started[row] = evaluation.started_at or 0, turn
            self._own_valid += own and bool(evaluation.outputs)
            self.imported += not own
            self.named.update(evaluation.outputs, evaluation.missing)
            place = self._x[row].tobytes()
            for name, value in evaluation.outputs.items():
                first = self._first_rows.setdefault(name, {}).setdefault(place, row)
                if name not in self._outputs:
                    self._outputs[name] = np.full(len(self._x), np.nan)
                if first < row and self._outputs[name][first] != value:
                    self._varying.add(name)
                if first == row or name in self._varying:
                    self._outputs[name][row] = value
                else:
                    self._echoes.setdefault(name, {})[row] = value
                self._present[name] = self._present.get(name, 0) + own
        self._count = end
        return x

    def _reserve(self, rows: int) -> None:
        more = rows - len(self._x)
        self._x = np.pad(self._x, ((0, more), (0, 0)))
        self._valid, self._own = np.pad(self._valid, (0, more)), np.pad(self._own, (0, more))
        self._started = np.pad(self._started, ((0, more), (0, 0)))
        self._outputs = {
            name: np.pad(column, (0, more), constant_values=np.nan)
            for name, column in self._outputs.items()
        }
