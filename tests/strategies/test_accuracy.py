"""What it takes for `Accuracy` to be reached."""

import numpy as np
import pytest
from learning import SQUARE, nrmse, smooth, teach, until_done

import leadline as ll
from leadline.strategies.allowed import AllowedSet
from leadline.strategies.quadrature import refined

LINE = ll.Space({"x": (0, 1)})
ALONG = np.linspace(0, 1, 20_001)[:, None]


def test_points_gathered_near_results_still_average_correctly():
    inputs = {"x": (0, 1), "y": (0, 1), "n": ll.Integer(1, 4), "kind": ll.Choice(["a", "b"])}
    space, rng = ll.Space(inputs, lambda x, y: x + y < 1), np.random.default_rng(0)
    allowed = AllowedSet(space)
    cluster = space.snap(np.array([0.2, 0.3, 0.1, 0.1]) + rng.uniform(-0.01, 0.01, (40, 4)))
    points, weights = refined(allowed.sample(2048, rng), 4096, cluster, allowed, rng)
    spot = np.all(np.abs(points - [0.2, 0.3, 0.125, 0.25]) < 0.004, axis=1)
    assert weights @ points[:, 0] == pytest.approx(1 / 3, abs=0.01)
    assert weights @ spot == pytest.approx(0.008**2 / 0.5 / 8, rel=0.25)


def test_a_low_estimate_must_be_confirmed_by_further_results_even_across_a_resume():
    options = {"goal": ll.Accuracy(0.05), "surrogate": "stationary-gp", "path": "run"}
    with ll.Learner(SQUARE, **options) as learner:
        while not teach(learner, smooth, 1).result().error < 0.02:
            pass
        first = len(learner.result().data)
        assert not teach(learner, smooth, 3).done
    with ll.Learner(SQUARE, **options) as learner:
        last = len(until_done(learner, smooth).data)
    assert first + 5 <= last <= first + 14
    with ll.Learner(SQUARE, **options) as learner:
        assert learner.done


def test_a_jump_is_located_before_the_goal_is_claimed():
    def jump(x):
        return np.cos(4 * x) + 2 * (x > 0.37)

    result = until_done(ll.Learner(LINE, ll.Accuracy(0.03), budget=150), jump)
    assert result.reached
    # Finer than the gap that is left around the jump, or one point in it would decide.
    assert nrmse(result, jump, np.linspace(0, 1, 400_001)[:, None]) < 0.03


def test_noise_is_told_from_model_error():
    rng = np.random.default_rng(0)
    learner = ll.Learner(LINE, ll.Accuracy(rmse=0.06), budget=200, surrogate="stationary-gp")
    result = until_done(learner, lambda x: np.sin(5 * x) + rng.normal(0, 0.1))
    assert result.reached
    assert result.noise["value"] == pytest.approx(0.1, rel=0.25)
    assert np.sqrt(np.mean((result.predict(ALONG) - np.sin(5 * ALONG[:, 0])) ** 2)) < 0.06


@pytest.mark.parametrize(
    ("is_noise", "limit", "note"),
    [(False, 0.06, "counts as error unless"), (True, 0.002, "cannot be reached within the budget")],
)
def test_a_limit_out_of_reach_is_explained(is_noise, limit, note):
    rng = np.random.default_rng(0)

    def oracle(x, y):
        return x + (rng.normal(0, 0.1) if is_noise else 0.14 * np.sin(300 * x + 471 * y**2))

    goal = ll.Accuracy(rmse=limit)
    result = until_done(ll.Learner(SQUARE, goal, budget=110, surrogate="stationary-gp"), oracle)
    assert not result.reached
    assert bool(result.noise) == is_noise
    assert note in result.note


def test_a_space_that_is_evaluated_whole_needs_no_further_checks():
    learner = ll.Learner({"n": ll.Integer(1, 9)}, ll.Accuracy(0.05))
    assert until_done(learner, lambda n: n**2).stop_reason == "goal"
