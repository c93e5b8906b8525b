"""`muster run` with no coordinator."""

import json
import os
import pty
import signal
import sqlite3

import pytest
from paths import BIN_DIR

from .project import PYTEST, is_running, wait_for

FAKE_DRIVER = {"LD_LIBRARY_PATH": str(BIN_DIR.parent / "tests/fake_driver")}
RECORDS_ITS_SLOT = """
import os, time, pytest
@pytest.mark.parametrize("n", range(6))
def test_slot(n, record_property):
    time.sleep(0.2)
    for name in ("MUSTER_HARDWARE", "MUSTER_SLOT", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                 "OMP_NUM_THREADS", "OWN"):
        record_property(name, os.environ.get(name))
"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_no_process_behind(project, signal_number):
    project.write(
        "test_a.py",
        """
        import os, signal, subprocess, time
        def test_first(): pass
        def test_stubborn():
            for number in (signal.SIGINT, signal.SIGTERM): signal.signal(number, signal.SIG_IGN)
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            with open("pids", "w") as file: print(os.getpid(), child.pid, file=file)
            time.sleep(600)
        def test_never(): pass
        """,
    )
    running = project.start("run", "-j", 1, "--", *PYTEST)
    pids = wait_for(lambda: project.read("pids").split())
    running.process.send_signal(signal_number)
    run = running.wait()
    if signal_number == signal.SIGKILL:
        wait_for(lambda: not any(map(is_running, pids)))
        return
    assert not any(map(is_running, pids))
    assert (run.code, run.report["status"]) == (128 + signal_number, "cancelled")
    assert list(run.outcomes.values()) == ["passed", "not_run", "not_run"]
    assert list((project.scratch / "tmp").iterdir()) == []


def test_a_file_that_failed_last_time_runs_first(project):
    project.write("test_a.py", "def test_a(): pass")
    project.write("test_b.py", "def test_b(): pass\ndef test_c(): assert False")
    orders = []
    for _ in range(2):
        run = project.muster("run", "-j", 1, "--", *PYTEST)
        orders.append(sorted(run.tests, key=lambda name: run.attempt(name)["tests_before"]))
    assert orders == [["test_a", "test_b", "test_c"], ["test_b", "test_c", "test_a"]]


def test_no_test_waits_behind_a_long_one_while_a_slot_is_idle(project):
    project.write(
        "test_a.py",
        """
        import os, time, pytest
        @pytest.mark.parametrize("n", range(100))
        def test_quick(n): pass
        def test_waits_for_the_next():
            while not os.path.exists("done"): time.sleep(0.01)
        def test_next(): open("done", "w").close()
        """,
    )
    assert project.muster("run", "-j", 2, "--timeout", "30s", "--", *PYTEST).code == 0


def test_runs_share_a_state_directory_at_once_and_write_nothing_in_the_tree(project):
    project.write("test_a.py", "def test_a(): pass")
    command = ["run", "-j", 1, "--", *PYTEST, "-p", "no:cacheprovider"]
    started = [project.start(*command, env={"PYTHONDONTWRITEBYTECODE": "1"}) for _ in range(4)]
    runs = [one.wait() for one in started]
    assert [run.code for run in runs] == [0] * 4
    assert sorted(run.report["run"] for run in runs) == ["r-1", "r-2", "r-3", "r-4"]
    assert [path.name for path in project.path.iterdir()] == ["test_a.py"]


def test_a_newer_database_is_refused_untouched(project):
    database = project.scratch / "muster.db"
    sqlite3.connect(database).execute("PRAGMA user_version = 99").connection.close()
    before = database.read_bytes()
    run = project.muster("run", "--state-dir", project.scratch, "--", *PYTEST)
    assert run.code == 2 and "version 99" in run.err
    assert database.read_bytes() == before


def test_each_leg_sees_only_its_own_device(project):
    project.write("sub/test_a.py", RECORDS_ITS_SLOT)
    project.write(
        "sub/muster.toml",
        f"[suite.a]\nrun = {PYTEST}\non = ['cpu', 'H100', 'mi300']\nenv = {{ OWN = 'x y' }}",
    )
    run = project.muster(
        "run", "--config", "sub/muster.toml", "--simulate", "mi300", env=FAKE_DRIVER
    )
    assert run.code == 0, run

    def seen(leg, name):
        return {test["properties"][name] for test in run.legs[leg]["tests"]}

    assert seen("a/cpu", "CUDA_VISIBLE_DEVICES") == seen("a/cpu", "ROCR_VISIBLE_DEVICES") == {""}
    assert seen("a/h100", "CUDA_VISIBLE_DEVICES") <= {"0", "1"}
    assert seen("a/mi300", "CUDA_VISIBLE_DEVICES") == {"None"}
    assert seen("a/mi300", "MUSTER_HARDWARE") == {"mi300x"}
    assert seen("a/cpu", "OMP_NUM_THREADS") == {"1"} and seen("a/cpu", "OWN") == {"x y"}
    assert [leg["simulated"] for leg in run.legs.values()] == [False, False, True]
    assert "simulated" in run.out and "simulated" in run.junit[-1].get("classname")


def test_missing_hardware_fails_the_run_unless_only_what_is_available_is_wanted(project):
    project.write("test_a.py", "def test_a(): pass")
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\non = ['cpu', 'b200']")
    run = project.muster("run")
    assert (run.code, run.statuses) == (3, {"cpu": "passed", "b200": "unavailable"})
    assert project.muster("run", "--available").code == 0
    assert project.muster("run", "--available", "--on", "cuda").code == 3
    assert project.muster("run", "--on", "cpu").statuses == {"cpu": "passed"}


@pytest.mark.parametrize(
    "options, env, status",
    [
        ([], {}, "planned"),
        ([], {"CI": "true"}, "withheld"),
        (["--event", "pull_request"], {}, "withheld"),
        (["--event", "push", "--ref", "refs/heads/main"], {"CI": "true"}, "planned"),
    ],
)
def test_policy_binds_all_but_someone_at_their_own_machine(project, options, env, status):
    plan = project.muster("plan", "--on", "mi300", *options, "--", "pytest", env=env)
    assert (plan.code, plan.statuses) == (0, {"mi300": status})
    assert ("a push to main" in plan.out) == (status == "withheld")


def test_hardware_shows_what_the_driver_says(project):
    found = json.loads(project.muster("hardware", "--json", env=FAKE_DRIVER).out)
    hardware = found["gpus"][1]["hardware"]
    assert (hardware["model"], hardware["architecture"]) == ("h100", "sm_90")
    assert hardware["fp8_formats"] == ["e4m3fn", "e5m2"]
    assert found["gpus"][1]["mask"] == "1"
    assert "CUDA 12.4" in project.muster("hardware", env=FAKE_DRIVER).out


@pytest.mark.parametrize("fault, says", [("crashes", "SIGABRT"), ("mismatched", "803")])
def test_a_broken_driver_is_a_problem_and_no_gpu(project, fault, says):
    shown = project.muster("hardware", env={**FAKE_DRIVER, "FAKE_DRIVER": fault})
    assert shown.code == 3 and "no GPU found" in shown.out and says in shown.out


def test_a_terminal_shows_live_progress_and_a_log_does_not(project):
    project.write("test_a.py", RECORDS_ITS_SLOT.replace("0.2", "0.4"))
    assert "\x1b" not in project.muster("run", "--", *PYTEST).out
    ours, theirs = pty.openpty()
    project.spawn("run", "-j", 1, "--", *PYTEST, stdout=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:
        while b"run r-2 \x1b" not in shown:
            shown += terminal.read(4096)
    assert b"[###" in shown and b"/6" in shown and b"s left" in shown
