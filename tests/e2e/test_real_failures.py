"""Verdicts on failures that are noisy, that are no test's, or that another test causes."""

import json

import pytest

from .project import PYTEST
from .test_verdicts import answer, change, push


def run(project, *options):
    return project.muster("run", "-j", 1, *options, "--", *PYTEST)


def write_test(project, body):
    project.write("test_a.py", f"import random\ndef test_a():\n    {body}\ndef test_b(): pass")


def test_only_what_varies_from_run_to_run_is_noise(project):
    noisy = "raise ValueError(f'off by {{random.random()}} in {} values')"
    write_test(project, noisy.format(64))
    assert run(project, *push("aaa")).code == 1
    inherited = run(project, *change("aaa"))
    assert (inherited.code, inherited.tests["test_a"]["verdict"]) == (0, "broken_on_main")
    assert inherited.attempt("test_a")["check"] == "variation"
    write_test(project, noisy.format(32))
    worse = run(project, *change("aaa"))
    assert (worse.code, worse.tests["test_a"]["verdict"]) == (1, "new")
    assert "64 values" in worse.tests["test_a"]["evidence"]["text"]


def test_a_stable_number_is_no_noise_and_the_difference_is_shown(project):
    write_test(project, "assert 1 == int('2')")
    run(project, *push("aaa"))
    write_test(project, "assert 1 == int('3')")
    ended = run(project, *change("aaa"))
    assert ended.code == 1 and "main has `" in ended.out and "1 == 2" in ended.out, ended


@pytest.mark.parametrize(("options", "code"), [([], 0), (["--randomly-seed={}"], 1)])
def test_a_seed_that_a_plugin_drew_is_drawn_again(project, conda_bin, options, code):
    write_test(project, "raise ValueError(random.random())")
    for seed, event in enumerate([push("aaa"), change("aaa")]):
        command = [
            conda_bin("plugins") / "pytest",
            "-prandomly",
            *(o.format(seed) for o in options),
        ]
        ended = project.muster("run", *event, "--", *command)
    assert ended.code == code, ended


def test_an_import_error_of_mains_is_excused_and_its_tests_are_not_run(project):
    write_test(project, "pass")
    project.write("test_b.py", "def test_hidden(): pass")
    assert run(project, *push("aaa")).code == 0
    project.write("test_b.py", "import nightly\ndef test_hidden(): pass")
    assert run(project, *push("bbb")).code == 1

    inherited = run(project, *change("bbb"))
    (error,) = inherited.leg["errors"]
    assert (inherited.code, error["verdict"]) == (0, "broken_on_main"), inherited
    assert inherited.outcomes["test_hidden"] == "not_run"
    assert inherited.junit.get("errors") == "0"

    project.write("test_b.py", "import other\ndef test_hidden(): pass")
    worse = run(project, *change("bbb"))
    assert (worse.code, worse.leg["errors"][0]["verdict"]) == (1, "new")
    assert "nightly" in worse.leg["errors"][0]["evidence"]["text"]


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("broken", ["conftest.py", "test_a.py"])
def test_an_excused_error_that_leaves_no_test_is_not_green(project, broken, slots):
    write_test(project, "pass")
    project.write(broken, "import nightly")
    command = ["-j", slots, "--allow-empty", "--", *PYTEST]
    assert project.muster("run", *push("aaa"), *command).code == 1
    ended = project.muster("run", *change("aaa"), *command)
    assert (ended.code, ended.leg["errors"][0]["verdict"]) == (3, "broken_on_main"), ended


TEARDOWN = """
import pytest
@pytest.fixture(scope="session", autouse=True)
def server():
    yield
    raise OSError("{}")
"""


