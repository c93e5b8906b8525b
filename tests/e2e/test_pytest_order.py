"""The order in which each pytest process runs its tests, and which tests share a process."""

import json
import re
from collections import defaultdict

import pytest

from .project import MUSTER, PYTEST, wait_for

# Each process notes the tests that it collected, and those that it ran.
WITNESS = """
import os, pathlib

def note(kind, nodeid):
    with open(pathlib.Path(os.environ["NOTES"], f"{os.getpid()}.{kind}"), "a") as file:
        print(nodeid, file=file)

def pytest_collection_finish(session):
    for item in session.items: note("listed", item.nodeid)

def pytest_runtest_protocol(item): note("ran", item.nodeid)
"""
PLUGINS = ["django", "dependency", "pytest_order", "randomly", "nbval", "xdist", "benchmark"]


class Suite:
    """Runs a project's tests, with one history, and knows what each process of the last run did."""

    def __init__(self, project, command):
        self._project, self.command = project, command
        self._runs = 0
        project.write("witness.py", WITNESS)

    def run(self, *arguments, slots=2, options=None):
        self._runs += 1
        notes = self._project.scratch / f"notes-{self._runs}"
        notes.mkdir()
        run = self._project.muster(
            *("run", *(["-j", slots] if options is None else options), "--"),
            *(*self.command, "-p", "witness", *arguments),
            env={"NOTES": str(notes), "PYTHONPATH": str(self._project.path)},
        )
        self.processes = [path.read_text().splitlines() for path in notes.glob("*.ran")]
        self.listed = max((p.read_text().splitlines() for p in notes.glob("*.listed")), key=len)
        return run

    def is_as_listed(self, tests):
        return tests == sorted(tests, key=self.listed.index)

    def keeps_whole_order(self):
        return all(map(self.is_as_listed, self.processes))

    def keeps_order_of_files(self):
        by_file = defaultdict(list)
        for number, tests in enumerate(self.processes):
            for test in tests:
                by_file[number, test.partition("::")[0]].append(test)
        return all(map(self.is_as_listed, by_file.values()))

    def processes_with(self, text):
        return sum(any(text in test for test in tests) for tests in self.processes)


@pytest.fixture
def suite(project, any_pytest):
    return Suite(project, any_pytest)


@pytest.fixture
def suite_with(project, conda_bin):
    """Gives a suite for which, of the plugins that matter here, only those named are active."""
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]

    def make(*active):
        off = [word for name in PLUGINS if name not in active for word in ("-p", f"no:{name}")]
        return Suite(project, [conda_bin("plugins") / "pytest", *off])

    return make


def sleepers(*seconds):
    return "import time\n" + "".join(
        f"def test_{number}(): time.sleep({nap})\n" for number, nap in enumerate(seconds)
    )


def test_a_long_test_does_not_overtake_its_file_in_one_process(project, suite):
    project.write("test_a.py", sleepers(0, 0.1, 0, 0.8, 0, 0.4))
    project.write("test_b.py", sleepers(0, 0, 0.3, 0))
    for _ in range(2):
        assert suite.run().code == 0
        assert suite.keeps_order_of_files(), suite.processes


def test_a_polluted_test_is_red_again_in_the_next_run(project):
    project.write("test_a.py", sleepers(0.3))
    project.write(
        "test_b.py",
        """
        import time
        state = []
        def test_pollutes(): state.append(1); time.sleep(1)
        def test_victim(): assert not state
        """,
    )
    suite = Suite(project, PYTEST)
    for slots in (1, 2, 1):
        assert suite.run(slots=slots).outcomes["test_victim"] == "failed"
    assert suite.processes == [[*suite.listed[1:], suite.listed[0]]]


CHOICES = {
    "sort": "items.sort(key=lambda item: item.name)",
    "sort that moves nothing": "items.sort(key=lambda item: item.nodeid)",
    "reverse": "items.reverse()",
    "assignment": "items[:] = items[1:] + items[:1]",
    "move to the end": "items.append(items.pop(0))",
}


def write_a_quick_a_failing_and_a_slow_file(project):
    project.write("test_a.py", sleepers(0, 0))
    project.write("test_b.py", "def test_0(): pass\ndef test_1(): assert False")
    project.write("test_c.py", sleepers(0.3, 0))


@pytest.mark.parametrize("choice", CHOICES)
def test_an_order_that_a_conftest_chose_outweighs_history(project, suite, choice):
    write_a_quick_a_failing_and_a_slow_file(project)
    project.write("conftest.py", f"def pytest_collection_modifyitems(items): {CHOICES[choice]}")
    for _ in range(2):
        assert suite.run(slots=1).code == 1
        assert suite.processes == [suite.listed]


