"""How long the GP takes to fit on the CPU and on a GPU, and whether the two are as accurate."""

import argparse
import time

import numpy as np
from scale import bumps, cube

import leadline as ll
from leadline.surrogates import devices

DIMENSIONS = 10


def measure(device, results):
    """Seconds for a first fit and for a refit after a seventh more results, and the error then."""
    devices.use(device)
    space, rng = cube(DIMENSIONS), np.random.default_rng(5)
    learner, seconds = ll.Learner(space), []
    for count in (results, results // 7):
        for point in space.decode(rng.random((count, DIMENSIONS))):
            learner.tell(point, bumps(**point))
        start = time.perf_counter()
        result = learner.result()
        seconds.append(time.perf_counter() - start)
    fresh = space.decode(rng.random((2_000, DIMENSIONS)))
    truth = np.array([bumps(**point) for point in fresh])
    return *seconds, np.std(result.predict(fresh) - truth) / truth.std()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", default=["cpu", "cuda"])
    parser.add_argument("--results", type=int, nargs="+", default=[100, 500, 2_000, 10_000])
    options = parser.parse_args()
    for device in options.devices:
        measure(device, 20)  # Loads the libraries.
    print("| Results | Device | First fit (s) | Refit (s) | Error |\n|---|---|---|---|---|")
    for results in options.results:
        for device in options.devices:
            first, again, error = measure(device, results)
            print(
                f"| {results:,} | {device} | {first:.1f} | {again:.1f} | {error:.2g} |", flush=True
            )


if __name__ == "__main__":
    main()
