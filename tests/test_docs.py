"""The manual's links lead somewhere, its code runs, and its reference is complete."""

import dataclasses
import inspect
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from typing import get_args

import pytest
import typer

import leadline as ll
from leadline.cli import app
from leadline.config import read_campaign_file
from leadline.config_options import ALL_STRATEGIES, RULES
from leadline.config_tables import TopTable, keys_of
from leadline.entries import RECORD_TYPES, StopReason
from leadline.problem.goals import GOALS
from leadline.problem.space import KINDS
from leadline.strategies.schedules import SCHEDULES
from leadline.surrogates.snapshot import OutputFit

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMANDS = typer.main.get_command(app).commands
# These pages' examples run beside the tests of their subjects.
RUN_ELSEWHERE = {"data", "sensitivity", "sparse-grids", "using-results"}


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[name].read_text(), re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\(docs/([\w-]+)\.md", PAGES["README"].read_text())
    assert {"README", *linked} == set(PAGES)


def parameters(function):
    return inspect.signature(function).parameters


class CampaignWithoutRay(ll.Campaign):
    """Checks its arguments as ever, but spares the seconds that each campaign's actors cost."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        given = inspect.signature(super().__init__).bind(*arguments, **options).arguments
        self.shared = {name: given[name] for name in given.keys() & parameters(ll.Learner)}

    def run(self):
        oracle = self.oracle if inspect.isfunction(self.oracle) else self.oracle()
        with ll.Learner(**self.shared) as learner:
            while not learner.done:
                for point in learner.ask(4):
                    learner.tell(point, oracle(**point))
            return learner.result()


def run_page(name):
    """The page's variables after each of its blocks."""
    names, states = {"__name__": "__main__"}, []
    for code in blocks(name, "python"):
        exec(code, names)
        states.append(dict(names))
    return states


@pytest.mark.usefixtures("shared_ray")
def test_the_readme_reaches_its_goal():
    assert run_page("README")[0]["result"].reached


def test_the_tutorials_find_what_they_say(monkeypatch):
    monkeypatch.setattr(ll, "Campaign", CampaignWithoutRay)
    _, *answers = run_page("tutorials")
    assert [each["result"].reached for each in answers] == [True] * 4
    beam, design, safe = (answers[-1][name] for name in ("beam", "design", "safe"))
    assert answers[0]["sag"] == pytest.approx(beam(**design)["sag"], rel=0.02)
    assert 140 < beam(**safe)["stress"].max() < 150
    assert answers[2]["indices"].loc["temperature", "total"] < 0.01
    assert answers[3]["reduced"].dimensions == 1


@pytest.mark.parametrize(
    "name",
    [k for k in PAGES if blocks(k, "python") and k not in {"README", "tutorials", *RUN_ELSEWHERE}],
)
def test_the_python_of_other_pages_runs(name, monkeypatch):
    monkeypatch.setattr(ll, "Campaign", CampaignWithoutRay)
    shutil.copy(ROOT / "examples/sallen_key.cir.tmpl", ".")
    names = run_page(name)[-1]
    if name == "strategies":
        learner = ll.Learner(names["space"], strategy=names["HighAndUncertain"](), initial=3)
        for point in learner.ask(3):
            learner.tell(point, point["x"])
        assert len(learner.ask(2)) == 2
    else:
        assert names["result"].reached


@pytest.mark.parametrize(
    "text", [text for name in PAGES for text in blocks(name, "toml")], ids=lambda text: text[:20]
)
def test_toml_makes_a_campaign(text, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("beam.py").write_text(blocks("tutorials", "python")[0])
    Path("engine.py").write_text("def simulate(**inputs): ...\ndef allowed(T): return T > 800")
    Path("case.in.tmpl").write_text("{{x}}")
    Path("mesh").touch()
    keys = tomllib.loads(text)
    above = {"oracle": 'oracle = "engine.py:simulate"\n', "budget": "budget = 100\n"}
    text = "".join(line for key, line in above.items() if key not in keys) + text
    Path("case.toml").write_text(text if "inputs" in keys else f"{text}[inputs]\nx = [0, 1]")
    try:
        campaign = ll.Campaign(**read_campaign_file(Path("case.toml")))
    finally:
        for module in ("beam", "engine"):
            sys.modules.pop(module, None)
    assert (campaign.settings.goal is not None) == ("goal" in keys)


def test_command_lines_parse():
    shell = "".join(text for name in PAGES for text in blocks(name, "sh"))
    lines = [shlex.split(k, comments=True) for k in re.findall(r"^leadline (.*)", shell, re.M)]
    for name, *arguments in lines:
        COMMANDS[name].make_context(name, arguments)
    assert {name for name, *_ in lines} == set(COMMANDS)


def section(heading):
    return PAGES["reference"].read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def named_in(text):
    return set(re.findall(r"`([\w-]+)[`(]", text))


def row(text, start):
    (found,) = [k for k in re.findall(r"^\| .*", text, re.M) if start in k.partition(" | ")[0]]
    return found


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize("package", [ll, ll.strategies, ll.surrogates], ids=lambda k: k.__name__)
def test_the_reference_has_every_name_with_its_arguments(package):
    text = section("Names") + section("Errors")
    things = {k: v for k in package.__all__ if not inspect.ismodule(v := getattr(package, k))}
    assert things.keys() <= named_in(text)
    for name, listed in re.findall(r"`(\w+)\((.*?)\)`", text):
        if name in things:
            listed, real = re.findall(r"[\w.]+", listed), list(parameters(things[name]))
            if "..." in listed:
                real[len(listed) - 1 :] = ["..."]
            assert listed == real, name


def test_the_reference_has_every_option_with_its_default():
    listed = re.findall(r"^\| `(\w+)` \| `?(.*?)`? \|([ LT]*)\|", section("Options"), re.M)
    others = {"L": parameters(ll.Learner), "T": TopTable.model_fields}
    assert [(name, eval(default), marks.split()) for name, default, marks in listed] == [
        (name, each.default, [mark for mark, names in others.items() if name in names])
        for name, each in list(parameters(ll.Campaign).items())[2:]
    ]


def test_the_reference_has_every_member_and_stop_reason():
    result = ll.Learner({"x": (0, 1)}).result()
    assert public(result) - {"fitted", "records"} <= named_in(section("Result"))
    for kind in (ll.Campaign, ll.Learner):
        assert public(kind) <= named_in(row(section("Names"), f"`{kind.__name__}("))
    reasons = {reason for each in get_args(StopReason) for reason in get_args(each)}
    assert reasons == named_in(section("Stop reasons")) - {"stop_reason", *ll.__all__}


def test_the_reference_has_every_key_of_campaign_toml():
    text = section("Keys of campaign.toml")
    top = named_in(row(text, "At the top")) | named_in(section("Options"))
    assert TopTable.model_fields.keys() <= top
    tables = {f'type = "{kind}"': table for kind, table in (KINDS | GOALS).items()}
    for place, table in (tables | {"[oracle]": ll.Command, "`data`": ll.Table}).items():
        assert keys_of(table).keys() == named_in(row(text, place).partition(" | ")[2])
    for place, kinds in (("[stop]", RULES), ("[strategy]", ALL_STRATEGIES), ("explor", SCHEDULES)):
        assert kinds.keys() <= named_in(row(text, place))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_every_command_with_its_options(name):
    flags = {k for each in COMMANDS[name].params for k in each.opts + each.secondary_opts}
    listed = row(section("Commands"), f"`leadline {name} ")
    assert named_in(listed) == {flag for flag in flags if flag.startswith("--")}


def test_the_journals_page_has_every_field():
    kinds = {f"`{name}`": kind for name, kind in RECORD_TYPES.items()} | {"A GP": OutputFit}
    for start, kind in kinds.items():
        fields = {each.name for each in dataclasses.fields(kind)}
        assert fields <= named_in(row(PAGES["journal"].read_text(), start)), start
