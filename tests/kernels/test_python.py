"""The package muster.kernels. What needs PyTorch runs in an environment of its own."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from paths import BIN_DIR, ROOT


def run_pytest(python, package, *arguments):
    # The outer pytest's settings, and any runner's descriptors, are not for the inner one.
    ours = ("PYTEST_", "PYTHON", "MUSTER_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    variables.update(PYTHONPATH=str(package), OMP_NUM_THREADS="1")
    command = [python, "-m", "pytest", "-q", "--noconftest", "-pno:cacheprovider", "-oaddopts="]
    done = subprocess.run([*command, *arguments], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("part", ["assertion", "decorator"])
def test_with_pytorch(conda_bin, part):
    checks = Path(__file__).with_name(f"python_{part}_checks.py")
    run_pytest(conda_bin("torch") / "python", BIN_DIR.parent / "python", checks)


def test_pytorchs_kernels_pass_the_example(conda_bin):
    example = ROOT / "examples/python_kernels/test_torch.py"
    small = "-k not (large or x4096x or x6144x or x1024x)"
    output = run_pytest(conda_bin("torch") / "python", BIN_DIR.parent / "python", example, small)
    assert "skipped" not in output


def test_the_wheel_holds_the_package_which_needs_only_the_c_library(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "deploy/packaging")
    from wheel_file import write_wheel

    tree, site = tmp_path / "tree", tmp_path / "site"
    install = ["cmake", "--install", BIN_DIR.parent, "--prefix", tree, "--component", "python"]
    subprocess.check_call(install)
    with zipfile.ZipFile(write_wheel(tree, "linux_any", tmp_path)) as wheel:
        wheel.extractall(site)
    assert [path.name for path in (site / "muster").iterdir()] == ["kernels"]
    needed = subprocess.check_output(["ldd", site / "muster/kernels/libmuster_kernels.so"])
    assert b"libc.so" in needed and b"libstdc++" not in needed and b"gomp" not in needed

    test = tmp_path / "test_cast.py"
    test.write_text(
        "from muster.kernels import cases\n"
        "@cases('cast_to_fp8', formats=['e5m2'], saturate=True)\n"
        "def test_cast(x): pass\n"
    )
    listed = run_pytest(sys.executable, site, "--collect-only", test)
    assert "test_cast[e5m2/saturate/every_bf16]" in listed and "non_finite" not in listed
