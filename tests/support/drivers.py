"""Campaigns in processes of their own, for tests of signals, crashes and start-up."""

import asyncio
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

import leadline as ll

STARTED = []


def start(script, *arguments, name="driver.py", **options):
    Path(name).write_text(textwrap.dedent(script))
    # Started in a shell's background, the tests and their children would ignore Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with open(f"{name}.log", "a") as log:
        command = [sys.executable, name, *map(str, arguments)]
        options = {"stdout": log, "stderr": log} | options
        STARTED.append(subprocess.Popen(command, start_new_session=True, **options))
    return STARTED[-1]


def with_support():
    """An environment in which a driver can import this folder's modules."""
    path = [str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}


def finish(process, name="driver.py"):
    """The output of a driver that must succeed."""
    code = process.wait(180)
    output = Path(f"{name}.log").read_text()
    assert code == 0, output
    return output


def outcomes(oracle, points, **options):
    """What a pool in this process makes of the points."""

    async def main():
        async with ll.OraclePool(oracle, **options) as pool:
            return await asyncio.gather(*map(pool.submit, points))

    return asyncio.run(main())


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def lines_of(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def family_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def processes_in(path):
    """The processes, of those whose ids are the lines of this file, that are still there."""
    found = [each for each in psutil.process_iter() if str(each.pid) in lines_of(path)]
    return [each for each in found if not is_gone(each)]


def stubborn_wrapper():
    """A script that adds three ids to the file $1, of solvers that ignore SIGTERM and never end.

    One is an ordinary child, one a daemon in a session of its own, and one has no environment.
    """
    solver = 'sh -c \'trap "" TERM; echo $$ >>"$0"; exec sleep 600\' "$1"'
    path = Path("wrapper.sh").absolute()
    path.write_text(f"#!/bin/sh\n{solver} &\n(setsid {solver} &)\n(env -i {solver} &)\nwait\n")
    path.chmod(0o755)
    return str(path)
