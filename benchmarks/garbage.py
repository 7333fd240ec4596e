"""Whether true values are set aside, and what garbage among the results costs."""

import argparse
import itertools
import logging

import numpy as np
import pandas as pd
from problems import BY_NAME, GROUPS, oracle_of
from running import in_flight, in_processes, printed

import leadline as ll

SHARE = 0.02
SPOILERS = {
    "clean": None,
    "sentinels": lambda value, rng: rng.choice([-999, -9999, 1e30, 9.99e37]),
    "minus-one": lambda value, rng: -1,
    "outliers": lambda value, rng: value * rng.choice([0.5, 1.2, 10]),
}


def measure(case):
    name, kind, tolerance, seed, workers, budget = case
    logging.getLogger("leadline").setLevel(logging.ERROR)
    problem, rng = BY_NAME[name], np.random.default_rng([seed, *name.encode()])
    true_oracle, spoilt = oracle_of(problem, seed), []
    # Evenly, from a random start, so that short campaigns get their share too.
    calls = itertools.count(rng.integers(1 / SHARE))

    def oracle(x):
        values = true_oracle(x)
        spoilt.append(SPOILERS[kind] is not None and not next(calls) % round(1 / SHARE))
        return [SPOILERS[kind](values[0], rng)] if spoilt[-1] else values

    learner = ll.Learner(problem.space, ll.Accuracy(tolerance), seed=seed, budget=budget)
    history, states = learner._history, set()  # A result shows only the flags that still hold.
    for _ in in_flight(learner, oracle, workers, seed, until_done=True):
        states |= {(k.id, k.state) for own in history.flags.values() for k in own.values()}
    result = learner.result()
    row_of = {each.id: row for row, each in enumerate(result.evaluations)}
    flags = [(state, spoilt[row_of[key]]) for key, state in states]
    return {
        "problem": name,
        "kind": kind,
        "seed": seed,
        "reached": result.reached,
        "runs": len(spoilt),
        "error": problem.nrmse(result.predict) / tolerance,
        "garbage": sum(spoilt),
        "found": int(np.sum((result.data.status != "ok") & np.array(spoilt))),
        "true_set_aside": int(np.sum((result.data.status != "ok") & ~np.array(spoilt))),
        "true_withheld": flags.count(("withheld", False)) + flags.count(("sentinel", False)),
        "true_tested": flags.count(("genuine", False)),
    }


def report(runs):
    runs = runs.set_index(["kind", "problem", "seed"])
    clean = runs.loc["clean"]
    for kind in runs.index.unique("kind"):
        some = runs.loc[kind]
        ratios, total = (some.runs / clean.runs)[clean.reached], some.sum()
        print(
            f"{kind}: {total.reached} of {len(some)} reached, "
            f"{(some.reached & (some.error > 1)).sum()} falsely; {ratios.median():.2f} times the "
            f"runs in the median, {ratios.quantile(0.9):.2f} at 90%; {total.found} of "
            f"{total.garbage} garbage values set aside, and {total.true_set_aside} true ones; of "
            f"{total.runs} runs, {total.true_tested} tested a true value, "
            f"{total.true_withheld} of which were withheld meanwhile"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument(
        "--kinds", nargs="+", choices=list(SPOILERS)[1:], default=list(SPOILERS)[1:]
    )
    parser.add_argument("--tolerance", type=float, default=0.03)
    parser.add_argument("--budget", type=int, default=300)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--in-flight", type=int, default=1)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    names = [each.name for group in options.groups for each in GROUPS[group]]
    cases = [
        (name, kind, options.tolerance, seed, options.in_flight, options.budget)
        for name, seed, kind in itertools.product(names, options.seeds, ["clean", *options.kinds])
    ]
    report(pd.DataFrame(printed(in_processes(measure, cases, options.processes))))


if __name__ == "__main__":
    main()
