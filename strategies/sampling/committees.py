"""Strategies that go where the members of a committee disagree."""

from collections.abc import Sequence

import numpy as np

from leadline.problem.errors import whole_number
from leadline.strategies.base import Situation
from leadline.strategies.memo import Memo
from leadline.strategies.sampling.nearest import NearestSite
from leadline.strategies.sampling.spacing import SpacedStrategy, by_largest
from leadline.strategies.schedules import Schedule
from leadline.strategies.survey import Survey
from leadline.surrogates.regressors import Regressor, Trained, checked_regressor, describe


class Disagreement:
    """The variance of the members' predictions at a survey's candidates, by output."""

    def __init__(self, trained: dict[str, Trained], situation: Situation, survey: Survey) -> None:
        self._variances = {
            name: by_largest(trained[name].deviation(survey.embedded)) ** 2
            for name in situation.outputs
            if name in trained
        }
        self._seen = max(each.count for each in trained.values())
        self._to_result = NearestSite(survey.embedded)
        self._take_in(situation, 0, self._seen)
        self._when_trained = self._to_result.distance.clip(np.finfo(float).tiny)

    def total(self, situation: Situation, survey: Survey) -> np.ndarray:
        self._take_in(situation, self._seen, len(situation.observations))
        total = np.zeros(len(survey.candidates))
        for name, variance in self._variances.items():
            total += by_largest(variance * survey.chance(name))
        # The members have not seen the latest results, which therefore count like pending points.
        return total * (self._to_result.distance / self._when_trained) ** 2

    def _take_in(self, situation: Situation, start: int, end: int) -> None:
        x = situation.space.embed(situation.observations.x[start:end])
        self._to_result.add(x, np.arange(start, end))
        self._seen = end


class CommitteeStrategy(SpacedStrategy):
    """The point of largest variance among a committee's predictions that keeps its distance."""

    def __init__(
        self,
        members: Sequence[Regressor] | None,
        folds: int | None,
        spacing: str | None,
        exploration: Schedule | str | float,
    ) -> None:
        from leadline.surrogates.committee import Committee

        super().__init__(spacing, exploration)
        self.committee = checked_regressor("The committee", Committee(members, folds))
        self._key = describe(self.committee)
        self.regressors = {self._key: self.committee}
        self._disagreement: Memo[Disagreement] = Memo()

    def exploitation(self, situation: Situation, survey: Survey) -> np.ndarray:
        trained = situation.trained[self._key]
        disagreement = self._disagreement.of(
            survey, lambda: Disagreement(trained, situation, survey)
        )
        return disagreement.total(situation, survey)


class QueryByCommittee(CommitteeStrategy):
    """Members of different kinds, each trained on all results (Seung, Opper and Sompolinsky 1992).

    Args:
        members: Two or more scikit-learn regressors. By default two GPs and randomised trees.
    """

    def __init__(
        self,
        members: Sequence[Regressor] | None = None,
        spacing: str | None = "mean",
        exploration: Schedule | str | float = 0.0,
    ) -> None:
        super().__init__(members, None, spacing, exploration)
        self.members = self.committee.members


class HomogeneousCommittee(CommitteeStrategy):
    """Copies of one regressor, each trained without one fold of the results (Burbidge et al. 2007).

    Args:
        member: A scikit-learn regressor. By default a GP.
    """

    def __init__(
        self,
        member: Regressor | None = None,
        folds: int = 5,
        spacing: str | None = "mean",
        exploration: Schedule | str | float = 0.0,
    ) -> None:
        self.member = None if member is None else checked_regressor("member", member)
        self.folds = whole_number("folds", folds, least=2)
        super().__init__(None if member is None else [member], self.folds, spacing, exploration)
