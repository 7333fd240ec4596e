"""Surrogates other than the GP."""

import importlib
import os
from pathlib import Path

import numpy as np
import pytest
from learning import FRESH, SQUARE, nrmse, smooth, teach
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression

import leadline as ll
from leadline.strategies import HandOver, QueryByCommittee
from leadline.surrogates import PlainGP

OWN_MODULE = """
import os
from pathlib import Path
from leadline.surrogates import PlainGP

class Traced(PlainGP):
    def fit(self, x, y):
        Path(f"trained-in-{os.getpid()}").touch()
        return super().fit(x, y)
"""


def test_the_regressor_gets_unit_inputs_and_all_results_in_the_users_units():
    space = ll.Space({"p": ll.Real(1, 100, log=True), "k": ll.Choice(["a", "b", "c"])})
    learner = ll.Learner(space, strategy="voronoi", surrogate=LinearRegression())
    result = teach(learner, lambda p, k: 500 + np.log10(p) + 7 * (k == "b"), 12).result()
    assert result.predict({"p": [10, 100], "k": ["b", "c"]}) == pytest.approx([508, 502])
    assert result.leave_one_out()["predicted"].tolist() == pytest.approx(result.data["value"])
    assert np.isnan(result.error)
    with pytest.raises(ll.LeadlineError, match="gives no standard deviation"):
        result.predict({"p": 10, "k": "a"}, return_std=True)


def test_a_committee_predicts_with_its_spread():
    result = teach(ll.Learner(SQUARE, strategy="qbc", surrogate="committee"), smooth, 40).result()
    assert nrmse(result, smooth) < 0.25
    at_results = result.predict(result.data, return_std=True)[1]
    assert at_results.max() < 0.1 * result.predict(FRESH, return_std=True)[1].mean()


def test_load_predicts_only_with_a_model_that_was_asked_for(caplog):
    def oracle(x, y):
        return None if x < 0.3 else {"a": smooth(x, y), "b": x if y < 0.6 else None}

    trees = ExtraTreesRegressor(5)
    with ll.Learner(SQUARE, strategy="sobol", seed=3, path="run", surrogate=trees) as learner:
        result = teach(learner, oracle, 50).result()
    loaded = ll.load("run")
    assert loaded.data.equals(result.data)
    chances = loaded.probability_valid([[0.1, 0.2], [0.7, 0.2], [0.7, 0.9]], "b")
    assert chances.round().tolist() == [0, 1, 0]
    with pytest.raises(
        ll.LeadlineError, match=r"ExtraTreesRegressor\(n_estimators=5\).*surrogate="
    ):
        loaded.predict(FRESH)
    assert ll.load("run", surrogate=trees).predict(FRESH).equals(result.predict(FRESH))
    assert not caplog.text
    assert nrmse(ll.load("run", surrogate="gp"), smooth, FRESH[FRESH[:, 0] > 0.3], "a") < 0.05
    assert "Predictions now come from 'gp'" in caplog.text


def test_the_gps_verdict_is_not_claimed_for_another_model():
    with ll.Learner(SQUARE, ll.Accuracy(0.2), "sobol", path="run") as learner:
        assert teach(teach(learner, smooth, 30), smooth, 10).result().reached
    other = ll.load("run", surrogate=LinearRegression())
    assert not other.reached
    assert np.isnan(other.error)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"strategy": "auto"}, "needs the GP.*such as 'lola-voronoi'"),
        ({"strategy": HandOver("sobol", "ame", 20)}, "needs the GP"),
        ({"goal": ll.Accuracy(0.1)}, "replace the goal by a stopping rule"),
        ({"surrogate": "forest"}, "Choose from: gp, stationary-gp, committee"),
        ({"surrogate": smooth}, "must be a scikit-learn regressor"),
        ({"strategy": "qbc", "budget": 20_000}, "above the 12,000"),
    ],
)
def test_what_cannot_work_is_refused(options, complaint):
    with pytest.raises(ll.InputError, match=complaint):
        ll.Learner(SQUARE, **{"strategy": "sobol", "surrogate": LinearRegression()} | options)


@pytest.mark.usefixtures("shared_ray")
def test_a_campaign_with_a_committee_and_a_regressor_from_the_users_module(monkeypatch):
    Path("own_regressor.py").write_text(OWN_MODULE)
    monkeypatch.syspath_prepend(Path.cwd())
    own = importlib.import_module("own_regressor").Traced()
    options = {"strategy": QueryByCommittee([own, PlainGP(0.5)]), "surrogate": own}
    options |= {"stop": ll.CrossValidated(0.2), "candidates": FRESH, "workers": 2, "path": "run"}
    result = ll.Campaign(SQUARE, smooth, budget=80, **options).run()
    assert (result.stop_reason, result.reached) == ("cross_validated", False)
    (trace,) = Path().glob("trained-in-*")
    assert trace.name != f"trained-in-{os.getpid()}"
    assert all(row in FRESH.tolist() for row in result.data[["x", "y"]].to_numpy().tolist())
    assert nrmse(result, smooth) < 0.2

    journal = Path("run/journal.jsonl").read_bytes()
    again = ll.Campaign(SQUARE, smooth, budget=90, **options).run()
    assert Path("run/journal.jsonl").read_bytes() == journal
    assert np.array_equal(again.predict(FRESH), result.predict(FRESH))
