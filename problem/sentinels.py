"""Values that are implausible on their face, beside the other values of the same output."""

import math
import re

import numpy as np

# Fewer different values than this say nothing of an output's range.
LEAST_OTHERS = 5
# A value towers over the smaller ones if it is this many times the largest of them, and if that
# step is, on a log scale, TAIL times the step from their lowest decile. That spares a peak whose
# flank spans decades, or whose background is near zero. A conventional value never needs a step of
# more than CONVENTIONAL_STEP. benchmarks/garbage.py counts the false alarms.
TOWERING, TAIL, CONVENTIONAL_STEP = 100, 3, 1e6
# More towering values than this share are a regime of the output.
MOST_SHARE = 0.1
# Well logs' mark of a missing value, and the ends of the integer types.
MARKS = (999.25, 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1)
# From these sizes on, a power of ten stands for "infinite", and so does any number, such as the
# largest float or netCDF's fill value. Smaller round numbers are often true limits.
LEAST_POWER, LEAST_HUGE = 1e9, 1e30


def is_conventional(value: float) -> bool:
    """Whether programs print it for "no value", as they do -999, 9999.9 and 1e30."""
    return abs(value) > 99 and (_is_mark(value) or _is_huge(value))


def sentinels_among(values: np.ndarray, in_all_outputs: bool = False) -> set[float]:
    """The conventional values that have nothing to do with the others.

    One that the others come close to is a true limit, at which the output is clipped.

    Args:
        in_all_outputs: Whether a run has given -1 in each of several outputs, which then counts.
    """
    distinct = np.unique(values).tolist()
    odd = [k for k in distinct if is_conventional(k) or (in_all_outputs and k == -1)]
    others = np.setdiff1d(distinct, odd)
    if not odd or len(others) < LEAST_OTHERS:
        return set()
    low, high = others[0], others[-1]
    # Among fractions, no computation gives exactly -999, even if the output ranges beyond it.
    are_fractions = np.mean(others == others.round()) < 0.5
    found = {
        each
        for each in odd
        if not _is_huge(each)
        and (
            each < 0 <= low
            or (each != -1 and max(low - each, each - high) > high - low)
            or (each != -1 and low < each < min(high, 0) and each.is_integer() and are_fractions)
        )
    }
    huge = [each for each in odd if _is_huge(each)]
    least = _least_towering(np.append(others, huge), np.abs(others).max(), CONVENTIONAL_STEP)
    return found | {each for each in huge if abs(each) >= least}


def absurd_size(values: np.ndarray, proven: float = 0) -> float:
    """The size from which a few of the values tower over the rest, or infinity.

    Args:
        proven: The largest size that is known to be true.
    """
    sizes = np.sort(np.abs(values))
    if len(sizes) <= LEAST_OTHERS:
        return math.inf
    bulk = sizes[-1 - math.ceil(MOST_SHARE * len(sizes))]
    return _least_towering(values, above=max(bulk, proven))


def _least_towering(values: np.ndarray, above: float, enough: float = math.inf) -> float:
    sizes = np.unique(np.abs(values[values != 0]))
    logs, rows = np.log(sizes), np.flatnonzero(sizes > above)
    rows = rows[rows >= LEAST_OTHERS]
    steps, tails = logs[rows] - logs[rows - 1], logs[rows - 1] - logs[rows // 10]
    towering = rows[steps > (TAIL * tails).clip(math.log(TOWERING), math.log(enough))]
    return float(sizes[towering[0]]) if len(towering) else math.inf


def _digits(value: float) -> str:
    """The significant ones, as far as single precision keeps them."""
    return re.sub(r"\.|0*e.*", "", f"{abs(value):.6e}")


def _is_mark(value: float) -> bool:
    texts = _digits(value), f"{abs(value):.15g}"
    return abs(value) in MARKS or any(re.fullmatch("9{3,}", each) for each in texts)


def _is_huge(value: float) -> bool:
    return abs(value) >= LEAST_HUGE or (abs(value) >= LEAST_POWER - 1 and _digits(value) == "1")
