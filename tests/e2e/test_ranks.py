"""Tests with several ranks, which wait for each other through files and need no torch."""

import json
import signal
from xml.etree import ElementTree

import pytest

from .project import PYTEST, is_running, wait_for

# `meet` stands for a collective that never times out.
GROUP = """
    import glob, os, time
    RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    def meet(name):
        prefix = f"met-{os.environ['MASTER_PORT']}-{name}-"
        open(f"{prefix}{RANK}", "w").close()
        while len(glob.glob(prefix + "*")) < SIZE: time.sleep(0.01)
    def note(name, *words): print(*words, file=open(name, "a"), flush=True)
"""


def configure(project, tests, *arguments, ranks=3, keys="", command=PYTEST):
    project.write("group.py", GROUP)
    project.write("test_a.py", tests)
    run = json.dumps([*map(str, command), *arguments])
    project.write("muster.toml", f"[suite.a]\nrun = {run}\nranks = {ranks}\n{keys}")


def test_ranks_run_each_test_together_and_each_slot_has_its_own_port(project):
    conftest = """
        import pytest, socket
        from group import *
        @pytest.fixture(scope="session", autouse=True)
        def store():
            with socket.socket() as server:
                if RANK == 0:
                    server.bind((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
                note("sessions", os.environ["MASTER_PORT"], RANK)
                while len(open("sessions").readlines()) < 4: time.sleep(0.01)
                yield
                meet("end")
    """
    tests = """
        import pytest
        from group import *
        @pytest.mark.parametrize("n", range(6))
        def test_a(n, record_property):
            record_property("by", RANK)
            meet(f"{__name__}{n}")
            note("ran", n, RANK)
    """
    configure(project, tests, "--junitxml=own.xml", ranks=2)
    project.write("test_b.py", tests.replace("test_a", "test_b"))
    project.write("conftest.py", conftest)
    run = project.muster("run", "-j", 2)
    assert run.code == 0 and set(run.outcomes.values()) == {"passed"}, run
    ran = project.read("ran").splitlines()
    assert sorted(ran) == sorted(2 * [f"{n} {rank}" for n in range(6) for rank in range(2)])
    assert len({line.split()[0] for line in project.read("sessions").splitlines()}) == 2
    cases = ElementTree.parse(project.path / "own.xml").findall(".//testcase")
    assert [case.find(".//property").get("value") for case in cases] == ["0"] * 12


def test_the_rank_that_goes_wrong_is_named_and_a_new_group_goes_on(project, any_pytest):
    tests = """
        import ctypes, pytest
        from group import *
        @pytest.fixture
        def collective_teardown(request):
            yield
            note("torn", RANK)
            meet(request.node.name + "-teardown")
        @pytest.fixture
        def bad_teardown():
            yield
            assert RANK != 2, "untidy"
        def test_fail(collective_teardown):
            note("pids", os.getpid())
            print("words of", RANK)
            meet("before")
            assert RANK != 1
            meet("fail")
        def test_crash():
            print("words of", RANK)
            if RANK == 2: ctypes.string_at(0)
            meet("crash")
        def test_exit():
            if RANK == 0: os._exit(0)
        def test_teardown(bad_teardown): pass
        def test_pass(): meet("pass")
    """
    configure(project, tests, "--junitxml=own.xml", command=any_pytest)
    run = project.muster("run", "-j", 1)
    assert {name: (run.outcomes[name], run.attempt(name).get("rank")) for name in run.tests} == {
        "test_fail": ("failed", 1),
        "test_crash": ("crashed", 2),
        "test_exit": ("crashed", 0),
        "test_teardown": ("failed", 2),
        "test_pass": ("passed", None),
    }, run
    assert run.code == 1 and not run.errors
    for name, rank in ("test_fail", 1), ("test_crash", 2):
        output = run.attempt(name)["output"]
        assert f"words of {rank}" in output and output.count("words of") == 1
    assert run.attempt("test_fail")["message"] == "rank 1: assert 1 != 1"
    assert run.attempt("test_crash")["message"].startswith("rank 2: its process was killed by SIGS")
    assert project.read("torn") == "1\n"
    assert not any(map(is_running, project.read("pids").split()))
    assert ", rank 1)" in run.out and "words of 1" in run.out
    for report in run.junit, ElementTree.parse(project.path / "own.xml"):
        assert len(report.findall(".//testcase")) == 5
        messages = [failure.get("message") for failure in report.findall(".//failure")]
        assert messages[0] == "rank 1: assert 1 != 1" and "rank 2: " in messages[1]


