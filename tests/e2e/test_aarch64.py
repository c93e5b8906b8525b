"""The code under Debian's compiler for aarch64."""

import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from paths import BIN_DIR, ROOT

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600)]

COMPILER = "aarch64-linux-gnu-g++"
CORES = len(os.sched_getaffinity(0))


@pytest.fixture(scope="module", autouse=True)
def toolchain():
    subprocess.check_call([ROOT / "scripts/install-packages", "aarch64"])


def test_the_cpu_kernels_build_and_pass_their_quick_cases_in_qemu(tmp_path):
    options = [
        *(f"-DCMAKE_CXX_COMPILER={COMPILER}", "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"),
        *("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"),
        *("-DMUSTER_KERNELS_CUDA=OFF", "-DMUSTER_KERNELS_HIP=OFF"),
    ]
    subprocess.check_call(["cmake", "-S", ROOT / "kernels", "-B", tmp_path, "-GNinja", *options])
    subprocess.check_call(["cmake", "--build", tmp_path, "--parallel", str(CORES)])
    program = tmp_path / "bin/muster-kernels-cpu"
    command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program, "--quick"]
    assert re.search(r"\b[1-9]\d* passed", subprocess.check_output(command, text=True))


def test_the_compiler_accepts_every_file_of_the_fleet(tmp_path):
    """Nothing is linked, for lack of libraries for aarch64. Their headers are the host's."""
    build = BIN_DIR.parent
    entries = [
        entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if not {ROOT / "kernels", ROOT / "tests", build / "tests"}
        & set(Path(entry["file"]).parents)
    ]
    # Its definitions are those that all the others have too.
    plainest = next(entry for entry in entries if "/muster_common.dir/" in entry["command"])
    host = subprocess.check_output(["g++", "-print-multiarch"], text=True).strip()

    def complaints(entry, *arguments):
        flags = shlex.split(entry["command"].partition(" -o ")[0])[1:]
        command = [COMPILER, *flags, "-Werror", f"-idirafter/usr/include/{host}", *arguments]
        done = subprocess.run(command, cwd=entry["directory"], capture_output=True, text=True)
        return done.returncode and done.stderr

    # Precompiled, these headers more than halve the time.
    shared = tmp_path / "shared.h"
    names = re.findall(r"<\S+>", (ROOT / "cmake/Precompile.cmake").read_text())
    shared.write_text("".join(f"#include {name}\n" for name in names))
    assert not complaints(plainest, "-x", "c++-header", shared)

    def check(entry):
        return complaints(entry, "-fsyntax-only", "-include", shared, entry["file"])

    with ThreadPoolExecutor(CORES) as pool:
        assert not "".join(filter(None, pool.map(check, entries)))
