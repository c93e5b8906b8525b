"""Installs the build of scripts/build-portable as a tree that needs nothing but glibc 2.28."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from pathlib import Path

from wheel_file import PYTHON_PACKAGE

OLDEST_GLIBC = 28  # 2.28, as the sysroot in scripts/conda-env.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(anl|c|cublasLt|dl|m|pthread|resolv|rt|util)\.so")
CUDA_PROGRAM = "bin/muster-kernels-cuda"

# Libraries look for settings, certificates and plugins in their conda prefix, which on another
# machine is missing, or is somebody else's. These are looked for in the system's folders instead.
# The first match counts.
SYSTEM_PATHS = {
    "/ssl/certs": "/etc/ssl/certs",  # The authorities of Debian, Ubuntu and SUSE.
    "/ssl/cert.pem": "/etc/pki/tls/cert.pem",  # Those of Red Hat's family.
    "/etc": "/etc",
    # The system's openssl.cnf and plugins are for its own versions of the libraries.
    "": "/etc/muster",
}


def install_portable(prefix: Path, build: Path, tree: Path, libraries: str) -> None:
    """`prefix` is the conda environment, and `libraries` the folder of the tree for its files."""
    _run(prefix, "cmake", "--install", build, "--prefix", tree, "--strip")
    programs = sorted((tree / "bin").iterdir())
    originals = _needed_libraries(prefix, programs)
    (tree / libraries).mkdir(parents=True)
    copies = [Path(shutil.copy(path, tree / libraries)) for path in originals]
    _run(prefix, "strip", "--strip-unneeded", *copies)
    # Unlike RUNPATH, RPATH comes before the LD_LIBRARY_PATH that a user has set for the tests.
    _run(prefix, "patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", *copies)
    # The second is their place in a wheel that is only unpacked, as auditwheel reads it.
    folders = f"$ORIGIN/../{libraries}:$ORIGIN/../data/{libraries}"
    _run(prefix, "patchelf", "--force-rpath", "--set-rpath", folders, *programs)
    if (tree / CUDA_PROGRAM).exists():
        # After the user's LD_LIBRARY_PATH, which may name their CUDA.
        folders = f"$ORIGIN/../{libraries}:/usr/local/cuda/lib64"
        _run(prefix, "patchelf", "--set-rpath", folders, tree / CUDA_PROGRAM)
    binding = tree / PYTHON_PACKAGE / "kernels/libmuster_kernels.so"
    # It shares a process with the user's libraries, so it may bring none of its own.
    if needed := _needed_libraries(prefix, [binding]):
        raise SystemExit(f"{binding.name} needs {needed[0].name}, and must need only glibc")
    _run(prefix, "patchelf", "--remove-rpath", binding)
    for path in [*programs, *copies, binding]:
        _replace_prefix(prefix, path)
        _check_glibc(prefix, path)
    _copy_licences(prefix, originals, tree / "share/muster/copyright")


def _run(prefix: Path, program: str, *arguments: str | Path) -> str:
    """Runs a tool of the environment, where those of binutils begin with the target's name."""
    tools = prefix / "bin"
    tool = next(tools.glob(f"*-conda-linux-gnu-{program}"), tools / program)
    return subprocess.check_output([tool, *arguments], text=True)


def _needed_libraries(prefix: Path, programs: list[Path]) -> list[Path]:
    found: set[Path] = set()
    unread = list(programs)
    while unread:
        for name in _run(prefix, "patchelf", "--print-needed", unread.pop()).split():
            library = prefix / "lib" / name
            if not SYSTEM_LIBRARY.match(name) and library not in found:
                found.add(library)
                unread.append(library)
    return sorted(found)


def _replace_prefix(prefix: Path, path: Path) -> None:
    content = path.read_bytes()
    for rest, system_path in SYSTEM_PATHS.items():
        for spelling in prefix.resolve(), prefix:
            old = f"{spelling}{rest}".encode()
            # More slashes name the same file, and keep every offset as it is.
            content = content.replace(old, system_path.encode().rjust(len(old), b"/"))
    path.write_bytes(content)


def _check_glibc(prefix: Path, path: Path) -> None:
    versions = re.findall(r"GLIBC_2\.(\d+)", _run(prefix, "objdump", "--private-headers", path))
    newest = max(map(int, versions), default=0)
    if newest > OLDEST_GLIBC:
        raise SystemExit(
            f"{path.name} needs glibc 2.{newest}, and the packages promise 2.{OLDEST_GLIBC}; "
            "name an older version of it in scripts/conda-env"
        )


def _copy_licences(prefix: Path, libraries: list[Path], folder: Path) -> None:
    names = {f"lib/{library.resolve().name}" for library in libraries}
    folder.mkdir()
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if names.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["extracted_package_dir"])
        if not unpacked.is_dir():
            raise SystemExit(
                f"the licence of {package['name']} has left micromamba's cache; "
                f"delete {prefix} and try again"
            )
        files = [*unpacked.glob("info/licenses/**/*"), *unpacked.glob("share/licenses/**/*")]
        title = f"{package['name']} {package['version']}, from conda-forge: {package['license']}\n"
        texts = [file.read_bytes() for file in sorted(files) if file.is_file()]
        (folder / package["name"]).write_bytes(b"\n".join([title.encode(), *texts]))
