"""The campaigns whose journals, as release 0.1.0 wrote them, are in tests/runner/released/.

Run as a script by a release's Python, this writes that release's journals, and the answers that it
gives from them, into the folder named. Journals that are kept are never written again.
"""

import gzip
import json
import math
import multiprocessing
import os
import re
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from learning import smooth, teach, until_done

import leadline as ll

SQUARE = {"x": (0, 1), "y": (0, 1)}
CUBE = dict.fromkeys("abcdef", (0, 1))
MIXED = {"p": ll.Real(0.1, 100, log=True), "n": ll.Integer(1, 8), "fuel": ll.Choice(["H2", "CH4"])}
# It fails in a corner, and everywhere on the 11th to 16th calls that it counts.
SOLVER = """: "${CALLS:=/dev/null}"; echo >> "$CALLS"; calls=$(wc -l < "$CALLS")
if [ "$calls" -gt 10 ] && [ "$calls" -le 16 ]; then echo no licence >&2; exit 1; fi
awk -v x="$1" -v y="$2" 'BEGIN { if (x + y > 1.6) exit 2; print "sag =", x * x + y }'
"""


def product(x, y):
    time.sleep(0.1)
    return x * y


def engine(p, n, fuel):
    return {"thrust": math.log(p) + n / 4 + (fuel == "H2"), "heat": n * n if p < 30 else None}


def ridge(a, b, c, d, e, f):
    return math.sin(2 * (a + b - c + d - e + f))


def drag_and_lift(x, y):
    return {"drag": x * x + y, "lift": smooth(x, y)}


# For each journal, what its Learner was given, and the function that gave its results.
LEARNERS = {
    "mixed": (
        {
            "space": ll.Space(MIXED, lambda p, n: p * n < 400),
            "goal": ll.Accuracy(0.05, output="thrust"),
            "noise": {"thrust": 0.01},
        },
        engine,
    ),
    "imports": ({"space": SQUARE, "goal": ll.Accuracy(0.05)}, drag_and_lift),
    "level-set": ({"space": SQUARE, "goal": ll.LevelSet(0.5, 0.1, candidates=8)}, smooth),
    "sensitivity": ({"space": SQUARE, "goal": ll.Sensitivity(0.1)}, smooth),
    "reduction": ({"space": CUBE, "goal": ll.Reduction(0.9)}, ridge),
    "several-goals": (
        {
            "space": SQUARE,
            "goal": [
                ll.Accuracy(0.1, output="drag"),
                ll.LevelSet(
                    0.5, 0.1, candidates=np.random.default_rng(0).random((30, 2)), output="lift"
                ),
            ],
        },
        drag_and_lift,
    ),
    "sparse-grid": ({"space": SQUARE, "strategy": "sparse-grid", "goal": ll.Accuracy(0.1)}, smooth),
    "rules": (
        {
            "space": SQUARE,
            "strategy": "sobol",
            "surrogate": "stationary-gp",
            "stop": [
                ll.CrossValidated(0.1),
                ll.Plateau(0.001),
                ll.HoldOut([[0.2, 0.3], [0.7, 0.6]], [smooth(0.2, 0.3), 9], mee=0.01),
            ],
        },
        smooth,
    ),
}


def campaign(name, path, budget, **options):
    if name == "killed":
        return ll.Campaign(SQUARE, product, None, budget, 3, path, "sobol", **options)
    Path("solver.sh").write_text(SOLVER)
    solver = ll.Command("sh solver.sh {{x:.6f}} {{y:.6f}}", outputs={"sag": r"sag = (\S+)"})
    return ll.Campaign(SQUARE, solver, ll.Accuracy(1e-6), budget, 1, path, **options)


def answers(result):
    """What a user sees of a journal, as JSON data."""
    points = result.space.decode(np.random.default_rng(1).random((4, len(result.space))))
    data = result.data.drop(columns="started_at").astype(object)
    return {
        "data": data.where(data.notna(), None).to_dict("list"),
        "pending": result.pending,
        "reached": result.reached,
        "stop_reason": result.stop_reason,
        "errors": result.errors,
        "note": result.note,
        "points": points,
        "valid": result.probability_valid(points).tolist(),
        "predictions": {k: result.predict(points, k).tolist() for k in result.outputs},
        "deviations": {k: result.predict(points, k, True)[1].tolist() for k in result.outputs},
    }


def run_learner(name):
    options, oracle = LEARNERS[name]
    if name == "imports":
        table = pd.DataFrame(np.random.default_rng(2).random((10, 2)), columns=["x", "y"])
        table = table.join(pd.DataFrame([oracle(*row) for row in table.values])).assign(hours=2.0)
        table.assign(drag=[9, *table.drag[1:]]).to_csv("earlier.csv", index=False)
        ll.Learner(**options, path=name, data="earlier.csv").close()
        table.to_csv("earlier.csv", index=False)
        options = options | {"data": "earlier.csv"}
    with ll.Learner(**options, path=name, budget=60) as learner:
        teach(learner, oracle, 1)
        learner.cancel(*learner.ask())
        if name == "mixed":
            learner.tell(*learner.ask(), None)
        until_done(learner, oracle, batch=4)
        if name == "mixed":
            learner.ask(2)
        learner.result()


def run_campaign(name, budget):
    campaign(name, name, budget).run()


def run_and_kill():
    driver = multiprocessing.get_context("spawn").Process(target=run_campaign, args=("killed", 999))
    driver.start()
    journal = Path("killed/journal.jsonl")
    while not (journal.exists() and journal.read_text().count('"evaluation"') >= 12):
        time.sleep(0.01)
    time.sleep(0.03)
    driver.kill()
    driver.join()


def anonymous(line):
    """Without the host's name and its paths."""
    body = re.sub(r'(?<=[" ])/[\w./-]+/', "/study/", line.rpartition(',"crc":')[0])
    body = body.replace(f'"{os.uname().nodename}', '"head')
    return f'{body},"crc":"{zlib.crc32(body.encode()):08x}"}}\n'


def write_all(kept):
    os.chdir(tempfile.mkdtemp())
    os.environ["CALLS"] = os.path.abspath("calls")
    run_and_kill()
    run_campaign("outage", 20)
    for name in LEARNERS:
        run_learner(name)
    for journal in Path().glob("*/journal.jsonl"):
        journal.write_text("".join(map(anonymous, journal.read_text().splitlines())))
        stem = kept / journal.parent.name
        stem.with_suffix(".jsonl.gz").write_bytes(gzip.compress(journal.read_bytes(), mtime=0))
        stem.with_suffix(".json").write_text(json.dumps(answers(ll.load(journal))) + "\n")


if __name__ == "__main__":
    import released  # So that the oracles have the module that they have in the tests.

    released.write_all(Path(sys.argv[1]).absolute())
