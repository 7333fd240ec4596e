"""The points that wait for a worker, and the exchange with the planner that provides them."""

import asyncio
from collections import deque
from typing import Any, NamedTuple, Protocol

from leadline.activity import Dispatch
from leadline.entries import StopReason
from leadline.events import Events
from leadline.garbage import Screen
from leadline.journal import Journal
from leadline.pacing import Pace, slack
from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Point
from leadline.problem.verdict import Verdict
from leadline.recording import Feed, past_of, record_fit
from leadline.strategies.models import Fit, FitRequest
from leadline.strategies.planner import Past
from leadline.strategies.steps import News, Plan


class Planning(Protocol):
    async def step(self, news: News) -> Plan | None:
        """None if the planner was lost, and needs a `restart`."""

    async def fit(self, request: FitRequest) -> Fit: ...

    def restart(self, past: Past) -> None: ...


class Job(NamedTuple):
    """A point to run.

    Attributes:
        again: Whether the journal has it as pending already.
        number: For a retry, the number that `Outages` gave its first start.
    """

    point: Point
    again: bool = True
    number: int | None = None


class Supply:
    """Keeps a short queue of proposals, and records the planner's fits and verdicts.

    Args:
        serial: Whether there is never more than one worker.

    Attributes:
        reruns: Pending points that are not running. They go before any proposal.
        ending: That of the latest verdict.
        settled: Whether that verdict is on the last fit, and nothing has been started since.
    """

    def __init__(self, journal: Journal, planning: Planning, events: Events, serial: bool) -> None:
        self._journal, self._history = journal, journal.history
        self._planning, self._events, self._serial = planning, events, serial
        self.reruns = deque(map(Job, self._history.pending))
        self._longest_run = 0.0
        self._stepping: asyncio.Future[Any] | None = None
        self._fitting: asyncio.Future[Any] | None = None
        self._forget_plans()
        self._screen = Screen(journal)
        if self._feed.is_outdated:
            self._rebuild_planner()

    def _forget_plans(self) -> None:
        self._events.drop(self._stepping)
        self.ending: StopReason | None = None
        self.settled = False
        self._ready: deque[Point] = deque()
        self._news, self._feed = News(), Feed(self._history)
        self._sent: News | None = None  # What the planner is working on.
        self._plan: Plan | None = None
        self._short = False  # The planner gave fewer points than were wanted.

    @property
    def is_exhausted(self) -> bool:
        return bool(self._plan and self._plan.exhausted) and not (self._ready or self.reruns)

    def take(self, most: int) -> list[Job]:
        jobs = [self.reruns.popleft() for _ in range(min(most, len(self.reruns)))]
        fresh = min(most - len(jobs), len(self._ready))
        jobs += [Job(self._ready.popleft(), again=False) for _ in range(fresh)]
        self.settled &= not jobs
        return jobs

    def tell(self, evaluation: Evaluation) -> None:
        """A result that is in the journal, for the next `consult`."""
        self._longest_run = max(self._longest_run, evaluation.seconds or 0)
        self._screen.take_in(evaluation)
        if self._feed.is_outdated:
            self.replan()
        self._news.evaluations += self._feed.take()

    def consult(self, idle: int, running: int, room: int, pause: StopReason | None) -> None:
        """Tell the planner what is new, and ask for points, unless it is still at work.

        Args:
            idle, running: How many workers are.
            room: How many more evaluations the budget allows.
            pause: Why none is started just now.
        """
        if self._sent:
            return
        news, plan, workers = self._news, self._plan, idle + running
        fixed = bool(plan and plan.fixed)
        pace = Pace.of(workers, self._serial, fixed, len(self._history.evaluations))
        batch = 1 if idle else pace.batch
        news.final = pause is not None and not running
        informative = len(news.evaluations) >= batch or news.fit or plan is None
        # Switching to a new snapshot takes a while, during which the queue is needed.
        if pace.replaces and news.evaluations and not news.fit and plan and plan.adapting:
            news.withdrawn, self._ready = list(self._ready), deque()
        gaps = min(idle + pace.queue, room) - len(self._ready) - len(self.reruns)
        may_go_on = pause in (None, self.ending, "exhausted")
        news.wanted = int(min(max(0, gaps), pace.most)) if may_go_on else 0
        hungry = news.wanted >= batch and pause is None and not self._short
        if informative or hungry or (news.final and not self.settled and not self._fitting):
            news.fitting, fitted = self._fitting is not None, self._history.snapshot is not None
            news.slack = None if self._serial else slack(workers, fitted, self._longest_run)
            news.suspects = self._history.suspects
            self._sent, self._news = news, News()
            self._stepping = self._events.watch(self._planning.step(news), self._on_plan)

    def replan(self) -> None:
        """Results have been voided or changed, so the fit that is under way is of no use either."""
        self._events.drop(self._fitting)
        self._fitting = None
        self._screen.review()
        self._rebuild_planner()

    def _rebuild_planner(self) -> None:
        self._forget_plans()
        self._planning.restart(past_of(self._history))

    def _on_plan(self, plan: Plan | None) -> None:
        if plan is None:
            self._rebuild_planner()
            return
        assert self._sent
        verdict = plan.verdict
        self.settled = self._sent.final and verdict is not None
        self.ending = verdict.ending if verdict else self.ending
        self._short = len(plan.points) < self._sent.wanted
        self._plan, self._sent = plan, None
        self._ready += plan.points
        if plan.exhausted:
            # Only points whose failures were voided are left, and they have no result yet.
            spent = list(self._history.spent)
            self._journal.append(*map(Dispatch, spent))
            self.reruns += map(Job, spent)
        if plan.request:
            self._fitting = self._events.watch(self._planning.fit(plan.request), self._on_fit)
        if verdict and verdict not in (Verdict(verdict.count), self._history.verdict):
            self._journal.append(verdict)

    def _on_fit(self, fit: Fit) -> None:
        record_fit(self._journal, self._screen, fit)
        self._news.fit, self._fitting = fit, None
        if self._feed.is_outdated:
            self.replan()
