"""The user's own arguments, configuration and plugins keep working."""

import os
from xml.etree import ElementTree

import pytest

from .project import PYTEST

SLOW_TESTS = """
import time, pytest
@pytest.mark.parametrize("n", range(8))
def test_slow(n, tmp_path):
    (tmp_path / "file").write_text("x")
    time.sleep(0.15)
    assert (tmp_path / "file").exists()
"""


def test_dash_n_starts_no_workers(project, plugged_pytest):
    project.write("pytest.ini", "[pytest]\naddopts = -n auto --dist loadfile")
    project.write(
        "test_a.py", "import sys\ndef test_a(): assert sys.argv[0] != '-c'"
    )  # As xdist's.
    run = project.muster("run", "--", *plugged_pytest)
    assert (run.code, run.outcomes) == (0, {"test_a": "passed"})


def test_dash_n_is_accepted_without_xdist(project, any_pytest):
    project.write("test_a.py", "def test_a(): pass")
    assert project.muster("run", "--", *any_pytest, "-n", 4).code == 0


def test_junitxml_is_written_once_with_the_names_that_pytest_gives(project, any_pytest):
    project.write("sub/test_a.py", SLOW_TESTS + "class TestB:\n    def test_c(self): pass\n")
    arguments = ["--junitxml=out/ours.xml", "--basetemp", project.scratch / "base"]
    assert project.muster("run", "-j", 2, "--", *any_pytest, *arguments).code == 0
    project.shell(" ".join(map(str, any_pytest)) + " --junitxml=out/plain.xml")
    ours, plain = (
        sorted(
            (case.get("classname"), case.get("name"))
            for case in ElementTree.parse(project.path / "out" / name).iter("testcase")
        )
        for name in ("ours.xml", "plain.xml")
    )
    assert ours == plain and len(ours) == 9


def test_dash_x_stops_the_whole_leg(project):
    project.write("test_a.py", "def test_fails(): assert False")
    project.write("test_b.py", SLOW_TESTS.replace("range(8)", "range(200)"))
    run = project.muster("run", "-j", 2, "--", *PYTEST, "-x")
    assert (run.code, len(run.tests)) == (1, 201)
    assert "not_run" in run.outcomes.values()
    assert run.leg["reason"] == "stopped after 1 failure"


def test_coverage_holds_the_lines_of_every_runner(project, plugged_pytest):
    project.write("lib.py", "".join(f"def f{n}():\n    return {n}\n" for n in range(3)))
    for n in range(2):
        project.write(
            f"test_{n}.py", f"import lib, time\ndef test_{n}(): lib.f{n}(); time.sleep(1)"
        )
    run = project.muster("run", "-j", 2, "--", *plugged_pytest, "--cov=lib", "--cov-report=xml")
    assert run.code == 0, run
    lines = ElementTree.parse(project.path / "coverage.xml").iter("line")
    assert [line.get("number") for line in lines if line.get("hits") == "0"] == ["6"]


def test_plugins_that_rerun_and_time_out_still_do(project, plugged_pytest):
    project.write(
        "test_a.py",
        """
        import time, pytest
        tries = []
        @pytest.mark.flaky(reruns=2)
        def test_third_time(): tries.append(1); assert len(tries) == 3
        @pytest.mark.timeout(0.2)
        def test_too_slow(): time.sleep(60)
        def test_after(): pass
        """,
    )
    assert project.muster("run", "--", *plugged_pytest).outcomes == {
        "test_third_time": "passed",
        "test_too_slow": "failed",
        "test_after": "passed",
    }


def test_a_plugins_reruns_are_counted_where_xdist_is_not_installed(project, conda_bin):
    (installed,) = conda_bin("tools").parent.glob("lib/python3.??/site-packages")
    packages = project.scratch / "packages"
    packages.mkdir()
    for package in installed.iterdir():
        if "xdist" not in package.name:
            (packages / package.name).symlink_to(package)
    project.write("test_a.py", "tries = []\ndef test_a(): tries.append(1); assert len(tries) == 3")
    command = [conda_bin("tools") / "python", "-S", "-m", "pytest", "-p", "pytest_rerunfailures"]
    options = ["--runner", "pytest", "--", *command, "--reruns=2"]
    run = project.muster("run", *options, env={"PYTHONPATH": str(packages)})
    assert run.code == 0 and run.tests["test_a"].get("properties") == {"reruns": "2"}, run


@pytest.mark.parametrize("variable", ["TMPDIR", "MUSTER_STATE_DIR"])
@pytest.mark.parametrize("name", ["a:b", "a, b"])
def test_musters_folders_may_have_any_name(project, variable, name):
    folder = project.scratch / name
    folder.mkdir()
    project.write("test_a.py", "import os\ndef test_a(): print('a clue'); os.abort()")
    run = project.muster("run", "--", *PYTEST, env={variable: str(folder)})
    assert run.errors == [] and "a clue" in run.attempt("test_a")["output"], run
    assert variable != "TMPDIR" or not os.listdir(folder)


def test_last_failed_knows_the_failures_of_every_runner(project):
    for n in range(2):
        project.write(
            f"test_{n}.py",
            f"import time\ndef test_good{n}(): time.sleep(0.5)\ndef test_bad{n}(): assert False",
        )
    project.muster("run", "-j", 2, "--", *PYTEST)
    assert set(project.muster("run", "--", *PYTEST, "--lf").tests) == {"test_bad0", "test_bad1"}


