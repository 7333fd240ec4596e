"""Digests of an oracle's code and settings, by which a resumed campaign notices a change.

An oracle's *own parts* are the function, and the functions, classes and plain data of the user's
that it refers to, directly or not; all of a module that it imports while it runs, or hands on
whole; a `Command`'s templates and files. Journals hold their digests, which must stay the same.
Its *surroundings* are what libraries' objects hold, compiled modules, and the programs and files
that it names. In Python code, comments, docstrings, layout and file names make no difference.
"""

import argparse
import datetime
import dis
import functools
import hashlib
import inspect
import sys
from collections import deque
from collections.abc import Iterator
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from leadline.problem.inputs import Choice
from leadline.problem.library_objects import state_of
from leadline.problem.oracle import Oracle
from leadline.problem.programs.command import Command
from leadline.problem.programs.named_files import CONTENTS, content_digest, named_file
from leadline.problem.space import Space
from leadline.problem.user_modules import UserModules, compiled_members, is_users

PLAIN_TYPES = (type(None), Number, str, range, np.generic, PurePath, datetime.timedelta)
NAMESPACES = (SimpleNamespace, argparse.Namespace)
# Of the nesting within one named part. It also ends a list that holds itself.
MAX_DEPTH = 16
MODULE = "module "
AROUND = "+"


def fingerprint(oracle: Oracle, space: Space | None = None) -> dict[str, str]:
    """A digest for each named part of the oracle. No value can be read back from them.

    Args:
        space: Its choices may name files, such as meshes.
    """
    choices = [k for k in (space.inputs.values() if space else ()) if isinstance(k, Choice)]
    options = [each for choice in choices for each in choice.options if isinstance(each, str)]
    own, whole = _Parts(oracle).digests(), _WholeParts(oracle, options).digests()
    return own | {AROUND + name: each for name, each in whole.items() if own.get(name) != each}


def own_parts(digests: dict[str, str]) -> dict[str, str]:
    return {name: each for name, each in digests.items() if not name.startswith(AROUND)}


def named_paths(digests: dict[str, str]) -> dict[str, Path]:
    """The files and folders among the surroundings, by the names of their digests."""
    start = AROUND + CONTENTS
    return {name: Path(name.removeprefix(start)) for name in digests if name.startswith(start)}


