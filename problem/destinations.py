"""Writing a file for the user: whole or not at all, and never over what cannot be made again."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from leadline.problem.errors import InputError
from leadline.problem.job_folders import JOURNAL_NAME, LOCK_NAME

JOURNAL_START = b'{"type":"header"'


def check_destination(path: Path, overwrite: bool, *sources: Path) -> None:
    """Refuse a journal, any of the `sources`, and without `overwrite` any file that exists."""
    with _explaining(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        if not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        if path.resolve().name in (JOURNAL_NAME, LOCK_NAME) or _is_journal(path):
            raise InputError(f"{path} belongs to a campaign's journal. Name another file.")
        if path.exists() and any(each.exists() and path.samefile(each) for each in sources):
            raise InputError(f"{path} is also read, so it is never replaced. Name another file.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Name one that is.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Name another file, or add --overwrite.")


@contextlib.contextmanager
def writing(path: Path, overwrite: bool, make_folders: bool = False) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path`."""
    if make_folders:
        with _explaining(path):
            path.parent.mkdir(parents=True, exist_ok=True)
    check_destination(path, overwrite)
    draft = path.resolve().with_name(f".leadline-{uuid.uuid4().hex}")
    with _explaining(path):
        try:
            yield draft
            os.replace(draft, path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def _is_journal(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(JOURNAL_START)) == JOURNAL_START


@contextlib.contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Make room, or name another file."
        ) from None
