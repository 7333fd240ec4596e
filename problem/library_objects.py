"""What a library's object holds that can decide an oracle's results, such as a spline's knots.

Only that which is the same at each start counts: no generator's state, connection or cache.
"""

import array
import contextlib
import ctypes
import enum
import re
from collections import deque
from collections.abc import Mapping
from pathlib import PurePath
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import Any

import numpy as np

# Their objects are data through and through. Another library's may hold ports, ids and times.
NUMERICAL = ("numpy", "scipy", "sklearn", "torch", "jax", "jaxlib", "xarray", "pandas")
RANDOM = ("numpy.random", "scipy.stats._qmc")
# Filled on first use, left partly unset, or different in each process.
VOLATILE = {
    "UnivariateSpline": ("_data",),
    "Delaunay": ("_transform", "_vertex_to_simplex", "_vertex_neighbor_vertices"),
    "vectorize": ("_ufunc",),
    "BaseSearchCV": ("cv_results_", "refit_time_"),
}


def state_of(value: Any) -> object:
    """Its data and the functions that it wraps, or None."""
    kind = type(value)
    if isinstance(value, type | ModuleType | FunctionType):
        return None
    if isinstance(value, BuiltinMethodType):
        return None if isinstance(value.__self__, ModuleType) else value.__self__
    if isinstance(value, array.array | bytearray | deque):
        return list(value)
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, ctypes.CDLL):
        return PurePath(value._name or "")
    if kind.__module__ == "ctypes":  # A library's function refers to the library.
        return [k for k in _objects_of(value) if isinstance(k, ctypes.CDLL)]
    if kind.__module__.partition(".")[0] in NUMERICAL:
        # One that will not show its state, for whatever reason, still makes a working oracle.
        with contextlib.suppress(Exception):
            return _numerical_state(value)
    members = getattr(value, "__dict__", {})
    return {k: each for k, each in members.items() if isinstance(each, np.ndarray)} or None


def _numerical_state(value: Any) -> object:
    kind = type(value)
    if kind.__module__.startswith(RANDOM):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    if kind.__module__.startswith("torch.jit"):
        return value.state_dict()
    if kind.__module__.startswith("torch") and hasattr(value, "detach"):
        # NumPy lacks some of torch's types, and sparse layouts.
        tensor = value.detach().cpu().to_dense()
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True)
    if hasattr(kind, "__array__"):
        return np.asarray(value)
    if not isinstance(state := value.__getstate__(), dict):
        return state
    volatile = {name for base in kind.__mro__ for name in VOLATILE.get(base.__name__, ())}
    return {name: each for name, each in state.items() if name not in volatile}


def _objects_of(value: Any) -> list[object]:
    objects = getattr(value, "_objects", None)
    return list(objects.values()) if isinstance(objects, Mapping) else []
