"""The templates and support files of a `Command`, held in memory so that they reach any worker."""

import glob
import io
import os
import re
import reprlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from leadline.problem.errors import InputError
from leadline.problem.job_folders import LOCK_NAME
from leadline.problem.programs.logs import COMMAND_LOG, OUTPUTS_LOG, Content
from leadline.problem.programs.placeholders import filled

PathName = str | os.PathLike[str]
Sources = PathName | Sequence[PathName] | Mapping[str, PathName]

MAX_BYTES = 256 * 2**20
MAX_FILES = 10_000
TEMPLATE_SUFFIXES = (".tmpl", ".template")


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool

    @property
    def text(self) -> str:
        """With Linux line ends. Bytes that are not UTF-8 are written back as they were."""
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8-sig", "surrogateescape").read()


class Deck:
    """What a run's folder starts with, by name in that folder.

    Args:
        results: Files that outputs are read from. Old copies among the support files are left out.
    """

    def __init__(
        self, templates: Sources, files: Sources, folder: Path, results: Collection[str]
    ) -> None:
        self.templates: dict[str, File] = {}
        self.files: dict[str, File] = {}
        self._folder, self._results, self._bytes = folder, results, 0
        self._subfolders: set[str] = set()
        self._filled_names: dict[Path, str] = {}
        for name, path in self._files("templates", templates):
            if not isinstance(templates, Mapping) and name.endswith(TEMPLATE_SUFFIXES):
                name = name.rpartition(".")[0]
            if name in results:
                raise InputError(f"{name} is both a template and an output's file. Rename one.")
            self._add(self.templates, name, path)
            self._filled_names[path] = name
            if b"\0" in self.templates[name].content:
                raise InputError(f"The template {path} is not plain text. Save it as UTF-8.")
        self.add_files(files)

    def __contains__(self, name: str) -> bool:
        return name in self.templates or name in self.files

    def add_files(self, files: Sources) -> None:
        for name, path in self._files("files", files):
            if name not in self._results and name not in self.templates:
                self._add(self.files, name, path)

    def make_executable(self, name: str) -> None:
        for files in (self.templates, self.files):
            if name in files:
                files[name] = File(files[name].content, executable=True)

    def refuse_unfilled(self, word: str) -> None:
        """Refuse a word of the command that names a template as it is called before filling."""
        name = os.path.normpath(word)
        if name not in self and (filled_name := self._filled_names.get(self._folder / name)):
            raise InputError(
                f"The command names {word}, but once filled in, that template is called "
                f"{filled_name}. Use that name in the command."
            )

    def refuse_crlf(self, script: str) -> None:
        name = os.path.normpath(script)
        content = self.files[name].content if name in self.files else b""
        if re.match(rb".*\r\n" if name.endswith(".sh") else rb"#!.*\r\n", content):
            raise InputError(f"{name} cannot run with CRLF line ends. Save it with LF.")

    def write(self, folder: Path, point: Mapping[str, Any]) -> None:
        texts = {
            name: filled(file.text, point).encode(errors="surrogateescape")
            for name, file in self.templates.items()
        }
        for name in self._subfolders:
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name, file in (self.files | self.templates).items():
            write_file(folder / name, texts.get(name, file.content))
            if file.executable:
                (folder / name).chmod(0o755)

    def _files(self, what: str, sources: Sources) -> Iterator[tuple[str, Path]]:
        """Folders are noted on the way, as a program may expect an empty one for its results."""
        for name, path in _named(what, sources, self._folder):
            if path.is_dir():
                self._subfolders.add(name)
            else:
                yield name, path

    def _add(self, files: dict[str, File], name: str, path: Path) -> None:
        try:
            self._bytes += path.stat().st_size
            if self._bytes > MAX_BYTES or len(files) >= MAX_FILES:
                raise InputError(
                    f"With {path}, the templates and files exceed {MAX_BYTES // 2**20} MB or "
                    f"{MAX_FILES:,} files. Keep large ones where every worker can read them, and "
                    "refer to them by absolute paths."
                )
            file = File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        if files.setdefault(name, file) != file:
            raise InputError(f"Two files would be named {name}. Give a table of name = path.")


def inner_name(what: str, name: object) -> str:
    """The name of a file within a run's folder."""
    if not isinstance(name, str | os.PathLike) or not is_inner(name):
        raise InputError(
            f"{what} must name a file within the run's own folder, such as 'result.txt', "
            f"not {name!r}."
        )
    return str(PurePosixPath(name))


def is_inner(name: PathName) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and not {"..", "~"} & set(path.parts)


def write_file(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.data)


def _named(what: str, sources: Sources, folder: Path) -> Iterator[tuple[str, Path]]:
    """Each file's and folder's name in a run's folder, and its path."""
    if isinstance(sources, Mapping):
        pairs = [(name, _path(what, source, folder)) for name, source in sources.items()]
    else:
        listed = sources if isinstance(sources, list | tuple) else [sources]
        pairs = [pair for source in listed for pair in _matches(what, source, folder)]
    for name, path in pairs:
        if not os.path.exists(path):
            raise InputError(f"{what}: there is no file {path}. Paths start from {folder}.")
        for file in contents(path) if path.is_dir() else [path]:
            if (inner := str(name / file.relative_to(path))) != "." or not file.is_dir():
                yield inner_name(f"Each key of {what}", inner), file


def _matches(what: str, source: Any, folder: Path) -> list[tuple[str, Path]]:
    path = _path(what, source, folder)
    found = [] if os.path.exists(path) else glob.glob(os.path.expanduser(source), root_dir=folder)
    names = sorted(found) or [os.path.expanduser(source)]
    return [(name if is_inner(name) else Path(name).name, folder / name) for name in names]


def _path(what: str, source: object, folder: Path) -> Path:
    if not isinstance(source, str | os.PathLike) or not re.fullmatch(r".*\S.*", str(source)):
        raise InputError(f"{what} takes the paths of files, not {reprlib.repr(source)}.")
    return folder / Path(source).expanduser()


def contents(folder: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(folder, followlinks=True):
        # A campaign's results are no part of its oracle, nor are the logs of a trial run.
        if LOCK_NAME in names or {COMMAND_LOG, OUTPUTS_LOG} <= set(names):
            children.clear()
            continue
        children[:] = sorted(set(children) - {"__pycache__", ".git"})
        yield Path(parent)
        yield from (path for name in sorted(names) if (path := Path(parent, name)).is_file())
