"""Checks that keep a broken or a different oracle from spending the budget or spoiling the data."""

from collections.abc import Collection, Sequence
from pathlib import Path

from leadline.history import History
from leadline.problem.errors import JournalError, OracleError
from leadline.problem.evaluation import Cause, Evaluation
from leadline.problem.fingerprint import changed_parts
from leadline.strategies.settings import Settings

# How many failures of each kind, with no success, show that the oracle does not work. A missing
# value is often physics; an exception is more often a bug; a wrong return type always is.
FAILURES_TO_GIVE_UP: dict[Cause | None, int] = {"no-value": 32, "bad-return": 1}
OTHER_FAILURES_TO_GIVE_UP = 8


def failures_if_all(history: History) -> list[Evaluation]:
    """The oracle's evaluations, if none has given a value. Earlier data says nothing of it."""
    if history.oracle or any(e.outputs and not e.source for e in reversed(history.evaluations)):
        return []
    return [each for each in history.evaluations if not each.source]


def never_worked(history: History) -> bool:
    """Whether enough evaluations have failed, and none succeeded, to stop trying."""
    causes = (each.cause for each in failures_if_all(history))
    return sum(1 / FAILURES_TO_GIVE_UP.get(k, OTHER_FAILURES_TO_GIVE_UP) for k in causes) >= 1


def refuse_if_all_failed(history: History) -> None:
    if failures := failures_if_all(history):
        raise OracleError(
            f"No evaluation gave a value ({len(failures)} tried). Fix the oracle or narrow the "
            "bounds, and run again; these failures will not count.\n"
            f"The first failure, at {failures[0].point}:\n{(failures[0].failure or '').rstrip()}"
        )


def refuse_unknown_outputs(settings: Settings, outputs: Collection[str]) -> None:
    """Refuse a goal or a rule about another output than these, if any are known."""
    settings.refuse_unknown_outputs(names := tuple(sorted(outputs)))
    for check in settings.checks if names else ():
        check.refuse_unknown_outputs(names)


def refuse_renamed_outputs(earlier: Sequence[Evaluation], result: Evaluation) -> None:
    """Refuse a resume's first result if it has a new output in place of one that all runs named."""
    named = [{*each.outputs, *each.missing} for each in earlier if each.outputs]
    if not (named and result.outputs):
        return
    names = {*result.outputs, *result.missing}
    if (lost := set.intersection(*named) - names) and (new := names - set.union(*named)):
        raise JournalError(
            f"The campaign has the outputs {sorted(set.union(*named))}, but the result at "
            f"{result.point} is {result.outputs}, with {', '.join(sorted(new))} in place of "
            f"{', '.join(sorted(lost))}. That was not recorded. Restore the outputs' names, or "
            "give a new path."
        )


class ResumeCheck:
    """Compares this run with what the journal holds, first the set-up and then the first result."""

    def __init__(self, history: History, folder: Path, oracle: dict[str, str]) -> None:
        self._folder, self._outputs = folder, set(history.firm_outputs)
        self._named = self._outputs.union(*(each.missing for each in history.evaluations))
        self._earlier = [each for each in history.evaluations if not each.source]
        self.changes = changed_parts(history.oracle, oracle) if history.oracle else []

    def check_setup(self, settings: Settings, accept_changed_oracle: bool) -> None:
        if self.changes and not accept_changed_oracle:
            raise JournalError(
                f"The oracle is not the one that gave the results in {self._folder}. Changed: "
                f"{', '.join(self.changes[:8])}. If the earlier results still hold, set "
                "accept_changed_oracle (on the command line, --accept-changed-oracle). "
                "Otherwise give a new path."
            )
        refuse_unknown_outputs(settings, self._named)

    def check_result(self, evaluation: Evaluation) -> None:
        names = set(evaluation.outputs)
        if not names or not self._outputs:
            return
        if names.isdisjoint(self._outputs) or (self.changes and not names <= self._outputs):
            raise JournalError(
                f"The campaign in {self._folder} has the outputs {sorted(self._outputs)}, but the "
                f"oracle now returned {evaluation.outputs} at {evaluation.point}. That was not "
                "recorded. Restore the outputs' names, or give a new path."
            )
        refuse_renamed_outputs(self._earlier, evaluation)
        self._outputs = set()
