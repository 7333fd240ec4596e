"""Reading what solvers print."""

import math
import random
from pathlib import Path

import numpy as np
import pytest

import leadline as ll
from leadline.problem.programs.outputs import Outputs, evaluation_of


def readout(text, spec):
    Path("out").write_bytes(text.encode())
    return Outputs({"y": spec}).read({"stdout": Path("out")}, ())["y"]


def value(text, spec):
    number = readout(text, spec).value
    return number if number is not None and math.isfinite(number) else None


@pytest.mark.parametrize(
    ("pattern", "last", "expected"),
    [
        (r"Cd = ([-+\d.eE]+)", "Cd = nan", None),
        (r"Cd = ([-+\d.eE]+)", "Cd = -Infinity", None),
        (r"Cd = ([-+\d.eE]+)", "Cd = ********", None),
        (r"Cd = ([-+\d.eE]+)", "Cd = diverged", None),
        (r"Cd = ([-+\d.eE]+)", "Cd = ", None),
        (r"Cd = ([\d.]+)", "Cd = -0.31", -0.31),
        (r"Cd = ([\d.]+)", "Cd = \u22120.31", -0.31),
        (r"Cd = (\S+)", "Cd =      NaN", None),
        (r"Cd =\s+(\S+)", "Cd =********", None),
        (r"Cd =\s+(\S+)", "Cd =-100.25", -100.25),
        (r"Cd = ([\d.]+)", "Cd = 3.1e-", None),
        (r"Cd = (\d+\.\d+)", "Cd = 1e-05", 1e-5),
        (r"(?i)cd\s*=\s*(?P<cd>\d+(?:\.\d+)?)", "Cd = -2", -2),
        (r"(?x) Cd \s = \s ([\d.]+)  # (the drag", "Cd = NaN", None),
        (r"(?<=Cd = )[\d.]+", "Cd = nan", None),
        (r"Cd = ([\d.]+) m", "Cd = 1.5e-03 m", 0.0015),
        (r"Cd = (\S+) m +Cl = [\d.]+", "Cd = nan m Cl = nan", None),
        (r"step \d+ res [\d.]+ Cd = (\S+)", "step 2 res -1e-9 Cd = 7", 7),
        (r"Cd\D*([\d.]+)", "Cd = nan\nElapsed 3.2", None),
        (r"Cd.*?([\d.]+)", "Cd = nan at step 12", None),
        (r"Cd\s*=?\s*([\d.]+)", "Cd written to a file", 4.2),
        (r"Cd = ([\d.]+)", "Cl = nan\n**********", 4.2),
        (r"Cd.*?([\d.]+)", "Cd at U inf = 3.5", 3.5),
        (r"Cd.*?([\d.]+)", "Cd (L-inf, or inf-norm) 3.5", 3.5),
        (r"step 1 .*Cd = ([\d.]+)", "step 2 res 0.1 Cd = nan", 4.2),
    ],
)
def test_an_earlier_step_never_passes_for_the_last(pattern, last, expected):
    first = "step 1 res 0.5 Cd = 4.2 m Cl = 0.5\n"
    assert value(first, pattern) == 4.2
    assert value(first + last, pattern) == expected


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"y = (\S+)", "y = 2.3+2", 230),
        (r"y = ([\d.]+)", "y = 2.3+2", 230),
        (r"y = ([\d.]+)", "y = -7.-12", -7e-12),
        (r"y = ([\d.]+)", "y = 1.#INF", None),
        (r"y = (-?\d+)", "y = -1.#IND00", None),
        (r"y = ([-+\d.eE]+)", "y = 1.#QNAN0e+000", None),
        (r"y = ([\d.]+)", "y = 1.5-2.5", 1.5),
        (r"y = ([\d.]+)", "y = 1.5+20i", 1.5),
        (r"y = ([\d.]+)-\d+", "y = 1.5-100", 1.5),
        (r"y = (\d+\.\d{3})", "y = 12.500130", 12.5),
        (r"y = (\d+\.\d{3})", "y = 12.500-130", 12.5),
        (r"y = (\d+\.\d{3})", "y = 1.250E-03", 0.00125),
        (r"y = (\d\.\d+E[-+]\d\d)", "y = 1.25E+021234", 125),
        (r"y = (\d\.\d+E[-+]\d\d)", "y = 1.25E+021.50E+00", 125),
        (r"y = (\d\.\d+E[-+]\d\d)", "y = 1.25E+002", 125),
        (r"^ +12(\S+)", "   121.25E+02", 125),
        (r"^ +\d\d(\d\.\d+)", "   121.25", 1.25),
        (r"(\d\.\d{2}E[-+]\d\d)$", "   121.25E+02", 125),
        (r"(\d\.\d+E[-+]\d+)$", "1.50E+00-2.50E+00", -2.5),
        (r"^.{4}([\d.]+)", "  121.5e-03", 0.0015),
        (r"^.{4}([\d.]+)", "  121.#INF", None),
        (r"^[ \d]{4}([ \d.]{6})", "  12345.5078", 345.5),
    ],
)
def test_odd_numbers_and_numbers_that_touch(pattern, text, expected):
    assert value(text, pattern) == expected


