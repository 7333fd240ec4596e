import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from learning import SQUARE, smooth, teach

import leadline as ll
from leadline import level_result

QUICK = {"strategy": "sobol", "surrogate": "stationary-gp"}


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    """Its budget is spent, and one result was told twice."""
    folder, goal = tmp_path_factory.mktemp("result") / "run", ll.LevelSet(0.9, margin=1e-6)
    with ll.Learner(SQUARE, goal, path=folder, budget=13, **QUICK) as learner:
        teach(learner, smooth, 1, 11)
        for _ in range(2):
            learner.tell({"x": 0.5, "y": 0.5}, smooth(0.5, 0.5))
        return learner.result()


def test_a_prediction_against_the_constraint_is_not_silent(caplog):
    space = ll.Space(SQUARE.inputs, lambda x, y: x < y)
    with ll.Learner(space, path="run", **QUICK) as learner:
        result = teach(learner, smooth, 1, 10).result()
    copies = [pickle.loads(pickle.dumps(result)), ll.load("run")]
    result.predict([[0.1, 0.9], [0.2, 0.3]])
    assert not caplog.messages
    for each in (result, result, *copies):
        each.predict([[0.1, 0.9], [0.75, 0.25]])
    assert ["fails at {'x': 0.75" in each for each in caplog.messages] == [True, False, False]
    assert "checked against the bounds only" in caplog.messages[-1]


def test_a_campaign_is_named_by_its_folder_its_journal_or_its_file(window):
    Path("case.toml").write_text(
        f"path = '{window.path}'\noracle = 'absent.py:f'\ninputs.x = [0, 1]"
    )
    for path in (str(window.path), window.path / "journal.jsonl", "case.toml"):
        loaded = ll.load(path, surrogate="auto")
        assert (loaded.path, loaded.stop_reason) == (window.path, window.stop_reason)
    assert window.stop_reason == "budget"


def test_a_repeated_result_is_no_failure(window):
    assert len(window.data) == len(window.leave_one_out()) + 1
    assert "failed" not in window.sensitivity().attrs["note"]


@pytest.mark.parametrize("work", [0, np.inf])
def test_the_volume_holds_whether_or_not_all_its_points_are_assessed(window, work, monkeypatch):
    monkeypatch.setattr(level_result, "VOLUME_WORK", work)
    found, fresh = ll.load(window.path).level_set, np.random.default_rng(0).random((20_000, 2))
    chance = found._assess(fresh)[1]["above"]
    shares = [chance.mean(), np.mean(chance > 0.975), np.mean(chance > 0.025)]
    assert found.volume.estimate == pytest.approx(shares[0], abs=0.01)
    assert shares[1] - 0.04 < found.volume.low < shares[1]
    assert shares[2] < found.volume.high < shares[2] + 0.04


def test_saving_a_surrogate_builds_no_model(window):
    script = (
        f"import leadline, sys; leadline.load('{window.path}').surrogate().save('saved.json');"
        "assert not {'torch', 'ray'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert ll.Model.load("saved.json")([0.5, 0.5]) == window.predict([0.5, 0.5])[0]


def test_a_fit_that_was_due_is_of_the_campaigns_own_kind():
    with ll.Learner(SQUARE, path="run", **QUICK) as learner:
        teach(learner, lambda x, y: x * y, 1, 24)
        loaded = ll.load("run")
        assert loaded.fitted.snapshot is None
        assert loaded.predict([0.3, 0.4]) == learner.result().predict([0.3, 0.4])


MISTAKES = {
    "must name a campaign's folder": lambda _: ll.load(None),
    "Model.load and leadline predict": lambda r: (r.surrogate().save("a.json"), ll.load("a.json")),
    "must name a saved surrogate": lambda _: ll.Model.load(None),
    "or from Model.load": lambda _: ll.Model("saved.json"),
    "must name a file": lambda r: r.surrogate().save(None),
    "output must be one name, not True": lambda r: r.predict([0, 0], True),
    "Points need the shape": lambda r: r.surrogate()(np.array(0.5)),
    "y needs finite numbers": lambda r: r.surrogate().score([[0, 0], [1, 1]], [1]),
    "labels come from the GP": lambda r: ll.load(r.path, "committee").level_set,
    "at must be a dict": lambda r: r.plot.slices(at=[0, 0]),
    "Unknown input 0": lambda r: r.plot.slices(inputs=0),
    "must name an HTML file": lambda r: r.report(["value"]),
    "Unknown output 3": lambda r: r.report(outputs=3),
    "journal": lambda r: (Path("a.html").symlink_to(r.path / "journal.jsonl"), r.report("a.html")),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(window, message):
    with pytest.raises(ll.LeadlineError, match=message):
        MISTAKES[message](window)
