"""What a `Result` keeps of a history that may go on growing, beside the results themselves."""

from dataclasses import dataclass

from leadline.activity import Dispatch
from leadline.entries import Run, Stop
from leadline.history import History
from leadline.problem.evaluation import Evaluation
from leadline.problem.flags import Flag
from leadline.problem.verdict import Verdict


@dataclass(frozen=True)
class Records:
    """As in `History`, at one moment."""

    run: Run | None
    verdict: Verdict
    stop: Stop | None
    course: tuple[Run | Verdict, ...]
    running: tuple[Dispatch, ...]
    shelved: tuple[Evaluation, ...]
    flagged: tuple[tuple[int, Flag], ...]

    def on_this_goal(self) -> list[Verdict]:
        """The verdicts since the question last changed."""
        verdicts: list[Verdict] = []
        for record in self.course:
            if isinstance(record, Verdict):
                verdicts.append(record)
            elif not record.asks_the_same_as(self.run):
                verdicts = []
        return verdicts

    @classmethod
    def of(cls, history: History) -> "Records":
        return cls(
            history.run,
            history.verdict,
            history.stop,
            tuple(history.course),
            tuple(history.activity.running),
            tuple(history.shelved),
            tuple(history.flagged),
        )
