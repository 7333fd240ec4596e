"""Writing a file for the user: whole or not at all, and never over what cannot be made again.

A link is replaced and never written through, since in a folder from elsewhere it may lead anywhere.
"""

import codecs
import contextlib
import itertools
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
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        if path.name in (JOURNAL_NAME, LOCK_NAME) or _is_journal(path):
            raise InputError(f"{path} belongs to a campaign's journal. Name another file.")
        if path.exists() and any(each.exists() and path.samefile(each) for each in sources):
            raise InputError(f"{path} is also read, so it is never replaced. Name another file.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Name one that is.")
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} exists. Name another file, or add --overwrite.")


@contextlib.contextmanager
def writing(path: Path, overwrite: bool, make_folders: bool = False) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path`."""
    if make_folders:
        with _explaining(path):
            path.parent.mkdir(parents=True, exist_ok=True)
    check_destination(path, overwrite)
    with _explaining(path), draft_beside(path) as draft:
        yield draft
        draft.replace(path)


@contextlib.contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """A name for a file on the same disk, which is deleted unless it has been renamed."""
    draft = path.with_name(f".leadline-{uuid.uuid4().hex}")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def unused_path(path: Path, infix: str) -> Path:
    """The path with `infix` and a number added, the lowest with which nothing has that name."""
    paths = (Path(f"{os.path.abspath(path)}{infix}{number}") for number in itertools.count(1))
    return next(each for each in paths if not os.path.lexists(each))


def is_link(path: Path) -> bool:
    """Whether writing to it would also change a file of another name."""
    return path.is_symlink() or (path.is_file() and path.stat().st_nlink > 1)


def _is_journal(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(len(codecs.BOM_UTF8 + JOURNAL_START))
    return start.removeprefix(codecs.BOM_UTF8).startswith(JOURNAL_START)


@contextlib.contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Make room, or name another file."
        ) from None
