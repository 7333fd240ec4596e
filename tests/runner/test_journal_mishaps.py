"""What may happen to a folder while it is in use, and file systems that lack something."""

import errno
import fcntl
import multiprocessing
import os
import shutil
import socket
import stat
import tempfile
from pathlib import Path

import pytest
from learning import SQUARE, smooth, teach

import leadline as ll

RUN = Path("run")
JOURNAL, LOCK = RUN / "journal.jsonl", RUN / "journal.lock"


def learner(path=RUN):
    return ll.Learner(SQUARE, strategy="sobol", path=path)


def stored(path=RUN):
    return len(ll.load(path).evaluations)


def replace(path, content):
    Path("draft").write_bytes(content)
    Path("draft").replace(path)


def edit_in_place_and_keep_the_times(_):
    before = JOURNAL.stat()
    JOURNAL.write_bytes(JOURNAL.read_bytes().replace(b'"value"', b'"VALUE"'))
    os.utime(JOURNAL, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_the_folder_for_a_copy(_):
    shutil.copytree(RUN, "copy")
    shutil.rmtree(RUN)
    os.rename("copy", RUN)


def move_and_link(_):
    JOURNAL.symlink_to(JOURNAL.rename("moved").absolute())


MISHAPS = {
    "same bytes": lambda _: replace(JOURNAL, JOURNAL.read_bytes()),
    "older copy": lambda older: replace(JOURNAL, older),
    "older copy in place": JOURNAL.write_bytes,
    "edited copy": lambda _: replace(JOURNAL, JOURNAL.read_bytes().replace(b"0.", b"1.")),
    "edited in place": edit_in_place_and_keep_the_times,
    "emptied": lambda _: os.truncate(JOURNAL, 0),
    "cut within a line": lambda older: os.truncate(JOURNAL, len(older) + 9),
    "extended": lambda _: JOURNAL.write_bytes(JOURNAL.read_bytes() + b"my notes\n" * 99),
    "deleted": lambda _: JOURNAL.unlink(),
    "moved and linked": move_and_link,
    "folder renamed": lambda _: RUN.rename("renamed"),
    "folder deleted": lambda _: shutil.rmtree(RUN),
    "folder swapped": swap_the_folder_for_a_copy,
}


@pytest.mark.parametrize("later", [0, 2])
@pytest.mark.parametrize("mishap", MISHAPS)
def test_no_result_is_lost(mishap, later):
    with teach(learner(), smooth, 2) as writer:
        older = JOURNAL.read_bytes()
        whole = teach(writer, smooth, 3) and JOURNAL.read_bytes()
        MISHAPS[mishap](older)
        teach(writer, smooth, later)
        if later:
            with pytest.raises(ll.JournalError, match="in use"):
                learner()
    assert JOURNAL.read_bytes().startswith(whole)
    assert stored() == 5 + later


@pytest.mark.parametrize("mishap", ["older copy", "same bytes", "emptied", "folder deleted"])
def test_nor_one_that_is_just_being_written(mishap, monkeypatch):
    writer, sync = teach(learner(), smooth, 2), os.fsync
    (point,), older = writer.ask(), JOURNAL.read_bytes()

    def sync_and_meddle(descriptor):
        monkeypatch.setattr(os, "fsync", sync)
        MISHAPS[mishap](older)

    monkeypatch.setattr(os, "fsync", sync_and_meddle)
    writer.tell(point, 7.0)
    assert JOURNAL.read_bytes().count(b'"value":7.0') == 1
    assert stored() == 3


def test_what_was_put_in_its_place_is_kept_and_the_mode_stays(caplog):
    with teach(learner(), smooth, 1) as writer:
        JOURNAL.chmod(0o600)
        teach(writer, smooth, 1)
        replace(JOURNAL, b"another machine's results")
    assert Path("run/journal.jsonl.replaced-1").read_bytes() == b"another machine's results"
    assert "kept as journal.jsonl.replaced-1" in caplog.text
    assert stat.S_IMODE(JOURNAL.stat().st_mode) == 0o600


def test_a_journal_that_cannot_be_put_back_is_saved_elsewhere(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    writer = teach(learner(), smooth, 3)
    shutil.rmtree(RUN)
    RUN.touch()
    with pytest.raises(ll.JournalError, match="The whole campaign is in") as error:
        writer.close()
    (rescue,) = tmp_path.glob("leadline-*")
    assert str(rescue) in str(error.value)
    assert stored(rescue) == 3


@pytest.mark.parametrize("is_open", [True, False])
def test_a_new_campaign_in_place_of_a_deleted_folder_is_left_alone(is_open, caplog):
    first = teach(learner(), smooth, 3)
    shutil.rmtree(RUN)
    second = teach(learner(), smooth, 1)
    if not is_open:
        second.close()
    teach(first, smooth, 1).close()
    assert (stored(), stored("run-continued-1")) == (1, 4)
    assert "goes on in" in caplog.text


@pytest.mark.parametrize("files", [[LOCK], [JOURNAL], [LOCK, JOURNAL]])
@pytest.mark.parametrize("mishap", [Path.unlink, lambda path: replace(path, path.read_bytes())])
def test_a_second_writer_is_refused_whatever_became_of_the_files(files, mishap):
    with teach(learner(), smooth, 2) as first:
        for path in files:
            mishap(path)
        with pytest.raises(ll.JournalError, match="in use"):
            learner()
        teach(first, smooth, 1)
        # Which is all that another host sees.
        with LOCK.open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert stored() == 3


def in_a_fork(action):
    child = multiprocessing.get_context("fork").Process(target=action)
    child.start()
    child.join()
    assert child.exitcode == 0


def die_while_writing():
    writer = teach(learner(), smooth, 2)
    os._exit(len(writer.pending))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_neither_releases_the_lock_nor_puts_its_own_past_back():
    with teach(learner(), smooth, 1) as writer:
        replace(JOURNAL, b"")
        in_a_fork(writer.close)
        assert JOURNAL.read_bytes() == b""
        with pytest.raises(ll.JournalError, match="in use"):
            learner()


def failing(code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_a_live_writer_holds_the_folder_and_a_dead_one_does_not(code, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", failing(code))
    in_a_fork(die_while_writing)
    with teach(learner(), smooth, 1):
        with pytest.raises(ll.JournalError, match="in use"):
            learner()
        learner(shutil.copytree(RUN, "copy")).close()
    teach(learner(), smooth, 1).close()
    assert stored() == 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_only_without_flock_does_a_death_on_another_host_need_the_user(monkeypatch):
    def die_on_another_host():
        socket.gethostname = lambda: "node-7"
        die_while_writing()

    in_a_fork(die_on_another_host)
    learner().close()
    monkeypatch.setattr(fcntl, "flock", failing(errno.ENOSYS))
    in_a_fork(die_on_another_host)
    with pytest.raises(ll.JournalError, match=r"on node-7.*no locks \(flock\).*delete .*\.lock"):
        learner()
    LOCK.unlink()
    learner().close()


def test_a_file_system_that_cannot_sync_works_and_a_broken_one_is_not_called_full(monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.EINVAL))
    writer = teach(learner(), smooth, 2)
    assert stored() == 2
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(ll.JournalError, match=r"Input/output error\. See that its disk"):
        writer.ask()


def test_an_append_reads_nothing_back(monkeypatch):
    writer = teach(learner(), smooth, 1)
    monkeypatch.setattr(Path, "read_bytes", failing(errno.EIO))
    teach(writer, smooth, 20)
    monkeypatch.undo()
    assert stored(writer.result().path) == 21


def test_a_private_journal_stays_private_when_a_backup_has_linked_it():
    def resume():
        with ll.Learner({"x": (0, 1)}, strategy="sobol", path="run") as learner:
            learner.ask(1)

    resume()
    os.chmod("run/journal.jsonl", 0o600)
    os.link("run/journal.jsonl", "backup")
    resume()
    assert os.stat("run/journal.jsonl").st_mode & 0o777 == 0o600
