"""Sensitivity and reduction of a result's surrogate."""

import dataclasses
import logging

import pandas as pd

from leadline.fitted import Fitted
from leadline.problem.errors import LeadlineError
from leadline.problem.goals import DIRECTION_METHODS
from leadline.strategies.accuracy import error_survey
from leadline.strategies.coverage import Coverage
from leadline.strategies.failed_runs import lacks_value
from leadline.strategies.ledger import Ledger
from leadline.strategies.reduction import sources
from leadline.strategies.reduction.functions import Process
from leadline.strategies.reduction.indices import sobol_indices
from leadline.strategies.reduction.obstacles import Obstacle, failing_region, one_value, varying
from leadline.strategies.reduction.reduced import ReducedModel
from leadline.strategies.reduction.request import CONSTRAINED, Request
from leadline.strategies.reduction.search import Search
from leadline.strategies.reduction.subject import WORK, Subject
from leadline.strategies.settings import Settings
from leadline.surrogates.regressors import Trained
from leadline.surrogates.sparse.model import GridModel

log = logging.getLogger("leadline")

# A GP with a smaller error than this needs no rival.
GOOD_ENOUGH = 0.01


class Analysis:
    """It sees each output as the goal's judge did."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._observations = fitted, fitted.observations
        self._settings = Settings(self._observations.space, seed=fitted.seed)
        self._subjects: dict[str, Subject] = {}
        self._rivalled: dict[str, Subject] = {}

    def sensitivity(
        self, names: tuple[str, ...], tolerance: float, work: float = 20 * WORK
    ) -> pd.DataFrame:
        subjects = {
            k: self._subject(k, "Sobol indices") for k in varying(self._observations, names)
        }
        tables = {
            name: sobol_indices(each, self._settings.seed, tolerance, work).table(each)
            for name, each in subjects.items()
        }
        table = pd.concat(tables, names=["output"]) if len(names) > 1 else tables[names[0]]
        notes = ["The inputs are taken as independent.", *map(_note_on, subjects.values())]
        notes += [f"{name} has had one value only." for name in names if name not in subjects]
        error = max(each.error for each in subjects.values())
        table.attrs = {"surrogate_error": error, "note": " ".join(notes)}
        for each in subjects.values():
            _warn_if_doubtful(each)
        return table

    def reduce(self, name: str, request: Request, may_refit: bool) -> ReducedModel:
        """If it `may_refit`, a GP along learned directions is tried, and used if better."""
        request.check(self._observations.space)
        subject = self._subject(name, "A reduction")
        if may_refit and request.method in DIRECTION_METHODS and subject.error > GOOD_ENOUGH:
            subject = self._rivalled.get(name) or self._rival(subject)
        _warn_if_doubtful(subject)
        return Search(subject, request).model()

    def winning_ridges(self) -> dict[str, sources.RidgeModel]:
        """The campaign's ridges that have a smaller error than their output's GP."""
        subjects = {name: self._new_subject(name) for name in self._fitted.covering.ridges}
        return {
            name: sources.RidgeModel(each)
            for name, each in subjects.items()
            if isinstance(each.function, Process) and each.function.projection is not None
        }

    def _rival(self, subject: Subject) -> Subject:
        observations, name = self._observations, subject.name
        model = self._fitted.models[name]
        if not isinstance(model, Trained) and (
            ridge := sources.ridge_for(observations, name, model.fit)
        ):
            rival = sources.ridge_subject(observations, name, ridge)
            subject = sources.better(subject, self._with_caveats(rival))
        self._rivalled[name] = subject
        return subject

    def _subject(self, name: str, what: str) -> Subject:
        if name not in self._subjects:
            if obstacle := self._obstacle(name):
                raise LeadlineError(f"{what} would be meaningless: {obstacle.reason}.")
            self._subjects[name] = self._with_caveats(self._new_subject(name))
        return self._subjects[name]

    def _with_caveats(self, subject: Subject) -> Subject:
        """What the runs have left open, which no model of them knows."""
        runs, name = self._observations, subject.name
        ledger = Ledger(len(runs.space))
        ledger.close(runs.x)
        missing = Coverage(self._settings, runs, ledger).describe_missing((name,))
        failures = int(lacks_value(runs, name).sum())
        return dataclasses.replace(subject, failures=failures, untested=missing or subject.untested)

    def _obstacle(self, name: str) -> Obstacle | None:
        observations = self._observations
        if self._fitted.constrained:
            return Obstacle(CONSTRAINED)
        if constant := one_value(observations, name):
            return constant
        model = self._fitted.models[name]
        if isinstance(model, GridModel) and not model.grid.surpluses[1:].any():
            return Obstacle(
                f"{name} has had one value at most on the sparse grid, which results off it do "
                "not enter. Run more of the grid, or use them all with load(path, surrogate='gp')"
            )
        if not (observations.failures or observations.has_gaps(name)):
            return None
        surrogate = self._fitted.surrogate
        chance = surrogate.probability_valid(self._settings.reference, name)
        return failing_region(surrogate, name, chance)

    def _new_subject(self, name: str) -> Subject:
        observations, model = self._observations, self._fitted.models[name]
        if isinstance(model, Trained):
            return sources.trained_subject(observations, name, model)
        surrogate = self._fitted.surrogate
        survey = error_survey(self._settings, surrogate, Ledger(len(observations.space)), (name,))
        subject = sources.gp_subject(surrogate, survey, name)
        if ridge := surrogate.snapshot.ridges.get(name):
            return sources.better(subject, sources.ridge_subject(observations, name, ridge))
        return subject


def _note_on(subject: Subject) -> str:
    return f"For {subject.name}, {subject.describe_trust()}."


def _warn_if_doubtful(subject: Subject) -> None:
    if subject.is_doubtful:
        log.warning("%s", _note_on(subject))
