"""Importing the user's code that campaign.toml names."""

import importlib
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from leadline.problem.errors import InputError, unknown_name


def imported(reference: str, folder: Path) -> Callable[..., Any]:
    """Import "file.py:name" or "module:name", looking beside the campaign file first."""
    if not (parts := re.fullmatch(r"(.+\.py|[\w.-]+) *:+ *(\w+)", reference.strip())):
        raise InputError(f'Write "file.py:function" or "module:function", not {reference!r}.')
    source, name = parts.groups()
    if source.endswith(".py"):
        path = folder / Path(source).expanduser()
        if not path.is_file():
            raise InputError(
                f"There is no file {path}. Paths start from the campaign file's folder."
            )
        if "." in path.stem:
            raise InputError(f"Python cannot import {path.name}, for its first dot. Rename it.")
        folder, source = path.parent, path.stem
    sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(source)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if "importlib" not in each.filename][1:]
        text = "".join([*traceback.format_list(own), *traceback.format_exception_only(error)])
        raise InputError(f"Importing {source} failed:\n{text.rstrip()}") from None
    local = folder / f"{source}.py"
    if (
        local.is_file()
        and Path(getattr(module, "__file__", None) or "").resolve() != local.resolve()
    ):
        raise InputError(f"{local.name} has the name of another module, {source}. Rename the file.")
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise InputError(unknown_name(f"function of {source}", name, public))
    return getattr(module, name)
