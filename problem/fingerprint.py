"""Digests of an oracle's code and settings, by which a resumed campaign notices a change.

Covered: the function, and the functions, classes and plain data of the user's that it refers to,
directly or not. Not covered: installed libraries, and files or programs that it opens. Comments,
docstrings, layout and file names make no difference.
"""

import dis
import functools
import hashlib
import inspect
import sys
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from leadline.problem.oracle import Oracle

PLAIN_TYPES = (type(None), int, float, complex, str, bytes, np.generic, PurePath)
MAX_DEPTH = 12


def fingerprint(oracle: Oracle) -> dict[str, str]:
    """A digest for each named part of the oracle. No value can be read back from them."""
    parts = _Parts()
    parts.add("the oracle", oracle, 0)
    return parts.digests


def changed_parts(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """The names of the parts that differ."""
    return sorted(name for name in before | now if before.get(name) != now.get(name))


class _Parts:
    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._visited: dict[int, object] = {}

    def add(self, name: str, value: object, depth: int) -> None:
        text = self._describe(value, depth)
        # Two modules may each have a part of this name.
        self.digests[name] = _digest((self.digests.get(name, "") + text).encode(errors="replace"))

    def _describe(self, value: Any, depth: int) -> str:
        if isinstance(value, PLAIN_TYPES):
            return repr(value)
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
        if isinstance(value, CodeType):
            steps = [step for step in dis.get_instructions(value) if step.opname != "NOP"]
            return repr([(step.opname, describe(step.argval)) for step in steps])
        if isinstance(value, functools.partial):
            return describe([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return describe([value.__func__, value.__self__])
        if isinstance(value, FunctionType) and _is_users(value.__globals__):
            return self._describe_function(value, depth + 1)
        if inspect.isclass(value) and _is_users_class(value):
            members = {k: v for k, v in vars(value).items() if callable(v) or k[:1] != "_"}
            return describe([members, value.__bases__])
        if _is_users_class(type(value)) or type(value).__module__.startswith("leadline"):
            return describe([type(value), getattr(value, "__dict__", None)])
        name = getattr(value, "__qualname__", type(value).__qualname__)
        return f"{name}{describe(getattr(value, '__wrapped__', None))}"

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
            if not isinstance(value, ModuleType):
                self.add(name, value, depth)
            elif _is_users(vars(value)):
                for member in (each for each in names if each in vars(value)):
                    self.add(f"{name}.{member}", vars(value)[member], depth)
        code = [function.__code__, function.__defaults__, function.__kwdefaults__]
        return self._describe(code, depth)


def _names_in(code: CodeType) -> list[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return sorted(name for name in set(code.co_names).union(*inner) if not name.startswith("__"))


def _is_users(namespace: dict[str, Any]) -> bool:
    """Whether a module, given by its globals, is neither Python's nor an installed library."""
    package = str(namespace.get("__name__")).partition(".")[0]
    folders = PurePath(namespace.get("__file__") or "").parts
    installed = "site-packages" in folders or "dist-packages" in folders
    return not (installed or package == "leadline" or package in sys.stdlib_module_names)


def _is_users_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_users(vars(module))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
