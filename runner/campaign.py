"""A whole campaign on Ray, from the first point to a saved surrogate."""

import asyncio
import concurrent.futures
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from leadline.actors.parcel import Parcel
from leadline.actors.pool import OraclePool
from leadline.folders import as_folder, open_default_journal
from leadline.interrupts import Interrupt, deferred_signals
from leadline.journal import Journal
from leadline.launch import SETTINGS_CODE, Launch, Options
from leadline.problem.errors import InputError, duration, flag
from leadline.problem.evaluation import Evaluation
from leadline.problem.fingerprint import fingerprint
from leadline.problem.goals import GoalSpec
from leadline.problem.inputs import MAX_CHOICES
from leadline.problem.oracle import (
    Oracle,
    check_oracle,
    declared_outputs,
    oracle_name,
    refuse_without_return,
)
from leadline.problem.programs.command import Command
from leadline.problem.resources import Groups, as_groups, surrogate_needs
from leadline.problem.space import Point, Space
from leadline.problem.stopping_rules import Rule
from leadline.problem.tables.earlier import earlier_data
from leadline.result import Result
from leadline.screening import refuse_unknown_outputs
from leadline.strategies.base import Strategy
from leadline.strategies.settings import Settings
from leadline.surrogates.regressors import Regressor
from leadline.written_files import watching_files, without_written_files


