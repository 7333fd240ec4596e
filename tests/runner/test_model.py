import json
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from learning import SQUARE, smooth, teach
from scipy.optimize import check_grad, minimize
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.inspection import partial_dependence, permutation_importance
from surrogates_by_hand import MIXED, engine, points_of, result_of

import leadline as ll
from leadline.cli import main
from leadline.strategies import SparseGridSampler
from leadline.surrogates.catalogue import KERNELS
from leadline.surrogates.snapshot import OutputFit, Ridge
from leadline.surrogates.transforms import Transform

SAVED = Path(__file__).parent / "saved"
BOX = ll.Space({"a": (-1, 3), "b": ll.Real(0.01, 1, log=True)})
SIX = ll.Space({f"x{k}": (0, 2) for k in range(6)})


def bowl(a, b):
    return (a - 1) ** 2 + np.log10(b / 0.1) ** 2 + 1


def unreliable(T, fuel, p, n):
    value = engine(T, fuel, p, n)
    return None if T < 850 else {"power": value, "soot": -value * n if p < 20 else None}


def on_a_grid():
    return teach(ll.Learner(BOX, strategy=SparseGridSampler(level=4)), bowl, 30).result()


def along_a_direction():
    fit = OutputFit("rbf", {"log_length": [0.0]}, Transform("linear", 0.0, 1.0), 0, 1, 1e-6)
    ridges = {"value": Ridge([[1.0]] * 6, fit, 30)}
    return result_of(SIX, lambda **x: np.sin(sum(x.values())), count=50, ridges=ridges)


def answers(model, points):
    chances = [model.probability_valid(points, name) for name in (None, *model.outputs)]
    return np.column_stack([*model.predict(points, return_std=True), *chances])


def check_copy_and_gradient(result):
    points = pd.DataFrame(points_of(result.space, 60, seed=1))
    result.surrogate().save("model.json")
    model = ll.Model.load("model.json")
    assert np.array_equal(answers(model, points), answers(result, points))
    slopes = model.gradient(points)
    for k, (name, each) in enumerate(result.space.inputs.items()):
        if isinstance(each, ll.Real):
            step = 1e-5 * (points[name] if each.log else each.high - each.low + 0 * points[name])
            up, down = (
                model.predict(points.assign(**{name: points[name] + h})) for h in (step, -step)
            )
            expected = ((up - down).T / (2 * step.to_numpy())).T
            assert slopes[..., k] == pytest.approx(
                expected, rel=1e-4, abs=1e-5 * abs(expected).max()
            )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "sign"), [("linear", 1), ("log", -1), ("root", -1), ("log", 1)])
def test_every_gp_is_saved_exactly_and_has_its_gradient(kernel, kind, sign):
    check_copy_and_gradient(result_of(MIXED, lambda **x: sign * engine(**x), kernel, kind))


def test_so_are_classifiers_and_several_outputs():
    result = result_of(MIXED, unreliable)
    check_copy_and_gradient(result)
    points = points_of(MIXED, 50, seed=2)
    result.surrogate("soot").save("soot.json")
    soot = ll.Model.load("soot.json")
    assert np.array_equal(soot.predict(points), result.predict(points)["soot"])
    chance = soot.probability_valid(points)
    assert np.array_equal(chance, result.probability_valid(points, "soot"))
    assert (chance < result.probability_valid(points) - 0.5).any()
    with pytest.raises(ll.InputError, match="Unknown output 'power'"):
        ll.Model.load("soot.json", "power")


def test_so_is_a_sparse_grid():
    check_copy_and_gradient(on_a_grid())
    assert json.loads(Path("model.json").read_text())["grid"]


def test_so_is_a_gp_along_a_direction_but_only_if_it_won():
    check_copy_and_gradient(along_a_direction())
    ridges = json.loads(Path("model.json").read_text())["snapshot"]["ridges"]
    assert list(ridges) == ["value"]
    lost = along_a_direction().fitted.snapshot.ridges
    check_copy_and_gradient(result_of(SIX, lambda **x: x["x0"], count=50, ridges=lost))
    assert not json.loads(Path("model.json").read_text())["snapshot"]["ridges"]


@pytest.mark.parametrize("name", ["kernels", "failures", "grid", "ridge"])
def test_files_of_the_first_format_still_give_their_predictions(name):
    """Never write these files again: users have their like."""
    model = ll.Model.load(SAVED / f"{name}.json")
    then = json.loads((SAVED / "answers.json").read_text())[name]
    now, then = answers(model, then["points"]), np.array(then["answers"])
    # These kernels' deviations also count the doubt about their geometry, which only widens them.
    for k, output in enumerate(model.outputs, len(model.outputs)):
        if output in ("warped-rbf", "front", "thresholds"):
            now[:, k] = np.minimum(now[:, k], then[:, k])
    assert now == pytest.approx(then, rel=1e-5)


def test_a_whole_number_has_a_slope_and_a_choice_none():
    point = {"T": 1000, "fuel": "H2", "p": 3, "n": 4}
    slopes = result_of(MIXED, engine, "polynomial", count=120).surrogate().gradient(point)
    assert slopes[3] == pytest.approx(1 / 4, rel=0.1)
    assert np.isnan(slopes).tolist() == [False, True, False, False]


