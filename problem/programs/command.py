"""An external program as the oracle."""

import contextlib
import dataclasses
import errno
import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from leadline.problem.errors import InputError, OracleError, flag, mistakes_in, whole_number
from leadline.problem.evaluation import Evaluation
from leadline.problem.formats import Format
from leadline.problem.inputs import MAX_CHOICES, Real
from leadline.problem.programs.command_line import CommandLine
from leadline.problem.programs.endings import failure_of
from leadline.problem.programs.files import (
    Deck,
    PathName,
    Sources,
    inner_name,
    is_inner,
    write_file,
)
from leadline.problem.programs.logs import (
    COMMAND_LOG,
    OUTPUTS_LOG,
    Attempt,
    abridged,
    kept_files,
)
from leadline.problem.programs.named_files import named_by
from leadline.problem.programs.outputs import STREAMS, Outputs, evaluation_of
from leadline.problem.programs.placeholders import (
    filled,
    formats_in,
    inputs_used,
    plain,
    refuse_changed_values,
    refuse_coarse_formats,
)
from leadline.problem.programs.processes import Family
from leadline.problem.programs.scratch import DiskFullError, DiskWatch, full_disk, is_full_disk
from leadline.problem.space import RESERVED_COLUMNS, Point, Space

TERMINATION_SECONDS = 2
QUOTED_CHARACTERS = 2_000
SCRIPT_SUFFIXES = (".py", ".sh", ".jl", ".R", ".pl", ".m")


