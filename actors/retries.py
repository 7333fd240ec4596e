"""Which attempts are repeated, and where their logs go."""

import dataclasses
import logging
from dataclasses import dataclass, field
from pathlib import Path

from leadline.problem.evaluation import Evaluation
from leadline.problem.programs.files import write_file
from leadline.problem.programs.logs import Attempt
from leadline.problem.space import Point

log = logging.getLogger("leadline")

MAX_RETRIES = 100
TRANSIENT = ("raised", "crashed", "timeout")
# Beyond any run of bad luck with preempted machines: the input itself takes its node down.
MAX_LOSSES = 20
FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 60


@dataclass
class Tries:
    """The attempts at one point so far.

    Attributes:
        losses: How many more were cut off through no fault of the point's.
        most_at_once: How many runs its node may have, since it was short of memory among more.
        doubted: The last one's failure, if a fresh worker is to check it.
        outages: How many ended in one. Those are not among `attempts`.
        sound_node: Where a good point has worked right after the last of them.
    """

    point: Point
    attempts: list[Attempt] = field(default_factory=list)
    losses: int = 0
    most_at_once: int | None = None
    doubted: Evaluation | None = None
    outages: int = 0
    sound_node: str | None = None

    def note(self, attempt: Attempt | None, retries: int) -> bool:
        """Take in an attempt, or None for one that was cut off. Returns whether to try again."""
        if attempt is None:
            self.losses += 1
            if self.losses < MAX_LOSSES:
                return True
            failure = f"The worker was lost {MAX_LOSSES} times while it ran this input."
            self.attempts.append(Attempt(Evaluation(self.point, {}, "crashed", failure)))
            return False
        self.attempts.append(attempt)
        cause = attempt.evaluation.cause
        # The first death may be the machine's fault. The second is taken to be the input's.
        deaths = sum(each.evaluation.cause == "crashed" for each in self.attempts)
        first_death = cause == "crashed" and deaths == 1 and self.most_at_once is None
        return first_death or (cause in TRANSIENT and len(self.attempts) <= retries)

    def note_crowded_out(self, most_at_once: int) -> bool:
        """As `note`, for an attempt that was short of memory among other runs."""
        self.most_at_once = most_at_once
        return self.note(None, 0)

    def result(self, logs: Path | None) -> Evaluation:
        """The last attempt's evaluation. The logs of all go to a folder named after its id."""
        *earlier, last = self.attempts
        evaluation, remarks = last.evaluation, []
        if earlier and not evaluation.outputs:
            remarks.append(f"Tried {len(self.attempts)} times.")
        files = last.logs | {
            f"attempt-{number}/{name}": content
            for number, attempt in enumerate(earlier, 1)
            for name, content in attempt.logs.items()
        }
        if logs and files:
            try:
                for name, content in files.items():
                    write_file(logs / evaluation.id / name, content)
                remarks.append(f"Logs: {logs / evaluation.id}")
            except OSError as error:
                log.warning("A run's logs could not be kept in %s: %s", logs, error)
        if not (evaluation.failure and remarks):
            return evaluation
        failure = " ".join([evaluation.failure.rstrip(), *remarks])
        return dataclasses.replace(evaluation, failure=failure)


def pause(failures: int) -> float:
    """Seconds to wait after this many failures in a row."""
    return min(FIRST_PAUSE_SECONDS * 2 ** min(failures - 1, 20), MAX_PAUSE_SECONDS)
