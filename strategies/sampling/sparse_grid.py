"""The points of a sparse grid, fixed or refined as results arrive."""

from collections import Counter, deque

import numpy as np

from leadline.problem.errors import InputError
from leadline.problem.goals import Goal
from leadline.strategies.base import Situation, Strategy
from leadline.strategies.ledger import keys_of
from leadline.strategies.memo import Memo
from leadline.strategies.schedules import position
from leadline.surrogates.regressors import GRID_SURROGATES, GridSurrogate
from leadline.surrogates.sparse.contributions import resolution
from leadline.surrogates.sparse.fingerprints import fingerprints, looked_up
from leadline.surrogates.sparse.grid import SparseGrid
from leadline.surrogates.sparse.model import GridModel, check_points
from leadline.surrogates.sparse.placement import place
from leadline.surrogates.sparse.refinement import Refinement
from leadline.surrogates.sparse.subspaces import basis_of, count_points, refuse_too_large

# The surpluses are worked out anew when the results have grown by this factor.
RELEARN_GROWTH = 1.03
# Check points are this share of all points, and at most this multiple of their root.
CHECK_SHARE, CHECKS_PER_ROOT = 0.1, 3
# A goal is judged on this many at least, which brings their share up to the second figure.
LEAST_CHECKS, JUDGED_SHARE = 30, 0.25
# A fixed grid that has a goal is followed by this many.
FIXED_CHECKS = 100
# After so many grid points in a row that are expected to fail, a check point is run instead.
PATIENCE = 256
# A value of one input at which this many runs have failed, and none has worked, is given up.
HOPELESS = 3


class SparseGridSampler(Strategy):
    """Runs the points of a sparse grid, and a few off it that measure its error.

    It needs no initial design.

    Args:
        level: That of a fixed grid. By default, the grid grows where its surpluses are largest.
        kind, basis: As for `SparseGrid`.
    """

    exact_points = True

    def __init__(
        self, level: int | None = None, kind: str = "centred", basis: str = "polynomial"
    ) -> None:
        count_points(1, 0 if level is None else level, kind, basis)
        self.level, self.kind, self.basis = level, kind, basis
        self.adaptive = level is None
        self._progress: Memo[Progress] = Memo()

    @property
    def surrogate(self) -> GridSurrogate:
        """What models the results of this strategy."""
        return GRID_SURROGATES["linear-sparse-grid" if self.basis == "linear" else "sparse-grid"]

    def size(self, dimensions: int) -> float:
        """The number of points of a fixed grid, or infinity."""
        if self.level is None:
            return np.inf
        return count_points(dimensions, self.level, self.kind, self.basis)

    def refuse_too_large(self, dimensions: int, budget: int | None) -> None:
        if self.level is None:
            return
        count = self.size(dimensions)
        refuse_too_large(count, dimensions)
        if budget is not None and count > budget:
            raise InputError(
                f"The {self.kind} grid of level {self.level} has {count:,} points, more than the "
                f"budget of {budget:,}. Raise the budget, lower the level, or leave the level out "
                "for a grid that grows as far as the budget allows."
            )

    def propose(self, situation: Situation, count: int) -> np.ndarray:
        progress = self._progress.of(situation.observations, lambda: Progress(self, situation))
        return progress.propose(situation, count)


def checks_due(points: int, goal: Goal | None, failed: int) -> float:
    """How many of so many points should be check points, if so many of those have failed."""
    usual = min(CHECK_SHARE * points, CHECKS_PER_ROOT * points**0.5)
    return max(usual, min(JUDGED_SHARE * points, LEAST_CHECKS + failed)) if goal else usual


def describe_untested(checks: int) -> str:
    """Why so many check points are too few to judge a goal on, or nothing."""
    tested = f"the grid has been tested at {checks} of {LEAST_CHECKS} points"
    return tested if checks < LEAST_CHECKS else ""


def _scattered(count: int) -> np.ndarray:
    """Sort keys under which the first points of a subspace are a fair sample of it."""
    return np.arange(count) * (5**0.5 - 1) / 2 % 1


