import copy
import math

import pytest
from drivers import finish, start

import leadline as ll

pytest.importorskip("gest_api")

from gest_api.vocs import VOCS, ContinuousVariable

from leadline.gest import Generator

LINE = {"variables": {"x": [0, 1]}, "objectives": {"f": "EXPLORE"}}
ENSEMBLE = """
    import math

    from gest_api.vocs import VOCS
    from libensemble import Ensemble
    from libensemble.alloc_funcs.start_only_persistent import only_persistent_gens
    from libensemble.specs import AllocSpecs, ExitCriteria, GenSpecs, LibeSpecs, SimSpecs

    from leadline.gest import Generator

    def simulate(point):
        value = math.sin(point["speed"] * point["x1"]) + point["x2"] + (point["fuel"] == "H2")
        return {"f": value if point["x1"] > 0.1 else math.nan}

    if __name__ == "__main__":
        vocs = VOCS(
            variables={"x1": [0, 1], "x2": [0, 1], "fuel": {"H2", "CH4"}},
            constants={"speed": 4.0},
            objectives={"f": "EXPLORE"},
        )
        generator = Generator(vocs, strategy="imse", surrogate="stationary-gp", path="run")
        local = LibeSpecs(comms="local", nworkers=2, gen_on_manager=True, final_gen_send=True)
        ensemble = Ensemble(
            libE_specs=local,
            gen_specs=GenSpecs(generator=generator, vocs=vocs, batch_size=4),
            sim_specs=SimSpecs(simulator=simulate, vocs=vocs),
            alloc_specs=AllocSpecs(alloc_f=only_persistent_gens),
            exit_criteria=ExitCriteria(sim_max=32),
        )
        ensemble.run()
        print(generator.learner.result())
"""


def test_inside_libensemble():
    pytest.importorskip("libensemble")
    assert "32" in finish(start(ENSEMBLE, name="ensemble.py"), "ensemble.py")
    result = ll.load("run")
    assert (len(result.data), result.pending) == (32, [])
    assert (result.data["status"] == "failed").tolist() == (result.data["x1"] <= 0.1).tolist()
    point = {"x1": 0.6, "x2": 0.3, "fuel": "H2"}
    assert result.predict(point) == pytest.approx([math.sin(2.4) + 1.3], abs=0.05)


def test_variables_become_inputs_and_only_objectives_are_learned():
    whole = ContinuousVariable(domain=[1, 9], dtype=int)
    variables = {"p": [1, 100], "n": {3, 1, 2}, "m": whole, "mesh": {64, 16}, "fuel": {"b", "a"}}
    vocs = VOCS(
        variables=variables, constants={"g": 9.8}, objectives={"f": "EXPLORE"}, observables={"o"}
    )
    generator = Generator(vocs, log=["p"], batch_size=3, strategy="sobol")
    assert list(generator.learner.space.inputs.values()) == [
        ll.Real(1, 100, log=True),
        ll.Integer(1, 3),
        ll.Integer(1, 9),
        ll.Choice([16, 64]),
        ll.Choice(["a", "b"]),
    ]
    a, b, c = copy.deepcopy(generator).suggest()
    assert (list(a), a["g"]) == ([*variables, "g"], 9.8)
    generator.ingest([a | {"f": 1.0, "o": "text"}, b | {"f": math.nan}, c | {"xopt_error": True}])
    result = generator.learner.result()
    assert (result.outputs, result.data["status"].tolist()) == (("f",), ["ok", "failed", "failed"])


def test_exactly_the_number_asked_for_or_none_and_a_resume_hands_out_what_was_pending():
    first = Generator(VOCS(**LINE), budget=3, path="run")
    points = first.suggest(2)
    with pytest.raises(ValueError, match="leaves only 1"):
        first.suggest(2)
    first.learner.close()
    second = Generator(VOCS(**LINE), budget=3, path="run")
    assert second.suggest(1) + second.suggest(2)[:1] == points
    assert second.suggest() == []


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"objectives": {"f": "MINIMIZE"}}, {}, "does not optimise"),
        ({"objectives": {}}, {}, "no output"),
        ({"objectives": {"status": "EXPLORE"}}, {}, "cannot name an output"),
        ({"constraints": {"c": ["LESS_THAN", 0]}}, {}, "LevelSet"),
        ({"variables": {"x": "CONTEXTUAL"}}, {}, "contextual"),
        ({"variables": {"x": ContinuousVariable(domain=[0, 1], dtype=(float, 3))}}, {}, "array"),
        ({}, {"log": True}, "list of variables"),
        ({}, {"log": ["X"]}, "Did you mean 'x'"),
        ({}, {"log": ["x"]}, "Variable 'x': A log scale"),
        ({}, {"goal": ll.Accuracy(0.1, output="g")}, "output 'g'"),
    ],
)
def test_what_cannot_work_is_refused_at_once(change, options, message):
    with pytest.raises(ValueError, match=message):
        Generator(VOCS(**LINE | change), **options)


def test_arguments_of_another_kind_are_refused():
    with pytest.raises(ll.InputError, match="must be a gest_api"):
        Generator(LINE)
    with pytest.raises(ll.InputError, match="list of dicts"):
        Generator(VOCS(**LINE)).ingest({"x": 0.5, "f": 1})
