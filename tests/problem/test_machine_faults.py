"""Full disks, killed solvers and large files."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import leadline as ll
from leadline.problem.oracle import evaluate
from leadline.problem.programs.files import write_file

VALUE = {"y": r"y = (\S+)"}
STEPS = "echo y = 9; {}; seq -f 'y = %g' 5000 -1 1 2>/dev/null; {}; true"
FILL = "cat /dev/zero >../../big 2>/dev/null"
ON_A_SMALL_DISK = """
import glob, os, sys
from leadline.problem.programs.command import Command
for line in sys.argv[1:]:
    each = Command(line, shell=True, outputs={"y": r"y = (\\S+)"}).attempt({}).evaluation
    print(each.cause, each.outputs)
    if "stays" not in line:
        list(map(os.remove, glob.glob("disk/big*")))
"""


def test_a_full_disk_is_an_outage():
    Path("disk").mkdir()
    mount = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=1m,nr_inodes=40 none disk && "$@"',
    ]
    if subprocess.run([*mount, "sh", "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    inodes = "for k in $(seq 50); do touch ../../big$k 2>/dev/null; done"
    lines = [
        STEPS.format("true", "true"),
        STEPS.format(FILL, "true"),
        STEPS.format(FILL, "rm ../../big"),
        STEPS.format(inodes, "true"),
        STEPS.format(inodes, "true stays"),
        "echo y = 1",
    ]
    printed = subprocess.check_output(
        [*mount, "sh", sys.executable, "-c", ON_A_SMALL_DISK, *lines],
        env=os.environ | {"TMPDIR": str(Path("disk").absolute())},
        text=True,
    )
    assert printed.splitlines() == ["None {'y': 1.0}", *["outage {}"] * 5]


def test_an_exceeded_quota_is_an_outage_also_for_a_python_oracle(monkeypatch):
    def over_quota(**_):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    assert evaluate(over_quota, {}).cause == "outage"
    monkeypatch.setattr("tempfile.TemporaryFile", over_quota)
    command = ll.Command("echo y = 1", outputs=VALUE)
    evaluation = command.attempt({}).evaluation
    assert (evaluation.cause, evaluation.outputs) == ("outage", {})
    assert "Disk quota exceeded" in evaluation.failure
    assert evaluate(lambda: command()["y"], {}).cause == "outage"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("./dies 9; exit $?", "crashed"),
        ("exit 139", "crashed"),
        ("./dies 11 | tee log", "crashed"),
        ("bash -c './dies 9; true'", "crashed"),
        ("echo '=   KILLED BY SIGNAL: 9 (Killed)'; exit 255", "crashed"),
        ("echo 'EXIT STRING: Killed (signal 9)'; exit 9", "crashed"),
        ("exit 247", "crashed"),
        ("exit 9", "raised"),
        ("exit 174", "raised"),
        ("exit 255", "raised"),
        ("echo 'write: No space left on device' >&2; exit 1", "outage"),
        ("echo y = 1; echo Killed 3 particles >&2", None),
    ],
)
def test_a_solver_that_is_killed_behind_a_shell_or_a_launcher_has_crashed(line, cause):
    Path("dies").write_text("#!/bin/sh\necho y = 1; kill -$1 $$")
    Path("dies").chmod(0o755)
    command = ll.Command(line, shell=True, files="dies", outputs=VALUE)
    assert command.attempt({}).evaluation.cause == cause


def test_a_signal_among_the_exit_codes_is_no_crash():
    line = "sh -c 'echo y = 1; kill -9 $$'; exit $?"
    assert ll.Command(line, shell=True, outputs=VALUE, exit_codes=[0, 137])() == {"y": 1}


@pytest.mark.parametrize("room", [0, 2**28])
def test_a_large_file_is_kept_whole(room, monkeypatch):
    monkeypatch.setattr("leadline.problem.programs.logs.MAX_READ_BYTES", room)
    line = "truncate -s 101M big.vtk; echo end >>big.vtk; touch empty.vtk; echo 1"
    logs = ll.Command(line, shell=True, keep="*.vtk").attempt({}).logs
    assert len(logs["big.vtk"]) == 101 * 2**20 + 4
    write_file(Path("end"), logs["big.vtk"][-5:])
    assert (Path("end").read_bytes(), logs["empty.vtk"]) == (b"\0end\n", b"")
