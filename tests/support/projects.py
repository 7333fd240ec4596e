"""A user's folders, and what would be sent from them."""

import os
from pathlib import Path

from leadline.actors.belongings import Belongings
from leadline.actors.mentions import Mentions


def write(folder, files):
    folder = Path(folder).absolute()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def belongings_of(folder, code, *other_folders):
    mentions = Mentions()
    mentions.add_imports_of(compile(code, "<cell>", "exec"), None)
    return Belongings(mentions, list(map(os.fspath, (folder, *other_folders))))
