"""Telling a worker that is worn out, by a leak or other state left in it, from a bad input.

Only a fresh worker can tell, and costs a set-up. So each kind of failure is tried on one until it
has happened there too, and from then on only when a worker fails many times in a row.
"""

import re
from collections import Counter

from leadline.problem.evaluation import Evaluation

# Where a third of the inputs fail, one run in 120 starts a longer streak than this.
FIRST_TOLERATED_STREAK = 3


class Wear:
    """What a pool has learned about its oracle's kinds of failure."""

    def __init__(self) -> None:
        self._tolerated_streak: Counter[str] = Counter()

    def may_explain(self, result: Evaluation, streak: int) -> bool:
        """Whether to doubt a used worker's result, after which it has failed so often in a row."""
        if result.outputs or result.cause == "bad-return":
            return False
        return streak > self._tolerated_streak[_kind(result)]

    def learn(self, doubted: Evaluation | None, fresh: Evaluation) -> None:
        """Take in a fresh worker's result, and the failure that it was to check, if any."""
        if doubted and fresh.outputs:
            del self._tolerated_streak[_kind(doubted)]
        elif not fresh.outputs:
            tolerated = self._tolerated_streak[kind := _kind(fresh)] * (2 if doubted else 1)
            self._tolerated_streak[kind] = max(tolerated, FIRST_TOLERATED_STREAK)


def _kind(failure: Evaluation) -> str:
    """The line that raised an exception, and its type. The message may differ with the input."""
    raised = re.findall(r"(?m)^  (File .*)\n(?: .*\n)*([\w.]+)", failure.failure or "")
    return " ".join(raised[-1]) if raised else str(failure.cause)
