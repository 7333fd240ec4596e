"""Campaigns on a cluster whose nodes come and go."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import ray
from drivers import finish, start, wait_until, with_support

import leadline as ll
from leadline.actors.capacity import Cluster, allot, fill
from leadline.actors.sharing import Claim, Debt, debt_of
from leadline.problem.resources import as_groups

ROOT = Path(__file__).parents[2]
CPU, GPU = {"CPU": 1}, {"CPU": 1, "GPU": 1}


def test_campaigns_and_pools_follow_the_callers_nodes_share_them_and_outlast_their_loss():
    finish(start(Path(__file__).with_name("three_nodes.py").read_text(), env=with_support()))


def test_one_fault_of_each_kind_loses_and_repeats_nothing():
    command = [sys.executable, ROOT / "benchmarks/faults.py", "--short"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=230)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "6 faults in 60 evaluations" in done.stdout


@pytest.mark.parametrize(
    ("groups", "reach", "count"),
    [
        (None, 0, 4),
        (None, 30, 30),
        (None, 10_000, 104),
        ({"workers": 2}, 30, 2),
        ({"cpus": 0}, 30, 4),
        ([{"workers": 2}, {"gpus": 1}], 30, 30),
    ],
)
def test_only_groups_of_no_stated_size_reach_beyond_the_nodes(groups, reach, count):
    assert len(fill(Cluster(False, [{"CPU": 4}]), as_groups(groups), None, None, reach)) == count


@pytest.mark.parametrize(
    ("workers", "options", "results", "reach"),
    [
        (None, {"budget": 400}, 0, 50),
        (70, {"budget": 400}, 0, 70),
        (None, {"budget": 400, "strategy": "sobol", "goal": ll.Accuracy(0.1)}, 0, 50),
        (None, {"goal": ll.Accuracy(0.1), "initial": 10}, 0, 10),
        (None, {"goal": ll.Accuracy(0.1), "initial": 10}, 800, 100),
    ],
)
def test_how_many_workers_a_campaign_asks_for(workers, options, results, reach):
    campaign = ll.Campaign({"x": (0, 1)}, lambda x: x, workers=workers, **options)
    assert campaign.options.reach(campaign.settings, results) == reach


def held(team, needs, **counts):
    return [Claim(team, needs, node=node) for node, count in counts.items() for _ in range(count)]


@pytest.mark.parametrize(
    ("placed", "needs", "queued", "free", "debt"),
    [
        (held("us", CPU, a=8), CPU, 9, {"a": {}}, Debt(4, {"a"})),
        (held("us", CPU, a=8), CPU, 2, {"a": {}}, Debt(2, {"a"})),
        (held("us", CPU, a=1), CPU, 2, {"a": {}}, Debt(1, {"a"})),
        (held("us", CPU, a=4) + held("them", CPU, a=3), CPU, 9, {"a": {}}, None),
        (held("us", CPU, a=8), CPU, 1, {"a": CPU}, None),
        # A large worker needs room on one node, and none is made for one that no node can hold.
        (held("us", CPU, a=4, b=3), {"CPU": 4}, 1, {"a": {}, "b": CPU}, Debt(3, {"b"})),
        (held("us", CPU, a=4, b=4), {"CPU": 6}, 1, {"a": {}, "b": {}}, None),
        (held("us", CPU, a=4, b=4), GPU, 1, {"a": {}, "b": {"GPU": 1}}, Debt(1, {"b"})),
        (held("us", CPU, a=4) + held("others", GPU, a=1), GPU, 1, {"a": CPU}, None),
        (held("us", {"CPU": 8}, a=1) + held("them", CPU, a=2), CPU, 9, {"a": {}}, None),
    ],
)
def test_what_a_pool_gives_up_for_one_that_waits(placed, needs, queued, free, debt):
    assert debt_of("us", placed, [Claim("them", needs)] * queued, free) == debt


@pytest.mark.usefixtures("shared_ray")
def test_what_no_node_has_is_refused_only_if_no_autoscaler_may_add_it(monkeypatch, caplog):
    def allot_for(resources):
        return allot(Cluster(False, [{"memory": 1e9}]), as_groups(resources))

    with pytest.raises(ll.ClusterError, match="more than 0 GPU"):
        allot_for({"gpus": 1})
    monkeypatch.setenv("RAY_USAGE_STATS_KUBERAY_IN_USE", "1")
    assert allot_for({"gpus": 2})
    assert "Waiting for the autoscaler" in caplog.text

    types = {"gpu": {"resources": GPU}, "off": {"resources": {"GPU": 8}, "max_workers": 0}}
    Path("config.yaml").write_text(json.dumps({"available_node_types": types}))
    address = ray.get_runtime_context().gcs_address
    options = [f"--gcs-address={address}", f"--autoscaling-config={Path.cwd()}/config.yaml"]
    start("import time; open('up', 'w'); time.sleep(600)", *options)  # As Ray's monitor is started.
    wait_until(Path("up").exists)
    assert allot_for({"gpus": 1, "memory": "64GB"})
    with pytest.raises(ll.ClusterError, match="more than 1 GPU"):
        allot_for({"gpus": 2})
