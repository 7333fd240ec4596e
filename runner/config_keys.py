"""What all tables of campaign.toml share: forgiving keys, and errors that say where."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from leadline.problem.errors import InputError


@contextlib.contextmanager
def mistakes_in(place: Path | str) -> Iterator[None]:
    """Put the file or the key in front of the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def normalised(table: dict[str, Any]) -> dict[str, Any]:
    """Keys in small letters and with underscores."""
    keys: dict[str, str] = {}
    for key in table:
        if (twin := keys.setdefault(key.lower().replace("-", "_"), key)) != key:
            raise InputError(f"{twin} and {key} are the same key. Remove one.")
    return {plain: table[key] for plain, key in keys.items()}
