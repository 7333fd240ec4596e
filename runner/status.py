"""What `leadline status` says about a campaign folder, to people and to scripts."""

import math
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from leadline.history import History
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import Flag
from leadline.summary import describe_count, describe_duration, describe_standing, why_not_reached
from leadline.wording import counted, describe_point

RECENT_FAILURES = 5
LISTED_WORKERS = 20
FLAG_LABELS = {"suspect": "Suspect", "void": "Void"}

State = Literal["not-started", "running", "killed", "stopped", "learner"]


def status_of(history: History, folder: Path) -> dict[str, Any]:
    """Plain data for JSON. docs/command-line.md lists the keys."""
    run, stop, verdict, state = history.run, history.stop, history.verdict, _state(history)
    workers = _workers(history) if state == "running" else []
    busy = Counter(tuple(each["point"].values()) for each in workers if each["point"])
    idle_points = Counter(tuple(point.values()) for point in history.pending) - busy
    return {
        "folder": str(folder),
        "state": state,
        "stop_reason": stop and stop.reason,
        "message": _describe_state(history, state),
        "driver": run and {"host": run.host, "pid": run.pid, "started_at": run.at},
        "budget": run and run.budget,
        "done": history.simulated,
        "imported": history.imported,
        "failed": history.failures,
        "running": len(history.pending) if state == "learner" else busy.total(),
        "to_run_again": 0 if state == "learner" else idle_points.total(),
        "goal": run and run.goal,
        "reached": history.reached,
        "error": _finite(verdict.error),
        "errors": {name: _finite(error) for name, error in verdict.errors.items()},
        "confidence": _finite(verdict.confidence),
        "note": why_not_reached(history) or None,
        "flagged": [_flag(*each) for each in history.flagged],
        "workers": workers,
        "workers_waiting": history.activity.waiting if state == "running" else 0,
        "recent_failures": [_failure(each) for each in _recent_failures(history)],
    }


def describe_status(history: History, folder: Path, every_worker: bool = False) -> str:
    status = status_of(history, folder)
    figure, value = describe_standing(history)
    flagged = status["flagged"]
    rows = [
        ("Folder", status["folder"]),
        ("State", status["message"]),
        ("Done", describe_count(history)),
        ("Failed", str(status["failed"])),
        ("Running", str(status["running"])),
    ]
    if len(flagged) > RECENT_FAILURES:
        rows.append(("Flagged values", f"{len(flagged)}; --json lists them all"))
    if status["to_run_again"]:
        rows.append(("To run again", str(status["to_run_again"])))
    rows.append((figure.capitalize(), value))
    if len(history.verdict.errors) > 1:
        rows += [(f"  {name}", f"{error:.3g}") for name, error in history.verdict.errors.items()]
    if status["note"]:
        rows.append(("Note", status["note"]))
    if status["state"] == "running":
        rows += _worker_rows(status["workers"], status["workers_waiting"], every_worker)
    rows += [
        (FLAG_LABELS.get(k["state"], "Set aside"), _describe_flag(k))
        for k in flagged[-RECENT_FAILURES:]
    ]
    rows += [("Recent failure", _describe_failure(each)) for each in status["recent_failures"]]
    return describe_rows((label, _printable(text)) for label, text in rows)


def describe_rows(rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"{label + ':':<17} {text}" for label, text in rows)


def _state(history: History) -> State:
    if history.stop:
        return "stopped"
    if history.run is None:
        return "not-started"
    if history.run.oracle is None:
        return "learner"
    return "killed" if history.run.is_alive() is False else "running"


def _describe_state(history: History, state: State) -> str:
    run = history.run
    if history.stop:
        return history.stop.message.partition("\n")[0]
    if run is None:
        return "Not started."
    where = f"process {run.pid} on {run.host}, started {describe_duration(_since(run.at))} ago"
    if state == "learner":
        return f"Driven by a Learner ({where}){'; goal reached' if history.reached else ''}."
    if state == "killed":
        return "Killed. Run it again to resume."
    return f"Running{'' if run.is_alive() else ', unless it was killed'} ({where})."


def _workers(history: History) -> list[dict[str, Any]]:
    activity = history.activity
    rows: dict[int | None, dict[str, Any]] = {
        number: {"worker": number, "node": node, "point": None, "seconds": None}
        for number, node in activity.workers.items()
    }
    for each in activity.running:
        rows[each.worker] = {
            "worker": each.worker,
            "node": each.node,
            "point": each.point,
            "seconds": _since(each.at),
        }
    return sorted(rows.values(), key=lambda row: row["worker"])


def _worker_rows(
    workers: list[dict[str, Any]], waiting: int, every_worker: bool
) -> list[tuple[str, str]]:
    busy, nodes = sum(bool(each["point"]) for each in workers), {each["node"] for each in workers}
    text = f"{busy} busy and {len(workers) - busy} idle"
    if nodes:
        text += f" on {counted(len(nodes), 'node')}"
    if waiting:
        text += f"; {waiting} more starting or waiting for room"
    if len(workers) > LISTED_WORKERS and not every_worker:
        workers = sorted(workers, key=lambda each: -(each["seconds"] or 0))[:LISTED_WORKERS]
        text += f". The {LISTED_WORKERS} longest runs (--all shows every worker):"
    return [("Workers", text), *((f"  {e['worker']}", _describe_worker(e)) for e in workers)]


def _describe_worker(worker: dict[str, Any]) -> str:
    if not worker["point"]:
        return f"{worker['node']}, idle"
    seconds, point = describe_duration(worker["seconds"]), describe_point(worker["point"])
    return f"{worker['node']}, for {seconds}: {point}"


def _flag(row: int, flag: Flag) -> dict[str, Any]:
    return {
        "row": row,
        "id": flag.id,
        "output": flag.output or None,
        "state": flag.state,
        "reason": flag.reason,
    }


def _describe_flag(flag: dict[str, Any]) -> str:
    return f"row {flag['row']}: {flag['reason']}"


def _recent_failures(history: History) -> list[Evaluation]:
    failed = [each for each in history.evaluations if not (each.outputs or each.source)]
    return failed[-RECENT_FAILURES:]


def _failure(evaluation: Evaluation) -> dict[str, Any]:
    keys = ("id", "point", "status", "cause", "failure", "worker", "node", "started_at", "seconds")
    return {key: getattr(evaluation, key) for key in keys} | {"message": evaluation.last_words}


def _describe_failure(failure: dict[str, Any]) -> str:
    text = describe_point(failure["point"])
    if failure["worker"] and failure["node"] and failure["started_at"]:
        ago = describe_duration(_since(failure["started_at"] + (failure["seconds"] or 0)))
        text += f" ({ago} ago, worker {failure['worker']} on {failure['node']})"
    return f"{text}: {failure['message']}"


def _since(moment: float) -> float:
    """Never negative, although the clocks of two machines may differ."""
    return max(0.0, time.time() - moment)


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _printable(text: str) -> str:
    """A program's last words may hold control codes, which a terminal would obey."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
