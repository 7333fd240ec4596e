"""Maximising a marginal likelihood over hyperparameters."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from leadline.surrogates.kernels import Prior, tensor

# Below this many rows, torch's threads cost more than they save.
ROWS_FOR_THREADS = 1500


@contextlib.contextmanager
def numerics(rows: int) -> Iterator[None]:
    """Run small problems on one thread, and restore the caller's setting afterwards."""
    threads = torch.get_num_threads()
    if rows < ROWS_FOR_THREADS and threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)


def minimise(
    cost: Callable[[], tuple[float, Tensor]],
    free: Iterable[tuple[Tensor, Prior]],
    rows: int,
    steps: int,
) -> float:
    """Set the `free` tensors to the minimum of a cost plus their priors' penalty, and return it.

    `cost` returns its value and a scalar with the same gradient, which spares autograd the
    factorisation. The search starts from the tensors' present values.
    """
    values, priors = zip(*free, strict=True)
    sizes = [value.numel() for value in values]
    centre, width, low, high = np.repeat(
        [[prior.centre, prior.width, prior.low, prior.high] for prior in priors], sizes, axis=0
    ).T
    best = (np.inf, torch.cat([value.flatten() for value in values]).numpy().clip(low, high))

    def assign(vector: np.ndarray) -> None:
        for value, part in zip(values, tensor(vector).split(sizes), strict=True):
            value.data.copy_(part.view_as(value))

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best
        assign(vector)
        total, stand_in = cost()
        slopes = torch.cat([each.flatten() for each in torch.autograd.grad(stand_in, values)])
        offset = (vector - centre) / width
        total += offset @ offset / 2
        if total < best[0]:
            best = (total, vector.copy())
        # Per row, so that the first step and the tolerances suit any amount of data.
        return total / rows, (slopes.numpy() + offset / width) / rows

    for value in values:
        value.requires_grad_(True)
    # SciPy's BLAS threads spin between calls, and would starve torch's.
    with torch.enable_grad(), _thread_pools().limit(limits=1, user_api="blas"):
        limits = {"maxiter": steps, "maxfun": steps + 10, "maxls": 6, "ftol": 3e-5, "gtol": 1e-4}
        bounds = list(zip(low, high, strict=True))
        minimize(objective, best[1], jac=True, method="L-BFGS-B", bounds=bounds, options=limits)
    for value in values:
        value.requires_grad_(False)
    if not np.isfinite(best[0]):
        raise FloatingPointError("The marginal likelihood is not finite.")
    assign(best[1])
    return float(best[0])


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
