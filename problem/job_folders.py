"""Keeping results out of the copy that `ray job submit --working-dir` runs in, and Ray deletes."""

import contextlib
import logging
import os
import re
import shutil
from pathlib import Path

from leadline.problem.errors import JournalError

log = logging.getLogger("leadline")

RAYS_COPY = re.compile(r".*/runtime_resources/working_dir_files/[^/]+/?(.*)", re.DOTALL)
JOURNAL_NAME, LOCK_NAME = "journal.jsonl", "journal.lock"


def in_rays_copy(path: Path) -> bool:
    return bool(RAYS_COPY.fullmatch(str(path)))


def lasting(folder: Path) -> Path:
    """The folder or, for one within Ray's copy, the same one within the home folder.

    That is where `ray submit` puts it too. A link is left, so that the script finds it again.
    """
    if not (within := RAYS_COPY.fullmatch(str(folder))):
        return folder
    target = Path.home() / within[1]
    if folder.resolve() == target.resolve():
        return target  # It is linked already, or a folder above it is.
    link, linked = folder, target
    if folder.is_dir():
        link, linked = folder / JOURNAL_NAME, target / JOURNAL_NAME
        if link.is_file() and not link.is_symlink():
            _take_over(link, linked)
    with contextlib.suppress(OSError):  # An earlier job may have made it.
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(linked)
    return target


def _take_over(uploaded: Path, kept: Path) -> None:
    """Carry on from a journal that came with the job, unless the cluster has one already."""
    try:
        if not os.path.lexists(kept):
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(uploaded, kept)
        elif not kept.read_bytes().startswith(uploaded.read_bytes()):
            log.warning(
                "The job came with other results than those in %s, which are used. "
                "Move that folder away to carry on from the job's instead.",
                kept.parent,
            )
        uploaded.unlink()
    except OSError as error:
        raise JournalError(
            f"Cannot keep the results in {kept.parent}: {error.strerror}. Give an absolute path."
        ) from None
