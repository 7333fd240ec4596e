"""Rows in which a solver wrote one conventional number, such as -999, for every output it lacked.

A row is taken for a failure only if the table makes that plain. Single outputs and odd values are
for the model to test.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import KDTree

from leadline.problem.sentinels import is_conventional
from leadline.problem.tables.output_columns import could_be_output, spare_columns
from leadline.problem.tables.reading import Reading

# In one output these are often true. In all at once they count as conventional too.
SMALL_CODES = (0, -1, -9, *(sign * size for sign in (1, -1) for size in (99, 1e6, 1e7, 1e8)))
# A true result may be capped at 9999 or 1e6, just above a long tail. No cap is so many times the
# other values' size, or so many times their range away from them.
CAP_DISTANCE = 10
# Fewer different values may be the levels of a step, and show no range.
LEVELS = 3
# More zeros than this share may be many small regions, which too few rows show as scattered.
MOST_ZEROS = 0.25
# Enough rows to see whether zeros lie together.
COMPARED_ROWS = 2_000
INFEASIBLE = 2  # A status of linprog.
VOUCHED_FOR = ("ok", "valid")
REMEDY = "If they are true values, write 'ok' in a column 'status'."


@dataclass(frozen=True)
class Fillers:
    """Positions among the kept rows.

    Attributes:
        failed: What each row holds that is plainly a failure.
        unclear: The rows that hold one such number far from all others, but may be true.
    """

    failed: dict[int, str]
    unclear: np.ndarray


def find_fillers(reading: Reading, outputs: Mapping[str, int], usable: np.ndarray) -> Fillers:
    """Among the kept rows that are `usable`, which are results as far as is known."""
    own = np.column_stack([reading.numbers(column) for column in outputs.values()])
    low, high = np.fmin.reduce(own, axis=1), np.fmax.reduce(own, axis=1)
    # If one output is asked for, the table's others still bear witness.
    spare = spare_columns(reading, outputs.values()) if len(outputs) == 1 else {}
    table = np.column_stack([own, *(v for k, v in spare.items() if could_be_output(reading, k))])
    alike = usable & (low == high) & ((table == low[:, None]).sum(axis=1) > 1)
    alike &= np.isin(low, list(filter(_is_code, np.unique(low[alike]).tolist())))
    if not alike.any():
        return Fillers({}, np.array([], dtype=int))
    results = usable & ~alike
    alike &= [word.lower() not in VOUCHED_FOR for word in reading.statuses()]
    failed, unclear, x = {}, np.zeros_like(alike), reading.embedded_inputs()
    for filler in np.unique(low[alike]).tolist():
        rows = alike & (low == filler)
        columns = table[results][:, (table[rows] == filler).any(axis=0)].T
        if _is_plain(filler, columns, x[rows], x[results]):
            for row in np.flatnonzero(rows).tolist():
                named = zip(outputs, own[row], strict=True)
                failed[row] = ", ".join(f"{k} = {v:.15g}" for k, v in named if v == filler)
        elif any(_distance(filler, each) > 1 for each in columns):
            unclear |= rows
    return Fillers(dict(sorted(failed.items())), np.flatnonzero(unclear))


def _is_code(value: float) -> bool:
    return value in SMALL_CODES or is_conventional(value)


def _is_plain(filler: float, columns: np.ndarray, x: np.ndarray, others: np.ndarray) -> bool:
    """Whether the rows that hold this number cannot be results.

    Args:
        columns: (k, n) the other rows' values of the outputs that hold it.
        x, others: The embedded points of the rows that hold it, and of the other rows.
    """
    sizes = np.abs(columns, where=columns != filler, out=np.zeros_like(columns))
    if abs(filler) > 1 and (np.nanmax(sizes, axis=1, initial=0) < abs(filler) / CAP_DISTANCE).any():
        return True
    distance = max((_distance(filler, each) for each in columns), default=0)
    if filler > 0:
        return distance > CAP_DISTANCE
    if filler == 0:
        return distance > 1 and not _form_a_region(x, others)
    # Widely spread stresses or masses are near to -1 by their range, but never negative.
    is_wrong_sign = any(_varies(each) and np.nanmin(each) > 0 for each in columns)
    return distance > 1 or (is_wrong_sign and not _lie_on_an_edge(x, others))


def _varies(values: np.ndarray) -> bool:
    return len(np.unique(values[np.isfinite(values)])) >= LEVELS


def _distance(filler: float, values: np.ndarray) -> float:
    """How far the filler is outside the values' range, in multiples of that."""
    if filler != 0:
        values = values[values != filler]  # Runs that have failed in this output alone.
    if not _varies(values):
        return 0.0
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return max(low - filler, filler - high, 0) / (high - low)


def _lie_on_an_edge(x: np.ndarray, others: np.ndarray) -> bool:
    """Whether all share an input's most extreme value, where a trend may end at the filler."""
    is_shared = (x == x[0]).all(axis=0)
    return bool((is_shared & ((x[0] < others.min(axis=0)) | (x[0] > others.max(axis=0)))).any())


def _form_a_region(x: np.ndarray, others: np.ndarray) -> bool:
    """Whether the inputs could explain these rows, as they do where nothing ignites or touches."""
    if len(x) > MOST_ZEROS * (len(x) + len(others)):
        return True
    if len(x) > 1 and ((x == x[0]).all(axis=0) & (others != x[0]).all(axis=0)).any():
        return True
    step = 1 + (len(x) + len(others)) // COMPARED_ROWS
    x, others = x[::step], others[::step]
    points = np.vstack([x, others])
    neighbours = KDTree(points).query(x, k=2)[1]
    share, chance = (neighbours < len(x)).all(axis=1).mean(), (len(x) - 1) / (len(points) - 1)
    # At a region's border some neighbours lie outside, so a quarter of the way to all will do.
    if share > chance + (1 - chance) / 4:
        return True
    return _are_separable(points, np.arange(len(points)) < len(x))


def _are_separable(points: np.ndarray, inside: np.ndarray) -> bool:
    """Whether a quadratic surface, such as a plane, a ball or a band, sets these rows apart."""
    linear = np.column_stack([points, np.ones(len(points))])
    first, second = np.triu_indices(linear.shape[1])
    # With a term for every second row, nearly any rows can be set apart (Cover's theorem).
    if 2 * len(first) > len(points):
        return True
    terms = np.where(inside, 1, -1)[:, None] * linear[:, first] * linear[:, second]
    surface = linprog(np.zeros(len(first)), terms, -np.ones(len(points)), bounds=(None, None))
    return bool(surface.status != INFEASIBLE)
