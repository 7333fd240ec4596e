"""How far the planner works ahead of the workers, and how often it hears from them."""

import math
from dataclasses import dataclass

SMALL_POOL = 32
MOST_AT_ONCE = 40
# With fixed points only the verdict and the map of failures lag, by this share of the results.
FIXED_BATCH_SHARE = 1 / 64
# Beside runs of this length, the seconds that the first fit takes are no loss.
LONG_RUN_SECONDS = 60


def slack(workers: int, fitted: bool, longest_run: float) -> int:
    """How many results beyond its share a model may lag by before dispatch waits for the next.

    Runs of equal length end together, and a whole round of them should not leave workers idle.
    But before the first fit, the next round would be chosen blind.
    """
    return workers if fitted or longest_run < LONG_RUN_SECONDS else 0


@dataclass(frozen=True)
class Pace:
    """In a large pool one result changes little, and each costs an update for every pending point.

    Attributes:
        queue: How many points wait for a worker.
        replaces: Whether those are withdrawn, and proposed anew, when a result arrives.
        batch: For how many results, or gaps in the queue, the planner is worth consulting.
        most: How many points to ask for at once, since none starts until all are chosen.
    """

    queue: int
    replaces: bool = True
    batch: int = 1
    most: float = math.inf

    @classmethod
    def of(cls, workers: int, serial: bool, fixed: bool, results: int) -> "Pace":
        """For this many workers. If the points are `fixed`, they do not depend on results."""
        if serial:
            return cls(0)  # Each point sees every result, so a seed reproduces the campaign.
        if fixed:
            batch = min(1 + int(FIXED_BATCH_SHARE * results), MOST_AT_ONCE)
            return cls(2 * (workers + batch - 1), batch=batch)
        if workers <= SMALL_POOL:
            return cls(math.ceil(workers / 4))
        queue = max(SMALL_POOL // 4, workers // 8)
        return cls(queue, False, workers // 16, max(MOST_AT_ONCE, queue))
