"""External programs, run for real in this process."""

import json
import math
import os
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from drivers import lines_of, processes_in, stubborn_wrapper

import leadline as ll
from leadline.problem.fingerprint import changed_parts, fingerprint
from leadline.problem.programs.files import MAX_BYTES

VALUE = {"y": r"y\s*=\s*(\S+)"}


def printing(text, outputs=VALUE):
    return ll.Command(["printf", "%s", text], outputs=outputs).attempt({}).evaluation


def test_templates_get_plain_values_and_keep_their_own_braces_and_bytes():
    own = b"{r1} {#x} {% y %} {{1,2},{3}} \xb5m"
    Path("deck.in.tmpl").write_bytes(
        b"\xef\xbb\xbf" + own + b"\r\n{{x}} {{ x:8.2f }} {{{n}}} {{a b}}"
    )
    command = ll.Command(["true"], templates=["deck.in.tmpl"])
    point = {"x": np.float64(0.1), "n": np.int64(3), "a b": "{{x}}"}
    command.check(point)
    assert command.attempt(point).logs["deck.in"] == own + b"\n0.1     0.10 {3} {{x}}"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("y = 1.5D+03", 1500),
        ("y = -.25d-1,", -0.025),
        ("y = 1.5-103", 1.5e-103),
        ("y = 1\r\ny = 2.\r\n", 2),
        ("y = 1\ny = *****", None),
        ("y = 1,5", None),
        ("y = 1_0", None),
        ("y = 3-4", None),
        ("y = 3-400", None),
        ("y = -NaN", None),
        ("no convergence", None),
    ],
)
def test_the_last_match_is_read_as_a_number_or_is_missing(text, value):
    evaluation = printing(text)
    assert evaluation.outputs.get("y") == value
    assert evaluation.status == ("failed" if value is None else "ok")


@pytest.mark.parametrize(
    ("pattern", "text", "value"),
    [
        (r"y = ([\d.]+)", "y = 1.5e-03", 0.0015),
        (r"y = ([-+\d.eE]+)", "y = -1.5D+03", -1500),
        (r"y = ([\d.]+)", "y = 1.0-100", 1e-100),
        (r"y.*(\d\.\d+)", "y = -12.5 m", -12.5),
        (r"y =\D*(\d+)", "y = 12.5mm", 12.5),
        (r"y = ([\d.]+)", "y = 1,5", None),
        (r"y = (\d+)", "y = 1,234.5", None),
        (r"^(\d+),", "1,5", 1),
        (r"y = ([\d.]+)", "y = 1.5,2.5", 1.5),
        (r"y = ([\d.]+)", "y = 13.6eV", 13.6),
        (r"run\D(\d+)", "run-5", 5),
        (r"loss -(\S+)", "loss -3", 3),
        (r"^.{3}(.{3})", "123456789", 456),
        (r"^(.*)$", "1\n2\n", 2),
    ],
)
def test_a_pattern_cuts_no_number_short_by_accident(pattern, text, value):
    assert printing(text, {"y": pattern}).outputs.get("y") == value


def test_a_garbled_output_leaves_the_others_and_says_what_was_there():
    evaluation = printing("y = 2\nz = failed", VALUE | {"z": r"z = (\S+)"})
    assert (evaluation.status, evaluation.outputs) == ("ok", {"y": 2})
    assert evaluation.failure == "z is missing: 'failed' is no number (stdout: z = failed)."