@pytest.mark.parametrize(
    "body",
    [
        "for item in items: item.add_marker('filterwarnings')",
        "items[:] = [item for item in items if item.nodeid != 'test_c.py::test_1']",
    ],
    ids=["marks", "filters"],
)
def test_a_conftest_that_chooses_no_order_lets_a_failed_file_go_first(project, suite, body):
    write_a_quick_a_failing_and_a_slow_file(project)
    project.write("conftest.py", f"def pytest_collection_modifyitems(items):\n    {body}")
    for _ in range(2):
        assert suite.run(slots=1).code == 1
    assert suite.processes[0][:2] == ["test_b.py::test_0", "test_b.py::test_1"]


def test_order_marks_hold_in_every_process(project, suite_with):
    for name, marks in {"a": (1, 4, 5), "b": (2, 3, 6)}.items():
        tests = (f"@pytest.mark.order({n})\ndef test_{n}(): time.sleep({n / 10})\n" for n in marks)
        project.write(f"test_{name}.py", "import time, pytest\n" + "".join(tests))
    suite = suite_with("pytest_order")
    for _ in range(2):
        assert suite.run().code == 0
        assert [test[-1] for test in suite.listed] == list("123456")
        assert suite.keeps_whole_order(), suite.processes


def test_a_shuffled_order_holds_in_every_process(project, suite_with):
    for name, nap in {"a": 0, "b": 0.1, "c": 0.2}.items():
        project.write(f"test_{name}.py", sleepers(nap, nap, nap))
    suite = suite_with("randomly")
    for seed in (1, 2):
        assert suite.run(f"--randomly-seed={seed}").code == 0
        assert suite.keeps_whole_order(), suite.processes


def test_djangos_flushing_tests_stay_last(project, suite_with):
    project.write(
        "settings.py",
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}",
    )
    project.write(
        "test_a.py", "import time\ndef test_flushes(transactional_db): time.sleep(0.3); assert 0"
    )
    project.write("test_b.py", "def test_reads(db): pass")
    suite = suite_with("django")
    for _ in range(2):
        run = suite.run("--ds=settings", slots=1)
        assert run.outcomes == {"test_reads": "passed", "test_flushes": "failed"}
        assert suite.processes == [["test_b.py::test_reads", "test_a.py::test_flushes"]]


# Long enough for a second slot to start, and to take the next test if it may.
OPENS = """
import time, pytest
@pytest.mark.dependency({})
def test_open(): time.sleep(2)
"""
DEPENDENCIES = {
    "in a file": {
        "test_a.py": OPENS.format("")
        + "@pytest.mark.dependency(depends=['test_open'])\ndef test_read(): pass"
    },
    "by a given name": {
        "test_a.py": OPENS.format("name='door'")
        + "@pytest.mark.dependency(depends=['door'])\ndef test_read(): pass"
    },
    "across files": {
        "test_a.py": OPENS.format(""),
        "test_b.py": "import pytest\n"
        "@pytest.mark.dependency(depends=['test_a.py::test_open'], scope='session')\n"
        "def test_read(): pass",
    },
    "while running": {
        "test_a.py": OPENS.format("") + "from pytest_dependency import depends\n"
        "def test_read(request): depends(request, ['test_open'])"
    },
}


@pytest.mark.parametrize("kind", DEPENDENCIES)
def test_a_test_runs_after_the_one_that_it_depends_on(project, suite_with, kind):
    for name, text in DEPENDENCIES[kind].items():
        project.write(name, text)
    project.write("test_z.py", sleepers(0))
    suite = suite_with("dependency")
    for _ in range(2):
        assert suite.run().outcomes == dict.fromkeys(["test_open", "test_read", "test_0"], "passed")


def test_a_rerun_repeats_what_a_failed_test_depends_on(project, suite_with):
    project.write(
        "test_a.py",
        """
        import pytest
        @pytest.mark.dependency()
        def test_open(): pass
        def test_unrelated(): pass
        @pytest.mark.dependency(depends=["test_open"])
        def test_read(): assert False
        @pytest.mark.dependency(depends=["test_open"])
        def test_close(): pass
        """,
    )
    run = project.muster("run", "--", *suite_with("dependency").command)
    assert project.muster("rerun", "r-1").outcomes == {"test_open": "passed", "test_read": "failed"}
    (printed,) = re.findall(r"rerun: (.*)", run.out)
    pasted = project.shell(f"PATH={MUSTER.parent}:$PATH; {printed}")
    assert pasted.returncode == 1 and "1 passed, 1 failed" in pasted.stdout, pasted


