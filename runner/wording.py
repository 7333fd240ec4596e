"""Numbers and names in messages and the report. A figure is never rounded in its own favour."""

from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from leadline.problem.errors import SECONDS_IN
from leadline.problem.space import LONE_OUTPUT, Point


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def rounded_up(value: float) -> float:
    return float(Context(2, ROUND_CEILING).create_decimal(f"{value:.12g}"))


def rounded_down(share: float) -> float:
    return float(Decimal(f"{share:.12f}").quantize(Decimal("1e-4"), ROUND_FLOOR))


def shown_confidence(confidence: float, goal: float) -> float:
    """Never a certainty, and below the goal only if it is."""
    return max(min(rounded_down(confidence), 0.9999), goal if confidence >= goal else 0)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def first_few(clauses: Sequence[str], most: int = 3) -> str:
    more = [f"and {len(clauses) - most:,} more"] if len(clauses) > most else []
    return "; ".join([*clauses[:most], *more])


def describe_point(point: Point) -> str:
    return ", ".join(
        f"{k}={v:.6g}" if isinstance(v, float) else f"{k}={v}" for k, v in point.items()
    )


def called(output: str) -> str:
    """The name that a lone number gets reads badly in a sentence."""
    return "the output" if output == LONE_OUTPUT else output


def duration(seconds: float) -> str:
    unit = unit_of_time(seconds)
    return f"{seconds / SECONDS_IN[unit]:.3g} {unit}" if seconds >= 0.01 else "under 0.01 s"


def unit_of_time(seconds: float) -> str:
    return next((each for each in ("d", "h", "min") if seconds >= 2 * SECONDS_IN[each]), "s")


def shortened(text: str, most: int) -> str:
    """Both ends are kept, since long names tend to differ at one of them."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
