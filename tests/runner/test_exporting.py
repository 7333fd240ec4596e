import csv
import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from learning import SQUARE, teach
from sklearn.linear_model import LinearRegression
from surrogates_by_hand import MIXED, engine, points_of

import leadline as ll
from leadline.cli import main
from leadline.spreadsheets import as_csv

FAILURE = '=HYPERLINK("x")\n-2+3;@SUM(A1)\n"quoted", \u00e9\x00\n' + "x" * 200_000
TABLE = """\
id,n,p,T,fuel,remark,power
007,2,1.5,1000,H2,=1+1,3.25
008,2,1.5,2000,H2,too hot,
009,5,10,1400.5,=CH4,"5 m\u00b2, -3",-1
"""
INSIDE = [
    {"T": 1000, "fuel": "H2", "p": 1.5, "n": 2},
    {"T": 1400.5, "fuel": "=CH4", "p": 10, "n": 5},
]


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exporting") / "run"
    with ll.Learner(MIXED, strategy="sobol", surrogate="stationary-gp", path=folder) as learner:
        for k, point in enumerate(points_of(MIXED, 24)):
            outputs = {"power": engine(**point), "-soot": -1e-9 * point["T"] if k % 5 else None}
            if point["T"] < 850:
                cause = "timeout" if k % 2 else "raised"
                outputs = ll.Evaluation(
                    point, cause=cause, failure=FAILURE[: 60 if k % 2 else None]
                )
            learner.tell(point, outputs)
        return learner.result()


@pytest.fixture
def leadline(monkeypatch, capfd):
    """Runs the command, and returns its exit code, its output and its messages."""
    Path("points.csv").write_text(TABLE, encoding="utf-8")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["leadline", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capfd.readouterr()

    return run


@pytest.mark.parametrize("file", ["out.csv", "out.parquet"])
def test_an_export_is_read_back_to_the_same_rows(leadline, campaign, file):
    assert leadline("export", campaign.path, file)[0] == 0
    learner = ll.Learner(MIXED, strategy="sobol", data=file, path="again")
    columns = [*MIXED.names, "power", "-soot", "status"]
    assert set(campaign.data["status"]) == {"ok", "failed", "timeout"}
    assert learner.imported.left_out == 0
    again = ll.load("again").data
    pd.testing.assert_frame_equal(again[columns], campaign.data[columns], check_exact=True)
    assert (
        leadline("export", campaign.path)[1].splitlines()[0].startswith("T,fuel,p,n,power, -soot")
    )


def test_parquet_keeps_the_types_and_the_text(leadline, campaign):
    assert leadline("export", campaign.path / "journal.jsonl", "out.parquet")[0] == 0
    table = pd.read_parquet("out.parquet")
    rest = [name for name in table if name not in ("failure", "started_at")]
    pd.testing.assert_frame_equal(table[rest], campaign.data[rest], check_exact=True)
    assert FAILURE in table["failure"].dropna().tolist()


def test_a_choice_of_mixed_kinds_goes_to_parquet_as_text(leadline):
    with ll.Learner({"mesh": ll.Choice([2, "auto"])}, path="run") as learner:
        for point in learner.ask(2):
            learner.tell(point, 1.0)
    assert leadline("export", "run", "out.parquet")[0] == 0
    assert set(pd.read_parquet("out.parquet")["mesh"]) == {"2", "auto"}


@pytest.mark.parametrize("written_with", ",;")
@pytest.mark.parametrize("opened_with", ",;\t")
def test_no_cell_starts_a_formula_whatever_the_spreadsheets_separator(written_with, opened_with):
    texts = ["=A1", "+A1", "-A1", "@A1", "\t=A1", "a;=A1", "a,=A1", "a\n=A1", 'a;"=A1', "-1+A1"]
    text = as_csv([texts, *([each] for each in texts)], written_with).decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=opened_with) for cell in row]
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == []
    assert as_csv([[-1.5, "-2e3", np.nan, None]]).decode("utf-8-sig") == "-1.5,-2e3,,\r\n"


