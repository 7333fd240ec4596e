import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leadline as ll
from leadline.entries import Void
from leadline.importing import import_data
from leadline.journal import Journal, read_history
from leadline.problem.tables.earlier import EarlierData
from leadline.problem.tables.reading import Table
from leadline.strategies.settings import Settings

SPACE = ll.Space({"x": (0, 1), "y": (0, 1)})
X, Y = np.random.default_rng(0).random((2, 12))
RUNS = pd.DataFrame({"x": X, "y": Y, "drag": np.sin(2 * X) + Y})
WIDE = RUNS.assign(run=range(12), Lift=X * Y, hours=np.cos(40 * X), comment="fine")
POINT = {"x": 0.5, "y": 0.5}


def learner(data, path=None, **options):
    return ll.Learner(SPACE, path=path, data=data, **{"strategy": "sobol"} | options)


def imported(data, path, **options):
    with learner(data, path, **options) as opened:
        return opened.imported


def test_data_alone_gives_a_surrogate_and_suggestions(tmp_path):
    RUNS.to_csv(tmp_path / "runs.csv", sep=";", decimal=",", index=False)
    options = {"strategy": "auto", "surrogate": "stationary-gp", "budget": 3}
    with learner(tmp_path / "runs.csv", tmp_path / "c", **options) as alone:
        result, points = alone.result(), alone.ask(5)
    assert result.predict(POINT)[0] == pytest.approx(np.sin(1) + 0.5, abs=0.02)
    assert 0 < result.error < 0.3
    assert len(points) == 3  # The budget is for new runs.
    design = ll.Learner(SPACE).ask(15)
    assert not any(point in design for point in points)
    assert {each.source for each in ll.load(tmp_path / "c").evaluations} == {"runs.csv"}


def test_parquet_is_read_with_its_index_and_its_nulls_unless_it_is_damaged():
    table = RUNS.assign(drag=[None, *RUNS.drag[1:]]).convert_dtypes()
    table.set_index("x").to_parquet("runs.PQ")
    report = imported("runs.PQ", "c")
    assert (report.source, report.added, report.left_out) == ("runs.PQ", 11, 1)
    assert ll.load("c").data[list(RUNS)].equals(RUNS[1:].reset_index(drop=True))
    Path("cut.parquet").write_bytes(Path("runs.PQ").read_bytes()[:-20])
    for file, cause in [("cut.parquet", "is damaged"), ("none.parquet", "No such file")]:
        with pytest.raises(ll.InputError, match=cause):
            learner(file)


def test_only_new_rows_are_added_and_repeats_stay(tmp_path):
    repeats = pd.concat([RUNS, RUNS[:2], RUNS[:1].assign(drag=7.0)])
    assert imported(repeats, tmp_path).added == 15
    repeats[::-1].to_csv(tmp_path / "copy.csv", float_format="%.15g")
    assert imported(tmp_path / "copy.csv", tmp_path).added == 0
    report = imported(pd.concat([repeats, RUNS[:1], RUNS[:1].assign(x=0.25)]), tmp_path)
    assert (report.added, report.known) == (2, 15)
    assert len(read_history(tmp_path).evaluations) == 17


def test_edited_rows_replace_their_earlier_selves(tmp_path):
    both = RUNS.assign(lift=X)
    imported(both.assign(lift=[np.nan, *X[1:]], drag=[*RUNS.drag[:-1], 99]), tmp_path)
    assert "rows 0, 11 replace" in str(imported(both, tmp_path))
    data = ll.load(tmp_path).data[list(both)]
    assert data.sort_values("x").values.tolist() == both.sort_values("x").values.tolist()


def test_an_erased_value_is_withdrawn_and_a_rescaled_column_is_reported(tmp_path):
    imported(RUNS.assign(lift=[99, *X[1:]]), tmp_path)
    mended = RUNS.assign(lift=[np.nan, *X[1:]])
    assert [imported(mended, tmp_path).added for _ in range(2)] == [1, 0]
    assert ll.load(tmp_path).data.lift.max() == X[1:].max()
    assert imported(RUNS, tmp_path).added == 0
    assert "Both are kept" in str(imported(RUNS.assign(drag=1000 * RUNS.drag), tmp_path))


@pytest.mark.parametrize(
    "options",
    [
        {"goal": {"drag": ll.Accuracy(0.1), "lift": ll.Accuracy(0.1)}},
        {"goal": ll.Accuracy(0.1, output="drag"), "noise": {"lift": 0.1}},
    ],
)
def test_the_data_may_lack_an_output_that_the_oracle_declares(tmp_path, options):
    with contextlib.closing(Journal(tmp_path, SPACE)) as journal:
        data, settings = EarlierData(RUNS, SPACE), Settings(SPACE, **options)
        reports = [import_data(journal, data, settings, ("drag", "lift")) for _ in range(2)]
    assert [(each.added, each.outputs) for each in reports] == [(12, ("drag",)), (0, ("drag",))]
    assert "no column for lift" in str(reports[0])
    with learner(None, tmp_path, surrogate="stationary-gp", **options) as resumed:
        assert len(resumed.ask(2)) == 2


