"""Telling the user of predictions where the constraint does not hold, and so no run has been."""

import logging
from typing import Any

import numpy as np

from leadline.model import HAIR, UNCHECKED_CONSTRAINT
from leadline.problem.space import Space

log = logging.getLogger("leadline")

# The constraint is called for one point at a time, which takes longer than a prediction.
MOST_CHECKED = 20_000


class ConstraintWatch:
    """Warns once. It refuses nothing, since maps are often drawn over the whole box.

    Args:
        space: With the constraint, if that is at hand.
    """

    def __init__(self, constrained: bool, space: Space | None) -> None:
        self._is_watching, self._space = constrained, space

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_space": None}  # A lambda cannot be pickled.

    def look_at(self, points: Any) -> None:
        if not self._is_watching:
            return
        if self._space is None:
            self._warn(UNCHECKED_CONSTRAINT)
            return
        unit = self._space.encode_near(points, HAIR)[0]
        rows = np.random.default_rng(0).choice(len(unit), min(len(unit), MOST_CHECKED), False)
        if (outside := rows[~self._space.allows(unit[rows])]).size:
            point = self._space.decode(unit[[outside.min()]])[0]
            self._warn(f"The constraint fails at {point}, so the prediction is an extrapolation.")

    def _warn(self, message: str) -> None:
        log.warning(message)
        self._is_watching = False