@pytest.mark.parametrize(
    ("text", "outputs", "expected"),
    [
        ("Solving\n2.5\n", "stdout", {"value": 2.5}),
        ('Solving\n{\n "a": 1,\n "b": null, "log": "text"\n}', "stdout", {"a": 1}),
        ('{"a": [\n1,\n2', "stdout", {}),
        ("Options {'n': 1}\n2.5", "stdout", {"value": 2.5}),
        ('{"a": 1.5D+03, "b": -nan, "c": ****, "d": .5}', "stdout", {"a": 1500, "d": 0.5}),
        ('{"a": 1,5}', "stdout", {}),
        (
            '{"r": {"cd": [1, 2]}, "b": 3}',
            {"a": {"key": "r.cd.1"}, "b": {}, "c": {}},
            {"a": 2, "b": 3},
        ),
    ],
)
def test_json_outputs(text, outputs, expected):
    assert printing(text, outputs).outputs == expected


def test_a_json_document_may_repeat_the_inputs_and_hold_a_status():
    text = '{"x": {{x}}, "status": 0, "converged": true, "y": 2, "z": ***}'
    evaluation = ll.Command(["echo", text]).attempt({"x": 0.5}).evaluation
    assert evaluation.outputs == {"y": 2}
    assert evaluation.failure == "z is missing: '***' is no number (stdout: z)."


def test_json_inputs_come_in_a_file_or_on_standard_input():
    point = {"x": 0.1, "fuel": 'a"b'}
    piped = ll.Command(["cat"], inputs="stdin").attempt(point)
    assert json.loads(piped.logs["stdout.log"]) == point
    copied = ll.Command(
        "cp in.json out.json", inputs="in.json", outputs={"y": {"file": "out.json", "key": "x"}}
    )
    assert copied(**point) == {"y": 0.1}


