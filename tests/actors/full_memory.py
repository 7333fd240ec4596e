"""A driver for test_blame.py, in which Ray's own monitor finds the memory full.

The files meminfo and vmstat stand in for those of /proc, so no memory need be used up.
"""

import asyncio
import os
import threading
import time
from pathlib import Path

from drivers import lines_of, outcomes, processes_in

from leadline.actors.cluster import connected

REAL = Path("meminfo").read_text()


def report(text):
    with open("meminfo", "r+") as file:
        file.write(text)


def fill_the_memory_while_the_hog_lives():
    # Of the same length, since Ray may read it at any moment.
    full = "".join(
        line[:16] + "1 kB\n".rjust(len(line) - 16) if line.startswith("MemAvailable") else line
        for line in REAL.splitlines(keepends=True)
    )
    while True:
        report(full if processes_in("hogs") else REAL)
        time.sleep(0.05)


def oracle(i):
    with open("calls", "a") as calls:
        print(i, file=calls)
    while len(lines_of("calls")) < 3:
        time.sleep(0.02)
    if i == 0:
        with open("hogs", "a") as hogs:
            print(os.getpid(), file=hogs)
    while i == 0 or lines_of("calls").count(str(i)) == 1:
        time.sleep(0.02)
    time.sleep(1)
    return i


def lose_a_helper(i):
    """To the kernel, which nothing in the error gives away."""
    with open("turns", "a") as turns:
        print(i, file=turns)
    while len(lines_of("turns")) < 2:
        time.sleep(0.02)
    if i == 0 and lines_of("turns").count("0") == 1:
        Path("vmstat").write_text("oom_kill 1000000000\n")
        raise RuntimeError("The solver has gone.")
    return i


async def main():
    async with connected(None):
        points = [{"i": i} for i in range(3)]
        results = await asyncio.to_thread(outcomes, lose_a_helper, points[:2], workers=2)
        assert [each.cause for each in results] == [None, None], results

        threading.Thread(target=fill_the_memory_while_the_hog_lives, daemon=True).start()
        results = await asyncio.to_thread(outcomes, oracle, points, workers=3)
        assert [each.cause for each in results] == ["crashed", None, None], results


asyncio.run(main())
