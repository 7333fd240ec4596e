"""What one run of a campaign checks, records and says at its start and its end. No Ray."""

import itertools

from leadline.entries import Cancel, Run, Stop, StopReason, Void
from leadline.importing import import_data, most_evaluations
from leadline.journal import Journal
from leadline.problem.errors import JournalError
from leadline.problem.oracle import Oracle, declared_outputs
from leadline.problem.tables.earlier import EarlierData
from leadline.progress import Progress
from leadline.screening import ResumeCheck, failures_if_all
from leadline.strategies.settings import Settings
from leadline.summary import describe_stop


class Bookkeeper:
    """Its methods come in the order of a run.

    Args:
        digests: The oracle's fingerprint.
    """

    def __init__(
        self,
        journal: Journal,
        settings: Settings,
        oracle: Oracle,
        digests: dict[str, str],
        progress: Progress,
    ) -> None:
        self._journal, self._history, self._settings = journal, journal.history, settings
        self._declared, self._digests, self._progress = declared_outputs(oracle), digests, progress

    def resume_check(self) -> ResumeCheck:
        """Against the journal as it is now."""
        assert self._journal.folder
        return ResumeCheck(self._history, self._journal.folder, self._digests)

    def say_where(self, named_by_user: bool) -> None:
        done, folder = len(self._history.evaluations), self._journal.folder
        say = self._progress.say if named_by_user else self._progress.warn
        say(f"Resuming {folder} after {done} results." if done else f"Results go to {folder}.")

    def take_in(self, data: EarlierData) -> None:
        self._progress.warn(str(import_data(self._journal, data, self._settings, self._declared)))

    def start(self, retry_failed: bool) -> bool:
        """Record the start, unless the same question has its answer already. Returns which."""
        history, say = self._history, self._progress.say
        run = Run.of(self._settings, self._digests)
        if history.failures and retry_failed:
            say(f"The {history.failures} earlier failures no longer count.")
            self._journal.append(Void(retry=True))
        elif history.stop and self._is_answered(run):
            say(history.stop.message)
            return False
        elif failures := failures_if_all(history):
            # An oracle that never worked was broken, or was tried in the wrong places.
            say(f"The {len(failures)} earlier failures no longer count.")
            self._journal.append(Void(retry=False, ids=tuple(each.id for each in failures)))
        # The constraint or the candidates may be new, perhaps to shut out these very points.
        allowed, waiting = self._settings.allowed, history.pending + history.spent
        forbidden = itertools.compress(waiting, ~allowed.contains(allowed.space.encode(waiting)))
        self._journal.append(run, *map(Cancel, forbidden))
        return True

    def stop(self, reason: StopReason) -> None:
        stop = Stop(reason, describe_stop(self._history, reason))
        self._journal.append(stop)
        self._progress.say(stop.message)
        outputs = self._history.outputs
        if outputs and (unseen := [name for name in self._declared if name not in outputs]):
            self._progress.warn(
                f"No run gave {', '.join(unseen)}, so there is no model and no verdict for that. "
                "`leadline check` shows what is read from a run."
            )

    def stop_by_error(self, error: Exception) -> None:
        try:
            self._journal.append(Stop("error", f"Stopped by an error: {error}"))
        except JournalError:
            if lost := self._journal.discard_unwritten():
                listing = "\n".join(f"{each.point}: {each.outputs}" for each in lost)
                message = (
                    f"{error}\nThese results could not be saved, and will run again:\n{listing}"
                )
                raise JournalError(message) from error

    def _is_answered(self, run: Run) -> bool:
        history = self._history
        if not (history.stop and history.run and run.asks_the_same_as(history.run)):
            return False
        spent = history.stop.reason == "budget" and run.budget == history.run.budget
        spent &= len(history.evaluations) >= most_evaluations(self._settings, history)
        return history.reached or history.stop.reason == history.short_ending or spent
