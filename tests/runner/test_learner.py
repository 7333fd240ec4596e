import asyncio
import math
from pathlib import Path

import numpy as np
import pytest
from learning import FRESH, SQUARE, nrmse, smooth, teach, tell_all, until_done

import leadline as ll
from leadline.journal import read_history


@pytest.mark.parametrize(
    ("goal", "error"),
    [
        (ll.Accuracy(0.01), lambda miss, truth: miss / truth.std()),
        (ll.Accuracy(rmse=0.5), lambda miss, truth: miss),
        (ll.Accuracy(relative=0.002), lambda miss, truth: miss / truth),
    ],
)
def test_a_reached_goal_holds_on_fresh_points(goal, error):
    def oracle(x, y):
        return 300 + 100 * smooth(x, y)

    learner = ll.Learner(SQUARE, goal, budget=100)
    result, truth = until_done(learner, oracle), np.array([oracle(*row) for row in FRESH])
    assert (result.reached, result.stop_reason) == (True, "goal")
    assert np.sqrt(np.mean(error(result.predict(FRESH) - truth, truth) ** 2)) < goal.limit


def test_no_goal_is_reached_while_the_initial_design_is_out():
    learner = ll.Learner(SQUARE, ll.Accuracy(0.2))
    (slow,) = learner.ask()
    for _ in range(45):
        assert not teach(learner, smooth, 1).done
    learner.tell(slow, smooth(**slow))
    assert learner.done


def test_a_goal_for_one_output_ignores_the_others():
    rng = np.random.default_rng(0)
    learner = ll.Learner(SQUARE, ll.Accuracy(0.05, output="smooth"))
    teach(learner, lambda x, y: {"smooth": smooth(x, y), "noise": rng.normal()}, 50)
    assert learner.done
    assert list(learner.result().errors) == ["smooth"]
    assert list(learner.result().predict(FRESH)) == ["smooth", "noise"]


def test_a_misspelt_goal_output_is_refused_at_the_first_result():
    learner = teach(
        ll.Learner(SQUARE, ll.Accuracy(0.1, output="drug")), lambda x, y: {"drag": x}, 1
    )
    with pytest.raises(ll.InputError, match="Did you mean 'drag'"):
        learner.ask()


def test_results_in_any_order_rounded_late_or_twice_are_recorded_once():
    learner = ll.Learner(SQUARE)
    a, b, c, d, e = learner.ask(5)
    learner.tell(c, 1.0)
    learner.tell(c, 1.0)
    learner.tell({name: round(value, 5) for name, value in a.items()}, None)
    outcome = ll.Evaluation(d, {"value": 2.0})
    learner.tell(outcome)
    learner.tell(d, outcome)
    learner.cancel(e)
    assert learner.pending == [b]
    learner.tell(e, 3.0)
    assert learner.result().data["value"].fillna(0).tolist() == [1, 0, 2, 3]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda learner, point: learner.tell(point, "1.5"), "Return a number"),
        (lambda learner, point: learner.tell(point), "its result"),
        (lambda learner, point: learner.tell([point], 1.0), "tell takes one point"),
        (lambda learner, point: learner.tell(point | {"z": 1}, 1.0), "Unknown input 'z'"),
        (lambda learner, point: learner.cancel({"x": 0, "y": 0}), "not pending"),
        (lambda learner, point: learner.ask(-1), "whole number"),
    ],
)
def test_a_mistake_changes_nothing(mistake, message):
    learner = ll.Learner(SQUARE)
    (point,) = learner.ask()
    with pytest.raises(ll.InputError, match=message):
        mistake(learner, point)
    assert learner.pending == [point]
    assert learner.result().data.empty


@pytest.mark.parametrize("strategy", ["random", "sobol", "lhs"])
def test_a_resumed_sequence_carries_on(strategy):
    whole = teach(ll.Learner(SQUARE, strategy=strategy), smooth, 12).result().data
    for count in (5, 7):
        with ll.Learner(SQUARE, strategy=strategy, path="run") as learner:
            teach(learner, smooth, count)
    assert ll.load("run").data.equals(whole)


def test_a_latin_hypercube_has_one_point_in_each_stratum():
    x = SQUARE.encode(ll.Learner(SQUARE, strategy="lhs").ask(16))
    assert np.sort((16 * x).astype(int), axis=0).T.tolist() == [list(range(16))] * 2


def test_a_thin_feasible_band_is_filled_along_its_length():
    space = ll.Space(SQUARE.inputs, lambda x, y: abs(x - y) < 1e-4)
    data = teach(ll.Learner(space), smooth, 20).result().data
    assert (data.x - data.y).abs().max() < 1e-4
    assert np.diff(np.sort(np.r_[0, data.x, 1])).max() < 0.25


