"""The CUDA and HIP programs without a GPU: their code, and what they make of a stand-in."""

import os
import re
import shutil
import subprocess

import pytest
from paths import BIN_DIR, ROOT

HIDDEN = {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}
NO_KERNEL_IMAGE, ILLEGAL_ADDRESS = 209, 700


def attempt(*command, **variables):
    environment = {**os.environ, **HIDDEN, **{k: str(v) for k, v in variables.items()}}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def run(*command, **variables):
    done = attempt(*command, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(*command, **variables):
    done = attempt(*command, **variables)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def backends(listing):
    return list(dict.fromkeys(line.split("/")[0] for line in listing.splitlines()))


@pytest.fixture
def cuda():
    if not shutil.which("nvcc") and not os.environ.get("CI"):
        pytest.skip("needs nvcc")
    return BIN_DIR / "muster-kernels-cuda"


@pytest.fixture
def stand_in_cuda(cuda):
    return cuda.with_name("kernels_on_stand_in_cuda")


WIDE = ["HMMA.16816.F32 ", "HMMA.16816.F32.BF16", "IMMA.16832.S8.S8"]
CASTS = ["SATFINITE.E4M3", "SATFINITE.E5M2"]
QMMA = [f"QMMA.16832.F32.{a}.{b}" for a in ("E4M3", "E5M2") for b in ("E4M3", "E5M2")]
TCGEN05 = ["UTCQMMA", "LDTM", "UTMALDG"]
CUDA_CODE = {
    "sm_80": WIDE,
    "sm_89": WIDE + CASTS + QMMA,
    "sm_90a": [*WIDE, *CASTS, "QGMMA.64x128x32.F32.E4M3.E5M2", "UTMALDG", "USETMAXREG"],
    "sm_100": WIDE + CASTS,
    "sm_100a": TCGEN05,
    "sm_103a": TCGEN05,
    "sm_120": WIDE + CASTS + QMMA,
}


@pytest.mark.parametrize("architecture", CUDA_CODE)
def test_cuda_is_built_with_tensor_core_instructions(cuda, conda_bin, architecture):
    tools = conda_bin("cuda")
    code = run(tools / "cuobjdump", "-sass", "-arch", architecture, cuda, NVDISASM_PATH=tools)
    assert [each for each in CUDA_CODE[architecture] if each not in code] == []
    assert not re.search(r"\b(LDL|STL)\b", code), "registers spill"


def test_cuda_without_a_gpu_is_an_error(cuda):
    assert "CUDA error while looking for a GPU" in refusal(cuda)


@pytest.mark.parametrize(
    "sm, own",
    [
        (86, []),
        (89, ["cuda-qmma"]),
        (90, ["cuda-wgmma"]),
        (100, ["cuda-tcgen05"]),
        (103, ["cuda-tcgen05"]),
        (110, []),
        (121, ["cuda-qmma"]),
    ],
)
def test_an_nvidia_gpu_is_checked_with_its_own_fp8_instructions(stand_in_cuda, sm, own):
    assert backends(run(stand_in_cuda, "--quick", "--list", STAND_IN_SM=sm)) == ["cuda", *own]


def test_cublaslt_that_cannot_start_leaves_the_other_backends(stand_in_cuda):
    listing = run(stand_in_cuda, "--list", STAND_IN_SM=90)
    assert backends(listing) == ["cuda", "cuda-wgmma", "cublaslt"]


def test_an_nvidia_gpu_without_code_is_told_from_a_broken_one(stand_in_cuda):
    assert "holds no code for sm_75 (Stand-in)" in refusal(stand_in_cuda, STAND_IN_SM=75)
    missing = refusal(stand_in_cuda, STAND_IN_SM=110, STAND_IN_ERROR=NO_KERNEL_IMAGE)
    assert "holds no code for sm_110" in missing and "-DCMAKE_CUDA_ARCHITECTURES=110" in missing
    broken = refusal(stand_in_cuda, STAND_IN_SM=110, STAND_IN_ERROR=ILLEGAL_ADDRESS)
    assert "error while loading the kernels" in broken and "holds no code" not in broken


def build_hip(folder, *options):
    """By the kernels' own project."""
    toolchain = run(ROOT / "scripts/hip-toolchain").splitlines()
    build = BIN_DIR.parent / folder
    strict = ["-DCMAKE_COMPILE_WARNING_AS_ERROR=ON", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    configure = ["cmake", "-S", ROOT / "kernels", "-B", build, "-GNinja"]
    run(*configure, "-DMUSTER_KERNELS_CUDA=OFF", *strict, *toolchain, *options)
    run("cmake", "--build", build, "--parallel", "2", "--target", "muster-kernels-hip")
    return build / "bin/muster-kernels-hip"


def amd_code(program, architecture, folder):
    bundle, device = folder / "bundle", folder / architecture
    run("llvm-objcopy-22", f"--dump-section=.hip_fatbin={bundle}", program, folder / "copy")
    target = f"--targets=hipv4-amdgcn-amd-amdhsa--{architecture}"
    files = [f"--input={bundle}", f"--output={device}"]
    run("clang-offload-bundler-22", "--unbundle", "--type=o", target, *files)
    return run("llvm-objdump-22", "--disassemble", device)


@pytest.fixture
def stand_in_hip(conda_bin, tmp_path):
    """Gives the variables under which the program finds a GPU of some architecture."""
    headers = conda_bin("rocm").parent / "include"

    def variables(architecture):
        library = tmp_path / "stand_in.so"
        if not library.exists():
            flags = ["-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__", "-isystem", headers]
            run("clang++-22", *flags, ROOT / "tests/kernels/stand_in_hip.cc", "-o", library)
        return {"LD_PRELOAD": library, "STAND_IN_GFX": f"{architecture}:sramecc+:xnack-"}

    return variables


@pytest.mark.timeout(1200)
def test_hip_is_built_with_mfma_for_gfx942_and_gfx950(stand_in_hip, tmp_path):
    program = build_hip("hip")
    assert "HIP error while looking for a GPU" in refusal(program)
    for architecture, formats in [
        ("gfx942", "e4m3fnuz and e5m2fnuz"),
        ("gfx950", "e4m3fn and e5m2"),
    ]:
        code = amd_code(program, architecture, tmp_path)
        for ending in ("x32_fp8_fp8", "x32_bf8_fp8", "x16_bf16"):
            assert f"v_mfma_f32_16x16{ending}" in code
        assert "v_mfma_i32_16x16x32_i8" in code and "v_cvt_pk_fp8_f32" in code
        assert "scratch_" not in code, "registers spill"
        output = attempt(program, "--quick", **stand_in_hip(architecture)).stdout
        assert f"its matrix unit takes only {formats}\n" in output
    missing = refusal(program, **stand_in_hip("gfx90a"))
    assert "holds no code for gfx90a (Stand-in)" in missing
    assert "-DCMAKE_HIP_ARCHITECTURES=gfx90a" in missing


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_hip_is_built_for_the_architectures_that_a_user_names(stand_in_hip, tmp_path):
    program = build_hip("hip-named", "-DCMAKE_HIP_ARCHITECTURES=gfx90a:xnack-;gfx1100")
    for architecture in ("gfx90a:xnack-", "gfx1100"):
        code = amd_code(program, architecture, tmp_path)
        assert "ds_bpermute_b32" in code and "v_mfma" not in code
        variables = stand_in_hip(architecture.split(":")[0])
        assert backends(run(program, "--list", **variables)) == ["hip"]
    assert "holds no code for gfx942" in refusal(program, **stand_in_hip("gfx942"))
