"""Sending the user's code to an actor."""

import contextlib
import glob
import io
import os
import pickle
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path, PosixPath
from types import FunctionType
from typing import Any, Generic, TypeVar

import ray
from ray import cloudpickle

from leadline.actors.belongings import Belongings
from leadline.actors.cluster import is_embedded, on_leaving
from leadline.actors.shipping import Shipment
from leadline.problem.errors import InputError
from leadline.problem.inputs import Choice
from leadline.problem.programs.command import Command
from leadline.problem.space import Point
from leadline.problem.user_modules import is_users

T = TypeVar("T")

STORE_NAME = "leadline-files"


class Parcel(Generic[T]):
    """An object, pickled at once, with the folders in which its modules and files are found.

    On a cluster the files go with it, and a node that does not have them works in a copy.
    """

    def __init__(self, content: T, what: str) -> None:
        self._folder = os.getcwd()
        self._search_path = [os.path.abspath(entry) for entry in sys.path]
        self._shipment: Shipment | None = None
        self._here: Callable[[str], str] = str  # Where a path of the driver's is on this node.
        stream = io.BytesIO()
        pickler = _Pickler(stream)
        with contextlib.ExitStack() as stack:
            name = getattr(content, "__module__", None) or "__main__"
            if name in sys.modules and not PathFinder.find_spec(name.partition(".")[0]):
                # Loaded straight from a file, so no worker could import it by name.
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            try:
                pickler.dump(content)
            except Exception as error:
                raise InputError(
                    f"{what} cannot be sent to another process: {error}. Open files, locks and "
                    "solver objects inside the function, or define it in a module of its own."
                ) from None
        self._data, self._modules, self._texts = stream.getvalue(), pickler.modules, pickler.texts
        # A library's function may open the user's files too. A command carries its own.
        self._opens_files = bool(self._modules) or (
            callable(content) and not isinstance(content, Command)
        )

    def __getstate__(self) -> dict[str, Any]:
        """Files are read when Ray first sends the parcel, since only then is the cluster known."""
        if not (self._shipment and self._shipment.withdraw.alive):
            self._shipment = None if is_embedded() else self._ship()
            if self._shipment:
                on_leaving(self._shipment.withdraw)
        return vars(self) | {"_texts": set()}

    def open(self) -> T:
        if self._shipment and self._shipment.is_needed():
            self._here = self._shipment.unpack(_store())
        here = self._here
        if os.path.isdir(folder := here(self._folder)):
            os.chdir(folder)
        sys.path[:0] = [entry for entry in map(here, self._search_path) if entry not in sys.path]
        return _Unpickler(self._data, here).load()

    def moved(self, point: Point) -> Point:
        """The inputs for the opened content, since a choice may be the path of one of its files."""
        return {k: self._here(each) if isinstance(each, str) else each for k, each in point.items()}

    def _ship(self) -> Shipment | None:
        homes = _homes_of_own_modules()
        self._search_path += sorted(set(homes.values()) - set(self._search_path))
        partly = [entry for entry in self._search_path if _is_own_folder(entry)]
        code = [f"import {name}" for name in homes]
        if not self._opens_files:
            # Only for what may be sent later, such as a regressor.
            belongings = Belongings([], partly, "\n".join(code))
            return None if belongings.excess() else Shipment(belongings, self._folder)
        whole = [self._folder, *(homes[name] for name in self._modules if name in homes)]
        code += map(repr, self._texts)
        if script := getattr(sys.modules["__main__"], "__file__", None):
            code.append(os.path.basename(script))
        return Shipment(Belongings(whole, partly, "\n".join(code)), self._folder)


class _Pickler(cloudpickle.CloudPickler):
    """Sets absolute paths apart, such as those made from `__file__`, so that they can be moved.

    Attributes:
        modules: The user's top-level modules from which code is pickled.
        texts: Any text that may be the name of a file.
    """

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.modules: set[str] = set()
        self.texts: set[str] = set()
        self._choices: set[object] = set()

    def persistent_id(self, value: object) -> bytes | None:
        if isinstance(value, FunctionType | type):
            name = str(value.__module__)
            file = getattr(sys.modules.get(name), "__file__", None)
            if name == "__main__" or (file and is_users(name, file)):
                self.modules.add(name.partition(".")[0])
        elif isinstance(value, Choice):
            self._choices.update(value.options)  # They return to the driver in proposals.
        elif type(value) in (str, PosixPath) and len(text := str(value)) < 4096:
            self.texts.add(text)
            if text.startswith("/") and text.isprintable() and value not in self._choices:
                return (b"s" if isinstance(value, str) else b"p") + text.encode()
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, here: Callable[[str], str]) -> None:
        super().__init__(io.BytesIO(data))
        self._here = here

    def persistent_load(self, marked: bytes) -> str | Path:
        path = self._here(marked[1:].decode())
        return path if marked.startswith(b"s") else Path(path)


def _store() -> Path:
    node = ray._private.worker._global_node
    assert node
    return Path(node.get_session_dir_path(), STORE_NAME)


def _homes_of_own_modules() -> dict[str, str]:
    """The folder from which each of the user's top-level modules was loaded."""
    homes = {}
    for name, module in list(sys.modules.items()):
        # `python -m package.module` is known as __main__, and is not at the top.
        full_name = getattr(module.__spec__, "name", name) if name == "__main__" else name
        file = None if "." in full_name else getattr(module, "__file__", None)
        if isinstance(file, str) and os.path.isfile(file) and is_users(name, file):
            path = Path(os.path.abspath(file))
            home = str(path.parents[1] if path.name == "__init__.py" else path.parent)
            if _is_own_folder(home):
                homes[name] = home
    return homes


def _is_own_folder(folder: str) -> bool:
    """Whether it is neither part of Python nor a place where libraries are installed."""
    pythons = (os.path.dirname(os.__file__), os.path.dirname(sys.executable))
    installed = not is_users("", folder) or glob.glob("*.dist-info", root_dir=folder)
    return not (installed or any(map(Path(folder).is_relative_to, pythons)))