def test_predict_keeps_rows_and_columns_and_does_not_extrapolate(leadline, campaign):
    code, out, said = leadline("predict", campaign.path, "points.csv")
    assert code == 3
    assert "No prediction for row 3: 'T' (2000) is outside its bounds" in said
    rows, given = (list(csv.reader(io.StringIO(each))) for each in (out, TABLE))
    assert [[cell.strip() for cell in row[:7]] for row in rows] == given
    assert rows[1][5] == " =1+1"
    table = pd.read_csv(io.StringIO(out), skipinitialspace=True)
    mean, deviation = campaign.predict(INSIDE, return_std=True)
    expected = {
        "power_predicted": mean["power"],
        "power_std": deviation["power"],
        "-soot_predicted": mean["-soot"],
        "-soot_std": deviation["-soot"],
        "-soot_probability_valid": campaign.probability_valid(INSIDE, "-soot"),
        "probability_valid": campaign.probability_valid(INSIDE),
    }
    assert list(table)[7:] == [*expected, "not_predicted"]
    for name, values in expected.items():
        assert table[name][[0, 2]].tolist() == pytest.approx(list(values), rel=1e-14, abs=0)
        assert np.isnan(table[name][1])
    assert table["not_predicted"].notna().tolist() == [False, True, False]


def test_a_folder_a_campaign_file_and_a_saved_surrogate_predict_alike(leadline, campaign):
    Path("case.toml").write_text(
        f"oracle = 'gone.py:f'\npath = '{campaign.path}'\n[inputs]\nT = [0, 1]"
    )
    assert leadline("export", "case.toml", "model.json")[0] == 0
    sources = (campaign.path, "case.toml", "model.json")
    tables = {leadline("predict", source, "points.csv")[1] for source in sources}
    assert len(tables) == 1
    assert "power_predicted" in tables.pop()


def test_decimal_commas_stay_and_earlier_predictions_too(leadline, campaign):
    Path("in.csv").write_text("T;fuel;p;n;power_std\n1000;H2;1,5;2;0,25\n\n1000;H2;1,5;2;\n\n")
    assert leadline("predict", campaign.path, "in.csv", "out.csv")[0] == 0
    table = pd.read_csv("out.csv", sep=";", decimal=",")
    expected = campaign.predict(INSIDE[:1], "power")[0]
    assert table["power_predicted"].tolist() == pytest.approx(
        [expected, np.nan, expected], nan_ok=True
    )
    assert table["power_std"][0] == 0.25 != table["power_std_2"][0]


@pytest.mark.parametrize(
    ("heading", "options"),
    [
        ("% Model: engine.mph\n% T (K) fuel p (bar) n\n", []),
        ("", ["--columns=T=1", "--columns=fuel=2", "--columns=p=3", "--columns=n=4"]),
    ],
)
def test_predict_reads_a_tools_table(leadline, campaign, heading, options):
    Path("in.txt").write_text(heading + "1000 H2 0.15D+01 2\n")
    out = leadline("predict", campaign.path, "in.txt", *options)[1]
    predicted = pd.read_csv(io.StringIO(out))["power_predicted"]
    assert predicted.tolist() == pytest.approx(campaign.predict(INSIDE[:1], "power"))


def test_predict_is_told_what_a_table_does_not_show(leadline, campaign):
    Path("in.csv").write_text("Temp\u00e9r;fuel;p;n\n1000;H2;1,500;2\n", encoding="cp1252")
    hints = ["--decimal", ",", "--encoding", "cp1252", "--columns"]
    out = leadline("predict", campaign.path, "in.csv", *hints, "T=Temp\u00e9r")[1]
    predicted = pd.read_csv(io.StringIO(out), sep=";", decimal=",")["power_predicted"]
    assert predicted[0] == pytest.approx(campaign.predict(INSIDE[0], "power")[0])
    for wrong, message in [("T", "NAME=HEADING"), ("t=Temp", "Did you mean 'T'")]:
        assert message in leadline("predict", campaign.path, "in.csv", *hints, wrong)[2]
    pd.DataFrame(INSIDE).to_excel("in.xlsx", sheet_name="runs")
    assert "Did you mean" in leadline("predict", campaign.path, "in.xlsx", "--sheet", "run")[2]


