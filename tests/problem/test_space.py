import numpy as np
import pandas as pd
import pytest

import leadline as ll

SPACE = ll.Space(
    {
        "T": (700, 1500),
        "p": ll.Real(0.1, 100, log=True),
        "stages": ll.Integer(1, 8),
        "fuel": ll.Choice(["H2", "CH4"]),
    }
)
POINT = {"T": 900.0, "p": 1.0, "stages": 3, "fuel": "CH4"}


def test_unit_coordinates_worked_by_hand():
    assert SPACE.encode(POINT)[0] == pytest.approx([0.25, 1 / 3, 2.5 / 8, 0.75])


def test_decoded_points_are_plain_within_bounds_and_encode_back():
    unit = np.vstack([np.zeros(4), np.ones(4), np.random.default_rng(0).random((200, 4))])
    points = SPACE.decode(unit)
    assert points[0] == {"T": 700, "p": 0.1, "stages": 1, "fuel": "H2"}
    assert points[1] == {"T": 1500, "p": 100, "stages": 8, "fuel": "CH4"}
    assert {tuple(map(type, point.values())) for point in points} == {(float, float, int, str)}
    assert SPACE.encode(points) == pytest.approx(SPACE.snap(unit), abs=1e-14)


def test_a_bound_in_single_precision_is_the_bound():
    space = ll.Space({"x": (0.1, 0.3), "y": (0.7, 1)})
    assert space.point({"x": np.float32(0.3), "y": np.float32(0.7)}) == {"x": 0.3, "y": 0.7}
    with pytest.raises(ll.InputError, match="outside"):
        space.point({"x": 0.3000001, "y": 1})


def test_every_form_of_table_means_the_same():
    shuffled = pd.DataFrame([POINT | {"note": "x"}] * 2).iloc[:, ::-1]
    columns = {name: [value] * 2 for name, value in POINT.items()}
    for table in (shuffled, columns, [list(POINT.values())] * 2):
        assert SPACE.encode(table).tolist() == SPACE.encode([POINT] * 2).tolist()


def test_all_options_of_a_choice_are_equally_far_apart():
    space = ll.Space({"kind": ll.Choice(["a", "b", "c"])})
    a, b, c = space.embed(space.encode(["a", "b", "c"]))
    assert [np.linalg.norm(p - q) for p, q in [(a, b), (b, c), (a, c)]] == pytest.approx([1] * 3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ll.Space({"T": (1500, 700)}), "'T'.*Swap them"),
        (lambda: ll.Space({"T": (1, 1)}), "Widen them"),
        (lambda: ll.Space({"T": (0, np.inf)}), "finite"),
        (lambda: ll.Space({"fuel": ["H2", "CH4"]}), "Choice"),
        (lambda: ll.Space({"status": (0, 1)}), "Rename"),
        (lambda: ll.Space({}), "1 to 200 inputs"),
        (lambda: ll.Real(0, 1, log=True), "above zero"),
        (lambda: ll.Integer(0.5, 3), "whole low"),
        (lambda: ll.Choice("abc"), "as a list"),
        (lambda: ll.Choice(["a", "a"]), "all different"),
        (lambda: ll.Space({"x": (0, 1)}, lambda z: True), "Name its arguments after"),
        (lambda: ll.Space({"x": (0, 1)}, max), "does not name its arguments"),
        (lambda: ll.Command("solver", folder=None), "folder must be a path"),
        (lambda: SPACE.point(POINT | {"T": 699}), "'T': 699 is outside"),
        (lambda: SPACE.point(POINT | {"T": np.nan}), "'T': nan is outside"),
        (lambda: SPACE.point(POINT | {"stages": 2.5}), "not a whole number"),
        (lambda: SPACE.point(POINT | {"fuel": "ch4"}), "Did you mean 'CH4'"),
        (lambda: SPACE.point({"T": 900}), "'p' is missing"),
        (lambda: SPACE.encode(np.zeros((3, 2))), r"shape \(n, 4\)"),
        (lambda: ll.Accuracy(2), "For 2%, write 0.02"),
        (lambda: ll.Accuracy(0.1, rmse=1), "exactly one"),
        (lambda: ll.Learner({"x": (0, 1)}, strategy="sobel"), "Did you mean 'sobol'"),
        (lambda: ll.Learner({"x": (0, 1)}, budget=50_000), "above the 12,000"),
        (lambda: ll.Learner(ll.Space({"i": ll.Integer(0, 9)}, lambda i: i > 9)), "allows none"),
        (lambda: ll.Learner(ll.Space({"x": (0, 1)}, lambda x: 1 / 0)), "constraint raised"),
        (lambda: ll.Learner(ll.Space({"x": (0, 1)}, lambda x: x - 0.5)), "constraint returned"),
    ],
)
def test_mistakes_name_their_cause(make, message):
    with pytest.raises(ll.InputError, match=message):
        make()
