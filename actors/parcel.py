"""Sending the user's code to an actor."""

import contextlib
import io
import logging
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path, PosixPath
from types import CodeType, FunctionType, ModuleType
from typing import Any, Generic, TypeVar

import ray
from ray import cloudpickle

from leadline.actors.belongings import Belongings, is_own_folder
from leadline.actors.cluster import is_embedded, on_leaving
from leadline.actors.mentions import MAX_PATH_LENGTH, Mentions
from leadline.actors.shipping import Shipment
from leadline.problem.errors import InputError, OracleError
from leadline.problem.inputs import Choice
from leadline.problem.programs.command import Command
from leadline.problem.space import Point
from leadline.problem.user_modules import is_users

log = logging.getLogger("leadline")

T = TypeVar("T")

STORE_NAME = "leadline-files"
PYTHON_FOLDER = os.path.dirname(os.__file__)


class Parcel(Generic[T]):
    """An object, pickled at once, with the folders in which its modules and files are found.

    On a cluster those that it needs go with it, and a node that lacks them works in a copy.
    """

    def __init__(self, content: T, what: str) -> None:
        self._folder = os.getcwd()
        self._search_path = [os.path.abspath(entry) for entry in sys.path]
        self._shipment: Shipment | None = None
        self._belongings: Belongings | None = None
        self._has_told = self.is_copy = False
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
        self._data, self._seen = stream.getvalue(), pickler.seen
        # A library's function may open the user's files too. A command carries its own.
        self._opens_files = bool(self._seen.functions or self._seen.modules) or (
            callable(content) and not isinstance(content, Command)
        )

    def __getstate__(self) -> dict[str, Any]:
        """Files are read when Ray first sends the parcel, since only then is the cluster known."""
        if not (self._shipment and self._shipment.withdraw.alive):
            self._shipment = None if is_embedded() else self._ship()
            if self._shipment:
                on_leaving(self._shipment.withdraw)
        return vars(self) | {"_seen": None, "_belongings": None}

    def open(self) -> T:
        if self._shipment and self._shipment.is_needed():
            self._here, self.is_copy = self._shipment.unpack(_store()), True
        here = self._here
        if os.path.isdir(folder := here(self._folder)):
            os.chdir(folder)
        sys.path[:0] = [entry for entry in map(here, self._search_path) if entry not in sys.path]
        return _Unpickler(self._data, here).load()

    def moved(self, point: Point) -> Point:
        """The inputs for the opened content, since a choice may be the path of one of its files."""
        return {k: self._here(each) if isinstance(each, str) else each for k, each in point.items()}

    def expect(self, values: Iterable[object]) -> None:
        """Values that the content will be called with, so that files of these names go too."""
        self._seen.arguments += values

    def tell_what_stayed(self) -> None:
        """Once, when a node turns out to work in a copy."""
        if self._belongings and not self._has_told:
            self._has_told = True
            if note := self._belongings.left_behind():
                log.warning("%s", note)

    def refuse_if_unsent(self, failure: str, node: str) -> None:
        """Raise if this failure in a copy is for want of a file, and so is no input's fault."""
        own_paths = re.sub(rf"[^\s'\"]*/{STORE_NAME}/\w+", "", failure)
        if self._belongings and (advice := self._belongings.explain(own_paths)):
            raise OracleError(f"The oracle failed on {node}:\n{failure.rstrip()}\n{advice}")

    def _ship(self) -> Shipment | None:
        if not self._opens_files:
            return None
        folders = [self._folder, *filter(is_own_folder, self._search_path)]
        self._belongings = belongings = Belongings(self._seen.mentions(), folders)
        # A module may have been imported by a finder of its own, as after `pip install -e`.
        self._search_path += sorted(belongings.roots - set(self._search_path) - {self._folder})
        return Shipment(belongings, self._folder)


@dataclass
class _Seen:
    """What has gone into a pickle.

    Attributes:
        functions: The user's.
        modules: Those of the user's that it refers to.
        texts: Any text that may be the name of a file.
        labels: Texts that only name or describe a part of the code.
        arguments: Not in the pickle, but to be passed to its content.
    """

    functions: set[FunctionType] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    labels: set[object] = field(default_factory=set)
    arguments: list[object] = field(default_factory=list)

    def note_code(self, value: object) -> None:
        if isinstance(value, CodeType):
            self.labels |= {*value.co_names, *value.co_varnames, *value.co_freevars}
            self.labels |= {value.co_name, value.co_filename}
            for constant in value.co_consts:
                self.labels.update(constant if isinstance(constant, tuple) else [constant])
            return
        is_module = isinstance(value, ModuleType)
        name = str(getattr(value, "__name__" if is_module else "__module__", None))
        file = getattr(sys.modules.get(name), "__file__", None)
        attributes = () if is_module else getattr(value, "__dict__", ())
        self.labels |= {name, file, str(value.__doc__), *attributes}
        hides_pythons = name in sys.stdlib_module_names and not str(file).startswith(PYTHON_FOLDER)
        if name == "__main__" or (file and (hides_pythons or is_users(name, file))):
            self.modules.add(name)
        # A module that was loaded straight from its file may be unknown to Python.
        if isinstance(value, FunctionType) and (name in self.modules or name not in sys.modules):
            self.functions.add(value)

    def mentions(self) -> Mentions:
        mentions = Mentions()
        mentions.add_texts([*(self.texts - self.labels), *self.arguments])
        for function in self.functions:
            code, variables = function.__code__, function.__globals__
            mentions.add_imports_of(code, variables.get("__package__"))
            # Since a label may be a value too, as in data = "data".
            mentions.add_texts(variables.get(k) for k in code.co_names if k != "__file__")
        # The rest of the script stays here, with whatever only the driver uses.
        for name in self.modules - {"__main__"}:
            mentions.add(name)
        return mentions


class _Pickler(cloudpickle.CloudPickler):
    """Sets absolute paths apart, such as those made from `__file__`, so that they can be moved."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.seen = _Seen()
        self._choices: set[object] = set()

    def persistent_id(self, value: object) -> bytes | None:
        if callable(value) or isinstance(value, CodeType | ModuleType):
            self.seen.note_code(value)
        elif isinstance(value, Choice):
            self._choices.update(value.options)  # They return to the driver in proposals.
        elif type(value) in (str, PosixPath) and len(text := str(value)) < MAX_PATH_LENGTH:
            self.seen.texts.add(text)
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
