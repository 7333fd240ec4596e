"""No claim without evidence, no open goal without a reason, and no run spent blind."""

import math

import numpy as np
import pandas as pd
import pytest
from learning import FRESH, SQUARE, nrmse, smooth, teach, tell_all, until_done
from simulation import Simulation

import leadline as ll
from leadline.importing import import_data
from leadline.problem.tables.earlier import earlier_data
from leadline.strategies.planner import Past, Planner
from leadline.strategies.settings import Settings
from leadline.surrogates import devices, surrogate


def plane(x, y):
    return x + 2 * y


def test_reopening_does_not_forget_that_the_initial_design_is_pending():
    with ll.Learner(SQUARE, ll.Accuracy(0.1), path="study") as learner:
        (slow,) = learner.ask()
        assert not teach(learner, plane, 25).done
    with ll.Learner(SQUARE, ll.Accuracy(0.1), path="study") as learner:
        assert not learner.done
        assert "initial design" in learner.result().note
        learner.tell(slow, plane(**slow))
        assert learner.result().reached


@pytest.mark.parametrize("strategy", ["auto", "sparse-grid"])
def test_round_off_in_a_constant_output_is_no_obstacle(strategy):
    def oracle(x, y):
        return {"f": plane(x, y), "mass": 2.5 + 1e-11 * math.sin(1e5 * x * y + 1e3 * x)}

    result = until_done(ll.Learner(SQUARE, ll.Accuracy(0.05), strategy, budget=150), oracle)
    assert result.reached
    assert "mass has had one value only" in result.note
    assert result.predict(FRESH, "mass") == pytest.approx(2.5, abs=1e-10)


@pytest.mark.parametrize(
    ("oracle", "budget", "words"),
    [
        (lambda x, y: float(f"{100 + 3 * smooth(x, y):.3g}"), 25, "print more digits"),
        (lambda x, y: int(math.sin(1e6 * x * y + 3e4 * x) > 0.9), 25, "count more events"),
        (lambda x, y: 300 + 1e-6 * math.sin(1e6 * x * y + 3e4 * x), 12, "round-off"),
        (lambda x, y: 2.5, 12, "check that the inputs reach the simulator"),
        (lambda x, y: math.sin(9 * x) * math.cos(7 * y), 12, "times the limit"),
        (plane, 3, "initial design"),
        (lambda x, y: None, 3, "no model"),
    ],
)
def test_a_goal_that_is_not_reached_says_why(oracle, budget, words):
    result = until_done(ll.Learner(SQUARE, ll.Accuracy(0.01), budget=budget), oracle)
    assert not result.reached
    assert words in result.note


def test_a_goal_that_was_never_judged_says_so():
    with ll.Learner(SQUARE, ll.Accuracy(0.01), path="study") as learner:
        tell_all(learner, FRESH[:5], np.arange(5.0))
    assert "not been judged" in ll.load("study").note


def test_imported_rows_earn_no_runs_without_a_refit():
    x = 0.3 * FRESH[:302]
    table = pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "value": [smooth(*each) for each in x]})
    settings = Settings(SQUARE, budget=45, surrogate="stationary-gp")
    simulation = Simulation(settings, smooth, 2, lambda point: 0.01, fit_seconds=10)
    import_data(simulation.journal, earlier_data(table, SQUARE, None), settings)
    settings.budget += 302  # The simulation counts all rows.
    simulation.run()
    for count, fitted in simulation.fitted_when_dispatched:
        assert count - 302 <= 2 * max(fitted - 302, settings.initial) + 5


@pytest.fixture
def unusable_gpu(monkeypatch):
    """Every fit fails unless it is on the CPU, where the test's other models are."""
    fit_snapshot, devices_used = surrogate.fit_snapshot, []

    def fit(*arguments):
        devices_used.append(devices.current())
        if devices_used[-1] != "cpu" or "broken" in devices_used:
            raise RuntimeError("CUDA error: no kernel image is available")
        return fit_snapshot(*arguments)

    monkeypatch.setattr(surrogate, "fit_snapshot", fit)
    yield devices_used
    devices.use("cpu")


def test_a_fit_that_fails_on_the_gpu_is_made_on_the_cpu(unusable_gpu):
    from leadline.actors.planning import SurrogateActor

    results = [ll.Evaluation.from_return(k, smooth(**k)) for k in SQUARE.decode(FRESH[:8])]
    request, actor = Planner(Settings(SQUARE), Past(results)).fit_request(), SurrogateActor()
    devices.use("cuda")
    first, second = actor.fit(request), actor.fit(request)
    assert first.snapshot.outputs["value"] == second.snapshot.outputs["value"]
    assert "no kernel image" in first.remark
    assert unusable_gpu == ["cuda", "cpu", "cpu"]


