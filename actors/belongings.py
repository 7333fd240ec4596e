"""Which of the user's files go to machines that do not have them.

`python -m leadline.actors.belongings FOLDER` copies those of the current folder into another.
"""

import fnmatch
import os
import re
import shutil
import stat
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from ray._private.thirdparty.pathspec import PathSpec

from leadline.problem.errors import InputError
from leadline.problem.job_folders import JOURNAL_NAME, LOCK_NAME
from leadline.problem.programs.files import MAX_BYTES

MAX_FILES = 20_000
IGNORE_FILE = ".rayignore"
# The user's own lines come after these, so that "!.solverrc" brings one back.
IGNORED = """
    .* !/.rayignore __pycache__/ node_modules/ *.egg-info/ leadline-runs/ /leadline/ ray_bootstrap_*
    *.env *.pem *.p12 *.pfx *.ppk kubeconfig credentials credentials.json secrets/ secrets.json
    secrets.toml secrets.yaml secrets.yml
""".split()  # noqa: SIM905
# By these, a folder is known to be a Python environment or a campaign.
SIGNS_OF_OTHER_THINGS = ("pyvenv.cfg", "conda-meta", JOURNAL_NAME)
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY")


class Belongings:
    """Files and folders by absolute path. The search ends once there are too many.

    Args:
        whole: Folders that go with all that is in them. The home folder and /tmp never do.
        partly: Folders from which only those entries go that the code names.
        code: Text in which to look for names. Every Python file that goes is added to it.
    """

    def __init__(self, whole: Collection[str], partly: Collection[str], code: str) -> None:
        self.found: dict[str, os.stat_result] = {}
        self._entries: Counter[str] = Counter()  # The bytes beneath each entry of those folders.
        self._unread, waiting = [code], []
        for folder in dict.fromkeys([*whole, *partly]):
            ignored = _ignored_in(folder)
            for entry in _listing(folder):
                if folder in whole and not _holds_everything(folder):
                    self._add(entry, folder, ignored)
                else:
                    waiting.append((entry, folder, ignored))
        while self._unread and waiting:
            names, self._unread = _Names("\n".join(self._unread)), []
            for each in [each for each in waiting if os.path.basename(each[0]) in names]:
                waiting.remove(each)
                self._add(*each)

    @property
    def roots(self) -> set[str]:
        """The folders from which anything goes."""
        return set(map(os.path.dirname, self._entries))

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
            f"{IGNORE_FILE} beside it. Keep large data where every node can read it, and open it "
            "by its absolute path."
        )

    def contents(self) -> Iterator[tuple[str, bytes | None]]:
        """Each path with its bytes, or with None if it is a folder. Private keys are left out."""
        for path, status in self.found.items():
            if stat.S_ISDIR(status.st_mode):
                yield path, None
            elif (content := _read(path)) is not None and not PRIVATE_KEY.search(content[:4096]):
                yield path, content

    def _add(self, entry: str, folder: str, ignored: PathSpec) -> None:
        for path, status in _walk(entry, folder, ignored, ()):
            if not self.is_complete:
                return
            if path not in self.found:
                self.found[path] = status
                self._entries[entry] += status.st_size * stat.S_ISREG(status.st_mode)
                if path.endswith(".py"):
                    self._unread.append((_read(path) or b"").decode(errors="replace"))


class _Names:
    """The file names that some code mentions: as modules, as text, or by patterns such as *.csv."""

    def __init__(self, code: str) -> None:
        self._code = code = re.sub(r"(?m)^[ \t]*#.*", "", code)  # Or a #! line would bring ~/bin.
        imports = " ".join(re.findall(r"\b(?:import|from) +([\w., ]+)", code))
        # Not every word, or `result.data` would bring a folder named data.
        self._words = {*re.findall(r"\w+", imports), *re.findall(r"""["'/](\w+)(?=["'/])""", code)}
        quoted = re.findall(r"""["']([\w.*{}-]{3,80})["'/]""", code)
        patterns = {re.sub(r"{.*?}", "*", each) for each in quoted}
        self._patterns = [each for each in patterns if "*" in each and re.search(r"\w\w", each)]

    def __contains__(self, name: str) -> bool:
        stem, _, suffix = name.partition(".")
        if name.isidentifier():
            return name in self._words
        if stem in self._words and (suffix == "py" or suffix.endswith("so")):
            return True
        return name in self._code or any(fnmatch.fnmatchcase(name, k) for k in self._patterns)


def _holds_everything(folder: str) -> bool:
    common = (Path.home(), Path(tempfile.gettempdir()))
    return any(each.resolve().is_relative_to(os.path.realpath(folder)) for each in common)


def _walk(
    path: str, folder: str, ignored: PathSpec, above: tuple[str, ...]
) -> Iterator[tuple[str, os.stat_result]]:
    try:
        status = os.stat(path)
    except OSError:
        return  # A broken link.
    name = os.path.relpath(path, folder)
    if stat.S_ISREG(status.st_mode) and not ignored.match_file(name):
        yield path, status
    elif stat.S_ISDIR(status.st_mode) and not ignored.match_file(f"{name}/"):
        real = os.path.realpath(path)
        leads_back = real in above or Path(folder).is_relative_to(real)
        if not (leads_back or any(os.path.exists(f"{path}/{k}") for k in SIGNS_OF_OTHER_THINGS)):
            yield path, status
            for child in _listing(path):
                yield from _walk(child, folder, ignored, (*above, real))


def _listing(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []  # The oracle could not list it here either.


def _read(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except OSError:
        return None


def _ignored_in(folder: str) -> PathSpec:
    file = os.path.join(folder, IGNORE_FILE)
    try:
        text = (_read(file) or b"").decode("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{file} is not text in UTF-8. Save it in that encoding.") from None
    lines = [line for line in map(str.strip, text.splitlines()) if line.strip("!/")]
    is_campaign = os.path.exists(os.path.join(folder, JOURNAL_NAME))  # As with path=".".
    results = [f"/{JOURNAL_NAME}", f"/{LOCK_NAME}", "/logs/"] if is_campaign else []
    try:
        return PathSpec.from_lines("gitwildmatch", [*IGNORED, *results, *lines])
    except re.error as error:
        raise InputError(f"Correct a pattern in {file}: {error.msg}.") from None


def _copy_to(target: str) -> None:
    here = os.getcwd()
    if _holds_everything(here):
        sys.exit(f"{here} holds more than a campaign. Put the campaign in a folder of its own.")
    belongings = Belongings([here], [], "")
    if excess := belongings.excess():
        sys.exit(excess)
    for path, content in belongings.contents():
        copy = Path(target, os.path.relpath(path, here))
        if content is None:
            copy.mkdir()
        else:
            shutil.copy2(path, copy)


if __name__ == "__main__":
    _copy_to(sys.argv[1])
