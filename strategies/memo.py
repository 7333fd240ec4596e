"""Keeping what a strategy has worked out for as long as it holds."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """One value, which lasts while its source is the same object. Copies start empty."""

    def __init__(self) -> None:
        self._kept: tuple[object, Value] | None = None

    def of(self, source: object, build: Callable[[], Value]) -> Value:
        if self._kept is None or self._kept[0] is not source:
            self._kept = None  # Frees the old value before the new one takes up memory.
            self._kept = (source, build())
        return self._kept[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()
