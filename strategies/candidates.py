"""A user's fixed table of points, from which all runs are chosen."""

import functools
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from leadline.problem.errors import InputError, mistakes_in
from leadline.problem.inputs import Real
from leadline.problem.space import Point, Space
from leadline.problem.tables.reading import Reading
from leadline.strategies.ledger import key_array

MAX_CANDIDATES = 1_000_000
MAX_ENTRIES = 20_000_000
# In more dimensions an exact search visits most rows, so one up to three times as far will do.
EXACT_COLUMNS, SLACK = 8, 2.0
BLOCK = 2**16


class Candidates:
    """The different rows of a table that satisfy the constraint.

    Attributes:
        x: (n, d) their unit coordinates, in an order that does not depend on the table's.
    """

    def __init__(self, space: Space, table: Any) -> None:
        self._space = space
        columns = _read(space, table)
        x = space.encode(columns)
        _, rows = np.unique(key_array(x), return_index=True)
        # Unit coordinates would not give a real input's last digits back.
        self._reals = {
            name: columns[name][rows]
            for name, each in space.inputs.items()
            if isinstance(each, Real)
        }
        self.x, self._places = x[rows], rows
        if space.constraint:
            self._keep_allowed()

    def __len__(self) -> int:
        return len(self.x)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_keys", "_tree")}

    def contains(self, x: np.ndarray) -> np.ndarray:
        return self._look_up(x)[1]

    def nearest(self, x: np.ndarray) -> np.ndarray:
        """The number of the row that is nearest to each point."""
        rows, found = self._look_up(x)
        if not found.all():
            embedded = self._space.embed(x[~found])
            slack = 0 if embedded.shape[1] <= EXACT_COLUMNS else SLACK
            rows[~found] = self._tree.query(embedded, eps=slack)[1]
        return rows

    def points(self, rows: np.ndarray) -> list[Point]:
        """These rows, with the very values that the table has."""
        points = self._space.decode(self.x[rows])
        for name, column in self._reals.items():
            for point, value in zip(points, column[rows].tolist(), strict=True):
                point[name] = value
        return points

    def as_given(self) -> np.ndarray:
        """(n, d + 1) in the table's order: its row number last, after the inputs.

        Each real input has its own value, and the others their unit coordinates.
        """
        table = np.column_stack([self.x, self._places])
        for name, column in self._reals.items():
            table[:, self._space.names.index(name)] = column
        return table[np.argsort(self._places)]

    def _look_up(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keys = key_array(x)
        rows = np.searchsorted(self._keys, keys).clip(max=len(self) - 1)
        return rows, self._keys[rows] == keys

    @functools.cached_property
    def _keys(self) -> np.ndarray:
        return key_array(self.x)

    @functools.cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._space.embed(self.x), leafsize=32, balanced_tree=False)

    def _keep_allowed(self) -> None:
        blocks = np.array_split(np.arange(len(self)), 1 + len(self) // BLOCK)
        kept = np.concatenate([self._space.allows_points(self.points(rows)) for rows in blocks])
        if not kept.any():
            raise InputError(
                f"The constraint allows none of the {len(self):,} candidates. "
                "It must be true where a run is allowed."
            )
        self.x, self._places = self.x[kept], self._places[kept]
        self._reals = {name: column[kept] for name, column in self._reals.items()}


def _read(space: Space, table: Any) -> dict[str, np.ndarray]:
    with mistakes_in("candidates"):
        columns = Reading(table, space).all_inputs()
    most = min(MAX_CANDIDATES, MAX_ENTRIES // len(space))
    if not 1 <= (count := len(columns[space.names[0]])) <= most:
        raise InputError(
            f"candidates has {count:,} rows. With these inputs, give from 1 to {most:,}."
        )
    return columns
