"""`leadline check`: all that can be found out before a campaign, and one trial run."""

import asyncio
import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from leadline.actors.cluster import connected
from leadline.actors.parcel import Parcel
from leadline.actors.planning import Planning
from leadline.campaign import Campaign
from leadline.config import read_campaign_file
from leadline.history import History
from leadline.importing import preview, reconciled
from leadline.journal import JOURNAL_NAME, Journal, check_same_inputs, read_history
from leadline.launch import LOGS_NAME, SETTINGS_CODE
from leadline.problem.errors import InputError, OracleError, mistakes_in, unknown_name
from leadline.problem.evaluation import Evaluation
from leadline.problem.fingerprint import fingerprint
from leadline.problem.inputs import Choice, Real
from leadline.problem.oracle import declared_outputs, oracle_name, refuse_without_return
from leadline.problem.programs.logs import OUTPUTS_LOG
from leadline.problem.resources import describe_amounts
from leadline.problem.space import Point
from leadline.problem.tables.earlier import EarlierData
from leadline.screening import ResumeCheck, refuse_unknown_outputs
from leadline.status import describe_point, describe_rows
from leadline.strategies.planner import Past
from leadline.strategies.settings import Settings
from leadline.suggestions import suggestion_count, taken_by
from leadline.written_files import without_written_files

# Of a real input's range, in the trial run.
OFF_MIDDLE = 0.05


def check_file(
    file: Path,
    at: Sequence[str],
    trial: bool,
    accept_changed_oracle: bool,
    echo: Callable[[str], None],
) -> None:
    """Raises an error at the first thing that is wrong. The journal is only read."""
    arguments = read_campaign_file(file)
    with mistakes_in(file):
        if arguments["oracle"] is None:
            campaign, settings = None, Settings(**taken_by(Settings, arguments))
            data: EarlierData | None = EarlierData(**taken_by(EarlierData, arguments))
            suggestions = suggestion_count(arguments)
        else:
            campaign = Campaign(**arguments, accept_changed_oracle=accept_changed_oracle)
            settings, data = campaign.settings, campaign.options.data
    point = _trial_point(settings, at)
    check = _Check(settings, arguments["path"], echo)
    check.show_settings()
    check.take_in(campaign, data)
    if campaign is None:
        check.show("Oracle", f"none, so a run suggests {suggestions} points")
    elif evaluation := asyncio.run(check.try_out(campaign, point if trial else None)):
        check.judge(campaign, evaluation)
    echo("All is well.")