def test_an_error_at_the_exit_has_a_verdict_and_may_have_a_rule(project):
    write_test(project, "pass")
    project.write("conftest.py", TEARDOWN.format("still busy"))
    run(project, *push("aaa"))
    assert run(project, *change("aaa")).code == 0
    project.write("conftest.py", TEARDOWN.format("gone"))
    assert run(project, *change("aaa")).code == 1
    rule = "[[rule]]\n{} = '*'\naction = 'quarantine'\nreason = 'known'\n"
    project.write("muster.toml", rule.format("tests"))
    assert run(project, *change("aaa")).code == 1
    project.write("muster.toml", rule.format("tests") + rule.format("errors"))
    assert run(project, *change("aaa")).leg["errors"][0]["verdict"] == "known"


def test_a_rule_that_names_a_file_covers_its_import_error(project):
    write_test(project, "pass")
    project.write("test_b.py", "import nightly")
    project.write("muster.toml", "[[rule]]\ntests = 'test_b.py::*'\naction = 'skip'\nreason = 'x'")
    ended = run(project)
    assert (ended.code, ended.leg["errors"][0]["verdict"]) == (0, "known"), ended
    assert "matches no test" not in ended.out


POLLUTED = """
import time
state = []
def test_polluter():
    time.sleep(0.05)
    state.append(1)
def test_victim(): assert not state
"""


def test_pollution_is_no_flake_and_is_compared_with_main(project):
    project.write("test_a.py", POLLUTED)
    ended = run(project, "--retries", 1, *push("aaa"))
    victim = ended.tests["test_victim"]
    assert (ended.code, victim["outcome"], victim["verdict"]) == (1, "failed", "new"), ended
    assert [one["outcome"] for one in victim["attempts"]] == ["failed", "passed", "failed"]
    assert "muster bisect r-1 test_a.py::test_victim" in victim["evidence"]["text"]
    assert len(ended.tests["test_polluter"]["attempts"]) == 1
    inherited = run(project, "--retries", 1, *change("aaa"))
    assert (inherited.code, inherited.tests["test_victim"]["verdict"]) == (0, "broken_on_main")


def test_a_test_that_another_file_breaks_fails_in_every_run(project):
    project.write("test_a.py", "import os\ndef test_polluter(): os.environ['X'] = '1'")
    project.write("test_b.py", "import os\ndef test_victim(): assert 'X' not in os.environ")
    for _ in range(2):
        assert run(project, "--retries", 1, *push("aaa")).outcomes["test_victim"] == "failed"
    assert project.muster("rerun", "last").outcomes["test_victim"] == "failed"
    assert run(project, "--retries", 1, *change("aaa")).code == 0
    assert "test_polluter" in project.muster("bisect", "last", "test_b.py::test_victim").out


FAILS_ONCE = """
import os, time
def test_before(): time.sleep(0.05)
def test_once():
    if os.path.exists("fail"):
        os.remove("fail")
        assert False
"""


def test_beyond_the_budget_only_a_record_of_flakes_excuses(project):
    project.write("test_a.py", FAILS_ONCE)

    def verdict(budget):
        project.write("fail", "")
        keys = f"retries = 1\nreplay_budget = '{budget}'"
        project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\n{keys}")
        return project.muster("run", "-j", 1).tests["test_once"]["verdict"]

    assert [verdict("1ms"), verdict("1m"), verdict("1ms")] == ["new", "flaky", "flaky"]


def test_a_commit_at_which_a_test_failed_is_never_its_last_good_one(project):
    project.write("test_a.py", FAILS_ONCE)
    run(project, *push("aaa"))
    project.write("fail", "")
    assert run(project, *push("bbb")).code == 1
    assert run(project, *push("bbb")).tests["test_once"]["verdict"] == "flaky"
    project.write("test_a.py", "def test_once(): assert 0")
    evidence = run(project, *push("ccc")).tests["test_once"]["evidence"]
    assert (evidence["last_good"], evidence["first_bad"]) == ("aaa", "bbb")


