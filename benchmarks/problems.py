"""The problems on which savings and accuracy claims are measured.

Methods are tuned on `LISTED` and `TUNING` only. `HELD_OUT` has one other problem of each kind, and
is only run to report figures.
"""

from dataclasses import dataclass

import numpy as np

from leadline.problem import functions
from leadline.problem.functions import Problem


@dataclass(frozen=True)
class Noisy(Problem):
    """Runs have normal noise of this standard deviation. Errors are measured without it."""

    noise: float = 0.0


def oracle_of(problem, seed):
    """The problem as a function of (n, d) arrays, with its noise."""
    rng, noise = np.random.default_rng([seed, 77]), getattr(problem, "noise", 0.0)
    return lambda x: problem.formula(x) + rng.normal(0, noise, len(x))


def on_cube(name, dimensions, formula, noise=None):
    arguments = (name, lambda x: formula(*x.T), [(0, 1)] * dimensions)
    return Noisy(*arguments, noise) if noise else Problem(*arguments)


def amplification(frequency, damping):
    return 1 / np.hypot(1 - frequency**2, 2 * damping * frequency)


def styblinski_tang_with_ripple(x):
    return np.sum(x**4 - 16 * x**2 + 5 * x, axis=1) / 2 + 2 * np.sin(x.sum(axis=1) / 4)


def welch(x):
    """Welch et al. 1992: six of 20 inputs matter, and two not at all."""
    x = dict(enumerate(x.T, 1))
    weak = {2: 0.05, 3: 0.08, 6: -0.03, 7: 0.03, 9: -0.09, 10: -0.01, 11: -0.07, 14: -0.04}
    weak |= {15: 0.06, 17: -0.01, 18: -0.03}
    strong = 5 * x[12] / (1 + x[1]) + 5 * (x[4] - x[20]) ** 2 + x[5] + 40 * x[19] ** 3 - 5 * x[19]
    return strong + 0.25 * x[13] ** 2 + sum(slope * x[k] for k, slope in weak.items())


def piston(x):
    """The cycle time of Kenett and Zacks 1998."""
    mass, area, volume, spring, pressure, ambient, gas = x.T
    force = pressure * area + 19.62 * mass - spring * volume / area
    charge = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * charge) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * charge / swept**2))


def wing_weight(x):
    """Forrester, Sobester and Keane 2008."""
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = x.T
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    loads = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loads + area * paint


def friedman(a, b, c, d, e, *inert):
    """Friedman 1991."""
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def curved(a, b, c):
    """Dette and Pepelyshev 2010."""
    valley = 4 * (a - 2 + 8 * b - 8 * b**2) ** 2
    return valley + (3 - 4 * b) ** 2 + 16 * np.sqrt(c + 1) * (2 * c - 1) ** 2


LISTED = [
    functions.ackley(2),
    functions.rosenbrock(4),
    functions.FRANKE,
    functions.PEAK,
    functions.FRONT,
    functions.HARTMANN3,
    functions.ISHIGAMI,
    functions.BOREHOLE,
    functions.CORNER_PEAK,
]

TUNING = [
    on_cube("kink-2", 2, lambda a, b: np.abs(a + 0.6 * b - 0.8) + 0.4 * np.sin(3 * b)),
    on_cube("step-1", 1, lambda a: np.sin(6 * a) + 1.5 * (a > 0.62)),
    on_cube("ridge-2", 2, lambda a, b: np.exp(-(((b - 0.5 - 0.25 * np.sin(5 * a)) / 0.07) ** 2))),
    Problem("resonance-2", lambda x: amplification(*x.T), [(0.2, 2), (0.05, 0.5)]),
    Problem("near-polynomial-5", styblinski_tang_with_ripple, [(-5, 5)] * 5),
    Problem("inert-20", welch, [(-0.5, 0.5)] * 20),
    on_cube("noisy-3", 3, lambda a, b, c: np.sin(4 * a) * np.exp(b) + 2 * c**2, noise=0.1),
    Problem(
        "piston-7",
        piston,
        [(30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)],
    ),
]

HELD_OUT = [
    on_cube(
        "kink-3",
        3,
        lambda a, b, c: np.exp(-3 * np.abs(a - 0.4) - 2 * np.abs(b - 0.7) - np.abs(c - 0.25)),
    ),
    on_cube("step-2", 2, lambda a, b: np.cos(3 * a) * b + (np.hypot(a - 0.9, b - 0.1) < 0.55)),
    on_cube("ridge-3", 3, lambda a, b, c: 1 / (1 + (9 * (a - b + 0.4 * c**2 - 0.1)) ** 2)),
    Problem(
        "resonance-1",
        lambda x: amplification(x[:, 0], 0.02) + 0.4 * amplification(x[:, 0] / 2.7, 0.01),
        [(0, 4)],
    ),
    on_cube("near-polynomial-3", 3, curved),
    on_cube("inert-15", 15, friedman),
    on_cube("noisy-4", 4, lambda a, b, c, d: np.log(1 + 4 * a * b) + np.cos(5 * c) * d, noise=0.03),
    Problem(
        "wing-weight-10",
        wing_weight,
        [
            (150, 200),
            (220, 300),
            (6, 10),
            (-10, 10),
            (16, 45),
            (0.5, 1),
            (0.08, 0.18),
            (2.5, 6),
            (1700, 2500),
            (0.025, 0.08),
        ],
    ),
]

GROUPS = {"listed": LISTED, "tuning": TUNING, "held-out": HELD_OUT}
BY_NAME = {problem.name: problem for group in GROUPS.values() for problem in group}
