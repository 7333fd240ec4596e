"""Comparing fits of several kernels and transforms to the same results."""

import contextlib
import functools
import math
from dataclasses import dataclass

import numpy as np

from leadline.surrogates.catalogue import KERNELS, Entrant, covariance_named
from leadline.surrogates.likelihood import Likelihood, places_of
from leadline.surrogates.snapshot import OutputFit, Parameters
from leadline.surrogates.transforms import Transform

# Laplace's approximation counts one optimum, and a flexible kernel has searched among many.
OCCAM_WEIGHT = 1.5
# Between transforms, evidence can outweigh a leave-one-out error that is larger by this share.
EVIDENCE_SAY = 0.3
# The share of its larger leave-one-out error, as a log likelihood, that a new front is charged.
MISSES_SAY = 0.3
STARTING_NOISE = 1e-4


@dataclass
class _Entry:
    """A finished fit. `cost` is the negative log posterior on the transform's scale."""

    fit: OutputFit
    likelihood: Likelihood
    cost: float

    @functools.cached_property
    def penalty(self) -> float:
        return OCCAM_WEIGHT * self.likelihood.occam_penalty()


class Contest:
    """Keeps the best fit on each transform's scale, to the results at up to `most_rows` points."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, most_rows: int, noise: float | None = None
    ) -> None:
        # At random, since every k-th Sobol point fills only a slab.
        first, places = places_of(x)
        rows = np.isin(places, np.random.default_rng(len(y)).permutation(len(first))[:most_rows])
        self._x, self._y, self._total_rows = x[rows], y[rows], len(y)
        self._stated_noise = noise or 0.0
        self._best: dict[Transform, _Entry] = {}

    def defend(self, fit: OutputFit, transform: Transform) -> None:
        """Enter an earlier fit, brought up to date."""
        kind = KERNELS[fit.kernel][0]
        start = kind.carried_over(fit.parameters, self._x, transform.forward(self._y))
        self._enter(fit.kernel, start, fit.noise, transform, rounds=3)

    def challenge(self, entrant: Entrant, transform: Transform) -> None:
        start = entrant.start(self._x, transform.forward(self._y))
        self._enter(entrant.kernel, start, STARTING_NOISE, transform, rounds=5)

    def winner(self, relative: float) -> OutputFit:
        """The best fit. Transforms are judged by their errors, the `relative` ones by that share.

        Likelihood alone favours whichever transform is most precise about the smallest values,
        however badly it misses the large ones.
        """
        entries = list(self._best.values())
        if not entries:
            raise FloatingPointError("No kernel could be fitted to these results.")
        if len(entries) == 1:
            return entries[0].fit
        rows = len(self._y)
        penalties = np.array([each.penalty for each in entries])
        evidence = penalties + [each.cost + self._jacobian(each.fit.transform) for each in entries]
        errors = penalties + [rows * self._log_error(each, relative) for each in entries]
        scores = errors + np.minimum(evidence - evidence.min(), EVIDENCE_SAY * rows)
        return entries[scores.argmin()].fit

    def _enter(
        self, kernel: str, start: Parameters, noise: float, transform: Transform, rounds: int
    ) -> None:
        covariance = covariance_named(kernel, self._x.shape[1], start)
        latent, rival = transform.forward(self._y), self._best.get(transform)
        stated = (self._stated_noise / transform.spread) ** 2
        likelihood = Likelihood(
            covariance, self._x, latent, stated or noise, self._total_rows, stated
        )
        with contextlib.suppress(FloatingPointError):
            to_beat = rival.cost + rival.penalty if rival else math.inf
            cost = likelihood.maximise(rounds, give_up_above=to_beat)
            mean, variance, noise = likelihood.mean, likelihood.variance, likelihood.noise
            fit = OutputFit(kernel, covariance.parameters, transform, mean, variance, noise)
            entry = _Entry(fit, likelihood, cost)
            if rival is None or (cost < to_beat and self._score(entry, rival) < to_beat):
                self._best[transform] = entry

    def _score(self, entry: _Entry, rival: _Entry) -> float:
        """Cost and penalty, and more for a new front that misses by more than its rival.

        A front can gain evidence by giving up on the few results where the output is steep.
        """
        score = entry.cost + entry.penalty
        if not entry.likelihood.covariance.can_jump or rival.likelihood.covariance.can_jump:
            return score
        ours, theirs = (np.linalg.norm(e.likelihood.left_out_errors()) for e in (entry, rival))
        return score + MISSES_SAY * len(self._y) * math.log(max(1, ours / (theirs + 1e-300)))

    def _jacobian(self, transform: Transform) -> float:
        return float(np.log(transform.slope(transform.forward(self._y))).sum())

    def _log_error(self, entry: _Entry, relative: float) -> float:
        """Of the leave-one-out predictions. With several transforms, all values have one sign."""
        transform, y = entry.fit.transform, self._y
        left_out = transform.inverse(transform.forward(y) - entry.likelihood.left_out_errors())
        left_out = left_out.clip(y.min(), y.max())  # One wild miss must not decide.
        misses = [(left_out - y) / np.abs(y).max(), np.log(np.abs(left_out)) - np.log(np.abs(y))]
        return float(np.log(np.linalg.norm(misses, axis=1) + 1e-300) @ [1 - relative, relative])
