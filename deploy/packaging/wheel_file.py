"""Writes an installed tree as the wheel muster-fleet."""

from __future__ import annotations

import base64
import hashlib
import re
import stat
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION: str = re.findall(r"project\(muster VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[
    0
]
STEM = f"muster_fleet-{VERSION}"
METADATA = f"""\
Metadata-Version: 2.1
Name: muster-fleet
Version: {VERSION}
Summary: Shards test suites across CPU, NVIDIA and AMD workers
"""

# Not lib/muster, as in the archive, since `pip install --target` drops a wheel's lib folder.
LIBRARIES = "libexec/muster"
# Where kernels/cmake/Python.cmake installs muster.kernels.
PYTHON_PACKAGE = "lib/python3/dist-packages/muster"
# The folders that the wheel takes from the tree, and where it keeps them. The programs themselves
# are its scripts, so no Python starts before them.
FOLDERS = {
    PYTHON_PACKAGE: "muster",
    "bin": f"{STEM}.data/scripts",
    LIBRARIES: f"{STEM}.data/data/{LIBRARIES}",
    "share/muster": f"{STEM}.data/data/share/muster",
}


def write_wheel(tree: Path, platform: str, out: Path) -> Path:
    tag = f"py3-none-{platform}"
    wheel = out / f"{STEM}-{tag}.whl"
    about = f"Wheel-Version: 1.0\nGenerator: muster\nRoot-Is-Purelib: false\nTag: {tag}\n"
    record_name = f"{STEM}.dist-info/RECORD"
    record = [f"{record_name},,\n"]

    with zipfile.ZipFile(wheel, "w") as archive:

        def add(name: str, content: bytes, executable: bool = False) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            record.append(f"{name},sha256={digest},{len(content)}\n")

        for folder, place in FOLDERS.items():
            for path in sorted(filter(Path.is_file, (tree / folder).rglob("*"))):
                name = f"{place}/{path.relative_to(tree / folder)}"
                add(name, path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))
        add(f"{STEM}.dist-info/METADATA", METADATA.encode())
        add(f"{STEM}.dist-info/WHEEL", about.encode())
        add(record_name, "".join(record).encode())
    return wheel
