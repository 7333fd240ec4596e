"""Campaigns in processes of their own, for tests of signals, crashes and start-up."""

import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

STARTED = []


def start(script, *arguments, name="driver.py", **options):
    Path(name).write_text(textwrap.dedent(script))
    with open(f"{name}.log", "a") as log:
        command = [sys.executable, name, *map(str, arguments)]
        STARTED.append(
            subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **options)
        )
    return STARTED[-1]


def finish(process, name="driver.py"):
    """The output of a driver that must succeed."""
    code = process.wait(180)
    output = Path(f"{name}.log").read_text()
    assert code == 0, output
    return output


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
