"""Runs that test suspect values, and the hold that those values put on a claim."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from leadline.problem.flags import Suspect
from leadline.problem.inputs import Real
from leadline.problem.space import Point
from leadline.problem.verdict import Verdict
from leadline.strategies.settings import Settings

# The share of a suspect's reach by which the run is moved. The rest allows for rounded inputs.
OFFSET = 1 / 3


def untested(suspects: Sequence[Suspect], pending: np.ndarray, settings: Settings) -> list[Suspect]:
    """Those that no pending run will test. One run serves all the outputs of a result."""
    found: dict[str, Suspect] = {}
    for each in suspects:
        distances = np.abs(pending - settings.space.encode([each.point])).max(axis=1)
        if not np.any(distances <= each.flag.reach):
            found.setdefault(each.flag.id, each)
    return list(found.values())


def beside(suspect: Suspect, settings: Settings, rng: np.random.Generator) -> Point:
    """A point a hair away, at which a solver's glitch is unlikely to recur, or else the same one.

    An input at its bound stays there, since outputs can be singular at a bound.
    """
    space, allowed = settings.space, settings.allowed
    x = space.encode([suspect.point])
    step = OFFSET * suspect.flag.reach
    is_free = [isinstance(each, Real) for each in space.inputs.values()] & (
        abs(x - 0.5) < 0.5 - step
    )
    moved = x + step * is_free * rng.choice([-1, 1], x.shape)
    if suspect.tested:  # A jump that lies between the two cannot lie on the other side too.
        moved = space.snap(2 * x - space.encode([suspect.tested]))
    if allowed.candidates or settings.strategy.exact_points or not allowed.contains(moved)[0]:
        return suspect.point
    point = allowed.decode(moved)[0]
    is_near = 0 < np.abs(space.encode([point]) - x).max() <= suspect.flag.reach
    return point if is_near else suspect.point


def held_back(verdict: Verdict, suspects: Sequence[Suspect]) -> Verdict:
    """No goal or rule is met while a suspect value is unexplained."""
    if not suspects:
        return verdict
    more = f", and {len(suspects) - 1} more values are suspect" if len(suspects) > 1 else ""
    remedy = "a further run has to test that, unless you void or restore it"
    note = f"{suspects[0].flag.reason}{more}; {remedy}"
    parts = {name: dataclasses.replace(each, reached=False) for name, each in verdict.parts.items()}
    return dataclasses.replace(
        verdict, reached=False, unanswerable=False, rule=None, finding="", note=note, parts=parts
    )
