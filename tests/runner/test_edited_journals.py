"""Journals that an editor, a script or a transfer has changed: read rightly, or refused."""

import codecs
import gzip
import json
import random
import zlib
from pathlib import Path

import pytest
from learning import SQUARE, smooth, teach

import leadline as ll
from leadline.journal import read_history
from leadline.journal_lines import encode, read_lines

RELEASED = Path(__file__).with_name("released")
JOURNAL = Path("run/journal.jsonl")


def lines_of(name, numbered):
    """Those of a released journal, as they are or as they would be written today."""
    content = gzip.decompress((RELEASED / f"{name}.jsonl.gz").read_bytes())
    if not numbered:
        return content.splitlines(keepends=True)
    return [encode(each.record, each.number) for each in read_lines(content, JOURNAL)]


def opened(lines):
    JOURNAL.parent.mkdir(exist_ok=True)
    JOURNAL.write_bytes(b"".join(lines))
    return read_history(JOURNAL.parent)


def state(history):
    names = ("evaluations", "pending", "failures", "snapshot", "verdict", "stop", "reached")
    return {name: getattr(history, name) for name in names}


def of_type(name, lines):
    return [k for k, line in enumerate(lines) if line.startswith(b'{"type":"%s"' % name.encode())]


def without(lines, k):
    return lines[:k] + lines[k + 1 :]


def signed(fields):
    body = json.dumps({k: v for k, v in fields.items() if k != "crc"}).encode()[:-1]
    return b'%s,"crc":"%08x"}\n' % (body, zlib.crc32(body))


@pytest.fixture(params=[False, True], ids=["released", "numbered"])
def numbered(request):
    return request.param


@pytest.mark.parametrize("name", ["outage", "imports"])
def test_doubled_lines_count_once(name, numbered):
    lines = lines_of(name, numbered)
    right = state(opened(lines))
    for k, line in enumerate(lines):
        assert state(opened([*lines[:k], line, *lines[k:]])) == right
    results = [lines[k] for k in of_type("evaluation", lines) + of_type("import", lines)]
    for more in (lines, lines[len(lines) // 2 :], results):
        assert state(opened(lines + more)) == right


@pytest.mark.parametrize("name", ["outage", "imports"])
def test_lines_in_any_order_give_the_same(name):
    lines = lines_of(name, numbered=True)
    right = state(opened(lines))
    for seed in range(5):
        assert state(opened(random.Random(seed).sample(lines, len(lines)))) == right


@pytest.mark.parametrize("name", ["rules", "sensitivity", "outage"])
def test_no_conclusion_outlasts_a_deleted_result(name, numbered, caplog):
    lines = lines_of(name, numbered)
    before = opened(lines).evaluations
    for k in of_type("evaluation", lines):
        opened(without(lines, k))
        result, gone = ll.load("run"), json.loads(lines[k])["id"]
        assert list(result.evaluations) == [each for each in before if each.id != gone]
        if len(result.evaluations) < len(before):
            assert (result.errors, result.reached, result.fitted.snapshot) == ({}, False, None)
            assert result.stop_reason in (None, "interrupted")
    assert "were deleted" in caplog.text


def test_a_resume_judges_afresh_and_is_then_believed(numbered):
    lines = lines_of("sensitivity", numbered)
    gone = of_type("evaluation", lines)[3]
    opened(without(lines, gone))
    with ll.Learner(SQUARE, ll.Accuracy(0.1), path="run") as learner:
        assert learner.pending == [json.loads(lines[gone])["point"]]
        errors = learner.result().errors
    assert ll.load("run").errors == errors != {}


def test_a_verdict_is_not_put_down_to_the_goal_of_an_earlier_run():
    teach(ll.Learner(SQUARE, ll.Accuracy(1e-9), "sobol", path="run"), smooth, 2).close()
    with ll.Learner(SQUARE, ll.Accuracy(0.9), "sobol", path="run") as learner:
        while not learner.done:
            teach(learner, smooth, 1, batch=10)
    lines = JOURNAL.read_bytes().splitlines(keepends=True)
    assert opened(lines).reached
    assert not opened(without(lines, of_type("run", lines)[1])).reached


RESAVED = {
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text,
    "CRLF": lambda text: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b" \n\n\t"),
    "no last newline": bytes.rstrip,
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_journal_opens_whole_and_resumes(form, numbered):
    lines = lines_of("rules", numbered)
    right = state(opened(lines))
    assert state(opened([RESAVED[form](b"".join(lines))])) == right
    teach(ll.Learner(SQUARE, strategy="sobol", path="run"), smooth, 1).close()
    assert list(ll.load("run").evaluations[:-1]) == right["evaluations"]


REFUSED = {
    "saved as UTF-16": lambda lines: [b"".join(lines).decode().encode("utf-16")],
    "header is missing.*has to be the header": lambda lines: lines[1:],
    "line 1 .*has to be the header": lambda lines: [b"#", *lines],
    "an import before it is missing": lambda lines: without(lines, of_type("import", lines)[0]),
    "with other inputs": lambda lines: lines + lines_of("mixed", False),
    "not one whole record": lambda lines: [*lines[:-2], lines[-2].strip(), lines[-1]],
    "checksum does not match": lambda lines: [*lines[:-1], lines[-1].replace(b"0", b"1").strip()],
    "its goal is wrong": lambda lines: [*lines, signed(json.loads(lines[2]) | {"goal": {"a": 1}})],
    "newer Leadline": lambda lines: [*lines, signed({"type": "curve"})],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_rightly_is_refused_with_its_cause(cause, numbered):
    with pytest.raises(ll.JournalError, match=cause):
        opened(REFUSED[cause](lines_of("imports", numbered)))


def mangled(lines, rng):
    lines = list(lines)
    for _ in range(rng.randint(1, 3)):
        k, other = rng.randrange(len(lines)), rng.randrange(len(lines))
        line, cut = lines[k], rng.randrange(len(lines[k]))
        match rng.randrange(5):
            case 0:
                del lines[k]
            case 1:
                lines.insert(other, line)
            case 2:
                lines[k], lines[other] = lines[other], line
            case 3:
                lines[k] = line[:cut] + rng.randbytes(1) + line[cut + 1 :]
            case 4:
                lines[k] = line[: cut + 1]
    return lines


@pytest.mark.parametrize("name", ["outage", "imports", "several-goals"])
def test_a_mangled_journal_is_refused_or_claims_nothing_new(name, numbered):
    lines, rng, read = lines_of(name, numbered), random.Random(0), 0
    whole = opened(lines)
    written = [each.record for each in read_lines(b"".join(lines), JOURNAL)]
    for _ in range(100):
        try:
            history = opened(mangled(lines, rng))
        except ll.JournalError:
            continue
        read += 1
        assert len({each.id for each in history.evaluations}) == len(history.evaluations)
        assert all(each.source or each in written for each in history.evaluations)
        assert history.verdict.count <= len(history.evaluations)
        assert not history.reached or len(history.evaluations) == len(whole.evaluations)
    assert read > 20
