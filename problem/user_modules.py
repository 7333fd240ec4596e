"""Finding the user's own modules that a piece of code imports, without importing them."""

import contextlib
import dis
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, ModuleType


def is_users(name: str, file: str | None) -> bool:
    """Whether a module is neither Python's nor an installed library."""
    package, folders = name.partition(".")[0], PurePath(file or "").parts
    installed = "site-packages" in folders or "dist-packages" in folders
    return not (installed or package == "leadline" or package in sys.stdlib_module_names)


def compiled_members() -> dict[int, ModuleType]:
    """The user's compiled module of each object in one, by the member's id.

    The members themselves may not say where they are from, as with f2py.
    """
    return {
        id(member): module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType)
        and _is_compiled(file := vars(module).get("__file__"))
        and is_users(name, file)
        for member in vars(module).values()
        if not isinstance(member, Number | str | None)
    }


class UserModules:
    """Collects modules, and all that they import in turn.

    Attributes:
        code: That of each module, by its name.
        compiled: The file of each compiled module, by its name.
    """

    def __init__(self) -> None:
        self.code: dict[str, CodeType] = {}
        self.compiled: dict[str, Path] = {}
        self._added_folders: list[str] = []

    def add_imports_of(self, code: CodeType, package: str | None) -> None:
        for each in _with_inner(code):
            texts = [constant for constant in each.co_consts if isinstance(constant, str)]
            if {"sys", "path"} <= set(each.co_names):  # It may extend sys.path before it imports.
                starts = (os.getcwd(), os.path.dirname(each.co_filename))
                paths = (os.path.join(start, text) for start in starts for text in texts)
                self._added_folders += filter(os.path.isdir, paths)
            by_call = texts if {"import_module", "__import__"} & set(each.co_names) else []
            for name in [*_names_imported(each, package), *by_call]:
                if name != "__main__":  # The script also holds the budget and the like.
                    self.add(name)

    def add_compiled(self, module: ModuleType) -> None:
        self.compiled[module.__name__] = Path(str(module.__file__))

    def add(self, dotted: str) -> None:
        for name, spec in _along(dotted, self._added_folders):
            if _is_compiled(file := spec.origin or ""):
                self.compiled[name] = Path(file)
            if name in self.code or not file.endswith(".py"):
                continue
            try:
                # Optimised, which drops the docstrings.
                self.code[name] = compile(Path(file).read_bytes(), file, "exec", optimize=2)
            except (OSError, SyntaxError, ValueError):
                continue  # The oracle itself will say so.
            package = name if spec.submodule_search_locations else name.rpartition(".")[0]
            self.add_imports_of(self.code[name], package)


def _is_compiled(file: object) -> bool:
    return isinstance(file, str) and file.endswith(tuple(EXTENSION_SUFFIXES))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _with_inner(inner)


def _names_imported(code: CodeType, package: str | None) -> Iterator[str]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with contextlib.suppress(ImportError):
                name = importlib.util.resolve_name("." * level.argval + step.argval, package)
                yield from [name, *(f"{name}.{each}" for each in members.argval or ())]


def _along(dotted: str, added_folders: Sequence[str]) -> Iterator[tuple[str, ModuleSpec]]:
    """The packages above a module of the user's, and the module."""
    name, *parts = dotted.split(".")
    try:
        spec = importlib.util.find_spec(name) or PathFinder.find_spec(name, added_folders)
    except (ImportError, ValueError):
        return
    while spec and is_users(name, spec.origin):
        yield name, spec
        if not parts:
            return
        # By its last name alone, since the full one needs the package above to be imported.
        spec = PathFinder.find_spec(parts[0], list(spec.submodule_search_locations or ()))
        name += f".{parts.pop(0)}"