def test_a_unittest_failure_is_heard_before_its_tear_down(project):
    tests = """
        import unittest
        from group import *
        class Case(unittest.TestCase):
            def tearDown(self): meet("down")
            def test_a(self):
                print("words of", RANK)
                self.assertEqual(RANK, 0)
                meet("a")
    """
    configure(project, tests, ranks=2)
    run = project.muster("run", "-j", 1)
    attempt = run.attempt("Case::test_a")
    assert attempt["message"] == "rank 1: AssertionError: 1 != 0", run
    assert "self.assertEqual(RANK, 0)" in attempt["traceback"] and "words of 1" in attempt["output"]


def test_a_hang_names_the_rank_that_stands_out(project):
    tests = """
        import pytest
        from group import *
        def test_alone():
            print("words of", RANK)
            if RANK == 1: time.sleep(600)
            meet("alone")
        def test_left():
            if RANK == 2: pytest.skip("not here")
            meet("left")
        def test_all(): time.sleep(600)
    """
    configure(project, tests, keys="timeout = '4s'")
    run = project.muster("run", "-j", 1)
    assert set(run.outcomes.values()) == {"timed_out"}, run
    alone = run.attempt("test_alone")
    assert alone["rank"] == 1 and alone["output"].startswith("=== rank 1 ")
    assert alone["output"].index("words of 1") < alone["output"].index("=== rank 0 ")
    assert "=== rank 2 had got through" in run.attempt("test_left")["output"]
    assert "rank" not in run.attempt("test_all")
    assert run.attempt("test_all")["output"].count("in test_all") == 3


@pytest.mark.parametrize("looks_ahead", [False, True])
def test_a_test_that_some_ranks_skip_has_not_passed(project, looks_ahead):
    tests = """
        import pytest
        from group import *
        def test_first(): meet("first")
        @pytest.mark.skipif(RANK == 1, reason="not here")
        def test_some(): pass
        def test_all(): pytest.skip("nowhere")
        @pytest.mark.xfail(RANK == 0, reason="known")
        def test_expected(): assert RANK != 0
        def test_last(): meet("last"); note("ran", RANK)
    """
    configure(project, tests, "--junitxml=own.xml", ranks=2)
    if looks_ahead:
        hook = """
            def pytest_runtest_protocol(item, nextitem):
                if nextitem is None: print("the last")
        """
        project.write("conftest.py", hook)
    run = project.muster("run", "-j", 1)
    outcomes = ["passed", "skipped", "skipped", "xfailed", "passed"]
    assert run.code == 0 and list(run.outcomes.values()) == outcomes, run
    assert run.attempt("test_some")["message"] == "rank 1: not here"
    assert run.attempt("test_all")["message"] == "nowhere"
    assert sorted(project.read("ran").split()) == ["0", "1"]
    assert len(ElementTree.parse(project.path / "own.xml").findall(".//skipped")) == 3


def test_ranks_may_collect_in_other_orders_but_not_other_tests(project):
    tests = """
        import pytest
        from group import *
        @pytest.mark.parametrize("n", ["a", "b", f"own{RANK}"][::-1 if RANK else 1])
        def test_a(n): meet(n)
    """
    configure(project, tests, ranks=2)
    run = project.muster("run", "-j", 1)
    assert run.code == 1 and run.outcomes == {"test_a[a]": "passed", "test_a[b]": "passed"}, run
    (error,) = run.leg["errors"]
    assert "the ranks collected different tests" in error["message"]
    assert "test_a[own1]: only on rank 1" in error["output"]


