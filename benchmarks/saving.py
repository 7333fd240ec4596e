"""How many times fewer evaluations Leadline needs to match the best peer's error at 200."""

import argparse
import functools
import json
from pathlib import Path

import numpy as np
from problems import BY_NAME, GROUPS, oracle_of
from running import in_flight, in_processes

import leadline as ll

PEER_BUDGET, MOST = 200, 400
CHECKPOINTS = np.unique(np.geomspace(25, MOST, 33).round().astype(int))
BEST_CASE, NOT_REACHED = 4, 0.5


def needed(counts, errors, bar):
    """Where the curve falls below the bar for good, if it does, by log-log interpolation."""
    above = np.flatnonzero(errors >= bar)
    if not len(above):
        return counts[0]
    if above[-1] == len(errors) - 1:
        return None
    pair = [above[-1] + 1, above[-1]]
    return np.exp(np.interp(np.log(bar), np.log(errors[pair]), np.log(counts[pair])))


def measure(name, seeds, workers):
    """Follows the median error to 200 evaluations, or to 1.3 times those needed if more."""
    problem = BY_NAME[name]
    peer, bar = min(
        json.loads(Path(__file__).with_name("peers.json").read_text())[name].items(),
        key=lambda pair: pair[1],
    )
    learners = [ll.Learner(problem.space, seed=seed) for seed in range(seeds)]
    runs = [in_flight(each, oracle_of(problem, k), workers, k) for k, each in enumerate(learners)]
    curve, done = {}, 0
    for count in CHECKPOINTS:
        for run in runs:
            for _ in range(count - done):
                next(run)
        done = count
        curve[count] = np.median([problem.nrmse(each.result().predict) for each in learners])
        runs_needed = needed(np.array(list(curve)), np.array(list(curve.values())), bar)
        if runs_needed and count >= max(PEER_BUDGET, 1.3 * runs_needed):
            break
    saving = min(BEST_CASE, PEER_BUDGET / runs_needed) if runs_needed else NOT_REACHED
    figures = f"{curve[PEER_BUDGET]:.2g} | {runs_needed or np.inf:.0f} | {saving:.2f}"
    return saving, f"| {name} | {peer} | {bar:.3g} | {figures} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--problems", nargs="+", choices=BY_NAME, help="instead of the groups")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--in-flight", type=int, default=1)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    groups = {group: [each.name for each in GROUPS[group]] for group in options.groups}
    groups = {"chosen": options.problems} if options.problems else groups
    job = functools.partial(measure, seeds=options.seeds, workers=options.in_flight)
    rows = in_processes(job, [name for each in groups.values() for name in each], options.processes)
    print("| Problem | Best peer | Its error at 200 | Leadline's | Needs | Saving |")
    print("|---|---|---|---|---|---|")
    for group, names in groups.items():
        savings = []
        for _, (saving, row) in zip(names, rows, strict=False):
            savings.append(saving)
            print(row, flush=True)
        print(f"| **{group}, geometric mean** | | | | | **{np.exp(np.log(savings).mean()):.2f}** |")


if __name__ == "__main__":
    main()
