"""A leg has one pytest session, however many processes and workers share its tests."""

import json
import os
import re
import shutil
import signal
from xml.etree import ElementTree

import pytest

from .project import PYTEST, wait_for

# Each of the two files passes only while the other's test runs, so both slots get tests.
MEET = """
import os, pathlib, time

def meet():
    place = pathlib.Path(os.environ["MEETING"])
    (place / os.environ["MUSTER_RUN"]).mkdir(exist_ok=True)
    (place / os.environ["MUSTER_RUN"] / str(os.getpid())).touch()
    while len(list((place / os.environ["MUSTER_RUN"]).iterdir())) < 2:
        time.sleep(0.01)

def wait_to_go():
    while not os.path.exists(os.environ["MEETING"] + "/go"):
        time.sleep(0.01)
"""

HOOKS = """
import os, pathlib
import pytest

def note(text):
    with open(pathlib.Path(os.environ["MEETING"], "notes"), "a") as file:
        file.write(text + "\\n")

def pytest_sessionstart(session):
    if not hasattr(session.config, "workerinput"):
        note(f"start {os.getpid()}")
        pathlib.Path("made-at-start").write_text("data")

@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["token"] = "shared"

@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node, error):
    note(f"down {getattr(node, 'workeroutput', {}).get('token')} {error}")

def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        session.config.workeroutput["token"] = session.config.workerinput["token"]

def pytest_terminal_summary(terminalreporter, config):
    if not hasattr(config, "workerinput"):
        passed = len(terminalreporter.stats.get("passed", []))
        note(f"finish {passed}")
        terminalreporter.write_line(f"the plugin saw {passed} passes")
"""


class Suite:
    def __init__(self, project):
        self.project = project
        self.meeting = project.scratch / "meeting"
        self.meeting.mkdir()
        project.env["MEETING"] = str(self.meeting)
        self.options = []
        project.write("meet.py", MEET)
        project.write("pytest.ini", "[pytest]\npythonpath = .\n")
        for name in "ab":
            self.write(name, "pass")

    def write(self, name, body, more=""):
        text = f"from meet import meet\n\ndef test_{name}():\n    meet()\n    {body}\n{more}"
        self.project.write(f"test_{name}.py", text)

    def start(self, *command):
        return self.project.start("run", *self.options, "--", *command)

    def run(self, *command):
        return self.start(*command).wait()

    def notes(self, kind):
        path = self.meeting / "notes"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line.split(" ", 1)[1] for line in lines if line.startswith(kind)]


@pytest.fixture(params=["local", "fleet"])
def suite(request, project, fleet):
    made = Suite(project)
    if request.param == "local":
        made.options += ["-j", "2"]
    else:
        project.shell("git init -q .")
        fleet.start()
        made.workers = [fleet.add_worker(name, "--slots", 1) for name in ("one", "two")]
    return made


@pytest.fixture
def plugins(conda_bin):
    """Gives the command of a pytest that loads these plugins."""
    return lambda *names: [conda_bin("plugins") / "pytest", *(f"-p{name}" for name in names)]


def test_hooks_meet_xdists_contract_without_xdist(suite, any_pytest):
    suite.project.write("conftest.py", HOOKS)
    for name in "ab":
        suite.write(name, "assert open('made-at-start').read() == 'data'")
    ended = suite.run(*any_pytest)
    assert ended.code == 0, ended
    assert len(suite.notes("start")) == 1
    assert suite.notes("down") == ["shared None"] * 2
    assert suite.notes("finish") == ["2"]
    assert ended.out.count("the plugin saw 2 passes") == 1


def test_one_slot_is_an_ordinary_session(project, any_pytest):
    suite = Suite(project)
    project.write("conftest.py", HOOKS)
    project.write("meet.py", "def meet(): pass")
    suite.write("a", "pass", "def test_id(worker_id):\n    assert worker_id == 'gw0'")
    suite.options += ["-j", "1"]
    ended = suite.run(*any_pytest)
    assert ended.code == 0, ended
    assert (len(suite.notes("start")), suite.notes("down"), suite.notes("finish")) == (1, [], ["3"])


def test_report_files_cover_the_leg_once_with_a_crash_in_it(suite, plugins):
    crash = "def test_crash():\n    import os\n    print('last words')\n    os.abort()"
    suite.write("a", "assert 1 == 2")
    suite.write("b", "pass", crash)
    ended = suite.run(
        *plugins("html", "html_fixtures", "metadata", "pytest_jsonreport"),
        *("--html=out/report.html", "--json-report", "--junitxml=out/junit.xml"),
    )
    assert ended.code == 1, ended
    project = suite.project
    tests = json.loads(project.read(".report.json"))["tests"]
    assert sorted((test["nodeid"].split("::")[1], test["outcome"]) for test in tests) == [
        ("test_a", "failed"),
        ("test_b", "passed"),
        ("test_crash", "failed"),
    ]
    assert "last words" in project.read(".report.json")
    assert json.loads(project.read(".report.json"))["root"] == str(project.path)
    assert re.search("2 Failed.*1 Passed", project.read("out/report.html"), re.DOTALL)
    junit = ElementTree.parse(project.path / "out/junit.xml").find("testsuite")
    assert (junit.get("tests"), junit.get("failures")) == ("3", "2")


def write_library(suite):
    suite.project.write("library.py", "".join(f"def {n}():\n    return 1\n" for n in "abc"))
    for name in "ab":
        suite.write(name, f"import library; library.{name}()")


