"""Checking, setting up and calling the user's simulation."""

import asyncio
import contextlib
import dataclasses
import dis
import functools
import inspect
import itertools
import time
import traceback
from collections.abc import Callable, Collection
from types import CodeType, MethodType
from typing import Any

from leadline.problem.errors import InputError, OracleError
from leadline.problem.evaluation import RETURN_ADVICE, Cause, Evaluation
from leadline.problem.programs.command import Command
from leadline.problem.programs.logs import Attempt
from leadline.problem.programs.scratch import is_full_disk
from leadline.problem.space import Point

Oracle = Callable[..., Any]

MAX_TRACEBACK_CHARACTERS = 8_000


def oracle_name(oracle: Oracle) -> str:
    """A short name for messages and folders."""
    oracle = _unwrapped(oracle)
    return getattr(oracle, "__name__", type(oracle).__name__).strip("<>")


def declared_outputs(oracle: Oracle) -> tuple[str, ...]:
    """The outputs' names, if they are known before any run."""
    return oracle.outputs if isinstance(oracle, Command) else ()


def check_oracle(oracle: Oracle, names: Collection[str] | None = None) -> None:
    """Refuse an oracle that cannot be called with these inputs as keyword arguments."""
    if not callable(oracle):
        raise InputError(
            f"The oracle must be a function of the inputs, a class or a Command, not {oracle!r}."
        )
    name, called = oracle_name(oracle), oracle
    if inspect.isclass(kind := _unwrapped(oracle)):
        if not any("__call__" in vars(each) for each in kind.__mro__):
            raise InputError(f"The oracle {name} is a class. Give it a __call__ of the inputs.")
        if mismatch := _mismatch(oracle, ()):
            raise InputError(
                f"Each worker makes its own {name}{mismatch}. "
                f"Give the arguments with functools.partial({name}, ...)."
            )
        called = MethodType(kind.__call__, kind)
    if names is None:
        return
    if isinstance(oracle, Command):
        oracle.check(names)
    elif mismatch := _mismatch(called, names, " does not fit the space"):
        raise InputError(
            f"The oracle {name}{mismatch}. "
            f"It is called with one keyword argument per input: {', '.join(names)}."
        )


def refuse_without_return(oracle: Oracle) -> None:
    """Refuse one that can only give None, which would pass for a region in which runs fail."""
    called = _unwrapped(oracle)
    if not inspect.isroutine(called):
        called = (called if inspect.isclass(called) else type(called)).__call__
    # Compiled functions may have a code object for show, with no return in it.
    code = getattr(called, "__code__", None)
    if code and (returns := _returns_none(code)) and all(returns):
        raise OracleError(
            f"The oracle {oracle_name(oracle)} has no `return` with a value, so every run would "
            f"fail. {RETURN_ADVICE}"
        )


class Session:
    """An oracle that has been set up, for any number of evaluations and until it is closed.

    A class is instantiated. A context manager is entered and left; any other object with a `close`
    method is closed. All coroutines run on one event loop, so that connections can be kept.
    """

    def __init__(self, oracle: Oracle) -> None:
        self._loop, self._closing = asyncio.Runner(), contextlib.ExitStack()
        made: Any = oracle() if inspect.isclass(_unwrapped(oracle)) else oracle
        self._oracle, self.needs_closing = made, True
        if isinstance(made, contextlib.AbstractAsyncContextManager):
            self._finished(made.__aenter__())
            self._closing.push(lambda *error: self._finished(made.__aexit__(*error)))
        elif isinstance(made, contextlib.AbstractContextManager):
            self._closing.enter_context(made)
        elif callable(getattr(made, "close", None)):
            self._closing.callback(lambda: self._finished(made.close()))
        else:
            self.needs_closing = False
        if isinstance(made, Command):
            made.check_installed()

    def attempt(self, point: Point, timeout: float | None) -> Attempt:
        """Only a `Command` can keep to `timeout`. Python code has to be ended from outside."""
        if isinstance(self._oracle, Command):
            return self._oracle.attempt(point, timeout)
        return Attempt(evaluate(self._oracle, point, self._loop.run))

    def close(self) -> None:
        with contextlib.closing(self._loop):
            self._closing.close()

    def _finished(self, returned: Any) -> Any:
        return self._loop.run(returned) if inspect.iscoroutine(returned) else returned


def evaluate(oracle: Oracle, point: Point, run: Callable[[Any], Any] = asyncio.run) -> Evaluation:
    """Run the oracle once, here and now. Whatever it raises becomes a failed evaluation."""
    started_at, start = time.time(), time.perf_counter()
    try:
        returned = oracle(**point)
        if inspect.iscoroutine(returned):
            returned = run(returned)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        cause: Cause = "outage" if is_full_disk(error) else "raised"
        evaluation = Evaluation(point, cause=cause, failure=describe_error(error))
    else:
        evaluation = Evaluation.from_return(point, returned)
    seconds = time.perf_counter() - start
    return dataclasses.replace(evaluation, started_at=started_at, seconds=seconds)


def describe_error(error: BaseException) -> str:
    """The traceback, without the frame that caught the error."""
    own_frames = error.__traceback__ and error.__traceback__.tb_next
    text = "".join(traceback.format_exception(type(error), error, own_frames))
    return text[-MAX_TRACEBACK_CHARACTERS:]


def _unwrapped(oracle: Oracle) -> Oracle:
    return oracle.func if isinstance(oracle, functools.partial) else oracle


def _returns_none(code: CodeType) -> list[bool]:
    """For each way out, whether it surely gives None. A notebook may have no source to read."""
    return [
        step.argval is None
        if step.opname == "RETURN_CONST"
        else (before.opname, before.argval) == ("LOAD_CONST", None) and not step.is_jump_target
        for before, step in itertools.pairwise(dis.get_instructions(code))
        if step.opname in ("RETURN_CONST", "RETURN_VALUE")
    ]


def _mismatch(function: Oracle, names: Collection[str], verdict: str = "") -> str | None:
    """The signature, and why it cannot take these keyword arguments."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return None  # Compiled functions may not describe their arguments.
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        return f"{signature}{verdict}: {error}"
    return None
