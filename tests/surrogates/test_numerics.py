"""Data that breaks GPs, through the public interface."""

import logging
import math
import random
import warnings

import gpytorch
import numpy as np
import pytest
import torch
from learning import FRESH, SQUARE, nrmse, smooth, teach, tell_all

import leadline as ll
from leadline.problem.observations import Observations
from leadline.strategies.ledger import Ledger
from leadline.strategies.survey import Survey
from leadline.surrogates import surrogate

X = np.random.default_rng(3).random((60, 2))
Y = np.array([smooth(*row) for row in X])


def test_the_error_on_a_smooth_oracle_keeps_falling():
    learner = ll.Learner(SQUARE)
    early = nrmse(teach(learner, smooth, 30).result(), smooth)
    late = nrmse(teach(learner, smooth, 60).result(), smooth)
    assert late < min(1e-4, early / 20)


@pytest.mark.parametrize(("shift", "change"), [(0, 0), (0, 0.01), (1e-12, 0), (1e-12, 0.01)])
def test_duplicates_fit_quietly(shift, change, caplog):
    learner = tell_all(ll.Learner(SQUARE), X, Y)
    learner.ask()
    with warnings.catch_warnings(action="error"):
        tell_all(learner, X[:3] + shift, Y[:3] + change)
        result = teach(learner, smooth, 2).result()
    assert nrmse(result, smooth) < 0.02
    assert len(result.data) == 65
    assert not caplog.records


@pytest.mark.parametrize(
    ("width", "scale", "offset"),
    [(1e-9, 1, 0), (1e9, 1, 0), (1, 1e-12, 0), (1, 1e12, 0), (1, 1, 1e9)],
)
def test_units_do_not_matter(width, scale, offset):
    def oracle(x, y):
        return offset + scale * smooth(x / width, y / width)

    result = teach(ll.Learner({"x": (0, width), "y": (0, width)}), oracle, 40).result()
    assert nrmse(result, oracle, FRESH * width) < 3e-3
    assert 0 < result.error < 0.02


def test_a_constant_is_predicted_but_never_certified():
    learner = teach(ll.Learner(SQUARE, ll.Accuracy(0.1)), lambda x, y: 0.1 + 0.2, 30)
    mean, deviation = learner.result().predict(FRESH, return_std=True)
    assert mean == pytest.approx(0.3)
    assert np.isfinite(deviation).all()
    assert not learner.done
    learner.tell({"x": 0.5, "y": 0.5}, 5.0)
    assert learner.result().predict({"x": 0.5, "y": 0.5}) > 0.31


def test_noise_is_learned_and_counted_in_the_deviation():
    rng = np.random.default_rng(0)
    result = teach(
        ll.Learner(SQUARE), lambda x, y: smooth(x, y) + rng.normal(0, 0.05), 120
    ).result()
    assert nrmse(result, smooth) < 0.06
    assert np.median(result.predict(FRESH, return_std=True)[1]) == pytest.approx(0.055, rel=0.35)


def test_a_log_scale_gives_way_to_a_negative_result():
    def steep(x, y):
        return math.exp(9 * smooth(x, y))

    learner = teach(ll.Learner(SQUARE), steep, 100)
    ratios = learner.result().predict(FRESH) / [steep(*row) for row in FRESH]
    assert np.abs(ratios - 1).max() < 0.05
    learner.tell({"x": 0.9, "y": 0.1}, -0.7)
    result = teach(learner, steep, 3).result()
    assert np.isfinite(result.predict(FRESH, return_std=True)).all()
    assert np.isfinite(result.error)
    assert len(result.leave_one_out()) == 104


def test_the_last_good_model_serves_when_a_fit_fails(monkeypatch, caplog):
    learner = teach(ll.Learner(SQUARE), smooth, 20)
    monkeypatch.setattr(surrogate, "fit_output", lambda *args, **kwargs: 1 / 0)
    with caplog.at_level(logging.WARNING, "leadline"):
        result = teach(learner, smooth, 20).result()
    assert 1 <= caplog.text.count("ZeroDivisionError") <= 8
    assert len(result.data) == 40
    assert nrmse(result, smooth) < 0.05


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_callers_settings_are_neither_changed_nor_obeyed(dtype):
    def oracle(x, y):
        return smooth(x, y) if x > 0.2 else None

    def state():
        settings = (gpytorch.settings.max_cholesky_size.value(), torch.is_grad_enabled())
        seeds = (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(),
        )
        return torch.get_default_dtype(), torch.get_num_threads(), settings, seeds

    expected = teach(ll.Learner(SQUARE), oracle, 16).result().predict(FRESH)
    threads = torch.get_num_threads()
    torch.set_default_dtype(dtype)
    torch.set_num_threads(2)
    try:
        with gpytorch.settings.max_cholesky_size(3), torch.no_grad():
            before = state()
            predicted = teach(ll.Learner(SQUARE), oracle, 16).result().predict(FRESH)
            assert state() == before
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_num_threads(threads)
    assert predicted == pytest.approx(expected, abs=1e-6)


