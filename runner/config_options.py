"""The strategies and stopping rules of campaign.toml, whose tables may hold further ones."""

from pathlib import Path
from typing import Any

from leadline.config_tables import Kinds, arguments_for, data_file, kind_of, normalised
from leadline.problem.errors import InputError, mistakes_in
from leadline.problem.stopping_rules import CrossValidated, HoldOut, Plateau, Rule
from leadline.strategies.base import Strategy
from leadline.strategies.combinators import HandOver, TakeTurns
from leadline.strategies.registry import STRATEGIES
from leadline.strategies.schedules import SCHEDULES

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
    "of": RULES,
}


def strategy_from(spec: Any, folder: Path) -> Strategy:
    return _built("strategy", spec, ALL_STRATEGIES, folder)


def rules_from(spec: Any, folder: Path) -> list[Rule]:
    specs = spec if isinstance(spec, list) else [spec]
    return [_built("stop", each, RULES, folder) for each in specs]


def _built(place: str, spec: Any, kinds: Kinds, folder: Path) -> Any:
    with mistakes_in(place):
        if not isinstance(spec, str | dict):
            raise InputError(f"Give a name in quotes or a table with a type, not {spec!r}.")
        fields = normalised(spec) if isinstance(spec, dict) else {"type": spec}
        kind = kind_of(fields, kinds, what="strategy" if kinds is ALL_STRATEGIES else "type")
        given = arguments_for(kinds[kind], fields, typed=True).items()
        return kinds[kind](**{key: _option(kind, key, value, folder) for key, value in given})


def _option(kind: str, key: str, value: Any, folder: Path) -> Any:
    if (kind, key) == ("take-turns", "members"):
        if not isinstance(value, list):
            raise InputError(f'members must be a list such as ["voronoi", "ame"], not {value!r}.')
        return [_built(key, each, ALL_STRATEGIES, folder) for each in value]
    if key in ("members", "member"):
        raise InputError(f"{key} takes regressors, which only Python can give. Remove it.")
    if key == "data":
        return data_file(value, folder)
    if key in NESTED and (isinstance(value, dict) or key != "exploration"):
        return _built(key, value, NESTED[key], folder)
    # TOML has no null.
    return None if (key, value) == ("spacing", "none") else value
