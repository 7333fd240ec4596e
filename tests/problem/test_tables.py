import datetime

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import leadline as ll
from leadline.problem.tables.earlier import EarlierData
from leadline.problem.tables.known_values import KnownValues
from leadline.problem.tables.reading import Reading, Table

SPACE = ll.Space({"T": (0, 2000), "fuel": ll.Choice(["H2", "None"])})
ROWS = [["T", "fuel", "drag"], [1200.5, "H2", -0.25], [950, "None", 1534]]
CLEAN = "T,fuel,drag\n1200.5,H2,-0.25\n950,None,1534\n"


def csv_file(folder, text, encoding="utf-8"):
    (folder / "runs.csv").write_bytes(text.encode(encoding))
    return folder / "runs.csv"


def workbook(folder, merged=(), **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(folder / "runs.xlsx")
    return folder / "runs.xlsx"


def rows_of(table):
    runs = EarlierData(table, SPACE).runs()
    columns = [*runs.inputs.values(), *(runs.columns[each] for each in runs.outputs.values())]
    return [list(row) for row in zip(*columns, strict=True)]


def notes_of(table):
    return " ".join(EarlierData(table, SPACE).runs().notes)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + "\u2705\n",
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nT;fuel;drag\n1.200,5;H2;-0,25\n950;None;1.534\n",
        'T,fuel,drag\n"1,200.5",H2,\u22120.25\n950,None,"1,534"\n',
        'T,fuel,drag\n"1200,5",H2,"-0,25"\n950,None,1534\n',
        'Runs of T and fuel, 3" pipe\n\nDRAG\t Fuel \tt\n-0.25\th2\t1200.5\n\n1534\tnone\t950',
        "# T  fuel\tdrag\n  1.2005D+03 H2  -2.5e-1\n   950 None 1534\n",
        "# T fuel drag\n1200.5 H2 -0.25\n# 1000 H2 99\n#1 H2 9\n950 None 1534\n# 2 of 4 runs\n",
        "run,T,fuel,drag\n1,1200.5,H2,-0.25\n#2,1000,H2,99\n3,950,None,1534\n",
        "run,T,fuel,drag\n#1,1200.5,H2,-0.25\n#2,950,None,1534\n",
        "case,T,fuel,drag\nmax,1200.5,H2,-0.25\nmin,950,None,1534\n",
        "case,T,fuel,drag\nA,1200.5,H2,-0.25\nB,950,None,1534\nMax,1200.5,H2,1534\n",
        "T [K],fuel,drag (N)\nK,-,1/s\n1200.5,H2,-0.25\nT [K],fuel,drag (N)\n950,None,1534\n",
        CLEAN + ",,\nMean,,766.9\nExported by the solver\n",
        "case,T,fuel,drag\nA,1200.5,H2,-0.25\nB,950,None,1534\nAverage,1075,H2,766.9\n",
        ",T,fuel,drag,Run ID,day,mesh,load,ok\n0,1200.5,H2,-0.25,7,1.2.2024,D1,5%,true\n"
        "1,950,None,1534,9,2.2.2024,E2,7%,false\n",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    assert rows_of(csv_file(tmp_path, text)) == ROWS[1:]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_asked_for_and_never_guessed(tmp_path, encoding):
    path = csv_file(tmp_path, CLEAN.replace("T,", "T [°C],"), encoding)
    with pytest.raises(ll.InputError, match=f"not text in UTF-8.*'{encoding}'"):
        rows_of(path)
    assert rows_of(Table(path, encoding=encoding)) == ROWS[1:]
    assert "T is read from 'T [°C]'" in notes_of(Table(path, encoding=encoding))


def test_a_masked_value_is_no_value():
    drag = np.ma.masked_equal([-999, 1534], -999)
    assert rows_of({"T": [1, 950], "fuel": ["H2", "None"], "drag": drag}) == ROWS[2:]


def test_tables_in_memory():
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0])
    extras = frame.assign(day=pd.Timestamp(0), gap=pd.NA, ok=True).convert_dtypes()
    forms = [frame.set_index("T"), frame.astype(str), frame.to_dict("records"), frame.to_dict()]
    for table in [frame, extras, *forms]:
        assert rows_of(table) == ROWS[1:]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('T,fuel,drag\n950,H2,"1,234"\n', "runs.csv, row 2: '1,234' under 'drag' may have dec"),
        ("T;fuel;drag\n950;H2;1.234\n", "row 2: '1.234' under 'drag' may have decimals"),
        ("T;fuel;drag\n9;H2;1,5\n9;H2;2.5\n9;H2;1,500\n", "row 4: '1,500'"),
        ("T;fuel;drag;version\n9;H2;1,234;2.1\n9;H2;2;2.1\n", "row 2: '1,234'"),
        ("T;fuel;drag\n9,5;H2;1.234\n9;H2;2.345\n", "row 2: '1.234'"),
        (CLEAN + "950,H2,10\u00b3\n", "row 4: 'drag' is not all numbers"),
        ("T,fuel,Drag,DRAG\n950,H2,1,2\n", r"'Drag' \(column 3\) and 'DRAG' \(column 4\)"),
        ("T,fuel,drag,T\n950,H2,1,2\n", "could each be 'T'"),
        ("T,fuel,drag (std),Drag\n950,H2,1,2\n", "could each be 'drag'"),
        (CLEAN + "950,H2,12%\n", "row 4: 'drag' is not all numbers; it holds '12%'. A percent"),
        (CLEAN + "950 K,H2,1\n", "row 4: 'T' is not all numbers"),
        (CLEAN + "950,H2,1_0\n", "row 4: 'drag' is not all numbers"),
        (CLEAN + "950,H2,1,5\n", "row 4 has 4 cells under 3 headings"),
        ("T,fuel,drag,note\n9,H2,1,\n9,H2,1,5,\n", "row 3 has 5 cells under 4 headings"),
        (CLEAN + '950,"H2,1\n951,H2,2\n', "row 4: .* stray quotation mark"),
        (CLEAN + "\ndrag,fuel,T\n1,H2,950\n", "row 5 starts a second table"),
        ("# T fuel drag\n9 H2 1\n# drag fuel T\n1 H2 9\n", "row 3 starts a second table"),
        (CLEAN.replace("fuel", "fule"), "Input 'fuel' is missing from runs.csv.*'fule'"),
        ("T,fuel,drag\n2500,H2,1\n", "no row with a point.*row 2, 'T' .2500. is outside"),
        ("", "no headings"),
    ],
)
def test_doubt_is_refused_with_its_place(tmp_path, text, complaint):
    with pytest.raises(ll.InputError, match=complaint):
        EarlierData(csv_file(tmp_path, text), SPACE, "drag").runs()