@pytest.mark.parametrize(
    ("conftest", "message"),
    [
        ("if RANK == 1: atexit.register(os._exit, 3)", "rank 1: the runner exited with code 3 af"),
        ("if SIZE > 1: atexit.register(os._exit, 3)", "the runner exited with code 3 after"),
        ("if RANK == 1: atexit.register(time.sleep, 600)", "rank 1: the runner was stopped after"),
        ("if RANK == 1: os._exit(3)", "rank 1: the runner exited with code 3 before it was ready"),
        (
            "@pytest.fixture(scope='session', autouse=True)\ndef f(): yield; assert RANK != 1",
            "rank 1: the teardown of the session fixture f failed",
        ),
    ],
)
def test_a_rank_that_fails_outside_a_test_fails_the_leg(project, conftest, message):
    tests = "def test_a(): pass\ndef test_b(): pass"
    configure(project, tests, "--junitxml=own.xml", ranks=2, keys="exit_timeout = '8s'")
    project.write("conftest.py", f"import atexit, pytest\nfrom group import *\n{conftest}")
    run = project.muster("run", "-j", 1, "--test", "test_a.py::test_a")
    (error,) = run.leg["errors"]
    assert run.code == 1 and error["message"].startswith(message), run
    assert not run.tests or "<error" in project.read("own.xml")


def test_a_rank_that_leaves_a_shared_teardown_costs_the_next_test_nothing(project):
    tests = """
        import pytest
        from group import *
        @pytest.fixture(scope="class")
        def shared():
            yield
            assert RANK != 1, "untidy"
            meet("teardown")
        class TestA:
            def test_a(self, shared): pass
        def test_b(): meet("b")
    """
    configure(project, tests, ranks=2)
    run = project.muster("run", "-j", 1)
    assert run.code == 1 and set(run.outcomes.values()) == {"passed"}, run
    assert run.leg["errors"][0]["message"].startswith("rank 1: the teardown of the class fixture")


def test_a_session_that_stops_on_one_rank_holds_up_no_other(project):
    tests = """
        from group import *
        def test_a(request):
            if RANK == 1: request.session.shouldstop = "enough"
        def test_b(): meet("b")
    """
    configure(project, tests, ranks=2)
    run = project.muster("run", "-j", 1)
    assert run.code == 1 and run.outcomes == {"test_a": "passed", "test_b": "not_run"}, run
    assert run.leg["errors"][0]["message"] == "rank 1: a plugin set session.shouldstop: enough"


def test_a_plugin_cannot_rerun_one_rank_alone(project, plugged_pytest):
    tests = """
        from group import *
        def test_a():
            note("tries", RANK)
            assert RANK != 1
            meet("a")
    """
    configure(project, tests, "--reruns=2", ranks=2, command=plugged_pytest)
    run = project.muster("run", "-j", 1)
    assert run.outcomes == {"test_a": "failed"} and project.read("tries").count("1") == 1, run
    assert any("reruns are ignored" in warning for warning in run.leg["warnings"])


def test_a_file_that_no_rank_can_import_is_one_error(project):
    configure(project, "def test_a(): pass", ranks=2)
    project.write("test_b.py", "import absent")
    project.write("test_c.py", "import os\nif os.environ['RANK'] == '1': os.abort()")
    run = project.muster("run", "-j", 1)
    messages = [error["message"] for error in run.leg["errors"]]
    assert run.outcomes == {"test_a": "passed"} and len(messages) == 2, run
    assert messages[0].startswith("test_b.py: ") and messages[1].startswith("rank 1: test_c.py: ")


def test_ranks_share_their_seeds_and_their_coverage(project, conda_bin):
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    tests = """
        import library, random
        from group import *
        def test_a():
            note("drawn", random.random())
            library.share(RANK)
    """
    options = ["--cov=library", "--cov-fail-under=100"]
    configure(project, tests, *options, ranks=2, command=[conda_bin("plugins") / "pytest"])
    project.write("library.py", "def share(rank):\n  if rank:\n    return 1\n  return 0")
    run = project.muster("run", "-j", 1)
    assert run.code == 0 and "100%" in run.leg["summary"], run
    first, second = project.read("drawn").split()
    assert first == second and "--randomly-seed" in run.leg["seeds"]


