"""Tables as the field's tools write them."""

import io
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leadline as ll
from leadline.problem.tables.earlier import EarlierData
from leadline.problem.tables.known_values import KnownValues
from leadline.problem.tables.reading import Reading

SAMPLES = Path(__file__).parent / "tables"
SPACE = ll.Space({"a": (0, 1), "b": (0, 5)})
RUNS = {"a": [0.25, 0.75], "b": [1.5, 2.5], "sag": [3.125, 4.875]}
FRAME = pd.DataFrame(RUNS)
BODY = "0.25 1.5 3.125\n0.75 2.5 4.875\n"
COMMAS = BODY.replace(" ", ",")
COMSOL = "% Model:              fin.mph\n% Table:              Table 1 - Sweep of a and b\n"
ANSYS = "# \n# 1/4/2027 15:18:38\n# The parameters are:\n# ,P1 - a [m],P7 - b,P3 - sag [mm]\n#\n"


def written(text):
    Path("runs.dat").write_bytes(text.encode())
    return "runs.dat"


def read(table, space=SPACE):
    runs = EarlierData(table, space).runs()
    columns = runs.inputs | {name: runs.columns[each] for name, each in runs.outputs.items()}
    return {name: values.tolist() for name, values in columns.items()}


def savetxt(**options):
    np.savetxt(text := io.StringIO(), FRAME, **options)
    return text.getvalue()