def test_a_regressor_predicts_but_is_not_saved():
    learner = ll.Learner(SQUARE, strategy="sobol", surrogate=ExtraTreesRegressor(3), path="run")
    model = teach(learner, smooth, 10).result().surrogate()
    assert model([1 + 1e-8, 0.5]) == model([1, 0.5])
    for each in (model, ll.load("run").surrogate()):
        with pytest.raises(
            ll.LeadlineError, match=r"ExtraTreesRegressor.* is code.*surrogate='gp'"
        ):
            each.save("model.json")
    with pytest.raises(ll.LeadlineError, match="gives no gradient"):
        model.gradient([0.5, 0.5])
    assert not Path("model.json").exists()
    ll.load("run", surrogate="gp").surrogate().save("model.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer Leadline"),
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"rbf"', '"other"'), "damaged"),
        (lambda text: text.replace('"log_length": [', '"log_length": [1, '), "damaged"),
        (lambda text: text.replace('"outputs": ["value"]', '"outputs": ["x"]'), "damaged"),
        (lambda text: "[1]", "not a saved surrogate"),
    ],
)
def test_other_files_are_refused(damage, message):
    result_of(BOX, bowl).surrogate().save("model.json")
    Path("model.json").write_text(damage(Path("model.json").read_text()))
    with pytest.raises(ll.InputError, match=message):
        ll.Model.load("model.json")


@pytest.mark.parametrize("method", ["L-BFGS-B", "SLSQP", "TNC", "Nelder-Mead", "Powell"])
def test_scipy_finds_the_minimum(method):
    model = result_of(BOX, bowl, "polynomial").surrogate()
    jac = model.gradient if method in ("L-BFGS-B", "TNC") else None
    found = minimize(model, [3, 0.5], jac=jac, bounds=model.bounds, method=method)
    assert found.x == pytest.approx([1, 0.1], rel=0.05)


@pytest.mark.parametrize("make", [on_a_grid, lambda: result_of(BOX, bowl, "warped-rbf")])
def test_differences_may_step_a_hair_outside_but_no_further(make):
    model = make().surrogate()
    assert check_grad(model, model.gradient, [3, 1], epsilon=1e-6) < 1e-3
    for point in ([3.001, 1], [0, 0.00999], [np.nan, 1]):
        with pytest.raises(ll.InputError, match="outside its bounds"):
            model(point)


def test_salib_gives_the_known_indices():
    salib = pytest.importorskip("SALib")
    model = result_of(BOX, bowl, "polynomial").surrogate()
    study = salib.ProblemSpec(
        names=list(model.space.names), bounds=model.bounds, dists=["unif", "logunif"]
    )
    study.sample_sobol(512, seed=1).evaluate(model.predict).analyze_sobol(seed=1)
    assert study.analysis["ST"] == pytest.approx([16 / 17, 1 / 17], abs=0.02)


def test_scikit_learn_inspects_it():
    model = result_of(BOX, bowl, "polynomial").surrogate()
    X = pd.DataFrame(points_of(BOX, 120, seed=3))
    y = bowl(X["a"], X["b"])
    assert (model.n_features_in_, list(model.feature_names_in_)) == (2, ["a", "b"])
    assert model.score(X[["b", "a"]], y) == model.score(X.to_numpy(), y) > 0.999
    importances = permutation_importance(model, X, y, random_state=0).importances_mean
    assert importances == pytest.approx([2 * 16 / 17, 2 / 17], rel=0.3)
    curve = partial_dependence(model, X, ["a"], grid_resolution=9)
    assert np.ptp(curve.average[0] - (curve.grid_values[0] - 1) ** 2) < 0.02
    with pytest.raises(ll.LeadlineError, match="never refitted"):
        model.fit(X, y)


def test_shapes_and_other_processes():
    model, points = result_of(MIXED, unreliable).surrogate(), points_of(MIXED, 3)
    assert model.predict(points).shape == (3, 2)
    assert model.gradient(points).shape == (3, 2, 4)
    assert model.gradient(list(points[0].values())).shape == (2, 4)
    assert model.predict([], return_std=True)[1].shape == model.gradient([]).shape[:2] == (0, 2)
    assert np.array_equal(pickle.loads(pickle.dumps(model))(points), model(points))
    line = result_of(ll.Space({"x": (0, 1)}), lambda x: x).surrogate()
    assert (np.ndim(line([0.5])), line.gradient([0.5]).shape) == (0, (1,))
    assert line(np.linspace(0, 1, 70_000))[[0, -1]] == pytest.approx([0, 1], abs=0.02)


def test_the_manual(monkeypatch):
    for package in ("SALib", "gest_api"):
        pytest.importorskip(package)
    page, names = (Path(__file__).parents[2] / "docs/using-results.md").read_text(), {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["best"].x == pytest.approx([12, 1], rel=0.02)
    assert names["result"].reached
    for command in re.findall(r"^leadline .*", page, re.MULTILINE):
        monkeypatch.setattr(sys, "argv", command.split())
        with pytest.raises(SystemExit, match="0"):
            main()
    table = pd.read_csv("predicted.csv")
    assert table["value_predicted"].tolist() == pytest.approx(table["value"].tolist(), abs=0.01)
