import sys
from pathlib import Path

import pytest

import leadline as ll
from leadline.config import read_campaign_file


@pytest.fixture
def read(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def read(text):
        Path("case.toml").write_text(f'oracle = "math:sin"\ninputs.x = [0, 1]\n{text}')
        return read_campaign_file(Path("case.toml"))

    return read


def test_nested_strategies_schedules_and_rules(read):
    arguments = read("""
        initial = "10d"
        [strategy]
        type = "hand-over"
        After = 60
        first = { type = "lhs", size = 20 }
        [strategy.then]
        type = "take_turns"
        members = ["voronoi", { type = "qbc", spacing = "none", exploration.type = "cyclic" }]
        [[stop]]
        type = "cross-validated"
        rmse = 0.5
        [[stop]]
        type = "plateau"
        of = { type = "cross-validated", tolerance = 0.1, output = "a" }
    """)
    assert repr(arguments["strategy"]) == (
        "HandOver(LatinHypercube(size=20), TakeTurns(Voronoi(), QueryByCommittee(members=None, "
        "spacing=None, exploration=Cyclic(weights=(1.0, 0.5, 0.25, 0.0)))), after=60)"
    )
    watched = ll.CrossValidated(0.1, output="a")
    assert arguments["stop"] == [ll.CrossValidated(rmse=0.5), ll.Plateau(of=watched)]
    assert arguments["initial"] == "10d"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("strategy = 3", "strategy: Give a name in quotes or a table"),
        ("[strategy]\nfolds = 3", "strategy: type is missing. Add one of: auto"),
        ('[strategy]\ntype = "qbc"\nspaceing = 1', "strategy: .*Did you mean 'spacing'"),
        ('[strategy]\ntype = "sobol"\nsize = 1', "Unknown key 'size'. Choose from: type"),
        ('[strategy]\ntype = "sobol"\nbudget = 9', "Move it above the first"),
        ('[strategy]\ntype = "qbc"\nmembers = ["a"]', "only Python can give"),
        ('[strategy]\ntype = "hand-over"\nfirst = "lhs"', "then is missing"),
        ('[strategy]\ntype = "take-turns"\nmembers = "lhs"', "members must be a list"),
        (
            '[strategy]\ntype = "qbc"\nexploration = { type = "decaying", over = 0 }',
            "strategy: exploration: over must be a whole number",
        ),
        ('[stop]\ntype = "hold-out"', "stop: data is missing"),
        ('stop = "plato"', "stop: .*Did you mean 'plateau'"),
        ('[[stop]]\ntype = "cross-validated"', "exactly one of tolerance and rmse"),
    ],
)
def test_mistakes_name_the_key_and_the_remedy(read, text, complaint):
    with pytest.raises(ll.InputError, match=complaint):
        read(text)
