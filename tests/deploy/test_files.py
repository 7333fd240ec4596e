"""The files of deploy/ that cannot be run in full on one machine."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import ray
import yaml
from drivers import lines_of, processes_in, wait_until
from hosts import ROOT
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.scripts.scripts import start

DEPLOY = ROOT / "deploy"
# Stands in for `ray`: it notes how it was called and, as a node, stays until it is ended.
RAY = """#!/bin/bash
echo "$RAY_AUTH_MODE $RAY_USAGE_STATS_ENABLED $RAY_USAGE_STATS_REPORT_URL $HOME $*" >>calls
[[ $* != *--port=taken* ]] || { echo "The port is taken." && exit 1; }
echo $$ >>pids
[[ $* != *--head* ]] || echo head:1234 >"$LEADLINE_SCRATCH/ray_current_cluster"
echo "Ray runtime started."
exec sleep 100
"""
# Its one task is as if on another node, which has a folder of its own.
SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do shift; done
echo $$ >step
LEADLINE_SCRATCH=$LEADLINE_SCRATCH-elsewhere exec "$@"
"""


def launcher(name):
    config = prepare_config(yaml.safe_load((DEPLOY / name).read_text()))
    validate_config(config)
    return config


def resources_of(config):
    groups = config["available_node_types"].values()
    return [(each["resources"].get("CPU"), each["resources"].get("GPU")) for each in groups]


@pytest.fixture
def shell(tmp_path):
    """Runs a line, with leadline-node installed and a stand-in for Ray."""
    folder = tmp_path / ".leadline/venv/bin"
    folder.mkdir(parents=True)
    programs = {
        "ray": RAY,
        "leadline-node": (DEPLOY / "node.sh").read_text(),
        "srun": SRUN,
        "scancel": '#!/bin/bash\n[[ $1 == --signal=TERM ]] && kill "$(<step)"',
    }
    for name, text in programs.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    (folder / "python").symlink_to(sys.executable)
    own = {"HOME": str(tmp_path), "LEADLINE_SCRATCH": str(tmp_path / "scratch")}
    environment = own | {"PATH": f"{folder}:{os.environ['PATH']}"}
    yield lambda line: subprocess.run(
        line, shell=True, env=environment, capture_output=True, text=True
    )
    for process in processes_in("pids"):
        process.send_signal(signal.SIGKILL)


def options_in(call):
    """As Ray's own command line reads them."""
    return start.make_context("start", call.split()[5:]).params


@pytest.mark.parametrize("name", ["on-premises.yaml", "aws.yaml"])
def test_launcher_files_are_valid_and_none_of_rays_default_commands_is_left(name):
    config = launcher(name)
    commands = "\n".join(k for key in config if key.endswith("_commands") for k in config[key])
    assert config["auth_mode"] == "token"
    assert not re.search(r"ray stop|ray start|pip install|0\.0\.0\.0", commands)
    assert all((ROOT / each).is_dir() for each in config["file_mounts"].values())


def test_the_cloud_has_cpu_and_gpu_groups_that_shrink_to_nothing():
    config = launcher("aws.yaml")
    assert resources_of(config) == [(0, None), (16, None), (4, 1)]
    assert not any(each["min_workers"] for each in config["available_node_types"].values())


def test_rays_autoscaler_understands_the_ray_job():
    job = yaml.safe_load((DEPLOY / "rayjob.yaml").read_text())
    spec = job["spec"]["rayClusterSpec"]
    cluster = {"metadata": job["metadata"] | {"namespace": "default"}, "spec": spec}
    config = _derive_autoscaling_config_from_ray_cr(cluster)  # It validates them too.
    assert resources_of(config) == [(0, None), (8, None), (4, 1)]
    assert (spec["rayVersion"], spec["authOptions"]) == (ray.__version__, {"mode": "token"})


def test_the_image_is_built_from_all_that_the_package_needs():
    copied = re.findall(r"^COPY ([^-].*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    allowed = re.findall("^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    layers = {each.parent.name for each in ROOT.glob("*/__init__.py")}
    needed = layers | {"pyproject.toml", "README.md", "constraints.txt"}
    assert set(" ".join(copied).split()) == set(allowed) == needed


def test_a_node_replaces_only_its_own_predecessor(shell):
    for role in ("worker", "head", "head"):
        assert shell(f"leadline-node start {role}").returncode == 0
    worker, _, head = map(int, lines_of("pids"))
    assert {each.pid for each in processes_in("pids")} == {worker, head}
    assert all(each.startswith("token 0 disabled ") for each in lines_of("calls"))
    assert options_in(lines_of("calls")[-1])["dashboard_host"] == "127.0.0.1"

    shell("leadline-node stop head")
    Path("scratch/head.pid").write_text(str(worker))  # As if the number had been given out again.
    assert shell("leadline-node stop head").returncode == 0
    assert [each.pid for each in processes_in("pids")] == [worker]

    failed = shell("leadline-node start head --port=taken")
    assert (failed.returncode, failed.stderr) == (1, "The port is taken.\n")


def test_the_slurm_script_keeps_to_its_allocation_and_clears_up(shell, tmp_path):
    Path("ray.py").write_text(
        "def init(**options): pass\ndef nodes(): return [{'Alive': True} for _ in open('pids')]"
    )
    job = "SLURM_JOB_ID=7 SLURM_JOB_NUM_NODES=1 SLURM_CPUS_PER_TASK=3 SLURM_MEM_PER_CPU=1024"
    script = (DEPLOY / "slurm.sbatch").read_text().replace("/tmp/", f"{tmp_path}/")
    Path("job").write_text(script)
    command = 'ls -d lead*/ray_boot* lead*; echo "$RAY_ADDRESS ${#RAY_AUTH_TOKEN}"'
    done = shell(f"{job} bash job sh -c '{command}; exit 3'")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (3, "head:1234 64"), done.stderr
    wait_until(lambda: not processes_in("pids"), seconds=20)
    head, worker = lines_of("calls")
    assert head.split()[3] == str(tmp_path / "leadline-job-7")
    assert {"leadline-job-7/ray_bootstrap_config.yaml", "leadline-job-7-elsewhere"} < set(
        done.stdout.split()
    )
    assert not list(Path().glob("leadline-job-*"))
    assert options_in(head)["num_cpus"] == 0
    assert worker.split()[3] == str(tmp_path)
    expected = {"address": "head:1234", "num_cpus": 3, "num_gpus": 0, "memory": 3 * 2**30}
    assert expected.items() <= options_in(worker).items()
