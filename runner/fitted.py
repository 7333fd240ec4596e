"""Results and hyperparameters, and the models that they give. Each is built on first use."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from leadline.problem.errors import InputError, LeadlineError, unknown_name
from leadline.problem.evaluation import Evaluation
from leadline.problem.observations import Observations
from leadline.problem.space import Space
from leadline.surrogates.regressors import Regressor, Trained, Training
from leadline.surrogates.snapshot import Recipes, Snapshot

if TYPE_CHECKING:
    from leadline.analysis import Analysis
    from leadline.strategies.reduction.sources import RidgeModel
    from leadline.surrogates.gp import GaussianProcess
    from leadline.surrogates.surrogate import Surrogate

GP_INSTEAD = "For a GP of the same results, use load(path, surrogate='gp') or --surrogate gp."


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """What a `Result` and a `Model` both predict with.

    Attributes:
        regressor: What models the outputs, or None for the GP.
        recipes: How to fit the GPs, if the snapshot does not cover the results.
        missing: The description of a regressor that the campaign had, and that was not given.
        ridges_won: Whether the snapshot has only ridges that are known to beat their output's GP.
    """

    space: Space
    evaluations: tuple[Evaluation, ...]
    outputs: tuple[str, ...]
    snapshot: Snapshot | None
    regressor: Regressor | None
    seed: int
    constrained: bool
    recipes: Recipes = field(default_factory=Recipes)
    missing: str | None = None
    ridges_won: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """Another process builds the models again."""
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}

    def chosen(self, output: str | None) -> tuple[str, ...]:
        """The output named, or all."""
        if not self.outputs:
            raise LeadlineError(
                "There is no surrogate, because no evaluation has given a value that counts."
            )
        if not isinstance(output, str | None):
            raise InputError(
                f"output must be one name, not {output!r}. Choose from: {', '.join(self.outputs)}."
            )
        if output is not None and output not in self.outputs:
            raise InputError(unknown_name("output", output, self.outputs))
        return self.outputs if output is None else (output,)

    def one(self, output: str | None) -> str:
        """The output named, or the only one."""
        names = self.chosen(output)
        if len(names) != 1:
            raise InputError(f"Name the output meant, one of: {', '.join(names)}.")
        return names[0]

    @functools.cached_property
    def observations(self) -> Observations:
        observations = Observations(self.space)
        observations.extend(self.evaluations)
        return observations

    @functools.cached_property
    def analysis(self) -> "Analysis":
        from leadline.analysis import Analysis

        return Analysis(self)

    @functools.cached_property
    def predictors(self) -> "Mapping[str, GaussianProcess | Trained | RidgeModel]":
        return {**self.models, **self.ridges}

    @functools.cached_property
    def ridges(self) -> "Mapping[str, RidgeModel]":
        """The GPs along learned directions that predict in place of their output's GP."""
        if self.regressor is not None or not (ridges := self.covering.ridges):
            return {}
        if not self.ridges_won:
            return self.analysis.winning_ridges()
        from leadline.strategies.reduction.sources import RidgeModel, ridge_subject

        return {k: RidgeModel(ridge_subject(self.observations, k, ridges[k])) for k in ridges}

    @functools.cached_property
    def models(self) -> "Mapping[str, GaussianProcess | Trained]":
        if self.missing:
            raise LeadlineError(
                f"The surrogate of this campaign is {self.missing}, which is code and was not "
                "saved. Give it again to have it retrained, as in load(path, surrogate=...). "
                + GP_INSTEAD
            )
        if self.regressor is None:
            return self.surrogate.outputs
        training = Training(self.regressor, self.seed)
        return {name: training.run(self.observations, name) for name in self.outputs}

    @functools.cached_property
    def surrogate(self) -> "Surrogate":
        from leadline.surrogates.surrogate import Surrogate

        return Surrogate(self.covering, self.observations)

    @functools.cached_property
    def covering(self) -> Snapshot:
        """The snapshot or, if that cannot take in all the results, the fit that was due."""
        observations, snapshot = self.observations, self.snapshot
        gps = self.regressor is None and not self.missing
        if snapshot and snapshot.covers(observations, self.outputs, gps):
            return snapshot
        from leadline.surrogates.surrogate import fit_snapshot

        return fit_snapshot(observations, self.outputs, snapshot, self.recipes if gps else None, {})
