"""Which of the user's files go to other machines."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from projects import belongings_of, write

import leadline as ll

SECRETS = {
    **dict.fromkeys(("secrets.py", "token.txt", "client_secret.json", "notes.txt", ".env"), ""),
    "owner.txt": "",
    "local.txt": "",
    "deploy.txt": "-----BEGIN OPENSSH PRIVATE KEY-----\n",
}


@pytest.fixture(autouse=True)
def _in_a_home_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def sent_from(folder, code=""):
    contents = belongings_of(folder, code).contents()
    return {os.path.relpath(path, folder) for path, content in contents if content is not None}


def with_secrets(folder, files=()):
    write(Path.home(), {".aws/config": "", ".aws/credentials": "", "private/diary.txt": ""})
    folder = write(folder, SECRETS | {".gitignore": "local.txt"} | dict(files))
    (folder / "owner.txt").chmod(0o600)
    (folder / "aws").symlink_to(Path.home() / ".aws")
    (folder / "elsewhere").symlink_to(Path.home() / "private")
    return folder


@pytest.mark.parametrize(
    "code",
    [
        "",
        "open('.'), open(''), open('..'), glob('*'), glob('*.*'), glob('**/*')",
        "open(f'{case}.json'), open(case + '.txt'), open('%s.py' % case)",
        "def f():\n    'Unlike notes.txt.'\n    return run(elsewhere=x.elsewhere)  # 'token.txt'",
        "connect('aws'), open('.env'), open('deploy.txt'), print('Put it in token.txt first')",
    ],
)
def test_nothing_goes_that_the_code_does_not_need(code):
    assert sent_from(with_secrets("project"), code) == set()


@pytest.mark.parametrize(
    ("code", "sent"),
    [
        ("open('my table.csv')", ["my table.csv"]),
        ("open(f'{HERE}/my table.csv')", ["my table.csv"]),
        ("open(f'mesh_{n + 1:d}.dat')", ["mesh_3.dat"]),
        ("open('mesh_' + str(n) + '.dat')", ["mesh_3.dat"]),
        ("open('mesh_{}.dat'.format(n))", ["mesh_3.dat"]),
        ("open('mesh_%d.dat' % n)", ["mesh_3.dat"]),
        ("NAME = 'mesh_3'\nopen(f'{NAME}.dat')", ["mesh_3.dat"]),
        ("glob('*.dat')", ["mesh_3.dat"]),
        ("system(f'./solve -n {n} mesh_3.dat')", ["solve", "mesh_3.dat"]),
        ("open('cases/a.txt')", ["cases/a.txt"]),
        ("open(f'cases/{n}.csv')", ["cases/a.txt", "cases/b.csv"]),
        ("copytree('cases', run), open(run / 'a.txt')", ["cases/a.txt", "cases/b.csv"]),
        ("run(['python', 'tools/post.py'])", ["tools/post.py", "tools/units.py"]),
        ("from pkg import core", ["pkg/__init__.py", "pkg/core.py", "pkg/k.tab", "pkg/_c.abi3.so"]),
    ],
)
def test_what_the_code_imports_or_names_goes(code, sent, monkeypatch):
    empty = "solve mesh_3.dat cases/a.txt cases/b.csv tools/units.py pkg/__init__.py pkg/k.tab"
    files = dict.fromkeys([*empty.split(), "my table.csv", "pkg/_c.abi3.so", "pkg/keys.py"], "")
    files["pkg/core.py"] = "from . import _c\nopen(Path(__file__).parent / 'k.tab')"
    folder = with_secrets("project", files | {"tools/post.py": "import units"})
    (folder / "secrets.py").unlink()  # It would hide Python's own.
    monkeypatch.syspath_prepend(folder)
    assert sent_from(folder, code) == set(sent)


def test_what_a_shells_script_names_goes_unless_it_is_private():
    script = '#!/bin/sh\n# See notes.txt\n"$(dirname "$0")/solve" deck.inp && sh post.sh\ntoken.txt'
    files = {"bin/run": script, "bin/solve": "", "deck.inp": "", "post.sh": "cat $PWD/k", "k": ""}
    assert sent_from(with_secrets("project", files), "run(['bin/run'])") == set(files)


def test_a_script_for_another_python_goes_as_it_is():
    folder = write("project", {"post.py": "print 'done'"})
    assert sent_from(folder, "system('abaqus python post.py')") == {"post.py"}


@pytest.mark.parametrize("code", ["listdir('data')", "glob('data/**/*.txt')"])
def test_a_folder_or_a_pattern_brings_nothing_private_and_the_user_is_told(code):
    data = with_secrets("project/data", {"env/pyvenv.cfg": "", "env/a.txt": ""})
    write(data, {"run/journal.jsonl": "", "run/a.txt": ""})
    (data / "loop").symlink_to(data)
    (data / "broken.txt").symlink_to("nowhere")
    os.mkfifo(data / "pipe.txt")
    assert {k.replace("loop/", "") for k in sent_from(data.parent, code)} == {"data/notes.txt"}
    assert "data/local.txt" in belongings_of(data.parent, "listdir('data')").left_behind()


def test_a_private_file_goes_if_it_is_named_in_full():
    named = ["token.txt", "owner.txt", "local.txt", "elsewhere/diary.txt"]
    assert sent_from(with_secrets("project"), f"map(open, {tuple(named)})") == set(named)


def test_a_named_folder_that_git_ignores_goes():
    folder = write("project", {".gitignore": "data/", "data/a": ""})
    assert sent_from(folder, "listdir('data')") == {"data/a"}


def test_rayignore_names_what_goes_and_what_stays():
    rules = "\ufeffold/ \r\n# From Windows\r\n!.rc\r\n!data/\r\n!/token.txt\r\n!.solver/a\r\n"
    files = ("old/a", "pkg/.rc", "data/a", "data/.env", "data/token.txt", ".solver/a", ".solver/b")
    folder = with_secrets("project", dict.fromkeys(files, "") | {".rayignore": rules})
    assert sent_from(folder, "open('old/a')") == {"pkg/.rc", "data/a", "token.txt", ".solver/a"}


def test_an_ignore_file_that_cannot_be_read_is_not_passed_over(tmp_path):
    (tmp_path / ".rayignore").write_text("secret.txt", encoding="utf-16")
    with pytest.raises(ll.InputError, match="not text in UTF-8"):
        sent_from(tmp_path)


def test_a_campaign_in_the_current_folder_stays_behind_lest_it_replace_the_heads():
    folder, code = write("project", {"logs/notes.txt": ""}), "open('logs'), open('journal.jsonl')"
    assert sent_from(folder, code) == {"logs/notes.txt"}
    ll.Learner({"x": (0, 1)}, strategy="sobol", path=folder).close()
    assert sent_from(folder, code) == set()


def test_a_folder_that_the_code_writes_in_is_there_but_empty():
    folder = write("project", {"out/old.txt": ""})
    assert list(belongings_of(folder, "open('out/new.vtk', 'w')").found) == [str(folder / "out")]


@pytest.mark.parametrize(
    ("failure", "name"),
    [
        ("FileNotFoundError: [Errno 2] No such file or directory: 'a b/c.dat'", "a b/c.dat"),
        ("CanteraError:\nInput file fuel.yaml not found in directories", "fuel.yaml"),
        ("ModuleNotFoundError: No module named 'model'", "model.py"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'nowhere.dat'", None),
        ('  File "model.py", line 1\nValueError: root not found in results', None),
        ("RuntimeError: diverged, see fuel.yaml", None),
    ],
)
def test_only_a_failure_for_want_of_a_file_that_stayed_is_put_down_to_that(failure, name):
    files = ("a b/c.dat", "fuel.yaml", "model.py", "results/a")
    advice = belongings_of(write("project", dict.fromkeys(files, "")), "").explain(failure)
    assert (advice and advice.rpartition("!")[2]) == name


def test_what_only_the_driver_uses_stays_with_it():
    files = {"login.py": "KEY = 'made-up'", "model.py": "SLOPE = 2", "a.msh": "", "k.tab": ""}
    files |= {"data/a": "", "tables/a": "", "later.py": "", "wave.py": "def speed(): ..."}
    folder = with_secrets("project", files)
    (folder / "secrets.py").unlink()  # It would hide Python's own.
    script = """
        import os, pickle
        import leadline as ll
        import login, model
        from wave import speed

        print(login.KEY, open("token.txt").read())
        tables = "tables"

        class Solver:
            def __init__(self):
                self.data, self.table = 1, os.path.abspath("k.tab")

            def __call__(self, mesh):
                "Unlike notes.txt."
                import later
                return dict(data=model.SLOPE * speed(self.data), tables=os.listdir(tables))

        pool = ll.OraclePool(Solver())
        pool.expect(ll.Space({"mesh": ll.Choice(["a.msh", "b.msh"])}))
        parcel = pickle.loads(pickle.dumps(pool._parcel))
        print(sorted(os.path.relpath(path) for path, *_ in parcel._shipment._index))
    """
    write(folder, {"study.py": textwrap.dedent(script)})
    output = subprocess.check_output([sys.executable, "study.py"], cwd=folder, text=True)
    sent = ["a.msh", "k.tab", "later.py", "model.py", "tables", "tables/a", "wave.py"]
    assert str(sent) in output


@pytest.mark.parametrize(
    ("command", "copied"),
    [
        ("-- python study.py --table=b.csv", "study.py model.py a.csv b.csv"),
        ("python -m model", "model.py a.csv"),
        ("leadline run sub/c.toml", "sub/c.toml sub/f.py sub/g.py sub/deck.tmpl"),
        ("make all", "Makefile study.py model.py a.csv b.csv"),
    ],
)
def test_the_scripts_copy_to_the_head_what_their_command_needs(command, copied, tmp_path):
    files = {
        "study.py": "import leadline, model",
        "model.py": "open('a.csv')",
        "sub/c.toml": "constraint = 'f.py:f'\n[oracle]\ntemplates = ['deck.tmpl']",
        "sub/f.py": "import g",
        "Makefile": "all: b.csv\n\tpython study.py",
    }
    empty = dict.fromkeys(("a.csv", "b.csv", "sub/g.py", "sub/deck.tmpl", ".rayignore"), "")
    folder, copy = with_secrets("project", files | empty), tmp_path / "copy"
    copy.mkdir()
    staging = [sys.executable, "-P", "-m", "leadline.actors.staging", copy, *command.split()]
    done = subprocess.run(staging, cwd=folder, capture_output=True, text=True, check=True)
    found = {str(each.relative_to(copy)) for each in copy.rglob("*") if each.is_file()}
    assert found == {*copied.split(), ".rayignore"}
    assert "token.txt" in done.stderr
