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
# A smaller miss, as a share of the output's spread, is a solver's ordinary imprecision.
LEAST_MISS = 0.02
# A value is explained if the new fit, leaving it out, misses by less than this share as much.
EXPLAINED = 0.5
# Residuals are noise if the nugget is this share of their variance.
NOISY = 0.5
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
    rows, scores, precision = _worst_first(fit, x, latent)
    gaps = np.flatnonzero(scores[:-1] > GAP * scores[1:]).tolist()
    if fit.noise * np.median(precision.diagonal()) > NOISY:
        # Under noise with heavy tails, the largest residuals are far apart by nature.
        gaps = [
            k
            for k in gaps
            if scores[k] / scores[k + 1]
            > scores[k + 1] / _median_score(precision, latent, rows[: k + 1])
        ]
    if not gaps:
        return {}
    rows = rows[: gaps[-1] + 1]
    misses = _misses(precision, latent, rows)[rows]
    is_large = np.abs(misses) > LEAST_MISS * np.delete(latent, rows).std()
    expected = fit.transform.inverse(latent[rows] - misses)
    return dict(zip(rows[is_large].tolist(), expected[is_large].tolist(), strict=True))


def _median_score(precision: np.ndarray, latent: np.ndarray, without: np.ndarray) -> float:
    """Of the standardised residuals, once some rows are replaced by their predictions."""
    residuals = precision @ (latent - _misses(precision, latent, without))
    return float(np.median(np.abs(residuals) / np.sqrt(precision.diagonal())))


def _misses(precision: np.ndarray, latent: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(n,) the residuals of these rows when they are left out together, and 0 for the others."""
    misses = np.zeros_like(latent)
    misses[rows] = np.linalg.lstsq(precision[np.ix_(rows, rows)], precision[rows] @ latent)[0]
    return misses


def _worst_first(
    fit: OutputFit, x: np.ndarray, latent: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, their standardised leave-one-out residuals, and the precision matrix of all rows.

    Each row is the worst once those before it are removed, so that outliers cannot mask each other
    (Rosner 1983). Residuals are from Rasmussen and Williams 2006, eq. 5.12, with a free mean.
    """
    points, noise = tensor(x), max(fit.noise, LEAST_NOISE)
    matrix = covariance_named(fit.kernel, x.shape[1], fit.parameters)(points, points)
    matrix.diagonal().add_(noise)
    precision = torch.cholesky_inverse(cholesky(matrix, noise)).numpy(force=True)
    sums = precision.sum(axis=0)
    precision -= np.outer(sums, sums / sums.sum())
    weights, diagonal = precision @ latent, precision.diagonal().copy()
    removed = np.empty((0, len(x)))  # The updated precision is `precision - removed.T @ removed`.
    rows: list[int] = []
    scores = []
    for _ in range(min(MOST_OUTLIERS, int(MOST_SHARE * len(x))) + 1):
        residuals = np.abs(weights) / np.sqrt(np.maximum(diagonal, 1e-300))
        residuals[rows] = -1
        rows.append(row := int(residuals.argmax()))
        scores.append(residuals[row])
        column = (precision[row] - removed[:, row] @ removed) / math.sqrt(
            max(diagonal[row], 1e-300)
        )
        weights = weights - column * math.copysign(residuals[row], weights[row])
        diagonal, removed = diagonal - column**2, np.vstack([removed, column])
    return np.array(rows), np.array(scores), precision


def _robust_fits(x: np.ndarray, y: np.ndarray, transform: Transform) -> Iterator[OutputFit]:
    """A plain kernel's fit without the values that stand out most from its fit to all."""
    some = np.random.default_rng(0).permutation(len(y))[:FIT_ROWS]
    x, y = x[some], y[some]
    if first := _plain_fit(x, y, transform):
        rows, scores, _ = _worst_first(first, x, first.transform.forward(y))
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
