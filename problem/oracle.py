"""Checking and calling the user's simulation."""

import asyncio
import dataclasses
import inspect
import time
import traceback
from collections.abc import Callable, Iterable
from typing import Any

from leadline.problem.errors import InputError
from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Point

Oracle = Callable[..., Any]

MAX_TRACEBACK_CHARACTERS = 8_000


def oracle_name(oracle: Oracle) -> str:
    """A short name for messages and folders."""
    return getattr(oracle, "__name__", type(oracle).__name__).strip("<>")


def check_oracle(oracle: Oracle, names: Iterable[str] | None = None) -> None:
    """Refuse an oracle that cannot be called with these inputs as keyword arguments."""
    if inspect.isclass(oracle):
        raise InputError(f"The oracle {oracle.__name__} is a class. Pass an instance of it.")
    if not callable(oracle):
        raise InputError(f"The oracle must be a function of the inputs, not {oracle!r}.")
    if names is None:
        return
    try:
        signature = inspect.signature(oracle)
    except ValueError:
        return  # Compiled functions may not describe their arguments.
    arguments = dict.fromkeys(names)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"The oracle {oracle_name(oracle)}{signature} does not fit the space: {error}. "
            f"It is called with one keyword argument per input: {', '.join(arguments)}."
        ) from None


def evaluate(oracle: Oracle, point: Point) -> Evaluation:
    """Run the oracle once, here and now. Whatever it raises becomes a failed evaluation."""
    started_at, start = time.time(), time.perf_counter()
    try:
        returned = oracle(**point)
        if inspect.iscoroutine(returned):
            returned = asyncio.run(returned)
    except (Exception, SystemExit) as error:
        own_frames = error.__traceback__ and error.__traceback__.tb_next
        text = "".join(traceback.format_exception(type(error), error, own_frames))
        evaluation = Evaluation(point, cause="raised", failure=text[-MAX_TRACEBACK_CHARACTERS:])
    else:
        evaluation = Evaluation.from_return(point, returned)
    seconds = time.perf_counter() - start
    return dataclasses.replace(evaluation, started_at=started_at, seconds=seconds)
