"""Evaluating an interpolant at many points.

The inputs are split into two halves, so that the interpolant is u(x)' C v(x), where u and v hold
the products of basis functions within a half. Those are formed once, one for each of the half's
subspaces. C falls into full blocks, of which each is multiplied as a matrix or, if few of its
functions cover any one point, read entry by entry.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leadline.surrogates.sparse.bases import Basis
from leadline.surrogates.sparse.subspaces import Layout, distinct_rows, groups_and_places

# Points are taken so many at a time that the working arrays, of this many numbers, stay in cache.
CHUNK_NUMBERS = 2**16
LEAST_CHUNK, MOST_CHUNK = 64, 4_096
# What reading one entry costs, and placing one, in the multiply-adds of a matrix product.
READ_COST, PLACE_COST = 30, 60


class Products(NamedTuple):
    """For each of a half's subspaces and each point: the function that covers it, and its value."""

    cell: np.ndarray
    value: np.ndarray


class Half:
    """The subspaces of some inputs. Each is a simpler one times a function of one more input."""

    def __init__(self, depths: np.ndarray, basis: Basis) -> None:
        self.depths, self.of_subspace = distinct_rows(depths)
        self.sizes = 1 << basis.bits(self.depths).sum(axis=1, dtype=np.intp)
        self._basis, self._top = basis, int(self.depths.max(initial=0))
        self._rounds = []
        if not self._top:
            return
        active, every = self.depths > 0, np.arange(len(self.depths))
        axis = depths.shape[1] - 1 - np.argmax(active[:, ::-1], axis=1)
        depth, simpler = self.depths[every, axis].astype(np.intp), self.depths.copy()
        simpler[every, axis] = 0
        parent = distinct_rows(np.vstack([self.depths, simpler]))[1][len(every) :]
        factor, bits, orders = depth * depths.shape[1] + axis, basis.bits(depth), active.sum(axis=1)
        for order in range(1, orders.max() + 1):
            rows = np.flatnonzero(orders == order)
            self._rounds.append((rows, parent[rows], factor[rows], bits[rows, None]))

    def products(self, x: np.ndarray, slope_along: int | None = None) -> Products:
        """At the columns of x, which has a row for each of this half's inputs."""
        count = x.shape[1]
        if len(x) == 1:
            return Products(*self._basis.table(x[0], self._top, slope_along is not None))
        cells, values = (a.reshape(-1, count) for a in self._basis.table(x.ravel(), self._top))
        if slope_along is not None:
            slopes = self._basis.table(x[slope_along], self._top, slope=True)[1]
            values[slope_along :: len(x)] = slopes
        shape = len(self.depths), count
        index, value = np.zeros(shape, np.intp), np.ones(shape)
        for rows, parent, factor, bits in self._rounds:
            value[rows] = value[parent] * values[factor]
            if bits.any():
                index[rows] = (index[parent] << bits) + cells[factor]
        if slope_along is not None:
            value[self.depths[:, slope_along] == 0] = 0
        return Products(index, value)


class Side:
    """The rows or the columns of a block: some subspaces of one half, laid end to end."""

    def __init__(self, half: Half, members: np.ndarray) -> None:
        self.sizes = half.sizes[members]
        self.member, self.place = groups_and_places(self.sizes)
        self._offsets = (np.cumsum(self.sizes) - self.sizes)[:, None]
        self.is_dense = len(self.place) == len(members)
        is_run = members[-1] - members[0] == len(members) - 1
        self._members = slice(members[0], members[-1] + 1) if is_run else members

    def positions(self, products: Products) -> np.ndarray:
        return products.cell[self._members] + self._offsets

    def values(self, products: Products) -> np.ndarray:
        return products.value[self._members]

    def flat_positions(self, products: Products) -> np.ndarray:
        """Into an array with a row for each function and a column for each point."""
        count = products.cell.shape[1]
        return self.positions(products) * count + np.arange(count)


