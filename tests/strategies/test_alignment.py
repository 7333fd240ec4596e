import re

import numpy as np
import pytest
from scipy.stats import qmc
from situations import planner_with, situation_of

import leadline as ll
from leadline.strategies.accuracy import error_survey
from leadline.strategies.ledger import Ledger
from leadline.strategies.reduction.sources import gp_subject

NOISE, RUNS = 0.05, 128


@pytest.fixture(scope="module")
def planner():
    x = qmc.Sobol(2, rng=0).random(RUNS)
    y = np.sin(6 * x[:, 0]) * np.cos(5 * x[:, 1]) + np.random.default_rng(0).normal(0, NOISE, RUNS)
    options = {"goal": ll.Sensitivity(0.005), "noise": NOISE, "surrogate": "stationary-gp"}
    return planner_with("auto", x, y, **options)


def test_noise_moves_any_one_function_by_about_the_error_of_a_mean(planner):
    surrogate = situation_of(planner).survey().surrogate
    survey = error_survey(planner.settings, surrogate, Ledger(2), ("value",))
    subject = gp_subject(surrogate, survey, "value")
    of_a_mean = 2 * NOISE / planner.observations.values("value").std() / RUNS**0.5
    assert of_a_mean < subject.alignment * subject.error < 1.6 * of_a_mean
    assert subject.alignment < 0.6


def test_the_verdict_says_what_noise_costs(planner):
    found = re.search(
        r"noise of (\S+) of its spread, which takes some (\S+)", planner.verdict().note
    )
    assert float(found[1]) == pytest.approx(0.1, rel=0.1)
    assert 1_000 < int(found[2].replace(",", "")) < 5_000