def test_predict_reads_and_writes_parquet(leadline, campaign):
    assert leadline("predict", campaign.path, "points.csv", "out.parquet")[0] == 3
    table = pd.read_parquet("out.parquet")
    assert table["id"].tolist() == ["007", "008", "009"]
    assert (table["n"].dtype, table["T"][2], table["remark"][0]) == (np.int64, 1400.5, "=1+1")
    own = table.iloc[[2, 0], :7].assign(day=pd.Timestamp("2026-01-02")).set_index("id")
    own.to_parquet("in.parquet")
    assert leadline("predict", campaign.path, "in.parquet", "again.parquet")[0] == 0
    again = pd.read_parquet("again.parquet")
    pd.testing.assert_frame_equal(again.iloc[:, :8], own.reset_index())
    assert again["power_predicted"].tolist() == pytest.approx(
        table["power_predicted"][[2, 0]].tolist()
    )


def test_a_constraint_is_checked_or_said_to_be_unchecked(leadline, monkeypatch, caplog):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("limits_of_case.py").write_text("def allowed(x): return x < 0.5")
    Path("data.csv").write_text("x,y\n0,0\n0.2,1\n0.4,3\n")
    Path("in.csv").write_text("x\n0.9\n0.1\n")
    Path("case.toml").write_text(
        "data = 'data.csv'\nconstraint = 'limits_of_case.py:allowed'\npath = 'run'\n"
        "[inputs]\nx = [0, 1]"
    )
    assert leadline("run", "case.toml")[0] == 0
    code, out, said = leadline("predict", "case.toml", "in.csv")
    assert (code, out.splitlines()[1]) == (3, "0.9,,,,the constraint does not hold")
    assert "checked against the bounds only" in leadline("predict", "run", "in.csv")[2]
    ll.load("run").surrogate()
    assert "checked against the bounds only" in caplog.text
    assert "checked against" not in said


def test_a_surrogate_that_is_code_needs_another_named(leadline):
    with ll.Learner(SQUARE, strategy="sobol", surrogate=LinearRegression(), path="run") as learner:
        teach(learner, lambda x, y: x + y, 12)
    Path("in.csv").write_text("x,y\n0.5,0.25\n")
    assert "or --surrogate gp" in leadline("predict", "run", "in.csv")[2]
    out = leadline("predict", "run", "in.csv", "--surrogate", "gp")[1]
    assert pd.read_csv(io.StringIO(out))["value_predicted"][0] == pytest.approx(0.75, abs=0.01)


def test_nothing_is_overwritten(leadline, campaign):
    journal = campaign.path / "journal.jsonl"
    before = journal.read_bytes()
    os.link("points.csv", "twin.csv")
    Path("link.csv").symlink_to(journal)
    Path("old.csv").write_text("kept")
    for target, message in [
        ("points.csv", "is also read"),
        ("twin.csv", "is also read"),
        (journal, "journal"),
        ("link.csv", "journal"),
        ("out.xlsx", ".csv or .parquet"),
        ("no/out.csv", "folder that exists"),
    ]:
        code, _, said = leadline("predict", campaign.path, "points.csv", target, "--overwrite")
        assert (code, message in said) == (1, True)
    with pytest.raises(ll.InputError, match="journal"):
        campaign.surrogate().save(journal)
    assert "--overwrite" in leadline("export", campaign.path, "old.csv")[2]
    assert (journal.read_bytes(), Path("old.csv").read_text()) == (before, "kept")
    assert Path("points.csv").read_text(encoding="utf-8") == TABLE
    assert leadline("export", campaign.path, "old.csv", "--overwrite")[0] == 0
    assert len(pd.read_csv("old.csv")) == 24


@pytest.mark.parametrize(
    ("source", "table", "message"),
    [
        (None, "T,fuel,p\n1000,H2,1\n", "Input 'n' is missing"),
        (None, "T,fuel,p,n\n1,H2,1,1\n", "no row with a point of the space. In row 2"),
        (None, "T,fuel,p,n\n", "no row with a point"),
        ("points.csv", TABLE, "not a saved surrogate"),
        ("nowhere.json", TABLE, "Cannot read nowhere.json"),
        ("nowhere", TABLE, "holds no campaign"),
    ],
)
def test_mistakes(leadline, campaign, source, table, message):
    Path("in.csv").write_text(table, encoding="utf-8")
    code, out, said = leadline("predict", source or campaign.path, "in.csv")
    assert (code, out, message in said) == (1, "", True)
