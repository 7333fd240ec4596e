"""The files that come back from a run of a program, and are kept in the campaign's folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from leadline.problem.evaluation import Evaluation

MAX_LOG_BYTES = 2**20
# Larger files are mapped, so that they travel through Ray's store, which spills to disk.
MAX_READ_BYTES = 256 * 2**20
COMMAND_LOG = "command.log"
OUTPUTS_LOG = "outputs.log"

Content = bytes | np.ndarray


@dataclass(frozen=True)
class Attempt:
    """One try at a point, with its logs by file name."""

    evaluation: Evaluation
    logs: dict[str, Content] = field(default_factory=dict)


def abridged(path: Path) -> bytes:
    """A file or, of a long one, the start and the end."""
    with path.open("rb") as file:
        left_out = path.stat().st_size - MAX_LOG_BYTES
        if left_out <= 0:
            return file.read(MAX_LOG_BYTES)
        start = file.read(MAX_LOG_BYTES // 2)
        file.seek(left_out, os.SEEK_CUR)
        return b"%s\n[%d bytes left out]\n%s" % (start, left_out, file.read(MAX_LOG_BYTES // 2))


def kept_files(folder: Path, patterns: Iterable[str]) -> dict[str, Content]:
    """The files that match, whole. A mapped one can still be read once its folder is deleted."""
    kept: dict[str, Content] = {}
    room = MAX_READ_BYTES
    matches = {path for pattern in patterns for path in folder.glob(pattern)}
    for path in filter(Path.is_file, sorted(matches.union(*(k.rglob("*") for k in matches)))):
        name, size = str(path.relative_to(folder)), path.stat().st_size
        if size > room:
            kept[name] = np.asarray(np.memmap(path, mode="r"))
        else:
            kept[name], room = path.read_bytes(), room - size
    return kept
