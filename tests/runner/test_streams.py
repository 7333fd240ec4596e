import asyncio
import fcntl
import io
import logging
import os
import sys
import threading

from leadline.journal import Journal
from leadline.problem.space import Space
from leadline.progress import Progress


def progress():
    return Progress(Journal(None, Space({"x": (0, 1)})).history, None, shown=True)


def test_a_message_is_dropped_the_moment_its_reader_has_gone(monkeypatch):
    reading, writing = os.pipe()
    with open(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(pipe, write_through=True))
        shown = progress()
        shown.say("heard")
        assert os.read(reading, 99) == b"heard\n"
        os.close(reading)
        shown.say("unheard")


def test_a_reader_that_stalls_holds_nothing_up_and_misses_nothing(monkeypatch):
    reading, writing = os.pipe()
    filling, heard = "x" * fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ), []
    wakes, log = threading.Event(), logging.getLogger("leadline")

    def read():
        heard.append(wakes.wait(10))
        with open(reading) as pipe:
            heard.extend(pipe.read().split())

    async def main():
        shown = progress()
        async with shown.updating():
            shown.say(filling)
            log.warning("warned")
            wakes.set()

    (reader := threading.Thread(target=read)).start()
    with open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", pipe)
        patch.setattr(log, "propagate", False)
        asyncio.run(main())
    reader.join()
    assert heard == [True, filling, "warned"]


def test_streams_that_were_closed_from_the_start_can_be_written_to(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    progress().say("unheard")
    with sys.stderr as stream:
        assert os.path.samestat(os.fstat(stream.fileno()), os.stat(os.devnull))
