"""The tables of campaign.toml that name a class and give its keyword arguments."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from leadline.config_keys import normalised
from leadline.problem.errors import InputError, mistakes_in, unknown_name
from leadline.problem.stopping_rules import CrossValidated, HoldOut, Plateau, Rule
from leadline.strategies.base import Strategy
from leadline.strategies.combinators import HandOver, TakeTurns
from leadline.strategies.registry import STRATEGIES
from leadline.strategies.schedules import SCHEDULES

Kinds = Mapping[str, Callable[..., Any]]

RULES: Kinds = {"cross-validated": CrossValidated, "hold-out": HoldOut, "plateau": Plateau}
ALL_STRATEGIES: Kinds = STRATEGIES | {
    "hand-over": HandOver,
    "take-turns": lambda members: TakeTurns(*members),
}
# The options that are themselves a name or a table.
NESTED: dict[str, Kinds] = {
    "exploration": SCHEDULES,
    "first": ALL_STRATEGIES,
    "then": ALL_STRATEGIES,
}


class OptionTables:
    """Builds objects from tables.

    Args:
        refuse_key: Called with a key that the class does not take, in case it knows better why.
        data_file: Makes a table of data from what the file says of it.
    """

    def __init__(self, refuse_key: Callable[[str], None], data_file: Callable[[Any], Any]) -> None:
        self._refuse_key, self._data_file = refuse_key, data_file

    def strategy(self, spec: Any) -> Strategy:
        return self._built("strategy", spec, ALL_STRATEGIES)

    def rules(self, spec: Any) -> list[Rule]:
        specs = spec if isinstance(spec, list) else [spec]
        return [self._built("stop", each, RULES) for each in specs]

    def _built(self, place: str, spec: Any, kinds: Kinds) -> Any:
        with mistakes_in(place):
            if not isinstance(spec, str | dict):
                raise InputError(f"Give a name in quotes or a table with a type, not {spec!r}.")
            fields = normalised(spec) if isinstance(spec, dict) else {"type": spec}
            if "type" not in fields:
                raise InputError(f"type is missing. Add one of: {', '.join(kinds)}.")
            kind = str(fields.pop("type")).strip().lower().replace("_", "-")
            if kind not in kinds:
                what = "strategy" if kinds is ALL_STRATEGIES else "type"
                raise InputError(unknown_name(what, kind, kinds))
            self._check_keys(kind, kinds[kind], fields)
            return kinds[kind](**{k: self._option(kind, k, value) for k, value in fields.items()})

    def _check_keys(self, kind: str, build: Callable[..., Any], fields: dict[str, Any]) -> None:
        parameters = inspect.signature(build).parameters
        for key in fields:
            if key not in parameters:
                self._refuse_key(key)
                none = f"{kind} has no options. Remove {key}."
                raise InputError(unknown_name("key", key, parameters) if parameters else none)
        for key, parameter in parameters.items():
            if parameter.default is parameter.empty and key not in fields:
                raise InputError(f"{key} is missing. {kind} needs: {', '.join(parameters)}.")

    def _option(self, kind: str, key: str, value: Any) -> Any:
        if (kind, key) == ("take-turns", "members"):
            if not isinstance(value, list):
                raise InputError(
                    f'members must be a list such as ["voronoi", "ame"], not {value!r}.'
                )
            return [self._built(key, each, ALL_STRATEGIES) for each in value]
        if key in ("members", "member"):
            raise InputError(f"{key} takes regressors, which only Python can give. Remove it.")
        if key == "data":
            return self._data_file(value)
        if key == "of":
            return self._built(key, value, RULES)
        if key in NESTED and (isinstance(value, dict) or key != "exploration"):
            return self._built(key, value, NESTED[key])
        # TOML has no null.
        return None if (key, value) == ("spacing", "none") else value
