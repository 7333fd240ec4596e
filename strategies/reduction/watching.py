"""The subjects of a running campaign, kept up to date for its judge."""

from leadline.strategies.accuracy import error_survey
from leadline.strategies.confirmation import CONTRADICTED, all_are_evaluated, confirmed_at
from leadline.strategies.ledger import Ledger
from leadline.strategies.models import Models
from leadline.strategies.reduction.obstacles import Obstacle, failing_region, one_value
from leadline.strategies.reduction.sources import better, gp_subject, ridge_subject, trained_subject
from leadline.strategies.reduction.subject import Subject
from leadline.strategies.sampling.sparse_grid import RELEARN_GROWTH, describe_untested
from leadline.strategies.settings import Settings
from leadline.strategies.survey import Survey
from leadline.surrogates.sparse.model import GridModel

# A ridge is factorised anew for each look, so looks wait for this growth of the results.
RIDGE_GROWTH = 1.02

Subjects = dict[str, Subject] | Obstacle


class GpSubjects:
    """The subjects of a campaign whose surrogate is the GP."""

    def __init__(self, settings: Settings, models: Models, ledger: Ledger) -> None:
        self._settings, self._models, self._ledger = settings, models, ledger
        self._survey: tuple[tuple[str, ...], Survey] | None = None
        self._ridges: dict[str, tuple[int, Subject]] = {}
        self._alignments: dict[str, float] = {}

    def forget(self) -> None:
        self._survey, self._ridges, self._alignments = None, {}, {}

    def of(self, outputs: tuple[str, ...], fresh: bool) -> Subjects:
        """By output, or what is in the way. Unless `fresh`, they may lack the latest results."""
        surrogate, observations = self._models.surrogate(), self._models.observations
        assert surrogate
        if self._survey is None or self._survey[0] != outputs:
            self._survey = outputs, error_survey(self._settings, surrogate, self._ledger, outputs)
        survey, even, subjects = self._survey[1], len(self._settings.reference), {}
        for name in outputs:
            chance = survey.chance(name, 0)[:even]
            if obstacle := one_value(observations, name) or failing_region(surrogate, name, chance):
                return obstacle
            known = None if fresh else self._alignments.get(name)
            subjects[name] = gp_subject(surrogate, survey, name, known)
            self._alignments[name] = subjects[name].alignment
            if ridge := surrogate.snapshot.ridges.get(name):
                count = self._ridges.get(name, (0,))[0]
                if len(observations) > count * (1 if fresh else RIDGE_GROWTH):
                    self._ridges[name] = len(observations), ridge_subject(observations, name, ridge)
                subjects[name] = better(subjects[name], self._ridges[name][1])
        return subjects

    def doubt(self, since: int, present: int) -> str:
        """What keeps an answer that has looked settled `since` so many values from being final."""
        if self._models.is_contradicted():
            return CONTRADICTED
        if all_are_evaluated(self._settings, self._ledger):
            return ""
        left = confirmed_at(max(since, self._settings.initial)) - present
        return f"the answer looks settled, and {left} more results have to confirm it" * (left > 0)


class GridSubjects:
    """The same where it is a sparse grid, which is rebuilt as the results grow and for a claim.

    Check points, which the grid never interpolates, take the place of confirming results.
    """

    def __init__(self, settings: Settings, models: Models) -> None:
        self._settings, self._models = settings, models
        self._latest: tuple[tuple[str, ...], Subjects] | None = None
        self._built_at = self._checks = 0

    def forget(self) -> None:
        self._latest = None

    def of(self, outputs: tuple[str, ...], fresh: bool) -> Subjects:
        count = len(self._models.observations)
        is_old = count > self._built_at * (1 if fresh else RELEARN_GROWTH)
        if is_old or self._latest is None or self._latest[0] != outputs:
            self._latest, self._built_at = (outputs, self._built(outputs)), count
        return self._latest[1]

    def doubt(self, since: int, present: int) -> str:
        return describe_untested(self._checks)

    def _built(self, outputs: tuple[str, ...]) -> Subjects:
        settings, observations = self._settings, self._models.observations
        surrogate = self._models.surrogate()
        assert surrogate
        assert settings.surrogate
        for name in outputs:
            chance = surrogate.probability_valid(settings.reference, name)
            if obstacle := one_value(observations, name) or failing_region(surrogate, name, chance):
                return obstacle
        grids = {
            k: GridModel(observations, k, settings.seed, settings.surrogate.grids) for k in outputs
        }
        self._checks = min(len(each.checks) for each in grids.values())
        return {name: trained_subject(observations, name, each) for name, each in grids.items()}
