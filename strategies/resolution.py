"""How coarsely an output was printed or counted, which no number of runs can make up for."""

import math

import numpy as np

# Fewer values than this are all round by chance too often: 10^-8 of the time, with these many.
LEAST_VALUES = 8
MOST_DIGITS = 10


def last_digit(values: np.ndarray) -> float:
    """The largest power of ten of which all these finite values are multiples, or 0 if none is."""
    if len(values) < LEAST_VALUES or not values.any():
        return 0.0
    first = math.floor(math.log10(np.abs(values).max()))
    for power in range(first, max(first - MOST_DIGITS, -300), -1):
        steps = values / 10.0**power
        if np.allclose(steps, steps.round(), rtol=1e-14, atol=0):
            return 10.0**power
    return 0.0


def describe_steps(output: str, values: np.ndarray, error: float) -> str:
    """That the output's steps are a main part of an `error` in its units, if they are."""
    step = last_digit(values)
    # Rounding adds an error of step / sqrt(12) (Sheppard). A model that follows the steps has less.
    if not error / 2 < step / math.sqrt(12) < 10 * error:
        return ""
    if step == 1:
        return (
            f"{output} has whole values only, whose steps the model cannot follow: print more "
            "digits, or if it is a count, count more events in each run"
        )
    return f"{output} comes in steps of {step:g}, which the model cannot follow: print more digits"
