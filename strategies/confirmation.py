"""What the judges share: when an estimate that looks good enough may be believed.

One low estimate proves little, since a flexible model can fit its own data by luck. So it has to
undercut the limit by a margin, and go on doing so while more results come in.
"""

import dataclasses
from collections.abc import Iterable

import numpy as np

from leadline.problem.observations import Observations
from leadline.problem.verdict import Verdict
from leadline.strategies.ledger import Ledger
from leadline.strategies.settings import Settings

# The estimate is itself uncertain, so it must undercut the limit by this factor.
SAFETY = 1.25
# It must then do so while this many further results come in, plus this share of the earlier ones.
LEAST_CHECKS, CHECK_SHARE, MOST_CHECKS = 10, 0.1, 60

# A feature that no run has touched is looked for with so many runs, and more for each input.
LEAST_SEARCH, SEARCH_PER_INPUT = 40, 20

NO_MODEL = "no model has been fitted to these results yet, which takes more of them"
CONTRADICTED = "a result contradicts the model, which has yet to be refitted"
NO_MARGIN = "the estimate is within the limit, but not yet by a safe margin, which takes more runs"
ONE_VALUE = "{} has had one value only, which may hide a narrow feature"
REACHES_ZERO = "{} reaches zero, where no relative error holds; use rmse instead"


def fewest_values(observations: Observations, outputs: Iterable[str]) -> int:
    """Confirmation is counted in values, since a failed run tests nothing."""
    return min(int(np.isfinite(observations.values(name)).sum()) for name in outputs)


def confirmed_at(since: int) -> int:
    """The number of values up to which an estimate has to hold that has held `since` so many."""
    return since + min(MOST_CHECKS, LEAST_CHECKS + round(CHECK_SHARE * since))


def search_size(inputs: int) -> int:
    return LEAST_SEARCH + SEARCH_PER_INPUT * inputs


def all_are_evaluated(settings: Settings, ledger: Ledger) -> bool:
    """Whether no point is left that could confirm anything."""
    listed = settings.allowed.listed
    return listed is not None and not len(ledger.pending) and ledger.has_used_all(listed)


def reached_unless_waiting(verdict: Verdict, since: int, left: int) -> Verdict:
    """For an error that has been within its limit `since` so many values, with some `left`."""
    if left <= 0:
        return dataclasses.replace(verdict, reached=True, since=since)
    note = f"the estimate is within the limit, and {left} more results have to confirm it"
    return dataclasses.replace(verdict, note=note, since=since)
