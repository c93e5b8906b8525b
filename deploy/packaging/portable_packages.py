"""Packs the build of scripts/build-portable. Usage: portable_packages.py CONDA_PREFIX FOLDER"""

from __future__ import annotations

import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from portable_tree import CUDA_PROGRAM, OLDEST_GLIBC, install_portable
from wheel_file import LIBRARIES, ROOT, VERSION, write_wheel

BUILD = ROOT / "build-portable"


def make_archive(prefix: Path, out: Path) -> Path:
    name = f"muster-{VERSION}"
    archive = out / f"{name}-linux-{platform.machine()}.tar.gz"
    with tempfile.TemporaryDirectory() as stage:
        install_portable(prefix, BUILD, Path(stage, name), "lib/muster")
        options = ["--create", "--gzip", "--owner=0", "--group=0"]
        subprocess.check_call(["tar", *options, "--file", archive, "-C", stage, name])
    return archive


def make_wheel(prefix: Path, out: Path) -> Path:
    with tempfile.TemporaryDirectory() as tree:
        install_portable(prefix, BUILD, Path(tree), LIBRARIES)
        # A manylinux wheel may need no library of the system's but glibc.
        Path(tree, CUDA_PROGRAM).unlink(missing_ok=True)
        return write_wheel(Path(tree), f"manylinux_2_{OLDEST_GLIBC}_{platform.machine()}", out)


if __name__ == "__main__":
    for make in make_archive, make_wheel:
        print(make(Path(sys.argv[1]), Path(sys.argv[2])))
