"""Reuse between main and pull requests: on a fleet, and across CI jobs."""

import shutil
import sys

import pytest

from .identity import token
from .project import PYTEST, wait_for
from .test_ci_jobs import pipeline
from .test_reuse import reasons
from .test_verdicts import change, push

BOMB = "import os\ndef test_bomb(): assert 'GITHUB_BOMB' not in os.environ\n"


@pytest.fixture
def tree(project):
    project.write("muster.toml", f"project = 'p'\n[suite.a]\nrun = {PYTEST}\nreuse = true")
    project.write("lib.py", "VALUE = 1")
    project.write("test_a.py", "import lib\ndef test_a(): assert lib.VALUE")
    project.write("test_b.py", "def test_b(): pass\ndef test_c(): pass")


def pull(number):
    return change("c1", "--change", number)


def sources(run):
    assert run.code == 0, run
    return {name: test.get("reused_from") for name, test in run.tests.items()}


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_change_reads_mains_records_and_its_own(project, tree, fleet, database, request):
    url = request.getfixturevalue("postgres").new_database() if database == "postgres" else ""
    fleet.start(*(["--database", url] if url else []))
    fleet.add_worker("one", "--slots", 1)
    fleet.add_worker("two", "--slots", 1, "--state-dir", "../two")
    assert set(sources(project.muster("run", *push("c1"))).values()) == {None}
    project.write("lib.py", "VALUE = 2")
    first = {"test_a": None, "test_b": "r-1", "test_c": "r-1"}
    assert sources(project.muster("run", *pull(7))) == first
    assert sources(project.muster("run", *pull(7))) == {**first, "test_a": "r-2"}
    assert sources(project.muster("run", *pull(8))) == first
    for _ in range(2):  # Nobody knows whose desk it is.
        assert sources(project.muster("run")) == first

    merged = project.muster("run", *push("c2"))
    assert set(sources(merged).values()) == {None}
    assert reasons(merged)["test_a"] == "lib.py has changed"
    assert reasons(merged)["test_b"].startswith("a push to main runs everything")
    assert (merged.leg["audit"]["tests"], merged.leg["audit"]["missed"]) == (2, [])
    assert fleet.figure("muster_tests_total", outcome="reused") == 11
    assert fleet.figure("muster_reuse_audits_total", result="held") == 2
    assert set(sources(project.muster("run", *pull(9))).values()) == {"r-7"}


def test_a_client_that_is_not_believed_leaves_no_record(project, tree, fleet):
    tokens = {
        name: ["--token-file", token(project.scratch, name)]
        for name in ["worker", "stranger", "ci"]
    }
    config = """
        token.worker = { file = "worker.token", role = "worker" }
        token.stranger = { file = "stranger.token", role = "client" }
        token.ci = { file = "ci.token", role = "client", trust = ["events"] }
    """
    fleet.start("--config", project.write("../fleet.toml", config))
    fleet.add_worker("one", *tokens["worker"])
    for event in [push("c1"), pull(7), pull(7)]:
        assert set(sources(project.muster("run", *tokens["stranger"], *event)).values()) == {None}
    assert set(sources(project.muster("run", *tokens["ci"], *pull(7))).values()) == {None}
    # Nor may it read what a change of that number has recorded.
    assert set(sources(project.muster("run", *tokens["stranger"], *pull(7))).values()) == {None}
    project.muster("run", *tokens["ci"], *push("c1"))
    assert set(sources(project.muster("run", *tokens["stranger"], *pull(7))).values()) == {"r-6"}


def test_main_says_loudly_what_reuse_would_have_missed(project, tree):
    project.write("test_bomb.py", BOMB)
    project.muster("run", *push("c1"))
    assert project.muster("run", *pull(7), env={"GITHUB_BOMB": "1"}).code == 0
    run = project.muster("run", *push("c2"), env={"GITHUB_BOMB": "1"})
    assert (run.code, run.leg["audit"]["missed"]) == (1, ["test_bomb.py::test_bomb"])
    assert "REUSE MISSED A FAILURE" in run.out
    assert reasons(project.muster("run", *pull(7))).keys() == {"test_bomb"}


def test_mains_environment_stands_for_a_changes_until_a_package_differs(project, fleet):
    project.write("../index/package.py", "VALUE = 1")
    setup = (
        f"{sys.executable} -m venv --without-pip --system-site-packages $MUSTER_ENV"
        f" && cp {project.scratch}/index/package.py $MUSTER_ENV/lib/*/site-packages"
    )
    suite = f"run = ['python', '-m', 'pytest']\nsetup = '{setup}'\nsetup_max_age = '1s'"
    project.write("muster.toml", f"[suite.a]\nreuse = true\n{suite}")
    project.write("test_a.py", "import package\ndef test_a(): assert package.VALUE")
    fleet.start().add_worker("one")
    assert project.muster("run", *push("c1")).code == 0
    assert reasons(project.muster("run", *pull(7))) == {}
    project.write("../index/package.py", "VALUE = 0")
    assert wait_for(lambda: project.muster("run", *pull(7)).code) == 1


def test_a_new_leader_goes_on_with_what_is_reused(project, tree, fleet):
    project.write(
        "muster.toml", project.read("muster.toml") + f"\nnot_inputs = ['{project.scratch}/go']"
    )
    fleet.start().add_worker("one", "--state-dir", "../worker")
    project.muster("run", *push("c1"))
    waits = f"""
        import os, time
        def test_a():
            os.mkdir("{project.scratch}/go")
            while not os.path.exists("{project.scratch}/go/on"): time.sleep(0.01)
    """
    project.write("test_a.py", waits)
    running = project.start("run", *pull(7))
    wait_for((project.scratch / "go").exists)
    fleet.restart()
    project.write("../go/on", "")
    assert sources(running.wait()) == {"test_a": None, "test_b": "r-1", "test_c": "r-1"}
    assert sources(project.muster("run", *pull(7)))["test_a"] == "r-2"


def test_ci_jobs_reuse_through_the_history_file(project, tree):
    def run(*event):
        shutil.rmtree(project.scratch / ".local", ignore_errors=True)  # Each is a new machine.
        return pipeline(project, *event, command=None)[1]

    run(*push("c1"))
    project.write("lib.py", "VALUE = 2")
    first = {"test_a": None, "test_b": "r-1", "test_c": "r-1"}
    assert sources(run(*pull(7))) == first
    assert sources(run(*pull(7))) == {**first, "test_a": "r-2"}
    assert sources(run(*pull(8))) == first
    merged = run(*push("c2"))
    assert set(sources(merged).values()) == {None} and merged.leg["audit"]["tests"] == 2


def test_a_slot_that_is_closed_as_its_survey_ends_is_no_error(project, tree, fleet):
    conftest = f"""
        import os, time
        def wait_for(name):
            while not os.path.exists("{project.scratch}/" + name): time.sleep(0.01)
        def pytest_collection_finish():
            if "LATE" not in os.environ: return wait_for("collected")
            open("{project.scratch}/collected", "w")
            wait_for("tested")
            time.sleep(2)
        def pytest_runtest_call(item):
            if item.name == "test_c": open("{project.scratch}/tested", "w")
    """
    project.write("conftest.py", conftest)
    fleet.start().add_worker("one", "--slots", 1)
    project.env["LATE"] = "1"
    fleet.add_worker("two", "--slots", 1, "--state-dir", "../two")
    assert len(sources(project.muster("run", *push("c1")))) == 3
