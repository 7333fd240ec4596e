"""How coarsely an output was printed or counted, which no number of runs can make up for."""

import math

import numpy as np

# A few values can all be round by chance. For this many, that chance is 1e-8 for each digit.
LEAST_VALUES = 8
# With more digits, round-off would pass for steps.
MOST_DIGITS = 10


def describe_steps(output: str, values: np.ndarray, error: float) -> str:
    """That the steps of these finite values are a main part of an `error` in their units, if so."""
    if is_rare_count(values):
        return f"{output} looks like a count of rare events: count more events in each run"
    step = last_digit(values)
    # Rounding adds an error of step / sqrt(12) (Sheppard). A model that follows the steps has less.
    if not error / 3 < step / math.sqrt(12) < 10 * error:
        return ""
    return f"{output} comes in steps of {step:g}, which the model cannot follow: print more digits"


def is_rare_count(values: np.ndarray) -> bool:
    """Whether they are whole numbers from 0, of which most are 0 or 1."""
    return last_digit(values) == 1 and values.min() == 0 and np.median(values) <= 1


def last_digit(values: np.ndarray) -> float:
    """The power of ten to which the largest of these finite values are rounded, or 0 if none."""
    if len(values) < LEAST_VALUES or not values.any():
        return 0.0
    first = math.floor(math.log10(np.abs(values).max()))
    # With a fixed number of digits, smaller values have finer steps.
    largest = values[np.abs(values) >= 10.0**first]
    if len(largest) >= LEAST_VALUES and np.ptp(largest):
        values = largest
    for power in range(first, max(first - MOST_DIGITS, -300), -1):
        steps = values / 10.0**power
        if np.allclose(steps, steps.round(), rtol=1e-14, atol=0):
            return 10.0**power
    return 0.0
