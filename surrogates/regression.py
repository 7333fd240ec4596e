"""Choosing the GP of one output: challengers take turns against the last fit."""

import dataclasses
import math

import numpy as np

from leadline.problem.goals import Measure
from leadline.surrogates.catalogue import ENTRANTS, PLAIN, Entrant
from leadline.surrogates.contest import STARTING_NOISE, Contest
from leadline.surrogates.likelihood import places_of
from leadline.surrogates.snapshot import OutputFit, Recipe
from leadline.surrogates.transforms import transforms_for

MAX_FIT_ROWS = 2_000
MAX_CONTEST_ROWS = 300
# Bounds rows^2 x columns, which the per-input covariances cost in time and memory.
MAX_FIT_ENTRIES = 8e6
# Each entrant has a turn whenever the data has grown by this factor.
ROUND_GROWTH = 1.35
# With less data than this, plus one row for each column, only the plain kernels compete.
LEAST_ROWS = 16
# How much relative errors count beside absolute ones, by the goal's measure.
RELATIVE: dict[Measure | None, float] = {"nrmse": 0, "rmse": 0, None: 0.5, "relative": 1}


def fit_output(
    x: np.ndarray,
    y: np.ndarray,
    recipe: Recipe,
    previous: OutputFit | None = None,
    previous_rows: int = 0,
    contradicted: bool = False,
) -> OutputFit:
    """Fit the values `y` at the embedded points `x`.

    Args:
        previous: A fit to the first `previous_rows` of them, to start from.
        contradicted: Whether a later value lay far outside the previous fit's forecast.
    """
    transforms = transforms_for(y)
    linear = transforms["linear"]
    if linear.is_constant:
        return OutputFit("matern52", {}, linear, 0, 1, STARTING_NOISE)
    levels = np.array(recipe.levels)
    transforms = {kind: each for kind, each in transforms.items() if each.covers(levels).all()}
    if recipe.noise:  # It is even on the user's scale, and on no other.
        transforms = {"linear": linear}
    if previous and (previous.transform.is_constant or previous.transform.kind not in transforms):
        previous = None
    if previous and not recipe.allows(previous.kernel):
        previous = None
    field = PLAIN if recipe.stationary or len(y) < LEAST_ROWS + x.shape[1] else ENTRANTS
    field = [each for each in field if x.shape[1] >= each.least_columns]
    entrants = _due(field, len(y), previous_rows if previous else 0)
    relative = RELATIVE[recipe.measure]
    most_rows = min(MAX_FIT_ROWS, int(math.sqrt(MAX_FIT_ENTRIES / x.shape[1])))
    unopposed = not entrants and not contradicted
    contest_rows = most_rows if unopposed else min(MAX_CONTEST_ROWS, most_rows)
    contest = Contest(x, y, contest_rows, recipe.noise)
    if previous:
        contest.defend(previous, transforms[previous.transform.kind])
    if previous and contradicted:
        # With room for noise, the parameters can slide to where the new result fits.
        loosened = dataclasses.replace(previous, noise=max(1e3 * previous.noise, 1e-5))
        contest.defend(loosened, transforms[previous.transform.kind])
        entrants += [each for each in field if each.kernel in (previous.kernel, PLAIN[0].kernel)]
    if PLAIN[0] in entrants:
        for transform in transforms.values():
            contest.challenge(PLAIN[0], transform)
            if previous and transform.kind != previous.transform.kind:
                contest.defend(previous, transform)
    leading = contest.winner(relative).transform
    for entrant in dict.fromkeys(each for each in entrants if each != PLAIN[0]):
        # Structure that is exact in the user's units, such as a polynomial, is lost elsewhere.
        for transform in dict.fromkeys([leading, linear]):
            contest.challenge(entrant, transform)
    winner = contest.winner(relative)
    if unopposed or len(places_of(x)[0]) <= contest_rows:
        return winner
    final = Contest(x, y, most_rows, recipe.noise)
    final.defend(winner, winner.transform)
    return final.winner(relative)


def _due(field: list[Entrant], rows: int, previous_rows: int) -> list[Entrant]:
    """Those whose turn has come. Their turns are staggered, so that no fit takes long."""
    if not previous_rows:
        return list(field)
    before, now = (math.log(count, ROUND_GROWTH) for count in (previous_rows, rows))
    phases = np.arange(len(field)) / len(field)
    due = np.floor(before + phases) < np.floor(now + phases)
    return [entrant for entrant, is_due in zip(field, due, strict=True) if is_due]
