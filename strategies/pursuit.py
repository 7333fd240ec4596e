"""The work on one goal: judging it, and turning a strategy's proposals into pending points."""

import copy
import dataclasses
from typing import Protocol

import numpy as np

from leadline.problem.errors import InputError
from leadline.problem.goals import LevelSet, Reduction, Sensitivity, parts_of
from leadline.problem.space import Point
from leadline.problem.verdict import Verdict
from leadline.strategies.accuracy import AccuracyJudge
from leadline.strategies.base import Situation, Strategy
from leadline.strategies.coverage import Coverage
from leadline.strategies.failed_runs import has_failed
from leadline.strategies.failures import failures_of
from leadline.strategies.ledger import Ledger, keys_of
from leadline.strategies.levels.assessment import Assessment
from leadline.strategies.levels.judge import LevelJudge
from leadline.strategies.models import Models
from leadline.strategies.quadrature import refined
from leadline.strategies.reduction.judges import ReductionJudge, SensitivityJudge
from leadline.strategies.reduction.obstacles import suspect_region
from leadline.strategies.sampling.grid_accuracy import GridJudge
from leadline.strategies.sampling.sequences import Sobol
from leadline.strategies.settings import Settings
from leadline.strategies.survey import Survey

EVEN_CANDIDATES = 640
NEAR_CANDIDATES = 384
BOUNDARY_CANDIDATES = 768
OVERSHOOT = 0.08
# Candidates are drawn afresh with each snapshot, and when this share of them has been used.
USED_SHARE = 0.2
# How often in a row a strategy may propose nothing admissible before a point is chosen for it.
TRIES = 8
# While a failing region is suspected, one run in this many tests it.
PROBE_EVERY = 2


class Judge(Protocol):
    def verdict(self, outputs: tuple[str, ...]) -> Verdict: ...

    def forget_models(self) -> None: ...


