"""The programs and files that an oracle names but does not carry, and digests of their contents."""

import hashlib
import itertools
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from leadline.problem.programs.files import contents

CONTENTS = "the contents of "
# After a space, a quote, "=", ":" or an option such as -I; or in quotes, with spaces in it.
ABSOLUTE_PATH = re.compile(r"""(?<![\w./})$*])(?:-\w)?(~?/[^\s"'<>|;,:()=&`]+)|["'](/[^"'\n]+)""")
WORD = re.compile(r"(?<![\w./$-])[A-Za-z][\w.+-]*")
SHELL_SCRIPT = re.compile(rb"#!.*sh\b")
# They decide no result, and change with the system's updates, or by themselves.
SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/", "/run/", "/etc/", "/var/log/")
UTILITIES = re.compile(
    r"(ba|da)?sh|[gm]?awk|basename|cat|cp|cut|date|dirname|echo|env|false|file|find|e?grep|head|"
    r"kill|ln|ls|mkdir|mv|nice|nohup|printf|pwd|rm|sed|sleep|sort|tail|tee|test|time(out)?|touch|"
    r"tr|true|wc|xargs"
)
# Read within a fraction of a second. Of more, the size and the time of the last change stand in.
MAX_HASHED_BYTES = 128 * 2**20
# A longer file is data, with no paths worth the search.
MAX_SCRIPT_BYTES = 2**20
# A larger folder is an installation or an archive, not a case.
MAX_FOLDER_ENTRIES = 500


def named_by(
    lines: Iterable[str],
    texts: Iterable[str],
    files: Mapping[str, bytes],
    search_path: str | None,
    home: Path,
) -> dict[str, Path]:
    """What a command refers to, also through shell scripts, by the name under which it is reported.

    Args:
        lines: Its arguments, in which any word may be a program.
        texts: Its templates and the like, which may have absolute paths.
        files: Its support files.
        home: The campaign's own folder.
    """
    small = {k: each for k, each in files.items() if len(each) <= MAX_SCRIPT_BYTES}
    texts = [*texts, *(os.fsdecode(each) for each in small.values() if b"\0" not in each)]
    scripts = [*lines, *(each for each in texts if SHELL_SCRIPT.match(os.fsencode(each[:99])))]
    scripts += [os.fsdecode(each) for name, each in small.items() if name.endswith(".sh")]
    named: dict[str, Path] = {}
    while scripts or texts:
        found = {k: v for each in scripts for k, v in _programs_in(each, search_path).items()}
        for path in {path for text in scripts + texts for path in _paths_in(text)}:
            if os.path.isfile(path) or _is_case_folder(path, home):
                found[CONTENTS + path] = Path(path)
        new = [path for name, path in found.items() if name not in named]
        named |= found
        scripts, texts = list(filter(None, map(_shell_script, new))), []
    return named


def named_file(text: str) -> dict[str, Path]:
    """The file that a text of a Python oracle names, unless it is the script with the budget."""
    is_file = re.search(r"/|\.\w", text) and os.path.isfile(text)
    if not is_file or text.startswith(SYSTEM_FOLDERS):
        return {}
    script = getattr(sys.modules["__main__"], "__file__", None) or ""
    return {} if Path(text).resolve() == Path(script).resolve() else {CONTENTS + text: Path(text)}


def files_at(path: Path) -> list[Path]:
    """The file, or those in the folder."""
    return list(filter(os.path.isfile, contents(path) if os.path.isdir(path) else [path]))


def content_digest(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        files = {file: file.stat() for file in files_at(path)}
        is_small = sum(each.st_size for each in files.values()) <= MAX_HASHED_BYTES
        for file, status in files.items():
            digest.update(os.fsencode(f"{file.relative_to(path)} {status.st_size} "))
            digest.update(file.read_bytes() if is_small else b"%d" % status.st_mtime_ns)
    except OSError:
        return "unreadable"
    return digest.hexdigest()[:16]


def _programs_in(script: str, search_path: str | None) -> dict[str, Path]:
    words = set(WORD.findall(re.sub(r"(?m)(^|\s)#.*", "", script)))
    found = {k: shutil.which(k, path=search_path) for k in words if not UTILITIES.fullmatch(k)}
    return {f"the program {word}": Path(path) for word, path in found.items() if path}


def _paths_in(text: str) -> list[str]:
    """The whole text may be one path, as an argument is."""
    found = [text, *(bare or quoted for bare, quoted in ABSOLUTE_PATH.findall(text))]
    paths = (os.path.expanduser(each) for each in found if each.startswith(("/", "~/")))
    return [
        path
        for path in paths
        if not path.startswith(SYSTEM_FOLDERS)
        and not ("/bin/" in path and UTILITIES.fullmatch(os.path.basename(path)))
    ]


def _is_case_folder(path: str, home: Path) -> bool:
    """Not one that holds the campaign's own file, or everybody's temporary ones."""
    if not os.path.isdir(path) or path.count("/") < 2:
        return False
    busy = (home, Path.cwd(), Path(tempfile.gettempdir()))
    if any(each.resolve().is_relative_to(os.path.realpath(path)) for each in busy):
        return False
    return not any(itertools.islice(contents(Path(path)), MAX_FOLDER_ENTRIES, None))


def _shell_script(path: Path) -> str:
    """Its text, if it is one. Many a solver's command only sets things up for the real binary."""
    if not (
        path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= MAX_SCRIPT_BYTES
    ):
        return ""
    content = path.read_bytes()
    return os.fsdecode(content) if SHELL_SCRIPT.match(content) else ""