class Progress:
    """What the strategy keeps between proposals. All of it follows from the points used so far."""

    def __init__(self, strategy: SparseGridSampler, situation: Situation) -> None:
        space = self._space = situation.space
        strategy.refuse_too_large(len(space), situation.budget)  # Also within a combination.
        self._grid = strategy.kind, strategy.basis
        self._finished: dict[bytes, bool] = {}  # Whether each gave a value.
        self._offered: dict[bytes, np.ndarray] = {}
        self._queue: deque[tuple[bytes, np.ndarray]] = deque()
        self._sequence: list[tuple[bytes, np.ndarray]] = []
        self._read = self._learnt = self._checks = 0
        self._failures: Counter[tuple[int, float]] = Counter()
        self._worked: set[tuple[int, float]] = set()
        self._refinement = None
        if strategy.level is None:
            used = np.vstack([situation.observations.x, situation.pending])
            layout = place(used, space, basis_of(*self._grid))[0]
            self._refinement = Refinement(layout.depths, layout.basis)
        else:
            layout = SparseGrid(len(space), strategy.level, *self._grid).layout
        # Coarse points first, so that a campaign that is cut short has a whole, coarser grid.
        needs = resolution(layout.depths, layout.basis)[layout.subspace]
        self._queue += self._keyed(layout.points[np.lexsort([_scattered(len(needs)), needs])])

    def propose(self, situation: Situation, count: int) -> np.ndarray:
        self._take_in(situation)
        pending = set(keys_of(situation.pending))
        withdrawn = [key for key in self._offered if key not in pending]
        chosen = {}
        for key in withdrawn[:count]:
            point = self._offered.pop(key)
            if self._is_admissible(situation, point):
                chosen[key] = point
        passed_over = 0
        while len(chosen) < count:
            is_check = self._is_time_to_check(situation, len(chosen)) or passed_over >= PATIENCE
            if not (item := self._next_check(situation.seed) if is_check else self._next_on_grid()):
                break
            key, point = item
            if key in self._finished or key in pending or key in chosen:
                continue
            if is_check or not self._refinement or self._is_admissible(situation, point):
                chosen[key], passed_over = point, 0
            else:
                passed_over += 1
        self._offered |= chosen
        return np.array(list(chosen.values()))

    def _take_in(self, situation: Situation) -> None:
        observations = situation.observations
        x = observations.x[self._read :]
        rows = zip(keys_of(x), x.tolist(), observations.valid[self._read :], strict=True)
        for key, point, valid in rows:
            self._finished[key] = valid
            self._offered.pop(key, None)
            (self._worked if valid else self._failures).update(enumerate(point))
        self._read = len(observations)
        if self._refinement and situation.outputs and self._read >= RELEARN_GROWTH * self._learnt:
            self._learn(self._refinement, situation)
            self._learnt = self._read

    def _learn(self, refinement: Refinement, situation: Situation) -> None:
        """Each subspace counts for the output to which it adds most."""
        keys, error = fingerprints(refinement.depths), 0.0
        measured = np.full(len(keys), np.nan)
        for name in situation.outputs:
            model = GridModel(situation.observations, name, situation.seed, [self._grid])
            own = looked_up(keys, fingerprints(model.grid.subspaces), model.measured)
            measured = np.fmax(measured, own)
            error = max(error, model.checked_error / model.spread)
        refinement.learn(refinement.depths, measured, error)

    def _is_time_to_check(self, situation: Situation, chosen: int) -> bool:
        if self._refinement:
            early = self._sequence[: 4 * LEAST_CHECKS]
            failed = sum(not self._finished.get(key, True) for key, _ in early)
            due = checks_due(position(situation) + chosen, situation.goal, failed)
            return self._checks + 1 <= due
        return bool(situation.goal) and not self._queue and self._checks < FIXED_CHECKS

    def _next_check(self, seed: int) -> tuple[bytes, np.ndarray]:
        if self._checks == len(self._sequence):
            self._sequence = self._keyed(
                check_points(len(self._space), seed, 2 * self._checks + 64)
            )
        self._checks += 1
        return self._sequence[self._checks - 1]

    def _next_on_grid(self) -> tuple[bytes, np.ndarray] | None:
        if self._refinement and not self._queue:
            points = self._refinement.grow()
            self._queue += self._keyed(points[np.argsort(_scattered(len(points)))])
        return self._queue.popleft() if self._queue else None

    def _keyed(self, x: np.ndarray) -> list[tuple[bytes, np.ndarray]]:
        """The points, under the keys that their results will have."""
        return list(zip(keys_of(self._as_run(x)), x, strict=True))

    def _as_run(self, x: np.ndarray) -> np.ndarray:
        return self._space.encode(self._space.decode(x))

    def _is_admissible(self, situation: Situation, point: np.ndarray) -> bool:
        x = self._as_run(point[None])
        # Simulators often fail right on a bound, which is too thin for the classifier to find.
        untried = set(enumerate(x[0].tolist())) - self._worked
        if any(self._failures[each] >= HOPELESS for each in untried):
            return False
        return bool(situation.admissible(x)[0])
