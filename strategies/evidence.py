"""A test of whether failures depend on the inputs, which may be consulted after every run."""

import numpy as np
from scipy.special import betaln, logsumexp, xlogy

from leadline.surrogates.snapshot import MAX_MODEL_RESULTS

# Beta priors on (value, failure), after a nearest run that gave a value and after one that failed.
PRIORS = np.array([[1.5, 0.5], [0.5, 1.5]])
LOOK_BACK = 2_000


class Evidence:
    """How much better a run's nearest earlier one foretells its failure than any one rate does.

    It is an e-process, as in the universal inference of Wasserman, Ramdas and Balakrishnan 2020: if
    runs fail at random, it ever reaches k with a probability of at most 1 / k, however the points
    are chosen. With many inputs the nearest run says little, so it is also sought along each input,
    and along the line from the values to the failures.

    Attributes:
        log: Its logarithm, and `log_most` the largest that this has been after any run.
        nearest: For each run, the number of the nearest earlier one.
    """

    def __init__(self) -> None:
        self.log = self.log_most = 0.0
        self.nearest: list[int] = []
        # By the sense of "nearest", whether that run failed, and whether this one did.
        self._counts = np.zeros((0, 2, 2))

    def update(self, x: np.ndarray, failed: np.ndarray) -> None:
        """Given all embedded points so far, in their order. Only the new ones cost time."""
        senses = np.arange(2 + x.shape[1])
        if not self.nearest:
            self._counts, self.nearest = np.zeros((len(senses), 2, 2)), [0]
            self._counts[:, 0, int(failed[0])] = 1
        history = [self._counts.copy()]
        for row in range(len(self.nearest), min(len(x), MAX_MODEL_RESULTS)):
            first = max(0, row - LOOK_BACK)
            nearest = first + _nearest(x[first:row] - x[row], failed[first:row])
            self._counts[senses, failed[nearest].astype(int), int(failed[row])] += 1
            self.nearest.append(int(nearest[0]))
            history.append(self._counts.copy())
        logs = _log_evidence(np.array(history))
        self.log, self.log_most = float(logs[-1]), max(self.log_most, float(logs.max()))


def _log_evidence(counts: np.ndarray) -> np.ndarray:
    """(k,) from k tables of counts: the senses' mixed forecasts, over the rate that fits best."""
    values, failures = np.moveaxis(counts + PRIORS, -1, 0)
    forecasts = (betaln(values, failures) - betaln(*PRIORS.T)).sum(axis=2)
    columns = counts.shape[1] - 2
    mixed = logsumexp(forecasts, axis=1, b=[0.5, 0.25, *[0.25 / columns] * columns])
    totals = counts[:, 0].sum(axis=1)
    return mixed - xlogy(totals, totals / totals.sum(axis=1, keepdims=True)).sum(axis=1)


def _nearest(offsets: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """(2 + columns,) the rows: overall, along the line towards the failures, along each input."""
    line = (failed - failed.mean()) @ offsets
    distances = np.column_stack([np.square(offsets).sum(axis=1), offsets @ line, offsets])
    return np.abs(distances).argmin(axis=0)
