"""`ray up`, `ray submit` and `ray job submit` for real, with the files of deploy/.

The tests share one cluster, whose head has no CPUs and whose worker has none of the user's files.
"""

import os
import shutil
import textwrap

import pytest
import yaml
from hosts import ROOT, hosts_in

import leadline as ll

SOURCES = ("actors", "deploy", "problem", "runner", "strategies", "surrogates")
PROJECT = {
    "study.py": """
        import os, socket, sys
        from pathlib import Path
        import leadline as ll
        from limits import allowed

        OFFSET = Path(__file__).parent / "offset.txt"
        PARTS = [str(OFFSET.with_name(name)) for name in ("offset.txt", "limits.py")]

        def simulate(x, part):
            assert part in PARTS and os.path.exists(part)
            from solver.core import solve

            # Listed now, since a copy is cleared away once no process works in it.
            os.system("find /run/worker/session_2*/leadline-files/ -type f >>/run/worker/sent")
            value = solve(x) + float(OFFSET.read_text())
            leaked = [each for each in (".env", "runs/study") if os.path.exists(each)]
            return {"y": value, "far": socket.gethostname() == "worker", "leaks": len(leaked)}

        space = ll.Space({"x": (0, 1), "part": ll.Choice(PARTS)}, constraint=allowed)
        ll.Campaign(space, simulate, budget=int(sys.argv[1]), workers=1, strategy="sobol",
                    surrogate="stationary-gp", path="runs/study").run()
        print("Loaded", len(ll.load("runs/study").evaluations), sys.argv[2:])
    """,
    "limits.py": "def allowed(x): return x > 0.5",
    "solver/__init__.py": "",
    "solver/core.py": "def solve(x): return x * float(open('tables/slope.txt').read())",
    "tables/slope.txt": "3",
    "offset.txt": "10",
    ".env": "PASSWORD=hunter2",
    "token.txt": "made-up",
}


def write_project(folder):
    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def assert_ran_on_the_worker(folder, count):
    data = ll.load(folder).data
    assert list(data["status"]) == ["ok"] * count
    assert list(data["y"]) == pytest.approx(list(3 * data["x"] + 10))
    assert data["x"].min() > 0.5
    assert data["far"].all()
    assert not any("leadline-files" in each for each in data["part"])
    assert not data["leaks"].any()


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with hosts_in(tmp_path_factory.mktemp("hosts")) as hosts:
        checkout = hosts.laptop / "checkout"
        for name in SOURCES:
            shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__py*"))
        for name in ("Makefile", "README.md", "constraints.txt", "pyproject.toml"):
            shutil.copy(ROOT / name, checkout)
        config = yaml.safe_load((ROOT / "deploy/on-premises.yaml").read_text())
        config["cluster_name"] = f"test-{os.getpid()}"  # It names SSH's sockets in the real /tmp.
        config["provider"] |= {"head_ip": "127.0.0.1", "worker_ips": []}
        config["auth"] = {"ssh_user": "tester", "ssh_private_key": str(hosts.key)}
        config["head_start_ray_commands"][-1] += " --num-cpus=0 --object-store-memory=200000000"
        assert not any("ray stop" in each for each in config["head_start_ray_commands"])
        (hosts.laptop / "cluster.yaml").write_text(yaml.safe_dump(config))
        hosts.run("PIP_NO_BUILD_ISOLATION=0 make wheel && ray up --yes ~/cluster.yaml", checkout)
        hosts.add_worker("127.0.0.1:6379")
        yield hosts
        assert hosts.attempts_to_leave() == 0


def test_ray_submit_joins_the_cluster_and_the_oracles_files_reach_the_worker(hosts):
    # `ray submit` brings the script alone. The rest is in the head's home, as by `file_mounts`.
    write_project(hosts.head).joinpath("study.py").unlink()
    (hosts.head / "taxes.txt").write_text("No business of the campaign's.")
    output = hosts.run("ray submit ~/cluster.yaml study.py 3", write_project(hosts.laptop / "one"))
    assert "Joining the Ray cluster that was launched here" in output
    assert_ran_on_the_worker(hosts.head / "runs/study", 3)
    sent = hosts.run("cat /run/worker/sent")
    assert "slope.txt" in sent
    assert not [each for each in ("taxes", "bootstrap", "token", ".env") if each in sent]
    assert not list(hosts.head.glob(".leadline-*"))
    shutil.rmtree(hosts.head / "runs")


def test_a_job_keeps_its_results_although_ray_deletes_its_folder(hosts):
    project = write_project(hosts.laptop / "two")
    output = hosts.run("~/checkout/deploy/job.sh -- python study.py 4 'a b'", project)
    assert "Loaded 4 ['a b']" in output
    assert_ran_on_the_worker(hosts.head / "runs/study", 4)
    assert not (project / "runs").exists()


def test_submit_sh_brings_the_folder_and_passes_arguments_and_failure_on(hosts):
    project = write_project(hosts.laptop / "my study")
    line = (
        """~/checkout/deploy/submit.sh ~/cluster.yaml sh -c 'ls -A; echo "[$0]"; false' "a 'b" """
    )
    output = hosts.run(line, project, succeeds=False)
    assert "[a 'b]" in output
    assert (hosts.head / "campaigns/my_study/tables/slope.txt").read_text() == "3"
    assert "limits.py" in output
    assert ".env" not in output
    assert not (hosts.head / "campaigns/my_study/token.txt").exists()


def test_under_uv_run_nothing_unnamed_is_sent_and_the_error_says_how_to_name_it(hosts):
    script = """
        import asyncio, ray
        import leadline as ll

        async def main():
            async with ll.OraclePool(lambda name: float(open(name).read()), 1) as pool:
                print("Uploaded:", ray.get_runtime_context().runtime_env.get("working_dir"))
                print((await pool.submit({"name": "offset.txt"})).outputs)
                await pool.submit({"name": "tables/slope.txt"})

        asyncio.run(main())
    """
    project = write_project(hosts.head / "three")
    (project / "pool.py").write_text(textwrap.dedent(script))
    (project / ".rayignore").write_text("!offset.txt")
    # Ray knows uv by the command line of a parent process.
    (project / "run").write_text('"$@"; exit $?')
    line = "RAY_AUTH_MODE=token RAY_ADDRESS=127.0.0.1:6379 exec -a uv bash run python pool.py"
    output = hosts.run(line, project, home=hosts.head, succeeds=False)
    assert "Uploaded: None" in output
    assert "{'value': 10.0}" in output
    assert "Not sent from" in output
    assert output.rstrip().endswith("such as: !tables/slope.txt")


def test_the_dashboard_wants_the_token(hosts):
    fetch = "from urllib.request import urlopen; urlopen('http://127.0.0.1:8265/api/jobs/')"
    assert "401" in hosts.run(f'python -c "{fetch}"', succeeds=False)


def test_a_plain_run_joins_on_the_head_alone_and_stopping_spares_other_rays(hosts):
    find = "python -c 'from leadline.actors.addresses import *; print(launched_address())'"
    assert hosts.run(find) == "None\n"  # The laptop's user, who has launched nothing here.
    assert hosts.run(find, home=hosts.head).endswith("127.0.0.1:6379\n")

    hosts.run("~/.leadline/venv/bin/leadline-node stop head", home=hosts.head)
    left = hosts.run("cat /proc/[0-9]*/comm || true").split()
    assert "gcs_server" not in left
    assert left.count("raylet") == 1  # The worker's, which is no concern of the head's script.
