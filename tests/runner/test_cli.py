import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from learning import SQUARE, smooth, teach

import leadline as ll
from leadline.cli import main
from leadline.config import read_campaign_file

FILE = """\
oracle = "solver.py:simulate"
budget = 60
workers = 2

[inputs]
x = [0, 1]
p = { low = 0.1, high = 10, log = true }
n = { type = "integer", low = 1, high = 2 }
fuel = ["H2", "CH4"]

[goal]
rmse = 0.5
"""


@pytest.fixture
def leadline(monkeypatch, capfd):
    """Runs the command in this process, and returns its exit code and all that it printed."""
    Path("solver.py").write_text("def simulate(x, p, n, fuel):\n    return x + n\n")
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments, file=FILE):
        Path("case.toml").write_text(file)
        monkeypatch.setattr(sys, "argv", ["leadline", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capfd.readouterr())

    yield run
    sys.modules.pop("solver", None)


@pytest.mark.usefixtures("shared_ray")
def test_exit_codes_tell_budget_spent_from_goal_reached(leadline):
    code, output = leadline("run", "case.toml", "--budget", "4")
    assert code == 3
    assert "Budget spent before the goal was reached: 4 of 4 done" in output
    assert "\x1b" not in output

    code, output = leadline("run", "case.toml")
    assert code == 0
    assert "Resuming" in output
    assert "Goal reached" in leadline("status", "case.toml")[1]
    assert ll.load("runs/case").reached


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("budget", "budgte", "Unknown key 'budgte'. Did you mean 'budget'?"),
        ("= 60", '= "60"', "budget must be a whole number from 1 to 1,000,000, not '60'"),
        ("= 60", "= 0", "budget must be a whole number from 1"),
        ("[0, 1]", "[1, 0]", "inputs.x: The lower bound 1 is above the upper bound 0. Swap them."),
        ("[0, 1]", "[0,5, 1]", "inputs.x: [0, 5, 1] is no range"),
        ("[0, 1]", '["0", "1"]', "inputs.x: Write bounds without quotes"),
        ("[0, 1]", '[1, 9, "log"]', "inputs.x: Write bounds without quotes or units, as"),
        ("[0, 1]", '[0, "1 m"]', "inputs.x: Write bounds without quotes or units"),
        ("[goal]\nrmse", "[goal.sensitivity]\ntolerance", "is for an output of that name"),
        ("log = true", 'log = "no"', "inputs.p: log must be true or false, not 'no'."),
        ("rmse = 0.5", 'rmse = 0.5\noutputs = "a"', "here are: tolerance, rmse, relative, output"),
        ("log =", "logg =", "inputs.p: Unknown key 'logg'. Did you mean 'log'?"),
        ("low = 1, ", "", "inputs.n: low is missing. Add low = 0."),
        ("rmse = 0.5", "rmse = 0.5\nseed = 3", "goal: seed is a setting of the whole campaign"),
        (
            "rmse = 0.5",
            'type = "acuracy"',
            "goal: Unknown type 'acuracy'. Did you mean 'accuracy'?",
        ),
        ("workers = 2", 'strategy = "sobel"', "Did you mean 'sobol'?"),
        ("workers = 2", 'max_time = "soon"', "max_time must be seconds, or text such as"),
        (":simulate", ":simulat", "oracle: Unknown function of solver 'simulat'. Did you mean"),
        ("solver.py", "missing.py", "oracle: There is no file"),
        ("solver.py:", "", 'oracle: Write "file.py:function"'),
        ("x = [", "z = [", "does not fit the space"),
        ('oracle = "solver.py:simulate"', "", "oracle is missing"),
        ('"solver.py:simulate"', '{ comand = "a" }', "oracle: Unknown key 'comand'. Did you mean"),
        ('"solver.py:simulate"', '["a", "{{x}}"]', "never gets the input 'p'"),
        ("workers = 2", "resources = { gpus = 1.5 }", "gpus must be a whole number or a share"),
        ("workers = 2", 'data = "runs.csv"', "runs.csv"),
        ("= 60", "= ", "not valid TOML: Invalid value (at line 2, column 10): 'budget = '"),
    ],
)
def test_a_mistake_in_the_file_names_the_key_and_the_remedy(leadline, old, new, message):
    code, output = leadline("run", "case.toml", file=FILE.replace(old, new))
    assert (code, output.count("\n")) == (1, 1)
    assert output.startswith("Error: case.toml: ")
    assert message in output
    assert not Path("runs").exists()


def test_a_file_saved_on_windows_and_typed_in_capitals_means_the_same(leadline):
    Path("clean.toml").write_text(FILE)
    typed = FILE.replace("budget", "Budget").replace("[goal]\nrmse", "[GOAL]\nRMSE")
    Path("typed.toml").write_text(typed, encoding="utf-8-sig", newline="\r\n")
    clean, other = (read_campaign_file(Path(name)) for name in ("clean.toml", "typed.toml"))
    assert (other["goal"], other["budget"]) == (ll.Accuracy(rmse=0.5), 60)
    assert other["space"].inputs == clean["space"].inputs
    assert clean["space"].inputs["fuel"] == ll.Choice(["H2", "CH4"])


