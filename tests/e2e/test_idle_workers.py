"""muster worker --exit-when-idle"""

from .loopback import free_port
from .project import PATIENCE, wait_for


def test_a_worker_stays_while_it_has_work_and_then_exits(project, fleet):
    fleet.start()
    project.write(
        "muster.toml",
        f"""
        [suite.a]
        commands = ["cd {project.scratch}; echo >began; until [ -e go ]; do sleep 0.02; done"]
        on = ["kind=busy"]
        """,
    )
    running = project.start("run")
    wait_for(lambda: "r-1" in project.muster("runs").out)
    busy = fleet.add_worker("busy", "--label=kind=busy", "--exit-when-idle=2s")
    wait_for(lambda: (project.scratch / "began").exists())
    staying = fleet.add_worker("staying")
    # By the time that this one has left, the first has been there for longer than its own limit.
    assert fleet.add_worker("idle", "--exit-when-idle", "3s").wait(PATIENCE) == 0
    assert "leaving" not in busy.log.read_text()
    (project.scratch / "go").touch()
    assert running.wait().code == 0
    assert busy.wait(PATIENCE) == 0 and "without work" in busy.log.read_text()
    wait_for(lambda: list(fleet.workers()) == ["staying"])
    assert staying.poll() is None


def test_a_worker_that_finds_no_coordinator_fails(project):
    address = f"127.0.0.1:{free_port()}"
    ended = project.muster("worker", "--coordinator", address, "--exit-when-idle=1s")
    assert ended.code == 3 and f"cannot reach a coordinator at {address}" in ended.err, ended


def test_the_time_is_optional_and_needs_a_unit(project, fleet):
    fleet.start().add_worker("a", "--exit-when-idle", "--slots=1")
    ended = project.muster("worker", "--exit-when-idle=5")
    assert ended.code == 2 and "--exit-when-idle" in ended.err, ended
