"""Restarts and failovers of the coordinator, and troubles of its storage."""

import json
import shutil
import signal
import sqlite3

import pytest

from .fleet import Fleet
from .hosts import Host
from .identity import token
from .project import PYTEST, is_running, wait_for

# Each test writes down that it ran, and one waits at a gate.
RECORDED = """
import os, time, pytest
@pytest.mark.parametrize("n", range(40))
def test_step(n):
    os.chdir(os.environ["MUSTER_CLIENT_ROOT"])
    with open("ran", "a") as file: print(n, file=file)
    while n == 20 and not os.path.exists("go"): time.sleep(0.01)
"""


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, project):
    if request.param == "postgres":
        project.env["MUSTER_DATABASE"] = request.getfixturevalue("postgres").new_database()
    return request.param


def start_gated(project, *options):
    project.write("test_a.py", RECORDED)
    running = project.start("run", *options, "--", *PYTEST)
    wait_for(lambda: "20" in project.read("ran").split())
    return running


def assert_each_ran_once(project, run):
    assert run.code == 0, run
    assert [len(test["attempts"]) for test in run.leg["tests"]] == [1] * 40
    assert sorted(map(int, project.read("ran").split())) == list(range(40))


def test_a_run_goes_on_while_the_coordinator_is_down(project, fleet, store):
    fleet.start().add_worker("one", "--slots", 1)
    running = start_gated(project)
    fleet.restart().restart().coordinator.kill()
    project.write("go", "")
    wait_for(lambda: "21" in project.read("ran").split())
    fleet.restart()
    assert_each_ran_once(project, running.wait())


def test_a_queued_run_gets_its_secrets_again_after_a_restart(project, fleet):
    roles = {role: token(project.scratch, role) for role in ["client", "worker"]}
    lines = [
        f"token.{role} = {{ file = '{path}', role = '{role}' }}" for role, path in roles.items()
    ]
    config = ["--config", project.write("../fleet.toml", "\n".join(lines))]
    fleet.start(*config)
    project.env.update(MUSTER_TOKEN_FILE=str(roles["client"]), KEY="sesame")
    project.write(
        "muster.toml", """suite.a = { commands = ['test ${#KEY} = 6'], pass_env = ['KEY'] }"""
    )
    running = project.start("run")
    wait_for(lambda: "r-1" in project.muster("runs").out)
    detached = project.muster("run", "--detach", "--queue-timeout", "5s")
    fleet.restart(*config)
    del project.env["KEY"]
    fleet.add_worker("one", "--slots", 1, "--token-file", roles["worker"])
    assert running.wait().code == 0
    orphan = project.muster("watch", detached.report["run"])
    assert orphan.code == 3 and "pass_env values again" in orphan.out


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_standby_takes_over_and_the_old_leader_writes_nothing(project, postgres, signal_number):
    project.env["MUSTER_DATABASE"] = postgres.new_database()
    first, second = Fleet(project).start(), Fleet(project).start()
    assert "does not lead" in project.muster("runs").err
    project.env["MUSTER_COORDINATOR"] = f"{second.address},{first.address}"
    first.add_worker("one", "--slots", 1)
    running = start_gated(project)
    first.coordinator.send_signal(signal_number)
    project.write("go", "")
    assert_each_ran_once(project, running.wait())
    assert second.leads()
    if signal_number == signal.SIGSTOP:
        first.coordinator.send_signal(signal.SIGCONT)
        wait_for(lambda: not first.leads())
        assert_each_ran_once(project, project.muster("watch", "r-1"))
        second.coordinator.kill()
        wait_for(first.leads)


def test_a_run_outlasts_a_crash_of_the_database(project, fleet, postgres):
    project.env["MUSTER_DATABASE"] = postgres.new_database()
    fleet.start().add_worker("one", "--slots", 1)
    running = start_gated(project)
    postgres.stop()
    try:
        project.write("go", "")
        wait_for(lambda: "cannot reach the database" in project.muster("runs").err)
    finally:
        postgres.start()
    assert_each_ran_once(project, running.wait())


