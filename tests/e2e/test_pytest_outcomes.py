"""A test has the id and the outcome that pytest gives it."""

import re

from .project import PYTEST


def test_each_kind_of_report_becomes_one_outcome(project, any_pytest):
    project.write("test_gpu.py", "import pytest\npytest.importorskip('no_such_compiler')")
    project.write(
        "test_kinds.py",
        """
        import unittest, pytest

        @pytest.fixture
        def bad_setup(): raise OSError("no disk")
        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError("still open")

        def test_passes(record_property): record_property("size", 3)
        def test_fails(): print("a clue"); assert 1 == 2
        def test_setup(bad_setup): pass
        def test_teardown(bad_teardown): pass
        def test_skips(): pytest.skip("not today")
        @pytest.mark.xfail(reason="known")
        def test_xfails(): assert False
        @pytest.mark.xfail
        def test_xpasses(): pass
        @pytest.mark.xfail(strict=True)
        def test_xpasses_strictly(): pass
        def test_deselected(): pass
        class Old(unittest.TestCase):
            def test_style(self): self.assertEqual(1, 1)
        """,
    )
    run = project.muster("run", "--", *any_pytest, "-k", "not deselected")
    assert run.outcomes == {
        "test_gpu.py": "skipped",
        "test_passes": "passed",
        "test_fails": "failed",
        "test_setup": "failed",
        "test_teardown": "failed",
        "test_skips": "skipped",
        "test_xfails": "xfailed",
        "test_xpasses": "passed",
        "test_xpasses_strictly": "failed",
        "Old::test_style": "passed",
    }
    assert (run.code, run.errors) == (1, [])
    assert "a clue" in run.attempt("test_fails")["output"]
    assert run.attempt("test_skips")["message"] == "not today"
    assert "no_such_compiler" in run.tests["test_gpu.py"]["reason"]
    assert run.tests["test_passes"]["properties"] == {"size": "3"}


def test_numbers_under_names_that_say_so_become_metrics(project, any_pytest):
    project.write(
        "test_a.py",
        """
        def test_a(record_property):
            record_property("metric.gflops", 1.5)
            record_property("metric.sqnr_db", float("inf"))
            record_property("metric.unit", "dB")
        """,
    )
    test = project.muster("run", "--", *any_pytest).tests["test_a"]
    assert test["metrics"]["gflops"] == 1.5 and set(test["metrics"]) == {"gflops", "sqnr_db"}
    assert test["properties"] == {"metric.unit": "dB"}


def test_a_failed_subtest_fails_its_test(project, plugged_pytest):
    project.write(
        "test_a.py",
        """
        import unittest
        class Sizes(unittest.TestCase):
            def test_old(self):
                for size in range(3):
                    with self.subTest(size=size): self.assertNotEqual(size, 1)
        def test_new(subtests):
            with subtests.test(): assert False
            with subtests.test(): pass
        def test_sound(subtests):
            with subtests.test(): pass
        """,
    )
    assert project.muster("run", "--", *plugged_pytest).outcomes == {
        "Sizes::test_old": "failed",
        "test_new": "failed",
        "test_sound": "passed",
    }


def test_the_rerun_command_runs_just_that_test_whatever_its_id(project, any_pytest):
    project.write("pytest.ini", "[pytest]")
    project.write(
        "tests/test_a.py",
        r"""
        import pytest
        @pytest.mark.parametrize("x", ["a b", "it's", "$(touch owned)", "[", "\u00e9\n", "x"*5000])
        def test_odd(x): assert False
        """,
    )
    run = project.muster("run", "--", *any_pytest, "-q", "tests")
    commands = re.findall(r"^  rerun: (.*)$", run.out, re.MULTILINE)
    assert len(commands) == len(run.tests) == 6
    for command in commands:
        assert re.search(r"^1 failed in", project.shell(command).stdout, re.MULTILINE), command
    assert not (project.path / "owned").exists()


def test_parameters_from_a_set_mean_the_same_in_every_runner(project):
    project.write(
        "test_a.py",
        """
        import time, pytest
        @pytest.mark.parametrize("word", [(w,) for w in {f"w{n}" for n in range(12)}])
        def test_word(word):
            time.sleep(0.05)
            with open("seen", "a") as file: print(word[0], file=file)
        """,
    )
    assert project.muster("run", "-j", 3, "--", *PYTEST).code == 0
    assert sorted(project.read("seen").split()) == sorted(f"w{n}" for n in range(12))


def test_an_id_that_differs_between_runners_is_an_error_that_says_so(project):
    project.write(
        "test_a.py",
        """
        import os, pytest
        def test_ends_the_runner(): os._exit(1)
        @pytest.mark.parametrize("pid", [os.getpid()])
        def test_pid(pid): pass
        """,
    )
    run = project.muster("run", "-j", 1, "--", *PYTEST)
    assert sorted(run.outcomes.values()) == ["crashed", "not_run"]
    assert "Ids must be the same in every process" in run.leg["errors"][0]["message"]


def test_fixtures_are_set_up_and_torn_down_once_for_their_scope(project, any_pytest):
    project.write(
        "conftest.py",
        """
        import pytest
        def log(text):
            with open("log", "a") as file: print(text, file=file)
        @pytest.fixture(scope="session", autouse=True)
        def session():
            log("+session"); yield; log("-session")
        @pytest.fixture(scope="module", autouse=True)
        def module(request):
            log("+" + request.module.__name__); yield; log("-" + request.module.__name__)
        def pytest_sessionfinish(): log("finish")
        """,
    )
    for name in "ab":
        project.write(
            f"test_{name}.py", "".join(f"def test_{name}{n}(): pass\n" for n in range(99))
        )
    assert project.muster("run", "-j", 1, "--", *any_pytest).code == 0
    assert " ".join(project.read("log").split()) == (
        "+session +test_a -test_a +test_b -test_b -session finish"
    )


def test_a_leg_that_ran_nothing_is_incomplete_unless_that_is_allowed(project):
    assert project.muster("run", "--", *PYTEST).code == 3
    project.write("test_a.py", "import pytest\ndef test_a(): pytest.skip('no GPU here')")
    run = project.muster("run", "--", *PYTEST)
    assert (run.code, run.report["status"]) == (3, "incomplete")
    assert "no GPU here" in run.out
    assert run.junit.get("errors") == "1"
    assert project.muster("run", "--allow-empty", "--", *PYTEST).code == 0


def test_a_retry_has_a_fresh_process_and_a_pass_after_it_is_flaky(project):
    project.write(
        "test_a.py",
        """
        import os
        def test_first(): pass
        def test_flaky():
            if not os.path.exists("tried"):
                open("tried", "w").close()
                assert False
        def test_broken(): assert False
        """,
    )
    run = project.muster("run", "--retries", 2, "--", *PYTEST)
    flaky, broken = run.tests["test_flaky"], run.tests["test_broken"]
    assert (flaky["outcome"], flaky["verdict"]) == ("passed", "flaky")
    assert flaky["attempts"][1]["tests_before"] == 0
    assert (broken["verdict"], len(broken["attempts"])) == ("new", 3)
    assert len(run.junit.findall(".//flakyFailure")) == 1
    assert len(run.junit.findall(".//rerunFailure")) == 2
