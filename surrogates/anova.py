"""Covariances that learn which inputs act alone, in pairs, or all together.

Each input has a one-dimensional covariance. Their sum, their products in pairs and their higher
products each get a weight (Duvenaud, Nickisch and Rasmussen 2011).
"""

import torch
from torch import Tensor

from leadline.surrogates.kernels import Covariance, Prior, tensor
from leadline.surrogates.polynomials import legendre, legendre_table
from leadline.surrogates.quick import tiles

# The (inputs, n, m) intermediate is made in pieces of this size, which stay in the cache.
PIECE_ENTRIES = 2**17


class Anova(Covariance):
    """A stationary kernel for each input."""

    def declare(self) -> None:
        super().declare()
        self.log_share = self.parameter("log_share", self.columns, Prior(0, 3, -20, 5), -1)
        self._declare_orders()

    def features(self, x: Tensor) -> Tensor:
        scaled = super().features(x)
        return torch.cat([scaled * (self.log_share - self.log_share.max()).div(2).exp(), scaled], 1)

    def pair(self, a: Tensor, b: Tensor) -> Tensor:
        a, total = self._by_input(a), self._by_order(self._mean_variances())
        pieces = b.split(max(32, PIECE_ENTRIES // (self.columns * max(1, a.shape[1]))))
        covariances = [self._by_order(self._per_input(a, self._by_input(each))) for each in pieces]
        return torch.cat(covariances, dim=1) / total

    def weighted_sum(self, a: Tensor, weights: Tensor, x: Tensor) -> Tensor:
        """As `_by_order`, but in place, and each order is summed before it is weighted."""
        lefts = self._by_input(a).contiguous().unbind()
        rights = self._by_input(self.features(x))[..., 0].contiguous()
        variances, line = self._mean_variances().tolist(), self.quick_kernel.on_a_line
        sums = x.new_zeros((3, len(x)))
        for piece, room in tiles(a, len(x), 5):
            alone, pairs, higher, other, spare = room
            line(lefts[0], rights[0, piece], variances[0], alone, spare)
            for k in range(1, self.columns):
                line(lefts[k], rights[k, piece], variances[k], other, spare)
                if k == 2:
                    torch.mul(other, pairs, out=higher)
                elif k > 2:
                    higher.addcmul_(other, torch.add(pairs, higher, out=spare))
                if k == 1:
                    torch.mul(other, alone, out=pairs)
                else:
                    pairs.addcmul_(other, alone)
                alone.add_(other)
            for order in range(min(3, self.columns)):
                sums[order, piece] = weights @ room[order]
        return self._weighted(weights.sum(), *sums) / self._by_order(self._mean_variances())

    def _declare_orders(self) -> None:
        self.log_pairs = self.parameter("log_pairs", 1, Prior(0, 6, -30, 4), -1)
        self.log_higher = self.parameter("log_higher", 1, Prior(0, 6, -30, 4), -2)

    def _by_input(self, features: Tensor) -> Tensor:
        """(inputs, n, k) what `_per_input` needs."""
        each = features.shape[1] // self.columns - 1
        return features[:, self.width :].view(len(features), self.columns, each).transpose(0, 1)

    def _per_input(self, a: Tensor, b: Tensor) -> Tensor:
        return self.kernel.forward(a, b) * self._mean_variances()[:, None, None]

    def _mean_variances(self) -> Tensor:
        return self.log_share.exp()

    def _by_order(self, each: Tensor) -> Tensor:
        # By recursion, since subtracting the low orders from a full product would lose the digits
        # that a nearly exact fit depends on.
        alone, *others = each.unbind()
        pairs = higher = alone.new_zeros(())
        for other in others:
            higher = torch.addcmul(higher, other, pairs + higher)
            pairs = torch.addcmul(pairs, other, alone)
            alone = alone + other
        return self._weighted(1, alone, pairs, higher)

    def _weighted(self, one: Tensor | int, alone: Tensor, pairs: Tensor, higher: Tensor) -> Tensor:
        return one + alone + self.log_pairs.exp() * pairs + self.log_higher.exp() * higher


class Polynomial(Anova):
    """Legendre polynomials for each input, with a learned variance for each degree."""

    DEGREE = 10

    def declare(self) -> None:
        size = self.columns
        self.log_share = self.parameter("log_share", size, Prior(-2, 4, -30, 4))
        self.log_decay = self.parameter("log_decay", size, Prior(-1.5, 1.5, -12, 0))
        self.log_degree = self.parameter("log_degree", size * self.DEGREE, Prior(0, 2.5, -20, 10))
        self._declare_orders()
        self._degrees = tensor(range(1, self.DEGREE + 1))

    def features(self, x: Tensor) -> Tensor:
        spectrum, k = self._spectrum(), self._degrees
        # The mean squared slope of each polynomial gives the length scale of their sum.
        inverse_lengths = (spectrum @ (2 * k * (k + 1) * (2 * k + 1)) / spectrum.sum()).sqrt()
        terms = legendre(x, self.DEGREE)[..., 1:] * spectrum.sqrt()
        return torch.cat([x * inverse_lengths, terms.flatten(1)], dim=1)

    def weighted_sum(self, a: Tensor, weights: Tensor, x: Tensor) -> Tensor:
        """The first two orders are a quadratic form in the polynomials, whatever the rows of `a`.

        The others are what is left of the product of all 1 + k. That costs a digit or two only if
        they have a large weight and yet next to no share, which no fit has reason to give them.
        """
        size, degree = self.columns, self.DEGREE
        if len(x) < size * degree:
            return weights @ self.pair(a, self.features(x))
        # For each input and result, its covariance with x as a polynomial in 2 x - 1.
        known = self._by_input(a) * self._spectrum().sqrt()[:, None]
        known = known @ legendre_table(degree, x.device)[:, 1:].T
        powers = x.new_ones((size, degree + 1, len(x)))
        centred = (2 * x - 1).T.contiguous()
        for k in range(degree):
            torch.mul(powers[:, k], centred, out=powers[:, k + 1])
        weighted = known.mT * weights
        alone = weighted.sum(2).flatten() @ powers.flatten(0, 1)
        pairs, higher = torch.zeros_like(alone), torch.zeros_like(alone)
        for k in range(1, size):
            form = (weighted[k] @ known[:k]).transpose(0, 1).flatten(1)
            pairs += (form @ powers[:k].flatten(0, 1)).mul_(powers[k]).sum(0)
        if size > 2:
            known[..., 0] += 1
            higher = _summed_products(weights, known, powers) - weights.sum() - alone - pairs
        total = self._by_order(self._mean_variances())
        return self._weighted(weights.sum(), alone, pairs, higher) / total

    def variance(self, features: Tensor) -> Tensor:
        each = self._by_input(features).square().sum(-1)
        return self._by_order(each) / self._by_order(self._mean_variances())

    def _per_input(self, a: Tensor, b: Tensor) -> Tensor:
        return a @ b.mT

    def _mean_variances(self) -> Tensor:
        return self._spectrum().sum(1)

    def _spectrum(self) -> Tensor:
        trend = self.log_share[:, None] + self.log_decay[:, None] * (self._degrees - 1)
        return (trend + self.log_degree.view(self.columns, -1)).exp()


def _summed_products(weights: Tensor, lefts: Tensor, rights: Tensor) -> Tensor:
    """(m,) `weights @ (lefts @ rights).prod(0)`, for (inputs, n, k) and (inputs, k, m)."""
    first, *others = lefts.unbind()
    sums = weights.new_empty(rights.shape[2])
    for piece, (product, other) in tiles(first, len(sums), 2):
        right, *further = rights[..., piece].unbind()
        torch.mm(first, right, out=product)
        for left, right in zip(others, further, strict=True):
            product.mul_(torch.mm(left, right, out=other))
        sums[piece] = weights @ product
    return sums
