"""Telling the files that an oracle writes, such as a log, from those that decide its results.

Both are named in its code or its command. One that has changed by the first result, or keeps
changing, no longer keeps the campaign from resuming. A single later change is an edit, and does.
"""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from leadline.entries import Written
from leadline.history import History
from leadline.journal import Journal
from leadline.problem.errors import JournalError
from leadline.problem.evaluation import Evaluation
from leadline.problem.fingerprint import named_paths
from leadline.problem.programs.named_files import files_at

log = logging.getLogger("leadline")


def without_written_files(digests: dict[str, str], history: History) -> dict[str, str]:
    names = {name for name, path in named_paths(digests).items() if str(path) in history.written}
    return {name: each for name, each in digests.items() if name not in names}


@contextlib.contextmanager
def watching_files(
    digests: dict[str, str], journal: Journal, announce: Callable[[Evaluation], None]
) -> Iterator[Callable[[Evaluation], None]]:
    """Records the named files that the oracle writes in the block. None writes its own program.

    Yields an `announce` that also looks at them, since a killed driver never reaches the end.
    """
    paths = named_paths(digests).values()
    stamps = {k: _stamp(k) for k in paths if k.is_dir() or not os.access(k, os.X_OK)}
    expected = set(stamps)  # Until the first result.
    edited: set[Path] = set()

    def look() -> None:
        for path in [each for each, stamp in stamps.items() if _stamp(each) != stamp]:
            if path in expected or path in edited:
                del stamps[path]
                journal.append(Written(str(path)))
                log.warning("%s is taken for a file that the oracle writes, and may change.", path)
            else:
                stamps[path] = _stamp(path)
                edited.add(path)
                log.warning(
                    "%s has changed during the campaign. If the oracle reads it, the results "
                    "before and after do not agree: stop, and void those of the wrong version.",
                    path,
                )
        expected.clear()

    def look_and_announce(evaluation: Evaluation) -> None:
        look()
        announce(evaluation)

    try:
        yield look_and_announce
    finally:
        with contextlib.suppress(JournalError):  # A full disk has been reported already.
            look()


def _stamp(path: Path) -> object:
    try:
        files = {file: file.stat() for file in files_at(path)}
    except OSError:
        return None
    return {file: (status.st_size, status.st_mtime_ns) for file, status in files.items()}
