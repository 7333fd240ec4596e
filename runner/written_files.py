"""Telling the files that an oracle writes, such as a log, from those that decide its results.

Both are named in its code or its command. Those that change while it runs are listed in the
campaign's folder, and no longer keep the campaign from resuming.
"""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from leadline.problem.evaluation import Evaluation
from leadline.problem.fingerprint import named_paths
from leadline.problem.programs.named_files import files_at

log = logging.getLogger("leadline")

LIST_NAME = "written-files.txt"


def without_written_files(digests: dict[str, str], folder: Path) -> dict[str, str]:
    listing = folder / LIST_NAME
    written = os.fsdecode(listing.read_bytes()).splitlines() if listing.is_file() else []
    names = {name for name, path in named_paths(digests).items() if str(path) in written}
    return {name: each for name, each in digests.items() if name not in names}


@contextlib.contextmanager
def watching_files(
    digests: dict[str, str], folder: Path, announce: Callable[[Evaluation], None]
) -> Iterator[Callable[[Evaluation], None]]:
    """Lists the named files that change within the block. No oracle writes its own program.

    Yields an `announce` that also looks at them, since a killed driver never reaches the end.
    """
    paths = named_paths(digests).values()
    stamps = {k: _stamp(k) for k in paths if k.is_dir() or not os.access(k, os.X_OK)}

    def look() -> None:
        for path in [each for each, stamp in stamps.items() if _stamp(each) != stamp]:
            del stamps[path]
            # A full disk is for the journal to report.
            with contextlib.suppress(OSError), (folder / LIST_NAME).open("ab") as listing:
                listing.write(os.fsencode(f"{path}\n"))
            log.warning(
                "%s has changed during the campaign, so it is taken for a file that the oracle "
                "writes. If the oracle reads it, the results before and after may not agree.",
                path,
            )

    def look_and_announce(evaluation: Evaluation) -> None:
        look()
        announce(evaluation)

    try:
        yield look_and_announce
    finally:
        look()


def _stamp(path: Path) -> object:
    try:
        files = {file: file.stat() for file in files_at(path)}
    except OSError:
        return None
    return {file: (status.st_size, status.st_mtime_ns) for file, status in files.items()}
