"""A campaign's state and set-up as labels and tables. No model is needed for any of it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leadline.problem.evaluation import Evaluation
from leadline.problem.goals import Accuracy, LevelSet, Sensitivity, goal_for
from leadline.problem.inputs import Choice, Input, Integer
from leadline.report.answers import describe_error
from leadline.report.findings import Findings
from leadline.wording import counted, describe_point, duration, number, rounded_up, shortened

STOPS = {
    "goal": "Finished",
    "budget": "Budget spent",
    "max_time": "Out of time",
    "exhausted": "All points run",
    "unanswerable": "No answer possible",
    "interrupted": "Interrupted",
    "error": "Stopped by an error",
}
MOST_FAILURE_KINDS, MOST_FAILURE_TEXT = 10, 4_000
MOST_FLAGS = 50


@dataclass(frozen=True)
class Table:
    """Its first `words` columns are text, and the others figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1


@dataclass(frozen=True)
class Failures:
    """Runs whose last words differ only in their numbers, and the latest of them."""

    count: int
    words: str
    point: str
    text: str


def badge(findings: Findings) -> tuple[str, str]:
    """The verdict in two or three words, and its tone."""
    if findings.result.reached:
        return "Goal reached", "good"
    if findings.evaluations and not findings.outputs:
        return "Only failures", "bad"
    return ("Goal not reached", "open") if findings.goals else ("No goal set", "plain")


def tiles(findings: Findings) -> list[tuple[str, str, str]]:
    """Each a label, a value and a remark."""
    results = findings.result.evaluations
    own = [each for each in results if not each.source]
    budget = findings.run.budget if findings.run else None
    imported = len(results) - len(own) + findings.shelved
    failed = [each for each in results if not each.outputs]
    late = sum(each.status == "timeout" for each in failed)
    found = [
        ("State", *_state(findings)),
        ("Runs", f"{len(own):,}", f"of a budget of {budget:,}" if budget else ""),
        ("Failed", f"{len(failed):,}", f"{late:,} of them timed out" if late else ""),
    ]
    if aside := {row for row, flag in findings.flagged if flag.state != "suspect"}:
        found.append(("Set aside", f"{len(aside):,}", "kept out of the model"))
    if imported:
        unused = f"{findings.shelved:,} of them not modelled" if findings.shelved else ""
        found.append(("Imported", f"{imported:,}", unused))
    if sum(seconds := [each.seconds for each in own if each.seconds is not None]) >= 1:
        median = duration(float(np.median(seconds)))
        found.append(("Simulation time", duration(sum(seconds)), f"median: {median}"))
    return found


def _state(findings: Findings) -> tuple[str, str]:
    run, reason, pending = findings.run, findings.result.stop_reason, len(findings.result.pending)
    if reason:
        return STOPS.get(reason, "Stopping rule met"), ""
    if run is None:
        return "Not started", ""
    if run.oracle is None:
        return "Open", f"{pending:,} pending"
    if findings.is_alive is False:
        return "Killed", "run it again to resume"
    return "Running", f"{pending:,} under way" if findings.is_alive else "unless it was killed"


def input_table(findings: Findings) -> Table:
    rows = [(name, _range_of(each)) for name, each in findings.space.inputs.items()]
    return Table(("Input", "Range"), rows, words=2)


def _range_of(each: Input) -> str:
    if isinstance(each, Choice):
        return shortened(", ".join(map(str, each.options)), 300)
    if isinstance(each, Integer):
        return f"{each.low} to {each.high}, whole numbers"
    return f"{each.low:.10g} to {each.high:.10g}" + ", log scale" * each.log


def output_table(findings: Findings) -> Table:
    header, rows = ["Output", "Values", "Least", "Most", "Est. error", "Noise"], []
    for name in findings.outputs:
        values, goal = findings.values(name), goal_for(findings.result.goal, name)
        values, error = values[np.isfinite(values)], findings.verdict.errors.get(name)
        estimate, noise = "", findings.verdict.noise.get(name)
        if error is not None and not isinstance(goal, LevelSet | Sensitivity):
            measure = goal.measure if isinstance(goal, Accuracy) else "nrmse"
            estimate = describe_error(rounded_up(error), measure)
        figures = f"{len(values):,}", number(values.min()), number(values.max()), estimate
        rows.append([name, *figures, "" if noise is None else f"{noise:.2g}"])
    used = [k for k in range(len(header)) if any(row[k] for row in rows)]
    return Table([header[k] for k in used], [[row[k] for k in used] for row in rows])


def flag_table(findings: Findings) -> Table:
    flagged = findings.flagged[-MOST_FLAGS:]
    rows = [(str(row), k.state, shortened(k.reason, 1_000)) for row, k in flagged]
    return Table(("Row", "State", "Why"), rows, words=3)


def setup(findings: Findings) -> str:
    if not (run := findings.run):
        return ""
    parts = [f"Strategy {run.strategy}", f"surrogate {run.surrogate or 'Gaussian process'}"]
    parts += [f"seed {run.seed}", *["under a constraint"] * run.constrained]
    parts += [f"among {counted(run.candidates, 'candidate')}"] if run.candidates else []
    return ", ".join(shortened(each, 300) for each in parts) + "."


def failures(findings: Findings) -> tuple[list[Failures], int]:
    """The commonest kinds, and the number of failures that are of none of them."""
    kinds: dict[str, list[Evaluation]] = defaultdict(list)
    for each in findings.result.evaluations:
        if not each.outputs:
            kinds[re.sub(r"[-+]?\d[\d.]*(e[-+]?\d+)?", "0", each.last_words)].append(each)
    groups = sorted(kinds.values(), key=len, reverse=True)
    found = [
        Failures(
            len(group),
            shortened(group[-1].last_words, 240) or "No message",
            shortened(describe_point(group[-1].point), 1_000),
            shortened((group[-1].failure or "").strip(), MOST_FAILURE_TEXT),
        )
        for group in groups[:MOST_FAILURE_KINDS]
    ]
    return found, sum(map(len, groups[MOST_FAILURE_KINDS:]))
