"""The GP of one output, in the user's units and with a calibrated deviation."""

import functools

import numpy as np
import torch
from torch import Tensor

from leadline.surrogates.calibration import Neighbours
from leadline.surrogates.catalogue import covariance_named
from leadline.surrogates.crossings import Crossings
from leadline.surrogates.field import Field
from leadline.surrogates.kernels import tensor
from leadline.surrogates.posterior import BLOCK_ROWS, Posterior
from leadline.surrogates.snapshot import MAX_MODEL_RESULTS, Forecasts, OutputFit
from leadline.surrogates.threads import in_threads
from leadline.surrogates.twins import noise_share

SURPRISES_KEPT = 24
# A result twenty deviations from its forecast shows that the hyperparameters are wrong.
CONTRADICTION = 20**2
# A front that is as sharp as the results allow may be a true jump, which the GP only blurs. On
# such outputs its deviation has been about a third of the real error.
UNRESOLVED_DOUBT = 3**2
# The chance that a point is on the wrong side of a fitted jump, if no result on its side is within
# `NEARBY` times the distance of the nearest. It falls in step with a distance below `WIDE_GAP`.
WRONG_SIDE, NEARBY, WIDE_GAP = 0.4, 1.3, 0.1
# Errors have heavier tails than normal ones, and two deviations should still cover 95% of them.
HEAVY_TAILS = 1.3**2
GRADIENT_ENTRIES = 2**20
JUMP_STEP = 1e-6


class GaussianProcess:
    """Fixed hyperparameters, conditioned on the values `y` at the embedded points `x`.

    Values that are missing or outside the transform's range are passed over.
    """

    def __init__(self, fit: OutputFit, x: np.ndarray, y: np.ndarray) -> None:
        self.fit, self.transform = fit, fit.transform
        self.covariance = covariance_named(fit.kernel, x.shape[1], fit.parameters)
        self.posterior = Posterior(self.covariance, x.shape[1])
        self.forecasts = Forecasts(fit.surprises)
        self.noise_share = noise_share(fit.twins, fit.twin_share)
        self.posterior.observe(*self._usable(x, y), fit.noise)
        self.is_unresolved = self.covariance.is_unresolved(self.posterior.x)

    def observe(self, x: np.ndarray, y: np.ndarray) -> None:
        """Condition on results that the fit has not seen, and note how well they were predicted."""
        points, targets = self._usable(x, y)
        forgotten = max(0, len(points) - SURPRISES_KEPT)
        self.posterior.observe(points[:forgotten], targets[:forgotten], self.fit.noise)
        for row in range(forgotten, len(points)):
            point = points[row : row + 1]
            inflation = self.inflation(Neighbours(self.covariance.stretch(point)))
            expected = self.fit.variance * float(inflation)
            # Forced through a contradicting result, the mean would swing wildly until the refit.
            most = CONTRADICTION * expected
            surprise = (
                self.posterior.observe_one(point, targets[row], self.fit.noise, most) / expected
            )
            self.forecasts = Forecasts(
                (*self.forecasts.surprises, surprise)[-SURPRISES_KEPT:],
                self.forecasts.contradicted or surprise > CONTRADICTION,
            )

    def predict(self, x: np.ndarray) -> np.ndarray:
        return in_threads(self._predict, x, self.posterior.observed)

    def gradient(self, x: np.ndarray) -> np.ndarray:
        """(m, columns) that of `predict`."""
        if self.covariance.is_discontinuous:  # Autograd gives NaN where the side is certain.
            steps = JUMP_STEP * np.eye(x.shape[1])
            rises = [self.predict(x + step) - self.predict(x - step) for step in steps]
            return np.column_stack(rises) / (2 * JUMP_STEP)
        slopes = []
        rows = max(16, GRADIENT_ENTRIES // (x.shape[1] * self.posterior.observed))
        for block in tensor(x).split(rows):
            with torch.enable_grad():
                points = block.clone().requires_grad_()
                mean = self.posterior.mean(points)
                latent = torch.autograd.grad(mean.sum(), points)[0].numpy(force=True)
            scale = self.transform.slope(self.fit.mean + mean.numpy(force=True))
            slopes.append(self.transform.direction * scale[:, None] * latent)
        return np.vstack(slopes)

    def deviation(self, x: np.ndarray) -> np.ndarray:
        """A new run lies within about two of these from `predict`, 95 times in 100."""
        blocks = []
        for points in tensor(x).split(BLOCK_ROWS):
            mean, variance = self.posterior.predict(points)
            inflation = self.inflation(Neighbours(self.covariance.stretch(points)))
            blocks.append(self.calibrated(mean, HEAVY_TAILS * variance + self.fit.noise, inflation))
        return np.concatenate(blocks)

    def leave_one_out(self) -> np.ndarray:
        """The prediction of each value that the model holds, from all the others."""
        errors, _ = self.posterior.leave_one_out()
        return self.transform.inverse(self.fit.mean + (self.posterior.y - errors).numpy(force=True))

    def inflation(self, neighbours: Neighbours) -> Tensor:
        """The factor by which leave-one-out errors near some points exceed the GP's variance."""
        neighbours.update(
            self.posterior.features[: self.posterior.observed, : self.covariance.width]
        )
        errors, variances = self.posterior.leave_one_out()
        return neighbours.inflation(errors.square() / (self.fit.variance * variances))

    def calibrated(self, mean: Tensor, variance: Tensor, inflation: Tensor) -> np.ndarray:
        """The deviation in the user's units, from the posterior's mean and variance."""
        # Leave-one-out errors flatter a model that was fitted to them; forecasts do not.
        optimism = max(1.0, np.minimum(self.forecasts.surprises or [1], CONTRADICTION).mean())
        doubt = UNRESOLVED_DOUBT if self.is_unresolved else 1
        total = self.fit.variance * optimism * doubt * variance * inflation
        # One wild miss must not put the error beyond the range of the values themselves.
        total = total.clamp_max(float(self.posterior.y.max() - self.posterior.y.min()) ** 2)
        return self.transform.deviation(
            self.fit.mean + mean.numpy(force=True), total.numpy(force=True)
        )

    def _predict(self, x: np.ndarray) -> np.ndarray:
        latent = self.posterior.mean(tensor(x)).numpy(force=True)
        return self.transform.inverse(self.fit.mean + latent)

    def _usable(self, x: np.ndarray, y: np.ndarray) -> tuple[Tensor, Tensor]:
        room = MAX_MODEL_RESULTS - self.posterior.observed
        rows = np.flatnonzero(self.transform.covers(y))[:room]
        return tensor(x[rows]), tensor(self.transform.forward(y[rows]) - self.fit.mean)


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
        variance = self._field.variance + detail
        error = self.model.calibrated(self._field.mean, variance, self._inflation)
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