def test_load_gives_the_very_model_that_was_judged(monkeypatch):
    space = ll.Space(SQUARE.inputs, lambda x, y: x + y < 1.6)
    with ll.Learner(space, ll.Accuracy(0.01), path="run") as learner:
        result = teach(learner, lambda x, y: smooth(x, y) if x > 0.2 else math.nan, 43).result()
    expected = result.predict(FRESH, return_std=True)
    monkeypatch.delattr("leadline.surrogates.likelihood.minimise")
    monkeypatch.delattr("leadline.surrogates.classifier.minimise")
    loaded = ll.load("run")
    assert np.array_equal(loaded.predict(FRESH, return_std=True), expected)
    assert np.array_equal(loaded.probability_valid(FRESH), result.probability_valid(FRESH))
    assert (loaded.error, loaded.reached, loaded.goal) == (
        result.error,
        result.reached,
        result.goal,
    )
    assert 1.55 < loaded.reference_points.sum(axis=1).max() < 1.6


def test_a_campaign_cut_off_before_its_first_fit_still_predicts():
    teach(ll.Learner(SQUARE, strategy="sobol", path="run"), smooth, 40).close()
    assert nrmse(ll.load("run"), smooth) < 0.02


def test_predictions_outside_the_space_are_refused():
    with pytest.raises(ll.InputError, match=r"'y': 1\.2 is outside"):
        teach(ll.Learner(SQUARE), smooth, 3).result().predict([[0.5, 1.2]])


def test_concurrent_asks_get_different_points_and_a_cancelled_one_leaves_none_pending():
    async def main():
        learner = teach(ll.Learner(SQUARE), smooth, 10)
        batches = await asyncio.gather(*(learner.ask_async(3) for _ in range(3)))
        cancelled = asyncio.create_task(learner.ask_async(5))
        await asyncio.sleep(0)
        cancelled.cancel()
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})
        await asyncio.sleep(0)
        return learner.pending, [point for batch in batches for point in batch]

    pending, points = asyncio.run(main())
    assert len({tuple(point.values()) for point in points}) == len(pending) == 9


def test_an_early_look_at_the_result_does_not_cut_the_initial_design_short():
    learner = ll.Learner(SQUARE, ll.Accuracy(0.1), initial=40, surrogate="stationary-gp")
    teach(learner, lambda x, y: x + y, 8).result()
    assert not teach(learner, lambda x, y: x + y, 25).done


@pytest.mark.parametrize("top", [40, 4000])
def test_polling_changes_no_point(top):
    def points(poll):
        space = {"x": ll.Integer(0, top), "y": ll.Integer(0, top)}
        learner = ll.Learner(space, ll.Accuracy(0.01), surrogate="stationary-gp")
        for _ in range(12):
            poll(teach(learner, lambda x, y: smooth(x / top, y / top), 1))
        return [each.point for each in learner.result().evaluations]

    assert points(lambda learner: None) == points(lambda learner: learner.result())


def test_a_resume_knows_that_the_estimate_has_left_the_limit():
    options = {"goal": ll.Accuracy(0.05), "surrogate": "stationary-gp", "path": "run"}
    with ll.Learner(SQUARE, **options) as learner:
        assert "confirm" in teach(learner, lambda x, y: x + y - 1, 12).result().note
        teach(learner, lambda x, y: 5, 1).ask()
    assert read_history(Path("run")).verdict.since is None


def test_results_that_move_the_predictions_confirm_nothing_after_a_resume():
    def oracle(x, y):
        return x + y - 1 + 20 * max(0, x - 0.7) ** 3

    options = {"goal": ll.Accuracy(0.05), "surrogate": "stationary-gp", "path": "run"}
    left, rest = FRESH[:20] * [0.7, 1], FRESH[20:80]
    with ll.Learner(SQUARE, **options) as learner:
        assert "confirm" in tell_all(learner, left, [oracle(*x) for x in left]).result().note
    with ll.Learner(SQUARE, **options) as learner:
        assert "confirm" in tell_all(learner, rest, [oracle(*x) for x in rest]).result().note


def test_an_outage_is_not_learned_as_a_failure():
    learner = ll.Learner({"x": (0, 1)}, strategy="sobol")
    (point,) = learner.ask()
    with pytest.raises(ll.InputError, match="disk is full"):
        learner.tell(ll.Evaluation(point, cause="outage", failure="The disk is full."))
    assert learner.pending == [point]
