"""The covariances that compete for each output."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leadline.surrogates.anova import Anova, Polynomial
from leadline.surrogates.fronts import (
    Front,
    Thresholds,
    along_the_mean_contour,
    at_the_errors,
    through_the_errors,
)
from leadline.surrogates.jumps import Jump, between_the_sides
from leadline.surrogates.kernels import Covariance
from leadline.surrogates.snapshot import STATIONARY_KERNELS, Parameters
from leadline.surrogates.warped import Envelope, Warped, along_the_slope

# Saved campaigns refer to these names and to their parameters: add, but never change.
KERNELS: dict[str, tuple[type[Covariance], str]] = {
    "matern52": (Covariance, "matern52"),
    "rbf": (Covariance, "rbf"),
    "warped-rbf": (Warped, "rbf"),
    "anova-rbf": (Anova, "rbf"),
    "anova-matern52": (Anova, "matern52"),
    "polynomial": (Polynomial, "rbf"),
    "envelope": (Envelope, "matern52"),
    "front": (Front, "matern52"),
    "jump": (Jump, "matern52"),
    "thresholds": (Thresholds, "matern52"),
}


def covariance_named(name: str, columns: int, parameters: Parameters | None = None) -> Covariance:
    kind, shape = KERNELS[name]
    return kind(shape, columns, parameters)


@dataclass(frozen=True)
class Entrant:
    """A kernel, and how to guess its parameters from the points and standardised values."""

    kernel: str
    start: Callable[[np.ndarray, np.ndarray], Parameters] = lambda x, y: {}
    least_columns: int = 1


PLAIN = [Entrant(name) for name in STATIONARY_KERNELS]
ENTRANTS = [
    Entrant("matern52"),
    Entrant("polynomial"),
    Entrant("front", through_the_errors),
    Entrant("anova-rbf"),
    # On a line, a threshold is bisected sooner.
    Entrant("jump", between_the_sides, least_columns=2),
    Entrant("envelope"),
    Entrant("thresholds", at_the_errors),
    Entrant("warped-rbf", along_the_slope),
    Entrant("front", along_the_mean_contour),
    Entrant("anova-matern52"),
]
