"""Telling an outage, in which every point fails for a while, from a region in which points fail.

After an unlikely run of failures, a point that has worked before is run again. If it fails too,
the recent failures are voided, and nothing else is started until it works.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from leadline.actors.downtime import default_patience
from leadline.history import History
from leadline.problem.errors import OracleError
from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Point
from leadline.summary import describe_duration

# A run of failures is suspect if it is this long, and this unlikely at the earlier failure rate.
# A missing value is often physics, and counts half.
LEAST_STREAK = 4
CHANCE = 1e-3
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 1.0, 300.0

Voiding = Callable[[list[Evaluation], Evaluation | None], None]


@dataclass(frozen=True)
class _Failure:
    evaluation: Evaluation
    started_by_then: int  # The number of the last evaluation that started before this one ended.


class Outages:
    """Follows evaluations by the order in which they started, since failures return soonest.

    Args:
        patience: Seconds after which an outage ends the campaign.

    Attributes:
        inquiring: Whether some recorded failures may yet be voided.
        ongoing: Whether there is an outage.
    """

    def __init__(
        self, history: History, patience: float | None, say: Callable[[str], None]
    ) -> None:
        self._history, self._patience, self._say = history, patience, say
        self._started = self._last_good = self._last_excused = 0
        self._suspects: dict[int, _Failure] = {}
        self._least_streak = LEAST_STREAK
        self.inquiring = self.ongoing = False

    def start(self) -> int:
        """The number of an evaluation that starts now."""
        self._started += 1
        return self._started

    def excuses(self, number: int, evaluation: Evaluation) -> bool:
        """Whether it is a failure that ran during an outage, and so says nothing of its point."""
        return not evaluation.outputs and (self.ongoing or number <= self._last_excused)

    def suspects_one(self, number: int, evaluation: Evaluation) -> bool:
        """Take in a recorded result. If this returns true, `inquire` is to follow."""
        if evaluation.outputs:
            self._last_good = max(self._last_good, number)
            if not self.inquiring:
                self._acquit(self._last_good)
            return False
        self._suspects[number] = _Failure(evaluation, self._started)
        if self.inquiring or not self._is_unlikely(self._streak(number)):
            return False
        self.inquiring = bool(self._timed_successes())
        return self.inquiring

    async def inquire(self, run: Callable[[Point], Awaitable[Evaluation]], void: Voiding) -> None:
        """Find out, and return when the oracle works.

        Args:
            run: Evaluates a point without recording it.
            void: Has these failures run again, but for one whose new result may come with them.
        """
        last, failed = self._started, self._suspects[max(self._suspects)].evaluation
        good = itertools.cycle(self._good_points())
        if not (probe := await run(next(good))).outputs:
            self.ongoing = True
            self._say(
                "A point that worked before fails now, so this is an outage. Pausing, and trying "
                f"that point from time to time; {len(self._suspects)} failures no longer count. "
                f"It failed with: {probe.last_words}"
            )
            void(self._take_suspects(), None)
            await self._wait(lambda: run(next(good)))
            self._say("The outage is over.")
        elif (again := await run(failed.point)).outputs:
            self._say(f"A failed point works now, so {len(self._suspects)} failures are voided.")
            void(self._take_suspects(), again)
        else:
            self._least_streak += 1
            self._acquit(last + 1)
            self.inquiring = False
            return
        self._last_excused = self._started
        self.inquiring = self.ongoing = False

    async def _wait(self, probe: Callable[[], Awaitable[Evaluation]]) -> None:
        clock, pause = asyncio.get_running_loop().time, FIRST_PAUSE_SECONDS
        run_seconds = (each.seconds or 0 for each in self._timed_successes())
        since, patience = clock(), self._patience or default_patience(run_seconds)
        while True:
            await asyncio.sleep(min(pause, max(0, since + patience - clock())))
            if (evaluation := await probe()).outputs:
                return
            if clock() >= since + patience:
                raise OracleError(
                    f"For {describe_duration(clock() - since)}, the oracle has failed even where "
                    "it worked before. Mend it and run again; these failures do not count. To wait "
                    f"longer, set max_outage.\nThe last failure, at {evaluation.point}:\n"
                    f"{(evaluation.failure or '').rstrip()}"
                )
            pause = min(1.5 * pause, MAX_PAUSE_SECONDS)

    def _take_suspects(self) -> list[Evaluation]:
        suspects, self._suspects = self._suspects, {}
        return [each.evaluation for each in suspects.values()]

    def _acquit(self, number: int) -> None:
        """The oracle worked in this run, so failures that had ended before it are genuine."""
        self._suspects = {k: v for k, v in self._suspects.items() if v.started_by_then >= number}

    def _streak(self, number: int) -> list[Evaluation]:
        """The failures that started in a row with this one, and after the last success."""

        def is_failure(k: int) -> bool:
            return k > self._last_good and k in self._suspects

        if not is_failure(number):
            return []
        before = itertools.takewhile(is_failure, itertools.count(number, -1))
        after = itertools.takewhile(is_failure, itertools.count(number + 1))
        return [self._suspects[k].evaluation for k in itertools.chain(before, after)]

    def _is_unlikely(self, streak: list[Evaluation]) -> bool:
        if sum(0.5 if each.cause == "no-value" else 1 for each in streak) < self._least_streak:
            return False
        history, length = self._history, len(streak)
        rate = (history.failures - length + 1) / (len(history.evaluations) - length + 2)
        return rate**length < CHANCE

    def _timed_successes(self) -> list[Evaluation]:
        return [each for each in self._history.evaluations if each.outputs and each.started_at]

    def _good_points(self) -> list[Point]:
        """The quickest first. Earlier data is left out, as it may be another program's."""
        return [e.point for e in sorted(self._timed_successes(), key=lambda e: e.seconds or 0)]