def test_one_import_serves_all_ranks_of_every_group(project):
    tests = """
        from group import *
        def test_a(): assert RANK != 1
        def test_b(): meet("b")
    """
    configure(project, tests, keys="preload = ['heavy']")
    project.write("heavy.py", "print('once', file=open('imports', 'a'), flush=True)")
    project.env["PYTHONPATH"] = str(project.path)
    run = project.muster("run", "-j", 1)
    assert run.outcomes == {"test_a": "failed", "test_b": "passed"} and not run.errors, run
    assert run.attempt("test_a")["rank"] == 1 and project.read("imports") == "once\n"


def test_a_failure_on_another_rank_than_on_main_is_the_same_failure(project):
    tests = """
        from group import *
        def test_a():
            if RANK == int(os.environ["BAD"]): raise ValueError("wrong")
        def test_flaky():
            if RANK == 1 and not os.path.exists("seen"): note("seen"); assert False
    """
    configure(project, tests, ranks=2, keys="retries = 1")
    main = project.muster("run", "--event", "push", "--ref", "refs/heads/main", env={"BAD": "0"})
    assert main.tests["test_flaky"]["verdict"] == "flaky", main
    change = project.muster("run", "--event", "pull_request", env={"BAD": "1"})
    assert change.code == 0 and change.tests["test_a"]["verdict"] == "broken_on_main", change


def test_a_rule_excuses_a_rank_on_a_fleet(project, fleet):
    tests = """
        from group import *
        def test_a(): assert RANK != 1
        def test_b(): meet("b")
    """
    rule = "[[rule]]\ntests = ['*test_a']\naction = 'quarantine'\nreason = 'known'"
    configure(project, tests, "--junitxml=own.xml", ranks=2, keys=rule)
    fleet.start().add_worker("one", "--slots", 2)
    run = project.muster("run")
    assert run.code == 0 and run.outcomes == {"test_a": "failed", "test_b": "passed"}, run
    assert run.tests["test_a"]["verdict"] == "known" and run.attempt("test_a")["rank"] == 1
    assert len(ElementTree.parse(project.path / "own.xml").findall(".//testcase")) == 2


def test_a_need_gets_a_gpu_for_each_rank(project):
    tests = """
        import os
        def say(name):
            gpus = len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
            print(name, os.environ.get("RANK"), gpus, file=open("ran", "a"))
        def test_one(): say("one")
        def test_many(): say("many")
    """
    project.write("test_a.py", tests)
    suite = f"[suite.a]\nrun = {json.dumps(PYTEST)}\non = ['h100']\n"
    project.write("muster.toml", suite + "[suite.a.needs.many]\ntests = ['*many']\nranks = 2")
    run = project.muster("run", "--simulate", "h100:2")
    assert run.code == 0, run
    assert sorted(project.read("ran").splitlines()) == ["many 0 2", "many 1 2", "one None 1"]
    assert "no worker has 2 GPUs" in project.muster("plan", "--simulate", "h100:1").out


def test_live_output_names_its_rank_and_an_interrupt_ends_all_ranks(project):
    tests = """
        from group import *
        def test_a():
            print("words of", RANK)
            note("pids", os.getpid())
            time.sleep(600)
    """
    configure(project, tests, "-s", ranks=2)
    running = project.start("run", "-j", 1)
    wait_for(lambda: len(project.read("pids").split()) == 2)
    running.process.send_signal(signal.SIGINT)
    run = running.wait()
    assert "INTERRUPTED" in run.out and not any(map(is_running, project.read("pids").split()))
    for rank in range(2):
        assert any(
            f"[rank {rank}] " in line and f"words of {rank}" in line for line in run.out.split("\n")
        ), run


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("run = ['pytest']\nranks = 65", "64"),
        ("commands = ['true']\nranks = 2", "ranks is only for pytest"),
        ("run = ['pytest']\nranks = 2\nslots_per_gpu = 2", "each rank gets a GPU"),
        ("run = ['torchrun', '--nproc=4', '-m', 'pytest']\nranks = 2", "ranks is 2, and torchrun"),
    ],
)
def test_ranks_that_cannot_be_had_are_refused(project, keys, complaint):
    project.write("muster.toml", f"[suite.a]\n{keys}")
    run = project.muster("plan")
    assert run.code == 2 and complaint in run.err, run
