"""What a developer does with muster at a terminal, between one edit and the next."""

import os
import re
import shlex
import sys

import pytest

from .project import MUSTER, PYTEST
from .terminal import AtTerminal


def test_a_snapshot_has_pytests_cache_only_when_the_command_reads_it(project, fleet):
    project.write(".gitignore", ".pytest_cache\n")
    project.write(".pytest_cache/v/mark", "")
    project.write(
        "test_a.py", "import os\ndef test_a(): assert os.path.exists('.pytest_cache/v/mark')"
    )
    project.shell("git init")
    fleet.start().add_worker("w", "--slots", 1)
    assert project.muster("run", "--", *PYTEST, "--ff").outcomes == {"test_a": "passed"}
    assert project.muster("run", "--", *PYTEST).outcomes == {"test_a": "failed"}


def test_progress_pauses_while_a_runner_holds_the_terminal(project):
    project.write(
        "hold.py",
        """
        import fcntl, os, time
        terminal = os.open(os.environ["MUSTER_TERMINAL"], os.O_RDWR | os.O_NOCTTY)
        fcntl.flock(terminal, fcntl.LOCK_EX)
        os.write(terminal, b"<held")
        time.sleep(0.5)  # Several frames.
        os.write(terminal, b">")
        """,
    )
    run = AtTerminal(project, "run", "--runner", "command", "--", sys.executable, "hold.py")
    run.read_until(b"run r-1 \x1b[")
    assert run.process.wait() == 0 and b"<held>" in run.shown
    run.close()


def test_without_a_terminal_runners_are_offered_none(project):
    project.env.update(MUSTER_TERMINAL="/dev/null")
    assert project.run_commands('test -z "$MUSTER_TERMINAL"').code == 0


def test_repeat_gives_each_tests_failure_rate(project):
    second_fails = "echo >> count; test $(wc -l < count) != 2"
    run = project.run_commands(second_fails, "true", keys="retries = 2", options=["--repeat", 4])
    rates = {name: (test["outcome"], test["failure_rate"]) for name, test in run.tests.items()}
    assert (run.code, rates) == (1, {second_fails: ("failed", 0.25), "true": ("passed", 0)})
    assert re.search(r"25% +1 of 4 +a/cpu +echo.*\n +0% +0 of 4 +a/cpu +true", run.out)
    assert "1 of 4" in project.muster("show", "r-1").out


def test_rerun_last_repeats_the_failures_of_this_folders_newest_run(project):
    none = project.muster("rerun", "last")
    assert none.code == 2 and "no recent run" in none.err
    project.run_commands("false")
    project.run_commands("test -e mended", "true")
    project.muster("run", "--runner", "command", "--", "false", cwd=project.scratch)
    project.write("mended", "")
    again = project.muster("rerun", "last")
    assert (again.report["rerun_of"], again.outcomes) == ("r-2", {"test -e mended": "passed"})
    assert project.muster("show", "last").report["run"] == "r-4"


MATRIX = 'matrix = { v = ["1", "2"], w = ["x", "y"] }\nexclude = [{ v = "1", w = "y" }]'


def test_matrix_chooses_legs(project):
    run = project.run_commands("true", keys=MATRIX, options=["--matrix", "w=y"])
    assert (run.code, list(run.legs)) == (0, ["a/cpu/v=2/w=y"])
    for choice, says in ("v=3", "its values are 1, 2"), ("V=1", 'mean "v"'), ("v", "AXIS=VALUE"):
        refused = project.muster("run", "--matrix", choice)
        assert refused.code == 2 and says in refused.err


def test_narrowing_needs_one_pytest_suite(project):
    project.write("test_a.py", "def test_a(): pass")
    assert "need a pytest suite" in project.run_commands("true", options=["test_a.py"]).err
    suites = "[suite.a]\ncommands = ['true']\n[suite.b]\nrun = ['pytest']\n"
    project.write("muster.toml", suites)
    assert list(project.muster("plan", "test_a.py::test_a", "--", "-x").legs) == ["b/cpu"]
    assert "names no file" in project.muster("run", "test_b.py").err
    project.write("muster.toml", suites + "[suite.c]\nrun = ['pytest']")
    assert "--suite b" in project.muster("run", "-k", "a").err


