"""Choosing and fitting the GP of one output by marginal likelihood."""

import math

import numpy as np
import torch
from torch import Tensor

from leadline.surrogates.kernels import KERNELS, Covariance, Prior, tensor
from leadline.surrogates.optimise import minimise
from leadline.surrogates.posterior import cholesky
from leadline.surrogates.snapshot import OutputFit
from leadline.surrogates.transforms import Transform, transforms_for

MAX_FIT_ROWS = 2_000
MAX_CONTEST_ROWS = 400
STARTING_NOISE = 1e-4


def fit_output(
    x: np.ndarray, y: np.ndarray, previous: OutputFit | None, contest: bool
) -> OutputFit:
    """Fit the values `y` at the embedded points `x`.

    The previous fit is the starting point. With `contest`, or if it no longer suits the data,
    every kernel and transform competes with it.
    """
    transforms = {each.kind: each for each in transforms_for(y)}
    if transforms["linear"].is_constant:
        parameters = Covariance("matern52", x.shape[1]).parameters
        return OutputFit("matern52", parameters, transforms["linear"], 0, 1, STARTING_NOISE)
    if previous and (previous.transform.is_constant or previous.transform.kind not in transforms):
        previous = None
    if previous is None or contest:
        rows = _spread_rows(len(y), MAX_CONTEST_ROWS)
        entrants: list[tuple[str, Transform, OutputFit | None]] = [
            (kernel, transform, None) for kernel in KERNELS for transform in transforms.values()
        ]
        if previous:
            entrants.append((previous.kernel, transforms[previous.transform.kind], previous))
        fits = [_fit(x[rows], y[rows], len(y), *entrant) for entrant in entrants]
        previous = min(fits, key=lambda each: each[0])[1]
        if len(rows) == len(y):
            return previous
    rows = _spread_rows(len(y), MAX_FIT_ROWS)
    transform = transforms[previous.transform.kind]
    return _fit(x[rows], y[rows], len(y), previous.kernel, transform, previous)[1]


def _spread_rows(count: int, most: int) -> np.ndarray:
    """At most `most` row numbers. Random, since every k-th Sobol point fills only a slab."""
    return np.sort(np.random.default_rng(count).permutation(count)[:most])


def _fit(
    x: np.ndarray,
    y: np.ndarray,
    total_rows: int,
    kernel: str,
    transform: Transform,
    start: OutputFit | None,
) -> tuple[float, OutputFit]:
    """Return the negative log posterior in the user's units, and the fit that attains it."""
    covariance = Covariance(kernel, x.shape[1], start.parameters if start else None)
    log_noise = tensor([math.log(start.noise if start else STARTING_NOISE)])
    # The floor is what rounding in an n x n factorisation needs, and no more.
    floor = math.log(1e-14 * max(100, total_rows))
    noise_prior = Prior(math.log(1e-8), 10.0, floor, math.log(100))
    latent = transform.forward(y)
    likelihood = _ProfileLikelihood(covariance, log_noise, tensor(x), tensor(latent))
    free = [*covariance.free.values(), (log_noise, noise_prior)]
    cost = minimise(likelihood.cost, free, len(y), steps=25 if start else 50)
    likelihood.cost()
    fit = OutputFit(
        kernel,
        covariance.parameters,
        transform,
        likelihood.mean,
        likelihood.variance,
        float(log_noise.exp()),
    )
    return cost + float(np.log(transform.slope(latent)).sum()), fit


class _ProfileLikelihood:
    """The likelihood with the constant mean and the variance at their closed-form optima."""

    def __init__(self, covariance: Covariance, log_noise: Tensor, x: Tensor, y: Tensor) -> None:
        self.covariance, self.log_noise, self.x = covariance, log_noise, x
        self.ones_and_y = torch.stack([torch.ones_like(y), y], dim=1)
        self.mean, self.variance = 0.0, 1.0

    def cost(self) -> tuple[float, Tensor]:
        rows = len(self.x)
        signal, noise = self.covariance(self.x, self.x), self.log_noise.exp()
        with torch.no_grad():
            matrix = signal.clone()
            matrix.diagonal().add_(noise)
            factor = cholesky(matrix, float(noise))
            ones, y = torch.linalg.solve_triangular(factor, self.ones_and_y, upper=False).T
            self.mean = float(ones @ y / (ones @ ones))
            residual = y - self.mean * ones
            self.variance = max(float(residual @ residual) / rows, 1e-30)
            value = rows * math.log(self.variance) / 2 + float(factor.diagonal().log().sum())
            weights = torch.linalg.solve_triangular(factor.T, residual[:, None], upper=True)[:, 0]
            # d cost = tr((K^-1 - w w^T / variance) dK) / 2 (Rasmussen and Williams 2006, eq. 5.9).
            slope = torch.cholesky_inverse(factor).addr_(weights, weights, alpha=-1 / self.variance)
        return value, (slope.T.flatten() @ signal.flatten() + slope.trace() * noise.sum()) / 2
