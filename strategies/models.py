"""The planner's models, and the schedule on which they are refitted. Torch loads on first use."""

import contextlib
import math
import traceback
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leadline.problem.observations import Observations
from leadline.surrogates.snapshot import Snapshot

if TYPE_CHECKING:
    from leadline.surrogates.surrogate import Surrogate

REFIT_GROWTH = 1.12
# After a result that contradicts the model, this much growth is enough.
URGENT_REFIT_GROWTH = 1.02
# Proposals wait once the data has grown by this factor beyond the last fit.
STALE_GROWTH = 1.5


@dataclass(frozen=True)
class Fit:
    """The answer to a `FitRequest`: a snapshot, or why there is none."""

    count: int
    snapshot: Snapshot | None = None
    failure: str = ""


@dataclass(frozen=True)
class FitRequest:
    """A fit to be run in this process or another."""

    observations: Observations
    names: tuple[str, ...]
    previous: Snapshot | None

    def run(self) -> Fit:
        from leadline.surrogates.surrogate import fit_snapshot

        count = len(self.observations)
        try:
            return Fit(count, fit_snapshot(self.observations, self.names, self.previous))
        except Exception:
            return Fit(count, failure=traceback.format_exc())


class Models:
    """The latest snapshot, conditioned on all results.

    Args:
        needs_gp: Whether outputs are modelled all along, or only failures until the final fit.
        least_count: The number of results for which the first fit waits.
    """

    def __init__(self, observations: Observations, needs_gp: bool, least_count: int) -> None:
        self.observations, self.needs_gp, self.least_count = observations, needs_gp, least_count
        self.snapshot: Snapshot | None = None
        self._surrogate: Surrogate | None = None
        self._failed_at = 0

    def adopt(self, fit: Fit) -> None:
        """Switch to a new snapshot. After a failed fit, the last good one serves."""
        if fit.snapshot is None:
            self._failed_at = fit.count
        else:
            self.snapshot, self._surrogate = fit.snapshot, None

    def surrogate(self) -> "Surrogate | None":
        if self.snapshot is None:
            return None
        from leadline.surrogates.surrogate import Surrogate

        self._surrogate = self._surrogate or Surrogate(self.snapshot, self.observations)
        self._surrogate.update()
        return self._surrogate

    def numerics(self) -> contextlib.AbstractContextManager[None]:
        """The context in which to work with the models."""
        if self.snapshot is None:
            return contextlib.nullcontext()
        from leadline.surrogates.optimise import numerics

        return numerics(len(self.observations))

    def request(self, final: bool = False) -> FitRequest | None:
        """The fit that is due, if any. The `final` one models every output, from any data."""
        names = self.observations.names if self.needs_gp or final else ()
        count = len(self.observations)
        if not self._wanted(final) or count < REFIT_GROWTH * self._failed_at:
            return None
        due = (
            self.snapshot is None
            or count >= max(REFIT_GROWTH * self.snapshot.count, self.snapshot.count + 2)
            or not self.snapshot.covers(self.observations, names)
            or (count >= URGENT_REFIT_GROWTH * self.snapshot.count and self._contradicted())
        )
        return FitRequest(self.observations, names, self.snapshot) if due else None

    def is_stale(self, slack: int) -> bool:
        """Whether results have outrun the fits by more than the stated share, plus `slack`."""
        fitted = max(self.snapshot.count if self.snapshot else 0, self._failed_at, self.least_count)
        return self._wanted() and len(self.observations) > math.ceil(STALE_GROWTH * fitted) + slack

    def _wanted(self, final: bool = False) -> bool:
        observations = self.observations
        if observations.failures == len(observations):
            return False
        needed = self.needs_gp or observations.failures > 0
        return final or (needed and len(observations) >= self.least_count)

    def _contradicted(self) -> bool:
        surrogate = self.surrogate() if self.needs_gp else None
        return surrogate is not None and any(gp.contradicted for gp in surrogate.outputs.values())
