"""Which files stay on the user's machine, although the code may seem to name them."""

import itertools
import os
import re
import stat
from pathlib import Path

from ray._private.thirdparty.pathspec import PathSpec

from leadline.problem.errors import InputError
from leadline.problem.job_folders import JOURNAL_NAME, LOCK_NAME

RULES_FILE = ".rayignore"
HOW_TO_NAME = (
    "To send a file or a folder, name it in a file .rayignore in the current folder, with a line "
    "such as: !{}"
)
# Names that stay, wherever they are, unless .rayignore lists them.
BARRED = """
    .* __pycache__/ node_modules/ *.egg-info/ leadline-runs/ ray_bootstrap_*
    *.env *.pem *.p12 *.pfx *.ppk kubeconfig credentials credentials.json secrets/ secrets.json
    secrets.toml secrets.yaml secrets.yml
""".split()  # noqa: SIM905
# By these, a folder is known to be a Python environment or a campaign.
SIGNS_OF_OTHER_THINGS = ("pyvenv.cfg", "conda-meta", JOURNAL_NAME)
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY")
SECRET_NAME = re.compile(r"secret|token|passw|credential|api.?key|service.?account", re.IGNORECASE)


class Rules:
    """Those for what is beneath one folder.

    Attributes:
        listed: The patterns that its .rayignore names with a "!".
    """

    def __init__(self, folder: Path) -> None:
        self._folder, file = folder, folder / RULES_FILE
        try:
            lines = _lines_of(file, errors="strict")
        except UnicodeError:
            raise InputError(f"{file} is not text in UTF-8. Save it in that encoding.") from None
        is_campaign = (folder / JOURNAL_NAME).exists()  # As with path=".".
        results = [f"/{JOURNAL_NAME}", f"/{LOCK_NAME}", "/logs/"] if is_campaign else []
        self.listed = [line[1:] for line in lines if line.startswith("!")]
        self._excluded = _spec(["/leadline/", *results, *lines], file)
        self._listed, self._barred = _spec(self.listed, file), _spec(BARRED, file)
        self._git_rules: dict[Path, PathSpec] = {}

    def lists(self, path: Path) -> bool:
        """Whether the user has named it, and not just its folder."""
        return _singles_out(self._listed, path, self._folder)

    def bars(self, path: Path) -> bool:
        """Whether it stays even if the code names it in full."""
        if _matches(self._excluded, path, self._folder):
            return True
        steps = (each for each in (path, *path.parents) if self._folder in each.parents)
        return any(map(self._bars_entry, itertools.takewhile(lambda k: not self.lists(k), steps)))

    def is_private(self, path: Path) -> bool:
        """Whether it needs naming in full, and does not go with its folder or by a pattern."""
        leads_out = path.is_symlink() and self._folder.resolve() not in path.resolve().parents
        is_for_owner = not path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
        # Data in a folder that git ignores is usual, and that folder has been named.
        is_ignored = any(_singles_out(self._git_rules_of(k), path, k) for k in path.parents)
        return leads_out or is_for_owner or is_ignored or bool(SECRET_NAME.search(path.name))

    def _bars_entry(self, path: Path) -> bool:
        # A link to ~/.aws is as hidden as that is.
        target = Path(os.path.realpath(path)).parts if path.is_symlink() else ()
        return (
            _matches(self._barred, path, path.parent)
            or any(map(self._barred.match_file, set(target) - set(self._folder.resolve().parts)))
            or any(os.path.exists(path / sign) for sign in SIGNS_OF_OTHER_THINGS)
            or _is_private_key(path)
        )

    def _git_rules_of(self, folder: Path) -> PathSpec:
        if folder not in self._git_rules:
            files = (folder / ".git/info/exclude", folder / ".gitignore")
            lines = [line for file in files for line in _lines_of(file, errors="replace")]
            self._git_rules[folder] = _spec(lines, files[-1])
        return self._git_rules[folder]


def _is_private_key(path: Path) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return bool(PRIVATE_KEY.search(file.read(4096)))


def _singles_out(spec: PathSpec, path: Path, folder: Path) -> bool:
    """Whether it matches, and not because its parent does."""
    inherits = path.parent != folder and _matches(spec, path.parent, folder)
    return _matches(spec, path, folder) and not inherits


def _lines_of(file: Path, errors: str) -> list[str]:
    try:
        text = file.read_text("utf-8-sig", errors)
    except OSError:
        return []
    return [line for line in map(str.strip, text.splitlines()) if line.strip("!/")]


def _spec(lines: list[str], file: Path) -> PathSpec:
    try:
        return PathSpec.from_lines("gitwildmatch", lines)
    except (re.error, ValueError) as error:
        raise InputError(f"Correct a pattern in {file}: {error}.") from None


def _matches(spec: PathSpec, path: Path, folder: Path) -> bool:
    return bool(spec.match_file(f"{path.relative_to(folder)}{'/' if os.path.isdir(path) else ''}"))
