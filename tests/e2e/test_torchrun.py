"""Commands that begin with torchrun, and real torch over gloo."""

import json
import os
import shlex
import sys

import pytest

from .project import MUSTER

VARIABLES = """
    import json, os
    def test_a():
        json.dump(dict(os.environ), open(f"rank-{os.environ['RANK']}.json", "w"))
"""


@pytest.fixture
def unused_torchrun(project):
    """Only its first line may be read, since muster starts the ranks itself."""
    project.write("bin/torchrun", f"#!{sys.executable}\nraise SystemExit(9)").chmod(0o755)
    project.write("bin/pytest", f'#!/bin/sh\nexec {sys.executable} -m pytest "$@"').chmod(0o755)
    folders = [project.path / "bin", MUSTER.parent, os.environ["PATH"]]
    project.env["PATH"] = os.pathsep.join(map(str, folders))


@pytest.mark.parametrize(
    "command",
    [
        "torchrun --nproc-per-node 2 -m pytest -q",
        "env X=1 torchrun --standalone --nnodes=1 --nproc_per_node=2 --module pytest",
        "torchrun --nproc 2 --no-python pytest",
        f"{sys.executable} -um torch.distributed.run --nproc-per-node=2 -m pytest",
    ],
)
def test_torchrun_is_recognised(project, unused_torchrun, command):
    project.write("test_a.py", VARIABLES)
    run = project.muster("run", "-j", 1, "--", *command.split())
    assert run.code == 0 and run.outcomes == {"test_a": "passed"} and not run.leg["warnings"], run
    assert json.loads(project.read("rank-1.json"))["WORLD_SIZE"] == "2"


def test_ignored_options_get_a_warning_and_the_rerun_command_has_ranks(project, unused_torchrun):
    tests = "import os\ndef test_a(): assert os.environ['RANK'] == '0'\ndef test_b(): pass"
    project.write("test_a.py", tests)
    command = "torchrun --nproc-per-node 2 -t3 --master_port 29500 -m pytest"
    run = project.muster("run", "-j", 1, "--", *command.split())
    assert [warning.split(" is ignored")[0] for warning in run.leg["warnings"]] == [
        "torchrun's --master-port",
        "torchrun's --tee",
    ], run
    for shown in run, project.muster("show", "last"):
        (rerun,) = [line for line in shown.out.splitlines() if line.startswith("  rerun: ")]
        again = project.shell(rerun.removeprefix("  rerun: "))
        assert again.returncode == 1 and ", rank 1)" in again.stdout, again
        assert "1 failed" in again.stdout and "1 passed" not in again.stdout


def test_a_configured_torchrun_can_be_narrowed(project, unused_torchrun):
    project.write("test_a.py", VARIABLES + "    def test_b(): assert False")
    project.write("muster.toml", "[suite.a]\nrun = ['torchrun', '-m', 'pytest']\nranks = 2")
    run = project.muster("run", "-j", 1, "-k", "not test_b")
    assert run.outcomes == {"test_a": "passed"} and project.read("rank-1.json"), run


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--nnodes 2 -m pytest", "on one machine"),
        ("--nproc-per-node gpu -m pytest", 'a number from 1 to 64, and not "gpu"'),
        ("--nproc-per-node 0 -m pytest", "a number from 1 to 64"),
        ("--virtual-local-rank -m pytest", "--virtual-local-rank"),
        ("--nproc-per-nod3 2 -m pytest", 'did you mean "--nproc-per-node"'),
        ("--nproc-per-node", "needs a value"),
        ("--nproc-per-node 2 train.py", "--runner"),
    ],
)
def test_what_muster_cannot_do_is_refused(project, unused_torchrun, arguments, complaint):
    run = project.muster("run", "--", "torchrun", *arguments.split())
    assert run.code == 2 and complaint in run.err, run


def test_the_variables_are_those_of_a_torchrun_that_is_one_command(project, conda_bin):
    project.write("test_a.py", VARIABLES)
    command = [
        conda_bin("torch") / "torchrun",
        "--standalone",
        "--nproc-per-node=2",
        "-m",
        "pytest",
    ]
    seen = []
    for options in ["--runner", "command"], []:
        run = project.muster("run", "-j", 1, *options, "--", *command, env={"OMP_NUM_THREADS": "1"})
        assert run.code == 0, run
        variables = json.loads(project.read("rank-1.json"))
        seen.append({k: v for k, v in variables.items() if not k.startswith(("MUSTER", "PYT"))})
        assert list(run.outcomes) == [shlex.join(map(str, command)) if options else "test_a"]
    theirs, ours = seen
    differing = {name for name, value in theirs.items() if ours.get(name) != value}
    own_values = {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"}
    of_the_agent = {
        "TORCHELASTIC_USE_AGENT_STORE",
        "TORCHELASTIC_ERROR_FILE",
        "TORCHELASTIC_SIGNALS_TO_HANDLE",
    }
    assert differing <= own_values | of_the_agent | {"_", "SHLVL", "PWD"}
    assert own_values <= ours.keys() and "LOCAL_RANK" in theirs


def test_real_collectives_never_take_the_blame(project, conda_bin):
    conftest = """
        import pytest, torch.distributed as dist
        @pytest.fixture(scope="session")
        def group():
            dist.init_process_group("gloo")
            yield
            dist.barrier()
            dist.destroy_process_group()
    """
    tests = """
        import datetime, os, pytest, time, torch, torch.distributed as dist
        RANK = int(os.environ["RANK"])
        def total():
            value = torch.tensor([RANK + 1])
            dist.all_reduce(value)
            return value.item()
        @pytest.mark.parametrize("n", range(2))
        def test_own_group(n):
            dist.init_process_group("gloo")
            assert total() == 3
            dist.destroy_process_group()
        def test_slow_to_fail(group):
            total()
            if RANK == 1:
                dist.destroy_process_group()
                while not os.path.exists("noticed"): time.sleep(0.01)
                raise ValueError("the cause")
            try: total()
            finally: open("noticed", "w")
        def test_crash(group):
            total()
            if RANK == 1: os.abort()
            total()
        def test_hang(group):
            total()
            if RANK == 1: time.sleep(600)
            total()
        def test_impatient(group):
            brief = dist.new_group(timeout=datetime.timedelta(seconds=3))
            if RANK == 1: time.sleep(600)
            dist.barrier(brief)
        def test_sum(group): assert total() == 3
        def test_sum_again(group): assert total() == 3
    """
    project.write("conftest.py", conftest)
    project.write("test_a.py", tests)
    command = [conda_bin("torch") / "torchrun", "--nproc-per-node", 2, "-m", "pytest"]
    options = ["-j", 1, "--timeout", "15s", "--preload", "torch"]
    run = project.start("run", *options, "--", *command).wait(400)
    assert {name: (run.outcomes[name], run.attempt(name).get("rank")) for name in run.tests} == {
        "test_own_group[0]": ("passed", None),
        "test_own_group[1]": ("passed", None),
        "test_slow_to_fail": ("failed", 1),
        "test_crash": ("crashed", 1),
        "test_hang": ("timed_out", 1),
        "test_impatient": ("failed", 1),
        "test_sum": ("passed", None),
        "test_sum_again": ("passed", None),
    }, run
    assert not run.errors
    assert run.attempt("test_slow_to_fail")["message"] == "rank 1: ValueError: the cause"
    assert "rank 0 was waiting in a collective" in run.attempt("test_hang")["output"]
    assert "another rank gave up waiting" in run.attempt("test_impatient")["message"]
