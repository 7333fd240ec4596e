"""How much of a GP's error can lie along one function, such as that which moves an index most."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import eigvalsh

from leadline.strategies.measures import root_mean_square
from leadline.strategies.survey import Survey

if TYPE_CHECKING:
    from leadline.surrogates.gp import GaussianProcess

# A GP's error changes sign between the results, so little of it lies along any one function. On
# noisy results it is smoother. Both figures are measured: benchmarks/sensitivity.py checks them.
ALIGNMENT, NOISY_ALIGNMENT = 0.5, 0.7
# Of the evenly spread points that a survey starts with.
POINTS = 768
DEVIATIONS = 2


def alignment_of(survey: Survey, name: str) -> float:
    """The largest cosine to expect between the error of the output's GP and a given function."""
    outlook, weights = survey.outlooks(pending=False)[name], survey.weights
    model, error = outlook.model, outlook.error
    if root_mean_square(outlook.scatter, weights) <= root_mean_square(error, weights) / 2:
        return ALIGNMENT
    if model.noise_share < 1 or model.covariance.can_jump:
        return NOISY_ALIGNMENT
    # An error that comes from noise has the covariance that the GP gives it, and spreads over all
    # the shapes that were fitted. No function has more of it than the first principal component.
    sizes = error[:POINTS] / error[:POINTS].max()
    covariance = _correlation(model, survey.embedded[:POINTS]) * np.outer(sizes, sizes)
    (largest,) = eigvalsh(covariance, subset_by_index=[len(sizes) - 1] * 2)
    return min(NOISY_ALIGNMENT, DEVIATIONS * float(np.sqrt(largest / covariance.trace())))


def _correlation(model: "GaussianProcess", x: np.ndarray) -> np.ndarray:
    """(m, m) between the errors at these embedded points, given the finished results."""
    from leadline.surrogates.kernels import tensor

    posterior, kernel = model.posterior, model.covariance
    features = kernel.features(tensor(x))
    rows = posterior.solve(kernel.pair(posterior.features[: posterior.observed], features))
    covariance = (kernel.pair(features, features) - rows.T @ rows).numpy(force=True)
    deviations = np.sqrt(covariance.diagonal().clip(min=1e-300))
    return (covariance / np.outer(deviations, deviations)).clip(-1, 1)
