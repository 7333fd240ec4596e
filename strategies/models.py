"""The planner's models, and the schedule on which they are refitted. Torch loads on first use."""

import contextlib
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from leadline.problem.errors import LeadlineError
from leadline.problem.observations import Observations
from leadline.surrogates.regressors import Trained, Training
from leadline.surrogates.snapshot import Forecasts, Recipes, Snapshot

if TYPE_CHECKING:
    from leadline.strategies.settings import Settings
    from leadline.surrogates.surrogate import Surrogate

REFIT_GROWTH = 1.12
# After a result that contradicts the model, this much growth is enough.
URGENT_REFIT_GROWTH = 1.02
# Proposals wait once the data has grown by this factor beyond the last fit.
STALE_GROWTH = 2
# After so many failed fits in a row, more runs would be blind. A regressor gets more tries, up to
# some 50 results, since it may need a least number of them.
MOST_FAILED_FITS, MOST_FAILED_TRAININGS = 3, 15


@dataclass(frozen=True)
class Fit:
    """The answer to a `FitRequest`: a snapshot, or why there is none.

    Attributes:
        trained: Regressors, by key and then by output. They never reach the journal.
        outliers: By output, the rows that the others contradict, and what those predict there.
        remark: What the user should know of a fit that succeeded.
    """

    count: int
    snapshot: Snapshot | None = None
    failure: str = ""
    trained: dict[str, dict[str, Trained]] = field(default_factory=dict)
    outliers: dict[str, dict[int, float]] = field(default_factory=dict)
    remark: str = ""


@dataclass(frozen=True)
class FitRequest:
    """A fit to be run in this process or another. Without recipes, it has no GPs."""

    observations: Observations
    names: tuple[str, ...]
    previous: Snapshot | None
    recipes: Recipes | None
    forecasts: Mapping[str, Forecasts]
    trainings: Mapping[str, Training] = field(default_factory=dict)

    def run(self) -> Fit:
        from leadline.strategies.reduction.sources import with_ridges
        from leadline.surrogates.outliers import find_outliers
        from leadline.surrogates.surrogate import fit_snapshot

        observations, snapshot = self.observations, None
        try:
            snapshot = fit_snapshot(
                observations, self.names, self.previous, self.recipes, self.forecasts
            )
            if self.recipes:
                snapshot = with_ridges(snapshot, observations, self.recipes)
            outliers = find_outliers(observations, snapshot, self.previous)
            trained = {
                key: {name: training.run(observations, name) for name in self.names}
                for key, training in self.trainings.items()
            }
        except Exception:
            # A regressor that fails does not take the classifiers with it.
            return Fit(len(observations), snapshot, traceback.format_exc())
        return Fit(len(observations), snapshot, trained=trained, outliers=outliers)


