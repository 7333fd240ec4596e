"""Between the journal and the planner: the steps that `Learner` and `Campaign` share."""

import logging
from pathlib import Path

from leadline.history import History
from leadline.journal import Journal
from leadline.problem.errors import InputError
from leadline.problem.job_folders import lasting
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


def as_folder(path: object) -> Path:
    """An absolute path, which a later change of directory cannot move, nor Ray delete."""
    if not isinstance(path, str | Path) or not str(path).strip():
        raise InputError(f"path must name a folder, not {path!r}.")
    return lasting(Path(path).expanduser().absolute())
