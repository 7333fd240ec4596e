"""campaign.toml: reading it into the arguments of a `Campaign`."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any

from leadline.config_code import imported
from leadline.config_tables import (
    TopTable,
    arguments_for,
    data_file,
    kind_of,
    normalised,
    refuse_if_misplaced,
    top_table,
)
from leadline.problem.errors import InputError, mistakes_in
from leadline.problem.goals import GOALS, Goal, Goals, as_goal
from leadline.problem.inputs import Input
from leadline.problem.job_folders import lasting
from leadline.problem.oracle import Oracle
from leadline.problem.programs.command import Command
from leadline.problem.space import KINDS, Space

MAX_FILE_BYTES = 1_000_000
BOUND = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?( \S+|%)?")


def read_campaign_file(file: Path) -> dict[str, Any]:
    """The keyword arguments for `Campaign`. This imports the user's code.

    Without an oracle they are those of `Learner`, and the number of `suggestions`.
    """
    # `leadline status` does without strategies.
    from leadline.config_options import rules_from, strategy_from

    folder = file.absolute().parent
    with mistakes_in(file):
        table = top_table(_read_toml(file))
        inputs = {name: _input(name, spec) for name, spec in table.inputs.items()}
        arguments = table.model_dump(exclude={"inputs", "constraint", "suggestions"}) | {
            "goal": None if table.goal is None else _goals(table.goal, folder),
            "strategy": strategy_from(table.strategy, folder),
            "stop": None if table.stop is None else rules_from(table.stop, folder),
            "path": _folder(table, file),
        }
        for key in ("data", "candidates"):
            with mistakes_in(key):
                if arguments[key] is not None:
                    arguments[key] = data_file(arguments[key], folder)
        with mistakes_in("constraint"):
            constraint = imported(table.constraint, folder) if table.constraint else None
        arguments["space"] = Space(inputs, constraint)
        if table.outputs is not None and table.data is None:
            raise InputError(
                "outputs names columns of earlier data, and there is no data. A function's "
                "outputs need no listing, and a program's go in [oracle.outputs]."
            )
        if table.oracle is None and table.data is None:
            raise InputError(
                'oracle is missing. Add oracle = "simulation.py:function", an [oracle] table with '
                "a command, or data."
            )
        if table.oracle is None:
            return arguments | {"suggestions": table.suggestions}
        if table.suggestions is not None:
            raise InputError("suggestions is for a file with data and no oracle. Remove it.")
        with mistakes_in("oracle"):
            return arguments | {"oracle": _oracle(table.oracle, folder)}


def campaign_folder(file: Path) -> Path:
    """Where this file's results go. No code of the user's is run."""
    with mistakes_in(file):
        return _folder(top_table(_read_toml(file)), file)


def _read_toml(file: Path) -> dict[str, Any]:
    if file.suffix == ".py":
        raise InputError(
            "This is Python, not a campaign's TOML file. Run it with python, or name its function "
            f'in such a file: oracle = "{file.name}:function".'
        )
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError("This is over 1 MB, too large to be a campaign file.")
        return tomllib.loads(text := file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{error.strerror}. Give the path of a campaign's TOML file.") from None
    except UnicodeDecodeError:
        raise InputError("This is not UTF-8 text. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = ": " + repr(text.split("\n")[int(place[1]) - 1][:100]) if place else ""
        raise InputError(
            f"This is not valid TOML: {error}{line}. Each key stands once. Text needs straight "
            "quotes, numbers the form 0.5 (not .5 or 0,5), lists [square brackets], true and false "
            "small letters, and remarks a leading #. A pattern with backslashes needs 'single "
            "quotes'."
        ) from None


def _folder(table: TopTable, file: Path) -> Path:
    return lasting(file.absolute().parent / Path(table.path or f"runs/{file.stem}").expanduser())


def _input(name: str, spec: Any) -> Input:
    with mistakes_in(f"inputs.{name}"):
        if isinstance(spec, list) and any(isinstance(each, str | bool) for each in spec):
            # As choices, these would run, and answer another question.
            if 2 <= len(spec) <= 3 and BOUND.fullmatch(str(spec[0])):
                raise InputError(
                    "Write bounds without quotes or units, as [0, 1] or "
                    "{ low = 1, high = 9, log = true }, and such choices as { options = [...] }."
                )
            spec = {"options": spec}
        elif isinstance(spec, list) and len(spec) == 2:
            spec = {"low": spec[0], "high": spec[1]}
        elif not isinstance(spec, dict):
            refuse_if_misplaced(name)
            raise InputError(
                f"{spec!r} is no range. Write [low, high] with decimal points, "
                "{ low = 1, high = 9, log = true } or { options = [...] }."
            )
        fields = normalised(spec)
        is_listed = "options" in fields or any(isinstance(k, list) for k in fields.values())
        kind = KINDS[kind_of(fields, KINDS, "choice" if is_listed else "real")]
        return kind(**arguments_for(kind, fields, typed=True))


def _goals(spec: Any, folder: Path) -> Goal | Goals | None:
    """From [goal], from [[goal]] several times, or from [goal.OUTPUT] for each output."""
    with mistakes_in("goal"):
        if isinstance(spec, dict) and spec and all(isinstance(k, dict) for k in spec.values()):
            if typed := [name for name in spec if name in GOALS and "type" not in spec[name]]:
                raise InputError(
                    f'[goal.{typed[0]}] is for an output of that name. Write [goal] and type = "'
                    f'{typed[0]}", or add a type if the output is called so.'
                )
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
    kind = GOALS[kind_of(fields, GOALS, implied)]
    if isinstance(fields.get("candidates"), str | dict):
        fields["candidates"] = data_file(fields["candidates"], folder)
    return kind(**arguments_for(kind, fields, typed=True))


def _oracle(spec: Any, folder: Path) -> Oracle:
    if isinstance(spec, str):
        if " " in spec and ":" not in spec:
            raise InputError(f"For a program, write an [oracle] table with command = {spec!r}.")
        return imported(spec, folder)
    fields = normalised(spec) if isinstance(spec, dict) else {"command": spec}
    if "function" in fields:
        raise InputError('This table is for a program. Write oracle = "file.py:function" instead.')
    return Command(**arguments_for(Command, fields), folder=folder)
