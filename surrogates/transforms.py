"""Maps between an output in the user's units and the standardised scale of its model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

# Over a narrower range a logarithm is nearly a straight line, and only costs digits.
LEAST_RATIO_FOR_LOG = 1.5
ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True)
class Transform:
    """`(y - centre) / spread`, or `log(y / centre) / spread`. A constant output has no spread."""

    kind: Literal["linear", "log"]
    centre: float
    spread: float

    @property
    def is_constant(self) -> bool:
        return self.spread == 0

    def covers(self, y: np.ndarray) -> np.ndarray:
        """Which values the model's scale can express. NaN is never covered."""
        if self.is_constant:
            return np.abs(y - self.centre) <= ROUNDING * abs(self.centre)
        return np.sign(y) == np.sign(self.centre) if self.kind == "log" else np.isfinite(y)

    def forward(self, y: np.ndarray) -> np.ndarray:
        if self.is_constant:
            return np.zeros_like(y)
        if self.kind == "log":
            return (np.log(np.abs(y)) - np.log(abs(self.centre))) / self.spread
        return (y - self.centre) / self.spread

    def inverse(self, latent: np.ndarray) -> np.ndarray:
        if self.kind == "log":
            return self.centre * np.exp((self.spread * latent).clip(-700, 150))
        return self.centre + self.spread * latent

    def slope(self, latent: np.ndarray) -> np.ndarray:
        """The size of `inverse`'s derivative."""
        if self.kind == "log":
            return self.spread * np.abs(self.inverse(latent))
        return np.full_like(latent, self.spread)

    def deviation(self, latent: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The root-mean-square miss of `inverse(latent)`, if the truth is normal around it."""
        if self.kind == "linear":
            return self.spread * np.sqrt(variance)
        log_variance = np.minimum(self.spread**2 * variance, 25)
        squared_share = np.expm1(2 * log_variance) - 2 * np.expm1(log_variance / 2)
        return np.abs(self.inverse(latent)) * np.sqrt(squared_share)


def transforms_for(y: np.ndarray) -> list[Transform]:
    """The transforms worth trying on these finite values."""
    size = np.abs(y)
    if np.ptp(y) <= ROUNDING * size.max():
        return [Transform("linear", float(y[0]), 0.0)]
    options = [Transform("linear", float(y.mean()), float((y / size.max()).std() * size.max()))]
    if (np.all(y > 0) or np.all(y < 0)) and size.max() > LEAST_RATIO_FOR_LOG * size.min():
        logs = np.log(size)
        centre = float(np.sign(y[0]) * np.exp(logs.mean()))
        options.append(Transform("log", centre, float(logs.std())))
    return options
