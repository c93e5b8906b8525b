"""muster as users get it: from a .deb, an archive or pip, through the action, and cloned."""

import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import threading

import pytest
import yaml
from paths import BIN_DIR, ROOT

from .identity import certificate, token

KERNELS = "suite.kernels.runner = 'kernels'\n"
SUITES = KERNELS + "suite.unit.run = ['/usr/bin/python3', '-m', 'pytest']\n"


def output(*command, **more):
    return subprocess.check_output(command, text=True, **more)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    output(
        ROOT / "scripts/package",
        folder,
        env={**os.environ, "MUSTER_BUILD_DIR": str(BIN_DIR.parent)},
    )
    return next(folder.glob("*.deb")), next(folder.glob("*.tar.gz"))


def run_both_suites(project, muster):
    project.write("test_a.py", "def test_a(): pass")
    project.write("muster.toml", SUITES)
    done = project.shell(f"{muster} run --json report.json")
    assert done.returncode == 0, done
    kernels, unit = json.loads(project.read("report.json"))["legs"]
    assert len(kernels["tests"]) > 100 and len(unit["tests"]) == 1


def test_the_archive_needs_no_more_than_ubuntu_2204_has(project, packages):
    tree = project.scratch / "moved elsewhere"
    tree.mkdir()
    output("tar", "xf", packages[1], "--strip-components=1", "-C", tree)
    programs = [tree / f"bin/muster{name}" for name in ["", "-kernels-cpu", "-kernels-emulated"]]
    outside = set(re.findall(r"lib(\S+?)\.so\S* => /(?:usr/)?lib", output("ldd", *programs)))
    assert outside <= {"c", "m", "resolv", "stdc++", "gcc_s"}
    symbols = output("objdump", "-p", *programs, *tree.glob("lib/muster/*"))
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 35
    assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", symbols))) <= 30
    run_both_suites(project, f"'{programs[0]}'")


