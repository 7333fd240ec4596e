"""Garbage is named and kept from the model, and true peaks and plateaus are not."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from learning import SQUARE, nrmse, teach, tell_all, until_done
from simulation import Simulation
from typer.testing import CliRunner

import leadline as ll
from leadline.cli import app
from leadline.problem.sentinels import absurd_size, sentinels_among
from leadline.strategies.settings import Settings

QUICK = {"surrogate": "stationary-gp"}
X = np.random.default_rng(1).random((40, 2))


def wave(x, y):
    return 2 + math.sin(3 * x) * math.cos(2 * y) + x * y


def spoiling(oracle, spoilers):
    """The calls of these numbers, from 0, return what their spoiler makes of the value."""
    calls = itertools.count()
    return lambda x, y: spoilers.get(next(calls), lambda value: value)(oracle(x, y))


def table_with(garbage, row=17):
    values = [wave(*each) for each in X]
    values[row] = garbage
    return pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "f": values})


def set_aside(result):
    return result.data.index[result.data.status != "ok"].tolist()


@pytest.mark.parametrize("garbage", [-999, 1e30, 9999.9, -1.7976931348623157e308, 7.31e22, 0, -1])
def test_garbage_in_earlier_data_is_named_and_costs_no_accuracy(garbage, caplog):
    with ll.Learner(SQUARE, data=table_with(garbage), path="study") as learner:
        learner.result()
    result = ll.load("study")
    assert set_aside(result) == [17]
    assert result.data.f[17] == garbage
    assert nrmse(result, wave) < 5e-4
    for text in (result.note, result.flagged.reason[17], result.data.failure[17], caplog.text):
        assert f"f is {garbage:.6g} at x={X[17, 0]:.6g}" in text
    assert 17 not in result.leave_one_out().index
    assert result.leave_one_out().actual[18] == result.data.f[18]


@pytest.mark.parametrize("row", [0, 39])
def test_a_sentinel_is_found_whenever_it_is_told(row):
    result = tell_all(ll.Learner(SQUARE), X, table_with(-999, row).f).result()
    assert set_aside(result) == [row]
    assert nrmse(result, wave) < 5e-4


def test_a_sentinel_in_one_output_leaves_the_others():
    table = table_with(-999).assign(g=X[:, 0] ** 2)
    result = ll.Learner(SQUARE, data=table).result()
    assert result.flagged.output.tolist() == ["f"]
    assert 17 in result.leave_one_out("g").index


@pytest.mark.parametrize(
    "garbage", [{"f": -999, "g": 1e30}, {"f": -1, "g": -1}, {"f": 999, "g": 999}]
)
def test_a_region_of_sentinels_is_a_region_of_failures(garbage):
    def oracle(x, y):
        return garbage if x + y > 1.4 else {"f": wave(x, y), "g": 2e3 * x * y - 5}

    result = until_done(ll.Learner(SQUARE, ll.Accuracy(0.02), budget=90, **QUICK), oracle)
    assert result.reached
    assert set_aside(result) == result.data.index[result.data.x + result.data.y > 1.4].tolist()
    assert result.probability_valid([[0.95, 0.95], [0.3, 0.3]]).round().tolist() == [0, 1]
    assert nrmse(result, wave, X[X.sum(axis=1) < 1.4], "f") < 0.02


@pytest.mark.parametrize("row", [3, 12, 20])
def test_a_value_that_is_a_fifth_too_high_is_tested_and_set_aside(row):
    oracle = spoiling(wave, {row: lambda value: 1.2 * value})
    result = until_done(ll.Learner(SQUARE, ll.Accuracy(0.01), budget=50), oracle)
    assert result.reached
    assert result.flagged.state.to_dict() == {row: "outlier"}
    assert nrmse(result, wave) < 0.01
    points = result.data[["x", "y"]].to_numpy()
    assert 0 < np.sort(np.abs(points - points[row]).max(axis=1))[1] < 1e-3


def test_no_goal_or_rule_is_met_while_a_suspect_is_untested():
    data = table_with(1.2 * wave(*X[17]))
    options = {"goal": ll.Accuracy(0.9), "stop": ll.CrossValidated(0.9), "path": "study"}
    with ll.Learner(SQUARE, data=data, **options) as learner:
        assert not learner.done
        assert set_aside(learner.result()) == []
        assert "has to test" in learner.result().note
    with ll.Learner(SQUARE, **options) as learner:
        test, *others = learner.ask(15)
        for point in others:
            learner.tell(point, wave(**point))
        assert not learner.done
        learner.tell(test, wave(**test))
        assert teach(learner, wave, 1).done
        assert set_aside(learner.result()) == [17]


def test_among_candidates_the_test_is_a_repeat():
    oracle = spoiling(wave, {20: lambda value: value + 1})
    table = np.random.default_rng(2).random((300, 2))
    result = until_done(ll.Learner(SQUARE, ll.Accuracy(0.01), candidates=table, budget=50), oracle)
    assert result.reached
    assert set_aside(result) == [20]
    assert result.noise == {}
    assert result.data.duplicated(["x", "y"]).sum() == 2


def test_a_value_with_only_failures_beside_it_is_set_aside():
    learner = ll.Learner(SQUARE, data=table_with(5.0))
    teach(learner, lambda x, y: None, 2)
    assert learner.result().flagged.state.to_dict() == {17: "diverged"}


def test_a_region_where_the_solver_diverges_is_one_of_failures():
    def oracle(x, y):
        return 10 ** (20 + 10 * math.sin(1e7 * x)) if x + y > 1.6 else wave(x, y)

    result = until_done(ll.Learner(SQUARE, ll.Accuracy(0.02), budget=90, **QUICK), oracle)
    assert result.reached
    assert nrmse(result, wave, X[X.sum(axis=1) < 1.6]) < 0.02


@pytest.mark.parametrize(("height", "unit"), [(1, 1), (5e3, 1), (1, 1e33)])
def test_a_narrow_peak_is_kept(height, unit):
    def oracle(x, y):
        return unit * (wave(x, y) + height * math.exp(-(math.dist((x, y), X[17]) ** 2) / 1e-4))

    learner = tell_all(ll.Learner(SQUARE, ll.Accuracy(0.05)), X, [oracle(*each) for each in X])
    assert learner.result().flagged.index.tolist() == [17]
    result = teach(learner, oracle, 12).result()
    assert set_aside(result) == []
    assert result.predict(X[17])[0] == pytest.approx(oracle(*X[17]), rel=0.02)


PLATEAUS = {
    "zero on half": lambda x, y: max(0, x - y) * (2 + x),
    "a jump to zero": lambda x, y: wave(x, y) * (x < 0.5),
    "a jump to minus one": lambda x, y: wave(x, y) if x < 0.7 else -1,
    "clipped at 999": lambda x, y: min(999, 1400 * x * (1 + y) / 2 + 1),
    "clipped at 999, steeply": lambda x, y: min(999, 30 + 10 * x + 3e4 * max(0, x + y - 1.3)),
    "a high step": lambda x, y: wave(x, y) if x + y < 1.6 else 5_000,
}


@pytest.mark.parametrize("oracle", PLATEAUS.values(), ids=PLATEAUS)
def test_a_plateau_is_kept(oracle):
    result = teach(ll.Learner(SQUARE, ll.Accuracy(0.01), **QUICK), oracle, 35).result()
    assert set_aside(result) == []


def test_rare_counts_are_kept():
    rng = np.random.default_rng(0)
    result = teach(ll.Learner(SQUARE, **QUICK), lambda x, y: rng.poisson(0.08), 60).result()
    assert result.data.value.any()
    assert result.flagged.empty


@pytest.mark.parametrize("seed", range(20))
def test_no_value_of_a_wide_distribution_is_implausible(seed):
    rng = np.random.default_rng(seed)
    for values in (rng.normal(0, 1e3, 50), rng.lognormal(70, 10, 50), rng.integers(-999, 999, 50)):
        assert sentinels_among(values.astype(float)) == (set(), set())
        assert absurd_size(values.astype(float)) == math.inf


def test_a_parallel_campaign_reaches_its_goal_through_garbage():
    spoilers = {2: lambda value: -999, 22: lambda value: 1.3 * value, 30: lambda value: 1e30}
    settings = Settings(SQUARE, ll.Accuracy(0.002), budget=120, **QUICK)
    simulation = Simulation(settings, spoiling(wave, spoilers), workers=4)
    assert simulation.run() == "goal"
    states = sorted(flag.state for _, flag in simulation.history.flagged)
    assert states == ["outlier", "sentinel", "sentinel"]
    assert nrmse(ll.Result(simulation.history, None), wave) < 0.002


def test_garbage_never_buys_runs_beyond_the_budget():
    oracle = spoiling(wave, {20: lambda value: 1e8 * value})
    result = until_done(ll.Learner(SQUARE, budget=25), oracle)
    assert (len(result.data), set_aside(result)) == (25, [20])


@pytest.fixture
def study():
    """Row 17 is wrong by too little to be noticed."""
    with ll.Learner(
        SQUARE, data=table_with(wave(*X[17]) + 0.005), path="study", **QUICK
    ) as learner:
        assert learner.result().flagged.empty
        return learner.result()


@pytest.mark.parametrize("name", ["row", "id", "evaluation", "point", "digits", "index", "series"])
def test_a_result_is_voided_and_restored(study, name):
    result = study.evaluations[17]
    which = {
        "row": 17,
        "id": result.id,
        "evaluation": result,
        "point": result.point,
        "digits": {"x": round(X[17, 0], 3)},
        "index": study.data.index[17:18],
        "series": study.data.loc[17],
    }[name]
    assert ll.void("study", which, reason="a bad mesh") == [result]
    void = ll.load("study")
    assert (void.data.status[17], void.data.f[17]) == ("void", study.data.f[17])
    assert "a bad mesh" in void.data.failure[17]
    assert len(void.fitted.evaluations) == 39
    ll.restore("study", which)
    assert ll.load("study").data.equals(study.data)


def test_a_void_takes_effect_in_an_open_learner_and_outlasts_a_new_import(study):
    with ll.Learner(SQUARE, path="study", **QUICK) as learner:
        assert nrmse(learner.result(), wave) > 1e-3
        learner.void(17)
        assert nrmse(learner.result(), wave) < 5e-4
    again = ll.Learner(SQUARE, data=study.data[["x", "y", "f"]], path="study").result()
    assert (len(again.data), set_aside(again)) == (40, [17])


def test_a_void_withdraws_the_claim():
    learner = ll.Learner(SQUARE, ll.Accuracy(0.05), path="study")
    assert until_done(learner, wave).reached
    learner.close()
    ll.void("study", *range(5, 20))
    assert not ll.load("study").reached
    assert ll.load("study").note


def test_the_user_can_vouch_for_a_sentinel():
    learner = ll.Learner(SQUARE, data=table_with(-999))
    learner.restore(17)
    result = learner.result()
    assert result.flagged.empty
    assert result.leave_one_out().actual[17] == -999


@pytest.mark.parametrize(
    ("which", "message"),
    [
        (40, "rows 0 to 39"),
        ({"x": 0.5}, "results match"),
        ({"x": 0.123456}, "No result matches"),
        ({"z": 1}, "Unknown input"),
        ("typo", "No result matches"),
        ([], "No result was named"),
    ],
)
def test_nothing_is_voided_unless_all_that_is_named_is_plain(study, which, message):
    with pytest.raises(ll.InputError, match=message):
        ll.void("study", *([which] if which == [] else [3, which]))
    assert ll.load("study").flagged.empty


def test_the_command_line_voids_lists_and_restores(study):
    def leadline(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).output

    point = f"x={X[17, 0]:.4f},y={X[17, 1]:.4f}"
    assert f"Voided x={X[17, 0]:.6g}" in leadline("void", "study", point, "3", "--reason", "<mesh>")
    flagged = json.loads(leadline("status", "study", "--json"))["flagged"]
    assert [(each["row"], each["state"]) for each in flagged] == [(3, "void"), (17, "void")]
    assert "row 17" in leadline("status", "study")
    assert "&lt;mesh&gt;" in ll.load("study").report().read_text()
    leadline("restore", "study", "3", "17")
    assert set_aside(ll.load("study")) == []


def test_a_test_may_come_back_in_a_table():
    table = table_with(2 * wave(*X[17]))
    with ll.Learner(SQUARE, data=table, path="study") as learner:
        (point,) = learner.ask()
    table.loc[40] = point | {"f": wave(**point)}
    with ll.Learner(SQUARE, data=table, path="study") as learner:
        (point,) = learner.ask()
    table.loc[41] = point | {"f": wave(**point)}
    result = ll.Learner(SQUARE, data=table, path="study").result()
    assert result.flagged.state.to_dict() == {17: "outlier"}
    result.data.to_csv("exported.csv")
    assert nrmse(ll.Learner(SQUARE, data="exported.csv").result(), wave) < 5e-4


@pytest.mark.parametrize("values", [X[:, 0] > 0.5, 1e33 * (1 + X[:, 0]), -2e3 * X[:, 0]])
def test_a_sentinel_is_found_among_flags_and_huge_or_negative_values(values):
    values = np.where(np.arange(40) == 17, -999, values)
    assert sentinels_among(values) == ({-999}, set())


def test_a_lone_code_that_could_be_a_limit_is_withheld_until_it_is_tested():
    learner = ll.Learner(SQUARE, data=table_with(9.99).assign(f=lambda k: 100 * k.f), **QUICK)
    assert learner.result().flagged.state.to_dict() == {17: "withheld"}
    result = teach(learner, lambda x, y: 100 * wave(x, y), 1).result()
    assert result.flagged.state.to_dict() == {17: "outlier"}


def test_a_lone_zero_does_not_cost_an_output_its_log_scale():
    oracle = spoiling(lambda x, y: 10 ** (6 * x * y - 4), {12: lambda value: 0})
    result = until_done(ll.Learner(SQUARE, ll.Accuracy(relative=0.02), budget=50, **QUICK), oracle)
    assert result.reached
    assert set_aside(result) == [12]


def test_a_ruling_lapses_with_its_test():
    learner = teach(ll.Learner(SQUARE, data=table_with(5.0), **QUICK), lambda x, y: 5.0, 1)
    assert learner.result().flagged.empty
    learner.void(40)
    assert teach(learner, wave, 2).result().flagged.state.to_dict() == {17: "outlier", 40: "void"}


def test_a_void_outlasts_a_new_column_but_not_a_correction(study):
    ll.void("study", 5, 17)
    table = study.data[["x", "y", "f"]].assign(g=X[:, 0])
    table.loc[17, "f"] = wave(*X[17])
    data = ll.Learner(SQUARE, data=table, path="study", **QUICK).result().data
    assert data.x[data.status == "void"].tolist() == [X[5, 0]]


def test_a_level_set_still_has_labels_after_a_void():
    with ll.Learner(
        SQUARE, ll.LevelSet(2.5), data=table_with(-999), path="study", **QUICK
    ) as learner:
        before = learner.result().level_set
    ll.void("study", 3)
    assert np.mean(ll.load("study").level_set.labels == before.labels) > 0.98


def test_a_jump_elsewhere_hides_no_outlier():
    x = np.linspace(0, 1, 50)
    values = np.sin(6 * x) + 1.5 * (x > 0.62) + 0.3 * (np.arange(50) == 10)
    assert 10 in tell_all(ll.Learner({"x": (0, 1)}), x[:, None], values).result().flagged.index


@pytest.mark.parametrize("seed", range(4))
def test_a_value_right_beside_a_jump_is_kept_on_whichever_side_the_test_falls(seed):
    def oracle(x):
        return x + (x >= 0.5)

    learner = ll.Learner({"x": (0, 1)}, seed=seed, strategy="random")
    x = np.linspace(0, 1, 21)
    tell_all(learner, x[:, None], oracle(x))
    learner._screen.suspect({"value": {10: 0.5}})
    assert learner.result().flagged.index.tolist() == [10]
    assert teach(learner, oracle, 2).result().flagged.empty


@pytest.mark.parametrize(("miss", "expected"), [(0.3, {}), (3, {40: "suspect"})])
def test_repeats_tell_noise_from_garbage(miss, expected):
    learner = tell_all(ll.Learner(SQUARE, **QUICK), X, [wave(*each) for each in X])
    learner.result()
    misses = [miss, 0.1, -0.1, 0.15, -0.08]
    tell_all(learner, X[:5], np.array([wave(*each) for each in X[:5]]) + misses)
    assert learner.result().flagged.state.to_dict() == expected
