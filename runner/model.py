"""A campaign's surrogate on its own: to predict with, to hand to other libraries, and to save."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from leadline.fitted import Fitted
from leadline.problem.errors import InputError, LeadlineError, as_path
from leadline.problem.inputs import Choice
from leadline.surrogates.regressors import describe

log = logging.getLogger("leadline")

# Optimisers and finite differences step outside the bounds by up to about this share of a range.
HAIR = 1e-5
BLOCK_ROWS = 2**16
UNCHECKED_CONSTRAINT = (
    "The campaign had a constraint, which is code and is not saved. Points are checked against "
    "the bounds only, and a prediction where the constraint does not hold is an extrapolation."
)


class Model:
    """A fitted regressor by scikit-learn's conventions, from `Result.surrogate` or `Model.load`.

    Points are a DataFrame, a dict, a list of dicts, an (n, d) array or one (d,) row, in the user's
    units. Those outside the bounds are refused, but for a hair's breadth, over which predictions
    go on along their slope. With k outputs, each result has a further axis of k after that of n.

    Attributes:
        space: The inputs, without the constraint.
        outputs: The outputs' names.
    """

    def __init__(self, fitted: Fitted, output: str | None = None) -> None:
        if not isinstance(fitted, Fitted):
            raise InputError("Get a Model from result.surrogate(), or from Model.load(path).")
        self._fitted = fitted
        self.space, self.outputs = fitted.space, fitted.chosen(output)

    def __repr__(self) -> str:
        outputs, inputs = ", ".join(self.outputs), ", ".join(self.space.names)
        return f"<Model of {outputs} in {inputs}, from {len(self._fitted.evaluations):,} results>"

    @classmethod
    def load(cls, path: str | Path, output: str | None = None) -> Self:
        """Read what `save` wrote. It needs neither the campaign nor the oracle."""
        from leadline.model_file import read_model

        return cls.handed_out(read_model(as_path(path, "a saved surrogate")), output)

    @classmethod
    def handed_out(cls, fitted: Fitted, output: str | None) -> Self:
        """One for code that may not know of the constraint."""
        if fitted.constrained:
            log.warning(UNCHECKED_CONSTRAINT)
        return cls(fitted, output)

    def save(self, path: str | Path) -> None:
        """Write one JSON file, which later releases will open too."""
        from leadline.model_file import write_model

        write_model(self._fitted, self.outputs, as_path(path, "a file"), overwrite=True)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """(n,) values. With `return_std`, also deviations, two of which cover 95% of new runs."""
        unit, beyond = self.space.encode_near(X, HAIR)
        models = [self._fitted.predictors[name] for name in self.outputs]
        mean = np.stack([self._in_blocks(each.predict, unit) for each in models], axis=1)
        if beyond is not None and all(hasattr(each, "gradient") for each in models):
            rows = beyond.any(axis=1)
            mean[rows] += np.nansum(self._slopes(unit[rows]) * beyond[rows, None], axis=2)
        if not return_std:
            return self._by_output(mean)
        deviation = np.stack([self._in_blocks(each.deviation, unit) for each in models], axis=1)
        return self._by_output(mean), self._by_output(deviation)

    def __call__(self, X: Any) -> Any:
        """`predict`, but one point gives a number, as `scipy.optimize` expects."""
        predicted = self.predict(X)
        return predicted[0] if self._is_one_point(X) else predicted

    def gradient(self, X: Any) -> np.ndarray:
        """(n, d), or (d,) for one point: output units per input unit. NaN for a `Choice`."""
        slopes = self._by_output(self._slopes(self.space.encode_near(X, HAIR)[0]))
        return slopes[0] if self._is_one_point(X) else slopes

    def probability_valid(self, X: Any, output: str | None = None) -> np.ndarray:
        """(n,) the probability that a run gives the output named, the only one, or else any."""
        if output is None and len(self.outputs) == 1:
            output = self.outputs[0]
        self._fitted.chosen(output)
        unit, surrogate = self.space.encode_near(X, HAIR)[0], self._fitted.surrogate
        return np.concatenate([surrogate.probability_valid(x, output) for x in _blocks(unit)])

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """Each input's `(low, high)`, for `scipy.optimize` and SALib."""
        bounds = []
        for name, each in self.space.inputs.items():
            if isinstance(each, Choice):
                raise InputError(f"{name!r} is a choice, and has no bounds. Take each in turn.")
            bounds.append((each.low, each.high))
        return bounds

    @property
    def n_features_in_(self) -> int:
        return len(self.space)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.space.names, dtype=object)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, averaged over the outputs."""
        from sklearn.metrics import r2_score

        if hasattr(y, "columns") and set(self.outputs) <= set(y.columns):
            y = y[list(self.outputs)]
        predicted = self.predict(X)
        try:
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        except ValueError as error:
            raise InputError(
                f"y needs finite numbers of shape {predicted.shape}: {error}"
            ) from None

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """scikit-learn knows an estimator by this method."""
        raise LeadlineError("A Model is never refitted. For other results, use Learner(data=...).")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        targets = TargetTags(required=True, multi_output=len(self.outputs) > 1)
        return Tags("regressor", targets, regressor_tags=RegressorTags())

    def _slopes(self, unit: np.ndarray) -> np.ndarray:
        """(n, k, d)."""
        slopes = []
        for name in self.outputs:
            if not (gradient := getattr(self._fitted.predictors[name], "gradient", None)):
                raise LeadlineError(
                    f"{describe(self._fitted.regressor)} gives no gradient. Use an optimiser "
                    "that needs none, or the surrogate 'gp'."
                )
            slopes.append(self.space.per_input(self._in_blocks(gradient, unit), unit))
        return np.stack(slopes, axis=1)

    def _in_blocks(self, method: Callable[[np.ndarray], np.ndarray], unit: np.ndarray) -> Any:
        """Embedded all at once, many points with choices would fill the memory."""
        return np.concatenate([method(self.space.embed(block)) for block in _blocks(unit)])

    def _by_output(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if len(self.outputs) == 1 else values

    def _is_one_point(self, X: Any) -> bool:
        if hasattr(X, "keys"):
            return not any(np.ndim(X[name]) for name in self.space.names if name in X)
        sized = hasattr(X, "__len__") and len(X) == len(self.space)
        return sized and all(np.isscalar(value) for value in X)


def _blocks(unit: np.ndarray) -> list[np.ndarray]:
    return np.split(unit, range(BLOCK_ROWS, len(unit), BLOCK_ROWS))
