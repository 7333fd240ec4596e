"""A campaign's folder: the one that was given, or else one of its own."""

import contextlib
import hashlib
import re
import time
import zlib
from pathlib import Path

from leadline.journal import Journal
from leadline.problem.errors import JournalError, as_path
from leadline.problem.fingerprint import changed_parts, own_parts
from leadline.problem.goals import describe_goal
from leadline.problem.job_folders import lasting
from leadline.problem.tables.earlier import EarlierData
from leadline.strategies.settings import Settings
from leadline.written_files import without_written_files

PARENT = "leadline-runs"


def as_folder(path: object) -> Path:
    """An absolute path, which a later change of directory cannot move, nor Ray delete."""
    return lasting(as_path(path, "a folder").absolute())


def open_default_journal(
    name: str, oracle: dict[str, str], settings: Settings, data: EarlierData | None
) -> Journal:
    """Resume the same campaign if it was cut off, or else make a new folder.

    A finished one is never reused: the files that its oracle read may have changed since.
    """
    goal, space = describe_goal(settings.goal), settings.space
    identity = [
        space.describe(),
        own_parts(oracle),
        goal,
        repr(settings.strategy),
        settings.seed,
        settings.budget,
        settings.initial,
        [check.key for check in settings.checks],
        settings.surrogate_name,
        settings.allowed.candidates and zlib.crc32(settings.allowed.candidates.x.data),
        data and (data.reading.label, data.named),
    ]
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    stem = f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:40]}-{digest}"
    parent = lasting(Path.cwd() / PARENT)
    for folder in sorted(parent.glob(f"{stem}-*"), reverse=True):
        with contextlib.suppress(JournalError):
            journal = Journal(folder, space)
            stop, before = journal.history.stop, journal.history.oracle or oracle
            cut_off = stop is None or stop.reason in ("interrupted", "error", "max_time")
            if cut_off and not changed_parts(
                before, without_written_files(oracle, journal.history)
            ):
                return journal
            journal.close()
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**9:09d}"
    return Journal(parent / f"{stem}-{stamp}", space)
