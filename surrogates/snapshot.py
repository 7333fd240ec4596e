"""What a fit publishes: plain, immutable data from which the models are rebuilt. No torch here."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from leadline.problem.goals import (
    Goal,
    Goals,
    LevelSet,
    Measure,
    describe_goal,
    goal_for,
    goal_from_description,
)
from leadline.problem.observations import Observations
from leadline.surrogates.transforms import Transform

# An exact GP holds a square matrix of this size for each output: 1.2 GB.
MAX_MODEL_RESULTS = 12_000
STATIONARY_KERNELS = ("matern52", "rbf")

Parameters = dict[str, list[float]]


@dataclass(frozen=True)
class Recipe:
    """How the GP of an output is chosen.

    Attributes:
        measure: That of the goal, by which transforms are compared.
        stationary: Only the two plain kernels compete.
        levels: Values that any transform has to be able to express.
        noise: The standard deviation of its noise, if the user has stated that.
    """

    measure: Measure | None = None
    stationary: bool = False
    levels: tuple[float, ...] = ()
    noise: float | None = None

    def allows(self, kernel: str) -> bool:
        return not self.stationary or kernel in STATIONARY_KERNELS

    def accepts(self, fit: "OutputFit") -> bool:
        """Whether a fit, perhaps from before a resume with other settings, could be its own."""
        reaches = fit.transform.is_constant or fit.transform.covers(np.array(self.levels)).all()
        return bool(reaches) and fit.stated_noise == self.noise and self.allows(fit.kernel)


@dataclass(frozen=True)
class Recipes:
    """The `Recipe` of every output, known yet or not.

    Attributes:
        noise: By output, with "" for all.
    """

    goal: Goal | Goals | None = None
    stationary: bool = False
    noise: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Without a table of candidates, which would travel with every fit.
        object.__setattr__(self, "goal", goal_from_description(describe_goal(self.goal)))

    def of(self, output: str) -> Recipe:
        goal, noise = goal_for(self.goal, output), self.noise.get(output, self.noise.get(""))
        if not isinstance(goal, LevelSet):
            return Recipe(goal.measure if goal else None, self.stationary, noise=noise)
        margin = goal.margin or 0
        levels = (goal.threshold - margin, goal.threshold + margin)
        return Recipe(None, self.stationary, levels, noise)


@dataclass(frozen=True)
class Forecasts:
    """How well a GP predicted results before they were known.

    Attributes:
        surprises: The latest squared errors over predicted variances, oldest first.
        contradicted: Whether one since the last fit shows the hyperparameters to be wrong.
    """

    surprises: tuple[float, ...] = ()
    contradicted: bool = False


@dataclass(frozen=True)
class OutputFit:
    """The GP of one output: `mean + sqrt(variance) * (f + noise)` on the transform's scale.

    Attributes:
        noise: The noise's variance as a share of `variance`.
        surprises: Those of the `Forecasts` of earlier fits.
        twins: The number of pairs of results at all but the same point.
        twin_share: Their variance as a share of the noise's.
        stated_noise: The user's figure for the noise, which then stands in for the twins.
    """

    kernel: str
    parameters: Parameters
    transform: Transform
    mean: float
    variance: float
    noise: float
    surprises: tuple[float, ...] = ()
    twins: int = 0
    twin_share: float = 0.0
    stated_noise: float | None = None


@dataclass(frozen=True)
class Ridge:
    """The GP of one output at the points `(x - 0.5) @ projection`.

    Attributes:
        fitted: How many of the output's values the fit has seen. The later ones measure its error.
    """

    projection: list[list[float]]
    fit: OutputFit
    fitted: int


@dataclass(frozen=True)
class Snapshot:
    """The hyperparameters fitted to the first `count` evaluations.

    Attributes:
        validity: The classifier of failed runs, if any failed.
        presence: A classifier for each output that some valid runs lack.
        ridges: For a `Reduction` to directions, a rival to each output's GP.
    """

    count: int
    outputs: dict[str, OutputFit] = field(default_factory=dict)
    validity: Parameters | None = None
    presence: dict[str, Parameters] = field(default_factory=dict)
    ridges: dict[str, Ridge] = field(default_factory=dict)

    def covers(self, observations: Observations, names: tuple[str, ...], gps: bool = True) -> bool:
        """Whether these models can take in all later results, for the outputs named.

        Without `gps`, only the classifiers have to.
        """
        if observations.failures and self.validity is None:
            return False
        for name in names:
            if observations.has_gaps(name) and name not in self.presence:
                return False
            if not gps:
                continue
            if name not in self.outputs:
                return False
            later = observations.values(name)[self.count :]
            if not np.all(self.outputs[name].transform.covers(later) | np.isnan(later)):
                return False
        return True
