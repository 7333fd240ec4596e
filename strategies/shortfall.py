"""Why an `Accuracy` goal is not reached, and what would help."""

import math

import numpy as np

from leadline.strategies.confirmation import NO_MARGIN
from leadline.strategies.resolution import describe_steps, last_digit

# Single precision keeps this share of a value, and a solver's tolerances often no more.
PRECISION = 1e-6
MORE_RUNS = "more runs would lower it, or else raise the limit or narrow the bounds"


def describe_excess(
    name: str, ratio: float, values: np.ndarray, error: float, noise: str = ""
) -> str:
    """For an output whose estimated error is `ratio` times the limit.

    Args:
        error: The same in the output's units.
        noise: What its scatter has to do with it, if anything.
    """
    if ratio <= 1:
        return NO_MARGIN
    values = values[np.isfinite(values)]
    excess = f"the estimated error of {name} is {ratio:.3g} times the limit"
    rounding = last_digit(values) / math.sqrt(12)
    if rounding > error / ratio / 2 and (steps := describe_steps(name, values, rounding)):
        return "; ".join(filter(None, [excess, f"{steps}, or raise the limit", noise]))
    if np.ptp(values) <= PRECISION * np.abs(values).max():
        return (
            f"{excess}; it varies by only {np.ptp(values) / np.abs(values).max():.1g} of its size, "
            "so if that is round-off, name another output with Accuracy(output=...)"
        )
    return f"{excess}; {noise or MORE_RUNS}"


def describe_constants(names: list[str], are_all: bool) -> str:
    """Beside outputs that vary they are no obstacle, since the inputs then reach the simulator."""
    if not names:
        return ""
    if are_all:
        return (
            f"{', '.join(names)} has had one value only, which may hide a narrow feature; check "
            "that the inputs reach the simulator, and that it prints enough digits"
        )
    return f"{', '.join(names)} has had one value only, to ten digits, and is taken to be constant"
