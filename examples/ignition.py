"""Ignition delay of hydrogen in air, by Cantera: six decades of values, and a region with none.

Runs a campaign, then checks its claims on fresh points. Run it again, and it resumes.
"""

import math

import cantera as ct
import numpy as np

import leadline as ll

SPACE = ll.Space({"T": (700, 1500), "p": ll.Real(0.1, 100, log=True), "phi": (0.2, 3)})


def ignition_delay(T, p, phi):
    """Seconds until the temperature has risen by 400 K, or NaN if that takes over a second."""
    gas = ct.Solution("h2o2.yaml", transport_model=None)
    gas.TP = T, p * ct.one_atm
    gas.set_equivalence_ratio(phi, "H2", "O2:1, N2:3.76")
    reactor = ct.IdealGasConstPressureReactor(gas, clone=False)
    network = ct.ReactorNet([reactor])
    times, temperatures = [0.0], [T]
    while times[-1] < 1 and temperatures[-1] < T + 400:
        times.append(network.step())
        temperatures.append(reactor.T)
    delay = np.interp(T + 400, temperatures[-2:], times[-2:])
    return delay if temperatures[-1] >= T + 400 and delay <= 1 else math.nan


def log_delay(T, p, phi):
    return {"log10_delay": math.log10(ignition_delay(T, p, phi))}


def main():
    goal = ll.Accuracy(rmse=0.1)
    result = ll.Campaign(SPACE, log_delay, goal, budget=300, workers=4, path="runs/ignition").run()

    fresh = SPACE.decode(np.random.default_rng(1).random((1000, len(SPACE))))
    truth = np.array([log_delay(**point)["log10_delay"] for point in fresh])
    ignites = np.isfinite(truth)
    measured = np.sqrt(np.mean((result.predict(fresh) - truth)[ignites] ** 2))
    right = np.mean((result.probability_valid(fresh) > 0.5) == ignites)
    failed = (result.data["status"][:100] != "ok").mean()
    print(f"Estimated error: {result.error:.3f} decades, from {len(result.data)} runs")
    print(f"Measured error:  {measured:.3f} decades, on {ignites.sum()} fresh points that ignite")
    print(f"Ignition or not: right on {right:.1%} of {len(fresh)} fresh points")
    print(f"Failed runs:     {failed:.0%} of the first 100")


if __name__ == "__main__":
    main()