def test_a_campaigns_own_data_goes_round(tmp_path):
    with learner(None, tmp_path / "a") as first:
        for point, result in zip(first.ask(3), [1.5, None, 2.5], strict=True):
            first.tell(point, result)
    before = ll.load(tmp_path / "a").data
    before.to_csv(tmp_path / "a.csv")
    assert imported(tmp_path / "a.csv", tmp_path / "a").added == 0
    assert imported(tmp_path / "a.csv", tmp_path / "b").failed == 1
    pd.testing.assert_frame_equal(ll.load(tmp_path / "b").data, before)


def test_every_row_is_accounted_for(tmp_path):
    rows = ["0.1,0.1,1,ok", "2,0.1,1,", ",0.2,1,", "0.3,0.3,,", "0.4,0.4,diverged,"]
    rows += ["0.5,0.5,0,timeout", "0.9,0.9,3,"]
    (tmp_path / "t.csv").write_text("\n".join(["x,y,drag,Status", *rows]))
    space = ll.Space(SPACE.inputs, lambda x: x < 0.8)
    report = ll.Learner(space, path=tmp_path, data=tmp_path / "t.csv").imported
    assert (report.added, report.failed, report.left_out) == (4, 2, 3)
    for words in ("row 3: 'x' (2) is outside", "row 4: 'x' has no", "row 5 as not yet", "row 8, w"):
        assert words in str(report)
    assert list(ll.load(tmp_path).data.status) == ["ok", "failed", "timeout", "ok"]


@pytest.mark.parametrize(
    ("options", "declared", "outputs"),
    [
        ({}, (), ("drag", "Lift", "hours")),
        ({"goal": ll.Accuracy(0.1, output="lift")}, (), ("lift",)),
        ({}, ("drag", "lift", "moment"), ("drag", "lift")),
    ],
)
def test_outputs_come_from_what_is_known(options, declared, outputs):
    journal, settings = Journal(None, SPACE), Settings(SPACE, **options)
    report = import_data(journal, EarlierData(WIDE, SPACE), settings, declared)
    assert report.outputs == tuple(journal.history.outputs) == outputs
    assert "run" in report.notes[-1]


def test_results_show_which_columns_are_outputs(tmp_path):
    with learner(WIDE, tmp_path) as guessing:
        with pytest.raises(ll.InputError, match="Name the outputs"):
            guessing.tell(POINT, 1.0)
        guessing.tell(POINT, {"drag": 1.0, "lift": None})
        assert list(read_history(tmp_path).outputs) == ["drag"]
        guessing.tell({"x": 0, "y": 0}, {"drag": 1.0, "lift": 0.0})
        guessing.ask()
        assert guessing._planner.outputs == ("drag", "lift")
    assert imported(WIDE, tmp_path).added == 0
    assert list(ll.load(tmp_path).data.lift.dropna()) == [*WIDE.Lift, 0]


def test_naming_the_outputs_later_adds_no_rows(tmp_path):
    imported(WIDE, tmp_path)
    with learner(Table(WIDE, columns={"cl": "Lift"}), tmp_path, outputs="cl") as named:
        named.tell(POINT, 0.25)
    assert list(ll.load(tmp_path).data.cl) == [*WIDE.Lift, 0.25]
    assert ll.load(tmp_path).outputs == ("cl",)


def test_rows_beyond_the_gp_are_kept_and_a_fair_sample_is_modelled(tmp_path, monkeypatch):
    monkeypatch.setattr("leadline.importing.MAX_MODEL_RESULTS", 25)
    space, data = {"n": ll.Integer(1, 102)}, {"n": range(1, 101), "value": range(100)}
    with ll.Learner(space, None, "random", path=tmp_path, data=data, budget=5) as crowded:
        assert sorted(point["n"] for point in crowded.ask(5)) == [101, 102]
    history = read_history(tmp_path)
    assert (len(history.evaluations), len(history.shelved)) == (20, 80)
    assert history.evaluations[-1].point["n"] > 80
    assert ll.Learner(space, path=tmp_path, data=data).imported.added == 0


def test_a_batch_in_which_every_run_failed_is_kept(tmp_path):
    imported(RUNS[:9], tmp_path)
    assert imported(RUNS[9:].assign(drag="diverged"), tmp_path, outputs="drag").failed == 3


def test_a_refused_table_writes_nothing(tmp_path):
    imported(RUNS, tmp_path, outputs="drag")
    before = (tmp_path / "journal.jsonl").read_bytes()
    with pytest.raises(ll.InputError, match="Unknown output 'drag'"):
        learner(RUNS.rename(columns={"drag": "Cd"}), tmp_path)
    assert (tmp_path / "journal.jsonl").read_bytes() == before


