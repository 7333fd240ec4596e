"""Which allowed options and combinations a goal still lacks, and the runs that supply them."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from leadline.problem.observations import Observations
from leadline.strategies.combinations import Tally, combinations_of
from leadline.strategies.ledger import Ledger
from leadline.strategies.settings import Settings

if TYPE_CHECKING:
    from leadline.surrogates.gp import GaussianProcess

# So many points are tried for a combination, so one that is allowed in less of its box is missed.
SEARCHED = 1_024
# A run is the farthest from all others of so many. With more, it would mostly be on the boundary.
BEST_OF = 16
LISTED_BLOCK = 2**14
# A value stands out if, left out, it is missed by this many times the median miss, which is 2.7
# deviations of a normal error, and by this share of the output's spread.
OUTLYING, LEAST_OUTLYING = 4, 0.01
# With so many runs, a combination fills the neighbourhood by which the model's error is calibrated.
ENOUGH_RUNS = 16
# Runs this close, such as a suspect value and its test, predict each other and show nothing by it.
TWIN_DISTANCE = 0.02


class Coverage:
    """A combination is covered once it has given a value, always fails, or has no point left.

    If its values stand out, it differs from the others, but the model can only guess how, and
    tends to take it for a constant offset. So it is run again until one of them is predicted.
    """

    def __init__(self, settings: Settings, observations: Observations, ledger: Ledger) -> None:
        self._settings, self._observations, self._ledger = settings, observations, ledger
        self._combinations = combinations_of(observations.space)
        self._points: dict[int, np.ndarray] = {}
        self._stands_out = np.zeros(len(self._combinations), dtype=bool)

    def describe_missing(self, outputs: tuple[str, ...]) -> str:
        """What no claim on these outputs may cover yet, if anything. Pending runs do not count."""
        tallies = self._tallies(outputs)
        if (missing := self._missing(tallies)).any():
            least = max(each.sum() for each in self._combinations.by_group(missing))
            return (
                f"no run has given a value for {self._combinations.describe(missing)}, which no "
                f"model can make up for; at least {least} more must be run"
            )
        if (outlying := self._runnable(self._stands_out, tallies)).any():
            return (
                f"the results for {self._combinations.describe(outlying)} stand out, and more "
                "runs have to show how"
            )
        return ""

    def find_outlying(self, models: "dict[str, GaussianProcess]") -> None:
        """Find the combinations whose values all stand out for one of these outputs' models."""
        self._stands_out[:] = False
        combinations, x = self._combinations, self._observations.x
        numbers = combinations.at(x)
        is_rare = combinations.count(numbers) < ENOUGH_RUNS
        if not (models and is_rare[numbers].any()):
            return
        has_twin, rare = np.zeros(len(x), dtype=bool), is_rare[numbers].any(axis=1)
        embedded = self._observations.space.embed(x[rare])
        has_twin[rare] = KDTree(embedded).query(embedded, [2])[0][:, 0] < TWIN_DISTANCE
        for name, model in models.items():
            if model.transform.is_constant:
                continue
            misses = model.posterior.leave_one_out()[0].abs().numpy(force=True)
            modelled = model.transform.covers(self._observations.values(name))
            rows = np.flatnonzero(modelled)[: len(misses)]
            is_near = misses <= max(OUTLYING * np.median(misses), LEAST_OUTLYING)
            predicted = combinations.count(numbers[rows[is_near & ~has_twin[rows]]])
            self._stands_out |= is_rare & (combinations.count(numbers[rows]) > 0) & (predicted == 0)

    def propose(
        self,
        outputs: tuple[str, ...],
        is_promising: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """A new point with a missing combination that is not pending, as (1, d), or else (0, d)."""
        tallies = self._tallies(outputs)
        missing = self._missing(tallies) | self._runnable(self._stands_out, tallies)
        missing &= ~self._is_pending()
        numbers = rng.permutation(np.flatnonzero(missing)).tolist()
        sizes = np.repeat(self._combinations.sizes, self._combinations.sizes)
        # Second tries come last. A combination of a large group brings those of smaller ones along.
        for number in sorted(numbers, key=lambda k: (tallies[0].runs[k], -sizes[k])):
            if len(x := self._new_points_with(number)):
                x = self._most_telling(rng.permutation(x), tallies, missing)
                promising = is_promising(x)
                return self._farthest((x[promising] if promising.any() else x)[:BEST_OF])
        return self._observations.x[:0]

    def _tallies(self, outputs: tuple[str, ...]) -> list[Tally]:
        """None at all in a space without options, where this is asked for every point."""
        return [Tally(self._observations, name) for name in outputs if len(self._combinations)]

    def _missing(self, tallies: list[Tally]) -> np.ndarray:
        missing = np.zeros(len(self._combinations), dtype=bool)
        for each in tallies:
            missing |= each.is_unknown & ~each.always_fails
        return self._runnable(missing, tallies)

    def _runnable(self, wanted: np.ndarray, tallies: list[Tally]) -> np.ndarray:
        """Those of the marked combinations that are pending, or have an allowed point left."""
        if not (tallies and wanted.any()):
            return np.zeros_like(wanted)
        wanted = wanted & self._is_allowed
        for number in np.flatnonzero(wanted & (tallies[0].runs > 0) & ~self._is_pending()):
            wanted[number] = len(self._new_points_with(int(number))) > 0
        return wanted

    def _is_pending(self) -> np.ndarray:
        return self._combinations.count(self._combinations.at(self._ledger.pending)) > 0

    def _most_telling(self, x: np.ndarray, tallies: list[Tally], missing: np.ndarray) -> np.ndarray:
        """Those with the fewest combinations that have only failed, and then the most missing."""
        numbers = self._combinations.at(x)
        has_failed = np.any([each.is_unknown & (each.runs > 0) for each in tallies], axis=0)
        scores = missing[numbers].mean(axis=1) - has_failed[numbers].sum(axis=1)
        return x[scores == scores.max()]

    def _farthest(self, x: np.ndarray) -> np.ndarray:
        embed = self._observations.space.embed
        others = np.vstack([self._observations.x, self._ledger.pending])
        return x[[cdist(embed(x), embed(others)).min(axis=1).argmax()]]

    @functools.cached_property
    def _is_allowed(self) -> np.ndarray:
        combinations, listed = self._combinations, self._settings.allowed.listed
        if listed is not None:
            blocks = np.array_split(listed, 1 + len(listed) // LISTED_BLOCK)
            return np.any([combinations.count(combinations.at(each)) for each in blocks], axis=0)
        if not self._settings.space.constraint:
            return np.ones(len(combinations), dtype=bool)
        allowed = combinations.count(combinations.at(self._settings.reference)) > 0
        for number in np.flatnonzero(~allowed):
            allowed[number] = len(self._points_with(int(number))) > 0
        return allowed

    def _new_points_with(self, number: int) -> np.ndarray:
        x = self._points_with(number)
        return x[self._ledger.is_new(x)]

    def _points_with(self, number: int) -> np.ndarray:
        """Some allowed points that have this combination, the same after a resume."""
        if number in self._points:
            return self._points[number]
        settings, (columns, unit) = self._settings, self._combinations.coordinates(number)
        rng, listed = np.random.default_rng([settings.seed, 7, number]), settings.allowed.listed
        known = settings.reference if listed is None else listed
        x = known[np.isclose(known[:, columns], unit).all(axis=1)]
        if listed is None:
            # Other options' allowed points are the best guess under a tight constraint.
            guesses = np.vstack([known[: SEARCHED // 2], rng.random((SEARCHED // 2, x.shape[1]))])
            guesses[:, columns] = unit
            guesses = settings.space.snap(guesses)
            x = np.vstack([x, guesses[settings.allowed.contains(guesses)]])
        self._points[number] = rng.permutation(x)[: SEARCHED // 4].copy()
        return self._points[number]
