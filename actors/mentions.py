"""The modules that some code imports, and the texts in it that may be the names of files."""

import dis
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType

from leadline.problem.user_modules import UserModules

MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
MAX_PATH_LENGTH = 4096
PLACEHOLDER = re.compile(r"{[^{}]*}|%[-+ 0#\d.]*[sdifeg]")


class Mentions(UserModules):
    """Collects them from pieces of code, and from the user's modules that those import.

    Attributes:
        imported: Dotted names, also of what is no module of the user's.
        texts: Constants as they stand.
        forms: Texts that are put together when the code runs, with * for what is not known.
        sources: The files that the code comes from.
    """

    def __init__(self) -> None:
        super().__init__()
        self.imported: set[str] = set()
        self.texts: set[str] = set()
        self.forms: set[str] = set()
        self.sources: set[str] = set()

    def add(self, dotted: str) -> None:
        self.imported.add(dotted)
        super().add(dotted)

    def add_imports_of(self, code: CodeType, package: str | None) -> None:
        self.sources.add(code.co_filename)
        self._read(code)
        super().add_imports_of(code, package)

    def add_script(self, path: str) -> None:
        """One in Python, or else a shell's script or a makefile, which is read as command lines."""
        self.sources.add(path)
        try:
            source = Path(path).read_bytes()
            if not (path.endswith(".py") or re.match(rb"#!.*python", source)):
                commands = re.sub(r"(?m)(^|\s)#.*", "", source.decode(errors="replace"))
                # "$HERE/solve" starts from the script's folder, as any name may.
                commands = re.sub(r"\$(\w+|{.*?}|\(.*?\))\"?/", "", commands)
                self.add_texts(f" {line}" for line in commands.splitlines())
                return
            code = compile(source, path, "exec", optimize=2)
        except (OSError, SyntaxError, ValueError):
            return  # Whoever runs it will say so.
        # Python looks for a script's modules beside it.
        self._added_folders.append(os.path.dirname(path))
        self.add_imports_of(code, None)

    def add_settings(self, path: str) -> None:
        """A TOML file, whose texts may name code as "file.py:name" or "module:name"."""
        try:
            settings = tomllib.loads(Path(path).read_text("utf-8-sig"))
        except (OSError, ValueError):
            return
        self.sources.add(path)
        self._added_folders.append(os.path.dirname(path))
        self.add_texts(_leaves(settings))
        for text in list(self.texts):
            if function := re.fullmatch(r"(.+\.py) *:+ *\w+|([\w.-]+) *:+ *\w+", text.strip()):
                if function[1]:
                    self.texts.add(function[1])
                else:
                    self.add(function[2])

    def add_texts(self, values: Iterable[object]) -> None:
        for value in values:
            if isinstance(value, tuple | frozenset):
                self.add_texts(value)
            elif isinstance(value, str | Path) and len(text := str(value)) < MAX_PATH_LENGTH:
                self.texts.add(text)
                if PLACEHOLDER.search(text):
                    self.forms.add(PLACEHOLDER.sub("*", text))

    def _read(self, code: CodeType) -> None:
        steps = list(dis.get_instructions(code))
        # Not all its constants, among which are its docstring and the names of keywords.
        self.add_texts(
            step.argval
            for step, following in zip(steps, [*steps[1:], steps[-1]], strict=True)
            if step.opname.endswith("_CONST") and not _takes_names(following)
        )
        self.forms.update(_joined_texts(steps))
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self._read(inner)


def is_script(path: str) -> bool:
    if path.endswith((".py", ".sh")) or os.path.basename(path) in MAKEFILES:
        return True
    try:
        with open(path, "rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value


def _takes_names(step: dis.Instruction) -> bool:
    """Whether the constant before this step is a docstring, or names that are no data."""
    is_doc = step.opname == "STORE_NAME" and step.argval == "__doc__"
    return is_doc or step.opname in ("IMPORT_NAME", "CALL_KW", "BUILD_CONST_KEY_MAP")


def _joined_texts(steps: list[dis.Instruction]) -> Iterator[str]:
    """Those of f-strings and of +, by following the stack. A notebook may have no source."""
    stack: list[str] = []
    for step in steps:
        is_sum = step.opname == "BINARY_OP" and step.argrepr == "+"
        if is_sum or step.opname == "BUILD_STRING":
            count = 2 if is_sum else step.argval
            stack[-count:] = [re.sub(r"\*+", "*", "".join(stack[-count:]))]
            yield stack[-1]
        elif step.opname == "LOAD_CONST" and isinstance(step.argval, str):
            stack.append(step.argval)
        elif (growth := dis.stack_effect(step.opcode, step.arg)) > 0:
            stack += "*" * growth
        elif step.opname != "EXTENDED_ARG":
            stack[growth - 1 :] = ["*"]
