"""The stationary kernels again, in few passes and without gradients, for means at many points."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

LOG2_E = math.log2(math.e)
# Smaller powers of two would end as subnormal numbers, which are many times slower.
LEAST_POWER = -300
# Sums go through the covariances in tiles of this size, a few of which fit in the cache.
TILE_ENTRIES = 2**17


def tiles(a: Tensor, points: int, count: int) -> Iterator[tuple[slice, tuple[Tensor, ...]]]:
    """Pieces of the points, each with `count` (len(a), piece) tensors to work in."""
    step = max(32, min(points, TILE_ENTRIES // len(a)))
    room = a.new_empty((count, len(a) * step))
    whole = room.view(count, -1, step).unbind()
    for start in range(0, points - step + 1, step):
        yield slice(start, start + step), whole
    if rest := points % step:
        yield slice(points - rest, points), room[:, : len(a) * rest].view(count, -1, rest).unbind()


class QuickKernel:
    """What `kernels.unit_kernel(shape)` gives, to rounding. Powers of 2 cost a third of `exp`."""

    def __init__(self, shape: str) -> None:
        self._is_rbf = shape == "rbf"

    def sums(self, weights: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """(..., m) the (..., n) `weights` times the correlations of the rows of `a` and `b`."""
        left, right = self._factors(a, b)
        sums = b.new_empty((*weights.shape[:-1], len(b)))
        for piece, (squares, spare) in tiles(a, len(b), 2):
            torch.mm(left, right[:, piece], out=squares)
            sums[..., piece] = weights @ self._correlations(squares, spare)
        return sums

    def on_a_line(self, a: Tensor, b: Tensor, variance: float, out: Tensor, spare: Tensor) -> None:
        """Put the covariances between the numbers `a` (n, 1) and `b` (m,) into `out`."""
        if self._is_rbf:
            gaps, top = torch.sub(a, b, out=out), a.new_tensor(math.log2(variance))
            torch.addcmul(top, gaps, gaps, value=-LOG2_E / 2, out=out)
            out.clamp_min_(LEAST_POWER).exp2_()
            return
        scale = math.sqrt(5) * LOG2_E
        gaps = torch.sub(scale * a, scale * b, out=spare).abs_().clamp_max_(-LEAST_POWER)
        _matern(gaps, variance, out)

    def _factors(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        """Their product is a multiple of the squared distances. Centring keeps the digits."""
        centre = a.mean(0)
        a, right = a - centre, b.new_ones((b.shape[1] + 2, len(b)))
        left = torch.cat([-2 * a, a.square().sum(1, keepdim=True), a.new_ones((len(a), 1))], dim=1)
        right[-1] = right[:-2].copy_(b.T).sub_(centre[:, None]).square().sum(0)
        return left * (-LOG2_E / 2 if self._is_rbf else 5 * LOG2_E**2), right

    def _correlations(self, squares: Tensor, spare: Tensor) -> Tensor:
        if self._is_rbf:
            return squares.clamp_(LEAST_POWER, 0).exp2_()
        squares.clamp_(1e-100, LEAST_POWER**2)
        return _matern(torch.rsqrt(squares, out=spare).mul_(squares), 1.0, squares)


def _matern(t: Tensor, variance: float, out: Tensor) -> Tensor:
    """(1 + r + r^2 / 3) exp(-r) = ((r + 1.5)^2 + 0.75) exp(-r) / 3, where r = t / log2(e)."""
    shift = 1.5 * LOG2_E
    t = torch.sub(t.new_tensor(-shift), t, out=t)
    factor = variance * 2**shift / 3
    torch.addcmul(t.new_tensor(0.75 * factor), t, t, value=factor / LOG2_E**2, out=out)
    return out.mul_(t.exp2_())
