"""pytest's ways of showing and debugging a test, through muster."""

import re
import signal

import pytest

from .project import PYTEST, wait_for
from .terminal import AtTerminal

VARIED = """
import pytest, time, warnings
def test_warns(): warnings.warn("mind the gap")
def test_slow(): time.sleep(0.2)
@pytest.mark.skip(reason="not today")
def test_skipped(): pass
@pytest.mark.xfail(reason="hoped to fail")
def test_lucky(): pass
"""


@pytest.mark.parametrize("slots", [1, 2])
def test_pytests_closing_sections_are_shown_once(project, any_pytest, slots):
    project.write("test_a.py", VARIED)
    run = project.muster("run", "-j", slots, "--", *any_pytest, "-v", "-rs", "--durations=1")
    assert run.code == 0, run
    for text in ["UserWarning: mind the gap", "slowest 1 durations", "SKIPPED [1]"]:
        assert run.out.count(text) == 1, run
    assert re.search(r"s call +test_a.py::test_slow", run.out)
    assert re.search(r"PASSED.*test_warns", run.out) and re.search(r"XPASSED.*test_lucky", run.out)
    assert "\x1b" not in run.out


def test_output_is_live_and_marked_by_slot(project):
    waits = "import os, time\ndef test_{0}():\n    print('hello from {0}')\n"
    waits += "    while not os.path.exists('go'): time.sleep(0.01)"
    for name in "ab":
        project.write(f"test_{name}.py", waits.format(name))
    log = project.scratch / "log"
    with log.open("w") as file:
        process = project.spawn("run", "-j", 2, "--", *PYTEST, "-s", stdout=file)
    wait_for(lambda: log.read_text().count("hello from") == 2)
    project.write("go", "")
    assert process.wait() == 0
    marks = re.findall(r"^(.+)hello from", log.read_text(), re.MULTILINE)
    assert len(set(marks)) == 2, marks


@pytest.mark.parametrize(
    ("body", "options", "code"),
    [("assert not word", ["--pdb"], 1), ("breakpoint(); pass", [], 0)],
    ids=["pdb", "breakpoint"],
)
def test_a_debugger_has_the_terminal_and_no_time_limit(project, any_pytest, body, options, code):
    project.write("test_a.py", f"def test_a():\n    word = 'ab'\n    {body}\ndef test_b(): pass")
    run = AtTerminal(project, "run", "-j", 2, "--timeout", "3s", "--", *any_pytest, *options)
    run.read_until(b"(Pdb)")
    run.type(b"p __import__('time').sleep(3.5) or word * 3\n")
    run.read_until(b"'ababab'")
    run.type(b"c\n")
    run.read_until(b"passed")
    assert run.process.wait() == code and b"timed out" not in run.shown
    run.close()


@pytest.mark.parametrize(("body", "word"), [("assert 1 == 2", b"FAILED"), ("breakpoint()", b"not")])
def test_quitting_the_debugger_stops_the_leg_and_is_no_crash(project, any_pytest, body, word):
    project.write("test_a.py", f"def test_a():\n    {body}\n    pass\ndef test_b(): pass")
    run = AtTerminal(project, "run", "--", *any_pytest, "--pdb")
    run.read_until(b"(Pdb)")
    run.type(b"q\n")
    run.read_until(b"run r-1 \x1b[")
    assert run.process.wait() == 1 and b"the debugger was quit" in run.shown
    assert word in run.shown and b"CRASHED" not in run.shown and b"exited" not in run.shown
    run.close()


def test_a_debugger_without_a_terminal_is_refused_aloud(project):
    project.write("test_a.py", "def test_a(): breakpoint()")
    run = project.muster("run", "--", *PYTEST, "--pdb")
    assert "needs a terminal" in run.attempt("test_a")["message"], run
    assert any("--pdb is ignored" in warning for warning in run.leg["warnings"])


@pytest.mark.parametrize("slots", [1, 2])
def test_an_interruption_names_the_running_test_with_its_output_and_stack(project, slots):
    project.write(
        "test_a.py",
        """
        import time
        def stuck_here():
            open("begun", "w").write("yes")
            time.sleep(100)
        def test_stuck():
            print("so far so good")
            stuck_here()
        """,
    )
    running = project.start("run", "-j", slots, "--", *PYTEST)
    wait_for(lambda: project.read("begun"))
    running.process.send_signal(signal.SIGINT)
    run = running.wait()
    assert re.search(r"INTERRUPTED.*test_stuck", run.out), run
    assert "so far so good" in run.out and "stuck_here" in run.out
    assert (run.leg["status"], run.outcomes) == ("cancelled", {"test_stuck": "not_run"})


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("named", ["test_a.py::test_typo", "test_typo.py"])
def test_a_mistyped_test_is_one_message_and_exit_2(project, any_pytest, slots, named):
    project.write("test_a.py", "def test_a(): pass")
    run = project.muster("run", "-j", slots, "--", *any_pytest, named)
    assert (run.code, (run.out + run.err).count("not found")) == (2, 1), run


def test_pytest_exit_stops_the_leg_unless_its_code_is_0(project):
    text = "import pytest\ndef test_a(): pytest.exit('no database', {})\ndef test_b(): pass"
    project.write("test_a.py", text.format(3))
    run = project.muster("run", "-j", 1, "--", *PYTEST)
    assert (run.code, run.outcomes["test_b"]) == (1, "not_run") and "no database" in run.out, run
    project.write("test_a.py", text.format(0))
    run = project.muster("run", "-j", 1, "--", *PYTEST)
    assert (run.code, run.outcomes) == (1, {"test_a": "crashed", "test_b": "passed"}), run


def test_a_configured_suite_is_narrowed_in_its_own_environment(project, any_pytest):
    command = [*map(str, any_pytest), "tests", "-k", "not slow"]
    kinds = ["cast", "slow_cast", "sum"]
    project.write("muster.toml", f"[suite.a]\nrun = {command}\nenv.WORD = 'set'")
    for name in "ab":
        tests = (f"def test_{name}_{kind}(): assert os.environ['WORD']\n" for kind in kinds)
        project.write(f"tests/test_{name}.py", "import os\n" + "".join(tests))
    run = project.muster("run", "tests/test_b.py", "-k", "cast")
    assert (run.code, run.outcomes) == (0, {"test_b_cast": "passed"}), run