def test_a_third_of_the_box_without_values_is_learned_up_to_its_border():
    def oracle(x, y):
        return smooth(x, y) if x + 0.3 * y > 0.48 else math.nan

    result = teach(ll.Learner(SQUARE), oracle, 100).result()
    margin = FRESH @ [1, 0.3] - 0.48
    assert np.mean(result.data["status"] != "ok") < 0.22
    assert np.mean((result.probability_valid(FRESH) > 0.5) == (margin > 0)) > 0.97
    assert nrmse(result, smooth, FRESH[(margin > 0) & (margin < 0.05)]) < 0.01
    assert not result.data.duplicated(["x", "y"]).any()


def test_gaps_in_one_output_leave_the_others_whole():
    def oracle(x, y):
        return {"whole": smooth(x, y), "gappy": x * y if x < 0.6 else math.inf}

    result = teach(ll.Learner(SQUARE), oracle, 50).result()
    assert set(result.data["status"]) == {"ok"}
    assert nrmse(result, smooth, output="whole") < 0.01
    assert np.isfinite(result.predict(FRESH)).all(axis=None)
    left, right = result.probability_valid([[0.2, 0.5], [0.9, 0.5]], "gappy")
    assert left > 0.9 > 0.1 > right
    assert result.probability_valid([[0.9, 0.5]]) == 1


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_units_change_neither_the_points_nor_the_error(scale):
    def run(unit):
        learner = ll.Learner(SQUARE, ll.Accuracy(rmse=1e-3 * unit), surrogate="stationary-gp")
        return teach(learner, lambda x, y: unit * (smooth(x, y) - 0.5), 11).result()

    plain, scaled = run(1), run(scale)
    assert scaled.error / scale == pytest.approx(plain.error, rel=0.01)
    assert scaled.data["x"].tolist() == plain.data["x"].tolist()


def test_a_peak_hundreds_of_decades_above_its_tails_is_predicted():
    values = np.exp(-1200 * np.square(X - 0.5).sum(axis=1))
    learner = ll.Learner(SQUARE, ll.Accuracy(relative=0.05), surrogate="stationary-gp")
    assert tell_all(learner, X, values).result().predict([0.5, 0.5]) == pytest.approx(1, rel=0.1)


def test_a_result_far_beyond_the_models_scale_forces_a_refit():
    learner = ll.Learner(SQUARE, ll.Accuracy(0.1), surrogate="stationary-gp")
    tell_all(learner, X, 1e-200 * (Y - 0.5)).ask()
    learner.tell({"x": 0.5, "y": 0.5}, 1.0)
    learner.restore({"x": 0.5, "y": 0.5})
    assert 0.1 < learner.result().error < math.inf


def test_results_told_again_are_no_evidence():
    learner = ll.Learner(SQUARE, ll.Accuracy(0.1), surrogate="stationary-gp")
    x, y = X[:30], np.sin(9 * X[:30, 0]) * np.cos(7 * X[:30, 1])
    first = tell_all(learner, x, y).result()
    for _ in range(2):
        last = tell_all(learner, x, y).result()
    assert (len(last.data), last.reached) == (90, False)
    assert last.error == pytest.approx(first.error, rel=0.5)
    assert last.leave_one_out()["actual"].tolist() == y.tolist()


def test_an_output_that_is_likely_only_on_the_boundary_still_has_weights(monkeypatch):
    results, chances = Observations(SQUARE), np.array([0.01, 0.03, 0.9])
    results.extend([ll.Evaluation({"x": 0.5, "y": 0.5}, {"value": 1.0})])
    survey = Survey(X[:3], np.array([0.5, 0.5]), results, Ledger(2), None, ("value",))
    monkeypatch.setattr(survey, "_chance", lambda output: chances)
    assert survey.weights_for("value") == pytest.approx([0.25, 0.75])


def test_a_repeat_that_fills_a_gap_is_no_sign_of_noise():
    observations, point = Observations(SQUARE), {"x": 0.5, "y": 0.5}
    observations.extend(
        [ll.Evaluation(point, {"a": 1.0}), ll.Evaluation(point, {"a": 1.0, "b": 2.0})]
    )
    assert not observations.is_noisy("b")
    assert observations.values("b")[1] == 2
