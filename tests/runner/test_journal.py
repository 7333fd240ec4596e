import resource
import signal
import threading
from pathlib import Path

import pytest
from learning import SQUARE, smooth, teach

import leadline as ll

JOURNAL = Path("run/journal.jsonl")


def learner(space=SQUARE):
    return ll.Learner(space, strategy="sobol", path="run")


@pytest.fixture
def written():
    teach(learner(), smooth, 4).close()
    return JOURNAL.read_bytes()


def test_a_write_cut_off_at_any_byte_loses_only_that_line(written):
    complete = [line for line in written.splitlines() if b'"evaluation"' in line]
    ends = [written.index(line) + len(line) + shift for line in complete for shift in (-1, 0, 1)]
    for length in [*range(0, len(written), 37), *ends]:
        JOURNAL.write_bytes(written[:length])
        teach(learner(), smooth, 1).close()
        kept = sum(line in written[:length] for line in complete)
        assert len(ll.load("run").data) == kept + 1


@pytest.mark.parametrize("damage", [(b'"value":', b'"value":1'), (b'"outputs":{', b"\0\0\0")])
def test_damage_is_reported_with_its_line_and_left_alone(written, damage):
    JOURNAL.write_bytes(damaged := written.replace(*damage, 1))
    for open_folder in (learner, lambda: ll.load("run")):
        with pytest.raises(ll.JournalError, match="damaged at line 4"):
            open_folder()
    assert JOURNAL.read_bytes() == damaged


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"my notes", "damaged at line 1"),
        (b"\nmy notes", "damaged at line 2"),
        (b'{"type":"header","format":99}\n', "newer Leadline"),
    ],
)
def test_another_programs_file_is_not_overwritten(written, content, message):
    JOURNAL.write_bytes(content)
    with pytest.raises(ll.JournalError, match=message):
        learner()
    assert JOURNAL.read_bytes() == content


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": (0, 1), "y": (0, 2)}, r"'y' was Real\(low=0.0, high=1.0.*now Real\(low=0.0, high=2"),
        ({"x": (0, 1)}, "'y' was .* and is now absent"),
        ({"y": (0, 1), "x": (0, 1)}, "their order was x, y"),
    ],
)
def test_other_inputs_are_refused_by_name(written, inputs, message):
    with pytest.raises(ll.JournalError, match=message):
        learner(inputs)
    assert JOURNAL.read_bytes() == written


def test_a_second_writer_is_refused_until_the_first_is_gone():
    first = learner()
    with pytest.raises(ll.JournalError, match="in use"):
        learner()
    points = first.ask(2)
    del first
    assert learner().pending == points


def test_constant_reading_sees_a_growing_prefix():
    writer, counts = learner(), []
    writing = threading.Thread(target=teach, args=(writer, smooth, 200))
    writing.start()
    while writing.is_alive():
        counts.append(len(ll.load("run").evaluations))
    assert counts == sorted(counts)
    assert len(ll.load("run").data) == 200


def test_a_full_disk_gives_a_clear_error_and_the_result_can_be_told_again(written):
    writer = learner()
    (point,) = writer.ask()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (JOURNAL.stat().st_size + 20, usual[1]))
    try:
        with pytest.raises(ll.JournalError, match="Make room"):
            writer.tell(point, 7.0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        signal.signal(signal.SIGXFSZ, handler)
    writer.tell(point, 7.0)
    assert ll.load("run").data["value"].tolist()[4:] == [7.0]


def test_a_folder_without_a_campaign_says_so():
    with pytest.raises(ll.JournalError, match="holds no campaign"):
        ll.load("nowhere")


@pytest.mark.parametrize(
    ("path", "message"), [(None, "only if it was given path="), ("x" * 300, "name too long")]
)
def test_a_path_that_can_name_no_campaign_says_why(path, message):
    with pytest.raises(ll.LeadlineError, match=message):
        ll.load(path)