class Campaign:
    """Evaluates `oracle` over `space` until the goal, a rule, the budget or the time ends it.

    Args:
        oracle: Called with one keyword argument per input. Returns a number, or a dict of them.
            A class is instantiated once in each worker, and a `Command` runs a program.
        goal: One goal, or one for each of several outputs, as a list or as a dict by output.
        budget: Finished evaluations, failed ones too, over all resumes.
        workers: Evaluations at once. By default as many as the resources allow, but for adaptive
            strategies at most an eighth of the budget.
        path: The campaign's folder; running again resumes it. By default one in ./leadline-runs.
        initial: The size of the initial design: a number, "auto", "5d", "10d" or "half-budget".
        stop: Rules such as `CrossValidated(0.05)`. The first that is met ends the campaign.
        surrogate: What predicts the outputs: "gp", "stationary-gp", "committee" or a scikit-learn
            regressor. By default the GP, or the grid of the strategy "sparse-grid".
        candidates: The only points to run: a file, a DataFrame, dicts or an (n, d) array.
        noise: The noise's standard deviation, for all outputs or by name. By default it is learned.
        max_time: When this run stops starting evaluations, in seconds or as text such as "12h".
        data, outputs: Earlier results, which cost no budget; see `Learner`.
        resources, timeout, retries: For each evaluation; see `OraclePool`.
        surrogate_resources: Those of the actor that fits the GP, such as `{"gpus": 1}`.
        max_outage: How long to wait while the oracle fails even where it has worked.
        retry_failed: Void the failures in the journal, and run their points again.
        accept_changed_oracle: Resume although the oracle's code, data or programs have changed.
        address: A Ray cluster to join; see `OraclePool`.
        progress: Whether to report on standard error.

    Attributes:
        result: That of the latest run to have ended without an error.
    """

    def __init__(
        self,
        space: Space | Mapping[str, Any],
        oracle: Oracle,
        goal: GoalSpec = None,
        budget: int | None = None,
        workers: int | None = None,
        path: str | Path | None = None,
        strategy: Strategy | str = "auto",
        seed: int = 0,
        *,
        initial: int | str = "auto",
        stop: Rule | Sequence[Rule] | None = None,
        surrogate: Regressor | str = "auto",
        candidates: Any = None,
        noise: float | Mapping[str, float] | None = None,
        max_time: float | str | None = None,
        data: Any = None,
        outputs: str | Sequence[str] | None = None,
        resources: Groups = None,
        surrogate_resources: Mapping[str, Any] | None = None,
        timeout: float | str | None = None,
        retries: int = 0,
        max_outage: float | str | None = None,
        retry_failed: bool = False,
        accept_changed_oracle: bool = False,
        address: str | None = None,
        progress: bool = True,
    ) -> None:
        if callable(space) and isinstance(oracle, Space | Mapping):
            raise InputError("The space comes first: Campaign(space, oracle, ...). Swap them.")
        if not isinstance(address, str | None):
            raise InputError(f"address must be text such as 'host:6379', not {address!r}.")
        self._choices = (goal, strategy, seed, budget, initial, stop, surrogate, candidates, noise)
        self.settings = self._unrounded = Settings(space, *self._choices)
        self.space, self.oracle = self.settings.space, oracle
        if oracle is None and data is not None:
            raise InputError("A campaign needs an oracle. For data alone, use Learner(data=...).")
        check_oracle(oracle, self.space.names)
        refuse_unknown_outputs(self.settings, declared_outputs(oracle))
        if isinstance(oracle, Command):
            oracle.check_extremes(self.space)
            oracle.check_formats(*self.space.decode(self.settings.reference[:MAX_CHOICES]))
            self.settings = self._settings_for(oracle, recorded=[])
        endless = all(each is None for each in (budget, max_time, candidates))
        if endless and not (self.settings.is_judged or self.settings.strategy.is_finite):
            raise InputError(
                "Nothing would end this campaign. Give a goal, a budget, max_time or stop."
            )
        # Made only for their checks, so that a mistake shows here and not when the run starts.
        OraclePool(oracle, workers, timeout=timeout, retries=retries)
        Parcel(self.settings, SETTINGS_CODE)
        self.path = None if path is None else as_folder(path)
        self.options = Options(
            workers=workers,
            max_time=None if max_time is None else duration("max_time", max_time),
            timeout=timeout,
            retry_failed=flag("retry_failed", retry_failed),
            accept_changed_oracle=flag("accept_changed_oracle", accept_changed_oracle),
            address=address,
            progress=progress,
            groups=as_groups(resources),
            surrogate_resources=surrogate_needs(surrogate_resources),
            retries=retries,
            max_outage=None if max_outage is None else duration("max_outage", max_outage),
            data=earlier_data(data, self.space, outputs),
        )
        self._stream: tuple[asyncio.Task[Result], Interrupt] | None = None
        self.result: Result | None = None

    def run(self) -> Result:
        """Run or resume the campaign. It also works where an event loop is running, as in Jupyter.

        The first Ctrl-C waits for running evaluations, and the second gives them up.
        """
        interrupt = Interrupt()
        with deferred_signals(interrupt), concurrent.futures.ThreadPoolExecutor(1) as thread:
            running = thread.submit(asyncio.run, self._run(interrupt))
            try:
                # In short waits, because a signal that reaches another thread wakes nobody.
                while not running.done():
                    concurrent.futures.wait([running], timeout=0.2)
            finally:
                interrupt.request(at_once=True)
            return running.result()

    async def run_async(self) -> Result:
        """As `run`. Cancelling it gives up the running evaluations, which a resume runs again."""
        await self._end_stream()
        return await self._run_with_signals(Interrupt())

    async def stream(self) -> AsyncIterator[Evaluation]:
        """Run the campaign, and yield each new evaluation once it is on disk.

        A slow reader does not hold up the workers. Leaving early acts like the first Ctrl-C.
        """
        await self._end_stream()
        arrived: asyncio.Queue[Evaluation | None] = asyncio.Queue()
        interrupt = Interrupt()
        running = asyncio.create_task(self._run_with_signals(interrupt, arrived.put_nowait))
        running.add_done_callback(lambda _: arrived.put_nowait(None))
        self._stream = (running, interrupt)
        try:
            while evaluation := await arrived.get():
                yield evaluation
        except asyncio.CancelledError:
            interrupt.request(at_once=True)
            raise
        finally:
            interrupt.request(at_once=False)
            await running

    def _settings_for(self, command: Command, recorded: Sequence[Point]) -> Settings:
        """Those under which each point is recorded just as the program gets it."""
        space = self._unrounded.written_space(command.formats(self.space.names), recorded)
        return Settings(space, *self._choices)

    async def _end_stream(self) -> None:
        """A reader that left with `break` has not closed its stream, which holds the folder."""
        if self._stream and not self._stream[0].done():
            running, interrupt = self._stream
            interrupt.request(at_once=False)
            await asyncio.wait([running])

    async def _run_with_signals(
        self, interrupt: Interrupt, announce: Callable[[Evaluation], None] = lambda _: None
    ) -> Result:
        with deferred_signals(interrupt):
            return await self._run(interrupt, announce)

    async def _run(
        self, interrupt: Interrupt, announce: Callable[[Evaluation], None] = lambda _: None
    ) -> Result:
        refuse_without_return(self.oracle)
        digests = fingerprint(self.oracle, self.space)
        if self.path is None:
            name = oracle_name(self.oracle)
            journal = open_default_journal(name, digests, self._unrounded, self.options.data)
        else:
            journal = Journal(self.path, self.space)
        with contextlib.closing(journal):
            assert journal.folder
            named, history = self.path is not None, journal.history
            recorded = [each.point for each in history.evaluations if not each.source]
            if recorded and isinstance(self.oracle, Command):
                self.settings = self._settings_for(self.oracle, recorded + history.pending)
            digests = without_written_files(digests, history)
            launch = Launch(journal, self.settings, self.oracle, digests, self.options, named)
            self.path = journal.folder
            with watching_files(digests, journal, announce) as announce:
                await launch.run(interrupt, announce)
        self.path = journal.folder  # It moves if another campaign takes the folder over.
        self.result = Result(journal.history, self.path, None, self.settings.surrogate, self.space)
        return self.result
