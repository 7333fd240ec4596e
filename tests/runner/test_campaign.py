"""Campaigns on real Ray actors, in this process."""

import asyncio
import math
import os
from pathlib import Path

import pytest
from learning import SQUARE, nrmse, smooth, teach

import leadline as ll

pytestmark = pytest.mark.usefixtures("shared_ray")


def campaign(oracle=smooth, **options):
    defaults = {"workers": 2, "path": "run", "strategy": "sobol", "budget": 6}
    return ll.Campaign(SQUARE, oracle, **defaults | options)


def test_a_goal_is_reached_saved_and_carried_on_with_other_settings():
    path = "résultats de l'été/run 1"
    first = campaign(goal=ll.Accuracy(0.05), budget=90, strategy="auto", workers=3, path=path).run()
    assert (first.reached, first.stop_reason) == (True, "goal")
    assert nrmse(ll.load(path), smooth) < 0.05
    assert ll.load(path).error == first.error

    again = campaign(goal=ll.Accuracy(0.05), budget=90, strategy="auto", path=path).run()
    assert again.data.equals(first.data)

    budget = len(first.data) + 10
    more = campaign(goal=ll.Accuracy(1e-9), budget=budget, strategy="imse", path=path).run()
    assert (more.reached, more.stop_reason, len(more.data)) == (False, "budget", budget)
    assert more.evaluations[:-10] == first.evaluations
    assert not more.data.duplicated(["x", "y"]).any()


def test_one_worker_and_a_seed_fix_the_points_even_inside_a_running_loop():
    async def notebook_cell():
        return campaign(workers=1, budget=16, strategy="auto", seed=7).run()

    expected = teach(ll.Learner(SQUARE, seed=7), smooth, 16).result().data
    assert asyncio.run(notebook_cell()).data[["x", "y"]].equals(expected[["x", "y"]])


@pytest.mark.usefixtures("local_planning")
def test_the_smallest_campaign_gets_a_folder_and_says_where(capfd):
    result = ll.Campaign({"x": (0.16, 0.2)}, lambda x: x, budget=1).run()
    assert f"Results go to {result.path}." in capfd.readouterr().err
    assert result.path.parent == Path.cwd() / "leadline-runs"
    assert ll.load(result.path).predict([0.17]) == result.data["value"][0]


@pytest.mark.usefixtures("local_planning")
def test_a_stream_yields_what_is_on_disk_and_can_be_left_and_taken_up_again():
    async def main():
        streamed, seen = campaign(budget=400, path=None), []
        async for evaluation in streamed.stream():
            seen.append(evaluation)
            assert evaluation in ll.load(streamed.path).evaluations
            if len(seen) == 3:
                break
        stream = streamed.stream()
        seen.append(await anext(stream))
        await stream.aclose()
        return seen, streamed.result, await campaign(budget=400, path=None).run_async()

    seen, left, finished = asyncio.run(main())
    assert (left.stop_reason, left.pending) == ("interrupted", [])
    assert (finished.path, len(finished.data)) == (left.path, 400)
    assert set(map(repr, seen)) < set(map(repr, finished.evaluations))


@pytest.mark.usefixtures("local_planning")
def test_an_oracle_that_always_raises_stops_early_and_can_be_mended():
    with pytest.raises(ll.OracleError, match=r"(?s)Traceback.*KeyError: 'mesh'"):
        campaign(lambda x, y: {}["mesh"], budget=12).run()
    assert 8 <= len(ll.load("run").data) <= 10
    assert ll.load("run").stop_reason == "error"
    assert list(campaign(budget=12).run().data["status"]) == ["ok"] * 12


def test_an_oracle_that_forgets_to_return_costs_no_run():
    def oracle(x, y):
        Path("ran").touch()

    with pytest.raises(ll.OracleError, match="no `return`"):
        campaign(oracle).run()
    assert not list(Path().iterdir())


@pytest.mark.usefixtures("local_planning")
def test_a_changed_oracle_is_never_mixed_in_silently():
    first = campaign(lambda x, y: {"lift": x if x > 0.3 else math.nan}).run()
    journal = Path("run/journal.jsonl").read_bytes()
    with pytest.raises(ll.JournalError, match="Changed: the oracle"):
        campaign(lambda x, y: {"lift": x}, budget=9).run()
    assert Path("run/journal.jsonl").read_bytes() == journal

    with pytest.raises(ll.JournalError, match=r"outputs \['lift'\].*'drag'"):
        campaign(lambda x, y: {"drag": x}, budget=9, accept_changed_oracle=True).run()
    assert ll.load("run").evaluations == first.evaluations

    options = {"budget": 9, "accept_changed_oracle": True, "retry_failed": True}
    mended = campaign(lambda x, y: {"lift": x}, **options).run()
    assert list(mended.data["status"]) == ["ok"] * 9
    assert set(first.data["x"]) < set(mended.data["x"])


@pytest.mark.usefixtures("local_planning")
def test_earlier_data_costs_no_budget_and_its_outputs_follow_the_oracle():
    rows = [{"x": k / 4, "y": 0.5, "lift": k / 4, "hours": k + 0.5} for k in range(5)]
    options = {"data": rows, "budget": 3, "surrogate": "stationary-gp"}
    result = campaign(lambda x, y: {"lift": x}, **options).run()
    assert (len(result.data), result.outputs, result.stop_reason) == (8, ("lift",), "budget")
    assert campaign(lambda x, y: {"lift": x}, **options).run().evaluations == result.evaluations

    with pytest.raises(ll.OracleError, match="3 tried"):
        campaign(lambda x, y: 1 / 0, path="broken", **options).run()


@pytest.mark.usefixtures("local_planning")
def test_an_outage_and_an_input_that_kills_its_worker_leave_one_failure():
    def oracle(i):
        if i == 0:
            os._exit(1)
        with open("calls", "a") as calls:
            calls.write("\n")
        return {}["licence"] if 20 < Path("calls").stat().st_size <= 25 else i

    space = {"i": ll.Integer(0, 29)}
    options = {"strategy": "sobol", "surrogate": "stationary-gp", "path": "run"}
    ll.Campaign(space, oracle, budget=30, workers=1, **options).run()
    data = ll.load("run").data
    assert sorted(data["i"]) == list(range(30))
    assert list(data["i"][data["status"] == "failed"]) == [0]


def test_under_gather_one_campaign_learns_a_failing_region_and_another_exhausts_its_space():
    def patchy(x, y):
        return {"a": smooth(x, y), "b": math.inf if y > 0.8 else y} if x < 2 / 3 else math.nan

    narrow = ll.Space({"i": ll.Integer(1, 9), "j": ll.Integer(1, 9)}, lambda i, j: i + j == 6)
    options = {"budget": 36, "workers": 1, "surrogate": "stationary-gp"}

    async def main():
        first = campaign(patchy, strategy="auto", **options)
        second = ll.Campaign(narrow, lambda i, j: i * j, strategy="sobol", **options)
        return await asyncio.gather(first.run_async(), second.run_async())

    first, second = asyncio.run(main())
    assert (first.data["status"][12:] == "failed").mean() < 0.25
    assert list(first.probability_valid([[0.55, 0.5], [0.8, 0.5]]).round()) == [1, 0]
    assert first.predict([[0.3, 0.3]], "b") == pytest.approx(0.3, abs=0.02)
    assert (second.stop_reason, sorted(second.data["i"])) == ("exhausted", [1, 2, 3, 4, 5])
