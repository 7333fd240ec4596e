"""All the models of a campaign: fitting them to a snapshot, and rebuilding them from one."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np

from leadline.problem.observations import Observations
from leadline.surrogates.classifier import Classifier, fit_classifier, probability
from leadline.surrogates.field import Field
from leadline.surrogates.gp import GaussianProcess
from leadline.surrogates.kernels import tensor
from leadline.surrogates.likelihood import STATED_REPEATS
from leadline.surrogates.regression import fit_output
from leadline.surrogates.snapshot import (
    MAX_MODEL_RESULTS,
    Forecasts,
    OutputFit,
    Recipe,
    Recipes,
    Snapshot,
)
from leadline.surrogates.threads import numerics
from leadline.surrogates.twins import compare_twins


def fit_snapshot(
    observations: Observations,
    names: tuple[str, ...],
    previous: Snapshot | None,
    recipes: Recipes | None,
    forecasts: Mapping[str, Forecasts],
) -> Snapshot:
    """Fit a classifier to each pattern of failure and, given recipes, a GP to each output."""
    previous = previous or Snapshot(0)
    count, valid = len(observations), observations.valid
    x = observations.space.embed(observations.x)
    outputs, presence, validity = {}, {}, None
    with numerics(count):
        for name in names:
            y = observations.values(name)
            if recipes:
                outputs[name] = _refit(
                    x, y, previous, name, recipes.of(name), forecasts.get(name, Forecasts())
                )
            if observations.has_gaps(name):
                labelled = _labels(observations, name)
                presence[name] = fit_classifier(*labelled, previous.presence.get(name))
        if observations.failures:
            validity = fit_classifier(x, valid, previous.validity)
    return Snapshot(count, outputs, validity, presence)


def _labels(
    observations: Observations, name: str | None, rows: slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """The embedded points that show whether this output, or any, is given, and whether it was."""
    x = observations.space.embed(observations.x[rows])
    if name is None:
        return x, observations.valid[rows]
    shown = observations.shows_presence(name)[rows]
    return x[shown], observations.gave(name)[rows][shown]


def _refit(
    x: np.ndarray,
    y: np.ndarray,
    previous: Snapshot,
    name: str,
    recipe: Recipe,
    forecasts: Forecasts,
) -> OutputFit:
    rows = np.flatnonzero(np.isfinite(y))[:MAX_MODEL_RESULTS]
    x, y, fitted = x[rows], y[rows], int(np.sum(rows < previous.count))
    fit = fit_output(x, y, recipe, previous.outputs.get(name), fitted, forecasts.contradicted)
    twins, share = compare_twins(x, fit.transform.forward(y), fit.variance * fit.noise)
    if recipe.noise is not None:
        twins, share = STATED_REPEATS, float(recipe.noise > 0)
    return dataclasses.replace(
        fit, surprises=forecasts.surprises, twins=twins, twin_share=share, stated_noise=recipe.noise
    )


class Surrogate:
    """A snapshot's models, conditioned on a table of observations that may keep growing.

    Points are in unit coordinates. The same snapshot and table always give the same models.
    """

    def __init__(self, snapshot: Snapshot, observations: Observations) -> None:
        self.snapshot, self.observations = snapshot, observations
        self.embed = observations.space.embed
        self._count = snapshot.count
        fitted = slice(snapshot.count)
        x = self.embed(observations.x[fitted])
        self.outputs = {
            name: GaussianProcess(fit, x, observations.values(name)[fitted])
            for name, fit in snapshot.outputs.items()
        }
        self._classified = snapshot.count
        self.update()

    def update(self) -> None:
        """Condition on the rows that the table has gained."""
        new = slice(self._count, len(self.observations))
        if new.start == new.stop:
            return
        x = self.embed(self.observations.x[new])
        for name, model in self.outputs.items():
            model.observe(x, self.observations.values(name)[new])
        self._count = new.stop

    @property
    def classifiers(self) -> dict[str | None, Classifier]:
        """By output, with None for the run as a whole. Predicting values has no need of them."""
        new = slice(self._classified, self._count)
        for name, classifier in self._classifiers.items() if new.start < new.stop else ():
            classifier.observe(*_labels(self.observations, name, new))
        self._classified = new.stop
        return self._classifiers

    @functools.cached_property
    def _classifiers(self) -> dict[str | None, Classifier]:
        fitted = slice(self.snapshot.count)
        fits = [*self.snapshot.presence.items(), (None, self.snapshot.validity)]
        return {
            name: Classifier(fit, *_labels(self.observations, name, fitted))
            for name, fit in fits
            if fit is not None
        }

    def probability_valid(self, x: np.ndarray, output: str | None = None) -> np.ndarray:
        """The probability that a run gives any output, or the one named."""
        chance = np.ones(len(x))
        for name in dict.fromkeys([None, output]):
            if name in self.classifiers:
                chance *= self.classifiers[name].predict(self.embed(x))
        return chance


class Chances:
    """`Surrogate.probability_valid` at fixed points, kept current by rank-one updates."""

    def __init__(self, surrogate: Surrogate, x: np.ndarray) -> None:
        self._surrogate, self._size = surrogate, len(x)
        self._fields = {
            name: Field(classifier.posterior, tensor(surrogate.embed(x)))
            for name, classifier in surrogate.classifiers.items()
        }

    def of(self, output: str | None = None) -> np.ndarray:
        chance = np.ones(self._size)
        for name in dict.fromkeys([None, output]):
            if name in self._surrogate.classifiers:  # Which brings them up to date.
                (field := self._fields[name]).update()
                chance *= probability(field.mean, field.variance).numpy(force=True)
        return chance
