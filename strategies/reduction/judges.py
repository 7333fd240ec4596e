"""Judging the goals `Sensitivity` and `Reduction`.

The surrogate's error is followed with every result, which is cheap. The analysis itself changes
little, so it is repeated once for each fit at most, and again in full before any claim.
"""

import dataclasses
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from leadline.problem.goals import Reduction, Sensitivity
from leadline.problem.verdict import Verdict
from leadline.strategies.confirmation import NO_MARGIN, NO_MODEL, SAFETY, fewest_values
from leadline.strategies.ledger import Ledger
from leadline.strategies.models import Models
from leadline.strategies.reduction.indices import Indices, sobol_indices
from leadline.strategies.reduction.obstacles import Obstacle, varying
from leadline.strategies.reduction.request import Request
from leadline.strategies.reduction.search import RESERVE, Loss, Search
from leadline.strategies.reduction.subject import WORK, Subject
from leadline.strategies.reduction.watching import GpSubjects, GridSubjects
from leadline.strategies.resolution import describe_steps
from leadline.strategies.settings import Settings
from leadline.surrogates.transforms import transforms_for

Analysis = TypeVar("Analysis")


class _Judge(ABC, Generic[Analysis]):
    """An answer has to look settled while further results come in.

    Args:
        past: The last verdict before a resume.
    """

    def __init__(self, settings: Settings, models: Models, ledger: Ledger, past: Verdict) -> None:
        self._settings, self._models, self._since = settings, models, past.since
        self._subjects = (
            GridSubjects(settings, models)
            if settings.has_grid
            else GpSubjects(settings, models, ledger)
        )
        self._analyses: dict[str, Analysis] = {}
        self._verdict, self._is_noisy = Verdict(-1), False

    def forget_models(self) -> None:
        self._subjects.forget()
        self._analyses, self._verdict = {}, Verdict(-1)

    def verdict(self, outputs: tuple[str, ...]) -> Verdict:
        count = len(self._models.observations)
        if not self._models.cover(outputs, gps=not self._settings.has_grid):
            self._since = None
            return Verdict(count, note=NO_MODEL)
        if self._verdict.count != count:
            with self._models.numerics():
                self._verdict = self._judge(varying(self._models.observations, outputs))
        return self._verdict

    def _judge(self, outputs: tuple[str, ...]) -> Verdict:
        present = fewest_values(self._models.observations, outputs)
        verdict = self._look(outputs, final=False)
        since = present if self._since is None else self._since
        doubt = self._subjects.doubt(since, present) if verdict.reached else ""
        if verdict.reached and not doubt:
            verdict = self._look(outputs, final=True)
        if not self._only_wavers(verdict):
            self._since = since if verdict.reached else None
        verdict = dataclasses.replace(verdict, since=self._since)
        return dataclasses.replace(verdict, reached=False, note=doubt) if doubt else verdict

    def _look(self, outputs: tuple[str, ...], final: bool) -> Verdict:
        count, subjects = len(self._models.observations), self._subjects.of(outputs, final)
        self._is_noisy = not isinstance(subjects, Obstacle) and any(
            each.noise > each.error for each in subjects.values()
        )
        if isinstance(subjects, Obstacle):
            return Verdict(count, note=subjects.reason, unanswerable=subjects.is_final)
        return self._assess(subjects, count, final)

    def _only_wavers(self, verdict: Verdict) -> bool:
        """Noise makes the estimate waver. Within the margin, that does not restart the checks."""
        return self._is_noisy and verdict.note == NO_MARGIN

    def _advice(self, subject: Subject, excess: float) -> str:
        """What would lower an error that is `excess` times too large."""
        observations, name = self._models.observations, subject.name
        if subject.noise >= subject.error:
            needed = float(f"{len(observations) * min(excess, 1e15) ** 2:.2g}")
            return (
                f"{name} has noise of {subject.noise:.2g} of its spread, which takes some "
                f"{needed:,.0f} results to average out; a looser goal takes fewer"
            )
        values = observations.values(name)
        values = values[np.isfinite(values)]
        spread = transforms_for(values)["linear"].spread
        if steps := describe_steps(name, values, subject.error * spread):
            return f"{steps}, or loosen the goal"
        if subject.scatter > subject.error / 2:
            return (
                f"{name} scatters by {subject.scatter:.2g} of its spread around the model, as "
                "noise or fine detail, which more runs lower slowly; a looser goal takes fewer"
            )
        return "more runs would lower that, and a looser goal takes fewer"

    @abstractmethod
    def _assess(self, subjects: dict[str, Subject], count: int, final: bool) -> Verdict:
        """Whether the goal looks reached; if `final`, by the very analysis that `Result` gives."""


