"""Bad workers and GPUs, and tests that are bad for their workers."""

import os
import shutil
import signal

import pytest
from paths import BIN_DIR

from .project import PYTEST, is_running, wait_for
from .test_embedded import FAKE_DRIVER


def quarantines(fleet, name):
    return [gpu.get("quarantine", "") for gpu in fleet.workers()[name]["inventory"]["gpus"]]


def test_gpus_that_cannot_run_the_kernels_never_serve(project, fleet):
    fleet.start("--allow-simulated")
    fleet.add_worker("sound", "--simulate", "mi300x")
    assert quarantines(fleet, "sound") == [""] and "problem" not in project.muster("workers").out
    project.env.update(FAKE_DRIVER)
    fleet.add_worker("hollow")
    if "problems" in fleet.workers()["hollow"]["inventory"]:
        pytest.skip("needs nvcc, to build muster-kernels-cuda")
    assert all("its check exited with code 1" in why for why in quarantines(fleet, "hollow"))
    assert 'simulated="false",state="quarantined"} 2' in fleet.metrics()
    run = project.run_commands("true", keys="on = ['h100']", options=["--queue-timeout", "0.1s"])
    assert run.code == 3 and "hollow has a GPU in quarantine" in run.out


def test_kernels_that_need_a_newer_glibc_put_no_gpu_in_quarantine(project, fleet):
    complaint = "libc.so.6: version `GLIBC_2.99' not found (required by muster-kernels-cuda)"
    project.write("../bin/complaint", complaint)
    script = '#!/bin/sh\ncat "$(dirname "$0")/complaint"; exit 1'
    project.write("../bin/muster-kernels-cuda", script).chmod(0o755)
    fleet.start()
    project.env.update(FAKE_DRIVER)
    project.use_lone_muster()
    fleet.add_worker("old")
    assert set(quarantines(fleet, "old")) == {""}
    assert "GLIBC_2.99" in fleet.workers()["old"]["inventory"]["problems"][0]


def test_a_gpu_that_goes_bad_costs_no_test_and_serves_again_once_mended(project, fleet):
    project.write(
        "test_a.py",
        """
        import os, pytest
        @pytest.mark.parametrize("n", range(20))
        def test_a(n):
            if "SICK" in os.environ and n >= 2:
                open(os.environ["HOME"] + "/broken", "w").close()
                raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        """,
    )
    check = "test ! -e ~/broken || ! echo wrong sums"
    fleet.start("--allow-simulated")
    project.env["SICK"] = "1"
    fleet.add_worker("sick", "--simulate", "h100", "--gpu-check", check, "--gpu-recheck", "0.2s")
    running = project.start("run", "--on", "h100", "--", *PYTEST)
    wait_for(
        lambda: (
            "GPU 0 is in quarantine: its check exited with code 1: wrong sums"
            in project.muster("workers").out
        )
    )
    fleet.restart("--allow-simulated")
    assert "wrong sums" in quarantines(fleet, "sick")[0]
    del project.env["SICK"]
    fleet.add_worker("spare", "--simulate", "h100")
    run = running.wait()
    assert run.code == 0 and "verdict" not in run.tests["test_a[2]"], run
    assert [a["outcome"] for a in run.tests["test_a[2]"]["attempts"]] == ["lost", "passed"]
    (project.scratch / "broken").unlink()
    wait_for(lambda: quarantines(fleet, "sick") == [""])


def test_a_fault_on_a_sound_gpu_is_the_tests(project, fleet):
    fleet.start("--allow-simulated").add_worker("one", "--simulate", "h100")
    run = project.run_commands(
        "echo CUDA error: misaligned address; false", "true", keys="on = ['h100']"
    )
    assert (list(run.outcomes.values()), quarantines(fleet, "one")) == (["failed", "passed"], [""])


