"""A campaign's state in words."""

from leadline.entries import StopReason
from leadline.history import History
from leadline.problem.errors import SECONDS_IN
from leadline.problem.goals import (
    Goal,
    Goals,
    LevelSet,
    Reduction,
    Sensitivity,
    goal_from_description,
)
from leadline.problem.verdict import Verdict
from leadline.wording import counted, first_few, rounded_down, shown_confidence, unit_of_time

MEASURE_NAMES = {"nrmse": "of the output's spread", "rmse": "RMSE", "relative": "relative"}


def describe_standing(history: History) -> tuple[str, str]:
    """The name of the figure by which the goal is judged, and its value beside the goal's."""
    goal = goal_from_description(history.run.goal if history.run else None)
    if not isinstance(goal, Goals):
        return _standing(goal, history.verdict)
    standings = ((k.output, *_standing(k, history.verdict.part_for(k))) for k in goal.parts)
    return "goals", "; ".join("{}: {} {}".format(*each) for each in standings)


def _standing(goal: Goal | None, verdict: Verdict) -> tuple[str, str]:
    if isinstance(goal, LevelSet):
        if verdict.confidence is None:
            return "confidence", f"unknown (goal {goal.confidence:g})"
        shown = shown_confidence(verdict.confidence, goal.confidence)
        return (
            "confidence",
            f"{shown:g} (goal {goal.confidence:g}) with margin {verdict.margin:.3g}",
        )
    if isinstance(goal, Sensitivity):
        reach = "unknown" if verdict.error is None else f"within {verdict.error:.3g}"
        return "indices", f"{reach} (goal {goal.tolerance:g})"
    if isinstance(goal, Reduction):
        return "share kept", _describe_reductions(goal, verdict)
    measure = MEASURE_NAMES[goal.measure if goal else "nrmse"]
    estimate = "unknown" if verdict.error is None else f"{verdict.error:.3g} {measure}"
    return "estimated error", f"{estimate} (goal {goal.limit:g})" if goal else estimate


def _describe_reductions(goal: Reduction, verdict: Verdict) -> str:
    if not verdict.reductions:
        error = "" if verdict.error is None else f", estimated error {verdict.error:.3g}"
        return f"unknown (goal {goal.keep:g}){error}"
    size = max(size for size, _ in verdict.reductions.values())
    share = rounded_down(min(share for _, share in verdict.reductions.values()))
    return f"at least {share:g} (goal {goal.keep:g}) with {counted(size, 'dimension')}"


def describe_count(history: History) -> str:
    budget = history.run.budget if history.run else None
    count = f"{history.simulated}" + (f" of {budget}" if budget else "")
    return f"{history.imported} imported, {count}" if history.imported else count


def describe_state(history: History) -> str:
    """One line: what is done, and how good the surrogate is."""
    aside = len({row for row, flag in history.flagged if flag.state != "suspect"})
    counts = [f"{describe_count(history)} done", f"{history.failures} failed"]
    counts += [f"{aside} set aside"] if aside else []
    return ", ".join([*counts, " ".join(describe_standing(history))])


def why_not_reached(history: History) -> str:
    """The verdict's note. It is never empty for a goal that is not reached."""
    verdict = history.verdict
    if history.reached or not (history.run and history.run.goal):
        return verdict.note
    if verdict.reached:
        return "the goal held when it was last judged, and has to be confirmed on all results"
    return verdict.note or "these results have not been judged yet; running on will do that"


def describe_note(history: History) -> str:
    """Why the goal is not reached, and which values the models do without."""
    note = why_not_reached(history)
    flags = [f"row {row}: {k.reason}" for row, k in history.flagged if k.reason not in note]
    flagged = f"in doubt or set aside: {first_few(flags)}" if flags else ""
    return "; ".join(filter(None, [note, flagged]))


def describe_duration(seconds: float) -> str:
    unit = unit_of_time(seconds)
    return f"{seconds / SECONDS_IN[unit]:.0f} {unit}"


def describe_stop(history: History, reason: StopReason) -> str:
    """Why a run ended, and what to do about it."""
    has_goal = bool(history.run and history.run.goal)
    short = " before the goal was reached" if has_goal else ""
    points = "candidate" if history.run and history.run.candidates else "allowed point"
    by_rule = f"Stopped{short}, because {history.verdict.finding}"
    headline = {
        "goal": "Goal reached",
        "budget": f"Budget spent{short}",
        "max_time": f"Time limit passed{short}",
        "exhausted": f"Every {points} has been evaluated{short}",
        "unanswerable": "Stopped, because the goal has no answer",
        "interrupted": "Interrupted",
    }.get(reason, by_rule)
    message = f"{headline}: {describe_state(history)}."
    if (has_goal or history.flagged) and (note := describe_note(history)):
        message += f" Note: {note}."
    if reason in ("max_time", "interrupted"):
        return f"{message} Run again to resume."
    return f"{message} Raise the budget to go on." if has_goal and reason == "budget" else message
