"""The ignition case with default settings: the error in decades after 100 runs, failed ones too."""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.stats import qmc

import leadline as ll

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from ignition import SPACE, ignition_delay

RUNS = 100
# What the oracle returns, and how that becomes decades.
VIEWS = {
    "seconds": (lambda delay: delay, lambda y: np.log10(np.maximum(y, 1e-12))),
    "log10(seconds)": (np.log10, lambda y: y),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = parser.parse_args().seeds
    fresh = SPACE.decode(qmc.Sobol(len(SPACE), rng=20_240_229).random(4096))
    truth = np.log10([ignition_delay(**point) for point in fresh])
    ignites = np.isfinite(truth)
    for name, (returned, in_decades) in VIEWS.items():
        rows = []
        for seed in range(seeds):
            learner = ll.Learner(SPACE, seed=seed)
            for _ in range(RUNS):
                (point,) = learner.ask()
                learner.tell(point, returned(ignition_delay(**point)))
            result = learner.result()
            error = np.sqrt(np.mean((in_decades(result.predict(fresh)) - truth)[ignites] ** 2))
            right = np.mean((result.probability_valid(fresh) > 0.5) == ignites)
            rows.append((error, np.mean(result.data["status"] != "ok"), right))
        error, failed, right = np.median(rows, axis=0)
        print(
            f"{name}: median {error:.3f} decades ({', '.join(f'{row[0]:.3f}' for row in rows)}), "
            f"{failed:.0%} failed, classifier right on {right:.1%}"
        )


if __name__ == "__main__":
    main()
