"""A fixed set of points, and what the models say about each."""

import functools
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.distance import cdist

from leadline.problem.observations import Observations
from leadline.strategies.combinations import Tally
from leadline.strategies.failed_runs import has_failed
from leadline.strategies.ledger import Ledger, keys_of

if TYPE_CHECKING:
    from leadline.surrogates.outlook import Outlook
    from leadline.surrogates.surrogate import Chances, Surrogate

# A run is worth trying from this chance of success on, as a share of the best chance anywhere.
BOLD = 0.25
# While more than `FAILURE_ALLOWANCE` of recent runs have failed, it takes this much.
CAUTIOUS = 0.8
FAILURE_ALLOWANCE = 0.12
RECENT = 25


class Survey:
    """Candidate points, with views of them that are built on first use and then kept current.

    Attributes:
        candidates: (m, d) allowed points.
        weights: For as many of the first candidates, what share of the space each stands for.
        unused: (m,) true where a candidate is neither evaluated nor pending.
    """

    def __init__(
        self,
        candidates: np.ndarray,
        weights: np.ndarray,
        observations: Observations,
        ledger: Ledger,
        surrogate: "Surrogate | None",
        outputs: tuple[str, ...],
    ) -> None:
        self.candidates, self.weights, self.surrogate = candidates, weights, surrogate
        self.unused = ledger.is_new(candidates)
        self.observations, self._ledger, self._outputs = observations, ledger, outputs
        self._rows: dict[bytes, list[int]] = {}
        for row, key in enumerate(keys_of(candidates)):
            self._rows.setdefault(key, []).append(row)
        self._outlooks: dict[str, Outlook] = {}
        self._distance = np.full(len(candidates), np.inf)
        self._measured = 0

    def note(self, changes: list[bytes]) -> None:
        """Take note of points that were used or withdrawn."""
        for key in changes:
            if key in self._rows:
                self.unused[self._rows[key]] = key not in self._ledger

    def matches(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the candidates that are among the points `x`, and their rows in `x`."""
        pairs = [(row, k) for k, key in enumerate(keys_of(x)) for row in self._rows.get(key, ())]
        here, there = np.array(pairs, dtype=int).reshape(-1, 2).T
        return here, there

    @functools.cached_property
    def embedded(self) -> np.ndarray:
        """The candidates in the coordinates in which distances are measured."""
        return self.observations.space.embed(self.candidates)

    def outlooks(self, pending: bool = True) -> dict[str, "Outlook"]:
        """Each relevant output's GP at the candidates, given the results and the pending points."""
        from leadline.surrogates.outlook import Outlook

        models = self.surrogate.outputs if self.surrogate else {}
        supposed = self.observations.space.embed(self._ledger.pending) if pending else None
        for name in self._outputs:
            if name in models and name not in self._outlooks:
                self._outlooks[name] = Outlook(models[name], self.embedded)
        for outlook in self._outlooks.values():
            outlook.update(supposed)
        return self._outlooks

    def distance(self) -> np.ndarray:
        """(m,) the distance to the nearest evaluated or pending point."""
        self._distance = self._nearer(self._distance, self.observations.x[self._measured :])
        self._measured = len(self.observations)
        return self._nearer(self._distance, self._ledger.pending)

    def chance(self, output: str | None = None, least: float = BOLD) -> np.ndarray:
        """(m,) the probability of a value, or zero where it is too low to be worth a run."""
        chance = self._chance(output)
        return np.where(chance >= least * chance.max(), chance, 0)

    def weights_for(self, output: str, least: float = BOLD) -> np.ndarray:
        """`weights`, for an average over the part of the space in which this output exists."""
        weights = self.weights * self.chance(output, least)[: len(self.weights)]
        if has_failed(self.observations, output):
            # The classifier leaves such an option a small chance, and no run can lower its error.
            tally = Tally(self.observations, output)
            weights *= ~tally.always_fails_at(self.candidates[: len(weights)])
        if not weights.any():  # It may be likely only on the boundary, where no point has weight.
            weights = self.weights * self._chance(output)[: len(self.weights)]
        return weights / (weights.sum() or 1)

    def least_chance(self) -> float:
        """The probability of a valid run below which no point is tried just now.

        A few runs may probe the border of a failing region, which is how it gets resolved.
        """
        failed = 1 - self.observations.valid[-RECENT:].mean() if len(self.observations) else 0
        level = CAUTIOUS if failed > FAILURE_ALLOWANCE else BOLD
        return level * float(self._chance(None)[self.unused].max(initial=0))

    def usable(self) -> np.ndarray:
        """(m,) true where a candidate may be proposed."""
        return self.unused & (self._chance(None) >= self.least_chance())

    def best(self, scores: np.ndarray, again: np.ndarray | bool = False) -> np.ndarray:
        """The usable candidate with the highest score, as (1, d), or (0, d) if there is none.

        Those marked in `again` count as usable although they have been run.
        """
        rows = np.flatnonzero((self.usable() | again) & ~np.isnan(scores))
        return self.candidates[rows[[scores[rows].argmax()]] if len(rows) else rows]

    def _chance(self, output: str | None) -> np.ndarray:
        return self._chances.of(output) if self._chances else np.ones(len(self.candidates))

    @functools.cached_property
    def _chances(self) -> "Chances | None":
        if self.surrogate is None:
            return None
        from leadline.surrogates.surrogate import Chances

        return Chances(self.surrogate, self.candidates)

    def _nearer(self, distance: np.ndarray, x: np.ndarray) -> np.ndarray:
        for start in range(0, len(x), 512):
            others = self.observations.space.embed(x[start : start + 512])
            distance = np.minimum(distance, cdist(self.embedded, others).min(axis=1))
        return distance
