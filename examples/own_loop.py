"""A loop of your own: `Learner` chooses the points, and `OraclePool` runs them on Ray."""

import asyncio
import math
import random
import time

import leadline as ll

WORKERS = 4


def simulate(x, y):
    time.sleep(random.uniform(0.02, 0.2))
    return math.sin(5 * x) * math.exp(-2 * y) + x * y


async def main():
    learner = ll.Learner(ll.Space({"x": (0, 1), "y": (0, 1)}), ll.Accuracy(0.01), budget=150)
    async with ll.OraclePool(simulate, workers=WORKERS) as pool:
        running = set()
        while running or not learner.done:
            if not learner.done:
                batch = await learner.ask_async(WORKERS - len(running))
                running |= {asyncio.create_task(pool.submit(point)) for point in batch}
            finished, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in finished:
                learner.tell(task.result())
    print(learner.result())


if __name__ == "__main__":
    asyncio.run(main())
