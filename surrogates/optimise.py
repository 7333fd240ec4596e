"""Maximising a marginal likelihood over hyperparameters."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from leadline.surrogates.kernels import Prior, tensor

# A gain in log likelihood below which a search ends.
TOLERANCE = 0.01
OFFSET = 1e5


def minimise(
    cost: Callable[[], tuple[float, Tensor]],
    free: Iterable[tuple[Tensor, Prior]],
    steps: int,
    scales: np.ndarray | float = 0.3,
) -> float:
    """Set the `free` tensors to the minimum of a cost plus their priors' penalty, and return it.

    `cost` returns its value and a scalar with the same gradient, which spares autograd the
    factorisation. The search starts from the tensors' present values. `scales` says for each entry
    about how far it can move before the cost changes by 1.
    """
    values, priors = zip(*free, strict=True)
    sizes = [len(value) for value in values]
    centre, width, low, high = np.repeat([astuple(each) for each in priors], sizes, axis=0).T
    start = torch.cat(values).numpy(force=True).clip(low, high)
    best, first = (np.inf, start), None

    def assign(vector: np.ndarray) -> None:
        for value, part in zip(values, tensor(vector).split(sizes), strict=True):
            value.data.copy_(part)

    def objective(move: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, first
        vector = start + scales * move
        assign(vector)
        total, stand_in = cost()
        slopes = torch.cat(torch.autograd.grad(stand_in, values)).numpy(force=True)
        offset = (vector - centre) / width
        total += offset @ offset / 2
        if total < best[0]:
            best = (total, vector)
        first = total if first is None else first
        # Offset so that SciPy's relative tolerance acts as an absolute one.
        return total - first - OFFSET, scales * (slopes + offset / width)

    options = {"maxiter": steps, "maxfun": steps + 8, "maxls": 8, "ftol": TOLERANCE / OFFSET}
    bounds = Bounds((low - start) / scales, (high - start) / scales)
    # SciPy's BLAS threads spin between calls, and would starve torch's.
    with differentiable(values), _thread_pools().limit(limits=1, user_api="blas"):
        minimize(objective, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    if not np.isfinite(best[0]):
        raise FloatingPointError("The marginal likelihood is not finite.")
    assign(best[1])
    return float(best[0])


@contextlib.contextmanager
def differentiable(values: Sequence[Tensor]) -> Iterator[None]:
    for value in values:
        value.requires_grad_(True)
    try:
        with torch.enable_grad():
            yield
    finally:
        for value in values:
            value.requires_grad_(False)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
