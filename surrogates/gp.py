"""The GP of one output, in the user's units and with a calibrated deviation."""

import numpy as np
import torch
from torch import Tensor

from leadline.surrogates.calibration import Neighbours
from leadline.surrogates.catalogue import covariance_named
from leadline.surrogates.geometry import GeometryDoubt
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
# Errors have heavier tails than normal ones, and two deviations should still cover 95% of them.
HEAVY_TAILS = 1.3**2
GRADIENT_ENTRIES = 2**20
JUMP_STEP = 1e-6


class GaussianProcess:
    """Fixed hyperparameters, conditioned on the values `y` at the embedded points `x`.

    Values that are missing or outside the transform's range are passed over.
    """

    # A caller's inference mode would leave tensors that no gradient can pass through.
    @torch.inference_mode(False)
    def __init__(self, fit: OutputFit, x: np.ndarray, y: np.ndarray) -> None:
        self.fit, self.transform = fit, fit.transform
        self.covariance = covariance_named(fit.kernel, x.shape[1], fit.parameters)
        self.posterior = Posterior(self.covariance, x.shape[1])
        self.forecasts = Forecasts(fit.surprises)
        self.noise_share = noise_share(fit.twins, fit.twin_share)
        self.posterior.observe(*self._usable(x, y), fit.noise)
        self.is_unresolved = self.covariance.is_unresolved(self.posterior.x)
        self.geometry = GeometryDoubt(self.posterior, fit.variance)

    @torch.inference_mode(False)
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

    @torch.inference_mode(False)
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
            variance = HEAVY_TAILS * variance + self.fit.noise
            blocks.append(
                self.calibrated(mean, variance, inflation, self.geometry.variance(points))
            )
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

    def calibrated(
        self, mean: Tensor, variance: Tensor, inflation: Tensor, added: Tensor | float = 0
    ) -> np.ndarray:
        """The deviation in the user's units, from the posterior's mean and variance.

        Args:
            added: A variance on the model's scale that the posterior does not know of.
        """
        # Leave-one-out errors flatter a model that was fitted to them; forecasts do not.
        optimism = max(1.0, np.minimum(self.forecasts.surprises or [1], CONTRADICTION).mean())
        doubt = UNRESOLVED_DOUBT if self.is_unresolved else 1
        total = self.fit.variance * optimism * doubt * variance * inflation + added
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