class _Check:
    def __init__(self, settings: Settings, folder: Path, echo: Callable[[str], None]) -> None:
        self._settings, self._folder, self._echo = settings, folder, echo
        self._history = _history_in(folder, settings)
        self._digests = self._history.oracle or {}

    def show(self, label: str, text: object) -> None:
        self._echo(describe_rows([(label, str(text))]))

    def show_settings(self) -> None:
        settings, done = self._settings, len(self._history.evaluations)
        for name, each in settings.space.inputs.items():
            self.show(f"Input {name}", each)
        self.show("Goal", settings.goal or "none")
        self.show("Budget", settings.budget or "none")
        self.show("Folder", f"{self._folder} ({f'{done} results so far' if done else 'new'})")

    def take_in(self, campaign: Campaign | None, data: EarlierData | None) -> None:
        """Compare the oracle with the journal's, and read the data as a run would."""
        if campaign:
            digests = fingerprint(campaign.oracle, campaign.space)
            self._digests = without_written_files(digests, self._history)
        accepted = bool(campaign and campaign.options.accept_changed_oracle)
        self._resume_check().check_setup(self._settings, accepted)
        if data:
            declared = declared_outputs(campaign.oracle) if campaign else ()
            records, report = preview(self._history, data, self._settings, declared)
            for record in records:
                self._history.apply(record)
            self.show("Data", report)
            if campaign is None:
                held = self._history.evaluations
                names = {name for each in held for name in (*each.outputs, *each.missing)}
                refuse_unknown_outputs(self._settings, names)

    async def try_out(self, campaign: Campaign, point: Point | None) -> Evaluation | None:
        """Set the oracle up in a worker of each group, and run the point in the first."""
        refuse_without_return(campaign.oracle)
        options = dataclasses.replace(campaign.options, retries=0, max_outage=1)
        self.show("Oracle", oracle_name(campaign.oracle))
        async with connected(options.address) as cluster:
            groups = Counter(options.places(cluster, self._settings, self._echo))
            for resources, count in groups.items():
                self.show("Workers", f"{count}, each with {describe_amounts(resources.needs)}")
            if needs := options.surrogate_resources.needs:
                parcel = Parcel(self._settings, SETTINGS_CODE)
                async with Planning(parcel, Past(), False, cluster, options.surrogate_resources):
                    self.show("Surrogate", describe_amounts(needs))
            first, *others = groups
            for resources in others if point else groups:
                async with options.pool(campaign.oracle, [resources], self._folder) as pool:
                    await pool.acquire()
            if point is None:
                return None
            self.show("Trial run at", describe_point(point))
            pool = options.pool(campaign.oracle, [first], self._folder)
            pool.expect(self._settings.space)
            async with pool:
                return await pool.submit(point)

    def judge(self, campaign: Campaign, evaluation: Evaluation) -> None:
        self.show("Took", f"{evaluation.seconds or 0:.3g} s")
        logs = self._folder / LOGS_NAME / evaluation.id
        if (logs / OUTPUTS_LOG).is_file():
            self.show("Logs", logs)
            readouts = (logs / OUTPUTS_LOG).read_text(encoding="utf-8").splitlines()
        else:
            readouts = [f"{name} = {value!r}" for name, value in evaluation.outputs.items()]
        for line in readouts:
            self.show("Output", line)
        if evaluation.failure:
            what = "lacks an output" if evaluation.outputs else "failed"
            message = f"The trial run {what}:\n{evaluation.failure.rstrip()}"
            if evaluation.cause not in ("bad-return", "outage"):
                message += "\nIf it is not meant to work at this point, choose another with --at."
            raise OracleError(message)
        *_, evaluation = reconciled(self._history, evaluation)
        self._resume_check().check_result(evaluation)
        refuse_unknown_outputs(
            self._settings,
            declared_outputs(campaign.oracle) or [*evaluation.outputs, *evaluation.missing],
        )

    def _resume_check(self) -> ResumeCheck:
        return ResumeCheck(self._history, self._folder, self._digests)


def _history_in(folder: Path, settings: Settings) -> History:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"Results cannot go to {folder}: {nearest} is no writable folder.")
    path = folder / JOURNAL_NAME
    if not (path.is_file() and path.stat().st_size):
        return Journal(None, settings.space).history
    history = read_history(folder)
    check_same_inputs(history.space, settings.space, folder)
    return history


def _trial_point(settings: Settings, at: Sequence[str]) -> Point:
    """An allowed point near the middle of the space, with the user's values.

    The very middle is round, and hides what a program makes of numbers with all their digits.
    """
    space, allowed = settings.space, settings.allowed
    is_real = [isinstance(each, Real) for each in space.inputs.values()]
    offsets = np.random.default_rng(0).uniform(-OFF_MIDDLE, OFF_MIDDLE, (1, len(space)))
    middle = allowed.snap(0.5 + offsets * is_real)
    if not allowed.contains(middle)[0]:
        middle = settings.reference[[np.linalg.norm(settings.reference - 0.5, axis=1).argmin()]]
    (point,) = allowed.decode(middle)
    with mistakes_in("--at"):
        for name, _, text in (map(str.strip, each.partition("=")) for each in at):
            if name not in space.inputs:
                raise InputError(unknown_name("input", name, space.names))
            kind = space.inputs[name]
            options = kind.options if isinstance(kind, Choice) else ()
            point[name] = next((k for k in options if str(k).lower() == text.lower()), text)
        point = space.as_written(space.point(point))
        if not space.allows_points([point])[0]:
            raise InputError(f"The constraint forbids {describe_point(point)}.")
    return point
