"""Ordinary mistakes get one clear message, and no traceback from inside Leadline."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import leadline as ll
from leadline.cli import main
from leadline.problem.tracebacks import hiding_own_frames

SPACE = {"x": (0, 1), "y": (0, 1)}
FILE = 'oracle = "beam.py:bend"\nbudget = 4\nstrategy = "sobol"\n[inputs]\nx = [0, 1]\n'


def wing(x, y):
    return {"drag": x + y, "lift": x}


def campaign(oracle=wing, space=SPACE, **options):
    return ll.Campaign(space, oracle, **{"budget": 4, "strategy": "sobol", "workers": 1} | options)


def finished():
    with ll.Learner(SPACE, strategy="sobol", surrogate="stationary-gp", path="done") as learner:
        for point in learner.ask(4):
            learner.tell(point, wing(**point))
        return learner.result()


def on_the_terminal(mistake, capfd):
    """What Python prints when nothing catches the error."""
    with pytest.raises(Exception) as raised:  # noqa: PT011
        mistake()
    capfd.readouterr()
    hiding_own_frames(ll.LeadlineError, sys.__excepthook__)(raised.type, raised.value, raised.tb)
    return capfd.readouterr().err


def files_in(text):
    return {Path(each).name for each in re.findall(r'File "(.*)", line', text)}


IN_A_SCRIPT = {
    "The lower bound 1 is above the upper bound 0. Swap them": lambda: ll.Space({"x": (1, 0)}),
    "A log scale needs low above zero": lambda: ll.Real(0, 1, log=True),
    "For 2%, write 0.02": lambda: ll.Accuracy(2),
    "goal must be a goal such as Accuracy(0.02)": lambda: campaign(goal=0.02),
    "The space comes first": lambda: ll.Campaign(wing, SPACE, budget=4),
    "The oracle must be a function": lambda: campaign(wing(0, 0)),
    "missing a required argument: 'z'": lambda: campaign(lambda x, z: x),
    "unexpected keyword argument 'budgte'": lambda: campaign(budgte=4),
    "not 1000.0. Write 1000": lambda: campaign(budget=1e3),
    "Did you mean 'sobol'?": lambda: campaign(strategy="sobel"),
    "retry_failed must be true or false": lambda: campaign(retry_failed="no"),
    "output 'x' is an input": lambda: campaign(goal=ll.Accuracy(0.1, output="x")),
    "address must be text": lambda: campaign(address=6379),
    "Cannot read runs.csv": lambda: campaign(data="runs.csv"),
    "Cannot use the campaign folder": lambda: campaign(path=__file__).run(),
    "Return a number, or a dict of numbers": lambda: campaign(lambda x, y: [x, y]).run(),
    "ask gives a list": lambda: ll.Learner(SPACE).tell([{"x": 0, "y": 0}], 1),
    "holds no campaign": lambda: ll.load("nowhere"),
    "Did you mean 'drag'?": lambda: finished().predict([0, 0], output="darg"),
    "2 is outside its bounds, 0 to 1": lambda: finished().predict({"x": 2, "y": 0}),
}


@pytest.mark.usefixtures("shared_ray")
@pytest.mark.parametrize("message", IN_A_SCRIPT)
def test_in_a_script(message, capfd):
    shown = on_the_terminal(IN_A_SCRIPT[message], capfd)
    assert message in shown.splitlines()[-1]
    assert shown.count("Traceback") == 1
    assert files_in(shown) == {"test_mistakes.py"}


def test_a_bug_in_the_users_code_is_shown_where_it_is(capfd):
    space = ll.Space(SPACE, constraint=lambda x: x.imaginary)
    shown = on_the_terminal(lambda: campaign(space=space), capfd)
    assert "lambda x: x.imaginary" in shown
    assert files_in(shown) == {"test_mistakes.py"}


def test_any_other_exception_keeps_its_frames(capfd, monkeypatch):
    monkeypatch.setattr("leadline.campaign.check_oracle", lambda *_: 1 / 0)
    assert "campaign.py" in files_in(on_the_terminal(campaign, capfd))


def test_a_notebook_shows_the_cell_and_the_message():
    cell = compile("ll.Accuracy(2)", "cell", "exec")
    with pytest.raises(ll.InputError) as raised:
        exec(cell)
    *frames, message = raised.value._render_traceback_()
    assert files_in("\n".join(frames)) == {"cell"}
    assert message.endswith("write 0.02.")


@pytest.mark.parametrize(("flags", "inside"), [([], set()), (["-Xdev"], {"goals.py"})])
def test_a_real_script_shows_the_inside_only_in_development_mode(flags, inside):
    Path("study.py").write_text("import leadline as ll\nll.Accuracy(2)\n")
    ended = subprocess.run([sys.executable, *flags, "study.py"], capture_output=True, text=True)
    assert ended.returncode == 1
    assert files_in(ended.stderr) - {"<string>"} == {"study.py", *inside}


@pytest.mark.usefixtures("shared_ray")
@pytest.mark.parametrize(
    ("command", "file", "message"),
    [
        ("run case.toml", FILE + "y = [1, 0]", "inputs.y: The lower bound 1 is above"),
        ("run case.toml", "wokers = 2\n" + FILE, "Did you mean 'workers'?"),
        ("run case.toml", FILE + "[goal]\ntreshold = 3", "Did you mean 'threshold'?"),
        ("run case.toml", FILE + "[goal]\ntolerance = .1", "the form 0.5 (not .5 or 0,5)"),
        ("check case.toml", FILE + '[goal]\nrmse = 1\noutput = "sga"', "Did you mean 'sag'?"),
        (
            "run case.toml",
            FILE.replace('"beam.py:bend"', '["solvr", "{{x}}"]'),
            "no program 'solvr'",
        ),
        ("run beam.py", FILE, 'oracle = "beam.py:function"'),
        ("status cas.toml", FILE, "cas.toml: No such file"),
        ("predict points.csv .", FILE, "Give the campaign first"),
    ],
    ids=lambda each: each.splitlines()[-1],
)
def test_on_the_command_line(command, file, message, monkeypatch, capfd):
    Path("beam.py").write_text("def bend(x):\n    return {'sag': x}\n")
    Path("case.toml").write_text(file)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", ["leadline", *command.split()])
    with pytest.raises(SystemExit, match=r"^1$"):
        main()
    sys.modules.pop("beam", None)
    shown = capfd.readouterr().err
    # By line, since the Ray that all tests share may write to the same stream at any time.
    (error,) = re.findall(r"^Error: .*", shown, re.MULTILINE)
    assert message in error
    assert not files_in(shown)


def test_a_duration_may_have_its_unit_spelt_out():
    assert campaign(max_time="2 hours").options.max_time == 7_200
