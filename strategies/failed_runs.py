"""Which runs gave no value of an output, and what it takes to rule out bad luck."""

import numpy as np

from leadline.problem.observations import Observations

# Failures at random pass for a pattern in at most one of so many campaigns.
PROVEN = 200


def has_failed(observations: Observations, output: str) -> bool:
    return bool(observations.failures) or observations.has_gaps(output)


def lacks_value(observations: Observations, output: str) -> np.ndarray:
    """(n,) true where a run failed, or the oracle left this output out."""
    return (observations.shows_presence(output) | ~observations.valid) & ~observations.gave(output)
