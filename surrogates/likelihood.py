"""The marginal likelihood of one covariance, and its optimum."""

import math

import numpy as np
import torch
from torch import Tensor

from leadline.surrogates.kernels import Covariance, Prior, tensor
from leadline.surrogates.optimise import differentiable, minimise
from leadline.surrogates.posterior import cholesky

ROUND_STEPS = 15
SCALING_DRAWS, OCCAM_DRAWS = 4, 16
# A round that gains less log likelihood than this is the last.
SETTLED = 0.5
# What a round may be hoped to gain for each row.
MOST_GAIN = 0.25


class Likelihood:
    """The likelihood of `y` at `x`, with the constant mean and the variance at their optima.

    Args:
        noise: Where to start the noise's variance, as a share of the signal's.
        total_rows: How many rows the model will hold, which may be more than it is fitted to.
    """

    def __init__(
        self, covariance: Covariance, x: np.ndarray, y: np.ndarray, noise: float, total_rows: int
    ) -> None:
        self.covariance, self.x = covariance, tensor(x)
        self._ones_and_y = tensor(np.column_stack([np.ones(len(y)), y]))
        self._log_noise = tensor([math.log(noise)])
        # The floor is what rounding in an n x n factorisation needs, and no more.
        floor = math.log(1e-14 * max(100, total_rows))
        noise_prior = Prior(math.log(1e-8), 10, floor, math.log(100))
        self._free = [*covariance.free.values(), (self._log_noise, noise_prior)]
        self._widths = torch.cat([torch.full_like(v, prior.width) for v, prior in self._free])
        self.mean, self.variance = 0.0, 1.0

    @property
    def noise(self) -> float:
        return math.exp(self._log_noise.item())

    def maximise(self, rounds: int, give_up_above: float = math.inf) -> float:
        """Fit the covariance and the noise in place, and return the negative log posterior.

        Some parameters are pinned down a million times more tightly than others, so each round
        scales them anew. It ends early if cost and penalty are not on their way below the limit.
        """
        cost = math.inf
        for left in reversed(range(rounds)):
            narrowing = (1 + self._scores(SCALING_DRAWS).square().sum(0)).sqrt()
            scales = (self._widths / narrowing).numpy()
            before, cost = cost, minimise(self._cost, self._free, ROUND_STEPS, scales)
            gain_to_come = min(left * (before - cost), len(self.x) * left * MOST_GAIN)
            least_penalty = float(narrowing.log().sum()) / 2
            if before - cost < SETTLED or cost + least_penalty - gain_to_come > give_up_above:
                break
        self._factorise(self.covariance(self.x, self.x))
        return cost

    def occam_penalty(self) -> float:
        """The log of the factor by which the data has narrowed the parameters (MacKay 1992)."""
        return float(torch.linalg.svdvals(self._scores(OCCAM_DRAWS)).square().log1p().sum() / 2)

    def left_out_errors(self) -> np.ndarray:
        factor, residual = self._factorise(self.covariance(self.x, self.x))
        inverse = torch.cholesky_inverse(factor)
        weights = torch.linalg.solve_triangular(factor.T, residual[:, None], upper=True)[:, 0]
        return (weights / inverse.diagonal()).numpy()

    def _scores(self, count: int) -> Tensor:
        """(count, parameters) whose Gram matrix estimates the Fisher information.

        They are the likelihood's gradients on draws from the model, per width of each prior.
        """
        values = [value for value, _ in self._free]
        draws = tensor(np.random.default_rng(0).choice([-1.0, 1.0], (len(self.x), count)))
        gradients = []
        with differentiable(values):
            signal = self.covariance(self.x, self.x)
            matrix = signal + torch.diag(self._log_noise.exp().expand(len(self.x)))
            factor = cholesky(matrix.detach().clone(), self.noise)
            inverse = torch.cholesky_inverse(factor)
            for weights in torch.linalg.solve_triangular(factor.T, draws, upper=True).T:
                slope = torch.addr(inverse, weights, weights, beta=-0.5, alpha=0.5)
                gradients.append(torch.cat(torch.autograd.grad(matrix, values, slope, True)))
        scores = torch.stack(gradients) * self._widths / math.sqrt(count)
        if not scores.isfinite().all():
            raise FloatingPointError("The marginal likelihood's gradient is not finite.")
        return scores

    def _factorise(self, signal: Tensor) -> tuple[Tensor, Tensor]:
        """The Cholesky factor and the whitened residuals. Sets `mean` and `variance`."""
        matrix = signal.clone()
        matrix.diagonal().add_(self.noise)
        factor = cholesky(matrix, self.noise)
        ones, y = torch.linalg.solve_triangular(factor, self._ones_and_y, upper=False).T
        self.mean = float(ones @ y / (ones @ ones))
        residual = y - self.mean * ones
        self.variance = max(float(residual @ residual) / len(y), 1e-30)
        return factor, residual

    def _cost(self) -> tuple[float, Tensor]:
        signal = self.covariance(self.x, self.x)
        with torch.no_grad():
            factor, residual = self._factorise(signal)
            value = len(self.x) * math.log(self.variance) / 2 + float(factor.diagonal().log().sum())
            weights = torch.linalg.solve_triangular(factor.T, residual[:, None], upper=True)[:, 0]
            # d cost = tr((K^-1 - w w^T / variance) dK) / 2 (Rasmussen and Williams 2006, eq. 5.9).
            slope = torch.cholesky_inverse(factor).addr_(weights, weights, alpha=-1 / self.variance)
        noise = self._log_noise.exp().sum()
        doubt = self.covariance.penalty(self.x)
        stand_in = (slope.T.flatten() @ signal.flatten() + slope.trace() * noise) / 2
        return value + doubt.item(), stand_in + doubt