def test_a_level_set_in_the_file(leadline):
    Path("level.toml").write_text(FILE.replace("rmse = 0.5", "threshold = 2\ncandidates = 5"))
    goal = read_campaign_file(Path("level.toml"))["goal"]
    assert (goal, goal.candidates) == (ll.LevelSet(2), 5)
    assert len(ll.Learner(read_campaign_file(Path("level.toml"))["space"], goal).ask(999)) == 100


def test_status_reads_a_folder_that_is_being_written(leadline):
    with ll.Learner(SQUARE, path="run", budget=50) as learner:
        teach(learner, smooth, 3).tell(learner.ask(2)[0], None)
        code, output = leadline("status", "run")
        assert leadline("status", "run/journal.jsonl")[0] == 0
    rows = dict(line.split(":", 1) for line in output.splitlines())
    assert code == 0
    assert [rows[key].strip() for key in ("Done", "Failed", "Running")] == ["4 of 50", "1", "1"]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from leadline.cli import app; app(['--help'], standalone_mode=False)", "numpy"),
        ("import leadline as ll; ll.Learner({'x': (0, 1)}).ask(4); ll.load", "ray torch"),
        ("import leadline as ll; ll.Campaign", "torch pandas"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "leadline" in loaded.stdout.split()
    assert not set(unwanted.split()) & set(loaded.stdout.split())


@pytest.mark.usefixtures("shared_ray")
def test_a_stopping_rule_ends_the_run_with_exit_code_0_although_the_goal_is_not_reached(leadline):
    file = FILE.replace("rmse = 0.5", 'rmse = 1e-12\n[stop]\ntype = "cross-validated"\nrmse = 0.5')
    code, output = leadline("run", "case.toml", file=file)
    assert code == 0
    assert "Stopped before the goal was reached, because CrossValidated(rmse=0.5) is met" in output


def test_a_wrong_option_is_no_mistake_in_the_file(leadline):
    code, output = leadline("run", "case.toml", "--workers", "0")
    assert (code, "--workers" in output, "case.toml" in output) == (2, True, False)


PROGRAM = """\
budget = 4
data = { file = "runs.csv", columns = { x = "Position" } }
[inputs]
x = [0, 1]
[oracle]
command = ["awk", "BEGIN { print \\"y =\\", 2 * {{x}}; if ({{x}} > 0.6) print \\"z = 1\\" }"]
outputs = { y = 'y = (.*)', z = 'z = (.*)' }
"""


@pytest.mark.usefixtures("shared_ray")
def test_check_shows_what_was_read_and_records_nothing(leadline):
    Path("runs.csv").write_text("Position;y\n0,25;0,5\n0,75;1,5\n")
    code, output = leadline("check", "case.toml", file=PROGRAM)
    assert code == 1
    for text in (
        "2 new rows",
        "x=0.5136",
        "y = 1.02739, from stdout: y = 1.02739",
        "z is missing: nothing in",
    ):
        assert text in output
    code, output = leadline("check", "case.toml", "--at", "x=0.7", file=PROGRAM)
    assert (code, "z = 1.0" in output) == (0, True)
    assert [each.name for each in Path("runs/case").iterdir()] == ["logs"]

    impossible = "resources = { gpus = 8 }\n" + PROGRAM
    code, output = leadline("check", "case.toml", "--no-run", file=impossible)
    assert (code, "this machine has 2 GPU" in output) == (1, True)


def test_data_alone_gives_a_surrogate_and_a_table_of_runs_to_fill_in(leadline):
    file = 'data = "runs.csv"\nsuggestions = 3\nsurrogate = "stationary-gp"\n'
    file += '[inputs]\nx = [0, 1]\nsign = ["+a", "-a"]\n'
    rows = [f"{k / 9},{'+-'[k % 2]}a,{k / 9}" for k in range(10)]
    Path("runs.csv").write_text("\n".join(["x,sign,y", *rows]))
    assert leadline("check", "case.toml", file=file)[0] == 0
    for line, complaint in (("noise.z = 1", "noise output 'z'"), ("path = 'runs.csv'", "writable")):
        assert complaint in leadline("check", "case.toml", file=f"{line}\n{file}")[1]
    code, output = leadline("run", "case.toml", file=file)
    assert (code, "suggested-1.csv" in output) == (0, True)
    assert ll.load("runs/case").predict({"x": 0.5, "sign": "+a"}) == pytest.approx(0.5, abs=0.02)

    table = pd.read_csv("runs/case/suggested-1.csv")
    assert (list(table), len(table), set(table["sign"].str[0])) == (["x", "sign", "y"], 3, {" "})
    table.assign(y=table["x"]).to_csv("runs/case/suggested-1.csv", index=False)
    file = file.replace("runs.csv", "runs/case/suggested-1.csv")
    assert "suggested-2.csv" in leadline("run", "case.toml", file=file)[1]
    assert (len(ll.load("runs/case").data), ll.load("runs/case").pending) == (13, [])
