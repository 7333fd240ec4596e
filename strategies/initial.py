"""The size of the initial design."""

import re

from leadline.problem.errors import InputError, whole_number

LEAST = 2


def initial_size(initial: int | str, dimensions: int, budget: int | None) -> int:
    """The number itself, or what its rule gives.

    The rules are "auto", a multiple of the number of inputs such as "10d" (Loeppky et al. 2009) or
    "5d" (Liu et al. 2016), and "half-budget" (Aute et al. 2013).
    """
    if not isinstance(initial, str):
        size = whole_number("initial", initial, least=LEAST)
    elif (rule := initial.strip().lower().replace("_", "-")) == "auto":
        return max(8, 2 * dimensions + 2)
    elif rule == "half-budget":
        if budget is None:
            raise InputError("initial is 'half-budget', but there is no budget. Give one.")
        return max(LEAST, budget // 2)
    elif multiple := re.fullmatch(r"([1-9]\d*)d", rule):
        size = max(LEAST, int(multiple[1]) * dimensions)
    else:
        raise InputError(
            f"initial is {initial!r}. Give a number of points, 'auto', 'half-budget', or a "
            "multiple of the number of inputs such as '5d' or '10d'."
        )
    if budget is not None and size > budget:
        raise InputError(
            f"initial asks for {size:,} points, more than the budget of {budget:,}. "
            "Lower it, or raise the budget."
        )
    return size