class Block:
    """The subspaces of the first half that go with the same ones of the second."""

    def __init__(self, rows: Side, columns: Side, coefficients: np.ndarray) -> None:
        self._rows, self._columns, self._coefficients = rows, columns, coefficients
        placed = sum(0 if side.is_dense else len(side.sizes) for side in (rows, columns))
        read = len(rows.sizes) * len(columns.sizes)
        by_product = coefficients.size + PLACE_COST * placed + 10 * sum(coefficients.shape)
        self.evaluate = self._multiply if by_product < READ_COST * read else self._read

    def _multiply(self, first: Products, second: Products) -> np.ndarray:
        rows, columns = self._rows, self._columns
        functions = values = rows.values(first)
        if not rows.is_dense:
            functions = np.zeros((len(rows.place), values.shape[1]))
            functions.ravel()[rows.flat_positions(first)] = values
        sums = self._coefficients.T @ functions
        if not columns.is_dense:
            sums = sums.take(columns.flat_positions(second), mode="wrap")
        return np.einsum("kp,kp->p", sums, columns.values(second))

    def _read(self, first: Products, second: Products) -> np.ndarray:
        rows = self._rows.positions(first) * self._coefficients.shape[1]
        columns = self._columns.positions(second)
        sides = (rows, self._rows.values(first)), (columns, self._columns.values(second))
        (few, few_values), (many, many_values) = sorted(sides, key=lambda side: len(side[0]))
        sums = np.empty(few.shape)
        for start, out in zip(few, sums, strict=True):
            # "wrap" spares the check of bounds, which these positions never leave.
            entries = self._coefficients.take(many + start, mode="wrap")
            np.einsum("kp,kp->p", entries, many_values, out=out)
        return np.einsum("kp,kp->p", sums, few_values)


class Evaluator:
    """The interpolant with these surpluses, arranged for speed."""

    def __init__(self, layout: Layout, surpluses: np.ndarray) -> None:
        self._split = split = layout.depths.shape[1] // 2
        first = self._first = Half(layout.depths[:, :split], layout.basis)
        second = self._second = Half(layout.depths[:, split:], layout.basis)
        order = np.argsort(first.of_subspace * len(second.depths) + second.of_subspace)
        partners = second.of_subspace[order]
        bounds = np.append(0, np.cumsum(np.bincount(first.of_subspace)))
        groups: dict[bytes, list[int]] = {}
        for row in range(len(first.depths)):
            groups.setdefault(partners[bounds[row] : bounds[row + 1]].tobytes(), []).append(row)
        self._blocks = []
        for key, members in groups.items():
            rows = Side(first, np.array(members))
            columns = Side(second, np.frombuffer(key, np.intp))
            subspace = order[bounds[members][rows.member, None] + columns.member]
            place = rows.place[:, None] * columns.sizes[columns.member] + columns.place
            self._blocks.append(Block(rows, columns, surpluses[layout.offsets[subspace] + place]))
        width = len(first.depths) + len(second.depths)
        self._chunk = int(np.clip(CHUNK_NUMBERS // width, LEAST_CHUNK, MOST_CHUNK))

    def values(self, x: np.ndarray) -> np.ndarray:
        result = np.empty(len(x))
        for rows, head, tail in self._chunks(x):
            result[rows] = self._sum(self._first.products(head), self._second.products(tail))
        return result

    def gradients(self, x: np.ndarray) -> np.ndarray:
        result = np.empty(x.shape)
        for rows, head, tail in self._chunks(x):
            first, second = self._first.products(head), self._second.products(tail)
            for axis in range(len(head)):
                result[rows, axis] = self._sum(self._first.products(head, axis), second)
            for axis in range(len(tail)):
                slopes = self._second.products(tail, axis)
                result[rows, self._split + axis] = self._sum(first, slopes)
        return result

    def _chunks(self, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        # Until glibc has seen a block this large freed, it returns each chunk's working arrays to
        # the system, and the page faults take three times as long as the arithmetic.
        np.empty(32 * CHUNK_NUMBERS)
        for start in range(0, len(x), self._chunk):
            rows = slice(start, start + self._chunk)
            columns = np.ascontiguousarray(x[rows].T)
            yield rows, columns[: self._split], columns[self._split :]

    def _sum(self, first: Products, second: Products) -> np.ndarray | int:
        return sum(block.evaluate(first, second) for block in self._blocks)