class Models:
    """The latest snapshot, conditioned on all results, and the latest trained regressors.

    Attributes:
        needs_gp: Whether outputs are modelled all along, or only failures until the final fit.
        least_count: The number of results for which the first fit waits.
    """

    def __init__(self, observations: Observations, settings: "Settings") -> None:
        self.observations = observations
        self.needs_gp, self.least_count = settings.needs_gp, settings.initial
        self._trainings, self._final_gp = settings.trainings, settings.surrogate is None
        self._recipes = settings.recipes
        self.snapshot: Snapshot | None = None
        self.trained: dict[str, dict[str, Trained]] = {}
        self._surrogate: Surrogate | None = None
        self._failed_at = self._trained_at = self._failures = 0
        self._last_fit = Fit(0)

    def adopt(self, fit: Fit) -> None:
        """Switch to new models. After a failed fit, the last good ones serve."""
        if fit.snapshot is None or fit.failure:
            self._failed_at = fit.count
        self._failures, self._last_fit = self._failures + 1 if fit.failure else 0, fit
        if fit.snapshot is not None:
            self.snapshot, self._surrogate = fit.snapshot, None
        if fit.trained:
            self.trained, self._trained_at = fit.trained, fit.count

    def refuse_if_hopeless(self) -> None:
        """Stop a campaign that needs models, has none for its results, and fails to fit any."""
        fit = self._last_fit
        if fit.snapshot:
            is_hopeless = self._failures >= MOST_FAILED_TRAININGS and len(self.trained) < len(
                self._trainings
            )
        else:
            is_needed = self.needs_gp or bool(self._trainings)
            is_hopeless = (
                self._failures >= MOST_FAILED_FITS
                and is_needed
                and not self.cover(self.observations.names, self.needs_gp)
            )
        if is_hopeless:
            raise LeadlineError(
                f"The last {self._failures} fits have failed, so further runs would be chosen "
                "blind. The results are kept. Remove the cause below, or use strategy 'sobol' with "
                f"no goal, and run again.\n{fit.failure.rstrip()}"
            )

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
        from leadline.surrogates.threads import numerics

        return numerics(len(self.observations))

    def request(self, final: bool = False) -> FitRequest | None:
        """The fit that is due, if any. The `final` one models every output, from any data."""
        gps = self.needs_gp or (final and self._final_gp)
        names = self.observations.names if gps or final or self._trainings else ()
        count = len(self.observations)
        if not self._wanted(final) or count < REFIT_GROWTH * self._failed_at:
            return None
        last = self.snapshot
        if last and last.count < self.least_count <= count:
            last = None  # A look at the initial design's first results must not steer the run.
        due = (
            last is None
            or count >= max(REFIT_GROWTH * last.count, last.count + 2)
            or count >= self._outgrown_at(last.count, self.least_count // 2)
            or not last.covers(self.observations, names, gps)
            or (gps and not self.follows_recipes())
            or ((final or count >= URGENT_REFIT_GROWTH * last.count) and self.is_contradicted())
            or any(
                name not in self.trained.get(key, ()) for key in self._trainings for name in names
            )
            # Regressors cannot take in later results, and the one that is judged must have all.
            or (final and not self._final_gp and self._trainings and self._trained_at < count)
        )
        if not due:
            return None
        recipes, forecasts = self._recipes if gps else None, self._forecasts() if last else {}
        return FitRequest(self.observations, names, last, recipes, forecasts, self._trainings)

    def cover(self, outputs: tuple[str, ...], gps: bool = True) -> bool:
        """Whether there are such outputs, and the snapshot can take in all their results."""
        snapshot = self.snapshot
        return bool(outputs and snapshot and snapshot.covers(self.observations, outputs, gps))

    def follows_recipes(self) -> bool:
        """False after a resume with a threshold or a noise for which the models were not made."""
        fits = self.snapshot.outputs.items() if self.snapshot else ()
        return all(self._recipes.of(name).accepts(fit) for name, fit in fits)

    def is_stale(self, slack: int) -> bool:
        """Whether results have outrun the fits by more than the stated share, plus `slack`."""
        latest = self._trained_at if self._trainings else self.snapshot and self.snapshot.count
        if not (fitted := max(latest or 0, self._failed_at)) and self.observations.imported:
            return self._wanted()
        most = self._outgrown_at(fitted, self.least_count) + slack
        return self._wanted() and len(self.observations) > most

    def _outgrown_at(self, fitted: int, least: int) -> int:
        """The count at which the campaign's own runs are twice those fitted, or twice `least`.

        Earlier data does not count: it may cover little of the space, however many rows it has.
        """
        imported = self.observations.imported
        return max(imported + STALE_GROWTH * max(fitted - imported, least), fitted + 2)

    def _wanted(self, final: bool = False) -> bool:
        observations = self.observations
        if observations.failures == len(observations):
            return False
        needed = self.needs_gp or bool(self._trainings) or observations.failures > 0
        return final or (needed and len(observations) >= self.least_count)

    def _forecasts(self) -> dict[str, Forecasts]:
        surrogate = self.surrogate() if self.needs_gp else None
        models = surrogate.outputs.items() if surrogate else ()
        return {name: gp.forecasts for name, gp in models if not gp.transform.is_constant}

    def is_contradicted(self) -> bool:
        """Whether a result lay so far from its forecast that only a refit can take it in."""
        return any(each.contradicted for each in self._forecasts().values())
