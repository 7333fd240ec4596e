"""A surrogate as one JSON file: its results and hyperparameters, and no code."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat

from leadline.fitted import GP_INSTEAD, Fitted
from leadline.problem.destinations import writing
from leadline.problem.errors import InputError, LeadlineError
from leadline.problem.evaluation import Evaluation
from leadline.problem.inputs import Value
from leadline.problem.space import Space
from leadline.surrogates.regressors import GRID_SURROGATES, GridSurrogate, describe
from leadline.surrogates.snapshot import Snapshot

KIND = "leadline-surrogate"
# Every later release has to open this format: tests/runner/saved/ holds files of it.
FORMAT = 1
MAX_BYTES = 500_000_000


class _Contents(BaseModel):
    """The file.

    Attributes:
        results: For each run, the values of the inputs in their order, and its outputs by name.
        grid: The name of the sparse grid that models the outputs, or None for the snapshot's GPs.
    """

    kind: str = KIND
    format: int = FORMAT
    inputs: dict[str, dict[str, Any]]
    outputs: tuple[str, ...]
    constrained: bool
    seed: int
    grid: str | None
    snapshot: Snapshot
    results: list[tuple[list[Value], dict[str, FiniteFloat]]]


def write_model(fitted: Fitted, outputs: tuple[str, ...], path: Path, overwrite: bool) -> None:
    """Save the models of these outputs."""
    regressor = fitted.regressor
    if fitted.missing or not isinstance(regressor, GridSurrogate | None):
        raise LeadlineError(
            f"The surrogate {fitted.missing or describe(regressor)} is code, which is never saved. "
            + GP_INSTEAD
        )
    snapshot = fitted.covering
    snapshot = dataclasses.replace(
        snapshot,
        outputs={} if regressor else {name: snapshot.outputs[name] for name in outputs},
        presence={name: fit for name, fit in snapshot.presence.items() if name in outputs},
        ridges={name: snapshot.ridges[name] for name in fitted.ridges if name in outputs},
    )
    # All outputs' values stay, as they tell which runs were valid.
    results = [([e.point[k] for k in fitted.space.names], e.outputs) for e in fitted.evaluations]
    contents = _Contents(
        inputs=fitted.space.describe(),
        outputs=outputs,
        constrained=fitted.constrained,
        seed=fitted.seed,
        grid=regressor.name if regressor else None,
        snapshot=snapshot,
        results=results,
    )
    with writing(path, overwrite) as draft:
        draft.write_text(json.dumps(contents.model_dump()) + "\n", encoding="utf-8")


def read_model(path: Path) -> Fitted:
    """The models are built at once, so that a damaged file is known as such."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("too large")
        fields = json.loads(path.read_bytes())
        if fields["kind"] != KIND:
            raise ValueError("another kind of file")
        if fields["format"] <= FORMAT:
            return _built(_Contents.model_validate(fields))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give the file of a saved surrogate."
        ) from None
    except (ValueError, LookupError, TypeError, RuntimeError, ArithmeticError) as error:
        raise InputError(
            f"{path} is damaged, or is not a saved surrogate. Save it again from its campaign."
        ) from error
    raise InputError(f"{path} was written by a newer Leadline. Upgrade to open it.")


def _built(contents: _Contents) -> Fitted:
    space, grid = Space.from_description(contents.inputs), contents.grid
    fitted = Fitted(
        space,
        tuple(Evaluation(dict(zip(space.names, x, strict=True)), y) for x, y in contents.results),
        contents.outputs,
        contents.snapshot,
        GRID_SURROGATES[grid] if grid else None,
        contents.seed,
        contents.constrained,
        ridges_won=True,
    )
    covered = contents.snapshot.covers(fitted.observations, fitted.outputs, gps=not grid)
    if not covered or contents.snapshot.count > len(fitted.evaluations) or not fitted.predictors:
        raise ValueError("the hyperparameters are not those of the results")
    return fitted