def test_pip_installs_the_programs_themselves_and_removes_them(project):
    venv = project.scratch / "venv"
    output(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", venv)
    pip = [venv / "bin/python", "-m", "pip"]
    built = {**os.environ, "MUSTER_BUILD_DIR": str(BIN_DIR.parent)}
    output(*pip, "install", "--no-index", ROOT, env=built)
    assert (venv / "bin/muster").read_bytes().startswith(b"\x7fELF")
    version = re.search(r"^Version: (\S+)", output(*pip, "show", "muster-fleet"), re.MULTILINE)[1]
    project.env["PATH"] = f"{venv}/bin:{project.env['PATH']}"
    assert project.shell("muster --version").stdout.split()[:2] == ["muster", version]
    project.write("muster.toml", KERNELS)
    case = project.shell("muster-kernels-cpu --list").stdout.split()[0]
    assert ": 1 test on cpu" in project.shell(f"muster run --test {case} --allow-empty").stdout
    output(*pip, "uninstall", "--yes", "muster-fleet")
    assert not [path for path in venv.rglob("*muster*") if path.is_file()]


def test_the_programs_call_nothing_that_glibc_228_lacks(conda_bin):
    """So that a change which would break scripts/build-portable is seen without that build."""
    (sysroot,) = conda_bin("old-system").parent.glob("*-conda-linux-gnu/sysroot")
    glibc = output("nm", "--dynamic", "--defined-only", *sysroot.glob("lib64/lib*.so.*"))
    programs = [BIN_DIR / f"muster{name}" for name in ["", "-kernels-cpu", "-kernels-emulated"]]
    called = set(re.findall(r"(\w+)@GLIBC_", output("nm", "--dynamic", *programs)))
    assert "fork" in called
    # Older headers put other calls in place of these.
    replaced = r"__.*|[fl]?stat(at)?(64)?|pthread_\w+_clock\w+"
    missing = called - set(re.findall(r"(\w+)@", glibc))
    assert [name for name in missing if not re.fullmatch(replaced, name)] == []


def test_the_deb_has_units_that_systemd_accepts(project, packages):
    output("dpkg-deb", "--extract", packages[0], project.scratch)
    assert "libgrpc++" in output("dpkg-deb", "--field", packages[0], "Depends")
    for unit in project.scratch.glob("usr/lib/systemd/system/*.service"):
        project.write(
            unit.name, unit.read_text().replace("=muster ", f"={project.scratch}/usr/bin/muster ")
        )
    verified = project.shell(
        "systemd-analyze verify ./muster-coordinator.service ./muster-worker.service"
    )
    assert (verified.returncode, verified.stderr) == (0, "")


@pytest.mark.parametrize("by", ["token", "oidc"])
def test_the_examples_job_runs_the_action(project, fleet, packages, by):
    authority, key = certificate(project.scratch, "server")
    secret, worker = token(project.scratch, "ci"), token(project.scratch, "worker")
    config = f"""
        tls = {{ certificate = "{authority}", key = "{key}" }}
        token.ci = {{ file = "{secret}", role = "client" }}
        token.worker = {{ file = "{worker}", role = "worker" }}
    """
    fleet.start("--config", project.write("../fleet.toml", config))
    fleet.add_worker("one", "--token-file", worker, "--tls-ca", authority)
    del project.env["MUSTER_COORDINATOR"]
    project.write("muster.toml", "suite.a.commands = ['echo $A b', 'false']")

    class GitHub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked = (self.path, self.headers["Authorization"]) == (
                "/?v=2&audience=muster",
                "Bearer job",
            )
            self.send_response(200)
            self.end_headers()
            answer = json.dumps({"value": secret.read_text().strip()}).encode()
            self.wfile.write(answer if asked else packages[1].read_bytes())

    action = yaml.safe_load((ROOT / "action.yml").read_text())
    job = yaml.safe_load((ROOT / "examples/ci/github.yml").read_text())["jobs"]["muster"]
    inputs = {name: about.get("default", "") for name, about in action["inputs"].items()}
    inputs.update(job["steps"][1]["with"], coordinator=fleet.address)
    inputs["tls-ca"] = authority.read_text()
    inputs["args"] += " --test 'echo $A b'\n"
    assert set(inputs) == set(action["inputs"])
    with http.server.HTTPServer(("127.0.0.1", 0), GitHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        if by == "token":
            inputs.update(archive=str(packages[1]), token=secret.read_text())
        else:
            inputs.update(archive=url + "muster.tar.gz")
            project.env.update(
                ACTIONS_ID_TOKEN_REQUEST_URL=url + "?v=2", ACTIONS_ID_TOKEN_REQUEST_TOKEN="job"
            )
        (step,) = [step for step in action["runs"]["steps"] if "run" in step]
        for name, expression in step["env"].items():
            if given := re.search(r"inputs\.(\S+)", expression):
                project.env[name] = inputs[given[1]]
        project.env.update(
            GITHUB_ACTION_PATH=str(ROOT), RUNNER_TEMP=str(project.scratch), GITHUB_PATH="path"
        )
        done = project.shell(step["run"])
        server.shutdown()
    assert done.returncode == 0 and 'name="echo $A b"' in project.read("report.xml"), done


@pytest.mark.long
def test_both_packages_work_in_a_fresh_debian(project, packages):
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    root = project.scratch / "root"
    output("debootstrap", "--variant=minbase", "bookworm", root)
    for package in packages:
        shutil.copy(package, root)
    project.path = root / "project"
    enter = (
        f"unshare --mount --pid --fork --mount-proc={root}/proc chroot {root} "
        "env -C /project HOME=/root TMPDIR=/tmp DEBIAN_FRONTEND=noninteractive"
    )
    project.write("muster.toml", KERNELS)
    assert (
        project.shell(f"{enter} tar xf /{packages[1].name} --strip-components=1 -C /opt").returncode
        == 0
    )
    bare = project.shell(f"{enter} /opt/bin/muster run")
    assert bare.returncode == 0, bare
    install = f"{enter} apt-get install --yes --no-install-recommends"
    project.shell(f"{install} python3-pytest").check_returncode()
    run_both_suites(project, f"{enter} /opt/bin/muster")
    project.shell(f"{install} /{packages[0].name}").check_returncode()
    run_both_suites(project, f"{enter} /usr/bin/muster")


@pytest.mark.long
def test_a_clone_builds_and_installs(project):
    clone, prefix = project.scratch / "clone", project.scratch / "prefix"
    output("git", "clone", ROOT.as_uri(), clone)
    output(clone / "scripts/build")
    output("cmake", "--install", clone / "build", "--prefix", prefix)
    shutil.rmtree(clone)
    run_both_suites(project, prefix / "bin/muster")
