"""Waiting out the faults that are known to be a machine's, such as a full disk."""

import logging
import statistics
import time
from collections import deque
from collections.abc import Iterable

from leadline.problem.errors import OracleError
from leadline.problem.evaluation import Evaluation

log = logging.getLogger("leadline")

# The default wait for the end of an outage: so many typical evaluations, within these limits.
PATIENCE_EVALUATIONS = 100
LEAST_PATIENCE_SECONDS, MOST_PATIENCE_SECONDS = 60, 86_400
LEAST_SET_UP_PATIENCE_SECONDS = 3_600


def default_patience(run_seconds: Iterable[float]) -> float:
    """Seconds after which an outage ends a campaign whose good runs took this long."""
    seconds = PATIENCE_EVALUATIONS * statistics.median(list(run_seconds) or [0])
    return min(max(seconds, LEAST_PATIENCE_SECONDS), MOST_PATIENCE_SECONDS)


class Downtime:
    """The time for which a pool has had nothing but outages.

    Args:
        patience: Seconds after which it gives up.
    """

    def __init__(self, patience: float | None = None) -> None:
        self._patience = patience
        self._since: float | None = None
        self._run_seconds: deque[float] = deque(maxlen=PATIENCE_EVALUATIONS)
        self._nodes: set[str] = set()

    @property
    def set_up_patience(self) -> float:
        """How long an oracle that has worked may fail to be set up in every worker."""
        default = max(default_patience(self._run_seconds), LEAST_SET_UP_PATIENCE_SECONDS)
        return self._patience or default

    def note_result(self, evaluation: Evaluation, node: str) -> None:
        self._since = None
        if evaluation.outputs:
            self._run_seconds.append(evaluation.seconds or 0)
        if node in self._nodes:
            self._nodes.remove(node)
            log.warning("The outage on %s is over.", node)

    def note_outage(self, evaluation: Evaluation, node: str, others_work: bool) -> float:
        """Returns the seconds that are left to wait, or raises if there are none."""
        now = time.monotonic()
        if self._since is None or others_work:
            self._since = now
        if node not in self._nodes:
            self._nodes.add(node)
            log.warning(
                "An outage on %s, which counts against no input. Pausing its workers, and trying "
                "again from time to time. %s",
                node,
                evaluation.last_words,
            )
        left = self._since + (self._patience or default_patience(self._run_seconds)) - now
        if left <= 0:
            raise OracleError(
                f"For {now - self._since:.0f} s, an outage has spoiled every run. Mend it and run "
                "again; these runs do not count. To wait longer, set max_outage.\n"
                f"The last one, on {node} at {evaluation.point}:\n"
                f"{(evaluation.failure or '').rstrip()}"
            )
        return left