class Command:
    """Runs a program in a fresh folder for each point, and reads the outputs.

    `{{name}}` stands for an input in the arguments, the templates and the values of `env`.

    Args:
        command: The program and its arguments.
        templates: Files to fill in: a dict from the name in the run's folder to the path, or paths.
        files: Files and folders to copy, in the same forms.
        inputs: A file to which all inputs are written as JSON, or "stdin".
        outputs: For each name, a regular expression with the number as its group, or a dict with
            a `file`; a `pattern`, a table's `column` or a JSON `key`; and what to `take` of the
            values, such as "max". Or else a JSON file, or "stdout".
        stdin: A template or file that is the program's standard input.
        env: Further environment variables.
        shell: Whether `command` is a line for /bin/sh.
        exit_codes: Those after which the outputs are read.
        keep: Patterns for further files to keep with the logs, such as "*.vtk".
        folder: Where the paths of templates and files start. By default the current folder.
    """

    def __init__(
        self,
        command: str | Sequence[PathName],
        *,
        templates: Sources = (),
        files: Sources = (),
        inputs: str | None = None,
        outputs: Mapping[str, Any] | str = "stdout",
        stdin: str | None = None,
        env: Mapping[str, Any] | None = None,
        shell: bool = False,
        exit_codes: int | Sequence[int] = 0,
        keep: str | Sequence[str] = (),
        folder: PathName = ".",
    ) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise InputError(f"folder must be a path, not {folder!r}. Give one, or leave it out.")
        self._folder = Path(folder).expanduser().absolute()
        self._line, self._outputs = CommandLine(command, flag("shell", shell)), Outputs(outputs)
        self._deck = Deck(templates, files, self._folder, self._outputs.files - set(STREAMS))
        self._inputs = None if inputs is None else inner_name("inputs", inputs)
        self._stdin = None if stdin is None else inner_name("stdin", stdin)
        if inputs == "stdin" and stdin is None:
            self._inputs = self._stdin = "inputs.json"
        if self._stdin and self._stdin != self._inputs and self._stdin not in self._deck:
            raise InputError(f"stdin is {stdin!r}, which is not among the templates and files.")
        if self._inputs in {*self._outputs.files, *self._deck.templates}:
            raise InputError(f"inputs is {inputs}, a template or an output's file. Rename one.")
        if not isinstance(env, Mapping | None) or any("=" in str(name) for name in env or ()):
            raise InputError(f"env must be a table of names and values, not {env!r}.")
        self._env = {str(name): str(value) for name, value in (env or {}).items()}
        self._exit_codes = [whole_number("exit_codes", k, 0, 255) for k in _listed(exit_codes)]
        if not self._exit_codes:
            raise InputError("exit_codes is empty, so no output would ever be read. Add 0.")
        self._keep = [inner_name("keep", each) for each in _listed(keep)]
        if any("**" in part != "**" for each in self._keep for part in each.split("/")):
            raise InputError("In keep, ** stands for whole folders, as in '**/*.vtk'.")
        for word in self._line.tokens:
            self._deck.refuse_unfilled(word)
        self._find_program()
        self.__name__ = Path(self._line.program).name

    def __repr__(self) -> str:
        return f"Command({self._line.words!r})"

    def __call__(self, /, **point: Any) -> dict[str, float]:
        """Run once, here and now, and return the outputs that could be read."""
        self.check(point)
        evaluation = self.attempt(point).evaluation
        if evaluation.cause == "outage":
            raise DiskFullError(evaluation.failure)
        if evaluation.cause not in (None, "no-value"):
            raise OracleError(evaluation.failure)
        return dict.fromkeys((*self.outputs, *evaluation.missing), math.nan) | evaluation.outputs

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs' names, unless a JSON document decides them."""
        return tuple(self._outputs.sources)

    def parts(self) -> dict[str, object]:
        """All that decides the results, by the name under which a change is reported."""
        line = [self._line.words, self._line.shell, self._inputs, self._stdin, self._env]
        sources = {name: each.identity for name, each in sorted(self._outputs.sources.items())}
        return {
            "the command": line,
            "its outputs": [self._outputs.document, sources],
            **{f"template {name}": file.content for name, file in self._deck.templates.items()},
            **{f"file {name}": file.content for name, file in self._deck.files.items()},
        }

    def surroundings(self, options: Collection[str]) -> dict[str, object]:
        """What else decides them: the exit codes, and the programs and files that stay in place.

        Args:
            options: Those of the choices, which may be paths.
        """
        files = {name: file.content for name, file in self._deck.files.items()}
        texts = [*self._texts().values(), *options]
        lines = [*self._line.words, *options]
        named = named_by(lines, texts, files, self._env.get("PATH"), self._folder)
        return {"exit_codes": sorted(set(self._exit_codes)), **named}

    def formats(self, names: Collection[str]) -> dict[str, list[Format]]:
        """Those in which the program gets each input."""
        text = "\n".join(self._texts().values())
        in_json = [Format()] if self._inputs else []
        return {name: formats_in(text, name) + in_json for name in names}

    def check(self, names: Collection[str]) -> None:
        """Refuse placeholders that name no input, and inputs that the program would not get."""
        used: set[str] = set()
        for place, text in self._texts().items():
            with mistakes_in(place):
                used |= inputs_used(text, names)
        if not self._inputs and (unused := [name for name in names if name not in used]):
            raise InputError(
                f"The program never gets the input {unused[0]!r}. Write {{{{{unused[0]}}}}} in an "
                "argument or a template, or set inputs to the name of a JSON file."
            )
        for name in self.outputs:
            if not isinstance(name, str) or name in names or name in RESERVED_COLUMNS:
                raise InputError(f"Output {name!r} clashes with another column. Rename it.")

    def check_formats(self, *points: Point) -> None:
        """Refuse a placeholder whose format does not suit its input, at points spread over all."""
        self._fill_in(points)
        for name, formats in self.formats(points[0]).items():
            refuse_coarse_formats(name, formats, {point[name] for point in points})

    def check_extremes(self, space: Space) -> None:
        """Refuse one that does not suit a bound, or an option of a choice."""
        points = space.decode(np.tile(np.linspace(0, 1, MAX_CHOICES + 1)[:, None], len(space)))
        self._fill_in(points)
        for name, formats in self.formats(space.names).items():
            if not isinstance(space.inputs[name], Real):
                refuse_changed_values(name, formats, {point[name] for point in points})

    def check_installed(self) -> None:
        """Refuse a program that this machine does not have."""
        program = self._line.program
        if self._line.shell or "{{" in program or os.path.normpath(program) in self._deck:
            return
        if not shutil.which(program, path=self._env.get("PATH")):
            raise OracleError(
                f"There is no program {program!r} to run on {os.uname().nodename}. "
                "Install it, put it on the PATH, or give its path."
            )

    def attempt(self, point: Point, timeout: float | None = None) -> Attempt:
        """Run once. A failure is returned, not raised."""
        started_at, start = time.time(), time.perf_counter()
        point = {name: plain(value) for name, value in point.items()}
        try:
            with tempfile.TemporaryDirectory(prefix="leadline-", ignore_cleanup_errors=True) as top:
                attempt = self._attempt_in(Path(top), point, timeout)
        except (OSError, ValueError) as error:
            failure = f"Could not run {self.__name__}: {error}"
            if getattr(error, "errno", None) == errno.ENOEXEC:
                failure += ". A script needs a first line such as #!/bin/sh."
            raised = Evaluation(point, cause="raised", failure=failure)
            attempt = Attempt(full_disk(point, str(error)) if is_full_disk(error) else raised)
        seconds = time.perf_counter() - start
        timed = dataclasses.replace(attempt.evaluation, started_at=started_at, seconds=seconds)
        return Attempt(timed, attempt.logs)

    def _attempt_in(self, top: Path, point: Point, timeout: float | None) -> Attempt:
        folder, arguments = top / "run", self._line.arguments(point)
        folder.mkdir()
        self._deck.write(folder, point)
        if self._inputs:
            write_file(folder / self._inputs, json.dumps(point).encode() + b"\n")
        with DiskWatch(top) as disk:
            code = self._run(arguments, top, point, timeout)
        logged = [*self._deck.templates, self._inputs, *self._outputs.files]
        paths = {name: folder / name for name in logged if name}
        paths |= {name: top / name for name in STREAMS}
        logs = {
            f"{name}.log" if name in STREAMS else name: abridged(path)
            for name, path in paths.items()
            if path.is_file()
        }
        stdout, stderr = (logs[f"{name}.log"].decode(errors="replace") for name in STREAMS)
        who = "The shell" if self._line.shell else self.__name__
        failed = failure_of(point, who, code, self._exit_codes, timeout, stdout, stderr)
        readouts = {} if failed else self._outputs.read(paths, point)
        evaluation = failed or evaluation_of(point, readouts)
        # Beside a result, the words could be a harmless warning about something else.
        complaints = "" if evaluation.outputs else stdout + stderr
        if sign := disk.sign_of_filling([paths[k] for k in self._outputs.files], complaints):
            evaluation, readouts = full_disk(point, sign), {}
        elif not evaluation.outputs:
            quoted = (stderr.strip() or stdout.strip())[-QUOTED_CHARACTERS:]
            failure = f"{quoted}\n{evaluation.failure}{self._advice(folder, quoted)}".lstrip()
            evaluation = dataclasses.replace(evaluation, failure=failure)
        lines = "".join(f"{each.describe(name)}\n" for name, each in readouts.items())
        logs[COMMAND_LOG] = os.fsencode(f"{shlex.join(arguments)}\n")
        logs[OUTPUTS_LOG] = lines.encode(errors="replace")
        return Attempt(evaluation, {**logs, **kept_files(folder, self._keep)})

    def _run(
        self, arguments: list[str], top: Path, point: Point, timeout: float | None
    ) -> int | None:
        """The exit code, or None after a timeout."""
        with (
            open(top / "run" / self._stdin if self._stdin else os.devnull, "rb") as stdin,
            open(top / "stdout", "wb") as stdout,
            open(top / "stderr", "wb") as stderr,
            Family(str(top)) as family,
        ):
            own = {name: filled(value, point) for name, value in self._env.items()}
            process = subprocess.Popen(
                arguments,
                cwd=top / "run",
                env=os.environ | own | family.mark | {"PWD": str(top / "run")},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
            try:
                family.led_by(process.pid)
                return process.wait(timeout)
            except subprocess.TimeoutExpired:
                return None
            finally:
                if process.returncode is None:
                    family.end(TERMINATION_SECONDS)
                    process.poll()
                # Only the group: a daemon that the program left may be serving other runs.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _advice(self, folder: Path, said: str) -> str:
        """On a file that stayed behind, although the command or the last complaint names it."""
        named = re.findall(r"[\w./-]*\w", said.rpartition("\n")[2])
        for word in [*self._line.tokens, *named, *(f"{module}.py" for module in named)]:
            if self._is_beside(word) and not os.path.exists(folder / word):
                return f" If the program needs {word}, list it under files."
        return ""

    def _fill_in(self, points: Sequence[Point]) -> None:
        texts = self._texts()
        for point in points:
            with mistakes_in("The command"):
                self._line.arguments(point)
            for place, text in texts.items():
                with mistakes_in(place):
                    filled(text, point)

    def _texts(self) -> dict[str, str]:
        templates = {f"Template {name}": file.text for name, file in self._deck.templates.items()}
        return {"The command": "\n".join([*self._line.words, *self._env.values()])} | templates

    def _find_program(self) -> None:
        """A program beside the campaign goes with the files, as the run's folder is elsewhere.

        So do a script, and a program that a launcher starts. Any other argument could name the
        result of an earlier run. A link stays: a virtual environment's Python works only in place.
        """
        program, *arguments = self._line.tokens
        operands = [word for word in arguments if not word.startswith("-")]
        needed = [word for word in operands[:1] if word.endswith(SCRIPT_SUFFIXES)]
        needed += [k for k in operands if k.startswith("./") and shutil.which(self._folder / k)]
        stays = not self._line.shell and os.path.islink(self._folder / program)
        for word in [program, *needed] if "/" in program and not stays else needed:
            if self._is_beside(word) and os.path.normpath(word) not in self._deck:
                self._deck.add_files(word)
        for script in [program, *(word for word in needed if word.endswith(".sh"))]:
            self._deck.refuse_crlf(script)
        self._deck.make_executable(name := os.path.normpath(program))
        if self._line.shell or "{{" in program or os.path.isabs(program):
            return
        if name in self._deck:
            self._line.words[0] = f"./{name}"
        elif "/" in program:
            self._line.words[0] = os.path.normpath(self._folder / os.path.expanduser(program))

    def _is_beside(self, word: str) -> bool:
        return is_inner(word) and os.path.isfile(self._folder / word)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | range) else [value]
