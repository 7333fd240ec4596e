"""A reduced model: what it keeps, how much that is, and its predictions."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, ValidationError
from pydantic_core import PydanticSerializationError

from leadline.problem.destinations import writing
from leadline.problem.errors import InputError, LeadlineError, as_path
from leadline.problem.space import Space, are_records
from leadline.strategies.reduction.functions import (
    Array,
    Averaged,
    Data,
    Inputs,
    Interpolant,
    Truncated,
    Turned,
    to_box,
)
from leadline.strategies.reduction.smoothing import Smoothed
from leadline.strategies.reduction.subject import describe_distribution

if TYPE_CHECKING:
    import pandas as pd

Profile = Averaged | Interpolant | Smoothed | Truncated | Turned


class ReducedModel(Data):
    """One output as a function of a few inputs, or of a few directions through all of them.

    Directions are in coordinates in which each input, or its logarithm, runs from 0 to 1.

    Attributes:
        dimensions: How many inputs or directions are kept.
        inputs: The names of the inputs that `predict` needs.
        order: The most inputs in one term, if the model was truncated by order.
        share: One minus the mean squared error against the surrogate, over the variance.
        share_interval: A 95% interval for the same against the simulator.
        surrogate_error: The surrogate's estimated RMSE as a share of the standard deviation.
        note: That in words.
        eigenvalues: Those of all directions, the kept ones first.
        origin: The point from which `box` is measured, and through which a slice passes.
    """

    model_config = ConfigDict(ser_json_inf_nan="strings")

    format: Literal[1] = 1
    space: Inputs
    output: str
    method: str
    inputs: tuple[str, ...]
    order: int | None = None
    centred: bool
    share: float
    share_interval: tuple[float, float]
    surrogate_error: float
    note: str
    basis: Array | None = None
    eigenvalues: Array | None = None
    origin: Array | None = None
    profile: Annotated[Profile, Field(discriminator="kind")]

    def __repr__(self) -> str:
        kept = f"{self.dimensions} of {len(self.space)} directions"
        if self.basis is None:
            kept = f"terms up to order {self.order}" if self.order else ", ".join(self.inputs)
        low, high = self.share_interval
        whole = "variance" if self.centred else "mean square"
        return (
            f"<ReducedModel of {self.output} by {self.method}: {kept}; keeps {self.share:.4f} "
            f"({low:.4f} to {high:.4f}) of the {whole}; {self.note}>"
        )

    __str__ = __repr__

    @property
    def dimensions(self) -> int:
        return len(self.inputs) if self.basis is None else self.basis.shape[1]

    @property
    def removed(self) -> tuple[str, ...]:
        return tuple(name for name in self.space.names if name not in self.inputs)

    @property
    def distribution(self) -> dict[str, str]:
        """What the share assumes of each input, besides that all are independent."""
        return {name: describe_distribution(each) for name, each in self.space.inputs.items()}

    @property
    def directions(self) -> "pd.DataFrame":
        """A row for each input, and a column for each kept direction or input."""
        import pandas as pd

        names = pd.Index(self.space.names, name="input")
        return pd.DataFrame(self._basis, index=names, columns=self._labels)

    @property
    def box(self) -> "pd.DataFrame":
        """How far the space reaches from `origin` along each direction: `low` and `high`."""
        import pandas as pd

        basis, origin = self._basis, 0.5 if self.origin is None else self.origin
        middle, half = ((0.5 - origin) * basis.T).sum(axis=1), np.abs(basis).sum(axis=0) / 2
        return pd.DataFrame({"low": middle - half, "high": middle + half}, index=self._labels)

    def transform(self, points: Any) -> np.ndarray:
        """(n, dimensions) where points lie in the `box`, from 0 to 1 along each direction."""
        if self.basis is not None:
            return to_box(self.space.encode(points), self.basis)
        if isinstance(points, np.ndarray | list | tuple) and not are_records(points):
            table = np.asarray(points, dtype=None if isinstance(points, np.ndarray) else object)
            whole = table.shape[-1] == len(self.space) and (table.ndim > 1 or self.dimensions > 1)
            points = self.space.columns(table) if whole else points
        return self._kept.encode(points)

    def predict(self, points: Any) -> np.ndarray:
        """(n,) values in the output's units, at points as for `Result.predict`.

        Removed inputs may be left out.
        """
        return self.profile(self.transform(points))

    def save(self, path: str | Path) -> None:
        """Write it all to one JSON file."""
        try:
            text = self.model_dump_json()
        except PydanticSerializationError as error:
            raise LeadlineError(str(error).rpartition("LeadlineError: ")[2]) from None
        with writing(as_path(path, "a file"), overwrite=True) as draft:
            draft.write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> "ReducedModel":
        """Read what `save` wrote. It needs neither the campaign nor the oracle."""
        try:
            return cls.model_validate_json(as_path(path, "a file").read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        except (ValidationError, UnicodeError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is damaged, or is not a reduced model. Save it again from its campaign."
            ) from error

    @functools.cached_property
    def _kept(self) -> Space:
        return Space({name: self.space.inputs[name] for name in self.inputs})

    @property
    def _basis(self) -> np.ndarray:
        if self.basis is not None:
            return self.basis
        return np.equal.outer(self.space.names, self.inputs).astype(float)

    @property
    def _labels(self) -> list[str]:
        numbered = [f"z{k + 1}" for k in range(self.dimensions)]
        return list(self.inputs) if self.basis is None else numbered