def test_options_settle_doubt(tmp_path):
    path = csv_file(tmp_path, "Temp;fuel;drag\n950;H2;1,234\n")
    for decimal, drag in ((",", 1.234), (".", 1234)):
        assert rows_of(Table(path, columns={"T": "temp"}, decimal=decimal)) == [[950, "H2", drag]]


def test_what_is_assumed_is_said(tmp_path):
    text = "T;fuel;drag;status\n0,5;H2;1.534;checked\n1;H2;2\n2;Xe;3;ok\n"
    notes = notes_of(csv_file(tmp_path, text))
    for words in ("read as thousands", "missing in row 3", "'checked'", "row 4: 'fuel' (Xe) is no"):
        assert words in notes


def test_the_values_of_a_run_that_is_still_going_are_no_result(tmp_path):
    path = csv_file(tmp_path, "T,fuel,drag,status\n5,H2,99,Running\n950,None,1534,done\n")
    assert rows_of(path) == ROWS[2:]
    assert "Left out row 2 as unusable" in notes_of(path)


def test_a_table_without_numbers_keeps_the_rows_above_a_repeated_heading(tmp_path):
    path = csv_file(tmp_path, "fuel,note\nH2,x\nfuel,note\nNone,y\n")
    space = ll.Space({"fuel": SPACE.inputs["fuel"]})
    assert list(Reading(path, space).all_inputs()["fuel"]) == ["H2", "None"]


def test_no_column_is_lost_without_a_word(tmp_path):
    path = csv_file(tmp_path, "T,fuel,Force,\n,,lift,drag\n950,H2,1,2\n")
    assert "Not taken as outputs: column 4 (no heading)" in notes_of(path)
    with pytest.raises(ll.InputError, match=r"Unknown heading 'Forse'\. Did you mean 'Force'"):
        rows_of(Table(path, columns={"lift": "Forse"}))


def test_names_that_differ_only_in_case():
    space = ll.Space({"t": (0, 1), "T": (0, 2000)})
    inputs = Reading({"T [K]": [950], "t [s]": [0.5]}, space).all_inputs()
    assert inputs == {"t": [0.5], "T": [950]}


def test_a_workbook(tmp_path):
    rows = [["Campaign 3"], [], *ROWS, [1, "H2", "#DIV/0!"], [2, "H2", "=A4*2"]]
    path = workbook(tmp_path, notes=[["T", "is in kelvin"]], runs=rows)
    assert rows_of(path) == ROWS[1:]
    assert "Left out rows 6, 7" in notes_of(path)
    path = workbook(tmp_path, old=ROWS[:2], new=ROWS)
    assert rows_of(Table(path, sheet="new")) == ROWS[1:]
    with pytest.raises(ll.InputError, match="several sheets: old, new"):
        rows_of(path)


def test_a_merged_input_holds_for_each_of_its_runs(tmp_path):
    path = workbook(tmp_path, ["B2:B4", "C3:C4"], runs=[*ROWS, [5, None, None]])
    assert rows_of(path) == [ROWS[1], [950, "H2", 1534]]


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([*ROWS, [1, "H2", datetime.date(2024, 5, 1)]], "sheet 'a', row 4: .* holds '2024-05-01"),
        ([ROWS[0], [1, "H2", "=A2*2"]], "formulas"),
    ],
)
def test_cells_that_a_spreadsheet_spoilt(tmp_path, rows, complaint):
    with pytest.raises(ll.InputError, match=complaint):
        rows_of(workbook(tmp_path, a=rows))


def test_candidates_and_test_sets_come_from_files(tmp_path):
    path = csv_file(tmp_path, "id;Fuel;t;drag;note\n1;H2;1200,5;-0,25;a\n2;None;950;1534;b\n")
    points = ll.Learner(SPACE, candidates=path).ask(3)
    assert sorted(list(point.values()) for point in points) == [[950, "None"], [1200.5, "H2"]]
    known = KnownValues(ll.HoldOut(str(path), mee=1), SPACE).values
    np.testing.assert_equal(known, {"drag": [-0.25, 1534]})
    with pytest.raises(ll.InputError, match=r"runs.csv, row 4: 'T' \(-1\) is outside"):
        ll.Learner(SPACE, candidates=csv_file(tmp_path, CLEAN + "-1,H2,1\n"))
