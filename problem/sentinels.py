"""Values that are implausible on their face, beside the other values of the same output."""

import math
import re
from collections.abc import Collection

import numpy as np

# Fewer values than this say nothing of an output's range.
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


def is_code(value: float, largest: float) -> bool:
    """As `is_conventional`, in an output whose true values reach this size, which may be huge."""
    return is_conventional(value) and (_is_mark(value) or abs(value) > TOWERING * largest)


def sentinels_among(
    values: np.ndarray, shared: Collection[float] = ()
) -> tuple[set[float], set[float]]:
    """The conventional values that have nothing to do with the others: the sure, and the unsure.

    The unsure ones, such as 999 beside 40, may be a limit at which a steep output is clipped.

    Args:
        shared: The values that some run has given in each of several outputs. No limit does that.
    """
    distinct = np.unique(values).tolist()
    odd = [k for k in distinct if is_conventional(k) or (k == -1 and k in shared)]
    marks, huge = [k for k in odd if not _is_huge(k)], [k for k in odd if _is_huge(k)]
    sizes = np.abs(np.setdiff1d(distinct, marks))
    plain = np.abs(np.setdiff1d(distinct, odd))
    if not odd or len(sizes) < 2:
        return set(), set()
    least = _least_towering(
        sizes, plain.max() if len(plain) else np.median(sizes), 1, CONVENTIONAL_STEP
    )
    others = values[~np.isin(values, marks) & (np.abs(values) < least)]
    if len(others) < LEAST_OTHERS:
        return set(), set()
    low, high, size = others.min(), others.max(), np.abs(others).max()
    # Among fractions, no computation gives exactly -999, even if the output ranges beyond it.
    are_fractions = np.mean(others == others.round()) < 0.5
    far = {k for k in marks if k != -1 and max(low - k, k - high) > high - low}
    sure = {k for k in far if k < 0 or k in shared or k > TOWERING * size}
    sure |= {k for k in marks if k < 0 <= low}
    sure |= {k for k in marks if low < k < min(high, -1) and k.is_integer() and are_fractions}
    return sure | {k for k in huge if abs(k) >= least}, far - sure


def absurd_size(values: np.ndarray, proven: float = 0) -> float:
    """The size from which a few of the values tower over the rest, or infinity.

    Args:
        proven: The largest size that is known to be true.
    """
    sizes = np.sort(np.abs(values))
    if len(sizes) <= LEAST_OTHERS:
        return math.inf
    bulk = sizes[-1 - math.ceil(MOST_SHARE * len(sizes))]
    return _least_towering(values, max(bulk, proven), LEAST_OTHERS)


def _least_towering(
    values: np.ndarray, above: float, least_below: int, enough: float = math.inf
) -> float:
    """The least size that towers and is `above` this, with so many different ones below it."""
    sizes = np.unique(np.abs(values[values != 0]))
    logs, rows = np.log(sizes), np.flatnonzero(sizes > above)
    rows = rows[rows >= least_below]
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