def test_a_copy_with_fewer_digits_adds_nothing_but_close_runs_do(tmp_path):
    imported(RUNS, tmp_path)
    RUNS.to_csv(tmp_path / "short.csv", float_format="%.6g")
    assert imported(tmp_path / "short.csv", tmp_path).added == 0
    assert imported(pd.concat([RUNS + 1e-8, RUNS]), tmp_path).added == 12


def test_a_new_batch_of_noisy_repeats_replaces_nothing(tmp_path):
    for batch in range(3):
        assert imported(RUNS.assign(drag=RUNS.drag + batch), tmp_path).added == 12
    assert imported(RUNS.assign(drag=RUNS.drag + 1), tmp_path).added == 0
    assert len(read_history(tmp_path).evaluations) == 36


def test_tables_of_different_outputs_add_up(tmp_path):
    imported(RUNS, tmp_path, outputs="drag")
    imported({"x": Y, "y": X, "lift": X}, tmp_path, outputs="lift")
    assert ll.load(tmp_path).data[["drag", "lift"]].count().tolist() == [12, 12]


def test_suggestions_that_come_back_in_the_table_are_no_longer_pending(tmp_path):
    with learner(RUNS, tmp_path) as first:
        points = first.ask(3)
    filled = pd.DataFrame(points).round(5).assign(drag=[1, 2, None])
    with learner(pd.concat([RUNS, filled]), tmp_path) as second:
        assert second.pending == points[2:]


def test_voided_failures_are_not_imported_again(tmp_path):
    data = RUNS.assign(status=["failed"] + ["ok"] * 11)
    imported(data, tmp_path)
    with contextlib.closing(Journal(tmp_path, SPACE)) as journal:
        journal.append(Void(retry=True))
    assert imported(data, tmp_path).added == 0
    history = read_history(tmp_path)
    assert (history.imported, history.simulated, len(history.pending)) == (11, 0, 1)


def test_an_import_that_was_cut_off_leaves_no_rows(tmp_path):
    imported(RUNS, tmp_path)
    header, rows, _ = (tmp_path / "journal.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "journal.jsonl").write_bytes(header + rows[:-200])
    assert imported(RUNS, tmp_path).added == 12


def test_the_manuals_example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/data.md").read_text()
    table, code, report = re.findall(r"```\w*\n(.*?)```", page, re.DOTALL)[:3]
    monkeypatch.chdir(tmp_path)
    Path("runs.csv").write_text(table)
    exec(code, namespace := {})
    assert str(namespace["learner"].imported) == report.strip()
    assert len(namespace["points"]) == 4
    assert namespace["result"].error > 0


def saved_and_imported(table, name="runs.csv"):
    table.to_csv(name, index=False)
    return imported(name, "c")


def counted():
    return sorted(each.outputs["drag"] for each in read_history(Path("c")).evaluations)


@pytest.mark.parametrize("give", [saved_and_imported, lambda table: imported(table, "c")])
def test_a_deleted_row_no_longer_counts_until_it_is_put_back(give):
    give(RUNS)
    before = Path("c/journal.jsonl").read_bytes()
    report = give(RUNS.drop(3))
    assert (report.added, report.known, report.deleted) == (0, 11, 1)
    assert f"no longer counts: the row at x = {X[3]}" in str(report)
    assert counted() == sorted(RUNS.drag.drop(3))
    assert Path("c/journal.jsonl").read_bytes().startswith(before)
    assert give(RUNS.drop(3)).deleted == 0
    assert give(RUNS).added == 1
    assert counted() == sorted(RUNS.drag)


def test_any_rows_can_be_deleted_from_a_file_that_grew_row_by_row():
    for count in range(4, 9):
        saved_and_imported(RUNS[:count])
    report = saved_and_imported(RUNS[:10].drop(6))
    assert (report.added, report.deleted) == (2, 1)
    assert saved_and_imported(RUNS[:2]).deleted == 7
    assert counted() == sorted(RUNS.drag[:2])


@pytest.mark.parametrize("give", [saved_and_imported, lambda table: imported(table, "c")])
@pytest.mark.parametrize("baseline", [[], [0]])
def test_batches_under_one_name_add_up_however_often_they_are_given(give, baseline):
    batches = [RUNS.loc[sorted({*baseline, *rows})] for rows in ([0, 1], range(2, 10), [10, 11])]
    for batch in [*batches, *batches, *batches[::-1]]:
        assert give(batch).deleted == 0
    assert counted() == sorted(RUNS.drag)


def test_rows_stay_if_a_table_is_not_plainly_an_edit():
    saved_and_imported(RUNS[:9])
    saved_and_imported(RUNS)
    assert "still count" in str(saved_and_imported(RUNS[9:]))
    assert "of runs.csv" in str(saved_and_imported(RUNS[1:], "other.csv"))
    assert counted() == sorted(RUNS.drag)
    imported(RUNS, "memory")
    assert imported(RUNS[:3], "memory").deleted == 0