def test_a_wrong_database_url_is_refused_without_its_password(project):
    for url, code in [
        ("postgresql://me:hunter2@[/x", 2),
        ("postgresql://me:hunter2@/x?host=/none", 3),
    ]:
        ended = project.muster("coordinator", "--metrics-listen", "127.0.0.1:0", "--database", url)
        assert ended.code == code and "database" in ended.err and "hunter2" not in ended.err


@pytest.fixture
def small_disk(project):
    """Only for what starts while `project.prefix` is the host's."""
    folder = project.scratch / "small"
    folder.mkdir()
    host = Host(
        ["unshare", "--map-root-user", "--mount"],
        f"mount -t tmpfs -o size=4m none {folder}",
        net=False,
    )
    host.folder = folder
    host.fill = lambda: host.shell(f"cat /dev/zero >{folder}/filler")
    project.prefix = host.prefix(project.path)
    yield host
    project.close()
    host.close()


def test_a_full_disk_on_the_coordinator_is_named_and_loses_nothing(project, fleet, small_disk):
    fleet.start("--state-dir", small_disk.folder)
    project.prefix = []
    fleet.add_worker("one", "--slots", 1)
    running = start_gated(project)
    small_disk.fill()
    project.write("go", "")
    wait_for(lambda: "disk is full" in fleet.coordinator.log.read_text())
    refused = project.run_commands("true")
    assert refused.code == 3 and "No space left" in refused.err
    small_disk.shell(f"rm {small_disk.folder}/filler")
    assert_each_ran_once(project, running.wait())


def test_a_full_disk_on_a_worker_only_touches_a_leg_that_has_no_other(project, fleet, small_disk):
    prefix, project.prefix = project.prefix, []
    fleet.start()
    project.prefix = prefix
    fleet.add_worker("full", "--slots", 1, "--state-dir", small_disk.folder)
    project.prefix = []
    small_disk.fill()
    alone = project.run_commands("true")
    assert (alone.code, alone.errors) == (3, ["fleet"]) and "No space left" in alone.out
    fleet.add_worker("roomy", "--slots", 1)
    helped = project.run_commands("true")
    assert helped.code == 0 and "full could not serve it" in helped.out, helped


def test_a_corrupt_blob_costs_one_run(project, fleet):
    fleet.start("--blob-dir", project.scratch / "blobs")
    project.write("muster.toml", "suite.a.commands = ['true']")
    project.muster("run", "--detach")
    max((project.scratch / "blobs").glob("*/*")).write_text("rot")
    fleet.add_worker("one", "--slots", 1)
    spoilt = project.muster("watch", "r-1")
    assert spoilt.code == 3 and "does not match its digest" in spoilt.out
    assert project.muster("run").code == 0


def test_a_damaged_checkpoint_ends_only_its_run(project, fleet):
    state = ["--state-dir", project.scratch / "state"]
    fleet.start(*state).add_worker("one", "--slots", 1)
    running = start_gated(project)
    fleet.await_passes(20)
    fleet.coordinator.kill()
    with sqlite3.connect(state[1] / "muster.db") as database:
        database.execute("UPDATE leg_notes SET body = x'ff'")
    fleet.restart(*state)
    run = running.wait()
    assert (run.code, run.errors, run.outcomes["test_step[39]"]) == (3, ["fleet"], "not_run")
    assert project.run_commands("true").code == 0


def test_a_damaged_summary_hides_only_its_run(project):
    project.env["MUSTER_STATE_DIR"] = str(project.scratch)
    assert [project.run_commands("true").code for _ in range(2)] == [0, 0]
    with sqlite3.connect(project.scratch / "muster.db") as database:
        database.execute("UPDATE runs SET summary = x'ff' WHERE id = 1")
    listed = project.muster("runs").out
    assert "r-2" in listed and "r-1" not in listed
    assert "r-1 is damaged" in project.muster("show", "r-1").err


