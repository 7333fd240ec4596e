"""Drivers that are killed, interrupted, or lose their disk or terminal. Each has its own Ray."""

import contextlib
import os
import pty
import resource
import shutil
import signal
import subprocess
import textwrap
from collections import Counter
from pathlib import Path

import psutil
import pytest
from drivers import (
    STARTED,
    family_of,
    is_gone,
    lines_of,
    processes_in,
    start,
    stubborn_wrapper,
    wait_until,
)

import leadline as ll

pytestmark = pytest.mark.usefixtures("shared_ray", "local_planning")

# Each run logs its start, and waits for as long as the file `hold` exists.
DRIVER = """
    import os, subprocess, sys, time
    import leadline as ll

    def oracle(x, y):
        with open("calls", "a") as calls:
            calls.write(f"{x!r}\\n")
        if os.path.exists("wrapper.sh") and not os.path.exists("pids"):
            open("pids", "w").close()
            subprocess.Popen(["./wrapper.sh", "pids"])
            ll.Command([os.path.abspath("wrapper.sh"), os.path.abspath("pids")])()
        time.sleep(0.05)
        print("solving", flush=True)
        while os.path.exists("hold"):
            time.sleep(0.02)
        return x * y

    def run(strategy):
        ll.Campaign({"x": (0, 1), "y": (0, 1)}, oracle, budget=60, workers=3, path="run",
                    strategy=strategy, surrogate="stationary-gp").run()

    if sys.argv[0] == "driver.py":
        sys.tracebacklimit = 0
        if os.isatty(2):
            os.close(os.open(os.ttyname(2), os.O_RDWR))  # Which makes it the controlling terminal.
        run(sys.argv[1])
        print("finished")
"""


def recorded():
    return [repr(each.point["x"]) for each in ll.load("run").evaluations]


def log():
    return Path("driver.py.log").read_text()


def finish_here(strategy):
    """The same campaign, on the Ray that is up already."""
    names = {"__name__": "__main__"}
    exec(textwrap.dedent(DRIVER), names)
    names["run"](strategy)


def start_and_hold(**options):
    """A driver with at least some new results, and three evaluations that will not finish."""
    Path("hold").unlink(missing_ok=True)
    before = len(lines_of("calls"))
    Path("driver.py.log").write_text("")
    driver = start(DRIVER, "sobol", **options)
    wait_until(lambda: len(lines_of("calls")) > before + 4)
    Path("hold").touch()

    def all_are_held():
        pending = [repr(point["x"]) for point in ll.load("run").pending]
        return len(pending) == 3 and set(pending) <= set(lines_of("calls")[before:])

    wait_until(all_are_held)
    return driver


def test_sigkill_loses_nothing_repeats_nothing_and_leaves_nothing():
    in_flight = Counter()
    stubborn_wrapper()
    for calls in (9, 35):
        driver = start(DRIVER, "auto")
        wait_until(lambda calls=calls: len(lines_of("calls")) >= calls)
        wait_until(lambda: len(lines_of("pids")) >= 6)
        with pytest.raises(ll.JournalError, match="in use"):
            ll.Learner({"x": (0, 1), "y": (0, 1)}, path="run")
        family = family_of(driver)
        driver.kill()
        wait_until(lambda family=family: all(map(is_gone, family)), seconds=30)
        wait_until(lambda: not processes_in("pids"), seconds=30)
        survivors = recorded()
        in_flight.update(repr(point["x"]) for point in ll.load("run").pending)
    finish_here("auto")
    assert recorded()[: len(survivors)] == survivors
    assert len(ll.load("run").data.drop_duplicates(["x", "y"])) == len(recorded()) == 60
    assert set(in_flight) <= set(recorded())
    assert not Counter(lines_of("calls")) - Counter(recorded()) - in_flight


def test_ctrl_c_drains_a_second_one_or_sigterm_stops_at_once_and_so_does_a_full_disk():
    """One campaign goes through them all, so each start is also a resume from the last."""
    driver = start_and_hold()
    os.killpg(driver.pid, signal.SIGINT)
    wait_until(lambda: "Waiting for 3" in log())
    assert driver.poll() is None
    Path("hold").unlink()
    assert driver.wait(60) == -signal.SIGINT
    assert sorted(recorded()) == sorted(lines_of("calls"))

    for signals in ([signal.SIGINT, signal.SIGINT], [signal.SIGTERM]):
        driver = start_and_hold()
        family = family_of(driver)
        for number in signals:
            driver.send_signal(number)
            wait_until(lambda driver=driver: driver.poll() is not None or "Waiting" in log())
        assert driver.wait(60) == -signals[-1]
        wait_until(lambda family=family: all(map(is_gone, family)))
        assert (ll.load("run").stop_reason, len(ll.load("run").pending)) == ("interrupted", 3)

    driver = start_and_hold()
    size = Path("run/journal.jsonl").stat().st_size + 50
    resource.prlimit(driver.pid, resource.RLIMIT_FSIZE, (size, size))
    before = recorded()
    Path("hold").unlink()
    assert driver.wait(60) == 1
    assert recorded() == before
    assert "Make room on its disk" in log()

    finish_here("sobol")
    assert len(set(recorded())) == 60
    assert "failed" not in set(ll.load("run").data["status"])


def assert_all_ran_once_and_are_stored(driver):
    Path("hold").unlink()
    assert driver.wait(90) == 0, log()
    assert sorted(recorded()) == sorted(lines_of("calls"))
    assert (set(ll.load("run").data["status"]), len(recorded())) == ({"ok"}, 60)


def test_a_driver_keeps_its_journal_whole_and_its_folder_to_itself():
    driver, journal = start_and_hold(), Path("run/journal.jsonl")
    whole = journal.read_bytes()

    def is_back():
        return journal.exists() and journal.read_bytes().startswith(whole)

    # Stopped, it cannot put its files back before the second driver comes.
    driver.send_signal(signal.SIGSTOP)
    Path("run/journal.lock").unlink()
    subprocess.run(["sed", "-i", "/evaluation/d", journal], check=True)
    second = start(DRIVER.replace('"driver.py"', '"second.py"'), "sobol", name="second.py")
    assert second.wait(60) == 1
    assert "in use" in Path("second.py.log").read_text()
    driver.send_signal(signal.SIGCONT)
    wait_until(is_back)
    for mishap in (lambda: os.truncate(journal, 500), lambda: shutil.move("run", "elsewhere")):
        mishap()
        wait_until(is_back)
    journal.unlink()
    assert_all_ran_once_and_are_stored(driver)


@pytest.mark.parametrize("connect", [pty.openpty, os.pipe])
def test_a_campaign_outlives_its_terminal_and_its_reader(connect):
    ours, theirs = connect()
    reader = subprocess.Popen(["sh", "-c", "exec cat > shown"], stdin=ours)
    STARTED.append(reader)
    os.close(ours)
    driver = start_and_hold(stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    wait_until(lambda: b"Results go to" in Path("shown").read_bytes())
    reader.kill()
    reader.wait()
    # As at the end of a login, which reaches more than the terminal's own process group.
    for process in [driver, *family_of(driver)] if connect is pty.openpty else []:
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getsid(process.pid) == driver.pid:
                process.send_signal(signal.SIGHUP)
    assert_all_ran_once_and_are_stored(driver)
