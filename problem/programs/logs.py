"""The files that come back from a run of a program, and are kept in the campaign's folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from leadline.problem.evaluation import Evaluation

MAX_LOG_BYTES = 2**20
MAX_KEPT_BYTES = 100 * 2**20
COMMAND_LOG = "command.log"
OUTPUTS_LOG = "outputs.log"


@dataclass(frozen=True)
class Attempt:
    """One try at a point, with its logs by file name."""

    evaluation: Evaluation
    logs: dict[str, bytes] = field(default_factory=dict)


def abridged(path: Path) -> bytes:
    """A file or, of a long one, the start and the end."""
    with path.open("rb") as file:
        left_out = path.stat().st_size - MAX_LOG_BYTES
        if left_out <= 0:
            return file.read(MAX_LOG_BYTES)
        start = file.read(MAX_LOG_BYTES // 2)
        file.seek(left_out, os.SEEK_CUR)
        return b"%s\n[%d bytes left out]\n%s" % (start, left_out, file.read(MAX_LOG_BYTES // 2))


def kept_files(folder: Path, patterns: Iterable[str]) -> tuple[dict[str, bytes], list[str]]:
    """The files that match, whole, and the names of those for which there was no room."""
    kept, too_large, room = {}, [], MAX_KEPT_BYTES
    matches = {path for pattern in patterns for path in folder.glob(pattern)}
    for path in sorted(matches.union(*(each.rglob("*") for each in matches))):
        name = str(path.relative_to(folder))
        if path.is_file() and path.stat().st_size > room:
            too_large.append(name)
        elif path.is_file():
            kept[name] = path.read_bytes()
            room -= len(kept[name])
    return kept, too_large
