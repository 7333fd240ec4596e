"""Which of the user's files go to machines that do not have them: none that nothing names."""

import contextlib
import glob
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from leadline.actors.mentions import Mentions, is_script
from leadline.actors.privacy import HOW_TO_NAME, RULES_FILE, Rules
from leadline.problem.programs.files import MAX_BYTES
from leadline.problem.user_modules import is_users

MAX_FILES = 20_000
MAX_NAMES_SHOWN = 12
NOT_FOUND = re.compile(
    r"no such file|not ?found|no module named|not exist|(cannot|can't|not|unable to|failed to) "
    r"(be )?(open|find|read|load|import)",
    re.IGNORECASE,
)


class Belongings:
    """The modules that some code imports, the files that it names, and what .rayignore lists.

    Args:
        folders: Those in which names are looked for, the current one first. Nothing else goes
            but modules.

    Attributes:
        found: Files and folders by absolute path. The search ends once there are too many.
        roots: The folders from which anything goes.
    """

    def __init__(self, mentions: Mentions, folders: Collection[str]) -> None:
        self._rules = {Path(folder): Rules(Path(folder)) for folder in folders}
        self._folder = next(iter(self._rules))
        self.found: dict[str, os.stat_result] = {}
        self.roots: set[str] = set()
        self._entries: Counter[Path] = Counter()  # The bytes beneath each entry of those folders.
        self._withheld: set[Path] = set()
        self._named_folders: set[Path] = set()
        self._add_listed()
        while True:
            self._add_modules(mentions)
            self._add_named(mentions)
            scripts = set(filter(is_script, self.found.keys() - mentions.sources))
            if not scripts:
                break
            for script in scripts:
                mentions.add_script(script)
        for folder in sorted(self._named_folders):
            self._add_contents(folder)

    @property
    def is_complete(self) -> bool:
        return len(self.found) <= MAX_FILES

    def excess(self) -> str | None:
        """Why they cannot be sent."""
        if self.is_complete and self._entries.total() <= MAX_BYTES:
            return None
        entry, size = self._entries.most_common(1)[0]
        if self.is_complete:
            culprit = f"The largest is {entry}, with {size / 2**20:,.0f} MB."
        else:
            culprit = f"Counting stopped in {list(self._entries)[-1]}."
        return (
            f"The campaign's files exceed {MAX_BYTES // 2**20} MB or {MAX_FILES:,} files, and "
            f"cannot be sent. {culprit} List what the oracle does not need in a file named "
            f"{RULES_FILE} beside it. Keep large data where every node can read it, and open it "
            "by its absolute path."
        )

    def contents(self) -> Iterator[tuple[str, bytes | None]]:
        """Each path with its bytes, or with None if it is a folder."""
        for path, status in self.found.items():
            with contextlib.suppress(OSError):  # The oracle could not read it here either.
                yield path, None if stat.S_ISDIR(status.st_mode) else Path(path).read_bytes()

    def left_behind(self) -> str | None:
        """For the user, since code that merely looks whether a file is there would not fail."""
        rules = self._rules[self._folder]
        others = [each for each in _listing(self._folder) if not rules.bars(each)]
        paths = dict.fromkeys([*sorted(self._withheld), *others])
        if not (names := [self._name(each) for each in paths if str(each) not in self.found]):
            return None
        shown = ", ".join(names[:MAX_NAMES_SHOWN])
        more = f" and {len(names) - MAX_NAMES_SHOWN} more" * (len(names) > MAX_NAMES_SHOWN)
        return f"Not sent from {self._folder}: {shown}{more}. {HOW_TO_NAME.format('tables/')}"

    def explain(self, failure: str) -> str | None:
        """What to do, if a failure in a copy complains of a file that has stayed here."""
        # A traceback's indented lines name the code's own files.
        lines = [line for line in failure.splitlines() if not line.startswith("  ")]
        if not NOT_FOUND.search(said := "\n".join(lines)):
            return None
        names = [*re.findall(r"'([^'\n]+)'", said), *re.findall(r"[\w./-]*\w", said)]
        if modules := re.findall(r"No module named '([\w.]+)'", said):
            names = [each.replace(".", "/") + end for each in modules for end in (".py", "")]
        else:  # A word of prose may happen to be the name of a folder.
            names = [name for name in names if re.search(r"[./]", name) or f"'{name}'" in said]
        for path in self._paths(names, self._rules):
            if str(path) not in self.found and path not in self._rules:
                name = self._name(path)
                return f"{name} was not sent to that node. {HOW_TO_NAME.format(name)}"
        return None

    def _add_listed(self) -> None:
        for folder, rules in self._rules.items():
            # As in .gitignore, a pattern with no slash within it holds at any depth.
            stripped = (each.rstrip("/") for each in rules.listed)
            for pattern in (k.lstrip("/") if "/" in k else f"**/{k}" for k in stripped):
                # Elsewhere than between slashes, ** is as *.
                matches = folder.glob(re.sub(r"(?<=[^/])\*\*|\*\*(?=[^/])", "*", pattern))
                for path in self._paths(map(str, matches), [folder]):
                    if self._add(path):
                        self._add_contents(path)

    def _add_modules(self, mentions: Mentions) -> None:
        for name, code in mentions.code.items():
            path = Path(os.path.abspath(code.co_filename))
            home = path.parents[name.count(".") + (path.name == "__init__.py")]
            if home not in self._rules and is_own_folder(str(home)):
                self._rules[home] = Rules(home)
            if home in self._rules and self._add(path):
                self.roots.add(str(home))
        for name in mentions.imported:
            stem = glob.escape(name.replace(".", "/"))
            for path in self._matches([f"{stem}.so", f"{stem}.*.so"], self._rules):
                self._add(path)
            if name.partition(".")[0] in sys.stdlib_module_names:  # The user's wave.py hides it.
                for path in self._matches([f"{stem}.py", f"{stem}/__init__.py"], self._rules):
                    self._add_unless_private(path)

    def _add_named(self, mentions: Mentions) -> None:
        """A name may start from a folder of the user's or a module's, or from another name."""
        sources = (Path(os.path.abspath(each)).parent for each in mentions.sources)
        starts = {*self._rules, *filter(self._root_of, sources)}
        # f"{HERE}/table.csv" starts from one of them too.
        forms = {form.removeprefix("*/") for form in mentions.forms}
        names = mentions.texts | {form for form in forms if "*" not in form}
        # Such as the files in a command line.
        words = {k for text in names | forms if " " in text for k in re.findall(r"[\w./*-]+", text)}
        patterns = {each for each in mentions.texts if "*" in each and re.search(r"\w\w", each)}
        forms = {each for each in forms | words if "*" in each}
        # f"{case}.json" says too little, unless the case is named too.
        vague = {k for k in forms if not re.search(r"[^\W_]{2}", os.path.splitext(k)[0])}
        patterns |= forms - vague
        words |= {k.replace("*", name) for k in vague if k.startswith("*.") for name in names}
        new = starts
        while new:
            for path in self._paths(names, new):
                if path not in starts and self._add(path) and path.is_dir():
                    self._named_folders.add(path)
            for path in self._paths(map(os.path.dirname, names | forms), new):
                if path.is_dir():
                    self._add(path)  # Empty, for the code to write in.
            for path in [*self._paths(words, new), *self._matches(patterns, new)]:
                if path.is_file():
                    self._add_unless_private(path)
            visited = {each.resolve() for each in starts}  # A link may lead back.
            new = {each for each in self._named_folders if each.resolve() not in visited}
            starts |= new

    def _add_contents(self, folder: Path, above: tuple[Path, ...] = ()) -> None:
        if (real := folder.resolve()) in above or self._folder.resolve().is_relative_to(real):
            return  # A link that leads back.
        for path in _listing(folder):
            if self._add_unless_private(path):
                self._add_contents(path, (*above, real))

    def _add_unless_private(self, path: Path) -> bool:
        if not (root := self._root_of(path)) or not os.path.exists(path):
            return False
        rules = self._rules[root]
        # Of the folders above it, a pattern may have led through any that is not added already.
        steps = [k for k in (path, *path.parents) if root in k.parents and str(k) not in self.found]
        if any(map(rules.is_private, steps)) and not rules.lists(path):
            if not rules.bars(path):
                self._withheld.add(path)
            return False
        return self._add(path)

    def _add(self, path: Path) -> bool:
        """Returns whether it goes."""
        if str(path) in self.found:
            return True
        root = self._root_of(path)
        if not (root and self.is_complete and _is_sendable(path)) or self._rules[root].bars(path):
            return False
        if path.parent != root:
            self.found |= {str(k): k.stat() for k in reversed(path.parents) if root in k.parents}
        self.found[str(path)] = status = path.stat()
        entry = root / path.relative_to(root).parts[0]
        self._entries[entry] += status.st_size * stat.S_ISREG(status.st_mode)
        self.roots.add(str(root))
        return True

    def _root_of(self, path: Path) -> Path | None:
        """The folder whose rules hold for it: the current one, or else the nearest."""
        if self._folder in path.parents:
            return self._folder
        return next((each for each in path.parents if each in self._rules), None)

    def _paths(self, names: Iterable[str], starts: Collection[Path]) -> Iterator[Path]:
        """The user's files and folders of these names."""
        for name in names:
            for start in starts:
                if os.path.exists(joined := os.path.join(start, name)) and self._root_of(
                    path := Path(os.path.normpath(joined))
                ):
                    yield path

    def _matches(self, patterns: Iterable[str], starts: Collection[Path]) -> Iterator[Path]:
        for pattern in patterns:
            if pattern.isprintable() and (pattern[0] != "/" or self._root_of(Path(pattern))):
                for start in starts:
                    names = glob.iglob(pattern, root_dir=start, recursive=True)
                    yield from self._paths(names, [start])

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self._folder)


def is_own_folder(folder: str) -> bool:
    """Whether it is neither part of Python nor a place where libraries are installed."""
    pythons = (os.path.dirname(os.__file__), os.path.dirname(sys.executable))
    installed = not is_users("", folder) or glob.glob("*.dist-info", root_dir=folder)
    return not (installed or any(map(Path(folder).is_relative_to, pythons)))


def _is_sendable(path: Path) -> bool:
    """Not a pipe or a broken link, nor what the oracle could not read here either."""
    return (os.path.isfile(path) or os.path.isdir(path)) and os.access(path, os.R_OK)


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []  # The oracle could not list it here either.
