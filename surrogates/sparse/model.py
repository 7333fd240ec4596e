"""A sparse grid as the surrogate of a campaign."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from leadline.problem.observations import Observations
from leadline.surrogates.regressors import FOLDS, GRID_SURROGATES, Trained
from leadline.surrogates.sparse.bases import Basis, Polynomial
from leadline.surrogates.sparse.contributions import norms, spread_of
from leadline.surrogates.sparse.evaluation import Evaluator
from leadline.surrogates.sparse.fingerprints import fingerprints, have_none_above
from leadline.surrogates.sparse.gaps import Completion
from leadline.surrogates.sparse.grid import SparseGrid
from leadline.surrogates.sparse.margin import DOUBT, Outline, margin_of
from leadline.surrogates.sparse.placement import place
from leadline.surrogates.sparse.subspaces import Layout, basis_of

# The part of the squared error that `deviation` spreads evenly, as the surpluses cannot place it.
EVEN_SHARE = 0.5
TELLING_CHECKS = 8
# For `oversight`, the last quarter of the depths is compared at this many points.
OUTER_PART, PROBES, MOST_OVERSIGHT = 4, 2_047, 3


def check_points(dimensions: int, seed: int, count: int) -> np.ndarray:
    """(count, d) where a campaign tests its grid: the start of its seed's Sobol sequence."""
    return qmc.Sobol(dimensions, rng=seed).random_base2(count.bit_length())[:count]


