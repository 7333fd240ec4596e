"""When an output has no variance to share over the whole space, and no analysis would be true."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leadline.problem.observations import Observations
from leadline.strategies.combinations import Tally
from leadline.strategies.failures import Failures, failures_of
from leadline.strategies.survey import Survey
from leadline.surrogates.transforms import transforms_for

if TYPE_CHECKING:
    from leadline.surrogates.surrogate import Surrogate

# A failing region of up to this share of the space is filled in by the surrogate.
MOST_FAILING = 0.01
# It is certainly larger if in so much of the space a value is less than this share as likely.
HOPELESS = 0.2
# Runs often fail right on a bound, which has no volume. Certainty takes this many inside.
LEAST_INSIDE = 2


@dataclass(frozen=True)
class Obstacle:
    """What is in the way, and whether no further run can remove it."""

    reason: str
    is_final: bool = False


def one_value(observations: Observations, name: str) -> Obstacle | None:
    values = observations.values(name)
    if not transforms_for(values[np.isfinite(values)])["linear"].is_constant:
        return None
    reason = f"{name} has had one value only, so it has no variance to share among the inputs"
    remedy = "check that the inputs reach the simulator, or run more to find where it varies"
    return Obstacle(f"{reason}; {remedy}" + ", or name another" * (len(observations.names) > 1))


def varying(observations: Observations, names: tuple[str, ...]) -> tuple[str, ...]:
    """Without the outputs that have had one value only, unless all have."""
    return tuple(name for name in names if not one_value(observations, name)) or names


def failing_options(observations: Observations, name: str) -> Obstacle | None:
    """Those of choices and small integers, which need no classifier to be found."""
    tally = Tally(observations, name)
    groups = tally.combinations.by_group(tally.always_fails)
    if (share := max((each.mean() for each in groups), default=0)) <= MOST_FAILING:
        return None
    return Obstacle(
        f"{name} has no value in about {share:.0%} of the space, as every run fails for "
        f"{tally.combinations.describe(tally.always_fails)}. Take that out of the space, or have "
        "the oracle give a value there",
        is_final=True,
    )


def failing_region(surrogate: "Surrogate", name: str, chance: np.ndarray) -> Obstacle | None:
    """Given the probability of a value at evenly spread points."""
    if options := failing_options(surrogate.observations, name):
        return options
    failures = failures_of(surrogate, name)
    if (share := np.mean(failures.suspects(chance))) <= MOST_FAILING or failures.is_bad_luck:
        return None
    consequence = (
        "and over the rest the inputs depend on each other. Narrow the bounds, or have the oracle "
        "give a value there"
    )
    weights = np.full(len(chance), 1 / len(chance))
    if not _is_certain(failures, chance, weights):
        return Obstacle(
            f"{name} seems to have no value in up to {share:.0%} of the space, {consequence}, "
            "or run more to find out"
        )
    # Failures at random beside a region blur it, and can double the share that is suspect.
    share = _hopeless_share(failures, chance, weights)
    reason = f"{name} has no value in about {share:.0%} of the space or more, {consequence}"
    return Obstacle(reason, is_final=True)


def suspect_region(survey: Survey, name: str) -> np.ndarray:
    """(m,) true where a region may be that would be in the way, until it is certain."""
    assert survey.surrogate
    failures, weights = failures_of(survey.surrogate, name), survey.weights
    chance = survey.chance(name, 0)[: len(weights)]  # Many of the other candidates are on a bound.
    suspects = failures.suspects(chance)
    is_open = weights @ suspects > MOST_FAILING and not _is_certain(failures, chance, weights)
    return np.pad(suspects & is_open, (0, len(survey.candidates) - len(weights)))


def _is_certain(failures: Failures, chance: np.ndarray, weights: np.ndarray) -> bool:
    inside = np.all(np.abs(failures.suspected - 0.5) < 0.5 - 1e-9, axis=1).sum()
    is_large = _hopeless_share(failures, chance, weights) > MOST_FAILING
    return bool(failures.is_region and inside >= LEAST_INSIDE and is_large)


def _hopeless_share(failures: Failures, chance: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ (chance < HOPELESS * failures.best))
