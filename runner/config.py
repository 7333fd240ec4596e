"""campaign.toml: reading it into the arguments of a `Campaign`."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from leadline.config_keys import normalised
from leadline.config_oracle import imported
from leadline.problem.errors import InputError, mistakes_in, unknown_name
from leadline.problem.goals import GOALS, Goal, Goals, as_goal
from leadline.problem.inputs import Input
from leadline.problem.job_folders import lasting
from leadline.problem.oracle import Oracle
from leadline.problem.programs.command import Command
from leadline.problem.space import KINDS, Space
from leadline.problem.tables.reading import Table

MAX_FILE_BYTES = 1_000_000
NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
EXAMPLES = {
    "oracle": 'oracle = "simulation.py:function", an [oracle] table with a command, or data',
    "command": 'command = ["solver", "case.in"]',
    "file": 'file = "runs.csv"',
    "inputs": "an [inputs] table with lines such as x = [0, 1]",
    "threshold": "threshold = 230",
    "low": "low = 0",
    "high": "high = 1",
    "options": 'options = ["a", "b"]',
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _File(_Table):
    oracle: Any = None
    inputs: dict[str, Any]
    constraint: str | None = None
    goal: Any = None
    noise: Any = None
    budget: int | None = None
    workers: int | None = None
    path: str | None = None
    strategy: Any = "auto"
    initial: Any = "auto"
    stop: Any = None
    surrogate: str = "auto"
    seed: int = 0
    max_time: Any = None
    data: Any = None
    outputs: list[str] | str | None = None
    candidates: Any = None
    suggestions: int | None = None
    resources: Any = None
    surrogate_resources: Any = None
    timeout: Any = None
    retries: int = 0
    max_outage: Any = None
    retry_failed: bool = False
    address: str | None = None


class _Command(_Table):
    command: Any
    templates: Any = ()
    files: Any = ()
    inputs: str | None = None
    outputs: Any = "stdout"
    stdin: str | None = None
    env: dict[str, Any] | None = None
    shell: bool = False
    exit_codes: Any = 0
    keep: Any = ()


class _DataFile(_Table):
    file: str
    columns: dict[str, str] = {}
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None


class _Real(_Table):
    low: float
    high: float
    log: bool = False


class _Integer(_Table):
    low: float
    high: float


class _Choice(_Table):
    options: list[Any]


class _Accuracy(_Table):
    tolerance: float | None = None
    rmse: float | None = None
    relative: float | None = None
    output: str | None = None


class _LevelSet(_Table):
    threshold: float
    margin: float | None = None
    confidence: float = 0.99
    candidates: Any = None
    output: str | None = None


class _Sensitivity(_Table):
    tolerance: float = 0.01
    output: str | None = None


class _Reduction(_Table):
    keep: float = 0.99
    method: str = "active-subspace"
    output: str | None = None


_INPUT_TABLES: dict[str, type[_Table]] = {"real": _Real, "integer": _Integer, "choice": _Choice}
_GOAL_TABLES: dict[str, type[_Table]] = {
    "accuracy": _Accuracy,
    "level-set": _LevelSet,
    "sensitivity": _Sensitivity,
    "reduction": _Reduction,
}
T = TypeVar("T", bound=_Table)


def read_campaign_file(file: Path) -> dict[str, Any]:
    """The keyword arguments for `Campaign`. This imports the user's code.

    Without an oracle they are those of `Learner`, and the number of `suggestions`.
    """
    from leadline.config_options import OptionTables  # `leadline status` does without strategies.

    folder = file.absolute().parent
    with mistakes_in(file):
        table = _validated(_File, _read_toml(file))
        inputs = {name: _input(name, spec) for name, spec in table.inputs.items()}
        options = OptionTables(_refuse_if_misplaced, lambda spec: _data_file(spec, folder))
        arguments = table.model_dump(exclude={"inputs", "constraint", "suggestions"}) | {
            "goal": None if table.goal is None else _goals(table.goal, folder),
            "strategy": options.strategy(table.strategy),
            "stop": None if table.stop is None else options.rules(table.stop),
            "path": _folder(table, file),
        }
        for key in ("data", "candidates"):
            with mistakes_in(key):
                if arguments[key] is not None:
                    arguments[key] = _data_file(arguments[key], folder)
        with mistakes_in("constraint"):
            constraint = imported(table.constraint, folder) if table.constraint else None
        arguments["space"] = Space(inputs, constraint)
        if table.oracle is None and table.data is None:
            raise InputError(f"oracle is missing. Add {EXAMPLES['oracle']}.")
        if table.oracle is None:
            return arguments | {"suggestions": table.suggestions}
        if table.suggestions is not None:
            raise InputError("suggestions is for a file with data and no oracle. Remove it.")
        with mistakes_in("oracle"):
            return arguments | {"oracle": _oracle(table.oracle, folder)}


def campaign_folder(file: Path) -> Path:
    """Where this file's results go. No code of the user's is run."""
    with mistakes_in(file):
        return _folder(_validated(_File, _read_toml(file)), file)


def _read_toml(file: Path) -> dict[str, Any]:
    if file.suffix == ".py":
        raise InputError(
            "This is Python, not a campaign's TOML file. Run it with python, or name its function "
            f'in such a file: oracle = "{file.name}:function".'
        )
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError("This is over 1 MB, too large to be a campaign file.")
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{error.strerror}. Give the path of a campaign's TOML file.") from None
    except UnicodeDecodeError:
        raise InputError("This is not UTF-8 text. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"This is not valid TOML: {error}. Text needs straight quotes, numbers the form 0.5 "
            "(not .5 or 0,5), true and false small letters, and remarks a leading #. A pattern "
            "with backslashes needs 'single quotes'."
        ) from None


def _folder(table: _File, file: Path) -> Path:
    return lasting(file.absolute().parent / Path(table.path or f"runs/{file.stem}").expanduser())


def _validated(model: type[T], table: dict[str, Any]) -> T:
    try:
        return model.model_validate(normalised(table))
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the news.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        _refuse_if_misplaced(key)
        raise InputError(unknown_name("key", key, model.model_fields))
    if first["type"] == "missing":
        raise InputError(f"{key} is missing. Add {EXAMPLES[key]}.")
    expected = first["msg"].removeprefix("Input ").replace("valid dictionary", f"table, [{key}]")
    raise InputError(f"{key} {expected}, not {first['input']!r}.")


def _refuse_if_misplaced(key: str) -> None:
    if key.lower() in _File.model_fields:
        raise InputError(
            f"{key} is a setting of the whole campaign. Move it above the first [table]."
        )


def _input(name: str, spec: Any) -> Input:
    with mistakes_in(f"inputs.{name}"):
        if isinstance(spec, list) and any(isinstance(each, str | bool) for each in spec):
            if len(spec) == 2 and all(NUMBER.fullmatch(str(each)) for each in spec):
                raise InputError("Write bounds without quotes, or choices as { options = [...] }.")
            spec = {"options": spec}
        elif isinstance(spec, list) and len(spec) == 2:
            spec = {"low": spec[0], "high": spec[1]}
        elif not isinstance(spec, dict):
            _refuse_if_misplaced(name)
            raise InputError(
                f"{spec!r} is no range. Write [low, high] with decimal points, "
                "{ low = 1, high = 9, log = true } or { options = [...] }."
            )
        fields = normalised(spec)
        kind = _kind(fields, "choice" if "options" in fields else "real", _INPUT_TABLES)
        return KINDS[kind](**_validated(_INPUT_TABLES[kind], fields).model_dump())


def _goals(spec: Any, folder: Path) -> Goal | Goals | None:
    """From [goal], from [[goal]] several times, or from [goal.OUTPUT] for each output."""
    with mistakes_in("goal"):
        if isinstance(spec, dict) and spec and all(isinstance(k, dict) for k in spec.values()):
            return as_goal({name: _goal(each, folder) for name, each in spec.items()})
        return as_goal(
            [_goal(each, folder) for each in (spec if isinstance(spec, list) else [spec])]
        )


def _goal(table: Any, folder: Path) -> Goal:
    if not isinstance(table, dict):
        raise InputError(f"{table!r} is no table. Write [goal], with tolerance = 0.02 below it.")
    fields = normalised(table)
    implied = "reduction" if fields.keys() & {"keep", "method"} else "accuracy"
    # Also for a misspelt threshold, so that the complaint is about that.
    if difflib.get_close_matches("threshold", fields):
        implied = "level-set"
    kind = _kind(fields, implied, _GOAL_TABLES)
    if isinstance(fields.get("candidates"), str | dict):
        fields["candidates"] = _data_file(fields["candidates"], folder)
    return GOALS[kind](**dict(_validated(_GOAL_TABLES[kind], fields)))


def _kind(fields: dict[str, Any], default: str, known: dict[str, type[_Table]]) -> str:
    """Take the `type` key out of a table."""
    kind = str(fields.pop("type", default)).lower().replace("_", "-").replace(" ", "-")
    if kind not in known:
        raise InputError(unknown_name("type", kind, known))
    return kind


def _oracle(spec: Any, folder: Path) -> Oracle:
    if isinstance(spec, str):
        return imported(spec, folder)
    fields = spec if isinstance(spec, dict) else {"command": spec}
    return Command(**_validated(_Command, fields).model_dump(), folder=folder)


def _data_file(spec: Any, folder: Path) -> Table:
    fields = _validated(_DataFile, spec if isinstance(spec, dict) else {"file": spec}).model_dump()
    return Table(folder / Path(fields.pop("file")).expanduser(), **fields)