def paste_rerun_command(project, run):
    (command,) = re.findall(r"^  rerun: (.*)$", run.out, re.MULTILINE)
    project.env["PATH"] = f"{MUSTER.parent}:{project.env['PATH']}"
    return project.shell(command)


def test_a_rerun_command_has_the_simulation_and_the_matrix_values(project):
    run = project.run_commands(
        'test "$MUSTER_HARDWARE$MUSTER_MATRIX_V$MUSTER_MATRIX_W" != h1002y',
        "true",
        keys=f'on = ["cpu", "h100"]\n{MATRIX}',
        options=["--simulate", "h100"],
    )
    for printed in run, project.muster("show", "r-1"):
        again = paste_rerun_command(project, printed)
        assert again.returncode == 1 and again.stdout.count(": 1 test on") == 1, again


def test_a_rerun_command_has_the_coordinator(project, fleet):
    project.write("test_a.py", "import os\ndef test_a(): assert 'MUSTER_ROOT' not in os.environ")
    fleet.start().add_worker("w", "--slots", 1)
    del project.env["MUSTER_COORDINATOR"]
    run = project.muster("run", "--coordinator", fleet.address, "--", *PYTEST)
    again = paste_rerun_command(project, run)
    assert again.returncode == 1 and " on w)" in again.stdout, again


def test_env_may_set_variables_for_pytest_even_its_path(project):
    project.write("src/lib.py", "")
    project.write("test_a.py", "import lib, os\ndef test_a(): assert os.environ['X'] == 'a=b'")
    run = project.muster("run", "--", "env", "X=a=b", "PYTHONPATH=src", *PYTEST)
    assert (run.outcomes, run.leg["name"]) == ({"test_a": "passed"}, "pytest/cpu")


def test_init_writes_a_configuration_that_runs_and_never_replaces_one(project):
    assert "no sign of pytest" in project.muster("init").err
    project.write("tests/test_a.py", "def test_a(): pass")
    project.env["PATH"] = os.path.dirname(sys.executable)
    assert project.muster("init").code == 0
    assert project.muster("run").outcomes == {"test_a": "passed"}
    project.write("muster.toml", "# mine")
    assert (project.muster("init").code, project.read("muster.toml")) == (2, "# mine")


def test_help_is_the_same_as_the_option_and_its_examples_use_real_options(project):
    for command in [], ["run"], ["show"], ["history"]:
        shown = project.muster("help", *command)
        assert (shown.code, shown.out) == (0, project.spawn(*command, "--help").communicate()[0])
        examples = re.findall(r"^  muster (.*?)  ", shown.out.partition("Examples:")[2], re.M)
        assert examples
        for name, *words in (shlex.split(example.partition(" -- ")[0]) for example in examples):
            known = project.muster("help", name).out
            assert all(word in known for word in words if word.startswith("-"))
    assert 'did you mean "run"' in project.muster("help", "rnu").err


COMPLETE = {
    "bash": "COMP_WORDS=(muster {0}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _muster muster;"
    ' echo "${{COMPREPLY[@]}}"',
    "zsh": "compadd() {{ echo ${{(P)2}} }}; _files() {{ }}; words=(muster {0}); CURRENT=$#words;"
    " _muster",
}


@pytest.mark.parametrize("shell", COMPLETE)
def test_completions_offer_commands_options_and_suites(project, shell):
    project.write("muster.toml", "[suite.unit]\nrun = ['pytest']")
    project.env["PATH"] = f"{MUSTER.parent}:{project.env['PATH']}"
    load = f"compdef() {{ :; }}; source <(muster completions {shell}); "
    for typed, offered in [
        ("rer", ["rerun"]),
        ("run --rep", ["--repeat"]),
        ("run --suite ''", ["unit"]),
        ("run -- pytest --rep", []),
    ]:
        ended = project.shell(shlex.join([shell, "-c", load + COMPLETE[shell].format(typed)]))
        assert (ended.stdout.split(), ended.stderr) == (offered, "")
