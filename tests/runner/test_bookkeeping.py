"""What a resume makes of the journal before Ray starts."""

import contextlib
from pathlib import Path

import leadline as ll
from leadline.activity import Dispatch
from leadline.bookkeeping import Bookkeeper
from leadline.entries import Run, Stop
from leadline.journal import Journal
from leadline.problem.verdict import Verdict
from leadline.progress import Progress
from leadline.strategies.settings import Settings


def settings(constraint):
    return Settings(ll.Space({"x": (0, 1)}, constraint), ll.Accuracy(0.1), budget=9)


def resumed(records, now):
    with contextlib.closing(Journal(Path("run"), now.space)) as journal:
        journal.append(*records)
        Bookkeeper(journal, now, abs, {}, Progress(journal.history, None, False)).start(False)
        return journal.history


def test_a_goal_reached_under_one_constraint_is_judged_again_under_another():
    narrow = settings(lambda x: x < 0.5)
    records = [Run.of(narrow), ll.Evaluation({"x": 0.1}, {"value": 1}), Verdict(1, True)]
    assert resumed([*records, Stop("goal", "Goal reached.")], narrow).reached
    history = resumed([], settings(None))
    assert (history.reached, history.verdict.reached) == (False, False)


def test_a_point_in_flight_is_not_run_again_where_a_new_constraint_forbids_it():
    records = [Run.of(settings(None)), Dispatch({"x": 0.9}), Dispatch({"x": 0.2})]
    assert resumed(records, settings(lambda x: x < 0.5)).pending == [{"x": 0.2}]


def test_a_budget_is_not_taken_for_spent_once_results_are_gone():
    records = [Run.of(settings(None)), Dispatch({"x": 0.9}), Stop("budget", "Budget spent.")]
    assert resumed(records, settings(None)).stop is None
