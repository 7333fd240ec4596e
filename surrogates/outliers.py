"""Finding the few values that all the others contradict.

This only raises a suspicion, since a narrow peak looks the same. A run beside the value decides.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch

from leadline.problem.observations import Observations
from leadline.surrogates.catalogue import Entrant, covariance_named
from leadline.surrogates.contest import Contest
from leadline.surrogates.gp import GaussianProcess
from leadline.surrogates.kernels import tensor
from leadline.surrogates.posterior import cholesky
from leadline.surrogates.snapshot import MAX_MODEL_RESULTS, OutputFit, Snapshot
from leadline.surrogates.threads import numerics
from leadline.surrogates.transforms import Transform, transforms_for

# An outlier's standardised residual is this many times the largest among the other values. With
# normal errors that is over ten deviations. benchmarks/garbage.py counts the false alarms.
GAP = 4
# A kink or a jump elsewhere can hide that gap. So it is enough to be this many times the largest
# among so many neighbours, and one more for each column.
LOCAL_GAP, NEIGHBOURS = 6, 6
# A smaller miss, as a share of the output's spread, is a solver's ordinary imprecision.
LEAST_MISS = 0.02
# A value is explained if the new fit, leaving it out, misses by less than this share as much.
EXPLAINED = 0.5
# Garbage is rare. More values than this share are a feature of the output.
MOST_SHARE, MOST_OUTLIERS = 0.1, 50
# With fewer values than this, plus one for each column, any of them can look odd.
LEAST_ROWS = 12
# Far below LEAST_MISS, and enough to keep the updates of the precision matrix stable.
LEAST_NOISE = 1e-7
BLOCK_ROWS, FIT_ROWS = 1_500, 200


def find_outliers(
    observations: Observations, snapshot: Snapshot, previous: Snapshot | None
) -> dict[str, dict[int, float]]:
    """By output, the rows of the outliers, each with what the other values predict there."""
    x, found = observations.space.embed(observations.x), {}
    with numerics(min(len(x), BLOCK_ROWS)):
        for name, fit in snapshot.outputs.items():
            y = observations.values(name)
            rows = np.flatnonzero(np.isfinite(y))[:MAX_MODEL_RESULTS]
            outliers = _under_any_fit(
                x[rows], y[rows], fit, previous.outputs.get(name) if previous else None
            )
            found[name] = {int(rows[row]): expected for row, expected in outliers.items()}
    return found


def _under_any_fit(
    x: np.ndarray, y: np.ndarray, fit: OutputFit, previous: OutputFit | None
) -> dict[int, float]:
    """A flexible kernel bends to an outlier that it is fitted to.

    So the values are also held against the `previous` fit, and a plain one without the worst.
    """
    if len(y) < LEAST_ROWS + x.shape[1] or fit.transform.is_constant:
        return {}
    fits = [fit] if previous is None or previous.transform.is_constant else [fit, previous]
    fits += _robust_fits(x, y, fit.transform)
    # At random, so that each block covers the space, and the cost is linear in the values.
    blocks = np.array_split(
        np.random.default_rng(0).permutation(len(y)), math.ceil(len(y) / BLOCK_ROWS)
    )
    found: dict[int, float] = {}
    for block in blocks:
        outliers: dict[int, float] = {}
        for each in fits:
            rows = np.flatnonzero(each.transform.covers(y[block]))
            among = _outliers_of(each, x[block[rows]], y[block[rows]])
            outliers |= {int(rows[row]): expected for row, expected in among.items()}
        for row in _unexplained(fit, x[block], y[block], outliers):
            found[int(block[row])] = outliers[row]
    return found


def _unexplained(
    fit: OutputFit, x: np.ndarray, y: np.ndarray, outliers: dict[int, float]
) -> list[int]:
    """Those that the new fit cannot predict from the other values, as it can beside a jump."""
    if not outliers:
        return []
    misses = np.abs(GaussianProcess(fit, x, y).leave_one_out() - y)
    return [
        row
        for row, expected in outliers.items()
        if misses[row] > EXPLAINED * abs(y[row] - expected)
    ]


def _outliers_of(fit: OutputFit, x: np.ndarray, y: np.ndarray) -> dict[int, float]:
    if len(y) < LEAST_ROWS:
        return {}
    latent = fit.transform.forward(y)
    ranking = _Ranking(fit, x, latent)
    rows, scores, spread = ranking.rows, ranking.scores, np.delete(latent, ranking.rows).std()
    gaps = scores[:-1] / (scores[1:] + 1e-300)
    is_local = scores > LOCAL_GAP * ranking.nearby
    if ranking.is_noise and ranking.median_miss > LEAST_MISS / 4 * spread:
        # Under noise with heavy tails, the largest residuals are far apart by nature.
        gaps *= gaps > scores[1:] / ranking.median_score
        is_local[:] = False
    leading = np.flatnonzero(gaps > GAP).max(initial=-1) + 1
    rows = rows[is_local | (np.arange(len(rows)) < leading)]
    if not len(rows):
        return {}
    # The residuals of these values when they are left out together.
    precision = ranking.precision
    misses = np.linalg.lstsq(precision[np.ix_(rows, rows)], precision[rows] @ latent)[0]
    is_large = np.abs(misses) > LEAST_MISS * np.delete(latent, rows).std()
    expected = fit.transform.inverse(latent[rows] - misses)
    return dict(zip(rows[is_large].tolist(), expected[is_large].tolist(), strict=True))


class _Ranking:
    """The worst rows by their standardised leave-one-out residuals.

    Each is the worst once those before it are removed, so that outliers cannot mask each other
    (Rosner 1983). Residuals are from Rasmussen and Williams 2006, eq. 5.12, with a free mean.

    Attributes:
        rows, scores: Those rows and residuals.
        nearby: For each, the largest residual among its neighbours once it is removed.
        median_score, median_miss: Of the rest, standardised and on the model's scale.
        is_noise: Whether most of a residual's variance is the nugget.
    """

    def __init__(self, fit: OutputFit, x: np.ndarray, latent: np.ndarray) -> None:
        self.precision = precision = _precision(fit, x)
        weights, diagonal = precision @ latent, precision.diagonal().copy()
        removed = np.empty((0, len(x)))  # The precision is by now less `removed.T @ removed`.
        is_left, rows, scores, nearby = np.ones(len(x), dtype=bool), [], [], []
        residuals = weights / np.sqrt(diagonal)
        for _ in range(min(MOST_OUTLIERS, int(MOST_SHARE * len(x))) + 1):
            row = int(np.abs(residuals).argmax())
            rows.append(row)
            scores.append(abs(residuals[row]))
            column = (precision[row] - removed[:, row] @ removed) / math.sqrt(diagonal[row])
            weights, removed = weights - column * residuals[row], np.vstack([removed, column])
            diagonal, is_left[row] = np.maximum(diagonal - column**2, 1e-12), False
            residuals = is_left * weights / np.sqrt(diagonal)
            distances = np.where(is_left, np.linalg.norm(x - x[row], axis=1), np.inf)
            nearby.append(np.abs(residuals[np.argsort(distances)[: NEIGHBOURS + x.shape[1]]]).max())
        self.rows, self.scores, self.nearby = np.array(rows), np.array(scores), np.array(nearby)
        self.median_score = np.median(np.abs(residuals[is_left])) + 1e-300
        self.median_miss = np.median(np.abs(weights / diagonal)[is_left])
        self.is_noise = fit.noise * np.median(diagonal) > 0.5


def _precision(fit: OutputFit, x: np.ndarray) -> np.ndarray:
    points, noise = tensor(x), max(fit.noise, LEAST_NOISE)
    matrix = covariance_named(fit.kernel, x.shape[1], fit.parameters)(points, points)
    matrix.diagonal().add_(noise)
    precision = torch.cholesky_inverse(cholesky(matrix, noise)).numpy(force=True)
    sums = precision.sum(axis=0)
    return precision - np.outer(sums, sums / sums.sum())


def _robust_fits(x: np.ndarray, y: np.ndarray, transform: Transform) -> Iterator[OutputFit]:
    """A plain kernel's fit without the values that stand out most from its fit to all."""
    some = np.random.default_rng(0).permutation(len(y))[:FIT_ROWS]
    x, y = x[some], y[some]
    if first := _plain_fit(x, y, transform):
        ranking = _Ranking(first, x, first.transform.forward(y))
        rows, scores = ranking.rows, ranking.scores
        worst = rows[: np.argmax(scores[:-1] / (scores[1:] + 1e-300)) + 1]
        if second := _plain_fit(np.delete(x, worst, axis=0), np.delete(y, worst), transform):
            yield second


def _plain_fit(x: np.ndarray, y: np.ndarray, like: Transform) -> OutputFit | None:
    transforms = transforms_for(y)
    transform = transforms.get(like.kind, transforms["linear"])
    if transform.is_constant:
        return None
    contest = Contest(x, y, len(y))
    contest.challenge(Entrant("rbf"), transform)
    try:
        return contest.winner(relative=0)
    except FloatingPointError:
        return None