def changed_parts(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """The names of the parts that differ.

    A module that was found only once is none: a changed import shows in the code that makes it.
    The same goes for the surroundings, of which an older journal has no digests.
    """
    found_once = {name for name in before.keys() ^ now.keys() if name.startswith((MODULE, AROUND))}
    changed = (k for k in (before | now).keys() - found_once if before.get(k) != now.get(k))
    return sorted({name.removeprefix(AROUND) for name in changed})


class _Parts:
    def __init__(self, oracle: Oracle) -> None:
        self._waiting: deque[tuple[str, object]] = deque([("the oracle", oracle)])
        self._visited: dict[int, object] = {}
        self._modules = UserModules()

    def digests(self) -> dict[str, str]:
        digests: dict[str, str] = {}
        while self._waiting:
            name, value = self._waiting.popleft()
            # Two modules may each have a part of this name.
            text = digests.get(name, "") + self._describe(value, 0)
            digests[name] = _digest(text.encode(errors="replace"))
        for name, code in self._modules.code.items():
            digests[MODULE + name] = _digest(self._describe_module(code).encode(errors="replace"))
        return digests

    def _describe_module(self, code: CodeType) -> str:
        return self._describe(code, 0)

    def _describe(self, value: Any, depth: int) -> str:
        if isinstance(value, PLAIN_TYPES):
            return repr(value)
        if isinstance(value, bytes):
            return _digest(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return f"{value.shape}{_digest(value.tobytes())}"
        if depth > MAX_DEPTH:
            return ""
        describe = functools.partial(self._describe, depth=depth + 1)
        if isinstance(value, tuple | list):
            return repr(list(map(describe, value)))
        if isinstance(value, set | frozenset):
            return repr(sorted(map(describe, value)))
        if id(value) in self._visited:
            return "again"
        self._visited[id(value)] = value
        if isinstance(value, dict):
            return describe(list(value.items()))
        if isinstance(value, np.ndarray):
            return describe(value.tolist())
        if isinstance(value, Command):
            self._waiting += value.parts().items()
            return "a command"
        if isinstance(value, NAMESPACES):
            return describe(vars(value))
        if type(value).__name__ in ("DataFrame", "Series") and hasattr(value, "axes"):
            return describe([np.asarray(each) for each in (value, *value.axes)])
        if isinstance(value, property | functools.cached_property):
            return describe(value.fget if isinstance(value, property) else value.func)
        if isinstance(value, CodeType):
            return repr([(step.opname, describe(step.argval)) for step in _steps_of(value)])
        if isinstance(value, functools.partial):
            return describe([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return describe([value.__func__, value.__self__])
        if isinstance(value, FunctionType) and _is_users(value.__globals__):
            return self._describe_function(value, depth + 1)
        if inspect.isclass(value) and _is_users_class(value):
            members = {k: v for k, v in vars(value).items() if _is_code(v) or k[:1] != "_"}
            return describe([members, value.__bases__])
        if _is_users_class(type(value)) or type(value).__module__.startswith("leadline"):
            return describe([type(value), object.__getstate__(value)])
        if isinstance(value, ModuleType):
            self._modules.add(value.__name__)
        return self._describe_foreign(value, depth)

    def _describe_foreign(self, value: Any, depth: int) -> str:
        name = getattr(value, "__qualname__", type(value).__qualname__)
        return f"{name}{self._describe(getattr(value, '__wrapped__', None), depth + 1)}"

    def _describe_function(self, function: FunctionType, depth: int) -> str:
        names = _names_in(function.__code__)
        referred = {
            name: function.__globals__[name] for name in names if name in function.__globals__
        }
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            try:
                referred[name] = cell.cell_contents
            except ValueError:
                continue  # Not assigned yet.
        for name, value in referred.items():
            self._waiting += _used_parts(name, value, names)
            if isinstance(value, ModuleType) and vars(value).keys().isdisjoint(names):
                self._modules.add(value.__name__)
        self._modules.add_imports_of(function.__code__, function.__globals__.get("__package__"))
        code = [function.__code__, function.__defaults__, function.__kwdefaults__]
        return self._describe(code, depth)


class _WholeParts(_Parts):
    """The same parts with their surroundings."""

    def __init__(self, oracle: Oracle, options: list[str]) -> None:
        super().__init__(oracle)
        self._options, self._compiled = options, compiled_members()
        self._paths: dict[str, Path] = {}

    def digests(self) -> dict[str, str]:
        digests = super().digests()
        for option in self._options:
            self._paths |= named_file(option)
        self._paths |= {MODULE + name: path for name, path in self._modules.compiled.items()}
        return digests | {name: content_digest(path) for name, path in self._paths.items()}

    def _describe_module(self, code: CodeType) -> str:
        """Its texts are no guide to files: they also name what its other functions write."""
        paths = dict(self._paths)
        text, self._paths = super()._describe_module(code), paths
        return text

    def _describe(self, value: Any, depth: int) -> str:
        if isinstance(value, str | PurePath):
            self._paths |= named_file(str(value))
        elif isinstance(value, Command):
            for name, part in value.surroundings(self._options).items():
                if isinstance(part, Path):
                    self._paths[name] = part
                else:
                    self._waiting.append((name, part))
            return "a command"  # Its relative paths lead into the run's folder, not this one.
        elif isinstance(value, np.ndarray) and value.dtype.names:
            # The padding between fields is never set.
            return self._describe([value[name] for name in value.dtype.names], depth)
        for each in (value, type(value)):
            if module := self._compiled.get(id(each)):
                self._modules.add_compiled(module)
        return super()._describe(value, depth)

    def _describe_foreign(self, value: Any, depth: int) -> str:
        return super()._describe_foreign(value, depth) + self._describe(state_of(value), depth + 1)


def _used_parts(
    name: str, value: object, names: list[str], path: tuple[int, ...] = ()
) -> Iterator[tuple[str, object]]:
    """The value or, of a module or a script's arguments, only the members among `names`."""
    is_module = isinstance(value, ModuleType)
    if is_module and not _is_users(vars(value)):
        return
    members = vars(value) if is_module or isinstance(value, NAMESPACES) else {}
    used = [each for each in names if each in members]
    if not used and not is_module:
        yield name, value
    path += (id(value),)
    for member in used:
        if id(members[member]) not in path:  # Modules may import each other.
            yield from _used_parts(f"{name}.{member}", members[member], names, path)


def _steps_of(code: CodeType) -> list[dis.Instruction]:
    """Without those that the layout decides. From Python 3.13, a class stores its line number."""
    steps: list[dis.Instruction] = []
    for step in dis.get_instructions(code):
        if (step.opname, step.argval) == ("STORE_NAME", "__firstlineno__"):
            steps.pop()
        elif step.opname != "NOP":
            steps.append(step)
    return steps


def _is_code(member: object) -> bool:
    return callable(member) or isinstance(
        member, classmethod | property | functools.cached_property
    )


def _names_in(code: CodeType) -> list[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return sorted(name for name in set(code.co_names).union(*inner) if not name.startswith("__"))


def _is_users(namespace: dict[str, Any]) -> bool:
    """Whether the module with these globals is the user's own."""
    return is_users(str(namespace.get("__name__")), namespace.get("__file__"))


def _is_users_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_users(vars(module))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
