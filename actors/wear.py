"""Telling a worker that is worn out, by a leak or other state left in it, from a bad input.

Only a fresh worker can tell, and costs a set-up. So each kind of failure is tried on one until it
has happened there too, and from then on only after a streak, or at a point that has worked.
"""

import re
from collections import Counter

from leadline.problem.evaluation import Evaluation

# A campaign suspects an outage after as many, and so can still void them.
FIRST_TOLERATED_STREAK = 4
# The start of a message tells errors apart. Further on, it tends to quote the input.
TELLING_WORDS = 6


class Wear:
    """What a pool has learned about its oracle's kinds of failure."""

    def __init__(self) -> None:
        self._tolerated_streak: Counter[str] = Counter()
        self._good_points: set[int] = set()

    def may_explain(self, result: Evaluation, streak: int) -> bool:
        """Whether to doubt a used worker's result, with which it has failed so often in a row."""
        if result.outputs or result.cause == "bad-return":
            return False
        return streak > self._tolerated_streak[_kind(result)] or _hash(result) in self._good_points

    def learn(self, result: Evaluation, is_fresh: bool, doubted: Evaluation | None) -> None:
        """Take in a worker's result, and the failure that it was to check, if any."""
        if result.outputs:
            self._good_points.add(_hash(result))
            if doubted:
                del self._tolerated_streak[_kind(doubted)]
        elif is_fresh:
            # Each check that was in vain makes the next one rarer.
            tolerated = self._tolerated_streak[kind := _kind(result)] + bool(doubted)
            self._tolerated_streak[kind] = max(tolerated, FIRST_TOLERATED_STREAK)


def _hash(result: Evaluation) -> int:
    return hash(repr(result.point))


def _kind(failure: Evaluation) -> str:
    """The line that raised an exception, its type and its first words, without numbers or paths."""
    raised = re.findall(r"(?m)^  (File .*)\n(?: .*\n)*(.*)", failure.failure or "")
    if not raised:
        return str(failure.cause)
    place, message = raised[-1]
    words = [word for word in message.split() if not re.search(r"[\d/]", word)]
    return " ".join([place, *words[:TELLING_WORDS]])
