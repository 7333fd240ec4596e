"""How Ray is started, shared and ended."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import ray
from drivers import family_of, finish, is_gone, start, wait_until
from ray._private import services, utils

from leadline.actors import janitor

POOL = """
    import asyncio, os, signal, sys, time
    import ray  # Already imported, as in a program that uses it for other things.
    import leadline as ll

    def oracle(name):
        open(f"{name}.running", "w").close()
        while not os.path.exists(f"{name}.go"):
            time.sleep(0.02)
        return float(os.environ["HOME"] == HOME)

    async def main():
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[:1] if sys.argv[1] == "one" else cores[-1:])  # An allocation.
        async with ll.OraclePool(oracle) as pool:
            assert pool.workers == 1
            print((await pool.submit({"name": sys.argv[1]})).outputs)

    HOME, before = os.environ["HOME"], dict(os.environ)
    asyncio.run(main())
    assert not ray.is_initialized()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert not [name for name in os.environ.keys() - before if name.startswith(("RAY", "PYTHON"))]
"""


def test_two_embedded_rays_are_silent_independent_and_gone_afterwards(tmp_path):
    # Without the settings that a careful caller may have made for Ray.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    long_folder = tmp_path / ("t" * 150)
    long_folder.mkdir()
    Path("home").mkdir()
    newcomer = {"TMPDIR": str(long_folder), "HOME": str(tmp_path / "home")}
    one = start(POOL, "one", name="one.py", env=plain | newcomer)
    two = start(POOL, "two", name="two.py", env=plain)
    wait_until(lambda: Path("one.running").exists() and Path("two.running").exists())

    family = family_of(one)
    commands = [" ".join(each.cmdline()) for each in family]
    assert any("raylet" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)  # It runs the usage module.
    sockets = [s for each in [psutil.Process(one.pid), *family] for s in each.net_connections()]
    addresses = {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    words = [word for each in family for word in each.cmdline()]
    rays = next(word for word in words if word.startswith("--temp_dir=")).partition("=")[2]
    folder = Path(rays).parent
    assert (folder.name[:2], folder.stat().st_mode & 0o777) == ("ll", 0o700)
    assert Path(folder, "auth_token").stat().st_mode & 0o77 == 0

    Path("one.go").touch()
    assert "{'value': 1.0}" in finish(one, "one.py")
    wait_until(lambda: all(map(is_gone, family)), seconds=20)
    assert not Path(folder).exists()
    assert not list(Path("home").iterdir())
    Path("two.go").touch()
    assert "{'value': 1.0}" in finish(two, "two.py")


@pytest.mark.usefixtures("shared_ray")
def test_of_rays_warnings_only_that_about_many_workers_is_dropped(capsys):
    # Ray's own words, since provoking them takes dozens of processes.
    raylet = Path(services.RAYLET_EXECUTABLE).read_bytes()
    about_many = re.search(rb"WARNING: %d %s worker[^\0]*", raylet)[0].decode()
    gcs, printed = ray._private.worker.global_worker.gcs_client, []
    for message in (about_many, "The disk is on fire."):
        utils.publish_error_to_driver("test", message, gcs)
    wait_until(lambda: printed.append(capsys.readouterr().out) or "on fire" in printed[-1])
    assert "WARNING" not in "".join(printed)


def test_rays_files_never_look_old_enough_to_delete(monkeypatch):
    token = Path("ray/auth_token")
    token.parent.mkdir()
    token.touch()
    os.utime(token, (0, 0))
    monkeypatch.setattr(janitor, "REFRESH_SECONDS", 0.01)
    reading, writing = os.pipe()
    with open(reading) as stdin, ThreadPoolExecutor() as thread, open(writing, "w"):
        monkeypatch.setattr("sys.stdin", stdin)
        thread.submit(janitor._wait_and_clear, "ray", [])
        wait_until(lambda: token.stat().st_mtime)
    assert not token.parent.exists()
