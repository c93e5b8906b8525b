"""What pip calls to build muster from its source (PEP 517)."""

from __future__ import annotations

import os
import platform
import subprocess
import tempfile
from pathlib import Path

from portable_packages import make_wheel
from wheel_file import METADATA, ROOT, STEM, write_wheel

NO_MICROMAMBA = 3


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    """Chooses a build as scripts/package does for the archive."""
    out = Path(wheel_directory)
    if "MUSTER_BUILD_DIR" in os.environ:
        return _make_system_wheel(Path(os.environ["MUSTER_BUILD_DIR"]), out).name
    conda = subprocess.run(
        [ROOT / "scripts/conda-env", "portable"], stdout=subprocess.PIPE, text=True
    )
    if conda.returncode == NO_MICROMAMBA:
        _run_script("build")
        return _make_system_wheel(ROOT / "build", out).name
    conda.check_returncode()
    _run_script("build-portable")
    return make_wheel(Path(conda.stdout.strip()), out).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Holds the files of the last commit."""
    sdist = Path(sdist_directory, f"{STEM}.tar.gz").resolve()
    with tempfile.TemporaryDirectory() as folder:
        about = Path(folder, "PKG-INFO")
        about.write_text(METADATA)
        options = [f"--prefix={STEM}/", f"--add-file={about}", f"--output={sdist}"]
        subprocess.check_call(["git", "archive", *options, "HEAD"], cwd=ROOT)
    return sdist.name


def _run_script(name: str) -> None:
    if subprocess.call([ROOT / "scripts" / name]) != 0:
        raise SystemExit(f"scripts/{name} failed; docs/deploy.md says what a build needs")


def _make_system_wheel(build: Path, out: Path) -> Path:
    """It uses this system's libraries, so its tag promises nothing about any other."""
    with tempfile.TemporaryDirectory() as tree:
        subprocess.check_call(["cmake", "--install", build, "--prefix", tree, "--strip"])
        return write_wheel(Path(tree), f"linux_{platform.machine()}", out)
