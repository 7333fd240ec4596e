from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leadline as ll
from leadline.problem.tables.earlier import EarlierData
from leadline.problem.tables.known_values import KnownValues

SENTINEL = Path(__file__).parent / "tables/sentinel.dat"
SPACE = ll.Space({"a": (0, 1), "b": (0, 1)})
A, B = np.random.default_rng(0).random((2, 40))
SCATTERED = [3, 8, 21, 30]


def table(sag, mass, a=A, b=B):
    return pd.DataFrame({"a": a, "b": b, "sag": sag, "mass": mass})


def filled(frame, rows, filler):
    frame = frame.copy()
    frame.loc[rows, ["sag", "mass"]] = filler
    return frame


def failed(data, space=SPACE):
    return sorted(EarlierData(data, space).runs().failures)


NARROW = table(0.6 + 0.2 * A, 100 + 10 * B)


@pytest.mark.parametrize("outputs", [None, "sag"])
def test_runs_with_a_filler_in_every_output_are_reported_failures(outputs):
    with ll.Learner(SPACE, path="c", data=SENTINEL, outputs=outputs) as learner:
        assert (learner.imported.added, learner.imported.failed) == (20, 4)
        assert "Took rows 5, 7, 13, 20 as failed" in str(learner.imported)
    failures = [each for each in ll.load("c").evaluations if each.status == "failed"]
    assert [each.point["a"] for each in failures] == [0.652, 0.836, 0.939, 0.838]
    assert ("sag = -1" if outputs else "sag = -1, mass = -1") in failures[0].failure
    with ll.Learner(SPACE, path="c", data=SENTINEL, outputs=outputs) as learner:
        assert learner.imported.added == 0


@pytest.mark.parametrize(
    "filler",
    [0, -1, -99, -999, -999.9, 9999, 99999999, 1e10, -1e30, float(np.float32(1e20)), 9.97e36],
)
def test_the_usual_fillers(filler):
    assert failed(filled(NARROW, SCATTERED, filler)) == SCATTERED


def test_several_fillers_and_one_among_widely_spread_values():
    assert failed(filled(filled(NARROW, [3], -1), [8], 1e30)) == [3, 8]
    assert failed(filled(table(10 + 500 * A, 2 + 40 * B), [3], -1)) == [3]


GRID = [each.ravel() for each in np.meshgrid(np.linspace(0, 1, 5), np.linspace(0, 1, 5))]


@pytest.mark.parametrize(
    "true",
    [
        table(np.maximum(A - 0.5, 0), np.maximum(A - 0.5, 0) * B),
        filled(NARROW, A + B < 1, 0),
        filled(NARROW, np.hypot(A - 0.5, B - 0.5) < 0.3, 0),
        filled(NARROW, [np.argmin(A + B)], 0),
        filled(table(5 + GRID[1], 9 + GRID[1], *GRID), GRID[0] == 0.5, 0),
        filled(table(4 * A - 2, 3 * B - 2), [3], -1),
        table(np.maximum(4 * A - 3, -1), np.maximum(8 * A - 5, -1)),
        table(8 * GRID[0] - 1, 16 * GRID[0] - 1, *GRID),
        table(np.sign(A - 0.5), np.sign(A - 0.5)),
        table(np.minimum(10 ** (8 * A), 1e6), np.minimum(10 ** (9 * A), 1e6)),
        table(*np.random.default_rng(0).poisson(0.7, (2, 40))),
        filled(NARROW, SCATTERED, 7.5),
        filled(NARROW, SCATTERED, -1).assign(status="ok"),
        filled(NARROW, SCATTERED, -1).assign(mass=NARROW.mass),
        table(0 * A, 0 * A),
    ],
)
def test_what_may_be_true_is_kept(true):
    assert failed(true) == []


def test_a_plateau_among_many_inputs_is_kept_and_mentioned():
    x = pd.DataFrame(np.random.default_rng(1).random((40, 12))).add_prefix("x")
    data = filled(x.assign(sag=NARROW.sag, mass=NARROW.mass), x.sum(axis=1) < 5.3, 0)
    runs = EarlierData(data, ll.Space(dict.fromkeys(x, (0, 1)))).runs()
    assert not runs.failures
    assert "may be a true plateau" in runs.notes[-1]


def test_small_batches_and_one_that_failed_altogether():
    for batch, failures in [
        (filled(NARROW[:3], [1], -999), 1),
        (filled(NARROW, A > 0, 1e30)[3:5], 2),
    ]:
        with ll.Learner(SPACE, strategy="sobol", path="c", data=batch) as learner:
            assert learner.imported.failed == failures
    assert list(ll.load("c").data.status) == ["ok", "failed", "ok", "failed", "failed"]


def test_a_test_set_with_fillers_is_refused():
    with pytest.raises(ll.InputError, match="rows 5, 7, 13, 20: every output holds a filler"):
        KnownValues(ll.HoldOut(SENTINEL, mee=1), SPACE)
