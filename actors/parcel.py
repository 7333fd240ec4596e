"""Sending the user's code to an actor."""

import contextlib
import os
import sys
from importlib.machinery import PathFinder
from typing import Generic, TypeVar

from ray import cloudpickle

from leadline.problem.errors import InputError

T = TypeVar("T")


class Parcel(Generic[T]):
    """An object, pickled at once, with the folders in which its modules and files are found."""

    def __init__(self, content: T, what: str) -> None:
        self._folder = os.getcwd()
        self._search_path = [os.path.abspath(entry) for entry in sys.path]
        with contextlib.ExitStack() as stack:
            name = getattr(content, "__module__", None) or "__main__"
            if name in sys.modules and not PathFinder.find_spec(name.partition(".")[0]):
                # Loaded straight from a file, so no worker could import it by name.
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
            try:
                self._data = cloudpickle.dumps(content)
            except Exception as error:
                raise InputError(
                    f"{what} cannot be sent to another process: {error}. Open files, locks and "
                    "solver objects inside the function, or define it in a module of its own."
                ) from None

    def open(self) -> T:
        if os.path.isdir(self._folder):
            os.chdir(self._folder)
        sys.path[:0] = [entry for entry in self._search_path if entry not in sys.path]
        return cloudpickle.loads(self._data)
