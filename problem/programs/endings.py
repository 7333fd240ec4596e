"""How a program ended, also where a shell or a launcher stands between it and Leadline."""

import re
import signal
from collections.abc import Collection

from leadline.problem.evaluation import Evaluation
from leadline.problem.space import Point

# A shell or a launcher exits with this plus the number of the signal that ended its program.
SIGNAL_OFFSET = 128
# Real-time signals end no solver. Such codes are a program's own, as Intel Fortran's 174 is.
LAST_SIGNAL = 31
FATAL = {
    "Killed": signal.SIGKILL,
    "Segmentation fault": signal.SIGSEGV,
    "Aborted": signal.SIGABRT,
    "Bus error": signal.SIGBUS,
    "Floating point exception": signal.SIGFPE,
    "Illegal instruction": signal.SIGILL,
}
# The words of dash or bash, which go on after it, as in `solver | tee log`.
SHELL_REPORT = re.compile(
    rf"^(?:({'|'.join(FATAL)})(?: \(core dumped\))?$|\S+: line \d+: +\d+ ({'|'.join(FATAL)}) )",
    re.M,
)
# Those of MPICH, Intel MPI and Open MPI, whose exit codes do not all say so.
LAUNCHER_REPORT = re.compile(
    r"(?:EXIT STRING: .{0,40}\(signal|KILLED BY SIGNAL:|exited on\s+signal) (\d{1,2})\b"
)


def failure_of(
    point: Point,
    who: str,
    code: int | None,
    accepted: Collection[int],
    timeout: float | None,
    stdout: str,
    stderr: str,
) -> Evaluation | None:
    """None if the outputs are to be read. The code is None after a timeout."""
    if code is None:
        failure = f"{who} gave no result within the timeout of {timeout:g} s."
        return Evaluation(point, cause="timeout", failure=failure)
    if code < 0:
        return Evaluation(point, cause="crashed", failure=f"{who} was ended by {_named(-code)}.")
    reported = [FATAL[dash or bash] for dash, bash in SHELL_REPORT.findall(stderr)]
    numbers: list[int] = [each for each in reported if SIGNAL_OFFSET + each not in accepted]
    if code not in accepted:
        numbers += [code - SIGNAL_OFFSET, *map(int, LAUNCHER_REPORT.findall(stdout + stderr))]
        # A Python wrapper that exits with its program's return code, which is negative.
        numbers += [each for each in (signal.SIGKILL, signal.SIGSEGV) if code == 256 - each]
    failure = f"{who} exited with code {code}"
    if number := next((each for each in numbers if 0 < each <= LAST_SIGNAL), None):
        failure += f", after its program was ended by {_named(number)}."
        if code in accepted:
            failure += f" If that is intended, add {SIGNAL_OFFSET + number} to exit_codes."
        return Evaluation(point, cause="crashed", failure=failure)
    return None if code in accepted else Evaluation(point, cause="raised", failure=f"{failure}.")


def _named(number: int) -> str:
    return f"signal {number} ({signal.strsignal(number)})"
