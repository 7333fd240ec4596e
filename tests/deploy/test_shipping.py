"""Which files go to other nodes, and where results stay, without starting Ray."""

import os
import pickle
import shutil
import socket
import time
from pathlib import Path

import pytest
from drivers import finish, start, with_support
from projects import belongings_of, write

import leadline as ll
from leadline.actors import belongings
from leadline.actors.addresses import LAUNCHER_SHELL, check_address, launched_address
from leadline.actors.shipping import Shipment
from leadline.folders import open_default_journal
from leadline.problem.errors import ClusterError, InputError
from leadline.strategies.settings import Settings

SPACE = {"x": (0, 1)}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path.home().mkdir()
    return Path.home()


def shipment_of(folder):
    """That of the driver, which has to be kept, and the one that a node receives."""
    shipment = Shipment(
        belongings_of(folder, "['model.py', 'run.log', 'solve.sh', 'out', 'meshes']"), str(folder)
    )
    return shipment, pickle.loads(pickle.dumps(shipment))


def test_a_node_works_in_the_folder_itself_or_else_in_a_copy_but_never_in_a_stale_one(tmp_path):
    folder = write("project", {"model.py": "new", "run.log": "", "solve.sh": ""})
    (folder / "solve.sh").chmod(0o755)
    (folder / "out").mkdir()
    _kept, shipment = shipment_of(folder)
    write(folder, {"run.log": "It has grown since."})
    assert not shipment.is_needed()

    shutil.rmtree(folder)
    write(folder, {"model.py": "old", "run.log": "", "solve.sh": "", ".large": ""})
    assert shipment.is_needed()
    (tmp_path / "store/unused").mkdir(parents=True)
    moved = shipment.unpack(tmp_path / "store")
    assert Path(moved(f"{folder}/model.py")).read_text() == "new"
    assert os.access(moved(f"{folder}/solve.sh"), os.X_OK)
    assert os.path.isdir(moved(f"{folder}/out"))
    assert [moved(each) for each in ("/etc", f"{folder}/.large")] == ["/etc", f"{folder}/.large"]

    shipment_of(folder)[1].unpack(tmp_path / "store")
    assert os.path.exists(moved(f"{folder}/model.py"))  # It is in use.
    assert not (tmp_path / "store/unused").exists()


def test_editing_a_module_elsewhere_moves_no_worker_out_of_a_folder_that_it_sees():
    folder, source = write("project", {"a": ""}), write("source", {"model.py": "x = 1"})
    shipment = Shipment(belongings_of(folder, "open('model.py')", source), str(folder))
    for seconds, needed in ((60, False), (-60, True)):
        os.utime(source / "model.py", (0, time.time() + seconds))
        assert shipment.is_needed() == needed


def test_the_mark_of_a_killed_driver_is_removed_and_that_of_a_live_one_is_not():
    folder = write("project", {"a": ""})
    script = """
        import os
        from projects import belongings_of
        from leadline.actors.shipping import Shipment
        kept = Shipment(belongings_of(os.getcwd(), ""), "project")
        os._exit(0)
    """
    finish(start(script, env=with_support()))
    (left,) = folder.glob(".leadline-*")
    shipments = [shipment_of(folder)[0] for _ in range(2)]
    assert not left.exists()
    assert len(list(folder.glob(".leadline-*"))) == len(shipments)


@pytest.mark.parametrize(
    ("limit", "culprit"), [("MAX_BYTES", "largest is .*/meshes"), ("MAX_FILES", "in .*/meshes")]
)
def test_too_much_is_refused_only_where_it_would_have_to_be_sent(
    tmp_path, monkeypatch, limit, culprit
):
    monkeypatch.setattr(belongings, limit, 3)
    folder = write("project", {"a.py": "x"} | {f"meshes/{k}": "mesh" for k in range(5)})
    _kept, shipment = shipment_of(folder)
    assert not shipment.is_needed()
    shutil.rmtree(folder)
    assert shipment.is_needed()
    with pytest.raises(InputError, match=rf"{culprit}.*\.rayignore"):
        shipment.unpack(tmp_path / "store")