def test_output_stays_with_its_test_without_capture(project, any_pytest):
    project.write(
        "test_a.py",
        "import pytest\n@pytest.mark.parametrize('n', range(50))\n"
        "def test_a(n): print('says', n); assert n % 10",
    )
    run = project.muster("run", "--", *any_pytest, "-s")
    assert [run.attempt(f"test_a[{n}]")["output"] for n in range(50)] == [
        f"says {n}\n" for n in range(50)
    ]


def test_a_bad_argument_is_one_error_with_pytests_words(project):
    run = project.muster("run", "-j", 2, "--", *PYTEST, "--no-such-option")
    assert (run.code, run.errors) == (2, ["setup"])
    assert (run.out + run.err).count("unrecognized arguments: --no-such-option") == 1


def test_a_test_may_run_pytest_or_spawn_children_itself(project):
    project.write("inner/check.py", "def test_inner(): pass")
    project.write(
        "test_a.py",
        """
        import multiprocessing, subprocess, sys, pytest
        def test_in_process(): assert pytest.main(["inner/check.py"]) == 0
        def test_subprocess():
            subprocess.run([sys.executable, "-m", "pytest", "inner/check.py"], check=True)
        @pytest.mark.parametrize("method", ["spawn", "fork"])
        def test_children(method):
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.apply(abs, [-1]) == 1
        """,
    )
    run = project.muster("run", "--", *PYTEST)
    assert (run.code, len(run.tests)) == (0, 4), run


def test_a_script_that_starts_pytest_needs_only_the_runners_name(project):
    project.write("test_a.py", "def test_a(): pass")
    project.write("wrap.sh", f'#!/bin/sh\ntouch ran\n{" ".join(PYTEST)} "$@"').chmod(0o755)
    refused = project.muster("run", "--", "./wrap.sh")
    assert refused.code == 2 and "--runner" in refused.err
    assert not (project.path / "ran").exists()
    assert project.muster("run", "--runner", "pytest", "--", "./wrap.sh").outcomes == {
        "test_a": "passed"
    }


def test_maxfail_on_one_slot_runs_no_test_too_many(project):
    project.write("test_a.py", "".join(f"def test_{i}(): assert False\n" for i in range(6)))
    run = project.muster("run", "-j", 1, "--", *PYTEST, "--maxfail=2")
    assert list(run.outcomes.values()) == ["failed"] * 2 + ["not_run"] * 4


def test_tests_are_sorted_by_the_parameters_that_outlive_them(project, any_pytest):
    project.write(
        "test_a.py",
        """
        import pytest
        @pytest.fixture(scope="module", params=["x", "y"])
        def costly(request): print(request.param, end="", file=open("set-ups", "a"))
        def test_a(costly): pass
        def test_b(costly): pass
        """,
    )
    assert project.muster("run", "-j", 1, "--", *any_pytest).code == 0
    assert (project.path / "set-ups").read_text() == "xy"


def test_a_summary_hook_still_finds_the_terminals_counts(project, any_pytest):
    project.write("test_a.py", "def test_a(): pass\ndef test_b(): 1 / 0\ndef test_c(): pass")
    project.write(
        "conftest.py",
        """
        def pytest_terminal_summary(terminalreporter):
            stats = terminalreporter.stats
            open("counts", "w").write(f"{len(stats['passed'])} {len(stats['failed'])}")
        """,
    )
    project.muster("run", "-j", 1, "--retries=0", "--", *any_pytest)
    assert (project.path / "counts").read_text() == "2 1"


def test_the_garbage_collector_is_as_the_suite_left_it(project, any_pytest):
    project.write(
        "test_cycle.py",
        """
        import gc, weakref
        class Cycle: pass
        cycle = Cycle()
        cycle.own = cycle
        def test_a_cycle_from_collection_can_be_freed():
            gone = weakref.ref(globals().pop("cycle"))
            gc.collect()
            assert gone() is None and gc.get_threshold()[0] < 10_000
        """,
    )
    project.write(
        "test_frozen.py",
        "import gc\ngc.freeze()\ndef test_a(): assert gc.get_freeze_count() > 10_000",
    )
    for name in ("test_cycle.py", "test_frozen.py"):
        assert project.muster("run", "--", *any_pytest, name).code == 0


@pytest.mark.parametrize("named", [".", "a/test_a.py", "a/test_a.py::TestA::test_a"])
def test_a_runner_that_is_dismissed_before_it_collects_is_no_error(project, any_pytest, named):
    project.write(
        "a/test_a.py",
        """
        class TestA:
            def test_a(self): pass
        """,
    )
    project.write(
        "conftest.py",
        """
        import os, time
        def pytest_sessionstart(session):
            if os.environ.get("PYTEST_XDIST_WORKER") == "gw1":
                os.mkdir("second")
                channel = session.config.pluginmanager.getplugin("muster-collection")._channel
                while not channel.hung_up(): time.sleep(0.01)
            elif "PYTEST_XDIST_WORKER" in os.environ:
                while not os.path.exists("second"): time.sleep(0.01)
        """,
    )
    run = project.muster("run", "-j", 2, "--", *any_pytest, named)
    assert (run.code, run.errors) == (0, []), run
