"""Evaluations a second with an instant oracle and the journal on, beside bare Ray actor calls."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time

import numpy as np
import ray

import leadline as ll
from leadline.actors.embedded import embedded_ray

WORKERS = 4


def instant(x, y):
    return x * y


class Bare:
    def call(self):
        return instant(0.5, 0.5)


async def bare_rate(count):
    async def serve(actor, calls):
        for _ in range(calls):
            await actor.call.remote()

    actors = [ray.remote(num_cpus=0)(Bare).remote() for _ in range(WORKERS)]
    await asyncio.gather(*(serve(actor, 1) for actor in actors))
    start = time.perf_counter()
    await asyncio.gather(*(serve(actor, count // WORKERS) for actor in actors))
    return count / (time.perf_counter() - start)


def help_seconds():
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "leadline", "--help"], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=3000)
    budget = parser.parse_args().budget
    # Not in the temporary folder, which may be in memory, where fsync costs nothing.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        start, space = time.time(), {"x": (0, 1), "y": (0, 1)}
        campaign = ll.Campaign(
            space, instant, None, budget, WORKERS, folder, "sobol", progress=False
        )
        starts = np.sort([each.started_at for each in campaign.run().evaluations])
        end = time.time()
    print(f"Leadline: {budget / np.ptp(starts):.0f} evaluations a second")
    print(
        f"  {starts[0] - start:.1f} s before the first, {end - starts[-1]:.1f} s for the final fit"
    )
    with embedded_ray(WORKERS):
        print(f"Bare Ray: {asyncio.run(bare_rate(budget)):.0f} calls a second")
    print(f"leadline --help: {np.median([help_seconds() for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    main()
