"""`leadline export` and `leadline predict`: where they read from, and what they write."""

import codecs
import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from leadline.config import read_campaign_file
from leadline.destinations import check_destination, writing
from leadline.fitted import Fitted
from leadline.journal import JOURNAL_NAME
from leadline.model import UNCHECKED_CONSTRAINT, Model
from leadline.model_file import read_model, write_model
from leadline.predicting import Points
from leadline.problem.errors import InputError
from leadline.problem.space import Space
from leadline.problem.tables.sheets import PARQUET
from leadline.result import load
from leadline.spreadsheets import as_csv

# A spreadsheet's cell holds 32,767 characters. The end of a failure gives its cause.
MAX_FAILURE = 30_000


def export(folder: Path, file: Path | None, overwrite: bool, surrogate: str | None) -> None:
    """Write the results, or to a JSON file the surrogate."""
    if file is not None and file.suffix.lower() == ".json":
        check_destination(file, overwrite)
        fitted = _fitted(folder, surrogate)
        write_model(fitted, fitted.chosen(None), file, overwrite)
        _say(f"Wrote the surrogate of {', '.join(fitted.outputs)} to {file}.")
        return
    _check_table(file, overwrite)
    data = load(folder).data
    failures = data["failure"].astype("string")
    data = data.assign(failure=failures if _is_parquet(file) else failures.str[-MAX_FAILURE:])
    _write(data, file, overwrite)


def is_saved_surrogate(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() != ".toml" and source.name != JOURNAL_NAME


def predict(
    source: Path,
    folder: Path | None,
    table: Path,
    file: Path | None,
    overwrite: bool,
    surrogate: str | None,
) -> bool:
    """Write the table with its predictions, and return whether every point has them.

    Args:
        folder: That of the campaign which `source` names, or None if that is a saved surrogate.
    """
    _check_table(file, overwrite, source, table)
    if surrogate and not folder:
        raise InputError("A saved surrogate cannot be changed. Leave out --surrogate.")
    fitted = _fitted(folder, surrogate) if folder else read_model(source)
    has_code = fitted.constrained and source.suffix.lower() == ".toml"
    constraint = read_campaign_file(source)["space"].constraint if has_code else None
    points = Points(table, Space(fitted.space.inputs, constraint))
    predicted = points.with_predictions(Model(fitted), typed=_is_parquet(file))
    _write(predicted, file, overwrite, *points.dialect)
    for note in points.notes:
        _say(f"{points.label}: {note}")
    for cause, rows in points.faults:
        _say(f"No prediction for {points.name_rows(rows)}: {cause}.")
    if fitted.constrained and constraint is None:
        _say(f"{UNCHECKED_CONSTRAINT} Given the campaign's TOML file, predict checks it.")
    return not points.faults


def _fitted(folder: Path, surrogate: str | None) -> Fitted:
    fitted = load(folder, surrogate).fitted
    if fitted.missing:
        raise InputError(
            f"The surrogate of this campaign is {fitted.missing}, which is code and was not saved. "
            "Add --surrogate gp, for a GP of the same results."
        )
    return fitted


def _say(line: str) -> None:
    print(line, file=sys.stderr)  # Standard output may be the table.


def _is_parquet(file: Path | None) -> bool:
    return file is not None and file.suffix.lower() in PARQUET


def _check_table(file: Path | None, overwrite: bool, *sources: Path) -> None:
    if file is not None:
        check_destination(file, overwrite, *sources)
        if file.suffix.lower() not in (".csv", *PARQUET):
            raise InputError(f"A table is written as .csv or .parquet. Rename {file}.")


def _write(
    table: pd.DataFrame,
    file: Path | None,
    overwrite: bool,
    separator: str = ",",
    decimal: str = ".",
) -> None:
    def text() -> bytes:
        cells = (k.astype(object).where(k.notna(), None).tolist() for _, k in table.items())
        rows = itertools.chain([tuple(table.columns)], zip(*cells, strict=True))
        return as_csv(rows, separator, decimal)

    if file is None:
        # Programs that read a pipe would take the byte order mark for part of the first heading.
        sys.stdout.buffer.write(text().removeprefix(codecs.BOM_UTF8))
        sys.stdout.buffer.flush()
        return
    with writing(file, overwrite) as draft:
        if _is_parquet(file):
            _of_one_type(table).to_parquet(draft, index=False)
        else:
            draft.write_bytes(text())
    _say(f"Wrote {len(table):,} rows to {file}.")


def _of_one_type(table: pd.DataFrame) -> pd.DataFrame:
    """Parquet has one type for a column, so one that mixes text with other things becomes text."""
    table = table.infer_objects()
    mixed = [
        name
        for name, column in table.items()
        if pd.api.types.infer_dtype(column).startswith("mixed") and column.map(np.isscalar).any()
    ]
    return table.astype(dict.fromkeys(mixed, "string"))
