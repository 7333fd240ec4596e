"""Between the journal and the planner: the steps that `Learner` and `Campaign` share."""

import logging

from leadline.history import History
from leadline.journal import Journal
from leadline.strategies.models import Fit
from leadline.strategies.planner import Past

log = logging.getLogger("leadline")


def past_of(history: History) -> Past:
    """What a planner needs in order to carry on from this history."""
    snapshot = history.snapshot
    fit = Fit(snapshot.count, snapshot) if snapshot else None
    evaluations, pending = list(history.evaluations), list(history.pending)
    spent = history.spent + [each.point for each in history.shelved]
    return Past(evaluations, pending, spent, fit, history.verdict)


def record_fit(journal: Journal, fit: Fit) -> None:
    if fit.snapshot:
        journal.append(fit.snapshot)
    if fit.failure:
        log.warning(
            "The fit to %d results failed; the last good model stays in use.\n%s",
            fit.count,
            fit.failure,
        )
