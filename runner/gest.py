"""Leadline's strategies for libEnsemble, Xopt and Optimas, by their common standard `gest-api`."""

from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np

from leadline.learner import Learner
from leadline.problem.errors import InputError, mistakes_in, unknown_name, whole_number
from leadline.problem.goals import GoalSpec, as_goal, parts_of
from leadline.problem.inputs import Choice, Input, Integer, Real
from leadline.problem.space import RESERVED_COLUMNS, Space

try:
    import gest_api
    from gest_api import vocs as standard
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "leadline.gest needs gest-api. Install it: pip install gest-api", name=error.name
    ) from None


class Generator(gest_api.Generator):
    """A `Learner` that models the objectives to EXPLORE, or with none, the observables.

    Args:
        goal: As for `Learner`. The standard has no way to end a run, so watch `learner.done`.
        log: The variables to spread evenly in their logarithm.
        batch_size: How many points `suggest` gives if it is not told.
        options: Any others of `Learner`, such as `strategy`, `seed` and `path`.

    Attributes:
        learner: Its `result()` has the data and the surrogate, after `finalize` too.
    """

    def __init__(
        self,
        vocs: standard.VOCS,
        goal: GoalSpec = None,
        *,
        log: Collection[str] = (),
        batch_size: int = 1,
        **options: Any,
    ) -> None:
        if not isinstance(vocs, standard.VOCS):
            raise InputError(f"vocs must be a gest_api.vocs.VOCS, not {vocs!r}.")
        super().__init__(vocs)
        self.vocs, self.batch_size = vocs, whole_number("batch_size", batch_size)
        self._outputs = vocs.objective_names or vocs.observable_names
        log = [log] if isinstance(log, str) else log
        if not isinstance(log, Collection):
            raise InputError(f"log must be a list of variables' names, not {log!r}.")
        for name in set(log) - set(vocs.variables):
            raise InputError(f"log: {unknown_name('variable', name, vocs.variables)}")
        inputs = {}
        for name, variable in vocs.variables.items():
            with mistakes_in(f"Variable {name!r}"):
                inputs[name] = _as_input(variable, name in log)
        for each in parts_of(as_goal(goal)):
            if each.output not in (None, *self._outputs):
                raise InputError(unknown_name("goal output", each.output, self._outputs))
        self.learner = Learner(Space(inputs), goal, **options)
        # What an earlier run left pending would never come back, unless it is suggested again.
        self._left_over = self.learner.pending

    def __deepcopy__(self, memo: object) -> Self:
        """Xopt copies the generator that it is given, but a journal has one writer."""
        return self

    def _validate_vocs(self, vocs: standard.VOCS) -> None:
        for name, objective in vocs.objectives.items():
            if not isinstance(objective, standard.ExploreObjective):
                raise InputError(
                    f"Leadline learns an output and does not optimise it. Give {name!r} the "
                    "objective 'EXPLORE', and optimise the surrogate afterwards."
                )
        if vocs.constraints:
            raise InputError(
                f"Leadline takes no constraints on outputs ({', '.join(vocs.constraints)}). To "
                "find where one holds, make it an objective to EXPLORE, with the goal LevelSet."
            )
        if not (outputs := vocs.objectives or vocs.observables):
            raise InputError("There is no output to learn. Give objectives={'name': 'EXPLORE'}.")
        for name, each in (*vocs.variables.items(), *outputs.items()):
            if np.dtype(each.dtype).shape:
                raise InputError(f"{name!r} is an array. Give each of its numbers a name.")
            if name in outputs and name in (*vocs.variables, *RESERVED_COLUMNS):
                raise InputError(f"{name!r} cannot name an output, as it is taken. Use another.")

    def suggest(self, num_points: int | None = None) -> list[dict[str, Any]]:
        """Exactly this many points, each with the constants."""
        count = self.batch_size if num_points is None else whole_number("num_points", num_points, 0)
        pending = self.learner.pending
        again = [point for point in self._left_over if point in pending][:count]
        points = self.learner.ask(count - len(again))
        if num_points is not None and len(again) + len(points) < count:
            for point in points:
                self.learner.cancel(point)
            raise InputError(
                f"{count} points were asked for, but the budget or the space leaves only "
                f"{len(again) + len(points)}. Ask for fewer, or end the run."
            )
        self._left_over = [point for point in self._left_over if point not in again]
        constants = {name: each.value for name, each in self.vocs.constants.items()}
        return [point | constants for point in again + points]

    def ingest(self, results: list[dict[str, Any]]) -> None:
        """Take results, suggested or not. A run whose outputs are NaN or absent has failed."""
        if not isinstance(results, list | tuple) or not all(hasattr(k, "keys") for k in results):
            raise InputError("ingest takes a list of dicts, each with a run's inputs and outputs.")
        points = [self.learner.space.point(self._inputs_of(each)) for each in results]
        for point, result in zip(points, results, strict=True):
            self.learner.tell(point, {name: result.get(name) for name in self._outputs})

    def finalize(self) -> None:
        """Fit and judge all the results. `learner.close()` releases a folder."""
        self.learner.result()

    def _inputs_of(self, result: Mapping[str, Any]) -> dict[str, Any]:
        return {name: result[name] for name in self.vocs.variables if name in result}


def _as_input(variable: standard.BaseVariable, log: bool) -> Input:
    if isinstance(variable, standard.ContextualVariable):
        raise InputError("Leadline chooses every input, so none can be contextual. Give bounds.")
    if isinstance(variable, standard.ContinuousVariable):
        if np.dtype(variable.dtype).kind not in "iu":
            return Real(variable.domain[0], variable.domain[1], log)
        values: Any = variable.domain
    else:
        # A set of text has another order in each process, which a resume could not follow.
        values = sorted(variable.values, key=lambda each: (isinstance(each, str), each))
    if log:
        raise InputError("Only a continuous variable can be on a log scale. Take it out of log.")
    if isinstance(variable, standard.ContinuousVariable):
        return Integer(*values)
    whole = all(isinstance(each, Integral) and not isinstance(each, bool) for each in values)
    if whole and values[-1] - values[0] == len(values) - 1 > 0:
        return Integer(values[0], values[-1])
    return Choice(values)