@pytest.mark.parametrize("retries", [0, 1])
def test_a_worker_that_fails_what_passes_elsewhere_is_taken_out(project, fleet, retries):
    fleet.start().add_worker("good", "--slots", 1)
    project.env["ROTTEN"] = "1"
    fleet.add_worker("bad", "--slots", 2)
    commands = [f"test -z $ROTTEN && sleep 0.05 # {n}" for n in range(30)]
    run = project.run_commands(*commands, options=["--retries", retries, "--fail-on-flaky"])
    assert run.code == 0 and "bad was taken out" in run.out, run
    assert "bad is taken out" in project.muster("workers").out
    assert {a["worker"] for t in project.muster("run").leg["tests"] for a in t["attempts"]} == {
        "good"
    }
    assert "no test has been flaky" in project.muster("history", "--flakiest").out
    project.muster("drain", "--undo", "bad")
    assert "taken_out" not in fleet.workers()["bad"]


def mortal_workers(project, fleet):
    """A test finds its worker's id in $PID_FILE."""
    fleet.start("--lease-timeout", "2s")
    workers = []
    for number in range(5):
        project.env["PID_FILE"] = str(project.scratch / f"pid-{number}")
        workers.append(fleet.add_worker(f"w{number}", "--slots", 1))
        (project.scratch / f"pid-{number}").write_text(str(workers[-1].pid))
    return workers


def test_a_test_that_kills_its_workers_is_named_and_stopped(project, fleet):
    workers = mortal_workers(project, fleet)
    run = project.run_commands("true", "kill -9 $(cat $PID_FILE); sleep 600", "sleep 0.1")
    assert (run.code, list(run.outcomes.values())) == (3, ["passed", "not_run", "passed"])
    assert "sleep 600 was given up" in run.leg["errors"][0]["message"]
    assert sum(worker.poll() is None for worker in workers) == 2


def test_sigterm_lets_the_running_test_finish_and_hands_back_the_rest(project, fleet):
    leaver = fleet.start().add_worker("leaver", "--slots", 1)
    gate = "cd $MUSTER_CLIENT_ROOT; echo >>began; until [ -e go ]; do sleep .1; done"
    project.write("muster.toml", f"suite.a.commands = ['{gate}', '{gate} # too']")
    running = project.start("run")
    wait_for(lambda: project.read("began"))
    leaver.send_signal(signal.SIGTERM)
    wait_for(lambda: fleet.workers()["leaver"].get("draining"))
    project.write("go", "")
    assert leaver.wait() == 0
    fleet.add_worker("heir", "--slots", 1)
    tests = running.wait().leg["tests"]
    assert [a["worker"] for test in tests for a in test["attempts"]] == ["leaver", "heir"]
    assert len(list(project.scratch.glob(".local/state/muster/scratch/*"))) == 1


def test_what_a_killed_worker_left_is_removed_by_the_next(project, fleet):
    killed = fleet.start().add_worker("killed")
    fleet.add_worker("alive")
    killed.kill()
    killed.wait()
    fleet.add_worker("next")
    assert len(list(project.scratch.glob(".local/state/muster/scratch/*"))) == 2


@pytest.mark.parametrize(
    "deed, says",
    [
        ("hoard = [bytearray(b'x' * 2**20) for _ in range(600)]", "more than 200 MiB of memory"),
        (
            "[os.fork() for _ in range(8)]; os.setsid() if os.getpid() % 7 == 0 else 0",
            "more than 100 processes",
        ),
    ],
)
def test_a_greedy_test_is_killed_alone(project, deed, says):
    note = "print(os.getpid(), file=open('pids', 'a'), flush=True)"
    project.write("greedy.py", f"import os, time\n{deed}\n{note}\ntime.sleep(600)")
    memory = "200MiB" if "memory" in says else "8 gb"
    run = project.run_commands(
        f"{PYTEST[0]} -S greedy.py", "true", keys=f"max_memory = '{memory}'\nmax_processes = 100"
    )
    greedy, modest = run.leg["tests"]
    assert (greedy["outcome"], modest["outcome"]) == ("crashed", "passed")
    assert says in greedy["attempts"][0]["message"]
    assert not any(map(is_running, project.read("pids").split()))


def test_forks_that_outlive_their_parents_are_ended(project):
    alive = project.write("alive", "")
    project.write(
        "hop.py",
        """
        import os, time
        end = time.time() + 30
        while time.time() < end and not os.fork(): os.utime("alive")
        """,
    )
    project.run_commands(f"{PYTEST[0]} -S hop.py")
    last = alive.stat().st_mtime_ns
    assert project.run_commands("sleep 0.2").code == 0
    assert alive.stat().st_mtime_ns == last


