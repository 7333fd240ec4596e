"""The figures hold the right numbers."""

import dataclasses
import math
import time

import numpy as np
import pytest
from learning import SQUARE
from reporting import finished

import leadline as ll
from leadline.activity import Dispatch
from leadline.entries import Header, Run, Void
from leadline.history import History
from leadline.problem.verdict import Verdict
from leadline.report.levels import LABELS
from leadline.report.timeline import timeline
from leadline.strategies.settings import Settings

MIXED = {"p": ll.Real(0.1, 10, log=True), "n": ll.Integer(1, 3), "fuel": ll.Choice(["H2", "CO"])}
POINT = {"x": 0.5, "y": 0.5}


def engine(p, n, fuel):
    return math.log10(p) + 0.5 * n + (fuel == "CO")


@pytest.fixture(scope="module")
def mixed():
    return finished(MIXED, engine, ll.Accuracy(0.01))


def result_of(*records):
    history = History(Header(1, SQUARE.describe()))
    for record in records:
        history.apply(record)
    return ll.Result(history, None)


def run_for(goal, at=0.0):
    return dataclasses.replace(Run.of(Settings(SQUARE, goal)), at=at)


def test_slices_follow_the_simulator_within_their_band(mixed):
    along_p, along_n, along_fuel = mixed.plot.slices(at={"p": 1, "n": 3, "fuel": "H2"}).axes
    p, predicted = along_p.lines[0].get_data()
    assert (along_p.get_xscale(), p[0], p[-1]) == ("log", 0.1, 10)
    assert predicted == pytest.approx(np.log10(p) + 1.5, abs=0.02)
    _, deviation = mixed.predict({"p": 10, "n": 3, "fuel": "H2"}, return_std=True)
    band = along_p.collections[0].get_paths()[0].vertices
    assert np.ptp(band[band[:, 0] == 10, 1]) == pytest.approx(4 * deviation[0], rel=0.01)
    assert along_n.lines[0].get_xydata() == pytest.approx(
        np.array([[1, 0.5], [2, 1], [3, 1.5]]), abs=0.02
    )
    assert [each.get_text() for each in along_fuel.get_xticklabels()] == ["H2", "CO"]
    assert along_fuel.lines[0].get_ydata() == pytest.approx([1.5, 2.5], abs=0.02)


def test_predictions_are_those_left_out(mixed):
    figure = mixed.plot.predicted_against_actual()
    assert np.array_equal(figure.axes[0].collections[0].get_offsets(), mixed.leave_one_out())
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_bars_are_the_sobol_indices(mixed):
    (axes,) = mixed.plot.sensitivity().axes
    variances = np.array([1 / 3, 1 / 4, 1 / 6])
    assert [each.get_text() for each in axes.get_yticklabels()] == ["p", "fuel", "n"]
    widths = [bar.get_width() for bar in axes.containers[0]]
    assert widths == pytest.approx(variances / variances.sum(), abs=0.01)


def test_a_reduced_model_of_any_campaign(mixed):
    profile = mixed.plot.reduction("anova", dimensions=1).axes[0].lines[0]
    assert profile.get_ydata() == pytest.approx(np.log10(profile.get_xdata()) + 1.5, abs=0.05)


def test_mistakes_are_named(mixed):
    with pytest.raises(ll.InputError, match="Did you mean 'fuel'"):
        mixed.plot.points(["p", "fule"])
    with pytest.raises(ll.InputError, match="outside its bounds"):
        mixed.plot.slices(at={"p": 11})
    with pytest.raises(ll.LeadlineError, match="no level set"):
        mixed.plot.level_set()
    with pytest.raises(ll.InputError, match="no folder"):
        mixed.report()


def test_the_map_puts_each_label_and_the_boundary_in_its_place():
    goal = ll.LevelSet(0.9, margin=0.001, candidates={"x": 5, "y": 3})
    labels, surface, _ = finished(SQUARE, lambda x, y: 2 * x + y / 2, goal).plot.level_set().axes
    x, y = np.meshgrid(np.linspace(0, 1, 5), np.linspace(0, 1, 3))
    is_above = labels.collections[0].get_array() == list(LABELS).index("above")
    assert np.array_equal(is_above, 2 * x + y / 2 > 0.9)
    assert surface.collections[1].get_paths()[0].vertices @ [2, 0.5] == pytest.approx(0.9, abs=0.01)


def test_of_many_inputs_the_one_that_makes_runs_fail_is_shown():
    learner = ll.Learner({f"x{k}": (0, 1) for k in range(9)}, strategy="sobol")
    for point in learner.ask(40):
        learner.tell(point, None if point["x7"] > 0.6 else point["x5"])
    against_x7 = [k for k in learner.result().plot.points().axes if k.get_ylabel() == "x7"]
    _, valid, failed, *_ = (k.get_offsets()[:, 1] for k in against_x7[0].collections)
    assert valid.max() < 0.6 < failed.min()
    assert "x5" in [each.get_xlabel() for each in against_x7]


def test_convergence_keeps_the_verdicts_that_still_compare():
    def verdicts(*pairs):
        return [Verdict(count, errors={"value": error}) for count, error in pairs]

    result = result_of(
        run_for(ll.Accuracy(rmse=5)),
        ll.Evaluation(POINT, {"value": 1.0}),
        *verdicts((2, 70.0)),
        run_for(ll.Accuracy(0.1)),
        *verdicts((4, 0.4), (6, 0.3), (9, 0.2)),
        Void(retry=True),
        run_for(ll.Accuracy(0.01)),
        *verdicts((6, 0.25), (8, 0.1)),
    )
    trail, _, limit = result.plot.convergence().axes[0].lines
    assert trail.get_xydata().tolist() == [[4, 0.4], [6, 0.25], [8, 0.1]]
    assert limit.get_ydata()[0] == 0.01


@pytest.mark.parametrize("workers", [(1, 2, 1, 1), (None,) * 4])
def test_the_timeline_leaves_out_the_pause_before_a_resume(workers):
    spans = [(100, 10), (100, 20), (115, 5), (9_000, 10)]
    runs = [
        ll.Evaluation(POINT, {"value": 1.0}, started_at=start, seconds=seconds, worker=worker)
        for (start, seconds), worker in zip(spans, workers, strict=True)
    ]
    result = result_of(run_for(None, 90), *runs[:3], run_for(None, 9_002), runs[3])
    bars = [
        each.get_extents() for each in result.plot.timeline().axes[0].collections[0].get_paths()
    ]
    found = [(bar.x0, bar.x1, round(bar.y0)) for bar in bars]
    assert found == [(0, 10, 0), (0, 20, 1), (15, 20, 0), (20, 30, 0)]
    assert "busy 90%" in timeline(result._findings).caption  # 45 s of 2 * 20 + 10.


def test_a_run_under_way_ends_when_the_result_was_taken(monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    result = result_of(run_for(None, now), Dispatch({"x": 0.5, "y": 0.5}, now - 100, 1, "node"))
    monkeypatch.setattr(time, "time", lambda: now + 10_000)
    assert result.plot.timeline().axes[0].get_xlim()[1] == pytest.approx(100)