def test_a_long_log_is_searched_whole_and_kept_abridged(monkeypatch):
    monkeypatch.setattr("leadline.problem.programs.outputs.BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr("leadline.problem.programs.logs.MAX_LOG_BYTES", 100)
    outputs = {"first": r"\A(\d+)", "pair": r"^277\n278\n(\d+)", "last": r"^(\d+)$"}
    attempt = ll.Command(["seq", "5000"], outputs=outputs).attempt({})
    assert (attempt.evaluation.outputs["pair"], attempt.evaluation.outputs["last"]) == (279, 5000)
    assert attempt.logs["stdout.log"].startswith(b"1\n2\n")
    assert attempt.logs["stdout.log"].endswith(b"5000\n")
    assert len(attempt.logs["stdout.log"]) < 150


@pytest.mark.parametrize("word", ["{{s}}", '"{{s}}"', "'{{s}}'", None])
def test_a_value_stays_text_with_a_shell_and_without(word):
    text = "a  b'\"; $(echo c) `echo d` * $HOME"
    command = ll.Command(
        f"printf [%s] {word} | cat" if word else "printf [%s] {{ s }}", shell=bool(word)
    )
    assert command.attempt({"s": text}).logs["stdout.log"].decode() == f"[{text}]"


@pytest.mark.parametrize(
    "script",
    [
        "cat <<END\n[{{s}}]\nEND",
        "# Don't\necho [{{s}}]",
        "cat >/dev/null <<'END'\nit's\nEND\necho [{{s}}]",
        'echo "[$(printf %s {{s}})]"',
        "f() { echo [{{s}}]; }; f other",
    ],
)
def test_a_value_stays_text_anywhere_in_a_script(script):
    text = "a  b'\"; $(echo c) * $HOME"
    logs = ll.Command(script, shell=True).attempt({"s": text}).logs
    assert logs["stdout.log"].decode() == f"[{text}]\n"


def test_a_literal_here_document_takes_numbers_and_refuses_text_that_could_end_it():
    command = ll.Command("cat <<'END'\n{{s:>6}}\nEND", shell=True)
    assert command.attempt({"s": 0.5}).logs["stdout.log"] == b"   0.5\n"
    with pytest.raises(ll.InputError, match="here-document"):
        command.check_formats({"s": "a\nEND\nb"})


def test_the_folders_that_a_program_writes_to_are_there():
    for name in ("case/empty", "case/results"):
        Path(name).mkdir(parents=True)
    Path("case/results/out").write_text("9")
    line = "ls case/empty && echo 1 >case/results/out"
    assert ll.Command(line, shell=True, files="case", outputs="case/results/out")() == {"value": 1}


def test_programs_behind_a_launcher_an_option_or_a_link_are_found():
    Path("solver.sh").write_text('#!/bin/sh\n[ -f "$(dirname "$0")/beside" ]; echo $?')
    Path("solver.sh").chmod(0o755)
    Path("bin").mkdir()
    Path("bin/beside").touch()
    Path("bin/solver").symlink_to("../solver.sh")
    lines = ["nice -n 1 ./solver.sh", "sh -u solver.sh", "bin/solver"]
    assert [ll.Command(line)()["value"] for line in lines] == [1, 1, 0]


def test_each_attempt_has_a_fresh_folder_and_reads_no_old_result(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    Path("case").mkdir()
    Path("case/out").write_text("y = 99")
    Path("case/scale").write_text("3")
    Path("run.sh").write_text(
        "#!/bin/sh\n[ $1 = 0 ] || echo y = $(($1 * $(cat case/scale))) >case/out"
    )
    command = ll.Command(
        ["./run.sh", "{{n}}"], files="case", outputs={"y": ("case/out", VALUE["y"])}
    )
    shutil.rmtree("case")
    os.remove("run.sh")
    command = pickle.loads(pickle.dumps(command))
    assert command(n=2) == {"y": 6}
    with pytest.raises(ll.OracleError, match="the program wrote no case/out"):
        command(n=0)
    assert not os.listdir(tempfile.tempdir)


def test_a_failure_quotes_the_program_and_its_outputs_are_not_trusted():
    line = "echo y = 1; echo diverged >&2; echo 7 >big.vtk; exit 3"
    attempt = ll.Command(line, shell=True, outputs=VALUE, keep="*.vtk").attempt({})
    assert attempt.evaluation.failure == "diverged\nThe shell exited with code 3."
    assert (attempt.evaluation.outputs, attempt.logs["big.vtk"]) == ({}, b"7\n")
    assert ll.Command(line, shell=True, outputs=VALUE, exit_codes=[0, 3])() == {"y": 1}
    assert math.isnan(ll.Command("echo y = nan", outputs=VALUE)()["y"])


def test_a_script_is_copied_and_another_file_that_was_not_listed_is_named():
    Path("solver.py").write_text("import sys; print(open(sys.argv[1]).read())")
    Path("mesh").write_text("7")
    assert ll.Command([sys.executable, "solver.py", "mesh"], files="mesh")() == {"value": 7}
    with pytest.raises(ll.OracleError, match="needs mesh, list it under files"):
        ll.Command([sys.executable, "solver.py", "mesh"])()
    Path("main.py").write_text("import solver")
    with pytest.raises(ll.OracleError, match=r"needs solver\.py, list it under files"):
        ll.Command([sys.executable, "main.py"])()
    with pytest.raises(ll.OracleError, match="needs a first line such as #!"):
        ll.Command("./main.py")()


def test_nothing_survives_a_timeout():
    pids = Path("pids").absolute()
    evaluation = ll.Command([stubborn_wrapper(), pids]).attempt({}, timeout=1).evaluation
    assert evaluation.status == "timeout"
    assert (len(lines_of(pids)), processes_in(pids)) == (3, [])


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("solver {{X}}", {}, "Unknown input 'X'. Did you mean 'x'?"),
        ("solver {{x}} {{2*x}}", {}, "computes nothing"),
        ("solver {{x}}", {"outputs": {"y": "y.txt"}}, "no place for a number"),
        ("solver {{x}}", {"keep": "**.vtk"}, "whole folders"),
        ("solver {{x}}", {"exit_codes": []}, "no output would ever be read"),
        ("solver", {"templates": "dos.sh", "inputs": "dos.sh"}, "Rename one"),
        ("./dos.sh {{x}}", {}, "CRLF"),
        ("sh dos.sh {{x}}", {}, "CRLF"),
        ("solver dos.sh {{x}}", {"templates": {"deck": "dos.sh"}}, "template is called deck"),
        (["solver {{x}}"], {}, "taken as the program's name"),
        ("solver {{x}} 2>log.txt", {}, "no shell runs it"),
        ("solver {{x}}", {"outputs": r"y = (\S+)"}, "give each name its pattern"),
        ("solver", {}, "never gets the input 'x'"),
        ("solver {{x:d}}", {}, "cannot show"),
        ("solver {{x}} > out", {}, "no shell runs it"),
        ("solver {{x}}", {"files": "mesh"}, "there is no file"),
        ("solver", {"templates": "x = {{x}}\n" * 99}, "takes the paths of files"),
        ("solver", {"templates": "utf16"}, "Save it as UTF-8"),
        ("solver {{x}}", {"files": "large"}, "exceed"),
        ("solver {{x}}", {"files": {"../up": "utf16"}}, "within the run's own folder"),
        ("solver {{x}}", {"outputs": {"y": ("/tmp/out", "(.)")}}, "within the run's own folder"),
        ("solver {{x}}", {"outputs": {"y": "(a)(b)"}}, "has 2 groups"),
        ("solver {{x}}", {"outputs": {"y": "(a"}}, "no regular expression"),
        ("solver {{x}}", {"outputs": {"x": "(a)"}}, "clashes"),
        ("solver {{x}}", {"outputs": {"z": "(a)"}}, "Unknown goal output 'y'"),
        ("solver {{x}}", {"stdin": "deck"}, "not among the templates"),
    ],
)
def test_a_mistake_is_refused_before_any_run(command, options, message):
    Path("utf16").write_text("{{x}}", encoding="utf-16")
    Path("dos.sh").write_bytes(b"#!/bin/sh\r\necho 1\r\n")
    with open("large", "wb") as large:
        large.truncate(MAX_BYTES + 1)
    with pytest.raises(ll.InputError) as error:
        ll.Campaign({"x": (0, 1)}, ll.Command(command, **options), ll.Accuracy(0.1, output="y"))
    assert message in str(error.value)


