"""Writing a command's table as CSV or Parquet, to a file or to standard output."""

import codecs
import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from leadline.problem.destinations import check_destination, writing
from leadline.problem.errors import InputError
from leadline.problem.tables.sheets import PARQUET
from leadline.spreadsheets import as_csv


def say(line: str) -> None:
    print(line, file=sys.stderr)  # Standard output may be the table.


def is_parquet(file: Path | None) -> bool:
    return file is not None and file.suffix.lower() in PARQUET


def check_table(file: Path | None, overwrite: bool, *sources: Path) -> None:
    if file is not None:
        check_destination(file, overwrite, *sources)
        if file.suffix.lower() not in (".csv", *PARQUET):
            raise InputError(f"A table is written as .csv or .parquet. Rename {file}.")


def write_table(
    table: pd.DataFrame,
    file: Path | None,
    overwrite: bool,
    separator: str = ",",
    decimal: str = ".",
) -> None:
    """With no file, print it as CSV."""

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
        if is_parquet(file):
            _of_one_type(table).to_parquet(draft, index=False)
        else:
            draft.write_bytes(text())
    say(f"Wrote {len(table):,} rows to {file}.")


def _of_one_type(table: pd.DataFrame) -> pd.DataFrame:
    """Parquet has one type for a column, so one that mixes text with other things becomes text."""
    table = table.infer_objects()
    mixed = [
        name
        for name, column in table.items()
        if pd.api.types.infer_dtype(column).startswith("mixed") and column.map(np.isscalar).any()
    ]
    return table.astype(dict.fromkeys(mixed, "string"))
