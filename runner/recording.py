"""Between the journal and the planner: the steps that `Learner` and `Campaign` share."""

import logging

from leadline.garbage import Screen
from leadline.history import History
from leadline.journal import Journal
from leadline.problem.evaluation import Evaluation
from leadline.strategies.models import Fit
from leadline.strategies.planner import Past

log = logging.getLogger("leadline")


def past_of(history: History) -> Past:
    """What a planner needs in order to carry on from this history."""
    snapshot = history.snapshot
    return Past(
        list(history.modelled),
        list(history.pending),
        history.spent + [each.point for each in history.shelved + history.rejected],
        Fit(snapshot.count, snapshot) if snapshot else None,
        history.verdict,
        [history.turn_of(each) for each in history.pending],
    )


class Feed:
    """Which results a planner has been told, starting from `past_of(history)`."""

    def __init__(self, history: History) -> None:
        self._history, self._revision = history, history.revision
        self._told, self._last = len(history.modelled), history.modelled[-1:]

    @property
    def is_outdated(self) -> bool:
        """Whether any of them has changed since, so that the planner has to be made anew."""
        last = self._history.modelled[max(0, self._told - 1) : self._told]
        return self._revision != self._history.revision or last != self._last

    def take(self) -> list[Evaluation]:
        """The results that are new since the last call."""
        results = self._history.modelled
        new, self._told, self._last = results[self._told :], len(results), results[-1:]
        return new


def record_fit(journal: Journal, screen: Screen, fit: Fit) -> None:
    if fit.snapshot:
        journal.append(fit.snapshot)
    screen.suspect(fit.outliers)
    if fit.remark:
        log.warning("%s", fit.remark)
    if fit.failure:
        log.warning(
            "The fit to %d results failed; the last good model stays in use.\n%s",
            fit.count,
            fit.failure,
        )
