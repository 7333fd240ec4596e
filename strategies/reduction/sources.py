"""Turning a campaign's models into subjects."""

import dataclasses
import math
from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.goals import DIRECTION_METHODS, Reduction, goal_for
from leadline.problem.observations import Observations
from leadline.strategies.measures import root_mean_square, yardstick
from leadline.strategies.reduction.alignment import NOISY_ALIGNMENT, alignment_of
from leadline.strategies.reduction.functions import Code, Interpolant, Process
from leadline.strategies.reduction.subject import Subject
from leadline.strategies.stopping import LEAST_CROSS_VALIDATED, error_of
from leadline.strategies.survey import Survey
from leadline.surrogates.regressors import Trained
from leadline.surrogates.snapshot import OutputFit, Recipes, Ridge, Snapshot
from leadline.surrogates.sparse.model import TELLING_CHECKS, GridModel
from leadline.surrogates.transforms import transforms_for

if TYPE_CHECKING:
    from leadline.surrogates.surrogate import Surrogate

# A few held-out results mostly understate an error with heavy tails.
HELD_OUT_DOUBT = 1.5
UNCHECKED_GRID = (
    "too few runs off the grid have tested that, and a term that vanishes on the grid goes unseen: "
    "run it with a goal, which adds check points"
)


def gp_subject(
    surrogate: "Surrogate", survey: Survey, name: str, alignment: float | None = None
) -> Subject:
    """The output's GP, with its calibrated error over the weighted points of `survey`.

    Args:
        alignment: That of an earlier subject of this fit, if there is no need to work it out anew.
    """
    observations, outlook = surrogate.observations, survey.outlooks(pending=False)[name]
    values, weights = observations.values(name), survey.weights
    scale = yardstick("nrmse", outlook, weights, values)
    error = root_mean_square(outlook.error / scale, weights)
    scatter = root_mean_square(outlook.scatter / scale, weights)
    noise = scatter * math.sqrt(outlook.model.noise_share)
    process = _process(observations, name, outlook.model.fit, surrogate.snapshot.count)
    vars(process)["gp"] = outlook.model  # It would rebuild the same.
    alignment = alignment or alignment_of(survey, name)
    return Subject(
        observations.space, process, name, error, alignment, noise=noise, scatter=scatter
    )


def ridge_subject(observations: Observations, name: str, ridge: Ridge) -> Subject:
    """Its error is that at the results which its fit has not seen, each left out in turn."""
    process = _process(observations, name, ridge.fit, len(observations), ridge.projection)
    y, predicted = process.y, process.gp.leave_one_out()
    if len(predicted) < len(y):  # A value is beyond what its transform can express.
        return Subject(observations.space, process, name, math.inf)
    misses = (predicted - y)[ridge.fitted :] / transforms_for(y)["linear"].spread
    error = HELD_OUT_DOUBT * root_mean_square(misses)
    return Subject(observations.space, process, name, error, NOISY_ALIGNMENT)


class RidgeModel:
    """A ridge that answers the questions of a `GaussianProcess`."""

    def __init__(self, subject: Subject) -> None:
        assert isinstance(subject.function, Process)
        self._process = subject.function
        self._error = subject.error * transforms_for(self._process.y)["linear"].spread

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._process(x)

    def gradient(self, x: np.ndarray) -> np.ndarray:
        return self._process.gradient(x)

    def deviation(self, x: np.ndarray) -> np.ndarray:
        """The GP takes its directions for certain, so the measured error is a floor."""
        return np.maximum(self._process.gp.deviation(self._process.projected(x)), self._error)

    def leave_one_out(self) -> np.ndarray:
        return self._process.gp.leave_one_out()


def trained_subject(observations: Observations, name: str, model: Trained) -> Subject:
    """A grid has its own estimate of its error. A regressor's is that of cross-validation."""
    if isinstance(model, GridModel):
        error = max(model.error, HELD_OUT_DOUBT * model.checked_error)
        spread = math.sqrt(model.grid.components().variance)
        share = error / spread if error < spread else 1.0
        untested = "" if len(model.checks) >= TELLING_CHECKS else UNCHECKED_GRID
        function = Interpolant(grid=model.grid)
        return Subject(observations.space, function, name, share, untested=untested)
    space, enough = observations.space, len(model.y) >= LEAST_CROSS_VALIDATED
    error = error_of("nrmse", model.y, model.held_out()) if enough else 1.0
    return Subject(space, Code(call=lambda x: model.predict(space.embed(x))), name, error)


def better(*subjects: Subject) -> Subject:
    return min(subjects, key=lambda each: each.error)


def ridge_for(observations: Observations, name: str, fit: OutputFit) -> Ridge | None:
    """A rival to the GP `fit`, if there are enough inputs and results for one."""
    from leadline.surrogates.ridges import fit_ridge, is_worth_a_ridge

    values = observations.values(name)
    given = fit.transform.covers(values)
    if fit.transform.is_constant or not is_worth_a_ridge(int(given.sum()), len(observations.space)):
        return None
    return fit_ridge(observations.x[given], values[given], fit.transform)


def with_ridges(snapshot: Snapshot, observations: Observations, recipes: Recipes) -> Snapshot:
    """With a ridge for each output that is to be reduced to directions."""
    ridges = {}
    for name, fit in snapshot.outputs.items():
        goal = goal_for(recipes.goal, name)
        wanted = isinstance(goal, Reduction) and goal.method in DIRECTION_METHODS
        if wanted and (ridge := ridge_for(observations, name, fit)):
            ridges[name] = ridge
    return dataclasses.replace(snapshot, ridges=ridges)


def _process(
    observations: Observations,
    name: str,
    fit: OutputFit,
    fitted: int,
    projection: list[list[float]] | None = None,
) -> Process:
    values = observations.values(name)
    given = np.isfinite(values)
    return Process(
        space=observations.space,
        fit=fit,
        x=observations.space.embed(observations.x[given]),
        y=values[given],
        fitted=int(given[:fitted].sum()),
        projection=None if projection is None else np.array(projection),
    )