DAT = """
 displacements (vx,vy,vz) for set TIP and time  0.1000000E+01

        25 -8.1E-02 -1.4E+01  4.2E-09

 stresses (elem, integ.pnt.,sxx,syy) for set BOOM and time  0.1000000E+01

         1   1 -9.0E+00  2.0E+01
         1   2  5.0E+00-3.0E+01

         2   1  1.0E+00  0.0E+00

 forces (fx,fy,fz) for set ROOT and time  0.1000000E+01

         1  7.0E+03  8.0E+03  9.0E+03
"""
TABLES = {
    "matches": ("s = -9\nt = 70\ns = 5\ns = 1\n", {"pattern": r"s = ([\d.]+)"}),
    "csv": ('id,"stress, MPa"\r\na,-9\r\nb,5\r\n,\r\nc,1\r\n', {"column": "stress, MPa"}),
    "titled": ("Run 7\n\nid;s\n;[MPa]\n1;-9\n2;5\n3;1\nTotal;70\n", {"column": "s"}),
    "commented": ("\ufeff# Time \ts\n1   \t-9\n# Time \ts\n2 \t5\n3 \t1\n", {"column": "s"}),
    "ruled": (" n   s\n-------\n 1  -9\n 2   5\n n   s\n-------\n 3   1\n", {"column": 2}),
    "tight": ("S\n*** MPa ***\n1 -9\n2 5\n3 1\nU\n1 70\n", {"below": "^S", "column": 2}),
    "vectors": ("0.1\t(0 -9 0)\n0.2\t(0 5 0)\n0.3\t(0 1 0)\n", {"column": 3}),
    "spice": (" time v(out)\n (s)  (V)\n1 -9\n2 5\n3 1\n", {"column": "v(out)"}),
    "labelled": ("a,b,c,s\nk,l,m,-9\nk,l,n,5\nk,l,o,1\n", {"column": 4}),
    "marked": ("1 -9\n2 5\n3* 1\n", {"column": 2}),
    "gnuplot": ("# t = 1\n1 -9\n# at restart\n2 5\n\n# t = 2\n1 1\n\n# End\n", {"column": 2}),
    "remarked": ("# Set 1\n1 -9\n2 5\n3 1\n\n# Set 2\n1 70\n", {"below": "Set 1", "column": 2}),
    "blocks": (DAT, {"below": "stresses", "column": 3}),
    "json": ('{"s": [[-9, 5], [1]]}', {"key": "s"}),
}


@pytest.mark.parametrize(("text", "spec"), TABLES.values(), ids=TABLES)
def test_one_value_is_taken_of_many_and_a_bad_one_spoils_it(text, spec):
    expected = {"max": 5, "min": -9, "max-abs": 9, "mean": -1, "last": 1}
    assert {take: value(text, spec | {"take": take}) for take in expected} == expected
    five = "5.0E+00" if text is DAT else "5"
    for garbage in ("NaN", "-inf", "*****", "failed", "5.0.1", "1e999"):
        for take in ("max", "min", "max-abs", "mean"):
            spoilt = text.replace(five, f"{garbage} ")
            assert value(spoilt, spec | {"take": take}) is None, (garbage, take)


def test_several_columns_and_several_blocks_are_taken_together():
    spec = {"below": "stresses", "column": [3, 4], "take": "max-abs"}
    assert value(DAT, spec) == 30
    assert value(DAT.replace("-9.0", "-90.0") + DAT, spec) == 90
    assert value(DAT, {"below": "displacements", "column": 3}) == -14


