"""A program and its arguments, which no shell sees unless it is asked for."""

import os
import re
import shlex
from collections.abc import Mapping
from numbers import Real
from typing import Any

from leadline.problem.errors import InputError
from leadline.problem.programs.placeholders import PLACEHOLDER, filled
from leadline.problem.programs.shell import shell_arguments

SHELL_OPERATOR = re.compile(r"\|\|?|&&|2>&1|(<|[2&]?>>?)([a-z/][\w./-]*)?", re.IGNORECASE)


class CommandLine:
    """A list of words, or text that is split as the shell would, or a line for the shell itself.

    Attributes:
        words: The arguments or, for the shell, its one line.
    """

    def __init__(self, command: object, shell: bool) -> None:
        self.shell = shell
        if isinstance(command, str):
            self.words = [command] if shell else _split(command)
        elif shell:
            raise InputError(f"With shell, the command is one line of text, not {command!r}.")
        elif isinstance(command, list | tuple) and all(
            isinstance(each, str | os.PathLike | Real) for each in command
        ):
            self.words = list(map(str, command))
        else:
            raise InputError(
                f"The command must be a list such as ['solver', 'case.in'], not {command!r}."
            )
        if not self.words or not self.words[0].strip():
            raise InputError("The command is empty. Give the program and its arguments.")
        if not shell and re.search(r"\s(-\w|\{\{)", self.program):
            raise InputError(
                f"{self.program!r} would be taken as the program's name. Give each argument as an "
                "item of the list, or the whole command as one text."
            )
        if not shell and (operator := next(filter(SHELL_OPERATOR.fullmatch, self.words), None)):
            raise InputError(
                f"The command has {operator!r}, but no shell runs it. Set shell to true and "
                "give one line of text; or use stdin, and read the outputs from stdout."
            )

    @property
    def tokens(self) -> list[str]:
        """The arguments, or roughly those of a shell's line."""
        return self.words[0].split() if self.shell else self.words

    @property
    def program(self) -> str:
        return self.tokens[0]

    def arguments(self, point: Mapping[str, Any]) -> list[str]:
        if self.shell:
            return shell_arguments(self.words[0], point)
        return [filled(word, point) for word in self.words]


def _split(line: str) -> list[str]:
    # Spaces within a placeholder divide nothing.
    protected = PLACEHOLDER.sub(lambda match: match[0].replace(" ", "\0"), line)
    try:
        return [word.replace("\0", " ") for word in shlex.split(protected)]
    except ValueError as error:
        raise InputError(f"The command {line!r} cannot be split into words: {error}.") from None