def fields(*rows, width=25):
    return "".join("".join(f"{cell} ".ljust(width) for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "name",
    ["percent_apart.dat", "percent_heading.csv", "hash_output_first.csv", "design_points.csv"],
)
def test_a_tools_file_serves_every_use(name):
    path = SAMPLES / name
    assert read(path) == RUNS
    assert sorted(point["a"] for point in ll.Learner(SPACE, candidates=path).ask(3)) == RUNS["a"]
    np.testing.assert_equal(
        KnownValues(ll.HoldOut(path, mee=1), SPACE).values, {"sag": RUNS["sag"]}
    )


@pytest.mark.parametrize("heading", ["%eval_id", "i"])
def test_run_numbers_with_a_gap_are_no_output(heading):
    runs = read(written((SAMPLES / "eval_id_gap.dat").read_text().replace("%eval_id", heading)))
    assert list(runs) == ["a", "b", "sag"]
    assert runs["sag"] == [3.125, 4.875, 4, 2, 6]


def test_fortran_leaves_out_the_e_of_a_long_exponent():
    assert read(SAMPLES / "three_digit_exponent.dat") == RUNS | {"sag": [3.125, 0.4875e-100]}


@pytest.mark.parametrize(
    "text",
    [
        # Dakota
        "%eval_id interface  a    b   sag \n7  0  0.25  1.5  3.125 \n3   0  0.75  2.5  4.875 \n",
        "%a b sag\n" + BODY,
        # COMSOL
        COMSOL + "% a (m)       b (W)      sag (mm)\n" + BODY,
        COMSOL + "% a (m) b (kg/(m*s)) sag (mm)\n" + BODY,
        COMSOL + "% a (m)       b (W)      sag (mm), Point: (0, 0.5)\n" + BODY,
        '% Date,"Jan 4 2027, 10:00"\n% a (m),b (W),"sag (mm), Point: (0, 1)"\n' + COMMAS,
        '"% sag (mm)","a (m)","b \uff08W\uff09"\n3.125,0.25,1.5\n4.875,0.75,2.5\n',
        # NumPy
        savetxt(header="a b sag", delimiter=","),
        savetxt(header="a b sag", delimiter=", "),
        savetxt(header="a, b, sag"),
        savetxt(header="a,b,sag", comments=""),
        savetxt(header="a;b;sag", delimiter="\t", footer="2 runs of a and b"),
        savetxt(header="a\t\tb\t\tsag", delimiter="\t"),
        savetxt(header="a and b\nseed 3\na b sag\nm W mm\nvaried: b a"),
        savetxt(header="a [m], b [W], sag [mm]", comments="% "),
        "# a,b,sag\n0.25 1.5 3.125\n# a,b,sag\n0.75 2.5 4.875 # again\n",
        # Fortran
        " ! a b sag\n  .25  0.15D+01  0.3125Q+01\n ! 0.5 1 9\n  .75  2.5  4.875\n .5 1 *****\n",
        " a b sag\n+0.250E+00+0.150E+01+3.125\n 0.75 2.5 4.875\n 0.5 1 -1.#IND00\n",
        # ANSYS
        ANSYS + "Name,P7,P3,P1\nDP 0,1.5,3.125,0.25\nDP 1,2.5,4.875,0.75\n",
        ANSYS.replace(",", ";") + "Name;P1;P7;P3\nDP 0;0,25;1,5;3,1250\nDP 1;0,75;2,5;4,875\n",
        "Name,P1 - a [m],P2 - b,P3 - sag [mm]\n1,0.25,1.5,3.125\n2,0.75,2.5,4.875\n",
        '"sag-rfile"\n"a" "sag etc.."\n("a" "b" "sag")\n' + BODY,
        # OpenFOAM
        "# CofR : (0 0 0)\n#\n# a     \tb sag\n0.25   \t1.5 3.125\n0.75   \t2.5 4.875\n",
        "# a    \t(b sag)\n0.25  \t(1.5 3.125)\n0.75  \t(2.5 4.875)\n",
        # MATLAB
        "     a       b      sag \n    ____    ___    _____\n\n" + BODY,
        "%% sweep\n% a,b,sag\n0.25,1.5,3.125\n% 0.5,1,9\n%0.6,1,9\n0.75,2.5,4.875\n",
        # R
        '"a" "b" "sag"\n"4" 0.25 1.5 3.125\n"9" 0.75 2.5 4.875\n"10" 0.5 1 NA\n',
        '"a","b","sag"\n"low",0.25,1.5,3.125\n"high",0.75,2.5,4.875\n',
        "a\tb\tsag\n1\t0.25\t1.5\t3.125\n2\t0.75\t2.5\t4.875\n",
        '"";"a";"b";"sag"\n"1";0,25;1,5;3,1250\n"2";0,75;2,5;4,875\n',
        # pandas
        FRAME.set_axis([4, 17]).to_string(),
        FRAME.to_csv(sep=" "),
        FRAME.to_csv(sep="\t"),
        "|    |    a |   b |   sag |\n|---:|---:|---:|---:|\n| 0 | 0.25 | 1.5 | 3.125 |\n"
        "| 1 | 0.75 | 2.5 | 4.875 |\n",
        # People
        '"a\n[m]",b,sag\n' + COMMAS,
        "a,b,sag,comment\n" + COMMAS,
        "a,b, sag\n" + COMMAS,
        "case,a,b,sag\n//server/x,0.25,1.5,3.125\n//server/y,0.75,2.5,4.875\n",
    ],
)
def test_the_same_runs_however_they_are_written(text):
    assert read(written(text)) == RUNS


@pytest.mark.parametrize(
    ("text", "outputs"),
    [
        (
            fields(["% a (m)", "b (W)", "Displacement, z component (mm)", "abs(p) (Pa)"])
            + "0.25 1.5 3 4",
            ["Displacement, z component", "abs(p)"],
        ),
        (
            fields(["% a", "b", "Mean gap", "Peak"], [0.25, 1.5, 3, 4], width=9),
            ["Mean gap", "Peak"],
        ),
        ("% a,b,int(x, y) (m),Cd(f)\n0.25,1.5,3,4", ["int(x, y)", "Cd(f)"]),
        ("% a,b,sag (mm),sag (in)\n0.25,1.5,3,4", ["sag (mm)", "sag (in)"]),
        ("a,b,sag (mm),% error\n0.25,1.5,3,4", ["sag (mm)", "% error"]),
        ("# a\tb\tU\n0.25\t1.5\t(3 4 5)", ["U_x", "U_y", "U_z"]),
        (pd.DataFrame({"a": [0.25], "b": 1.5, "max sag": 3, "n": 4}).to_string(), ["max sag", "n"]),
    ],
)
def test_headings_of_several_words(text, outputs):
    values = {name: [value] for value, name in enumerate(outputs, 3)}
    assert read(written(text)) == {"a": [0.25], "b": [1.5]} | values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ((SAMPLES / "comma_in_heading.csv").read_text(), "the heading 'size, dc' holds ','"),
        ("a,size, dc,b,sag\n0.25,0.5,1.5,3.125,\n", "the heading 'size, dc'"),
        ("a,size,dc,b,sag\n0.25,0.5,1.5,3.125\n", "5 headings over rows of 4 values"),
        ("a max size b sag\n0.25 0.5 1.5 3.125\n", "4 cells under 5 headings .*'max', 'size'"),
        ("a b sag\n0.25 0.5 1.5 3.125\n0.5 0.5 2 3\n", "row 2 has 4 cells under 3 headings"),
        ("run a b\n1 0.25 0.5 3.125\n2 0.75 0.5 4.875\n", "row 2 has 4 cells under 3 headings"),
        ("# a b sag\n# sweep a b\n" + BODY, "row 2 starts a second table"),
        ("b,a,sag\n0,5,0.2,3\n1,5,0.3,4\n", "4 cells under 3 headings"),
        ("a,b,sag, max\n" + COMMAS, "the heading 'sag, max'"),
        ("# a max size b sag\n0.25,0.5,1.5,3.125\n", "4 cells under 5 headings"),
        ("# a,size,dc,b,sag\n0.25 0.5 1.5 3.125\n", "4 cells under 5 headings"),
        ("max sag\ta\tb\n3\t0.25\t0.5\t1\n", "4 cells under 3 headings"),
        ("a b sag\n0.25 1.5000100.0000\n", "leave a space between numbers"),
        ("a b\n0,25\n", "1 cells under 2 headings"),
        ("# a,b,sag\n" + BODY + "# b,a,sag\n0.5 0.1 3\n", "row 4 starts a second table"),
        ("% a b sag\n" + BODY + "0.5 1 1.5-2\n", "holds '1.5-2'"),
        ("% a b sag\n" + BODY + "0.5 1 1.5+2i\n", r"holds '1.5\+2i'"),
        ((SAMPLES / "no_headings.dat").read_text(), "no headings.* row 1.* columns={'a': 1"),
        ("# name: runs\n# rows: 2\n" + COMMAS, "no headings.* row 3"),
        ("# x y sag\n" + BODY, "'a' is missing.* 'x', 'y', 'sag'"),
        ("Sweep of a and b\nx,y,sag\n" + COMMAS, "'a' is missing.* 'x', 'y', 'sag'"),
        (ANSYS + "Name,P7,P3\nDP 0,0.5,3\n", "'a' is missing.* 'P7 - b'"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(text, cause):
    with pytest.raises(ll.InputError, match=cause):
        read(written(text))


def test_columns_are_given_by_number_or_by_the_tools_own_heading():
    numbers = {"a": 1, "b": 2, "sag": 3}
    bare = SAMPLES / "no_headings.dat"
    FRAME.to_excel("bare.xlsx", header=False, index=False)
    FRAME.set_axis(range(3), axis=1).to_excel("positions.xlsx", index=False)
    for table in [
        ll.Table("positions.xlsx", columns=numbers),
        ll.Table(bare, columns=numbers),
        ll.Table(bare, columns={"a": "1", "b": "2", "sag": "3"}),
        ll.Table("bare.xlsx", columns=numbers),
        ll.Table(written("0,1,2\n" + COMMAS), columns=numbers),
        ll.Table(SAMPLES / "percent_heading.csv", columns=numbers),
        ll.Table(SAMPLES / "design_points.csv", columns={"a": "P1", "b": "P2", "sag": "P3"}),
    ]:
        assert read(table) == RUNS
    assert read(ll.Table(bare, columns={"a": 1, "b": 2}))["column 3"] == RUNS["sag"]
    with pytest.raises(ll.InputError, match="no column 4 left for 'b'"):
        read(ll.Table(bare, columns={"a": 1, "b": 4}))


def test_points_may_leave_the_outputs_out():
    assert Reading(written("a,b,sag\n0.25,1.5\n"), SPACE).all_inputs() == {"a": [0.25], "b": [1.5]}


def in_a_random_dialect(rng):
    """A text, and the values in it."""
    count = rng.randint(1, 30)
    values = {name: [round(rng.random(), 5) for _ in range(count)] for name in ("a", "b")}
    values["sag"] = [float(f"{rng.gauss(0, 1):.4f}e{rng.randint(-120, 120)}") for _ in range(count)]
    names, mark = rng.sample(list(values), 3), rng.choice(["", "#", "# ", "%", "% ", "! "])
    separators = [",", ", ", ";", "\t", " ", "    ", " | "]
    separator = rng.choice(separators)
    between = rng.choice(separators) if mark else separator
    decimal = rng.choice(".,") if separator == ";" else "."
    is_fortran, has_ids = decimal == "." and rng.random() < 0.5, rng.random() < 0.3
    unit = rng.choice(["", " (m)", " [kg/s]"]) if mark else ""

    def cell(value):
        text = f"{value:.6E}".replace(".", decimal)
        return re.sub(r"E(?=.\d{3})", "", text).replace("E", "D") if is_fortran else text

    lines = [(mark or "# ") + each for each in ("Study 3 of a and b", "", 'The 2" pipe, at 300 K')]
    lines = rng.sample(lines, rng.randint(0, 3))
    lines.append(mark + between.join(["eval_id"] * has_ids + [name + unit for name in names]))
    for row in range(count):
        cells = [str(3 * row)] * has_ids + [cell(values[name][row]) for name in names]
        lines += [separator.join(cells), *rng.choice([[]] * 9 + [[""], ["# restart 2"]])]
    return rng.choice(["\n", "\r\n"]).join(lines), values


def damaged(text, rng):
    pieces = [*'"#%!,;|\t ()[]\n\0-+.e9', "a", "b", "P1 - a", "P1", "\u0663", "1e999", "nan"]
    for _ in range(rng.randint(1, 6)):
        place = rng.randrange(min(len(text), rng.choice([60, 600])) + 1)
        text = text[:place] + rng.choice(pieces) + text[place + rng.choice([0, 1, 9, 999]) :]
    return text


def test_any_dialect_gives_the_values_written():
    for seed in range(150):
        text, values = in_a_random_dialect(random.Random(seed))
        assert read(written(text)) == values, text


def test_garbage_is_read_or_refused_and_never_crashes():
    refused = 0
    for rng in map(random.Random, range(200)):
        try:
            read(written(damaged(in_a_random_dialect(rng)[0], rng)))
        except ll.InputError:
            refused += 1
    assert 50 < refused < 200
