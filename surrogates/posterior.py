"""An exact GP posterior whose Cholesky factor grows by rows, so nothing is factorised twice."""

import math

import torch
from torch import Tensor

from leadline.surrogates.kernels import Covariance, tensor

# Rows are taken in, and queries answered, in blocks that bound the temporary memory.
BLOCK_ROWS = 1024
QUERY_ENTRIES = 2**20
# A discounted row's squared score ends up this many times below the limit.
DISCOUNT = 20
ROUNDING_MARGIN = 10


class Posterior:
    """A zero-mean GP given noisy observations, and optionally the places of results to come.

    The factor L of K + noise has the `observed` rows first, then the `supposed` ones. A GP's
    variance does not depend on the values seen, so pending points need no invented outputs.
    """

    def __init__(self, covariance: Covariance, columns: int) -> None:
        self.covariance = covariance
        self.x = tensor([]).reshape(0, columns)
        self.features = covariance.features(self.x)
        self.observed = 0
        self._rounding = 0.0
        self.supposed: list[bytes] = []
        self.y = self.x.new_empty(0)
        self.whitened = self.x.new_empty(0)  # L^-1 y
        self.weights = self.x.new_empty(0)  # K^-1 y
        self._precision = self.x.new_empty(0)  # diag(K^-1)
        # Padded with the identity: solving with the whole buffer is faster than copying a part.
        self.factor = self.x.new_empty((0, 0))

    def observe(self, x: Tensor, y: Tensor, noise: Tensor | float) -> None:
        """Condition on values `y` at `x`, in O(n^2) for each. Supposed points are dropped."""
        noise = torch.as_tensor(noise, dtype=x.dtype, device=x.device).expand(len(x))
        for start in range(0, len(x), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            self._absorb(self._whiten_new(x[block], y[block], noise[block]), y[block])

    def observe_one(self, x: Tensor, y: Tensor, noise: float, most: float) -> float:
        """As `observe` for one row. Returns its squared miss over the variance of its forecast.

        If that is above `most`, the row gets so much noise that it has next to no effect.
        """
        whitened = self._whiten_new(x, y[None], x.new_tensor([noise]))
        score = min(abs(float(whitened)), 1e150) ** 2
        if score > most:
            discount = math.sqrt(score / most * DISCOUNT)
            self.factor[self.observed, self.observed] *= discount
            whitened /= discount
        self._absorb(whitened, y[None])
        return score

    def suppose(self, x: Tensor, noise: float) -> None:
        """Make `x` the pending points. Rows shared with the previous call are kept."""
        keys = [row.tobytes() for row in x.numpy(force=True)]
        kept = common_prefix(self.supposed, keys)
        self.x, self.supposed = self.x[: self.observed + kept], keys
        if kept < len(x):
            self._append(x[kept:], x.new_full((len(x) - kept,), noise))

    def mean(self, x: Tensor) -> Tensor:
        """It is differentiable in `x` if that requires a gradient."""
        covariance, known = self.covariance, self.features[: self.observed]
        if x.requires_grad or not self.observed:
            return self.weights @ self._cross(covariance.features(x))
        blocks = x.split(max(1024, QUERY_ENTRIES // known.shape[1]))
        return torch.cat([covariance.weighted_sum(known, self.weights, each) for each in blocks])

    def predict(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the noise-free variance given the observed rows alone."""
        means, variances = [], []
        for features in map(self.covariance.features, x.split(BLOCK_ROWS)):
            cross = self._cross(features)
            means.append(self.weights @ cross)
            variances.append(self.covariance.variance(features) - self.solve(cross).square().sum(0))
        return torch.cat(means), torch.cat(variances).clamp_min(0)

    def joint(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """As `predict` for a few points, with their whole covariance matrix."""
        features = self.covariance.features(x)
        whitened = self.solve(cross := self._cross(features))
        prior = self.covariance.pair(features, features)
        return self.weights @ cross, prior - whitened.T @ whitened

    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        """Each observation's error when left out, and that error's variance, noise included.

        Rasmussen and Williams 2006, eq. 5.12.
        """
        return self.weights / self._precision, 1 / self._precision

    def _cross(self, features: Tensor) -> Tensor:
        return self.covariance.pair(self.features[: self.observed], features)

    def _whiten_new(self, x: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        """Extend the factor by `x`, and return the new entries of L^-1 y."""
        old, new = self.observed, self.observed + len(x)
        self.x, self.supposed = self.x[:old], []
        self._append(x, noise)
        residual = y - self.factor[old:new, :old] @ self.whitened
        corner = self.factor[old:new, old:new]
        return torch.linalg.solve_triangular(corner, residual[:, None], upper=False)[:, 0]

    def _absorb(self, whitened: Tensor, y: Tensor) -> None:
        old, new = self.observed, self.observed + len(y)
        unit_columns = y.new_zeros((new, len(y)))
        unit_columns[old:].fill_diagonal_(1)
        # The new rows of L^-1 are all that K^-1 = L^-T L^-1 gains.
        inverse_rows = self.solve(unit_columns, transposed=True)
        room = y.new_zeros(len(y))
        self.weights = torch.cat([self.weights, room]) + inverse_rows @ whitened
        self._precision = torch.cat([self._precision, room]) + inverse_rows.square().sum(1)
        self.y, self.whitened = torch.cat([self.y, y]), torch.cat([self.whitened, whitened])
        self.observed = new

    def _append(self, x: Tensor, noise: Tensor) -> None:
        old, new = len(self.x), len(self.x) + len(x)
        self.x = torch.cat([self.x, x])
        self.features = torch.cat([self.features[:old], self.covariance.features(x)])
        covariances = self.covariance.pair(self.features[old:], self.features).T
        cross = self.solve(covariances[:old])
        remainder = covariances[old:] - cross.T @ cross
        # A negative variance shows how large rounding has become. Less noise would amplify it.
        self._rounding = max(self._rounding, -ROUNDING_MARGIN * float(remainder.diagonal().min()))
        noise = noise.clamp_min(self._rounding)
        remainder.diagonal().clamp_min_(0).add_(noise)
        if new > len(self.factor):
            grown = torch.eye(new + max(32, new // 32), dtype=x.dtype, device=x.device)
            grown[:old, :old] = self.factor[:old, :old]
            self.factor = grown
        self.factor[old:new, :old] = cross.T
        self.factor[old:new, old:new] = cholesky(remainder, float(noise.min()))

    def solve(self, right: Tensor, transposed: bool = False) -> Tensor:
        """L^-1 right, or L^-T right, for as many leading rows of L as `right` has."""
        rows = len(right)
        padded = torch.nn.functional.pad(right, (0, 0, 0, len(self.factor) - rows))
        factor = self.factor.T if transposed else self.factor
        return torch.linalg.solve_triangular(factor, padded, upper=transposed)[:rows]


def cholesky(matrix: Tensor, jitter: float) -> Tensor:
    """Factorise, adding to the diagonal in place only if rounding has made that necessary."""
    for _ in range(16):
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if not failed:
            return factor
        jitter *= 10
        matrix.diagonal().add_(jitter)
    raise FloatingPointError("The covariance matrix is not positive definite.")


def common_prefix(a: list[bytes], b: list[bytes]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((index for index, (p, q) in pairs if p != q), min(len(a), len(b)))
