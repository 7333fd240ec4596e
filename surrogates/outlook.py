"""What a GP says about the fixed points that strategies and judges survey."""

import functools

import numpy as np
import torch
from torch import Tensor

from leadline.surrogates.calibration import Neighbours
from leadline.surrogates.crossings import Crossings
from leadline.surrogates.field import Field
from leadline.surrogates.gp import GaussianProcess
from leadline.surrogates.kernels import tensor

# The chance that a point is on the wrong side of a fitted jump, if no result on its side is within
# `NEARBY` times the distance of the nearest. It falls in step with a distance below `WIDE_GAP`.
WRONG_SIDE, NEARBY, WIDE_GAP = 0.4, 1.3, 0.1


class Outlook:
    """What one output's GP says about m fixed points. Means and variances are on its own scale."""

    def __init__(self, model: GaussianProcess, x: np.ndarray) -> None:
        self.model, self.transform = model, model.transform
        self._field = Field(model.posterior, tensor(x))
        self._neighbours = Neighbours(model.covariance.stretch(self._field.x))
        self._plain_neighbours = Neighbours(self._field.x)
        self._inflation = torch.empty(0)
        self._observed = -1

    def update(self, pending: np.ndarray | None = None) -> None:
        """Catch up with the model's results, and with these embedded pending points if given."""
        posterior = self.model.posterior
        if pending is not None:
            posterior.suppose(tensor(pending), self.model.fit.noise)
        self._field.update()
        if self._observed != posterior.observed:
            self._inflation = self.model.inflation(self._neighbours)
            self._observed = posterior.observed

    @property
    def mean(self) -> np.ndarray:
        return self.model.fit.mean + self._field.mean.numpy(force=True)

    @property
    def variance(self) -> np.ndarray:
        """The noise-free variance that will be left once the pending points are in."""
        return self.model.fit.variance * self._field.remaining_variance.numpy(force=True)

    @property
    def inflation(self) -> np.ndarray:
        """How far nearby leave-one-out errors exceed the GP's variance, as a factor on it."""
        return self._inflation.numpy(force=True)

    @property
    def prediction(self) -> np.ndarray:
        """In the user's units."""
        return self.transform.inverse(self.mean)

    @property
    def error(self) -> np.ndarray:
        """The expected miss in the user's units, from finished results only and without noise."""
        detail = self.model.fit.noise * (1 - self.model.noise_share)
        variance, added = self._field.variance + detail, self._geometry_variance
        error = self.model.calibrated(self._field.mean, variance, self._inflation, added)
        if not self.model.covariance.can_jump:
            return error
        # Where the results nearby all lie across a jump, the point may well be on that side too.
        posterior, side = self.model.posterior, self.model.covariance.side
        distances, rows = self._nearest()
        same = side(posterior.features)[rows] == side(self._field.features)[:, None]
        alone = ~(same & (distances <= NEARBY * distances[:, :1])).any(1)
        chance = (alone * WRONG_SIDE * (distances[:, 0] / WIDE_GAP).clamp_max(1)).numpy(force=True)
        other = self.transform.inverse(
            self.model.fit.mean + posterior.y[rows[:, 0]].numpy(force=True)
        )
        return np.hypot(error, np.sqrt(chance) * (self.prediction - other))

    @functools.cached_property
    def _geometry_variance(self) -> Tensor:
        return self.model.geometry.variance(self._field.x)

    def plain_variance(self, pending: bool) -> np.ndarray:
        """The GP's own noise-free variance, now or once the pending points are in."""
        if pending:
            return self.variance
        return self.model.fit.variance * self._field.variance.numpy(force=True)

    def doubt(self, pending: bool) -> np.ndarray:
        """`error` on the model's scale, and never below the GP's own deviation.

        With `pending`, it is what will be left once those points are in.
        """
        fit = self.model.fit
        detail = fit.variance * fit.noise * (1 - self.model.noise_share)
        now = self.plain_variance(False) + detail
        slope = np.maximum(self.transform.slope(self.mean), 1e-300)
        doubt = np.maximum(self.error / slope, np.sqrt(now))
        return doubt * np.sqrt((self.variance + detail) / (now + 1e-300)) if pending else doubt

    def values_across(self) -> np.ndarray:
        """(m, k) on the model's scale: what each point may be instead, if a jump is misplaced."""
        model, posterior = self.model, self.model.posterior
        if not (model.covariance.is_discontinuous or model.is_unresolved):
            return np.empty((len(self._field.x), 0))
        across = self._crossings.values_across(posterior.x, posterior.y)
        return model.fit.mean + across.numpy(force=True)

    @functools.cached_property
    def _crossings(self) -> Crossings:
        return Crossings(self.model.covariance.heights, self._field.x)

    def correlation(self, runs: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Between a run at each of some rows and the mean at each of others, after the pending."""
        variance = self._field.remaining_variance.numpy(force=True)
        scales = np.outer(variance[runs] + self.model.fit.noise, variance[points] + 1e-300)
        covariance = self._field.covariance(runs, points).numpy(force=True)
        return (covariance / np.sqrt(scales)).clip(-1, 1)

    def earlier_prediction(self, count: int) -> np.ndarray:
        """`prediction` from only the first `count` values."""
        return self.transform.inverse(
            self.model.fit.mean + self._field.earlier_mean(count).numpy(force=True)
        )

    def departure(self) -> np.ndarray:
        """How far the mean is from the nearest result's value, times the distance to it."""
        distance, row = (each[:, 0] for each in self._nearest())
        return ((self._field.mean - self.model.posterior.y[row]).abs() * distance).numpy(force=True)

    @property
    def scatter(self) -> np.ndarray:
        """The deviation that the model puts down to noise, in the user's units."""
        fit = self.model.fit
        return self.transform.slope(self.mean) * np.sqrt(fit.variance * fit.noise)

    def variance_reduction(self, weights: np.ndarray) -> np.ndarray:
        """What a run at each point would take off `weights @ variance[: len(weights)]`."""
        fit = self.model.fit
        reduction = self._field.variance_reduction(tensor(weights), fit.noise)
        return fit.variance * reduction.numpy(force=True)

    def _nearest(self) -> tuple[Tensor, Tensor]:
        posterior = self.model.posterior
        self._plain_neighbours.update(posterior.x[: posterior.observed])
        return self._plain_neighbours.nearest()
