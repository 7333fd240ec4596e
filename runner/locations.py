"""What a path that the user gives names: a campaign, or a saved surrogate."""

from pathlib import Path

from leadline.problem.errors import InputError, as_path
from leadline.problem.job_folders import JOURNAL_NAME


def is_campaign_file(path: Path) -> bool:
    return ".toml" in map(str.lower, path.suffixes) and path.suffix != ".json" and not path.is_dir()


def is_saved_surrogate(path: Path) -> bool:
    """Whether it can be nothing else. Reading it tells if it is one."""
    is_file = path.is_file() or (path.suffix.lower() == ".json" and not path.exists())
    return is_file and path.name != JOURNAL_NAME and not is_campaign_file(path)


def folder_of(campaign: object) -> Path:
    """The absolute folder of a campaign that is named by that, its journal or its TOML file."""
    path = as_path(campaign, "a campaign's folder or its TOML file")
    if is_campaign_file(path):
        from leadline.config import campaign_folder

        return campaign_folder(path).absolute()
    if path.name == JOURNAL_NAME:
        return path.parent.absolute()
    if path.is_file():
        opener = " Model.load and leadline predict open a saved surrogate."
        raise InputError(
            f"{path} is not a campaign. Give a campaign's folder, or its .toml file."
            + opener * (path.suffix.lower() == ".json")
        )
    return path.absolute()
