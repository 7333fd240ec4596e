"""Time every command and public call on a small and a large campaign.

Each command has a new process. The calls share one, in their order, so only the first to need a
model pays for it. The campaigns are built once, and are kept in the folder for the next time.
"""

import argparse
import dataclasses
import io
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scale import bumps, cube

import leadline as ll
from leadline.activity import Dispatch
from leadline.entries import Run, Stop
from leadline.journal import JOURNAL_NAME, Journal
from leadline.problem.goals import DIRECTION_METHODS, INPUT_METHODS
from leadline.problem.verdict import Verdict
from leadline.strategies.settings import Settings

INPUTS, WORKERS, FAILING, POINTS = 6, 16, 0.02, 1_000
GOAL, LEVEL, MIDDLE = ll.Accuracy(1e-6), ll.LevelSet(0, margin=0.05), [0.5] * INPUTS
# They run in the campaign's folder. The TOML file names a copy, which has stopped.
COMMANDS = [
    "--help",
    "status .",
    "check campaign.toml",
    "run campaign.toml",
    "report . report.html",
    "export . runs.csv --overwrite",
    "export . runs.parquet --overwrite",
    "export . saved.json --overwrite",
    "predict . points.csv predicted.csv --overwrite",
]
PLOTS = "convergence predicted_against_actual slices points sensitivity reduction timeline"


def build(folder, count):
    """Random points, with the records that a campaign writes for each, and a real fit to all.

    The durations and the earlier verdicts are made up. They only give the journal its size.
    """
    space, rng, scratch = cube(INPUTS), np.random.default_rng(5), folder.with_suffix(".partial")
    (scratch / "journal.jsonl").unlink(missing_ok=True)
    records, free_at = [Run.of(Settings(space, GOAL))], np.full(WORKERS, time.time())
    for done, point in enumerate(space.decode(rng.random((count, INPUTS))), 1):
        worker, seconds = int(free_at.argmin()), 60 * rng.lognormal(0, 0.5)
        start, where = float(free_at[worker]), {"worker": worker + 1, "node": f"n{worker // 8}"}
        free_at[worker] += seconds
        result = ll.Evaluation.from_return(
            point, bumps(**point) if rng.random() > FAILING else None
        )
        records += [
            Dispatch(point, start, **where),
            dataclasses.replace(result, started_at=start, seconds=seconds, **where),
            Verdict(done, errors={"value": 1 / done}),
        ]
    journal = Journal(scratch, space)
    journal.append(*records)
    journal.close()
    with ll.Learner(space, GOAL, path=scratch, budget=count) as learner:
        learner.result().data.to_csv(scratch / "points.csv", index=False)
    with ll.Learner(space, LEVEL, path=copy(scratch, "levels")) as learner:
        learner.result()
    scratch.rename(folder)


def copy(folder, name):
    (folder / name).mkdir(exist_ok=True)
    shutil.copy(folder / JOURNAL_NAME, folder / name)
    return folder / name


def processes(folder, size):
    """Yield the name and the arguments of each."""
    journal = Journal(copy(folder, "resumed"), cube(INPUTS))
    journal.append(Stop("budget", "Budget spent."))
    journal.close()
    (folder / "oracle.py").write_text("def simulate(**point):\n    return 0.0\n")
    (folder / "campaign.toml").write_text(
        'oracle = "oracle.py:simulate"\npath = "resumed"\n'
        f"budget = {size}\nworkers = 1\ngoal.tolerance = {GOAL.tolerance}\n"
        + "".join(f"inputs.{name} = [0, 1]\n" for name in cube(INPUTS).names)
    )
    for line in COMMANDS:
        yield f"leadline {line}", ["-m", "leadline", *line.split()]
    code = f"import leadline; leadline.load('.').predict({MIDDLE})"
    yield "load and a first prediction", ["-c", code]


def time_process(name, arguments, folder):
    start, command = time.perf_counter(), [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):  # 3: the goal is not reached.
        sys.exit(f"{name} failed.")
    remark = f"{1024 * usage.ru_maxrss / 1e6:.0f} MB of memory"
    if "report" in arguments:
        remark += f", writes {(folder / arguments[-1]).stat().st_size / 1e6:.1f} MB"
    show(name, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, remark)


def time_calls(folder, only):
    def timed(name, call, times=1, needed=False):
        """A call that is `needed` by later ones is made even if it was not asked for."""
        if not (needed or re.search(only, name)):
            return None
        start, cpu = time.perf_counter(), time.process_time()
        for _ in range(times):
            answer = call()
        show(name, (time.perf_counter() - start) / times, (time.process_time() - cpu) / times)
        return answer

    time_result(folder, timed)
    for name, group in [("level_set", time_level_set), ("Learner Generator", time_loops)]:
        if re.search(only, name):
            group(folder, timed)


