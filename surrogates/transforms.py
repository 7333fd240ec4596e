"""Maps between an output in the user's units and the standardised scale of its model."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal["linear", "root", "log"]

# Over a narrower range a root or logarithm is nearly a straight line, and only costs digits.
LEAST_RATIO = 1.5
# Values that differ by less than this share of their size are one constant with round-off, which
# builds up over a solver's many steps. A signal of 1 on an offset of 1e9 is well above it.
ROUNDING = 1e-10
# A scale ends at this multiple of its own size, so that squares on it cannot overflow.
LOG_REACH = 150
REACH = math.exp(LOG_REACH)


@dataclass(frozen=True)
class Transform:
    """`y - centre`, `cbrt(y / centre) - 1` or `log(y / centre)`, divided by `spread`.

    A constant output has no spread.
    """

    kind: Kind
    centre: float
    spread: float

    @property
    def is_constant(self) -> bool:
        return self.spread == 0

    @property
    def direction(self) -> int:
        """-1 where larger values lie lower on the model's scale, as negative ones' logs do."""
        return -1 if self.kind != "linear" and self.centre < 0 else 1

    def covers(self, y: np.ndarray) -> np.ndarray:
        """Which values the model's scale can express. NaN is never covered."""
        if self.is_constant:
            return np.abs(y - self.centre) <= ROUNDING * abs(self.centre)
        if self.kind == "linear":
            return np.abs(y - self.centre) <= REACH * self.spread
        return (np.sign(y) == np.sign(self.centre)) & (np.abs(y) <= REACH * abs(self.centre))

    def forward(self, y: np.ndarray) -> np.ndarray:
        if self.is_constant:
            return np.zeros_like(y)
        if self.kind == "log":
            return (np.log(np.abs(y)) - np.log(abs(self.centre))) / self.spread
        if self.kind == "root":
            return (np.cbrt(y / self.centre) - 1) / self.spread
        return (y - self.centre) / self.spread

    def inverse(self, latent: np.ndarray) -> np.ndarray:
        if self.kind == "log":
            logs = math.log(abs(self.centre)) + (self.spread * latent).clip(max=LOG_REACH)
            return np.copysign(np.exp(logs.clip(-740, 690)), self.centre)
        if self.kind == "root":
            return self.centre * (1 + self.spread * latent) ** 3
        return self.centre + self.spread * latent

    def slope(self, latent: np.ndarray) -> np.ndarray:
        """The size of `inverse`'s derivative."""
        if self.kind == "log":
            return self.spread * np.abs(self.inverse(latent))
        if self.kind == "root":
            return 3 * self.spread * abs(self.centre) * ((1 + self.spread * latent) ** 2 + 1e-30)
        return np.full_like(latent, self.spread)

    def deviation(self, latent: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The root-mean-square miss of `inverse(latent)`, if the truth is normal around it."""
        if self.kind == "linear":
            return self.spread * np.sqrt(variance)
        v = self.spread**2 * variance
        if self.kind == "log":
            # Beyond a factor of e, the normal tail would decide the answer, and it is not known.
            near = np.minimum(v, 1)
            squared_share = (np.expm1(2 * near) - 2 * np.expm1(near / 2)) * np.maximum(v, 1)
            return np.abs(self.inverse(latent)) * np.sqrt(squared_share)
        m = (1 + self.spread * latent) ** 2
        return abs(self.centre) * np.sqrt(9 * m**2 * v + 45 * m * v**2 + 15 * v**3)


def transforms_for(y: np.ndarray) -> dict[Kind, Transform]:
    """The transforms worth trying on these finite values."""
    size = np.abs(y)
    if np.ptp(y) <= ROUNDING * size.max():
        return {"linear": Transform("linear", float(y[0]), 0.0)}
    options = [Transform("linear", float(y.mean()), float((y / size.max()).std() * size.max()))]
    if (np.all(y > 0) or np.all(y < 0)) and size.max() > LEAST_RATIO * size.min():
        roots, logs = np.cbrt(y), np.log(size)
        middle = max(logs.mean(), logs.max() - LOG_REACH / 2)  # Leaves room above the largest.
        options += [
            Transform("root", float(roots.mean() ** 3), float(roots.std() / abs(roots.mean()))),
            Transform("log", float(np.sign(y[0]) * np.exp(middle)), float(logs.std())),
        ]
    return {each.kind: each for each in options}
