"""Finding the user's own modules that a piece of code imports, without importing them."""

import contextlib
import dis
import importlib.util
import itertools
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePath
from types import CodeType


def is_users(name: str, file: str | None) -> bool:
    """Whether a module is neither Python's nor an installed library."""
    package, folders = name.partition(".")[0], PurePath(file or "").parts
    installed = "site-packages" in folders or "dist-packages" in folders
    return not (installed or package == "leadline" or package in sys.stdlib_module_names)


def imported_by(
    code: CodeType, package: str | None, seen: set[str]
) -> Iterator[tuple[str, CodeType]]:
    """The name and code of each that it imports, directly or not. They are added to `seen`."""
    for spec in itertools.chain.from_iterable(map(_along, _names_imported(code, package))):
        if spec.name in seen or not (spec.origin or "").endswith(".py"):
            continue
        seen.add(spec.name)
        try:
            # Optimised, which drops the docstrings.
            module = compile(Path(str(spec.origin)).read_bytes(), "", "exec", optimize=2)
        except (OSError, SyntaxError, ValueError):
            continue  # The oracle itself will say so.
        yield spec.name, module
        yield from imported_by(module, spec.parent, seen)


def _names_imported(code: CodeType, package: str | None) -> Iterator[str]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with contextlib.suppress(ImportError):
                name = importlib.util.resolve_name("." * level.argval + step.argval, package)
                yield from [name, *(f"{name}.{each}" for each in members.argval or ())]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_imported(inner, package)


def _along(name: str) -> Iterator[ModuleSpec]:
    """The packages above a module of the user's, and the module."""
    top, *parts = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return
    while spec and is_users(spec.name, spec.origin):
        yield spec
        folders = list(spec.submodule_search_locations or ())
        if not (parts and folders):
            return
        try:
            spec = PathFinder.find_spec(f"{spec.name}.{parts.pop(0)}", folders)
        except KeyError:
            return  # A folder with no __init__.py, within a package that is not imported yet.
