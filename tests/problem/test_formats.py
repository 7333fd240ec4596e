"""A program gets the very point that is recorded."""

import random
from pathlib import Path

import numpy as np
import pytest

import leadline as ll
from leadline.problem.evaluation import Evaluation
from leadline.problem.formats import Format, Rounding
from leadline.problem.programs.placeholders import filled
from leadline.strategies.planner import Planner


def campaign(line, space, **options):
    return ll.Campaign(space, ll.Command(["echo", line]), **{"budget": 40} | options)


def proposals(made, count):
    planner, points = Planner(made.settings), []
    while len(points) < count and (more := planner.ask(4)):
        planner.tell([Evaluation.from_return(each, np.sin(sum(each.values()))) for each in more])
        points += more
    return points, planner


@pytest.mark.parametrize("style", ["", "8", "12.9g", ".3e", "+.6f", ".2%", "012.4E", "30"])
def test_any_rounded_number_survives_its_format_within_the_bounds(style):
    rng, form = random.Random(0), Format.parse(style)
    for _ in range(300):
        scale = 10.0 ** rng.randint(*((0, 6) if form.kind in ("f", "%") else (-99, 99)))
        real = ll.Real(-rng.uniform(1, 2) * scale, rng.uniform(1, 2) * scale)
        for number in (real.low, real.high, rng.uniform(real.low, real.high)):
            rounded = Rounding(real, [form])(number)
            text = filled(f"{{{{x:{style}}}}}", {"x": rounded})
            assert float(text.replace("%", "e-2")) == rounded
            assert real.low <= rounded <= real.high
            assert len(text) == form.width or (not form.width and len(text) <= 20)
            assert rounded == pytest.approx(number, abs=scale * (1e-13 if not style else 0.1))


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "sobol"},
        {"strategy": "voronoi"},
        {"strategy": "random", "candidates": np.random.default_rng(0).uniform(0.2, 0.8, (50, 2))},
    ],
    ids=["sobol", "voronoi", "candidates"],
)
def test_only_allowed_points_that_survive_are_proposed(options):
    space = ll.Space({"x": (0.1234, 0.9876), "y": (0, 1)}, lambda x, y: x + y < 1.505)
    points, _ = proposals(campaign("{{x:.2f}} {{y:.1f}} {{y:.3e}}", space, **options), 32)
    assert len({tuple(each.values()) for each in points}) == 32
    for x, y in map(dict.values, points):
        assert (x, y) == (float(f"{x:.2f}"), float(f"{y:.3e}"))
        assert 0.1234 <= x <= 0.9876
        assert x + y < 1.505


def test_a_campaign_ends_when_its_format_has_no_more_values():
    points, planner = proposals(campaign("{{x:.1f}}", {"x": (0, 1)}, strategy="sobol"), 40)
    assert sorted(each["x"] for each in points) == [k / 10 for k in range(11)]
    assert planner.is_exhausted


def test_a_sparse_grid_keeps_its_nodes():
    space, grid = {"x": (1e-5, 9e-5), "y": (-1e-3, 1e-3)}, ll.strategies.SparseGridSampler(3)
    points, _ = proposals(campaign("{{x}} {{y:.6e}}", space, strategy=grid, budget=None), 999)
    assert all(float(filled("{{x}}", each)) == each["x"] for each in points)
    learner = ll.Learner(space, strategy=grid)
    for point in points:
        learner.tell(point, point["x"] * point["y"])
    assert learner.result().predict({"x": 2e-5, "y": 3e-4}) == pytest.approx(6e-9)
    with pytest.raises(ll.InputError, match="format of y moves them"):
        campaign("{{x}} {{y:.4f}}", space, strategy=grid, budget=None)


@pytest.mark.usefixtures("shared_ray", "local_planning")
def test_a_journal_of_unrounded_points_goes_on_without_running_them_again():
    options = {"strategy": "sobol", "path": "run"}
    with ll.Learner({"x": (0, 1)}, **options) as learner:
        for point in learner.ask(8):
            learner.tell(point, round(point["x"], 3))
    data = campaign("{{x:.3f}}", {"x": (0, 1)}, budget=16, workers=1, **options).run().data
    assert data["value"].nunique() == 16
    assert list(data["x"][8:]) == list(data["value"][8:])


@pytest.mark.parametrize(
    ("line", "kind", "message"),
    [
        ("{{x:8.4f}}", (-200, 200), "-200.0000 has 9 characters"),
        ("{{x:8.4f}}", (-100, 200), "-100.0000 has 9 characters"),
        ("{{x:9.3E}}", (-1, 1), "has 10 characters"),
        ("{{x:3d}}", ll.Integer(1, 1000), "1000 has 4 characters"),
        ("{{x:5}}", ll.Choice(["steel", "copper"]), "copper has 6 characters"),
        ("{{x:.2e}}", ll.Integer(1, 9999), "Give it more digits"),
        ("{{x:.3f}}", ll.Choice([1e-4, 1.0]), "turns 0.0001 into 0.0"),
        ("{{x:4}}", ll.Choice([0.12345, 2.0]), "turns 0.12345 into 0.12"),
        ("{{x:.5}}", ll.Choice(["steel1", "steel2"]), "several options down to 'steel'"),
    ],
)
def test_a_format_that_shifts_fields_or_changes_a_value_is_refused(line, kind, message):
    with pytest.raises(ll.InputError, match=message):
        campaign(line, {"x": kind})


def test_a_width_that_is_no_field_is_left_alone():
    assert (
        filled("{{x:1.6f}} {{x:8.4f}} {{x:6}}", {"x": -12.345678}) == "-12.345678 -12.3457 -12.35"
    )


@pytest.mark.parametrize("own", ["{{CASE_NAME}}", "{{ CASE : a }}", "{{2*x}}"])
def test_the_advised_escape_gives_the_text_to_the_letter(own):
    Path("deck").write_text(f"{own} {{{{x}}}}")
    with pytest.raises(ll.InputError) as error:
        ll.Command("true", templates="deck").check(["x"])
    escape = str(error.value).rpartition("write ")[2].removesuffix(".")
    Path("deck").write_text(escape + " {{x}} {{{{x}}}} {{{{1}}}}")
    command = ll.Command(f"echo {escape}", templates="deck")
    command.check(["x"])
    logs = command.attempt({"x": 0.5}).logs
    assert logs["deck"].decode() == own + " 0.5 {{x}} {{{{1}}}}"
    assert logs["stdout.log"].decode() == f"{own}\n"


def test_any_template_is_filled_or_refused_and_keeps_its_own_text():
    rng, pieces = random.Random(0), ["{{", "}}", "{", "}", "x", ":", ".3", "f", "9", " ", "\n", "!"]
    outcomes = set()
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(9)))
        assert filled(text.replace("x", "1").replace("f", "1"), {"x": 0.5}).count("{") == (
            text.count("{")
        )
        try:
            outcomes.add(filled("{{x" + text, {"x": 0.5})[:1] != "{")
        except ll.InputError:
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}