@pytest.mark.parametrize(("least", "code"), [(83, 0), (84, 1)])
def test_coverage_is_judged_on_all_processes(suite, plugins, least, code):
    write_library(suite)
    ended = suite.run(
        *plugins("pytest_cov"), "--cov=library", "--cov-context=test", f"--cov-fail-under={least}"
    )
    assert (ended.code, set(ended.outcomes.values())) == (code, {"passed"}), ended
    assert re.search(r"library.py +6 +1 +83%", ended.out)
    report = suite.project.shell(f"{plugins()[0].parent}/coverage report")
    assert re.search(r"library.py +6 +1 +83%", report.stdout), report


def test_an_excused_test_hides_no_plugins_failure(suite, plugins):
    write_library(suite)
    suite.write("a", "import library; assert library.a() == 2")
    rule = '[[rule]]\ntests = "*test_a"\naction = "quarantine"\nreason = "known"\n'
    suite.project.write("muster.toml", rule)
    command = [*plugins("pytest_cov"), "--cov=library"]
    assert suite.run(*command, "--cov-fail-under=50").code == 0
    assert suite.run(*command, "--cov-fail-under=99").code == 1


def test_a_crash_that_loses_coverage_says_so(suite, plugins):
    write_library(suite)
    suite.write("a", "pass", "def test_crash():\n    import os\n    os.abort()")
    ended = suite.run(*plugins("pytest_cov"), "--cov=library")
    assert "coverage lacks the tests" in " ".join(ended.leg["warnings"]), ended


def test_a_leg_has_one_seed_and_shows_it(suite, plugins):
    for name in "ab":
        text = f"from meet import meet\ndef test_{name}(pytestconfig):\n    meet()\n"
        text += "    assert False, pytestconfig.getoption('randomly_seed')\n"
        suite.project.write(f"test_{name}.py", text)
    ended = suite.run(*plugins("randomly"))
    seed = ended.leg["seeds"]["--randomly-seed"]
    for test in ended.tests.values():
        for attempt in test["attempts"]:
            assert seed in attempt["message"]
            assert f"--randomly-seed={seed}" in attempt["rerun"]
    shutil.copytree(suite.meeting / "r-1", suite.meeting / "r-2")  # One slot will do now.
    again = suite.project.muster("rerun", "r-1", *suite.options)
    assert seed in again.attempt("test_a")["message"], again


def test_a_controller_that_is_killed_is_rebuilt(suite):
    suite.project.write("conftest.py", HOOKS)
    suite.write("a", "import meet as m; m.wait_to_go()")
    running = suite.start(*PYTEST)
    wait_for(lambda: len(list(suite.meeting.glob("r-*/*"))) == 2)
    os.kill(int(suite.notes("start")[0]), signal.SIGKILL)
    (suite.meeting / "go").touch()
    ended = running.wait()
    assert ended.code == 0, ended
    assert (len(suite.notes("start")), suite.notes("finish")) == (2, ["2"])


def test_a_leg_whose_controllers_all_die_is_not_green(suite):
    suite.project.write(
        "conftest.py",
        """
        import os
        def pytest_sessionfinish(session):
            if not hasattr(session.config, "workerinput"):
                os.kill(os.getpid(), 9)
        """,
    )
    ended = suite.run(*PYTEST)
    assert (ended.leg["status"], ended.errors) == ("incomplete", ["fleet"]), ended
    assert set(ended.outcomes.values()) == {"passed"}


def test_the_session_outlives_a_restart_of_the_coordinator(project, fleet):
    suite = Suite(project)
    project.shell("git init -q .")
    project.write("conftest.py", HOOKS)
    suite.write("a", "import meet as m; m.wait_to_go()")
    fleet.start()
    for name in "one", "two":
        fleet.add_worker(name, "--slots", 1)
    running = suite.start(*PYTEST)
    fleet.await_passes(1)
    fleet.restart()
    (suite.meeting / "go").touch()
    ended = running.wait()
    assert (ended.code, ended.leg["warnings"]) == (0, []), ended
    assert (len(suite.notes("start")), suite.notes("finish")) == (1, ["2"])


def test_updating_snapshots_takes_one_process_and_says_why(suite, plugins):
    for name in "ab":
        suite.project.write(f"test_{name}.py", f"def test_{name}(snapshot):\n assert snapshot == 1")
    ended = suite.run(*plugins("syrupy"), "--snapshot-update")
    assert ended.code == 0, ended
    assert "one process, for --snapshot-update" in " ".join(ended.leg["warnings"])
    assert len({ended.attempt(name)["process"] for name in ended.tests}) == 1
    assert len(list(suite.project.path.glob("__snapshots__/*.ambr"))) == 2


def test_a_check_that_a_plugin_loses_is_named(suite, plugins):
    suite.write("a", "pass", "def test_speed(benchmark):\n    benchmark(int)")
    ended = suite.run(*plugins("benchmark"))
    assert ended.code == 0, ended
    assert "pytest-benchmark" in " ".join(ended.leg["warnings"])


def test_last_failed_works_for_muster_and_for_pytest(suite):
    suite.write("a", "assert False")
    assert suite.run(*PYTEST).code == 1
    suite.project.write("meet.py", "def meet(): pass")
    assert list(suite.run(*PYTEST, "--lf").tests) == ["test_a"]
    plain = suite.project.shell(f"{' '.join(PYTEST)} --lf -q")
    assert "1 failed" in plain.stdout and "passed" not in plain.stdout
