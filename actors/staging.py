"""For deploy/: copying the files that a command needs from the current folder into another.

Usage: python -m leadline.actors.staging FOLDER COMMAND...
"""

import itertools
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from leadline.actors.belongings import Belongings
from leadline.actors.mentions import MAKEFILES, Mentions
from leadline.actors.privacy import RULES_FILE


def stage(target: Path, command: Sequence[str]) -> None:
    sys.path.insert(0, here := os.getcwd())
    belongings = Belongings(_mentions_of(command), [here])
    if excess := belongings.excess():
        sys.exit(excess)
    # The head needs the rules, for what it sends on to the workers.
    for path in map(Path, [*belongings.found, os.path.join(here, RULES_FILE)]):
        if path.is_relative_to(here) and path.exists():
            copy = target / path.relative_to(here)
            if path.is_dir():
                copy.mkdir()
            else:
                shutil.copy2(path, copy)
    if note := belongings.left_behind():
        print(note, file=sys.stderr)


def _mentions_of(command: Sequence[str]) -> Mentions:
    mentions = Mentions()
    words = [k for each in command for k in (each, each.partition("=")[2], *each.split())]
    modules = [name for flag, name in itertools.pairwise(command) if flag == "-m"]
    if not (modules or any(each.endswith((".py", ".toml")) for each in words)):
        # Such as `make` or a shell's script, which may start any campaign that is here.
        words += [str(each) for each in Path().iterdir() if _is_campaign(each)]
    mentions.add_texts([*words, *(MAKEFILES if "make" in words else ())])
    for name in modules:
        mentions.add(f"{name}.__main__")
    for file in (each for each in words if each.endswith(".toml")):
        mentions.add_settings(os.path.abspath(file))
    return mentions


def _is_campaign(path: Path) -> bool:
    signs = {".py": rb"(?m)^\s*(import|from) leadline", ".toml": rb"(?m)^\W*oracle\b"}
    sign = signs.get(path.suffix)
    return bool(sign and path.is_file() and re.search(sign, path.read_bytes()))


if __name__ == "__main__":
    stage(Path(sys.argv[1]), sys.argv[2:])
