"""Time and memory for a million means from 200 results, beside scikit-learn's GP.

Usage: python benchmarks/predicting.py [--problems franke borehole] [--folder DIR]

The kernel is whichever wins on the problem. scikit-learn has a Matern 5/2 or an RBF kernel with a
length for each input. It predicts in one call, which needs up to 10 GB, and in blocks of 1,000,
with which it is fastest. Both may use all cores, unless OMP_NUM_THREADS is set.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from problems import BY_NAME
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern

import leadline as ll

RESULTS = 200
PROBLEMS = ["franke", "front", "step-2", "ishigami", "kink-3", "near-polynomial-5", "borehole"]


def fitted(problem, folder: Path, surrogate: str) -> ll.Result:
    x, y = problem.test_set(256)
    data = dict(zip(problem.space.names, x[:RESULTS].T, strict=True)) | {"value": y[:RESULTS]}
    with ll.Learner(problem.space, path=folder, data=data, surrogate=surrogate) as learner:
        return learner.result()


def points(problem, count: int) -> np.ndarray:
    size = count, len(problem.bounds)
    return np.random.default_rng(0).uniform(*np.transpose(problem.bounds), size)


def seconds(predict, blocks) -> float:
    """The better of two runs, as the first use of memory can be slow in a virtual machine."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        for block in blocks:
            predict(block)
        times.append(time.perf_counter() - start)
    return min(times)


def peer(problem, kernel, blocks) -> float:
    # Its time does not depend on the hyperparameters, so they are not fitted.
    model = GaussianProcessRegressor(1.0 * kernel, alpha=1e-6, optimizer=None, normalize_y=True)
    x = points(problem, RESULTS)
    return seconds(model.fit(x, problem.formula(x)).predict, blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=PROBLEMS, choices=BY_NAME, metavar="NAME")
    parser.add_argument("--surrogate", default="gp", choices=["gp", "stationary-gp"])
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="Keeps the fits for the next run.")
    arguments, ours = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.problems:
            folder = Path(arguments.folder or scratch, arguments.surrogate, name)
            result = fitted(BY_NAME[name], folder, arguments.surrogate)
            kernel = result.fitted.predictors["value"].fit.kernel
            ours[name] = kernel, seconds(result.predict, [points(BY_NAME[name], arguments.points)])
    print(f"Peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    print("| Problem | Kernel | Leadline | Matern, RBF in one call | | Matern, RBF by 1,000 | |")
    for name, (kernel, time_taken) in ours.items():
        problem = BY_NAME[name]
        x, lengths = points(problem, arguments.points), np.ptp(problem.bounds, axis=1)
        theirs = [
            peer(problem, each, np.array_split(x, max(1, len(x) // rows)))
            for rows in (len(x), 1_000)
            for each in (Matern(lengths, nu=2.5), RBF(lengths))
        ]
        cells = " | ".join(f"{each:.2f} s ({each / time_taken:.1f}x)" for each in theirs)
        print(f"| {name} | {kernel} | {time_taken:.2f} s | {cells} |", flush=True)
    print(f"With scikit-learn: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
