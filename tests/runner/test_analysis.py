"""`Result.sensitivity` and `Result.reduce`, and the goals that they answer."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from learning import SQUARE, smooth, teach, tell_all, until_done
from scipy.stats import qmc
from sklearn.linear_model import LinearRegression

import leadline as ll
from leadline.config import read_campaign_file
from leadline.problem.functions import BOREHOLE, ISHIGAMI, rotated
from leadline.problem.observations import Observations
from leadline.report.answers import answers
from leadline.strategies.reduction.functions import (
    WIDE_STEP,
    Code,
    Interpolant,
    Process,
    central_differences,
)
from leadline.strategies.reduction.indices import Indices, sobol_indices
from leadline.strategies.reduction.request import Request
from leadline.strategies.reduction.search import Search
from leadline.strategies.reduction.subject import Subject
from leadline.strategies.sampling.sparse_grid import SparseGridSampler
from leadline.surrogates import SparseGrid
from leadline.surrogates.catalogue import KERNELS
from leadline.surrogates.snapshot import OutputFit
from leadline.surrogates.transforms import transforms_for

QUICK = {"surrogate": "stationary-gp"}
ALONE, PAIR = np.array([(1 + 0.02 * np.pi**4) ** 2 / 2, 49 / 8, 0]), 0.08 * np.pi**8 / 225
ISHIGAMI_INDICES = np.array([ALONE, ALONE + np.array([PAIR, 0, PAIR])]) / (ALONE.sum() + PAIR)


def covers(table, first, total):
    return all(
        np.all((table[f"{kind}_low"] <= truth) & (truth <= table[f"{kind}_high"]))
        for kind, truth in (("first", first), ("total", total))
    )


def test_sampled_indices_against_ishigamis_closed_form():
    function = Code(call=lambda x: 1e9 + ISHIGAMI.formula(np.pi * (2 * x - 1)))
    subject = Subject(ISHIGAMI.space, function, error=0.0)
    indices = sobol_indices(subject)
    assert covers(indices.table(subject), *ISHIGAMI_INDICES)
    assert indices.reach(subject) < 0.001


def test_an_interval_holds_for_an_error_of_any_shape():
    """In coordinates of an orthonormal basis, an index is a share of the squares."""
    rng = np.random.default_rng(0)
    for _ in range(300):
        model, miss = (each / np.linalg.norm(each) for each in rng.normal(size=(2, 3)))
        error = rng.uniform(0, 0.2)
        truth = model + error * miss
        low, high = Indices(model[:1] ** 2, np.zeros(1)).bounds(Subject(SQUARE, None, error=error))
        assert low - error**2 <= truth[0] ** 2 / (truth @ truth) <= high + error**2


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "sign"), [("linear", 1), ("log", -1), ("root", 1)])
def test_gradients_are_in_the_users_units_for_every_kernel(kernel, kind, sign):
    x = np.random.default_rng(0).random((30, 2))
    y = sign * np.exp(x @ [1, 2])
    fit = OutputFit(kernel, {}, transforms_for(y)[kind], 0, 1, 1e-4)
    process = Process(space=Observations(SQUARE).space, fit=fit, x=x, y=y, fitted=30)
    points = 0.1 + 0.8 * x[:4]
    step = WIDE_STEP if process.gp.covariance.can_jump else 1e-5
    expected = central_differences(process, points, step)
    assert process.gradient(points) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_the_goal_sensitivity_settles_on_the_indices_of_the_users_units():
    """A product of independent factors, which the GP models as a logarithm."""
    space = {"p": ll.Real(1, 30, log=True), "n": ll.Integer(1, 3), "fuel": ll.Choice(["a", "b"])}
    factor = {"a": 1, "b": 2}
    goal = ll.Sensitivity(0.02)
    with ll.Learner(space, goal, path="run", budget=90, **QUICK) as learner:
        result = until_done(learner, lambda p, n, fuel: p * n * factor[fuel])
    squares = np.array([899 / 2 * math.log(30) / 29**2, 14 / 3 / 4, 2.5 / 2.25])
    variance = squares.prod() - 1
    first, total = (squares - 1) / variance, squares.prod() * (1 - 1 / squares) / variance
    table = result.sensitivity()
    assert result.reached
    assert covers(table, first, total)
    assert np.abs(table["total_high"] - table["total"]).max() <= result.error <= 0.02
    assert list(table.index) == ["p", "n", "fuel"]
    assert table["distribution"].tolist() == [
        "log-uniform from 1 to 30",
        "equally likely integers from 1 to 3",
        "2 equally likely options",
    ]
    assert "indices within" in repr(result)
    assert ll.load("run").sensitivity()["total"].tolist() == pytest.approx(table["total"].tolist())
    with ll.Learner(space, goal, path="run", budget=90, **QUICK) as again:
        assert again.done

    reduced = result.reduce("anchored-anova", dimensions=2, anchor={"n": 2})
    reduced.save("model.json")
    loaded = ll.ReducedModel.load("model.json")
    with pytest.raises(ll.InputError, match="Cannot write"):
        reduced.save("absent/model.json")
    assert loaded.predict({"p": 5, "fuel": "b"}) == pytest.approx([20], rel=0.02)
    assert result.reduce("anova", dimensions=1).predict([5]) == pytest.approx([15], rel=0.03)
    with pytest.raises(ll.InputError, match="unordered options of fuel"):
        result.reduce()


def test_few_results_give_wide_intervals_and_a_warning(caplog):
    result = teach(ll.Learner(ISHIGAMI.space, strategy="sobol", **QUICK), ISHIGAMI, 14).result()
    table = result.sensitivity()
    assert (table["total_high"] - table["total_low"]).min() > 0.2
    assert "too much to rely on" in table.attrs["note"]
    assert "too much to rely on" in caplog.text


def test_several_outputs_and_a_constant_one():
    def oracle(x, y):
        return {"f": x, "g": x + 2 * y, "c": 1.0}

    learner = teach(ll.Learner(SQUARE, ll.Sensitivity(), **QUICK), oracle, 24)
    result = learner.result()
    assert result.reached
    assert list(result.sensitivity().index.unique("output")) == ["f", "g"]
    assert "c has had one value only" in result.sensitivity().attrs["note"]
    assert answers(result._findings, [])[1][-1].text == "No input has moved c."
    named = teach(ll.Learner(SQUARE, ll.Sensitivity(output="c"), **QUICK), oracle, 10).result()
    assert "c has had one value only" in named.note
    assert result.sensitivity("g")["first"].tolist() == pytest.approx([0.2, 0.8], abs=2e-3)
    for question in (result.sensitivity, result.reduce):
        with pytest.raises(ll.LeadlineError, match="meaningless: c has had one value"):
            question(output="c")
    with pytest.raises(ll.InputError, match="Name the output"):
        result.reduce()
    both = teach(ll.Learner(SQUARE, **QUICK), lambda x, y: {"f": x, "g": y}, 10).result()
    assert both.sensitivity().loc[("g", "y"), "total"] == pytest.approx(1, abs=2e-3)


def test_a_constant_output_beside_a_real_one_does_not_block_a_reduction():
    learner = ll.Learner(SQUARE, ll.Reduction(0.9, "anova"), budget=60, **QUICK)
    assert until_done(learner, lambda x, y: {"f": x + y, "c": 2.5}, batch=4).reached


def test_a_failed_region_gives_no_numbers():
    x = qmc.Sobol(2, rng=0).random(64)
    y = x @ [1, 2]
    learner = ll.Learner(SQUARE, ll.Sensitivity(), **QUICK)
    result = tell_all(learner, x, np.where(x[:, 0] > 0.75, np.nan, y)).result()
    assert "no value in about" in result.note
    with pytest.raises(ll.LeadlineError, match=r"no value in about 2\d%"):
        result.sensitivity()


@pytest.mark.usefixtures("shared_ray")
def test_a_failing_region_ends_the_campaign():
    def oracle(x, y):
        return math.sin(3 * x) * y if x < 0.7 else None

    arguments = {"goal": ll.Sensitivity(), "budget": 300, **QUICK}
    learnt = until_done(ll.Learner(SQUARE, **arguments), oracle)
    ran = ll.Campaign(SQUARE, oracle, workers=2, path="run", **arguments).run()
    for result in (learnt, ran, ll.load("run")):
        assert (result.stop_reason, result.reached) == ("unanswerable", False)
        assert "has no value in about" in result.note
        assert len(result.data) < 100


def test_failures_at_random_are_not_taken_for_a_region():
    """In these draws, the classifier alone finds part of the space doubtful."""
    x = qmc.Sobol(2, rng=0).random(32)
    for seed in (0, 5):
        unlucky = np.random.default_rng(seed).random(32) < 0.25
        learner = ll.Learner(SQUARE, **QUICK)
        result = tell_all(learner, x, np.where(unlucky, np.nan, x @ [1, 2])).result()
        chance, table = result.probability_valid(result.reference_points), result.sensitivity()
        assert np.mean(chance < chance.max() / 2) > 0.02
        assert table["total"].tolist() == pytest.approx([0.2, 0.8], abs=2e-3)
        assert f"failed ({unlucky.sum()}) are put down to chance" in table.attrs["note"]


def test_a_region_in_which_one_output_is_missing_concerns_it_alone():
    learner = ll.Learner(SQUARE, strategy="sobol", **QUICK)
    result = teach(learner, lambda x, y: {"f": x} | ({"g": y} if x < 0.7 else {}), 40).result()
    assert result.sensitivity("f")["total"].tolist() == pytest.approx([1, 0], abs=2e-3)
    with pytest.raises(ll.LeadlineError, match="g has no value in about"):
        result.sensitivity("g")


def test_what_cannot_be_analysed_is_refused_before_any_run():
    triangle = ll.Space(SQUARE.inputs, lambda x, y: x + y < 1)
    with pytest.raises(ll.InputError, match="depend on each other"):
        ll.Learner(triangle, ll.Sensitivity())
    with pytest.raises(ll.InputError, match="unordered options"):
        ll.Learner({"x": (0, 1), "fuel": ll.Choice(["a", "b"])}, ll.Reduction())
    with pytest.raises(ll.InputError, match="Leave out candidates"):
        ll.Learner(SQUARE, ll.Sensitivity(), candidates=[[0, 0], [1, 1]])
    with ll.Learner(triangle, strategy="sobol", path="run", **QUICK) as learner:
        teach(learner, smooth, 8)
    with pytest.raises(ll.LeadlineError, match="the constraint makes"):
        ll.load("run").sensitivity()


def test_a_regressor_is_analysed_with_its_cross_validated_error():
    learner = ll.Learner(SQUARE, strategy="sobol", surrogate=LinearRegression())
    result = teach(learner, lambda x, y: x + 2 * y + 8 * (x - 0.5) * (y - 0.5), 64).result()
    assert covers(result.sensitivity(), np.array([3, 12]) / 31, np.array([19, 28]) / 31)
    with pytest.raises(ll.LeadlineError, match=r"^This reduced model calls a scikit-learn"):
        result.reduce("anova").save("model.json")


def test_the_goal_reduction_keeps_its_share_of_the_simulator():
    problem = rotated(8)
    with ll.Learner(problem.space, ll.Reduction(0.98), path="run", budget=200, **QUICK) as learner:
        result = until_done(learner, problem)
    reduced = ll.load("run").reduce()
    assert result.reached
    assert reduced.dimensions == 3
    assert 0.98 <= reduced.share_interval[0] <= 1 - problem.nrmse(reduced.predict) ** 2
    assert "(goal 0.98) with 3 dimensions" in repr(result)
    assert problem.nrmse(result.predict) < 0.1


def test_a_share_allows_for_a_ripple_that_the_surrogate_has_not_resolved():
    x = qmc.Sobol(2, rng=1).random(2048)
    y = x[:, 0] + 0.02 * np.sin(997 * x[:, 1])
    grid = SparseGrid(2, 1, "centred")
    whole = Interpolant(grid=grid.fit(grid.points[:, 0]))
    error = (y - x[:, 0]).std() / y.std()
    subject = Subject(SQUARE, whole, error=0.85 * error)
    assert Search(subject, Request("anova")).model().share_interval[0] <= 1 - error**2
    assert covers(sobol_indices(subject).table(subject), *2 * [np.array([1 - error**2, error**2])])


def test_reduce_finds_directions_that_the_campaigns_gp_cannot_express():
    problem = rotated(30)
    x, y = problem.test_set(512)
    learner = ll.Learner(problem.space, strategy="sobol", **QUICK)
    result = tell_all(learner, x[:320], y[:320]).result()
    reduced = result.reduce(dimensions=3)
    errors = [np.mean((each.predict(x[320:]) - y[320:]) ** 2) for each in (reduced, result)]
    assert errors[0] < 0.01 * y.var() < errors[1] / 10


@pytest.mark.parametrize(
    ("lines", "goal"),
    [
        ('type = "sensitivity"', ll.Sensitivity(0.01)),
        ('keep = 0.95\nmethod = "Anchored ANOVA"', ll.Reduction(0.95, "anchored-anova")),
    ],
)
def test_the_goals_in_a_campaign_file(lines, goal, monkeypatch):
    monkeypatch.syspath_prepend(".")
    file = Path("case.toml")
    file.write_text(f'oracle = "learning:smooth"\n[inputs]\nx = [0, 1]\n[goal]\n{lines}\n')
    assert read_campaign_file(file)["goal"] == goal


def test_a_sparse_grid_campaign_answers_from_its_grid():
    space, strategy = {"x": (0, 2), "y": (0, 1), "idle": (0, 1)}, SparseGridSampler(level=3)
    with ll.Learner(space, strategy=strategy, path="run") as learner:
        assert until_done(learner, lambda x, y, idle: x * y).stop_reason == "exhausted"
    result = ll.load("run")
    assert result.predict([[1.7, 0.3, 0.9]]) == pytest.approx([0.51], abs=1e-12)
    assert result.sensitivity()["total"].tolist() == pytest.approx([4 / 7, 4 / 7, 0], abs=1e-12)
    assert result.reduce("anova").inputs == ("x", "y")
    assert "too few runs off the grid" in result.sensitivity().attrs["note"]
    assert result.sensitivity()["total_high"].tolist() == [1, 1, 1]
    x = np.random.default_rng(0).random((9, 2))
    off_grid = tell_all(ll.Learner(SQUARE, strategy="sparse-grid"), x, x[:, 0]).result()
    with pytest.raises(ll.LeadlineError, match="results off it do not enter"):
        off_grid.sensitivity()
    with pytest.raises(ll.InputError, match="more than the budget"):
        ll.Learner(space, strategy=strategy, budget=10)
    with pytest.raises(ll.InputError, match="needs results on its grid"):
        ll.Learner(space, surrogate="sparse-grid")


@pytest.mark.usefixtures("shared_ray")
def test_a_campaign_settles_sensitivity_on_a_sparse_grid():
    goal = ll.Sensitivity()
    result = ll.Campaign(
        ISHIGAMI.space, ISHIGAMI, goal, 500, workers=2, strategy="sparse-grid"
    ).run()
    assert result.reached
    assert covers(result.sensitivity(), *ISHIGAMI_INDICES)


@pytest.mark.parametrize("goal", [ll.Accuracy(0.01), ll.Reduction(0.999, "anova")])
def test_the_other_goals_are_judged_on_a_sparse_grid(goal):
    result = until_done(ll.Learner(BOREHOLE.space, goal, "sparse-grid", budget=400), BOREHOLE)
    assert result.reached
    assert BOREHOLE.nrmse(result.predict) < goal.limit
    assert result.reduce("anova", 0.999).removed == ("x2", "x3", "x5")


@pytest.mark.parametrize("number", [0, 1])
def test_the_manuals_examples_reach_their_goals(number):
    page, namespace = Path(__file__).parents[2] / "docs/sensitivity.md", {}
    exec(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[number], namespace)
    assert namespace["learner"].result().reached
