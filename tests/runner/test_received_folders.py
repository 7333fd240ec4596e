"""A folder from elsewhere may hold links in place of the files that Leadline writes."""

import os
from pathlib import Path

import pytest
from learning import SQUARE, smooth, teach
from typer.testing import CliRunner

import leadline as ll
from leadline.cli import app

LINKS = pytest.mark.parametrize("link", [os.symlink, os.link])


@pytest.fixture(autouse=True)
def precious():
    teach(ll.Learner(SQUARE, strategy="sobol", path="run"), smooth, 6).close()
    path = Path("thesis.tex").absolute()
    path.write_text("years of work")
    yield path
    assert path.read_text() == "years of work"


def leadline(*arguments):
    outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output


@LINKS
def test_a_report_a_table_and_a_surrogate_replace_the_link(link, precious, monkeypatch):
    monkeypatch.setattr("leadline.report.page._page", lambda *_: "the page")
    for name in ("report.html", "results.csv", "model.json"):
        link(precious, f"run/{name}")
    leadline("report", "run")
    leadline("export", "run", "run/results.csv", "--overwrite")
    leadline("export", "run", "run/model.json", "--overwrite")
    assert Path("run/report.html").read_text() == "the page"
    assert len(Path("run/results.csv").read_text().splitlines()) == 7
    assert ll.Model.load("run/model.json").outputs == ("value",)


def test_nothing_is_made_where_a_link_leads(monkeypatch):
    monkeypatch.setattr("leadline.report.page._page", lambda *_: "the page")
    Path("site").mkdir()
    for name in ("report.html", "journal.lock", "suggested-1.csv", "results.csv"):
        Path("run", name).unlink(missing_ok=True)
        Path("run", name).symlink_to(f"../site/{name}")
    Path("run/page.html").symlink_to("../site")
    Path("earlier.csv").write_text("x,y,value\n0.5,0.5,0.56\n")
    Path("a.toml").write_text('data="earlier.csv"\npath="run"\n[inputs]\nx=[0,1]\ny=[0,1]\n')
    leadline("report", "run")
    leadline("run", "a.toml")
    with pytest.raises(ll.InputError, match="--overwrite"):
        leadline("export", "run", "run/results.csv")
    with pytest.raises(ll.InputError, match="is a folder"):
        leadline("report", "run", "run/page.html")
    assert Path("run/suggested-2.csv").is_file()
    assert not list(Path("site").iterdir())


@LINKS
def test_a_linked_journal_or_lock_becomes_the_folders_own(link, precious):
    original = Path("run/journal.jsonl").rename("original.jsonl").absolute()
    before = original.read_bytes()
    link(original, "run/journal.jsonl")
    Path("run/journal.lock").unlink()
    link(precious, "run/journal.lock")
    teach(ll.Learner(SQUARE, strategy="sobol", path="run"), smooth, 1).close()
    assert original.read_bytes() == before
    assert len(ll.load("run").evaluations) == 7


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to("../unmounted"), "a link to ../unmounted, which is no file"),
        (lambda path: path.symlink_to("../thesis.tex"), "damaged at line 1"),
        (os.mkfifo, "is no file"),
    ],
)
def test_a_journal_that_is_something_else_is_refused(make, message):
    Path("run/journal.jsonl").unlink()
    make(Path("run/journal.jsonl"))
    with pytest.raises(ll.JournalError, match=message):
        ll.Learner(SQUARE, path="run")
    assert not Path("unmounted").exists()


@pytest.mark.usefixtures("shared_ray", "local_planning")
def test_logs_stay_in_the_folder():
    Path("site").mkdir()
    Path("run/logs").symlink_to("../site")
    oracle = ll.Command("echo {{x}} {{y}}", outputs={"value": r"(\S+) "})
    ll.Campaign(SQUARE, oracle, budget=7, workers=1, path="run", strategy="sobol").run()
    assert list(Path("run/logs").glob("*/command.log"))
    assert not list(Path("site").iterdir())