class SensitivityJudge(_Judge[Indices]):
    def __init__(
        self, goal: Sensitivity, settings: Settings, models: Models, ledger: Ledger, past: Verdict
    ) -> None:
        super().__init__(settings, models, ledger, past)
        self._tolerance = goal.tolerance

    def _assess(self, subjects: dict[str, Subject], count: int, final: bool) -> Verdict:
        seed, tolerance = self._settings.seed, self._tolerance
        for name, subject in subjects.items():
            if final:
                self._analyses[name] = sobol_indices(subject, seed, tolerance)
            elif name not in self._analyses:
                rough = sobol_indices(subject, seed, tolerance, WORK / 200)
                self._analyses[name] = rough.without_sampling()
        pairs = [(self._analyses[name], each) for name, each in subjects.items()]
        errors = {subject.name: indices.reach(subject) for indices, subject in pairs}
        reaches = {subject.name: each.reach(subject.with_margin()) for each, subject in pairs}
        reached, worst = max(reaches.values()) <= tolerance, max(reaches, key=reaches.__getitem__)
        note = ""
        if max(indices.sampling.max() for indices, _ in pairs) > tolerance:
            note = "the surrogate cannot be sampled as finely as the tolerance asks; raise that"
        elif not reached and max(errors.values()) <= tolerance:
            note = NO_MARGIN
        elif not reached:
            advice = self._advice(subjects[worst], reaches[worst] / tolerance)
            note = f"an interval for {worst} reaches {errors[worst]:.2g} from its index; {advice}"
        return Verdict(count, reached, errors, note)


class ReductionJudge(_Judge[tuple[int, Loss, Loss | None]]):
    """The model found has to keep its share for sure, and the next smaller one must hardly do."""

    def __init__(
        self, goal: Reduction, settings: Settings, models: Models, ledger: Ledger, past: Verdict
    ) -> None:
        super().__init__(settings, models, ledger, past)
        self._goal = goal

    def _assess(self, subjects: dict[str, Subject], count: int, final: bool) -> Verdict:
        goal, errors = self._goal, {name: each.error for name, each in subjects.items()}
        if SAFETY * max(errors.values()) > goal.limit:
            worst = subjects[max(errors, key=errors.__getitem__)]
            note = (
                f"the surrogate's error of {worst.error:.2g} has to fall below "
                f"{goal.limit / SAFETY:.2g} first; "
                + self._advice(worst, SAFETY * worst.error / goal.limit)
            )
            return Verdict(count, errors=errors, note=note)
        reductions, note, allowed = {}, "", 1 - goal.keep
        for name, subject in subjects.items():
            if final or name not in self._analyses:
                search = Search(subject, Request(goal.method, goal.keep, seed=self._settings.seed))
                smaller = search.loss(search.size - 1) if search.size > 1 else None
                self._analyses[name] = search.size, search.loss(search.size), smaller
            size, loss, smaller = self._analyses[name]
            most = loss.bounds(subject.with_margin())[1]
            reductions[name] = size, 1 - most
            if most > allowed:
                advice = self._advice(subject, most / allowed)
                note = f"the share of {name} that is lost may be as much as {most:.2g}; {advice}"
            elif smaller and _might_suffice(smaller, subject, allowed):
                note = f"fewer dimensions may yet be enough for {name}, which more runs would show"
        return Verdict(count, not note, errors, note, reductions=reductions)


def _might_suffice(loss: Loss, subject: Subject, allowed: float) -> bool:
    """With room to spare, and by a margin that more results could narrow."""
    exact = dataclasses.replace(subject, error=0.0)
    least = loss.bounds(subject)[0]
    return least < min(allowed, loss.bounds(exact)[0] - RESERVE * allowed)
