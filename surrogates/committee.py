"""Several regressors that predict together, and whose disagreement shows where they are unsure."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from leadline.problem.errors import InputError, whole_number
from leadline.surrogates.committee_members import PlainGP, mixed_members
from leadline.surrogates.regressors import Regressor, checked_regressor, deal_folds, seeded


class Committee(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor that averages others (Krogh and Vedelsby 1995).

    Args:
        members: Regressors. By default two GPs and randomised trees, or with `folds` one GP.
        folds: Train this many copies of each member, each without one fold of the data.
        standardise: Whether the members get outputs of mean 0 and variance 1.
    """

    def __init__(
        self,
        members: Sequence[Regressor] | None = None,
        folds: int | None = None,
        standardise: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.members, self.folds = members, folds
        self.standardise, self.random_state = standardise, random_state

    def checked_members(self) -> list[Regressor]:
        """The members, unless these settings could never give any disagreement."""
        folds = self.folds is not None and whole_number("folds", self.folds, least=2)
        if self.members is None:
            return [PlainGP()] if folds else mixed_members()
        if not isinstance(self.members, list | tuple) or len(self.members) < (1 if folds else 2):
            raise InputError(
                "members must be a list of two or more regressors, or of one or more with folds, "
                f"not {self.members!r}."
            )
        return [checked_regressor("A committee's member", each) for each in self.members]

    def fit(self, x: Any, y: Any) -> Self:
        x, y = validate_data(self, x, y, y_numeric=True, dtype=float)
        size = np.abs(y).max() or 1.0
        self.centre_, self.spread_ = 0.0, 1.0
        if self.standardise:
            self.centre_, self.spread_ = size * (y / size).mean(), size * (y / size).std()
        targets = (y - self.centre_) / (self.spread_ or 1.0)
        rng = np.random.default_rng(self.random_state)
        subsets = [np.ones(len(y), dtype=bool)]
        if self.folds and len(y) > 1:
            subsets = [~fold for fold in deal_folds(len(y), self.folds, rng)]
        self.members_ = [
            seeded(member, int(rng.integers(2**31))).fit(x[rows], targets[rows])
            for member in self.checked_members()
            for rows in subsets
        ]
        return self

    def predict(self, x: Any, return_std: bool = False) -> Any:
        """The members' mean, and with `return_std` their standard deviation."""
        check_is_fitted(self)
        x = validate_data(self, x, reset=False, dtype=float)
        votes = np.array([np.ravel(each.predict(x)) for each in self.members_])
        mean = self.centre_ + self.spread_ * votes.mean(axis=0)
        return (mean, self.spread_ * votes.std(axis=0)) if return_std else mean