@pytest.mark.parametrize(
    ("text", "spec", "remark"),
    [
        (DAT, {"column": 3}, "Name the line above the right one with below"),
        (DAT, {"below": "strains", "column": 3}, "no line matches strains"),
        (DAT, {"below": "stresses", "column": 5}, "has no column 5"),
        ("a,stress\n1,2\n", {"column": "Stress"}, "Did you mean 'stress'"),
        ("a,b\n1,2\n3\n", {"column": "a"}, "line 3, '3', has 1 values"),
        ("a,b\n1,2\n3,\n", {"column": "b"}, "'' is no number (stdout, line 3)"),
        ("Step 70\n1 2\n", {"column": 2}, "Name that line with below"),
        ("s\n1 2\nerror\n2 9\n", {"below": "s", "column": 2}, "broken into"),
        ("# t a b\n1 2 9\n# t b a\n2 9 3\n", {"column": "a"}, "starts another table"),
        ("a,b\n", {"column": "b"}, "no rows"),
        (" contact, time 0.1000000E+01\n" + DAT, {"below": "contact", "column": 2}, "no rows"),
        ("a;b\n1;2,5\n", {"column": "b"}, "'2,5' is no number"),
        ("1,5 2,5\n", {"column": 1}, "'1,5' is no number"),
        ("von Mises  s\n1 2\n", {"column": "s"}, "does not line up"),
        ("1 2\nerror 3\n4 5\n", {"column": 1}, "'error' is no number"),
        ("1 2\n*** ***\n4 5\n", {"column": 2}, "'***' is no number"),
    ],
)
def test_a_table_that_cannot_be_read_for_certain_says_why(text, spec, remark):
    found = readout(text, spec | {"take": "max"})
    assert found.value is None
    assert remark in found.remark


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"column": 1, "take": "maximum"}, "Did you mean 'max'"),
        ({"column": 0}, "1 or more"),
        ({"column": [1, 2]}, "Add take"),
        ({"column": 1, "pattern": "(.)"}, "both a pattern and a column"),
        ({"below": "stresses"}, "Add the column"),
        ({"below": "(", "column": 1}, "no regular expression"),
    ],
)
def test_a_mistake_in_a_source_is_refused(spec, message):
    with pytest.raises(ll.InputError, match=f"Output 'y': .*{message}"):
        ll.Command("solver", outputs={"y": spec})


@pytest.mark.parametrize("outputs", ["stdout", {"drag": {}, "cp": {}}])
def test_an_array_beside_a_number_is_refused(outputs):
    Path("out").write_text('{"drag": 1, "cp": [1, 2], "warnings": ["none"]}')
    evaluation = evaluation_of({}, Outputs(outputs).read({"stdout": Path("out")}, ()))
    assert (evaluation.status, evaluation.cause) == ("failed", "bad-return")
    assert "it is an array (stdout: cp)" in evaluation.failure


STYLES = ["{!r}", "{:.6e}", "{:+.9E}", "{:.4f}", "{:14.5g}"]
PATTERNS = [r"(\S+)", r"([\d.]+)", r"([-+\d.eE]+)", r"(-?\d+\.\d+)", r"(\d+)"]


def test_any_log_gives_its_own_numbers_however_it_is_cut_into_blocks(monkeypatch):
    monkeypatch.setattr("leadline.problem.programs.patterns.OVERLAP_CHARACTERS", 60)
    rng = random.Random(0)
    for _ in range(150):
        monkeypatch.setattr(
            "leadline.problem.programs.outputs.BLOCK_CHARACTERS", rng.choice([7, 100, 10**6])
        )
        numbers = (rng.gauss(0, 1) * 10 ** rng.randint(-9, 9) for _ in range(rng.randint(1, 20)))
        texts = [rng.choice(STYLES).format(each) for each in numbers]
        log = "".join(f"step {k} res 1e-3\n y = {each} m\n" for k, each in enumerate(texts))
        spec, truth = {"pattern": r"y =\s*" + rng.choice(PATTERNS)}, np.array(texts, dtype=float)
        assert value(log, spec) == truth[-1]
        assert value(log, spec | {"take": "min"}) == truth.min()
        assert value(log, spec | {"take": "mean"}) == pytest.approx(truth.mean())


def test_no_damage_to_a_file_raises():
    rng = random.Random(0)
    for _ in range(1000):
        text, spec = rng.choice(list(TABLES.values()))
        for _ in range(3):
            k = rng.randrange(len(text))
            text = (
                text[:k] + rng.choice('\0\n\r\t ,;"*#-+.e9([{\u00b2') + text[k + rng.randrange(3) :]
            )
        assert readout(text, spec | {"take": "max"}).remark
