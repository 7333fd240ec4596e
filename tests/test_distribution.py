"""Leadline as users get it: installed from a wheel or from git, and its examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from drivers import finish, start

import leadline as ll
from leadline.config import read_campaign_file

ROOT = Path(__file__).parents[1]
LAYERS = ("runner", "actors", "strategies", "surrogates", "problem")
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def files_in(folder):
    return {path.relative_to(folder) for path in Path(folder).glob("leadline/**/*.py*")}


def test_installs_from_a_wheel_and_from_git_run_a_script_named_runner():
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, f"source/{layer}", ignore=shutil.ignore_patterns("__py*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Source"]):
        subprocess.run([*git, *command], check=True)
    url = f"git+{Path('source').absolute().as_uri()}"
    subprocess.run([*PIP, "wheel", *OFFLINE, "./source"], check=True)
    for target, source in (("from-git", url), ("from-wheel", next(Path().glob("*.whl")))):
        subprocess.run(
            [*PIP, "install", *OFFLINE, "--no-compile", "-t", target, source], check=True
        )
    sources = [path for layer in LAYERS for path in Path("source", layer).glob("**/*.py*")]
    assert files_in("from-git") == files_in("from-wheel")
    assert len(files_in("from-git")) == len(sources)

    Path("problem.py").write_text("def simulate(x): return x * x")
    script = """
        import leadline as ll
        from problem import simulate

        result = ll.Campaign({"x": (0, 2)}, simulate, budget=12, workers=1).run()
        print(ll.__file__, f"{result.predict([1.5])[0]:.2f}")
    """
    environment = os.environ | {"PYTHONPATH": str(Path("from-wheel").absolute())}
    output = finish(start(script, name="runner.py", env=environment), "runner.py")
    assert "from-wheel/leadline/__init__.py 2.25" in output


def example(name):
    # With one worker, the seed fixes the figures.
    script = (ROOT / "examples" / name).read_text().replace("workers=4", "workers=1")
    return finish(start(script, name=name), name)


def test_the_ignition_example_is_right_about_itself(monkeypatch):
    pytest.importorskip("cantera")
    output = example("ignition.py")
    estimated, measured, right, failed = (
        float(re.search(rf"{label}\D+([\d.]+)", output)[1])
        for label in ("Estimated error", "Measured error", "Ignition or not", "Failed runs")
    )
    assert "Goal reached" in output
    assert measured < 0.1
    assert measured / 4 < estimated < 4 * measured
    assert right >= 95
    assert failed <= 25

    monkeypatch.setattr(sys, "path", list(sys.path))
    from_file = read_campaign_file(ROOT / "examples/ignition.toml")
    result = ll.load("runs/ignition")
    assert (from_file["space"].inputs, from_file["goal"]) == (result.space.inputs, result.goal)


def test_the_example_of_ones_own_loop_reaches_its_goal():
    assert "stop reason goal" in example("own_loop.py")
