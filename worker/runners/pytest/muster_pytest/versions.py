"""The versions in use. It is also run as a script, for other runners."""

from __future__ import annotations

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import sys


def _of_package(name: str) -> str:
    imported = getattr(sys.modules.get(name), "__version__", None)
    if isinstance(imported, str):
        return str(imported)
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return ""


def _of_gpu_runtime() -> dict[str, str]:
    """What torch was built for, without the seconds that it takes to import."""
    with contextlib.suppress(Exception):
        origin = getattr(importlib.util.find_spec("torch"), "origin", "")
        with open(os.path.join(os.path.dirname(origin), "version.py"), encoding="utf-8") as file:
            found = re.findall(r"^(cuda|hip)\b.*= *['\"](.+)['\"]", file.read(), re.MULTILINE)
        return {"rocm" if name == "hip" else name: version for name, version in found}
    return {}


def versions() -> dict[str, str]:
    wanted = {"pytest", "torch", *os.environ.get("MUSTER_EXPECT", "").split()}
    found = {name: _of_package(name) for name in wanted}
    found.update(_of_gpu_runtime() if found["torch"] else {}, python=platform.python_version())
    return {name: version for name, version in found.items() if version}


if __name__ == "__main__":
    print(json.dumps(versions()))