@pytest.mark.parametrize("event", [push("bbb"), change("aaa", "--commit", "bbb")])
def test_a_pass_after_a_failure_at_one_commit_is_never_clean(project, event):
    project.write("test_a.py", FAILS_ONCE)
    project.write("fail", "")
    assert run(project, *event).code == 1
    assert project.muster("rerun", "last").tests["test_once"]["verdict"] == "flaky"
    assert run(project, *event, "--fail-on-flaky").code == 1
    assert run(project, *change("bbb", "--commit", "ccc"), "--fail-on-flaky").code == 0
    project.write("fail", "")
    assert "it passed at the base" not in run(project, *change("bbb"), "--retries", 0).out


def test_a_commit_is_not_good_for_having_passed_before_it_failed(project):
    project.write("test_a.py", FAILS_ONCE)
    run(project, *push("aaa"))
    project.write("fail", "")
    run(project, *push("aaa"))
    (record,) = answer(project, "history", "*test_once")["tests"]
    assert (record.get("last_good", ""), record["first_bad"]) == ("", "aaa")


def test_a_rerun_of_another_checkout_says_nothing_of_main(project):
    write_test(project, "assert 0")
    git = "git -c user.name=a -c user.email=a@example.com"
    made = project.shell(f"git init -q; git add .; {git} commit -qm a; git rev-parse HEAD")
    commit = made.stdout.strip()
    run(project, *push(commit))
    write_test(project, "pass")
    again = project.muster("rerun", "last")
    assert "no longer at that run's commit" in again.out and "verdict" not in again.tests["test_a"]
    write_test(project, "assert 0")
    assert run(project, *change(commit)).tests["test_a"]["verdict"] == "broken_on_main"


def test_tests_that_main_has_lost_too_are_not_missing(project):
    write_test(project, "pass")
    project.write("test_b.py", "def test_hidden(): pass")
    run(project, *push("aaa"))
    project.write("test_b.py", "import nightly")
    run(project, *push("bbb"))
    assert run(project, *change("bbb"), "--fail-on-missing").code == 0
    (project.path / "test_b.py").unlink()
    assert run(project, *change("bbb"), "--fail-on-missing").code == 1


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("test_a.py", "def test(): raise OSError('==== A ====\\nsmall')", "OSError: A small"),
        ("test_a.py", "def test(): raise OSError('diverged =======')", "OSError: diverged"),
        ("test_a.py", "raise ImportError('\\n======\\nno GPU\\n======')", "ImportError: no GPU"),
        ("test_a.py", "def f(:", "test_a.py: SyntaxError: invalid syntax"),
        ("conftest.py", "import nightly", "No module named 'nightly'"),
    ],
)
def test_a_title_is_the_cause(project, name, text, title):
    project.write(name, text)
    lines = run(project).out.splitlines()
    assert next(line for line in lines if "FAIL" in line or "ERROR" in line).endswith(title), lines


def test_no_rule_is_offered_for_a_changes_own_regression(project):
    write_test(project, "pass")
    run(project, *push("aaa"))
    write_test(project, "assert False")
    run(project, *change("aaa"))
    assert "[[rule]]" not in project.muster("rules", "suggest", "r-2").out
    run(project, *push("bbb"))
    assert len(answer(project, "rules", "suggest", "r-3")["rules"]) == 1


def test_a_desk_without_main_hears_nothing_of_it(project):
    write_test(project, "assert False")
    ended = run(project)
    assert "main" not in ended.out.replace(str(project.path), "") + json.dumps(ended.tests)


def test_two_exceptions_at_the_exit_are_two_errors(project):
    write_test(project, "pass")
    hook = "def pytest_unconfigure():\n    raise {}"
    project.write("conftest.py", hook.format("KeyError(1)"))
    assert run(project, *push("aaa")).code == 1
    assert run(project, *change("aaa")).code == 0
    project.write("conftest.py", hook.format("OSError('gone')"))
    assert run(project, *change("aaa")).code == 1
