"""The wheel and the archive that scripts/package builds for glibc 2.28, run under that glibc."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from paths import ROOT

from .identity import Issuer, certificate, token
from .old_system import OldSystem

# The first of these tests builds muster.
pytestmark = [pytest.mark.long, pytest.mark.timeout(3600)]

BUILDING = {name: value for name, value in os.environ.items() if name != "MUSTER_BUILD_DIR"}
PYTEST = "suite.unit.run = ['python', '-m', 'pytest']\n"


@pytest.fixture(scope="module")
def packages(tmp_path_factory, conda_bin):
    conda_bin("portable")
    folder = tmp_path_factory.mktemp("portable")
    subprocess.check_call([ROOT / "scripts/package", folder], env=BUILDING)
    (wheel,), (archive,) = folder.glob("muster_fleet-*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "archive": archive}


@pytest.fixture
def old(project, conda_bin):
    system = OldSystem(project, conda_bin("old-system").parent)
    assert system.output("python -c 'import os; print(os.confstr(\"CS_GNU_LIBC_VERSION\"))'") == (
        "glibc 2.28\n"
    )
    system.output("python -m venv --without-pip --system-site-packages ../venv")
    return system


def install_wheel(project, old, wheel, options=""):
    old.output(f"python -m pip install --no-index {options} {shutil.copy(wheel, project.scratch)}")


@pytest.fixture(params=["wheel", "archive"])
def installed(request, project, old, packages):
    """The old system, with muster on its PATH."""
    package = packages[request.param]
    if request.param == "wheel":
        install_wheel(project, old, package)
    else:
        venv = project.scratch / "venv"
        subprocess.check_call(["tar", "xf", package, "--strip-components=1", "-C", venv])
    return old


def test_the_wheel_is_small_and_claims_no_licence_nor_the_whole_package_muster(packages):
    wheel = packages["wheel"]
    assert wheel.name.endswith(f"-py3-none-manylinux_2_28_{platform.machine()}.whl")
    assert wheel.stat().st_size < 60e6
    with zipfile.ZipFile(wheel) as files:
        names = files.namelist()
        (metadata,) = (files.read(name) for name in names if name.endswith("/METADATA"))
        (openssl,) = (files.read(name) for name in names if name.endswith("/copyright/openssl"))
    assert b"Name: muster-fleet\n" in metadata and b"Licen" not in metadata
    others = [name for name in names if not name.startswith("muster/kernels/")]
    assert {name.split("/")[0].rpartition(".")[2] for name in others} == {"data", "dist-info"}
    assert b"Apache License" in openssl


def test_the_archive_has_the_cuda_program_if_the_build_has(project, packages):
    subprocess.check_call(
        ["tar", "xf", packages["archive"], "--strip-components=1"], cwd=project.path
    )
    if not (ROOT / "build/bin/muster-kernels-cuda").exists():
        pytest.skip("needs CUDA")
    libraries = {"LD_LIBRARY_PATH": "/usr/local/cuda/lib"}
    program = [project.path / "bin/muster-kernels-cuda", "--help"]
    assert b"--quick" in subprocess.check_output(program, env=libraries)


def test_no_file_names_the_conda_environment(packages, conda_bin):
    with zipfile.ZipFile(packages["wheel"]) as wheel, tarfile.open(packages["archive"]) as archive:
        files = {name: wheel.read(name) for name in wheel.namelist()}
        files.update({one.name: archive.extractfile(one).read() for one in archive if one.isfile()})
    prefix = bytes(conda_bin("portable").parent)
    assert [name for name, content in files.items() if prefix in content] == []


def test_kernels_and_forked_runners_run_under_glibc_228(project, installed):
    project.write("test_a.py", "import os\ndef test_a(): pass\ndef test_crash(): os.abort()")
    # Each preloaded runner executes muster again, as does the probe for GPUs.
    suites = f"suite.kernels.runner = 'kernels'\n{PYTEST}suite.unit.preload = ['json']"
    project.write("muster.toml", suites)
    done = installed.shell("muster run --json report.json")
    assert done.returncode == 1 and "killed by SIGABRT (Aborted)" in done.stdout, done
    kernels, unit = json.loads(project.read("report.json"))["legs"]
    assert kernels["status"] == "passed" and len(kernels["tests"]) > 100
    assert [test["outcome"] for test in unit["tests"]] == ["passed", "crashed"]
    assert "probe" not in installed.shell("muster doctor").stdout


def test_muster_and_the_tests_keep_their_libraries_apart(project, installed):
    for name in "libstdc++.so.6", "libcrypto.so.3":
        project.write(f"../theirs/{name}", "not for muster")
    project.write(
        "test_a.py",
        """
        import json, os
        def test_a():
            seen = {"variables": dict(os.environ), "maps": open("/proc/self/maps").read()}
            json.dump(seen, open("seen.json", "w"))
        """,
    )
    project.write("muster.toml", PYTEST)

    def seen_under(command):
        installed.output(command)
        return json.loads(project.read("seen.json"))

    theirs = f"LD_LIBRARY_PATH={project.scratch}/theirs"
    for setting in "", theirs:
        plain = seen_under(f"{setting} python -m pytest")
        ours = seen_under(f"{setting} muster run")
        assert "MUSTER_HARDWARE" in ours["variables"]
        assert f"{project.scratch}/venv/" not in ours["maps"]
        changed = {name for name, _ in ours["variables"].items() ^ plain["variables"].items()}
        assert not [name for name in changed if name == "PATH" or name.startswith("LD_")]
        assert not [name for name in changed if "SSL" in name or "GRPC" in name]


@pytest.mark.parametrize("family", ["debian", "red hat"])
def test_tls_trusts_the_authorities_of_the_system(
    project, fleet, old, packages, monkeypatch, request, family
):
    install_wheel(project, old, packages["wheel"])
    project.prefix = old.prefix
    monkeypatch.setattr(f"{__package__}.project.MUSTER", "muster")
    issuer = Issuer(project.scratch)
    request.addfinalizer(issuer.close)
    server, _ = certificate(project.scratch, "server")
    config = project.write(
        "../fleet.toml",
        f"""
        tls = {{ certificate = "server.pem", key = "server.key" }}
        [oidc.github]
        provider = "github"
        repository_id = 7
        issuer = "{issuer.url}"
        audience = "muster"
        project = "quant"
        """,
    )
    claims = {"repository_id": "7", "event_name": "push", "ref": "refs/heads/main"}
    signed = token(project.scratch, "oidc", issuer.sign(**claims))

    def trust(*authorities):
        bundle = "".join(path.read_text() for path in authorities)
        if family == "debian":
            folder = project.write(old.root / "etc/ssl/certs/ca-certificates.crt", bundle).parent
            for path in authorities:
                shutil.copy(path, folder)
            subprocess.run(["openssl", "rehash", folder], check=True, capture_output=True)
        else:
            for name in "cert.pem", "certs/ca-bundle.crt":
                project.write(old.root / "etc/pki/tls" / name, bundle)

    # gRPC checks the coordinator, and OpenSSL the issuer.
    trust(server)
    fleet.start("--config", config)
    refused = project.muster("runs", "--tls", "--token-file", signed)
    assert refused.code != 0 and "cannot get the issuer's keys" in refused.err, refused
    trust(server, issuer.authority)
    fleet.restart("--config", config)
    assert "there are no runs" in project.muster("runs", "--tls", "--token-file", signed).out


def test_the_kernel_cases_are_listed_from_python_under_glibc_228(project, old, packages):
    install_wheel(project, old, packages["wheel"])
    project.write(
        "test_a.py",
        """
        from muster.kernels import cases
        @cases("cast_to_fp8", formats=["e5m2"])
        def test_cast(x): pass
        """,
    )
    assert "test_cast[e5m2/saturate/every_bf16]" in old.output("python -m pytest --co -q")


def test_the_wheel_works_in_a_target_folder(project, old, packages):
    install_wheel(project, old, packages["wheel"], "--target ../target")
    assert old.output("../target/bin/muster --version").startswith("muster ")


@pytest.mark.parametrize("micromamba", [True, False], ids=["portable", "system"])
def test_pip_builds_and_installs_from_git(project, conda_bin, micromamba):
    venv, environment = project.scratch / "venv", dict(BUILDING)
    if micromamba:
        conda_bin("portable")
    else:
        environment.update(PATH="/usr/sbin:/usr/bin", XDG_CACHE_HOME=str(project.scratch))
        if shutil.which("micromamba", path=environment["PATH"]):
            pytest.skip("micromamba is among the system's programs")
    subprocess.check_call([sys.executable, "-m", "venv", venv])
    pip = [venv / "bin/pip", "install", "--no-index", "--no-cache-dir", f"git+{ROOT.as_uri()}"]
    subprocess.check_call(pip, env=environment)
    (about,) = venv.glob("lib/*/site-packages/muster_fleet-*/WHEEL")
    assert ("manylinux" in about.read_text()) == micromamba
    project.write("muster.toml", "suite.kernels.runner = 'kernels'")
    done = project.shell(f"PATH={venv}/bin:$PATH muster run")
    assert done.returncode == 0, done
