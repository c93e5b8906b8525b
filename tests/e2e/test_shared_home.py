"""The default state directory, on a home that two hosts have mounted through FUSE."""

import json
import os
import subprocess

import pytest

from .hosts import Host
from .project import wait_for

STATE = ".local/state/muster"


@pytest.fixture
def on_host(project):
    """Gives a function that puts the next commands on the host `a` or `b`."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs /dev/fuse")
    home, server = project.scratch / "home", project.scratch / "server"
    home.mkdir()
    server.mkdir()
    project.env["HOME"] = str(home)
    hosts = {name: Host(["unshare", "--map-root-user", "--mount"], ":", net=False) for name in "ab"}
    mounts = [
        subprocess.Popen([*host.prefix(), "bindfs", "-f", "--no-allow-other", server, home])
        for host in hosts.values()
    ]
    for host in hosts.values():
        wait_for(lambda host=host: host.shell(f"mountpoint {home}").returncode == 0)

    def enter(name):
        named = ["unshare", "--uts", "sh", "-c", f'hostname {name} && exec "$@"', "sh"]
        project.prefix = [*hosts[name].prefix(project.path), *named]

    yield enter
    project.close()
    for mount, host in zip(mounts, hosts.values()):
        mount.kill()
        mount.wait()
        host.close()


def databases(project):
    state = project.scratch / "server" / STATE
    return sorted(str(path.parent.relative_to(state)) for path in state.rglob("muster.db"))


def count_runs(project):
    return len(json.loads(project.muster("runs", "--json").out)["runs"])


def test_each_host_has_a_database_of_its_own(project, on_host):
    for name in "aba":
        on_host(name)
        assert project.run_commands("true").code == 0
    assert databases(project) == ["hosts/a", "hosts/b"]
    assert count_runs(project) == 2


def test_an_earlier_database_stays_with_the_first_host_to_use_it(project, on_host):
    project.run_commands("true", options=["--state-dir", project.scratch / "server" / STATE])
    for name in "ba":
        on_host(name)
        assert project.run_commands("true").code == 0
    assert databases(project) == [".", "hosts/a"]
    on_host("b")
    assert count_runs(project) == 2


def test_a_host_does_not_remove_anothers_scratch_folder(project, on_host):
    project.env["TMPDIR"] = project.env["HOME"]
    project.write("waits.toml", "[suite.a]\ncommands = ['echo >began; sleep 600']")
    on_host("a")
    project.start("run", "--config", "waits.toml")
    wait_for(lambda: project.read("began"))
    (scratch,) = (project.scratch / "server").glob("muster-*")
    on_host("b")
    assert project.run_commands("true").code == 0
    assert (scratch / "muster.locked").exists()
