import math
import re

import numpy as np
import pytest
from learning import SQUARE, smooth, tell_all, until_done

import leadline as ll
from leadline.problem.observations import Observations
from leadline.strategies.evidence import Evidence
from leadline.strategies.failures import failures_of
from leadline.surrogates.snapshot import Snapshot
from leadline.surrogates.surrogate import Surrogate

QUICK = {"surrogate": "stationary-gp", "budget": 300}


def evidence_of(x, failed):
    evidence = Evidence()
    evidence.update(x, failed)
    return evidence


def flaky(function, rate, seed):
    rng = np.random.default_rng(seed)
    return lambda x, y: None if rng.random() < rate else function(x, y)


def with_a_hole(x, y):
    return smooth(x, y) if math.hypot(x - 0.6, y - 0.3) > 0.17 else None


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_luck_is_expected_to_give_no_evidence_even_to_runs_that_chase_failures(rate):
    """The exact expectation, over every way in which seven runs can end."""
    expected = 0
    for failed in (np.arange(2**7)[:, None] >> np.arange(7) & 1).astype(bool):
        x = np.random.default_rng(0).random((7, 2))
        for row in np.flatnonzero(failed[:-1]):
            x[row + 1] = x[row] + 0.01 * x[row + 1]
        chance = np.prod(np.where(failed, rate, 1 - rate))
        expected += chance * math.exp(evidence_of(x, failed).log)
    assert 0.1 < expected <= 1


def test_one_input_of_many_gives_a_region_away_whether_runs_come_singly_or_at_once():
    x = np.random.default_rng(0).random((100, 10))
    singly, failed = Evidence(), x[:, 3] > 0.7
    for count in range(1, 101):
        singly.update(x[:count], failed[:count])
    assert singly.log == pytest.approx(evidence_of(x, failed).log)
    assert singly.log > 10 > 0 > evidence_of(x, np.roll(failed, 1)).log


@pytest.mark.parametrize("in_a_region", [False, True])
@pytest.mark.parametrize("source", [None, "runs.csv"])
def test_failures_that_return_first_or_are_listed_first_prove_nothing_by_that(source, in_a_region):
    observations, rng = Observations(SQUARE), np.random.default_rng(0)
    x = rng.random((250, 2))
    failed = (x[:, 0] if in_a_region else rng.random(len(x))) < 0.3
    runs = [
        ll.Evaluation(point, {} if fails else {"y": 1}, source=source, started_at=1e9 + k)
        for k, (point, fails) in enumerate(zip(observations.space.decode(x), failed, strict=True))
    ]
    runs.sort(key=lambda each: bool(each.outputs))
    gradually = Surrogate(Snapshot(0), observations)
    for start in range(0, len(runs), 125):
        observations.extend(runs[start : start + 125])
        failures_of(gradually, "y")
    found, at_once = (
        failures_of(k, "y") for k in (gradually, Surrogate(Snapshot(0), observations))
    )
    assert found.is_region == in_a_region
    assert found._evidence.log == at_once._evidence.log


def test_plain_values_count_in_the_order_of_asking():
    learner = ll.Learner(SQUARE, strategy="sobol")
    points = learner.ask(3) + learner.ask(2)
    for k in (4, 1, 0, 3, 2):
        learner.tell(points[k], None)
    observations = learner.result().fitted.observations
    assert observations.x[observations.start_order(5)] == pytest.approx(
        learner.space.encode(points)
    )


def test_a_region_among_failures_at_random_is_found_by_second_looks():
    learner = ll.Learner(SQUARE, ll.Sensitivity(), seed=2, **QUICK)
    result = until_done(learner, flaky(with_a_hole, 0.1, 2))
    assert result.stop_reason == "unanswerable"
    assert len(result.data) < 60
    assert 2 <= int(re.search(r"about (\d+)%", result.note)[1]) <= 12  # It is 9%.


def test_first_failures_that_fall_together_are_put_to_the_test():
    x = np.random.default_rng(3).random((14, 2))
    learner = ll.Learner(SQUARE, ll.Sensitivity(), **QUICK)
    tell_all(learner, x, [smooth(a, b) if a < 0.7 else None for a, b in x])
    assert "seems to have no value" in learner.result().note
    result = until_done(learner)
    assert result.reached
    assert len(result.data) < 60


def test_a_candidate_is_only_expected_to_fail_in_a_proven_region():
    x = np.array([(a, b) for a in np.linspace(0, 1, 3) for b in np.linspace(0, 1, 3)])
    learner = ll.Learner(SQUARE, ll.LevelSet(0.5, candidates=11), **QUICK)
    tell_all(learner, x, [smooth(a, b) if a < 1 else None for a, b in x])
    assert np.sum(learner.result().level_set.labels == "failed") == 3
    result = until_done(learner)
    assert result.reached
    assert np.sum(result.level_set.labels == "failed") == 3