def test_a_constraint_and_a_strategy_bring_their_modules_and_a_command_brings_nothing_more():
    files = {
        "limits.py": "def allowed(x):\n    import bounds\n    return x > bounds.LEAST",
        "../common/bounds.py": "LEAST = float(open('least.txt').read())",
        "least.txt": "0.5",
        "../library/mine.py": """
from leadline.strategies.sampling.sequences import Sobol
class Mine(Sobol): pass""",
        "../common/unrelated.py": "",
    }
    Path("project").mkdir()
    write("project", files)
    script = """
        import os, pickle, sys
        from pathlib import Path
        import leadline as ll
        from leadline.actors import parcel
        from leadline.strategies.settings import Settings

        top = Path(__file__).parent
        if sys.argv[1] == "driver":
            os.chdir("project")
            sys.path[:1] = [os.getcwd(), *sys.argv[2:]]
            from limits import allowed
            from mine import Mine

            Path("bulk.dat").write_text("bulky" * 9)
            inputs = {"x": (0, 1), "mesh": ll.Choice(["", os.path.abspath("least.txt")])}
            settings = Settings(ll.Space(inputs, allowed), None, Mine(), 0, 9)
            (top / "parcel").write_bytes(pickle.dumps(parcel.Parcel(settings, "")))
            assert b"bulky" * 9 not in pickle.dumps(parcel.Parcel(ll.Command("echo {{x}}"), ""))
        else:
            parcel._store = lambda: top / "store"
            settings = pickle.loads((top / "parcel").read_bytes()).open()
            assert settings.space.inputs["mesh"].options[1] == str(top / "project/least.txt")
            constraint = settings.space.constraint
            print(type(settings.strategy).__name__, constraint(0.4), constraint(0.6))
    """
    finish(start(script, "driver", "../library", "../common"))
    for name in ("project", "library", "common"):
        shutil.rmtree(name)
    assert "Mine False True" in finish(start(script, "node"))
    assert not list(Path("store").glob("**/unrelated.py"))


def test_a_later_job_resumes_what_the_laptop_and_an_earlier_job_began(home, monkeypatch, caplog):
    def tell_one(folder):
        monkeypatch.chdir(folder)
        learner = ll.Learner(SPACE, strategy="sobol", path="runs/a")
        learner.tell(learner.ask(1)[0], 1.0)
        learner.close()
        return len(ll.load("runs/a").evaluations)

    laptop, jobs = (
        write("laptop", {"a": ""}),
        Path("runtime_resources/working_dir_files").absolute(),
    )
    assert tell_one(laptop) == 1
    assert tell_one(shutil.copytree(laptop, jobs / "first")) == 2
    assert tell_one(write(jobs / "second", {"a": ""})) == 3
    assert not caplog.text
    assert tell_one(laptop) == 2
    assert tell_one(shutil.copytree(laptop, jobs / "third")) == 4
    assert "other results" in caplog.text

    journal = open_default_journal("f", {}, Settings(SPACE, None, "sobol", 0, 9), None)
    journal.close()
    assert journal.folder.parent == home / "leadline-runs"
    ll.Learner(SPACE, path=journal.folder.relative_to(home)).close()  # Beneath the link.
    assert not (journal.folder / "journal.jsonl").is_symlink()
    shutil.rmtree(jobs)
    assert len(ll.load(home / "runs/a").evaluations) == 4


def test_ray_submit_never_falls_back_on_the_head_alone(home, monkeypatch):
    for name, value in LAUNCHER_SHELL.items():
        monkeypatch.setenv(name, value)
    assert launched_address() is None
    write(home, {"ray_bootstrap_config.yaml": '{"provider": {"type": "local"}}'})
    monkeypatch.setattr("psutil.process_iter", lambda _: [])  # Whatever else runs here.
    with pytest.raises(ClusterError, match="its Ray is not running"):
        launched_address()
    monkeypatch.delenv("PYTHONWARNINGS")
    assert launched_address() is None


@pytest.mark.parametrize("address", ["http://127.0.0.1:8265", "ray://127.0.0.1:10001"])
def test_addresses_that_no_campaign_can_run_on_are_explained(address):
    with pytest.raises(ClusterError, match="ray job submit"):
        check_address(address)


def test_a_head_that_does_not_answer_is_reported_at_once():
    with socket.socket() as silent:
        silent.bind(("127.0.0.2", 0))
        with pytest.raises(ClusterError, match="nothing answers"):
            check_address(f"127.0.0.2:{silent.getsockname()[1]}")
