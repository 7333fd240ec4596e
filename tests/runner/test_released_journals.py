"""Journals that release 0.1.0 wrote open whole, give the answers that it gave, and resume."""

import gzip
import json
import sys
from pathlib import Path

import pytest
import released
from learning import teach

import leadline as ll

KEPT = Path(__file__).with_name("released")
NAMES = ["killed", "outage", *released.LEARNERS]


def unpacked(name):
    content = gzip.decompress((KEPT / f"{name}.jsonl.gz").read_bytes())
    Path(name).mkdir()
    Path(name, "journal.jsonl").write_bytes(content)
    return content


def test_between_them_they_hold_every_kind_of_record():
    records = [json.loads(line) for name in NAMES for line in unpacked(name).splitlines()]
    kinds = "header run stop dispatch cancel release roster evaluation import relabel void"
    assert {each["type"] for each in records} == {*kinds.split(), "snapshot", "verdict"}
    for field in ("ridges", "validity", "presence", "replaces", "tables", "reference", "parts"):
        assert any(each.get(field) for each in records), field


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_the_same_answers(name):
    unpacked(name)
    then, now = json.loads((KEPT / f"{name}.json").read_text()), released.answers(ll.load(name))
    assert {column: now["data"][column] for column in then["data"]} == then["data"]
    for key in ("pending", "reached", "stop_reason", "errors", "note", "points"):
        assert now[key] == then[key], key
    assert now["valid"] == pytest.approx(then["valid"], abs=1e-3)
    # This one has no snapshot, so its model is today's fit.
    slack = 0.02 if name == "killed" else 1e-5
    for output, values in then["predictions"].items():
        assert now["predictions"][output] == pytest.approx(values, abs=slack)
        deviations = then["deviations"][output]
        assert now["deviations"][output] == pytest.approx(deviations, rel=0.01, abs=slack)


@pytest.mark.parametrize("name", released.LEARNERS)
def test_a_learner_carries_on(name):
    content, before = unpacked(name), ll.load(name)
    options, oracle = released.LEARNERS[name]
    with ll.Learner(**options, path=name) as learner:
        assert learner.pending == before.pending
        teach(learner, oracle, 1)
    assert ll.load(name).evaluations[:-1] == before.evaluations
    assert content.partition(b"\n")[2] in Path(name, "journal.jsonl").read_bytes()


@pytest.mark.usefixtures("shared_ray", "local_planning")
@pytest.mark.parametrize("name", ["killed", "outage"])
def test_a_campaign_carries_on_with_its_unchanged_oracle(name):
    unpacked(name)
    before = ll.load(name)
    budget = len(before.evaluations) + 3
    # A function's fingerprint is of its byte code.
    other_python = name == "killed" and sys.version_info[:2] != (3, 11)
    after = released.campaign(name, name, budget, accept_changed_oracle=other_python).run()
    assert after.evaluations[:-3] == before.evaluations
    assert all(point in [e.point for e in after.evaluations[-3:]] for point in before.pending)
    assert ll.load(name).evaluations == after.evaluations