def test_a_worker_that_dies_among_dependent_tests_costs_none_its_run(project, fleet, suite_with):
    project.write(
        "test_a.py",
        f"""
        import os, time, pytest
        @pytest.mark.dependency()
        def test_open(): pass
        @pytest.mark.dependency(depends=["test_open"])
        def test_wait():
            open("{project.path}/waiting", "w").write("yes")
            while not os.path.exists("{project.path}/go"): time.sleep(0.01)
        @pytest.mark.dependency(depends=["test_wait"])
        def test_read(): assert False
        """,
    )
    first = fleet.start().add_worker("first", "--slots", 1)
    running = project.start("run", "--", *suite_with("dependency").command)
    fleet.await_passes(1)
    wait_for(lambda: project.read("waiting"))
    first.kill()
    first.wait()
    fleet.add_worker("second", "--slots", 1)
    project.write("go", "")
    outcomes = running.wait().outcomes
    assert outcomes == {"test_open": "passed", "test_wait": "passed", "test_read": "failed"}


def test_a_notebooks_cells_share_a_kernel(project, suite_with):
    cell = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
    sources = ["import time; x = 1; time.sleep(2)", "x += 1", "assert x == 2"]
    cells = [{**cell, "source": source} for source in sources]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    project.write("steps.ipynb", json.dumps(notebook))
    suite = suite_with("nbval")
    run = suite.run("--nbval-lax", "--nbval-current-env")
    assert list(run.outcomes.values()) == ["passed"] * 3, run


# test_1 ends only once test_2 has begun, so those two must be in different processes.
SPLIT = """
import os, time, pytest
class TestOne:
    {mark}
    def test_1(self):
        while not os.path.exists("begun"): time.sleep(0.01)
    {mark}
    def test_1_again(self): pass
class TestTwo:
    def test_2(self): open("begun", "w").close()
    def test_2_again(self): pass
"""


@pytest.mark.parametrize("xdist", [[], ["xdist"]], ids=["without xdist", "with xdist"])
@pytest.mark.parametrize("mode", ["loadscope", "loadgroup"])
def test_dist_keeps_a_scope_or_group_whole_and_splits_its_file(project, suite_with, xdist, mode):
    mark = "@pytest.mark.xdist_group('one')" if mode == "loadgroup" else ""
    project.write("test_a.py", SPLIT.format(mark=mark))
    suite = suite_with(*xdist)
    run = suite.run("-n", 2, "--dist", mode, options=["-j", 2, "--timeout", "40s"])
    assert run.code == 0, run
    assert suite.processes_with("TestOne") == 1


@pytest.mark.parametrize("xdist", [[], ["xdist"]], ids=["without xdist", "with xdist"])
def test_dist_loadfile_keeps_each_file_whole(project, suite_with, xdist):
    project.write("pytest.ini", "[pytest]\naddopts = -n 2 --dist loadfile")
    project.write("test_a.py", sleepers(2, 0.2, 0.2))
    project.write("test_b.py", sleepers(0))
    suite = suite_with(*xdist)
    assert suite.run().code == 0
    assert suite.processes_with("test_a.py") == 1


def test_ways_of_distributing_that_muster_ignores_get_a_warning(project, suite_with):
    project.write("test_a.py", sleepers(0))
    project.write("conftest.py", "def pytest_xdist_make_scheduler(config, log): pass")
    run = suite_with("xdist").run("--dist", "each")
    assert run.code == 0
    assert "--dist each is ignored" in str(run.leg["warnings"])
    assert "pytest_xdist_make_scheduler is ignored" in str(run.leg["warnings"])


def test_a_chosen_order_holds_on_a_fleet(project, fleet):
    write_a_quick_a_failing_and_a_slow_file(project)
    project.write("conftest.py", f"def pytest_collection_modifyitems(items): {CHOICES['sort']}")
    fleet.start()
    for name in "ab":
        fleet.add_worker(name, "--slots", 1)
    for _ in range(2):
        run = project.muster("run", "--", *PYTEST)
        assert run.code == 1
        places = defaultdict(list)
        for test in sorted(run.leg["tests"], key=lambda test: test["id"].split("::")[::-1]):
            (attempt,) = test["attempts"]
            places[attempt["worker"], attempt["process"]].append(attempt["tests_before"])
        assert all(numbers == sorted(numbers) for numbers in places.values()), places
