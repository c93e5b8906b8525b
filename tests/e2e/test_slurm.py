"""muster run --slurm, on a real cluster of three nodes on loopback."""

import contextlib
import os
import re
import shutil
import signal
import socket
import ssl
from pathlib import Path

import pytest
from paths import BIN_DIR

from .loopback import free_port
from .project import PYTEST, is_running, wait_for
from .slurm_cluster import SlurmCluster

# Each test notes its process under its node's name, and then waits for the file `go`.
WAITING_TESTS = """
    import os, pathlib, time, pytest

    @pytest.mark.parametrize("number", range(8))
    def test_waits(number):
        node = os.environ["SLURMD_NODENAME"]
        pathlib.Path(node + ".new").write_text(str(os.getpid()))
        os.rename(node + ".new", node + ".pid")
        while not os.path.exists("go"):
            time.sleep(0.02)
"""


@pytest.fixture(scope="module")
def cluster():
    made = SlurmCluster()
    try:
        made.start()
        yield made
    finally:
        made.close()


@pytest.fixture
def slurm(cluster, project):
    project.env.update(cluster.env)
    yield cluster
    cluster.reset()


def processes_of(project):
    """Those that inherited the project's environment, with their command lines."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"HOME={project.scratch}\0".encode() in (entry / "environ").read_bytes():
                found[int(entry.name)] = (entry / "cmdline").read_text().split("\0")
    return found


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def worker_above(pid):
    while Path(f"/proc/{parent_of(pid)}/comm").read_text() != "slurmstepd\n":
        pid = parent_of(pid)
    return pid


def start_waiting_tests(project, *options, nodes=("n1", "n2")):
    """Gives the run, and the process of the test that each node is in."""
    project.write("test_a.py", WAITING_TESTS)
    place = f"--slurm=-N {len(nodes)} -w {','.join(nodes)}"
    running = project.start("run", place, *options, "--", *PYTEST)

    def all_busy():
        assert running.process.poll() is None, running.wait()
        return all(project.read(f"{node}.pid") for node in nodes)

    wait_for(all_busy)
    return running, {node: int(project.read(f"{node}.pid")) for node in nodes}


def start_queued(project, slurm, *options):
    running = project.start("run", "--slurm=--hold", *options)
    return running, wait_for(lambda: slurm.jobs("--states=PENDING"))[0]


def assert_nothing_is_left(project, slurm):
    wait_for(lambda: not slurm.jobs() and not processes_of(project))
    assert list((project.scratch / "tmp").iterdir()) == []


def attempts_of(ended):
    return [attempt for test in ended.tests.values() for attempt in test["attempts"]]


def outputs_of(project, script, *options, keys="", count=1):
    """Runs `count` copies of a script, all at the same time. Gives the run, and their output."""
    shutil.rmtree(project.path / "out", ignore_errors=True)
    (project.path / "out").mkdir()
    meet = f"until [ $(ls out | wc -l) = {count} ]; do sleep 0.02; done"
    commands = [f"({script}) >out/{number}; {meet}" for number in range(count)]
    ended = project.run_commands(*commands, keys=keys, options=options)
    return ended, sorted(path.read_text().strip() for path in (project.path / "out").iterdir())


def test_the_nodes_of_a_new_job_share_one_queue_and_leave_nothing(project, slurm):
    project.env["MUSTER_COORDINATOR"] = f"127.0.0.1:{free_port()}"
    running, _ = start_waiting_tests(project, nodes=("n1", "n2", "n3"))
    project.write("go", "")
    ended = running.wait()
    assert (ended.code, ended.err.count("error")) == (0, 0), ended
    assert "Slurm started 3 workers, with 3 CPU slots and 0 GPUs" in ended.out
    assert [attempt["outcome"] for attempt in attempts_of(ended)] == ["passed"] * 8
    assert {attempt["worker"] for attempt in attempts_of(ended)} == {"n1", "n2", "n3"}
    assert not slurm.jobs("--states=RUNNING")
    assert_nothing_is_left(project, slurm)
    del project.env["MUSTER_COORDINATOR"]
    assert project.muster("show", "last").outcomes == ended.outcomes


def test_only_the_runs_workers_have_its_token(project, slurm):
    port = free_port()
    running, _ = start_waiting_tests(project, "--slurm-port", port, nodes=("n1",))
    for pid, words in processes_of(project).items():
        visible = " ".join(words) + Path(f"/proc/{pid}/environ").read_text()
        assert not re.search("[0-9a-f]{64}|BEGIN", visible)
    authority = project.scratch / "seen.pem"
    authority.write_text(ssl.get_server_certificate(("127.0.0.1", port)))
    for command in ["workers", "worker"]:
        ended = project.muster(command, f"--coordinator=127.0.0.1:{port}", "--tls-ca", authority)
        assert ended.code == 2 and "needs a token" in ended.err, ended
    project.write("go", "")
    assert running.wait().code == 0


def test_the_current_allocation_gets_one_worker_for_each_node(project, slurm):
    # The client is itself a step, as in a shell from `srun --pty`.
    project.prefix = ["salloc", "-N2", "-n4", "--job-name=mine", "srun", "-N1", "-n1"]
    script = "echo $SLURMD_NODENAME $SLURM_JOB_NAME $SLURM_CPUS_ON_NODE$SLURM_PROCID$SLURM_NTASKS"
    ended, lines = outputs_of(project, script, "--slurm", "-j1", count=2)
    assert ended.code == 0 and "Slurm started 2 workers" in ended.out, ended
    assert lines == ["n1 mine 2", "n2 mine 2"]


def test_workers_keep_to_slurms_cores(project, slurm):
    usable = min(len(os.sched_getaffinity(0)), 2)
    for options, slots in [("-c1", 1), ("--exclusive", usable), ("-N1 -n2", 1)]:
        ended, lines = outputs_of(project, "echo $MUSTER_SLOTS", f"--slurm={options}")
        assert lines == [str(slots)], ended


def test_workers_keep_to_slurms_gpus(project, slurm):
    for name in ["libcuda.so.1", "libnvidia-ml.so.1"]:
        shutil.copy(BIN_DIR.parent / "tests/fake_driver/libcuda.so.1", project.scratch / name)
    project.env["LD_LIBRARY_PATH"] = str(project.scratch)
    project.env["CUDA_VISIBLE_DEVICES"] = "0,1"
    project.use_lone_muster()  # The fake GPUs would fail the kernel checks.

    def masks(options, count=1):
        script, keys = "echo $CUDA_VISIBLE_DEVICES", "on = ['cuda']"
        return outputs_of(project, script, f"--slurm=-w n1 {options}", keys=keys, count=count)

    ended, _ = masks("")
    assert (ended.code, ended.leg["status"]) == (3, "unavailable"), ended
    for options in ["-n2 --gres=gpu:2", "-n2 --gpus-per-task=1"]:
        ended, lines = masks(options, count=2)
        assert lines == ["0", "1"] and "and 2 GPUs" in ended.out, ended
    slurm.call("sbatch", "-w", "n1", "--gres=gpu:1", "-o", "/dev/null", "--wrap=sleep 600")
    wait_for(lambda: slurm.jobs("--states=RUNNING"))
    ended, lines = masks("--gres=gpu:1")
    assert lines == ["1"] and "and 1 GPU\n" in ended.out, ended


def test_a_node_without_the_clients_folder_gets_a_snapshot(project, slurm):
    project.write("muster.toml", "[suite.a]\ncommands = ['test -n \"$MUSTER_ROOT\"']")
    running, job = start_queued(project, slurm)
    # As a node's own disk may have another folder of that name.
    shutil.copytree(project.path.rename(project.scratch / "moved"), project.path)
    slurm.call("scontrol", "release", job)
    ended = running.wait()
    assert ended.code == 0 and "snapshot of" in ended.out, ended
    assert f"job {job} queued and waiting" in ended.err


def test_nodes_do_not_build_in_one_folder_and_a_failure_is_rerun_on_slurm(project, slurm):
    ended = project.run_commands(
        "test ! -e made", keys="build = 'touch made'", options=["--slurm=-N2"]
    )
    assert ended.code == 1 and not (project.path / "made").exists(), ended
    assert re.search("muster run .*--slurm=-N2", ended.out)
    assert_nothing_is_left(project, slurm)


@pytest.mark.parametrize("sent, code", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_queued_job_ends_with_its_client(project, slurm, sent, code):
    running, _ = start_queued(project, slurm, "--", *PYTEST)
    running.process.send_signal(sent)
    assert running.wait().code == code
    assert_nothing_is_left(project, slurm)


@pytest.mark.parametrize("sent, code", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_running_job_ends_with_its_client(project, slurm, sent, code):
    running, tests = start_waiting_tests(project)
    running.process.send_signal(sent)
    assert running.wait().code == code
    assert_nothing_is_left(project, slurm)
    assert not any(map(is_running, tests.values()))


def test_the_wait_in_the_queue_can_be_limited(project, slurm):
    ended = project.muster("run", "--slurm=--hold", "--queue-timeout=1s", "--", *PYTEST)
    assert ended.code == 3 and "no worker within --queue-timeout" in ended.err, ended
    assert ended.report["status"] == "incomplete"
    assert_nothing_is_left(project, slurm)


def hosts_controller(project, worker):
    for pid in processes_of(project):
        with contextlib.suppress(OSError):
            if b"MUSTER_ROLE=controller" in Path(f"/proc/{pid}/environ").read_bytes():
                return worker_above(pid) == worker
    raise AssertionError("pytest has no controller")


@pytest.mark.parametrize(
    "fault, with_controller", [("down", True), ("killed", False), ("ended", True), ("ended", False)]
)
def test_a_lost_node_hands_its_tests_back(project, slurm, fault, with_controller):
    running, tests = start_waiting_tests(project)
    lost, left = sorted(tests)
    if hosts_controller(project, worker_above(tests[lost])) != with_controller:
        lost, left = left, lost
    test, worker = tests[lost], worker_above(tests[lost])
    if fault == "down":
        slurm.call("scontrol", "update", f"NodeName={lost}", "State=DOWN", "Reason=test")
    elif fault == "killed":
        os.kill(worker, signal.SIGKILL)
    else:
        # Slurm signals each process of a job, and may come to the test first.
        os.kill(test, signal.SIGTERM)
        os.kill(worker, signal.SIGTERM)
    wait_for(lambda: not is_running(test) and not is_running(worker))
    project.write("go", "")
    ended = running.wait()
    assert ended.code == 0, ended
    assert list(ended.outcomes.values()) == ["passed"] * 8
    seen = {(attempt["worker"], attempt["outcome"]) for attempt in attempts_of(ended)}
    assert seen - {(lost, "lost")} == {(left, "passed")}


@pytest.mark.long  # It waits for the lease, and then for srun.
def test_a_node_that_falls_silent_does_not_keep_the_run_or_the_job(project, slurm):
    running, tests = start_waiting_tests(project)
    worker = worker_above(tests["n2"])
    frozen = [parent_of(worker), worker]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    try:
        project.write("go", "")
        ended = running.wait()
        assert ended.code == 0 and list(ended.outcomes.values()) == ["passed"] * 8, ended
        wait_for(lambda: not slurm.jobs("--states=RUNNING"))
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.long  # It waits for the missing worker.
def test_the_run_begins_without_a_worker_that_cannot_start(project, slurm):
    prolog = project.write("prolog", '#!/bin/sh\n[ "$SLURM_NODEID" = 0 ]')
    prolog.chmod(0o755)
    ended = project.run_commands("true", options=[f"--slurm=-N2 --task-prolog={prolog}"])
    assert ended.code == 0 and "begins without 1 worker" in ended.out, ended


def assert_no_test_is_blamed(ended):
    assert ended.code == 3, ended
    assert list(ended.outcomes.values()) == ["not_run"] * 8
    assert set(ended.errors) == {"fleet"}


def test_a_preempted_job_blames_no_test_and_can_be_rerun(project, slurm):
    running, _ = start_waiting_tests(project)
    slurm.call("srun", "--partition=urgent", "--nodelist=n1", "--exclusive", "true")
    ended = running.wait()
    assert_no_test_is_blamed(ended)
    assert "DUE TO PREEMPTION" in ended.err
    assert_nothing_is_left(project, slurm)
    project.write("go", "")
    again = project.muster("rerun", "last", "--slurm=-N2")
    assert again.code == 0 and list(again.outcomes.values()) == ["passed"] * 8, again


@pytest.mark.long  # Slurm looks at its time limits twice a minute.
def test_a_job_past_its_time_limit_blames_no_test(project, slurm):
    running, _ = start_waiting_tests(project)
    slurm.call("scontrol", "update", f"JobId={slurm.jobs()[0]}", "TimeLimit=1")
    ended = running.wait(seconds=240)
    assert_no_test_is_blamed(ended)
    assert "DUE TO TIME LIMIT" in ended.err
    assert_nothing_is_left(project, slurm)


@pytest.mark.parametrize(
    "options, code, cause",
    [
        (["--slurm=--bogus"], 2, "unrecognized option '--bogus'"),
        (["--slurm=--comment='a b' -p nowhere"], 2, "invalid partition specified: nowhere"),
        (["--slurm=--gres=gpu:9"], 3, "node configuration is not available"),
        (["--slurm=gpu"], 2, "give options of srun"),
        (["--slurm=-p 'gpu"], 2, "a quote is not closed"),
        (["--slurm", "-N2"], 2, "srun's options follow an ="),
        (["--slurm=--input=none"], 3, "give srun no --input"),
        (["--slurm", "--simulate=h100"], 2, "excludes"),
        (["--slurm", "--coordinator=127.0.0.1:1"], 2, "excludes"),
        (["--slurm-port=7470"], 2, "requires --slurm"),
    ],
)
def test_bad_options_are_named(project, slurm, options, code, cause):
    ended = project.muster("run", *options, "--", *PYTEST)
    assert ended.code == code and cause in ended.err.splitlines()[-1], ended
    assert_nothing_is_left(project, slurm)


def test_a_missing_srun_or_a_busy_port_is_named(project):
    ended = project.muster("run", "--slurm", "--", *PYTEST, env={"PATH": str(project.path)})
    assert ended.code == 2 and "--slurm needs Slurm's srun" in ended.err, ended
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ended = project.muster(
            "run", "--slurm", "--slurm-port", taken.getsockname()[1], "--", *PYTEST
        )
    assert ended.code == 2 and "give another --slurm-port" in ended.err, ended


def test_slurm_is_not_asked_for_a_plan_or_for_withheld_legs(project, slurm):
    options = ["--slurm=--bogus", "--on=mi300", "--event=pull_request", "--", *PYTEST]
    for command in ["plan", "run"]:
        ended = project.muster(command, *options)
        assert (ended.code, ended.leg["status"]) == (0, "withheld"), ended


def test_a_ci_job_can_run_on_slurm(project, slurm):
    files = ["--history", "history"]
    options = ["--slurm=-N2", "--shard", "1/1", "--record", "record", *files]
    assert project.run_commands("true", "false", options=options).code == 1
    merged = project.muster("merge", "record", *files)
    assert merged.outcomes == {"true": "passed", "false": "failed"}, merged
