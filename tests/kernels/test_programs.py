"""The validation programs as they are built, and the package as it is installed."""

import re
import shutil
import subprocess

import pytest
from paths import BIN_DIR, ROOT


def run(*command, **more):
    done = subprocess.run(command, capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def passes_in_emulation(pattern):
    output = run(BIN_DIR / "muster-kernels-emulated", f"--only=emulated-{pattern}")
    return int(re.search(r"(\d+) passed, 0 failed", output)[1]), output


@pytest.mark.parametrize("architecture", ["sm_80", "gfx950"])
def test_every_operation_passes_in_emulation(architecture):
    """The end-to-end tests run sm_90, gfx942 and the CPU's backends."""
    passed, output = passes_in_emulation(f"{architecture}/*")
    assert passed > 500
    assert "its matrix unit takes only e4m3fn and e5m2" in output


@pytest.mark.parametrize(
    "pattern", ["sm_89-qmma/*", "sm_100-tcgen05/*", "sm_120-qmma/*", "other_amd/*x29x*"]
)
def test_what_only_one_architecture_runs_passes_in_emulation(pattern):
    assert passes_in_emulation(pattern)[0] > 100


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_all_architectures_pass_in_emulation():
    assert passes_in_emulation("*")[0] > 4000


@pytest.mark.parametrize(
    "architecture, own",
    [("sm_89", "qmma"), ("sm_90", "wgmma"), ("sm_100", "tcgen05"), ("sm_120", "qmma")],
)
def test_the_health_check_uses_the_architectures_own_fp8_instructions(architecture, own):
    quick = [BIN_DIR / "muster-kernels-emulated", "--quick", f"--only=emulated-{architecture}*"]
    assert f"emulated-{architecture}-{own}/fp8_matmul/e4m3fn_row" in run(*quick, "--list")
    assert "6 passed, 0 failed" in run(*quick)


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("path", ["portable", "avx2", "avx512"])
def test_every_f32_casts_as_in_the_reference(path):
    program = [BIN_DIR / "muster-kernels-cpu", "--exhaustive", f"--only={path}/*/every_f32/*"]
    output = subprocess.run(program, capture_output=True, text=True).stdout
    if "needs an x86-64 CPU" in output:
        pytest.skip(output.splitlines()[0])
    assert output == "160 passed, 0 failed, 0 skipped\n"


def test_a_user_checks_their_own_kernel_through_the_installed_package(tmp_path):
    prefix, source, build = (tmp_path / name for name in ("prefix", "source", "build"))
    run("cmake", "--install", BIN_DIR.parent, "--prefix", prefix)
    shutil.copytree(ROOT / "examples/own_kernel", source)
    cache = (BIN_DIR.parent / "CMakeCache.txt").read_text().splitlines()
    (compiler,) = [f"-D{line}" for line in cache if line.startswith("CMAKE_CXX_COMPILER:")]
    run("cmake", "-S", source, "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", compiler)
    run("cmake", "--build", build)
    check = [build / "check-own-kernel", "--only=*/g64*"]
    output = run(*check)
    assert "on own: it is for at most 16 rows" in output and " passed, 0 failed" in output

    main = source / "main.cc"
    main.write_text(main.read_text().replace("k % 2 * 4", "(k + 1) % 2 * 4"))
    run("cmake", "--build", build)
    output = subprocess.run(check, capture_output=True, text=True).stdout
    rerun = re.search(r"rerun: (.*)", output)[1]
    again = subprocess.run(rerun, shell=True, capture_output=True, text=True)
    assert again.returncode == 1 and again.stdout.splitlines()[1] in output
