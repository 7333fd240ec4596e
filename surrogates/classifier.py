"""A GP classifier of where the oracle gives a value.

Expectation propagation (Minka 2001; Rasmussen and Williams 2006, section 3.6) turns each label into
a noisy number, a site. The classifier is then a `Posterior`, and later labels are rank-one updates.
"""

import math

import numpy as np
import torch
from torch import Tensor

from leadline.surrogates.kernels import Covariance, Prior, tensor
from leadline.surrogates.optimise import minimise
from leadline.surrogates.posterior import Posterior, cholesky
from leadline.surrogates.snapshot import Parameters

MAX_FIT_ROWS = 500
MAX_ROWS = 2_000
LABEL_BLOCK = 128
# A label that was predicted this surely teaches nothing, and is not kept.
SURE = 0.999
LEAST_SITE_PRECISION = 1e-9
# A large amplitude makes a sharp border, as most failures have; a small one means bad luck.
LOG_VARIANCE_PRIOR = Prior(math.log(100), 2.5, math.log(1e-2), math.log(1e5))


class Classifier:
    """The probability of a true label, given `labels` at the embedded points `x`."""

    def __init__(self, parameters: Parameters, x: np.ndarray, labels: np.ndarray) -> None:
        covariance = _LatentCovariance("matern52", x.shape[1], parameters)
        rows = _fit_rows(labels)
        sites = _Sites(covariance, tensor(x[rows]), labels[rows])
        sites.cost()
        self.posterior = Posterior(covariance, x.shape[1])
        self.posterior.observe(sites.x, sites.values, 1 / sites.precisions)
        self.observe(x[~rows], labels[~rows])

    def observe(self, x: np.ndarray, labels: np.ndarray) -> None:
        """Take in later labels one by one, each with its site fixed on arrival."""
        points, signs = tensor(x), tensor(2.0 * labels - 1)
        for start in range(0, len(points), LABEL_BLOCK):
            if self.posterior.observed < MAX_ROWS:
                block = slice(start, start + LABEL_BLOCK)
                self._observe_block(points[block], signs[block])

    def _observe_block(self, points: Tensor, signs: Tensor) -> None:
        """The sites follow from the block's own joint distribution, so the factor grows once."""
        mean, covariance = self.posterior.joint(points)
        rows: list[int] = []
        values, noises, row = torch.empty_like(mean), torch.empty_like(mean), -1
        while self.posterior.observed + len(rows) < MAX_ROWS:
            variance = covariance.diagonal().clamp_min(0)
            news = (probability(signs * mean, variance)[row + 1 :] < SURE).nonzero()
            if not len(news):
                break
            rows.append(row := row + 1 + int(news[0]))
            _, values[row], precision = _match_moments(mean[row], variance[row], signs[row])
            noises[row] = 1 / precision
            gain = covariance[row] / (variance[row] + noises[row])
            mean = mean + gain * (values[row] - mean[row])
            covariance = covariance - torch.outer(gain, covariance[row])
        self.posterior.observe(points[rows], values[rows], noises[rows])

    def predict(self, x: np.ndarray) -> np.ndarray:
        return probability(*self.posterior.predict(tensor(x))).numpy(force=True)


def probability(mean: Tensor, variance: Tensor) -> Tensor:
    return torch.special.ndtr(mean / (1 + variance).sqrt())


def fit_classifier(x: np.ndarray, labels: np.ndarray, previous: Parameters | None) -> Parameters:
    """The hyperparameters that best explain `labels` at the embedded points `x`."""
    covariance = _LatentCovariance("matern52", x.shape[1], previous)
    rows = _fit_rows(labels)
    sites = _Sites(covariance, tensor(x[rows]), labels[rows])
    minimise(sites.cost, covariance.free.values(), steps=10 if previous else 25)
    return covariance.parameters


def _fit_rows(labels: np.ndarray) -> np.ndarray:
    """A mask of at most `MAX_FIT_ROWS` rows, in which a rare label keeps a fair number."""
    order = np.random.default_rng(0).permutation(len(labels))
    rare = order[labels[order] == (labels.mean() < 0.5)][: MAX_FIT_ROWS // 10]
    rows = np.zeros(len(labels), dtype=bool)
    rows[rare] = True
    rows[order[~rows[order]][: MAX_FIT_ROWS - len(rare)]] = True
    return rows


class _LatentCovariance(Covariance):
    """A Matern kernel with a free amplitude, plus a constant for the overall rate of failure."""

    def declare(self) -> None:
        # With one bit from each run, lengths need a firmer prior, and borders are mostly smooth.
        prior = Prior(math.log(0.9 * math.sqrt(self.columns)), 1, -6, 9)
        self.log_length = self.parameter("log_length", self.columns, prior)
        self.log_variance = self.parameter("log_variance", 1, LOG_VARIANCE_PRIOR)

    def pair(self, a: Tensor, b: Tensor) -> Tensor:
        return self.log_variance.exp() * super().pair(a, b) + 4

    def variance(self, features: Tensor) -> Tensor:
        return self.log_variance.exp() * super().variance(features) + 4


class _Sites:
    """The numbers and precisions that stand in for the labels."""

    def __init__(self, covariance: Covariance, x: Tensor, labels: np.ndarray) -> None:
        self.covariance, self.x, self.signs = covariance, x, tensor(2.0 * labels - 1)
        self.values = self.signs * covariance.variance(x).sqrt() / 2
        self.precisions = 1 / covariance.variance(x)

    def cost(self) -> tuple[float, Tensor]:
        """Update all sites at once until they settle; return minus the log evidence."""
        signal = self.covariance(self.x, self.x)
        with torch.no_grad():
            for _ in range(60):
                factor = cholesky(signal + torch.diag(1 / self.precisions), 1e-10)
                inverse = torch.cholesky_inverse(factor)
                weights, diagonal = inverse @ self.values, inverse.diagonal()
                # A site's cavity is its leave-one-out prediction.
                mean = self.values - weights / diagonal
                variance = (1 / diagonal - 1 / self.precisions).clamp_min(0)
                log_mass, values, precisions = _match_moments(mean, variance, self.signs)
                fit = self.values @ weights - (weights.square() / diagonal - diagonal.log()).sum()
                value = float(fit / 2 + factor.diagonal().log().sum() - log_mass.sum())
                shift = precisions * (values - mean) - self.precisions * (self.values - mean)
                if (shift.abs() * variance.sqrt()).max() < 5e-3:
                    break
                # Damped, because sites that are updated together overshoot.
                pull = 0.4 * self.precisions * self.values + 0.6 * precisions * values
                self.precisions = 0.4 * self.precisions + 0.6 * precisions
                self.values = pull / self.precisions
            slope = inverse.addr_(weights, weights, alpha=-1)
        return value, (slope * signal).sum() / 2


def _match_moments(mean: Tensor, variance: Tensor, sign: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A label's log probability, and the value and precision of the site that mimics it."""
    spread = (1 + variance).sqrt()
    z = sign * mean / spread
    log_mass = torch.special.log_ndtr(z)
    hazard = (-z.square() / 2 - math.log(2 * math.pi) / 2 - log_mass).exp()
    curvature = hazard * (z + hazard) / spread.square()
    precision = (curvature / (1 - curvature * variance)).clamp_min(LEAST_SITE_PRECISION)
    return log_mass, mean + sign * spread / (z + hazard), precision