def time_result(folder, timed):
    x = np.random.default_rng(1).random((POINTS, INPUTS))
    result = timed("load", lambda: ll.load(folder), needed=True)
    timed("data", lambda: result.data)
    timed("notebook display", result._repr_html_)
    timed("reference_points", lambda: result.reference_points)
    timed("predict, first", lambda: result.predict(MIDDLE), needed=True)
    timed(f"predict, {POINTS:,} points", lambda: result.predict(x))
    timed("predict with deviations, first", lambda: result.predict(MIDDLE, return_std=True))
    timed(f"predict with deviations, {POINTS:,} points", lambda: result.predict(x, return_std=True))
    timed("probability_valid, first", lambda: result.probability_valid(MIDDLE))
    timed(f"probability_valid, {POINTS:,} points", lambda: result.probability_valid(x))
    timed("leave_one_out", result.leave_one_out)
    model = result.surrogate()
    timed("Model, one point", lambda: model(x[0]), times=200)
    timed("Model.predict with a deviation, one point", lambda: model.predict(x[0], True), times=20)
    timed("Model.gradient, one point", lambda: model.gradient(x[0]), times=200)
    timed(f"Model.gradient, {POINTS:,} points", lambda: model.gradient(x))
    if timed("Model.save", lambda: model.save(folder / "saved.json") or True):
        timed("Model.load", lambda: ll.Model.load(folder / "saved.json"))
    timed("sensitivity", result.sensitivity)
    for method in (*INPUT_METHODS, *DIRECTION_METHODS):
        if reduced := timed(f"reduce, {method}", lambda k=method: result.reduce(k, dimensions=2)):
            timed(f"reduce, {method}: predict, {POINTS:,} points", lambda k=reduced: k.predict(x))
    for name in PLOTS.split():
        timed(f"plot.{name}", lambda k=name: getattr(result.plot, k)().savefig(io.BytesIO()))


def time_level_set(folder, timed):
    result = ll.load(folder / "levels")
    result.predict(MIDDLE)
    found = timed("level_set", lambda: result.level_set, needed=True)
    timed("level_set.volume", lambda: found.volume)
    timed("level_set.gap", lambda: found.gap)
    timed(
        f"level_set.classify, {POINTS:,} points", lambda: found.classify(found.candidates[:POINTS])
    )
    timed("plot.level_set", lambda: result.plot.level_set().savefig(io.BytesIO()))


def time_loops(folder, timed):
    from gest_api.vocs import VOCS

    from leadline.gest import Generator

    space, path = cube(INPUTS), copy(folder, "resumed")
    with timed("Learner, reopened", lambda: ll.Learner(space, GOAL, path=path), 1, True) as learner:
        (point,) = timed("Learner.ask, first", learner.ask, needed=True)
        timed("Learner.tell", lambda: learner.tell(point, bumps(**point)))
        timed("Learner.ask, next", learner.ask)
        timed("Learner.done", lambda: learner.done)
        timed("Learner.result", learner.result)
    vocs = VOCS(variables={k: [0, 1] for k in space.names}, objectives={"value": "EXPLORE"})
    path = copy(folder, "resumed")
    generator = timed("Generator, reopened", lambda: Generator(vocs, GOAL, path=path), needed=True)
    points = timed("Generator.suggest, first 4", lambda: generator.suggest(4), needed=True)
    timed("Generator.ingest", lambda: generator.ingest([k | {"value": bumps(**k)} for k in points]))
    timed("Generator.suggest, next 4", lambda: generator.suggest(4))


def show(name, seconds, cpu, remark=""):
    print(f"  {name:<56} {seconds:9.4f} s {cpu:9.4f} s of CPU  {remark}".rstrip(), flush=True)


def apart(job, *arguments):
    """Not in this process, whose peak memory would be counted to the commands."""
    process = multiprocessing.get_context("spawn").Process(target=job, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{job.__name__} failed.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/commands"))
    parser.add_argument("--sizes", nargs="+", type=int, default=[50, 5_000])
    parser.add_argument("--only", default="", help="A pattern to search for in the names.")
    arguments = parser.parse_args()
    for size in arguments.sizes:
        folder = arguments.folder / str(size)
        if not folder.exists():
            apart(build, folder, size)
        print(f"{size:,} results", flush=True)
        for name, command in processes(folder, size):
            if re.search(arguments.only, name):
                time_process(name, command, folder)
        apart(time_calls, folder, arguments.only)


if __name__ == "__main__":
    main()