def test_a_group_that_kills_its_workers_is_given_up_whole(project, fleet):
    workers = mortal_workers(project, fleet)
    project.write(
        "test_a.py",
        """
        import os, pytest
        @pytest.mark.parametrize("n", range(3))
        def test_a(n): os.system("kill -9 $(cat $PID_FILE); sleep 600")
        """,
    )
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\ngroup = 'file'")
    run = project.muster("run")
    assert (run.code, set(run.outcomes.values())) == (3, {"not_run"})
    assert sum(worker.poll() is None for worker in workers) == 2


POLLUTED = """
import time, pytest
polluted = []
def test_polluter(): polluted.append(1)
@pytest.mark.parametrize("n", range(3))
def test_victim(n): assert not polluted
"""


def test_pollution_takes_no_worker_out_and_stays_visible(project, fleet):
    fleet.start().add_worker("one", "--slots", 1)
    fleet.add_worker("two", "--slots", 1)
    project.write("test_a.py", POLLUTED)
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\ngroup = 'file'\nretries = 1")
    run = project.muster("run", "--fail-on-flaky")
    assert run.code == 1 and "taken out" not in run.out + project.muster("workers").out, run
    assert [test.get("verdict") for test in run.leg["tests"]] == [None] + ["new"] * 3


@pytest.mark.parametrize("retries", [0, 1])
def test_a_crash_that_needs_one_hosts_instructions_stays_visible(project, fleet, retries):
    fleet.start().add_worker("new", "--slots", 1)
    project.env["OLD_CPU"] = "1"
    fleet.add_worker("old", "--slots", 2)
    commands = [f'test -z "$OLD_CPU" && sleep 0.05 || kill -ILL $$ # {n}' for n in range(20)]
    run = project.run_commands(*commands, options=["--retries", retries])
    assert run.code == 1 and "SIGILL" in run.out and "taken out" not in run.out, run


def test_a_second_opinion_is_no_retry(project, fleet):
    fleet.start().add_worker("one", "--slots", 1)
    fleet.add_worker("two", "--slots", 1)
    # Each fails once, wherever that is.
    once = [f"! mkdir $MUSTER_CLIENT_ROOT/seen{n}" for n in range(12)]
    run = project.run_commands(*once)
    assert (run.code, set(run.outcomes.values())) == (1, {"failed"}), run


@pytest.mark.parametrize(
    "options, why",
    [
        (["--simulate", "t4"], "there are no kernels for sm_75"),
        (["--simulate", "t4", "--gpu-check", "none"], "the worker was started with --gpu-check"),
    ],
)
def test_a_gpu_that_serves_unchecked_says_so_in_each_run_that_uses_it(project, fleet, options, why):
    fleet.start("--allow-simulated").add_worker("old", *options)
    fleet.add_worker("new", "--simulate", "h100")
    assert f"problem on old: GPUs serve unchecked: {why}" in project.muster("workers").out
    for _ in range(2):
        run = project.run_commands("true", keys="on = ['t4']")
        assert run.code == 0 and f"old's t4 serves unchecked: {why}" in run.out, run
    run = project.run_commands("true", keys="on = ['h100']")
    assert run.code == 0 and "unchecked" not in run.out, run


def test_a_gpu_for_which_the_program_holds_no_code_is_unchecked_and_not_broken(project, fleet):
    """The program is the real one, over a stand-in for CUDA that finds no kernel for its GPU."""
    program = BIN_DIR / "kernels_on_stand_in_cuda"
    if not program.exists() and not os.environ.get("CI"):
        pytest.skip("needs nvcc")
    project.use_lone_muster()
    shutil.copy(program, project.scratch / "bin/muster-kernels-emulated")
    fleet.start("--allow-simulated")
    for name, error in [("missing", "209"), ("broken", "700")]:
        project.env.update(STAND_IN_SM="100", STAND_IN_ERROR=error)
        fleet.add_worker(name, "--simulate", "b200")
    gpus = {name: worker["inventory"]["gpus"][0] for name, worker in fleet.workers().items()}
    assert "holds no code for sm_100" in gpus["missing"]["unchecked"]
    assert "error while loading the kernels" in gpus["broken"]["quarantine"]
    assert not gpus["missing"].get("quarantine") and not gpus["broken"].get("unchecked")
