"""Reuse with the other runners, and with ranks."""

import shutil

from paths import BIN_DIR

from .project import PYTEST
from .reuse_traps import READER, compiled, write
from .test_reuse import reasons


def test_each_command_has_its_own_inputs(project):
    project.write("a", "good")
    project.write("b", "good")
    commands = ["grep -q good a", "grep -q good b", "false"]
    project.run_commands(*commands, keys="reuse = true")
    project.write("b", "evil")
    run = project.run_commands(*commands, "true", keys="reuse = true")
    assert reasons(run) == {
        "grep -q good b": "b has changed",
        "false": "it did not pass at its first attempt in r-1",
        "true": "it has no record from this command",
    }
    assert run.outcomes["grep -q good b"] == "failed"


def test_a_report_in_the_folder_is_not_among_its_names(project):
    for expected in [1, 0]:
        run = project.run_commands("ls", keys="reuse = true", options=["--html", "run.html"])
        assert len(reasons(run)) == expected


def test_what_a_build_makes_is_the_input(project):
    keys = "reuse = true\nbuild = 'cut -c1-4 source > built'"
    project.write("source", "good enough")
    project.run_commands("grep -q good built", keys=keys)
    project.write("source", "good as well")
    assert reasons(project.run_commands("grep -q good built", keys=keys)) == {}
    project.write("source", "evil")
    assert project.run_commands("grep -q good built", keys=keys).code == 1


def test_a_ctest_test_runs_for_its_files_and_for_its_properties(project):
    def run(properties=""):
        project.write(
            "build/CTestTestfile.cmake",
            f"""
            add_test(a {project.path}/reader ../a)
            add_test(b {project.path}/reader ../b)
            set_tests_properties(b PROPERTIES LABELS x {properties})
            """,
        )
        return project.muster("run", "--reuse", "--", "ctest", "--test-dir", "build")

    write(project.path / "reader", compiled(READER), 0o755)
    project.write("a", "good")
    project.write("b", "good")
    assert run().code == 0
    project.write("a", "great")
    assert reasons(run()) == {"a": "a has changed"}
    failing = run("WILL_FAIL ON")
    assert (failing.code, reasons(failing)) == (1, {"b": "its runner now lists it otherwise"})


def test_a_ctest_fixture_runs_with_the_tests_that_need_it(project):
    project.write(
        "CTestTestfile.cmake",
        """
        add_test(up /bin/true)
        add_test(user /bin/grep -q good data)
        add_test(other /bin/true)
        set_tests_properties(up PROPERTIES FIXTURES_SETUP f)
        set_tests_properties(user PROPERTIES FIXTURES_REQUIRED f)
        """,
    )
    project.write("data", "good")
    project.muster("run", "--reuse", "--", "ctest")
    project.write("data", "good too")
    assert reasons(project.muster("run", "--reuse", "--", "ctest")).keys() == {"up", "user"}


def test_googletest_reuses_what_passed_until_its_program_changes(project):
    def run():
        return project.muster("run", "--reuse", "--", "./sample", "--gtest_filter=Plain*:Bad.Fails")

    shutil.copy(BIN_DIR / "gtest_sample", project.path / "sample")
    first, second = run(), run()
    assert second.outcomes == first.outcomes and reasons(second).keys() == {"Bad.Fails"}
    with open(project.path / "sample", "ab") as file:
        file.write(b"more")
    assert reasons(run())["Plain.Passes"] == "sample has changed"


def test_the_kernel_suite_is_reused_with_its_metrics(project):
    program = BIN_DIR / "muster-kernels-cpu"
    script = f"#!/bin/sh\nexec {program} --only='portable/fp8_matmul/*1x*' \"$@\"\n"
    write(project.path / "bin/muster-kernels-cpu", script, 0o755)
    project.write("muster.toml", "[suite.k]\nrunner = 'kernels'\nbin_dir = 'bin'\nreuse = true")
    first, second = project.muster("run"), project.muster("run")
    assert (second.code, reasons(second)) == (0, {})
    metrics = [[test.get("metrics") for test in run.tests.values()] for run in (first, second)]
    assert any(metrics[0]) and metrics[0] == metrics[1]


def test_what_any_rank_reads_is_an_input(project):
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\nranks = 2\nreuse = true")
    project.write("0", "good")
    project.write("1", "good")
    project.write(
        "test_a.py", "import os\ndef test_a(): assert open(os.environ['RANK']).read() == 'good'"
    )
    project.muster("run", "-j", 1)
    assert reasons(project.muster("run", "-j", 1)) == {}
    project.write("1", "evil")
    assert project.muster("run", "-j", 1).outcomes == {"test_a": "failed"}
