"""How the GP's work is spread over the processor's cores."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

# Below this many rows, torch's threads cost more than they save.
ROWS_FOR_THREADS = 1500
# A thread is worth starting for this many covariances, which take a few milliseconds.
THREAD_ENTRIES = 2**21
# More would only wait for Python's lock.
MOST_THREADS = 6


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


def in_threads(method: Callable[[np.ndarray], np.ndarray], x: np.ndarray, rows: int) -> np.ndarray:
    """`method(x)` of a model with so many rows, with a share of the points for each thread.

    Its steps are too short for torch to spread each over the cores.
    """
    threads = min(torch.get_num_threads(), MOST_THREADS, len(x) * rows // THREAD_ENTRIES)
    if threads < 2:
        return method(x)
    with numerics(0), ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(method, np.array_split(x, threads))))
