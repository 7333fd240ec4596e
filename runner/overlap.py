"""Which rows of a table a journal has already."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial import KDTree

from leadline.import_records import Import, import_number
from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Space
from leadline.problem.tables.sheets import IN_MEMORY
from leadline.strategies.ledger import keys_of

# A spreadsheet may save as few as six digits. This is a share of an input's range, or of a value.
SAVED_DIGITS = 1e-5

# For each row of a table, the result that the journal has of it.
Twins = list[Evaluation | None]


class Overlap:
    """Pairs a table's rows with the results held, one to one, so that repeated runs stay repeated.

    Args:
        outputs: Those that the table has a column for.
        imports: The journal's.

    Attributes:
        new: The positions of the rows to add.
        replaces: For those that correct or complete an imported row, its id.
        repeats: The positions of new rows whose point keeps a result that the table lacks.
        edits: As for `Import`.
        deleted: The imported rows that an edited table has lost.
        absent: Those that it lacks of another table, with which it shares some rows.
    """

    def __init__(
        self,
        space: Space,
        table: list[Evaluation],
        held: list[Evaluation],
        outputs: Iterable[str],
        imports: Sequence[Import],
    ) -> None:
        self._outputs, self._imports = set(outputs), imports
        self._lead = next((name for each in table for name in each.outputs), "")
        x, theirs = (space.encode([each.point for each in rows]) for rows in (table, held))
        keys, their_keys = keys_of(x), keys_of(theirs)
        self._unpaired: dict[bytes, list[Evaluation]] = defaultdict(list)
        for key, each in sorted(zip(their_keys, held, strict=True), key=lambda k: self._rank(k[1])):
            self._unpaired[key].append(each)
        twins = [self._pair(key, each) for key, each in zip(keys, table, strict=True)]
        rounded = [row for row, key in enumerate(keys) if key not in self._unpaired]
        for row, near in zip(rounded, nearest(x[rounded], theirs, SAVED_DIGITS), strict=True):
            if near is not None:
                keys[row] = their_keys[near]
                twins[row] = self._pair(keys[row], table[row])
        self.replaces = {
            row: twin.id
            for row, twin in enumerate(twins)
            if twin and twin.source and self._amends(table[row], twin)
        }
        self.new = [row for row, twin in enumerate(twins) if not twin or row in self.replaces]
        self.edits: int | None = None
        self.deleted: list[Evaluation] = []
        self.absent: list[Evaluation] = []
        self._find_edits(table[0].source, keys, twins)
        self.repeats = [
            row
            for row in self.new
            if row not in self.replaces
            and any(_contradict(table[row], each) for each in self._unpaired.get(keys[row], [])[:1])
        ]

    def _amends(self, row: Evaluation, twin: Evaluation) -> bool:
        """Whether the row has gained a value, or has had one erased in the twin's own table."""
        now, before = row.outputs.keys(), twin.outputs.keys()
        is_edit = row.source == twin.source and before <= self._outputs
        return now > before or (is_edit and now != before)

    def _rank(self, result: Evaluation) -> float:
        return result.outputs.get(self._lead, math.inf)

    def _pair(self, key: bytes, row: Evaluation) -> Evaluation | None:
        """Take the result at this point that agrees with the row. They are sorted by one output."""
        here, value = self._unpaired.get(key, []), self._rank(row)
        places: Iterable[int] = range(len(here))
        if value < math.inf and len(here) > 1:
            start, lacking = (
                bisect.bisect_left(here, k, key=self._rank) for k in (value, math.inf)
            )
            low = bisect.bisect_left(here, value - SAVED_DIGITS * abs(value), key=self._rank)
            high = bisect.bisect_right(here, value + SAVED_DIGITS * abs(value), key=self._rank)
            spans = range(start, high), range(start - 1, low - 1, -1), range(lacking, len(here))
            places = itertools.chain(*spans)
        return next((here.pop(k) for k in places if _agree(row, here[k])), None)

    def _find_edits(self, source: str | None, keys: list[bytes], twins: Twins) -> None:
        """Tell a table that was edited from a new batch of runs under the same name."""
        kept: dict[int, list[Evaluation]] = defaultdict(list)
        for twin in twins:
            if twin and twin.source:
                kept[self._table_of(twin)].append(twin)
        lost: dict[int, list[tuple[bytes, Evaluation]]] = defaultdict(list)
        for key, here in self._unpaired.items():
            for each in here:
                # A table without a result's outputs has nothing to say about it.
                if each.source and (not each.outputs or self._outputs & each.outputs.keys()):
                    lost[self._table_of(each)].append((key, each))
        gone: dict[bytes, list[Evaluation]] = defaultdict(list)
        for table, rows in sorted(kept.items(), key=lambda each: len(each[1])):
            is_most = len(rows) > len(lost[table])
            if rows[0].source == source and (is_most or _is_cut_down(table, rows, twins)):
                self.edits = table
                for key, each in lost[table]:
                    gone[key].append(each)
            else:
                self.absent += [each for _, each in lost[table]]
        for row in self.new:
            if not twins[row] and gone.get(keys[row]):
                self.replaces[row] = gone[keys[row]].pop().id
        self.deleted = [each for here in gone.values() for each in here]

    def _table_of(self, result: Evaluation) -> int:
        """The number of the first import of the table that it came from."""
        number = import_number(result)
        first = self._imports[number].edits
        return number if first is None else first


def _is_cut_down(table: int, kept: list[Evaluation], twins: Twins) -> bool:
    """Whether a file holds nothing but some rows of this table, however few.

    One that has only the latest rows left may have been emptied for them, and tables in memory all
    share a name.
    """
    has_first_rows = any(import_number(each) == table for each in kept)
    return len(kept) == len(twins) and has_first_rows and kept[0].source != IN_MEMORY


def nearest(x: np.ndarray, among: np.ndarray, within: float) -> Sequence[int | None]:
    """For each point, the position of the nearest that is `within` this in every coordinate."""
    if not len(x) or not len(among):
        return [None] * len(x)
    distinct, places = np.unique(among, axis=0, return_index=True)
    found = KDTree(distinct).query(x, p=np.inf, distance_upper_bound=within)[1]
    return [int(places[k]) if k < len(distinct) else None for k in found]


def _contradict(one: Evaluation, other: Evaluation) -> bool:
    return bool(one.outputs.keys() & other.outputs.keys()) and not _agree(one, other)


def _agree(one: Evaluation, other: Evaluation) -> bool:
    shared = one.outputs.keys() & other.outputs.keys()
    if not shared:
        return not one.outputs and not other.outputs
    return all(math.isclose(one.outputs[k], other.outputs[k], rel_tol=SAVED_DIGITS) for k in shared)