def test_a_format_that_rounds_an_input_away_is_refused():
    points = [{"C": each} for each in np.geomspace(1e-6, 1, 100).tolist()]
    for fine in ("solver {{C:.2e}}", "solver --title={{C:.3f}} {{C}}"):
        ll.Command(fine).check_formats(*points)
    with pytest.raises(ll.InputError, match=r"gives 0\.000 for over a quarter"):
        ll.Command("solver {{C:.3f}}").check_formats(*points)


def test_a_call_gives_nan_for_an_output_that_is_printed_as_nan():
    assert np.isnan(ll.Command(["echo", '{"a": NaN, "b": 1}'])()["a"])


def test_a_level_set_must_name_one_of_a_programs_outputs():
    command = ll.Command("solver {{x}}", outputs=VALUE | {"z": "(a)"})
    with pytest.raises(ll.InputError, match="there are several: y, z"):
        ll.Campaign({"x": (0, 1)}, command, ll.LevelSet(1))


def test_the_fingerprint_covers_templates_and_files_wherever_they_are_kept():
    def digests(folder, deck="{{x}}", mesh="1", **options):
        Path(folder).mkdir()
        Path(folder, "deck").write_text(deck)
        Path(folder, "mesh").write_text(mesh)
        return fingerprint(
            ll.Command("s", templates="deck", files="mesh", folder=folder, **options)
        )

    first = digests("a")
    assert digests("b", keep="*.vtk") == first
    assert changed_parts(first, digests("c", deck="-{{x}}")) == ["template deck"]
    assert changed_parts(first, digests("d", mesh="2")) == ["file mesh"]
    assert changed_parts(first, digests("e", outputs=VALUE)) == ["its outputs"]
