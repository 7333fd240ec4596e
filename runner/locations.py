"""What a path that the user gives names: a campaign, or a saved surrogate."""

import os
from pathlib import Path

from leadline.problem.errors import InputError, as_path
from leadline.problem.job_folders import JOURNAL_NAME


def is_campaign_file(path: Path) -> bool:
    is_toml = ".toml" in map(str.lower, path.suffixes) and path.suffix != ".json"
    return is_toml and not os.path.isdir(path)


def is_saved_surrogate(path: Path) -> bool:
    """Whether it can be nothing else. Reading it tells if it is one."""
    is_file = os.path.isfile(path) or (path.suffix.lower() == ".json" and not os.path.exists(path))
    return is_file and path.name != JOURNAL_NAME and not is_campaign_file(path)


def folder_of(campaign: object) -> Path:
    """The absolute folder of a campaign that is named by that, its journal or its TOML file."""
    if campaign is None:
        raise InputError(
            "path must name a campaign's folder or its TOML file, not None. A Campaign has its "
            "path once it has run. A Learner has one only if it was given path=; else use result()."
        )
    path = as_path(campaign, "a campaign's folder or its TOML file")
    if is_campaign_file(path):
        from leadline.config import campaign_folder

        return campaign_folder(path).absolute()
    if path.name == JOURNAL_NAME:
        return path.parent.absolute()
    if os.path.isfile(path):
        opener = " Model.load and leadline predict open a saved surrogate."
        raise InputError(
            f"{path} is not a campaign. Give a campaign's folder, or its .toml file."
            + opener * (path.suffix.lower() == ".json")
        )
    return path.absolute()
