"""A covariance for outputs that jump across one curved surface, and are smooth on either side.

The likelihood has no gradient by which to move a true jump. So the results are first sorted into
two sides, and the surface is the polynomial that separates them by the widest margin.
"""

import math

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from torch import Tensor

from leadline.surrogates.fronts import along_the_mean_contour, through_the_errors
from leadline.surrogates.kernels import Covariance, Prior, tensor
from leadline.surrogates.polynomials import SurfaceBasis
from leadline.surrogates.posterior import Posterior
from leadline.surrogates.snapshot import Parameters

# The sides' models are too stiff to bend to a cluster of results from the other side.
SIDE_LENGTH, SIDE_NOISE = 0.8, 0.01
SORTING_ROUNDS = 8
RIDGE = 1e-7
# The inverse of the length over which a result settles the doubt about the side. Were that longer,
# a miss where the doubt is slight would be magnified where it is large.
DOUBT_SCALE = 10_000
# A covariance below this is lost in rounding, as that of the doubt is at most points.
NO_DOUBT = 1e-17
# What each term of the surface costs in log evidence, since no prior charges for it.
TERM_COST = 2.0


class Jump(Covariance):
    """Two GPs, blended by the probability of each side, plus the doubt about which side it is."""

    can_jump = is_discontinuous = True

    def declare(self) -> None:
        super().declare()
        self._basis = SurfaceBasis(self.columns)
        self.width += 1
        self.surface = tensor(self.given.get("surface", [0.0] * self._basis.terms))
        self.apart = self.parameter("apart", 1, Prior(0, 3, -16, 6))
        self.log_doubt = self.parameter("log_doubt", 1, Prior(-2, 3, -20, 3))

    @staticmethod
    def carried_over(earlier: Parameters, x: np.ndarray, y: np.ndarray) -> Parameters:
        return earlier | between_the_sides(x, y, earlier)

    def heights(self, x: Tensor) -> Tensor:
        return self._basis(x) @ self.surface[:, None]

    def features(self, x: Tensor) -> Tensor:
        above = self.heights(x).sigmoid()
        doubt = (above * (1 - above)).sqrt() * self.log_doubt.exp()
        return torch.cat([super().features(x), 2 * above - 1, doubt, DOUBT_SCALE * x], dim=1)

    def pair(self, a: Tensor, b: Tensor) -> Tensor:
        side, share = self.columns, self.apart.sigmoid()
        smooth = self.kernel.forward(a[:, :side], b[:, :side])
        local = self.kernel.forward(a[:, side + 2 :], b[:, side + 2 :])
        sides = 1 - share + share * torch.outer(a[:, side], b[:, side])
        return smooth * sides + local * torch.outer(a[:, side + 1], b[:, side + 1])

    def weighted_sum(self, a: Tensor, weights: Tensor, x: Tensor) -> Tensor:
        b, side, sums = self.features(x), self.columns, self.quick_kernel.sums
        both = torch.stack([weights, weights * a[:, side]])
        shared, by_side = sums(both, a[:, :side], b[:, :side])
        total = torch.lerp(shared, by_side * b[:, side], self.apart.sigmoid())
        doubtful = b[:, side + 1] * a[:, side + 1].max() > NO_DOUBT
        near = b[doubtful]
        local = sums(weights * a[:, side + 1], a[:, side + 2 :], near[:, side + 2 :])
        total[doubtful] += local * near[:, side + 1]
        return total

    def variance(self, features: Tensor) -> Tensor:
        side, doubt = features[:, self.columns], features[:, self.columns + 1]
        return 1 + self.apart.sigmoid() * (side.square() - 1) + doubt.square()

    def side(self, features: Tensor) -> Tensor:
        return features[:, self.columns] > 0

    def penalty(self, x: Tensor) -> Tensor:
        return x.new_tensor(TERM_COST * len(self.surface))

    @property
    def parameters(self) -> Parameters:
        return super().parameters | {"surface": self.surface.tolist()}


def between_the_sides(
    x: np.ndarray, y: np.ndarray, earlier: Parameters | None = None
) -> Parameters:
    """The surface for `Jump`, searched from an earlier one and from two guesses."""
    basis = SurfaceBasis(x.shape[1])(tensor(x)).numpy(force=True)
    guesses = [
        along_the_mean_contour(x, y),
        through_the_errors(x, y),
        *([earlier] if earlier else []),
    ]
    sortings = [_sorted(x, y, basis @ each["surface"] > 0) for each in guesses]
    above = min(sortings, key=lambda pair: pair[0])[1]
    return {"surface": _widest_margin(basis, 2.0 * above - 1).tolist()}


def _sorted(x: np.ndarray, y: np.ndarray, above: np.ndarray) -> tuple[float, np.ndarray]:
    """Move each result to the side that predicts it better. Returns the misfit and the sides."""
    points, columns, best = tensor(x), x.shape[1], (math.inf, above)
    lengths = {"log_length": [math.log(SIDE_LENGTH * math.sqrt(columns))] * columns}
    covariance = Covariance("matern52", columns, lengths)
    for _ in range(SORTING_ROUNDS):
        if min(above.sum(), (~above).sum()) < 3:
            break
        misses = np.empty((2, len(y)))
        for miss, side in zip(misses, (~above, above), strict=True):
            model, centred = Posterior(covariance, columns), y - np.median(y[side])
            model.observe(points[side], tensor(centred[side]), SIDE_NOISE)
            miss[:] = np.abs(centred - model.mean(points).numpy(force=True))
            miss[side] = model.leave_one_out()[0].abs().numpy(force=True)
        misfit = float(np.sum(np.where(above, misses[1], misses[0]) ** 2))
        best = min(best, (misfit, above), key=lambda pair: pair[0])
        if np.array_equal(above, above := misses[1] < misses[0]):
            break
    return best


def _widest_margin(basis: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Logistic regression, with so little regularisation that it separates whatever it can."""
    signed = basis * signs[:, None]

    def cost(surface: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signed @ surface
        value = RIDGE * surface @ surface / 2 - log_expit(margins).sum()
        return value, RIDGE * surface - expit(-margins) @ signed

    def curvature(surface: np.ndarray) -> np.ndarray:
        margins = signed @ surface
        return signed.T * expit(margins) * expit(-margins) @ signed + RIDGE * np.eye(len(surface))

    start = np.zeros(basis.shape[1])
    options = {"gtol": 1e-9, "maxiter": 80, "initial_trust_radius": 10, "max_trust_radius": 1e6}
    return minimize(cost, start, jac=True, hess=curvature, method="trust-exact", options=options).x