@pytest.mark.parametrize("workers", [1, 4])
def test_a_campaign_in_which_every_fit_fails_stops_early(unusable_gpu, workers):
    unusable_gpu.append("broken")
    simulation = Simulation(Settings(SQUARE, ll.Accuracy(0.01), budget=200), smooth, workers)
    with pytest.raises(ll.LeadlineError, match=r"(?s)3 fits have failed.*no kernel image"):
        simulation.run()
    assert len(simulation.history.evaluations) <= 24
    assert not simulation.history.pending


@pytest.mark.parametrize(
    "options",
    [
        {"goal": [ll.LevelSet(0.5, candidates=12, output="f"), ll.Accuracy(1e-6, output="g")]},
        {"strategy": "sparse-grid"},
    ],
)
def test_a_point_that_is_told_rounded_is_asked_for_once(options):
    learner, asked = ll.Learner({"x": (0, 1 / 3), "y": (0.1, 0.7 + 1 / 7)}, **options), []
    for _ in range(30):
        (point,) = learner.ask()
        asked.append(tuple(point.values()))
        told = {k: math.floor(v * 1e5) / 1e5 for k, v in point.items()}
        learner.tell(told, {"f": smooth(3 * told["x"], told["y"]), "g": smooth(**told)})
    assert len(set(asked)) >= 29  # A level set repeats one run, to see whether there is noise.


def test_the_stationary_gp_is_honoured_on_load_and_on_resume():
    def kernel(result):
        return result.fitted.covering.outputs["value"].kernel

    def cubic(x, y):
        return x**3 - x * y + 2 * y**2

    with ll.Learner(SQUARE, ll.Accuracy(0.1), path="study") as learner:
        assert kernel(tell_all(learner, FRESH[:30], cubic(*FRESH[:30].T)).result()) == "polynomial"
    assert kernel(ll.load("study", surrogate="stationary-gp")) in ("rbf", "matern52")
    assert ll.load("study", surrogate="stationary-gp").errors == {}
    assert ll.load("study", surrogate="gp").errors
    with ll.Learner(SQUARE, ll.Accuracy(0.1), path="study", surrogate="stationary-gp") as learner:
        assert kernel(learner.result()) in ("rbf", "matern52")
    assert kernel(ll.load("study", surrogate="gp")) == "polynomial"
    assert nrmse(ll.load("study"), cubic) < 0.01


def test_a_nearby_whole_number_is_another_point():
    learner = ll.Learner({"n": ll.Integer(0, 100_000)})
    (point,) = learner.ask()
    learner.tell({"n": point["n"] + 7}, 1.0)
    assert learner.pending == [point]


@pytest.mark.parametrize("is_cancelled", [True, False])
def test_a_result_told_twice_is_one_row_even_after_reopening(is_cancelled):
    with ll.Learner(SQUARE, path="study") as learner:
        (point,) = learner.ask()
        if is_cancelled:
            learner.cancel(point)
        learner.tell(point, 1.0)
        learner.tell(point, 1.0)
    with ll.Learner(SQUARE, path="study") as learner:
        learner.tell(point, 1.0)
    assert len(ll.load("study").evaluations) == 1


@pytest.mark.parametrize("renamed", [{"drag": 1.0, "Lift": 2.0}, {"cd": 1.0, "cl": 2.0}, 1.0])
def test_a_renamed_output_is_refused_on_resume(renamed):
    with ll.Learner(SQUARE, path="study") as learner:
        teach(learner, lambda x, y: {"drag": x, "lift": y}, 3)
    with ll.Learner(SQUARE, path="study") as learner:
        (point,) = learner.ask()
        with pytest.raises(ll.JournalError, match="in place of"):
            learner.tell(point, renamed)
        learner.tell(point, {"drag": 1.0})
    assert ll.load("study").outputs == ("drag", "lift")


def test_an_output_that_has_only_been_zero_is_searched_first():
    def oracle(x, y):
        return {"f": plane(x, y), "damage": max(0, 0.15 - 1.5 * math.dist((x, y), (0.62, 0.3)))}

    learner = ll.Learner(SQUARE, ll.Accuracy(0.05), budget=80, surrogate="stationary-gp")
    result = until_done(learner, oracle)
    assert result.data.damage.any()