def test_a_run_whose_client_has_gone_is_cancelled_unless_detached(project, fleet):
    fleet.start("--lease-timeout", "3s").add_worker("one", "--slots", 2)
    wait = (
        "echo $$ >>$MUSTER_CLIENT_ROOT/pids; until [ -e $MUSTER_CLIENT_ROOT/go ]; do sleep .1; done"
    )
    detached = project.run_commands(wait, options=["--detach"])
    assert detached.code == 0 and "muster watch r-1" in detached.out
    wait_for(lambda: project.read("pids"))
    running = project.start("run")
    wait_for(lambda: len(project.read("pids").split()) == 2)
    running.process.kill()
    assert "its client has been gone" in project.muster("watch", "r-2").out
    assert [is_running(pid) for pid in project.read("pids").split()] == [True, False]
    project.write("go", "")
    assert project.muster("watch", "r-1").code == 0


def test_a_client_that_stops_reading_holds_up_nothing(project, fleet):
    fleet.start().add_worker("one", "--slots", 1)
    loud = (
        "until [ -e $MUSTER_CLIENT_ROOT/go ]; do sleep .1; done; head -c 60000 /dev/urandom; false"
    )
    commands = [f"{loud} # {n}" for n in range(200)]
    project.write("muster.toml", f"suite.a.commands = {json.dumps(commands)}")
    running = project.start("run")
    assert any(line.startswith("run r-1") for line in running.process.stdout)
    running.process.send_signal(signal.SIGSTOP)
    project.write("go", "")
    assert project.muster("watch", "r-1").code == 1
    running.process.send_signal(signal.SIGCONT)
    assert list(running.wait().outcomes.values()) == ["failed"] * 200


def test_old_runs_and_blobs_expire_and_the_history_stays(project, fleet, store):
    blobs = project.scratch / "blobs"
    fleet.start("--retention", "2s", "--blob-dir", blobs).add_worker("one", "--slots", 1)
    assert project.run_commands("true").code == 0
    wait_for(lambda: "no run" in project.muster("show", "r-1").err and not list(blobs.glob("*/*")))
    assert json.loads(project.muster("history", "true", "--json").out)["tests"][0]["passed"] == 1


def test_a_backup_of_a_busy_fleet_is_restored(project, fleet, store, request):
    state, dump = project.scratch / "state", project.scratch / "dump"
    fleet.start("--state-dir", state).add_worker("one", "--slots", 1)
    running = start_gated(project, "--detach")
    if store == "sqlite":
        assert project.muster("backup", "--state-dir", state, dump).code == 0
        assert "File exists" in project.muster("backup", "--state-dir", state, dump).err
    else:
        postgres = request.getfixturevalue("postgres")
        postgres.run("pg_dump", project.env["MUSTER_DATABASE"], "-Fc", "-f", dump)
    project.write("go", "")
    assert (running.wait().code, project.muster("watch", "r-1").code) == (0, 0)

    fleet.coordinator.kill()
    restored = project.scratch / "restored"
    shutil.copytree(state / "blobs", restored / "blobs")
    if store == "sqlite":
        shutil.copy(dump, restored / "muster.db")
    else:
        project.env["MUSTER_DATABASE"] = postgres.new_database()
        postgres.run("pg_restore", project.env["MUSTER_DATABASE"], dump)
    fleet.restart("--state-dir", restored, "--lease-timeout", "3s")
    again = project.muster("watch", "r-1")
    assert (again.code, [len(test["attempts"]) for test in again.leg["tests"]]) == (0, [1] * 40)


def test_an_idle_worker_stays_drained_when_the_coordinator_is_stopped(project, fleet):
    fleet.start().add_worker("one", "--slots", 1)
    assert project.muster("drain", "one").code == 0
    fleet.coordinator.terminate()
    fleet.coordinator.wait()
    fleet.start()
    assert wait_for(lambda: fleet.workers().get("one")).get("draining")
