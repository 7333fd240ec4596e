"""`leadline export`: a campaign's results as a table, or its surrogate as one file."""

from pathlib import Path

from leadline.model_file import write_model
from leadline.problem.destinations import check_destination
from leadline.problem.errors import InputError
from leadline.result import load
from leadline.table_files import check_table, is_parquet, say, write_table

# A spreadsheet's cell holds 32,767 characters. The end of a failure gives its cause.
MAX_FAILURE = 30_000


def export(campaign: Path, file: Path | None, overwrite: bool, surrogate: str | None) -> None:
    if file is not None and file.suffix.lower() == ".json":
        check_destination(file, overwrite)
        fitted = load(campaign, surrogate).fitted
        write_model(fitted, fitted.chosen(None), file, overwrite)
        say(f"Wrote the surrogate of {', '.join(fitted.outputs)} to {file}.")
        return
    if surrogate:
        raise InputError("The results need no --surrogate. Leave it out, or name a .json file.")
    check_table(file, overwrite)
    data = load(campaign).data
    failures = data["failure"].astype("string")
    data = data.assign(failure=failures if is_parquet(file) else failures.str[-MAX_FAILURE:])
    write_table(data, file, overwrite)