class Pursuit:
    """One goal's share of a planner. The results, the models and the ledger belong to all.

    Args:
        settings: With this goal alone, or with none.
        past: Its last verdict before a resume.

    Attributes:
        ran_out: Whether it had no point to give when last asked.
    """

    def __init__(
        self,
        settings: Settings,
        models: Models,
        ledger: Ledger,
        rng: np.random.Generator,
        past: Verdict,
    ) -> None:
        self.settings, self.space = settings, settings.space
        self.goal = next(iter(parts_of(settings.goal)), None)
        self._models, self._observations = models, models.observations
        self._ledger, self._changes, self._rng = ledger, ledger.follow(), rng
        self._strategy, self._design = copy.deepcopy(settings.strategy), Sobol()
        self._allowed = copy.copy(settings.allowed)
        self._coverage = Coverage(settings, self._observations, ledger)
        self._survey: Survey | None = None
        self._fresh_candidates = 0
        self._judge = self._new_judge(past)
        self.is_reached, self.ran_out = past.reached, False

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs seen so far that the goal concerns."""
        wanted = self.goal and self.goal.output
        return tuple(name for name in self._observations.names if wanted in (None, name))

    @property
    def is_adapting(self) -> bool:
        """Whether the next proposal depends on results, and so gets better by being replaced."""
        known, models = len(self._observations) + len(self._ledger.pending), self._models
        if not self._strategy.adaptive or known < self.settings.initial or not self.outputs:
            return False
        if not self._strategy.regressors.keys() <= models.trained.keys():
            return False
        if not self._strategy.needs_gp:
            return True
        fits = models.snapshot.outputs if models.snapshot else {}
        return any(name in fits and not fits[name].transform.is_constant for name in self.outputs)

    @property
    def is_exhausted(self) -> bool:
        """Whether every allowed point has been evaluated or is pending."""
        if self._strategy.is_finite:
            return self.ran_out
        if self._allowed.size == np.inf or self._strategy.repeats:
            return False
        if self._allowed.listed is not None:
            return self._ledger.has_used_all(self._allowed.listed)
        # Only a search can tell, and one made here would change the points that follow.
        return self.ran_out

    def forget_survey(self) -> None:
        self._survey = None
        self._changes.clear()

    def forget_models(self) -> None:
        self.forget_survey()
        self._judge.forget_models()

    def verdict(self) -> Verdict:
        verdict = self._judge.verdict(self.outputs)
        if self.goal and not verdict.unanswerable:
            verdict = self._unless_options_are_missing(verdict)
        self.is_reached = verdict.reached
        return verdict

    def next_points(self, count: int, outputs: tuple[str, ...]) -> list[Point]:
        """Up to `count` points, which are pending from now on, for the sake of these outputs."""
        design_left = self.settings.initial - len(self._observations) - len(self._ledger.pending)
        may_probe = design_left <= 0 and not design_left % PROBE_EVERY
        points = self._missing_options() if design_left <= 0 else []
        if not points and may_probe and not self._strategy.exact_points:
            points = self._probes()
        points = points or self._proposed_points(count, outputs, design_left)
        self.ran_out = not points
        return points

    def situation(self, outputs: tuple[str, ...]) -> Situation:
        settings = self.settings
        return Situation(
            self.space,
            self.goal,
            settings.budget and settings.budget + self._observations.imported,
            settings.seed,
            self._observations,
            outputs,
            self._ledger.pending,
            self._rng,
            self._admissible,
            self._current_survey,
            self._allowed,
            self._models.trained,
            self._assessment,
        )

    def _unless_options_are_missing(self, verdict: Verdict) -> Verdict:
        """No judge knows of options that were never run, since its model does not."""
        # Until the answer looks settled, a large miss says more of the model than of an option.
        surrogate = self._models.surrogate() if verdict.since is not None else None
        models = surrogate.outputs if surrogate else {}
        self._coverage.find_outlying({k: models[k] for k in self.outputs if k in models})
        if not (missing := self._coverage.describe_missing(self.outputs)):
            return verdict
        if isinstance(self.goal, Sensitivity):  # An index may yet be anything.
            verdict = dataclasses.replace(verdict, errors=dict.fromkeys(verdict.errors, 1.0))
        return dataclasses.replace(verdict, reached=False, note=missing, reductions={})

    def _missing_options(self) -> list[Point]:
        """A pending run of an option that the goal lacks. Any claim needs it, so it comes first."""
        if self.goal is None:
            return []
        x = self._coverage.propose(self.outputs, self._admissible, self._rng)
        return self._accept(x) if len(x) else []

    def _proposed_points(
        self, count: int, outputs: tuple[str, ...], design_left: int
    ) -> list[Point]:
        """Those of the strategy, or of the initial design, or else the largest gap."""
        strategy = self._strategy
        if strategy.adaptive and not strategy.exact_points and not self.is_adapting:
            strategy, count = self._design, min(count, design_left) if design_left > 0 else count
        for _ in range(TRIES):
            x = self._proposal_of(strategy, count, outputs)
            if points := self._accept(x if strategy.exact_points else x[self._admissible(x)]):
                return points
            if not len(x):
                break
        if strategy.exact_points:
            return []
        survey = self._current_survey()
        return self._accept(survey.best(survey.distance()))

    def _probes(self) -> list[Point]:
        """A pending run that tests a failing region, if the answer depends on there being one."""
        depends = isinstance(self.goal, LevelSet | Sensitivity | Reduction)
        lacking = [name for name in self.outputs if has_failed(self._observations, name)]
        if not (depends and lacking and self._is_modelled()):
            return []
        survey, is_level = self._current_survey(), isinstance(self.goal, LevelSet)
        assert survey.surrogate
        for name in lacking:
            failures = failures_of(survey.surrogate, name)
            suspect = self._assessment().suspect if is_level else suspect_region(survey, name)
            options = failures.probe(survey, suspect)
            if not failures.is_region:
                looks = failures.second_look(survey, self._ledger.pending, self.settings.initial)
                options = np.vstack([looks, options])
            options = self._allowed.snap(options)
            if len(new := options[self._ledger.is_new(options)]):
                return self._accept(new[:1])
        return []

    def _is_modelled(self) -> bool:
        return self._models.cover(self.outputs)

    def _assessment(self) -> Assessment:
        assert isinstance(self._judge, LevelJudge)
        return self._judge.assessment(self.outputs[0])

    def _new_judge(self, past: Verdict) -> Judge:
        goal, judging = self.goal, (self.settings, self._models, self._ledger, past)
        if isinstance(goal, LevelSet):
            return LevelJudge(goal, *judging, self._current_survey)
        if isinstance(goal, Sensitivity):
            return SensitivityJudge(goal, *judging)
        if isinstance(goal, Reduction):
            return ReductionJudge(goal, *judging)
        if self.settings.has_grid:
            return GridJudge(self.settings, self._models, past)
        return AccuracyJudge(*judging)

    def _proposal_of(self, strategy: Strategy, count: int, outputs: tuple[str, ...]) -> np.ndarray:
        proposed = np.asarray(strategy.propose(self.situation(outputs), count), dtype=float)
        if not proposed.size:
            return np.empty((0, len(self.space)))
        in_cube = np.all(np.abs(proposed - 0.5) <= 0.5 + 1e-9)
        if proposed.ndim != 2 or proposed.shape[1] != len(self.space) or not in_cube:
            raise InputError(
                f"Strategy {strategy!r} proposed {proposed!r}. It must return the shape "
                f"(k, {len(self.space)}), in unit coordinates from 0 to 1."
            )
        return self._allowed.snap(proposed[:count])

    def _accept(self, x: np.ndarray) -> list[Point]:
        """Make these points pending, in the coordinates that their results will have."""
        points = self._allowed.decode(x)
        exact = self.space.encode(points)
        rows = list(range(len(points)))
        if not self._strategy.repeats:
            first = {key: row for row, key in reversed(list(enumerate(keys_of(exact))))}
            rows = sorted(row for key, row in first.items() if key not in self._ledger)
        self._ledger.open(exact[rows])
        return [points[row] for row in rows]

    def _admissible(self, x: np.ndarray) -> np.ndarray:
        good = np.ones(len(x), dtype=bool) if self._strategy.repeats else self._ledger.is_new(x)
        good[good] = self._allowed.contains(x[good])
        snapshot = self._models.snapshot
        if snapshot and snapshot.validity and good.any():
            survey = self._current_survey()
            assert survey.surrogate
            chance = survey.surrogate.probability_valid(x[good])
            is_worth = chance >= survey.least_chance() - 1e-9
            if isinstance(self.goal, LevelSet) and not is_worth.all() and self._is_modelled():
                candidates, rows = survey.matches(x[good])
                is_worth[rows] |= self._assessment().unsafe[candidates]
            good[good] = is_worth
        return good

    def _current_survey(self) -> Survey:
        strategy = self._strategy
        needs_models = self.settings.needs_gp or strategy.regressors or self._observations.failures
        surrogate = self._models.surrogate() if needs_models else None
        survey = self._survey
        if survey:
            survey.note(self._changes)
        self._changes.clear()
        if (
            survey is None
            or survey.surrogate is not surrogate
            or survey.unused.sum() < (1 - USED_SHARE) * self._fresh_candidates
        ):
            survey = self._survey = Survey(
                *self._draw_candidates(), self._observations, self._ledger, surrogate, self.outputs
            )
            self._fresh_candidates = int(survey.unused.sum())
        return survey

    def _draw_candidates(self) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(self._judge, LevelJudge):
            return self._judge.focus(self.outputs)
        even = self._allowed.sample(EVEN_CANDIDATES, self._rng)
        even, weights = refined(
            even, NEAR_CANDIDATES, self._observations.x, self._allowed, self._rng
        )
        if (listed := self._allowed.listed) is None:
            more = self._allowed.sample(BOUNDARY_CANDIDATES, self._rng, OVERSHOOT)
        elif len(listed) > len(even):
            more = self._allowed.pick(BOUNDARY_CANDIDATES, self._rng, self._ledger.is_new)
        else:
            more = even[:0]
        # Through the user's units and back, so that a result lands exactly on its candidate.
        return self.space.encode(self._allowed.decode(np.vstack([even, more]))), weights