class GridModel(Trained):
    """The sparse grid through the results of one output. It answers as a `GaussianProcess` does.

    It is a function of the observations and the campaign's seed alone, in whatever order they came,
    so nothing of it is stored. Grid points without a value get the smoothest one. Results off the
    grid never enter it, and those at `check_points` measure its error. All x are unit coordinates.
    `Training(as_surrogate("sparse-grid"), seed).run(observations, name)` builds one.

    Args:
        grids: The pairs of kind and basis from which to take the one that fits the points best.

    Attributes:
        grid: The interpolant, with its gradients, integral, Sobol indices and reductions.
        y: The output's finite values.
        count: The number of results that it was built from.
        checks: The rows of the observations that test it. `misses` has its errors there.
        measured: (s,) what each of the grid's subspaces adds, over `spread`, or NaN if unknown.
        spread: The standard deviation of the values.
    """

    def __init__(
        self,
        observations: Observations,
        name: str,
        seed: int = 0,
        grids: Sequence[tuple[str, str]] = GRID_SURROGATES["sparse-grid"].grids,
    ) -> None:
        values = observations.values(name)
        given = np.flatnonzero(np.isfinite(values))
        self._x, self.y, self.count = observations.x[given], values[given], len(values)
        placed = {each: place(self._x, observations.space, basis_of(*each)) for each in grids}
        best = max(placed, key=lambda each: _fit_of(*placed[each]))
        layout, self._places = placed[best]
        on_grid = self._places >= 0
        # Until the grid has a value, the mean of the others is all there is to say.
        self._centre = float(np.median(self.y[on_grid] if on_grid.any() else self.y))
        self.spread = spread_of(self.y)
        self._standard = (self.y - self._centre) / self.spread
        counts = np.bincount(self._places[on_grid], minlength=len(layout))
        sums = np.bincount(self._places[on_grid], self._standard[on_grid], len(layout))
        self._completion = Completion(layout, sums / np.where(counts, counts, np.nan))
        self.measured = self._completion.measured
        self.grid = SparseGrid.from_subspaces(layout.depths, *best)
        self.grid.fit(self._centre + self.spread * self._completion.values)
        off = np.flatnonzero(~on_grid)
        off = off[_is_check(self._x[off], seed)]
        self.checks, self._check_x = given[off], self._x[off]
        self.misses = self.predict(self._check_x) - self.y[off]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.grid.predict(x)

    def gradient(self, x: np.ndarray) -> np.ndarray:
        return self.grid.gradient(x)

    @property
    def error(self) -> float:
        """The RMSE in the output's units, by the checks or the surpluses, whichever is more."""
        return max(self.checked_error * self.oversight, self.surplus_error)

    @functools.cached_property
    def surplus_error(self) -> float:
        """What the finest subspaces added, or what the next are expected to, whichever is more.

        It sees narrow features that the grid has touched, and the check points may all miss.
        """
        depths = self.grid.layout.depths
        is_finest = have_none_above(depths, depths[self._lacking == 0])
        if is_finest[0]:
            return self.spread
        finest = np.linalg.norm(np.nan_to_num(self.measured[is_finest]))
        return self.spread * float(max(finest, np.linalg.norm(self._omitted[1])))

    @property
    def checked_error(self) -> float:
        """The RMSE at the check points, or 0 without any."""
        scaled = np.linalg.norm(self.misses / self.spread) / max(len(self.misses), 1) ** 0.5
        return self.spread * float(scaled)

    @functools.cached_property
    def oversight(self) -> float:
        """The factor by which the check points understate what the finest subspaces added.

        The error lies in the same places, so they are taken to understate that as much.
        """
        layout = self.grid.layout
        depths, finer = layout.depths, layout.depths + layout.depths // OUTER_PART
        is_outer = have_none_above(depths, depths) | ~np.isin(
            fingerprints(finer), fingerprints(depths)
        )
        outer = Evaluator(layout, self._completion.surpluses * is_outer[layout.subspace])
        seen = np.mean(outer.values(self._check_x) ** 2) if len(self.checks) else 0
        if not seen:
            return 1.0
        whole = np.mean(outer.values(check_points(self.grid.dimensions, 0, PROBES)) ** 2)
        return float(np.clip(np.sqrt(whole / seen), 1, MOST_OVERSIGHT))

    def deviation(self, x: np.ndarray) -> np.ndarray:
        """`error`, as a root mean square over the cube, and larger where the grid is coarse."""
        return self.error * np.sqrt(EVEN_SHARE + (1 - EVEN_SHARE) * self._shape.values(x))

    def leave_one_out(self) -> np.ndarray:
        """For each of `y`, the prediction that it had no direct part in.

        A grid point gets the value that it would as a gap, with the sizes of the subspaces held.
        """
        on_grid, predicted = self._places >= 0, np.empty(len(self.y))
        predicted[~on_grid] = self.predict(self._x[~on_grid])
        left_out = self.grid.values - self.spread * self._completion.left_out_misses()
        predicted[on_grid] = left_out[self._places[on_grid]]
        return predicted

    def held_out(self, folds: int = FOLDS) -> np.ndarray:
        return self.leave_one_out()

    @functools.cached_property
    def _lacking(self) -> np.ndarray:
        """(s,) the share of each subspace's points that are yet to come."""
        layout = self.grid.layout
        unknown = np.add.reduceat(~self._completion.counted, layout.offsets, dtype=float)
        # Where the grid has gone on without them, they have failed, and no error is counted there.
        return unknown / layout.sizes * have_none_above(layout.depths, layout.depths)

    @functools.cached_property
    def _omitted(self) -> tuple[np.ndarray, np.ndarray]:
        """The subspaces of the grid and its margin, and what each would add if it were whole."""
        layout = self.grid.layout
        margin = margin_of(layout.depths, layout.basis)
        depths = np.vstack([layout.depths, margin])
        lacking = np.append(self._lacking, [1] * len(margin))
        # Check points would show it if surpluses had vanished by chance.
        doubt = DOUBT if len(self.checks) < TELLING_CHECKS else 0
        return depths, Outline(depths).forecast(self.measured, doubt)[1] * np.sqrt(lacking)

    @functools.cached_property
    def _shape(self) -> Evaluator:
        """The square of what is omitted, with a mean of 1."""
        (depths, sizes), basis = self._omitted, self.grid.layout.basis
        shares = (sizes / (np.linalg.norm(sizes) or 1)) ** 2
        layout = Layout(depths, Squares(basis.opening, basis))
        return Evaluator(layout, shares / norms(depths, basis) ** 2)


@dataclass(frozen=True)
class Squares(Polynomial):
    """One function for each depth: the sum of the squares of those that another basis has."""

    of: Basis

    def table(self, x: np.ndarray, top: int, slope: bool = False) -> tuple[np.ndarray, np.ndarray]:
        cells, values = self.of.table(x, top)
        return 0 * cells, values**2


def _fit_of(layout: Layout, places: np.ndarray) -> tuple[int, int]:
    """More points on the grid are better, and then fewer gaps."""
    return int((places >= 0).sum()), -len(layout)


def _is_check(x: np.ndarray, seed: int) -> np.ndarray:
    if not len(x):
        return np.zeros(0, dtype=bool)
    # A campaign passes over some, such as those that were withdrawn or are expected to fail.
    sequence = check_points(x.shape[1], seed, 8 * len(x) + 256)
    tolerance = min(1e-6, 1e-3 / len(sequence))
    return KDTree(sequence).query(x, p=np.inf, distance_upper_bound=tolerance)[0] < np.inf
