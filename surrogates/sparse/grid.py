"""The sparse grid and its interpolant."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from leadline.problem.errors import InputError, LeadlineError, whole_number
from leadline.surrogates.sparse import transforms
from leadline.surrogates.sparse.components import Components
from leadline.surrogates.sparse.contributions import contributions, spread_of
from leadline.surrogates.sparse.evaluation import Evaluator
from leadline.surrogates.sparse.refinement import Refinement
from leadline.surrogates.sparse.subspaces import (
    Layout,
    basis_of,
    count_points,
    distinct_rows,
    refuse_too_large,
    regular_depths,
)


class SparseGrid:
    """Interpolation on the unit cube: `grid.fit(f(grid.points)).predict(x)`.

    A grid that is too large is refused from `SparseGrid.count`, before it is built. Where a method
    takes an `anchor`, None means the classical decomposition, which averages over inputs, and a
    number or a point the anchored one, which fixes them there. Inputs are numbered from 0.

    Args:
        kind: "boundary" starts from all 2^d corners. "anova" starts from the corner at 0, and
            terms in k inputs appear at level k - 1. "centred" starts from the centre, and they
            appear at level k.
        basis: "linear" (hats), "cubic" (piecewise, on the same points), or "polynomial" (global,
            on Leja points, with one more degree at each level).
    """

    count = staticmethod(count_points)

    def __init__(
        self, dimensions: int, level: int, kind: str = "boundary", basis: str = "linear"
    ) -> None:
        self._start(regular_depths(dimensions, level, kind, basis), kind, basis)

    @classmethod
    def from_subspaces(cls, depths: Any, kind: str = "boundary", basis: str = "linear") -> Self:
        """The grid with these `subspaces`, whose points come in the same order."""
        line, given = basis_of(kind, basis), _numbers("subspaces", depths)
        whole = np.clip(np.rint(given), 0, line.deepest).astype(np.int16)
        if given.ndim != 2 or not len(given) or not np.array_equal(given, whole):
            raise InputError(f"subspaces must be rows of whole numbers from 0 to {line.deepest}.")
        row, axis = np.nonzero(whole)
        below = whole[row]
        below[np.arange(len(row)), axis] -= 1
        counts = {len(distinct_rows(each)[0]) for each in (whole, np.vstack([whole, below]))}
        if counts != {len(whole)}:
            raise InputError("subspaces must hold each row once, and with it all rows below it.")
        refuse_too_large(line.sizes(whole).sum(), whole.shape[1])
        return cls.__new__(cls)._start(whole, kind, basis)

    @classmethod
    def adaptive(
        cls,
        function: Callable[[np.ndarray], Any],
        dimensions: int,
        budget: int,
        kind: str = "centred",
        basis: str = "polynomial",
    ) -> Self:
        """A fitted grid of at most `budget` points, finest where the surpluses are largest.

        `function` is called again and again, with the (m, d) points that are new.
        """
        grid = cls.from_subspaces(regular_depths(dimensions, 0, "centred", basis), kind, basis)
        refuse_too_large(whole_number("budget", budget), dimensions)
        refinement = Refinement(grid.subspaces, grid.layout.basis)
        values, points = np.empty(0), grid.points
        while len(points):
            values = np.append(values, _numbers("The function's values", function(points)))
            grid = cls.__new__(cls)._start(refinement.depths, kind, basis).fit(values)
            scaled = grid.surpluses / spread_of(values)
            refinement.learn(refinement.depths, contributions(grid.layout, scaled))
            points = refinement.grow(budget - len(grid))
        return grid

    def _start(self, depths: np.ndarray, kind: str, basis: str) -> Self:
        self.dimensions, self.kind, self.basis = depths.shape[1], kind, basis
        self.layout = Layout(depths, basis_of(kind, basis))
        self._surpluses: np.ndarray | None = None
        return self

    def __len__(self) -> int:
        return len(self.layout)

    def __repr__(self) -> str:
        return (
            f"<SparseGrid: {len(self):,} points in {self.dimensions} dimensions, "
            f"{self.kind}, {self.basis}>"
        )

    @property
    def points(self) -> np.ndarray:
        """(n, d) where the function is needed."""
        return self.layout.points

    @property
    def subspaces(self) -> np.ndarray:
        """(s, d) the depth of each subspace along each input: 0 if constant, else its level + 1."""
        return self.layout.depths.copy()

    @property
    def surpluses(self) -> np.ndarray:
        """(n,) the coefficient of each point's basis function."""
        if self._surpluses is None:
            raise LeadlineError("The grid has no values yet. Call grid.fit(f(grid.points)) first.")
        return self._surpluses

    @property
    def values(self) -> np.ndarray:
        """(n,) the interpolant at `points`. With `subspaces`, `kind` and `basis`, all its state."""
        return transforms.dehierarchise(self.layout, self.surpluses)

    @functools.cached_property
    def weights(self) -> np.ndarray:
        """(n,) the quadrature weights of `points`. Some are negative."""
        layout, integrals = self.layout, transforms.integrals(self.layout)
        return transforms.hierarchise_transposed(layout.basis, layout.steps(True), integrals)

    def fit(self, values: Any) -> Self:
        """Interpolate one finite value for each of `points`."""
        values = _numbers("values", values)
        if values.shape not in ((len(self),), (len(self), 1)):
            raise InputError(
                f"fit needs one value for each of the {len(self):,} points, "
                f"not the shape {values.shape}."
            )
        layout = self.layout
        return self._adopt(transforms.hierarchise(layout.basis, layout.steps(), values.ravel()))

    def predict(self, x: Any) -> np.ndarray:
        """(m,) the interpolant at the (m, d) points x, which must lie in the unit cube."""
        return self._evaluator.values(self._in_cube("x", x))

    def gradient(self, x: Any) -> np.ndarray:
        """(m, d) its exact gradient. On a kink, that of one side."""
        return self._evaluator.gradients(self._in_cube("x", x))

    def integral(self) -> float:
        """Its integral over the unit cube, which is its mean."""
        return float(transforms.integrals(self.layout) @ self.surpluses)

    def prewavelet_coefficients(self) -> np.ndarray:
        """(n,) the same interpolant in the prewavelet basis, whose levels are orthogonal."""
        if self.basis != "linear" or self.kind == "centred":
            raise LeadlineError("Prewavelets need basis='linear', and kind 'boundary' or 'anova'.")
        return transforms.prewavelet_coefficients(self.layout, self.surpluses)

    def components(self, anchor: Any = None) -> Components:
        """The exact variance of each term, and from those the Sobol indices."""
        energies = transforms.subspace_energies(self.layout, self.surpluses, self._anchor(anchor))
        active, component = distinct_rows(self.layout.depths > 0)
        constant = self.integral() if anchor is None else self.predict([self._anchor(anchor)])[0]
        return Components(float(constant), active[1:], np.bincount(component, energies)[1:])

    def truncate(
        self,
        order: int | None = None,
        *,
        without: Iterable[Iterable[int]] = (),
        anchor: Any = None,
    ) -> Self:
        """A new grid of the same inputs, with fewer terms.

        Args:
            order: Drop the terms in more inputs than this.
            without: Drop these terms too, each given by its inputs, as in [(0, 2), (3,)].
        """
        active = self.layout.depths > 0
        most = self.dimensions if order is None else whole_number("order", order, least=0)
        needed = kept = active.sum(axis=1) <= most
        for inputs in without:
            kept = kept & (active != self._mask(inputs)).any(axis=1)
        at = dict(enumerate(self._anchor(anchor)))
        terms = transforms.shift_to_anchor(self.layout, self.surpluses, at)
        terms *= kept[self.layout.subspace]
        surpluses = transforms.shift_to_anchor(self.layout, terms, at, sign=-1)
        return self._part(needed, slice(None), surpluses)

    def restrict(self, inputs: Iterable[int], anchor: Any = None) -> Self:
        """A new grid of these inputs alone, in this order. Terms with any other are dropped."""
        inputs = list(inputs) if isinstance(inputs, Iterable) else inputs
        removed, at = ~self._mask(inputs), self._anchor(anchor)
        gone = {axis: at[axis] for axis in np.flatnonzero(removed).tolist()}
        surpluses = transforms.shift_to_anchor(self.layout, self.surpluses, gone)
        part = self._part(self.layout.depths[:, removed].sum(axis=1) == 0, ~removed, surpluses)
        if inputs == sorted(inputs):
            return part
        axes = np.argsort(np.argsort(inputs))
        turned = type(self).from_subspaces(part.subspaces[:, axes], self.kind, self.basis)
        surpluses = np.empty(len(part))
        surpluses[np.lexsort(turned.layout.nodes)] = part.surpluses[
            np.lexsort(part.layout.nodes[axes])
        ]
        return turned._adopt(surpluses)

    def _part(self, subspaces: np.ndarray, axes: Any, surpluses: np.ndarray) -> Self:
        part = type(self).__new__(type(self))
        part._start(self.layout.depths[subspaces][:, axes], self.kind, self.basis)
        return part._adopt(surpluses[subspaces[self.layout.subspace]])

    def _adopt(self, surpluses: np.ndarray) -> Self:
        surpluses.flags.writeable = False
        self._surpluses = surpluses
        vars(self).pop("_evaluator", None)
        return self

    @functools.cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.layout, self.surpluses)

    def _mask(self, inputs: Iterable[int]) -> np.ndarray:
        if not isinstance(inputs, Iterable):
            raise InputError(f"Give the inputs' numbers as a list, such as [0, 2], not {inputs!r}.")
        axes = [whole_number("An input's number", each, 0, self.dimensions - 1) for each in inputs]
        if len(set(axes)) < len(axes):
            raise InputError(f"{axes} names an input twice.")
        return np.isin(np.arange(self.dimensions), axes)

    def _anchor(self, anchor: Any) -> list[float | None]:
        if anchor is None:
            return [None] * self.dimensions
        point = [anchor] * self.dimensions if np.ndim(anchor) == 0 else anchor
        return self._in_cube("anchor", [point])[0].tolist()

    def _in_cube(self, name: str, x: Any) -> np.ndarray:
        x = _numbers(name, x)
        if x.ndim == 1 and self.dimensions in (1, len(x)):
            x = x.reshape(-1, self.dimensions)
        if x.ndim != 2 or x.shape[1] != self.dimensions:
            raise InputError(
                f"{name} must have {self.dimensions} coordinates to a point, "
                f"but has the shape {x.shape}."
            )
        low, high = x.min(initial=0), x.max(initial=1)
        if low < -1e-9 or high > 1 + 1e-9:
            raise InputError(
                f"{name} reaches {low if low < -1e-9 else high:g}, outside the unit cube, where "
                "the grid knows nothing. Scale the inputs to [0, 1], or clip them."
            )
        return x if (low, high) == (0, 1) else np.clip(x, 0, 1)


def _numbers(name: str, given: Any) -> np.ndarray:
    try:
        array = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers.") from None
    if bad := array.size - np.count_nonzero(np.isfinite(array)):
        raise InputError(f"{name} must be finite numbers, but {bad:,} of {array.size:,} are not.")
    return array
