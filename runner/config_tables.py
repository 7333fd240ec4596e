"""The keys of campaign.toml. A table's are the arguments of its class, which checks the values."""

import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from leadline.problem.errors import InputError, unknown_name
from leadline.problem.tables.reading import Table

Kinds = Mapping[str, Callable[..., Any]]

EXAMPLES = {
    "command": 'command = ["solver", "case.in"]',
    "file": 'file = "runs.csv"',
    "data": 'data = "test.csv"',
    "inputs": "an [inputs] table with lines such as x = [0, 1]",
    "threshold": "threshold = 230",
    "low": "low = 0",
    "high": "high = 1",
    "options": 'options = ["a", "b"]',
}


class TopTable(BaseModel):
    """The keys at the top. Those of any type are checked by what takes them."""

    model_config = ConfigDict(strict=True)

    oracle: Any = None
    inputs: dict[str, Any]
    constraint: str | None = None
    goal: Any = None
    noise: Any = None
    budget: Any = None
    workers: Any = None
    path: str | None = None
    strategy: Any = "auto"
    initial: Any = "auto"
    stop: Any = None
    surrogate: str = "auto"
    seed: Any = 0
    max_time: Any = None
    data: Any = None
    outputs: Any = None
    candidates: Any = None
    suggestions: Any = None
    resources: Any = None
    surrogate_resources: Any = None
    timeout: Any = None
    retries: Any = 0
    max_outage: Any = None
    retry_failed: bool = False
    address: str | None = None


def top_table(table: dict[str, Any]) -> TopTable:
    fields = normalised(table)
    _check_keys(fields, {k: each.is_required() for k, each in TopTable.model_fields.items()})
    try:
        return TopTable.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
    key = first["loc"][0]
    expected = first["msg"].removeprefix("Input ").replace("valid dictionary", f"table, [{key}]")
    raise InputError(f"{key} {expected}, not {first['input']!r}.")


def normalised(table: dict[str, Any]) -> dict[str, Any]:
    """Keys in small letters and with underscores."""
    keys: dict[str, str] = {}
    for key in table:
        if (twin := keys.setdefault(key.lower().replace("-", "_"), key)) != key:
            raise InputError(f"{twin} and {key} are the same key. Remove one.")
    return {plain: table[key] for plain, key in keys.items()}


def kind_of(fields: dict[str, Any], kinds: Kinds, default: str = "", what: str = "type") -> str:
    """The table's `type`, as it is listed."""
    given = str(fields.get("type", default)).strip()
    if not given:
        raise InputError(f"type is missing. Add one of: {', '.join(kinds)}.")
    if (kind := given.lower().replace("_", "-").replace(" ", "-")) not in kinds:
        raise InputError(unknown_name(what, given, kinds))
    return kind


def keys_of(build: Callable[..., Any]) -> dict[str, bool]:
    """Its keys in the file, and whether each is needed. Paths start from the file's own folder."""
    return {
        "file" if (build, name) == (Table, "source") else name: each.default is each.empty
        for name, each in inspect.signature(build).parameters.items()
        if name != "folder"
    }


def arguments_for(
    build: Callable[..., Any], fields: dict[str, Any], typed: bool = False
) -> dict[str, Any]:
    """The table without its `type`, once it is known to have the right keys."""
    _check_keys(fields, keys_of(build) | ({"type": False} if typed else {}))
    return {key: value for key, value in fields.items() if key != "type"}


def data_file(spec: Any, folder: Path) -> Table:
    """From a path, or from a table that also says how the file is read."""
    fields = arguments_for(Table, normalised(spec) if isinstance(spec, dict) else {"file": spec})
    if not isinstance(file := fields.pop("file"), str) or not file.strip():
        raise InputError(f'Give the path of one file, such as "runs.csv", not {file!r}.')
    return Table(folder / Path(file).expanduser(), **fields)


def refuse_if_misplaced(key: str, own_keys: Collection[str] = ()) -> None:
    """In TOML, a line below a [table] belongs to that table."""
    if key.lower() in TopTable.model_fields:
        own = f" The keys here are: {', '.join(own_keys)}." if own_keys else ""
        raise InputError(
            f"{key} is a setting of the whole campaign. Move it above the first [table].{own}"
        )


def _check_keys(fields: dict[str, Any], keys: dict[str, bool]) -> None:
    # A misspelt key also makes the right one missing; the misspelling is the news.
    for key in fields:
        if key not in keys:
            refuse_if_misplaced(key, keys)
            raise InputError(unknown_name("key", key, keys))
    for key, is_needed in keys.items():
        if is_needed and key not in fields:
            raise InputError(f"{key} is missing. Add {EXAMPLES.get(key, 'it')}.")
