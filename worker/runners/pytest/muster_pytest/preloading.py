"""Chooses the packages that a parent imports once, for all test files.

Its lists have a module on each line. A name after ! is one that the suite takes from its own tree,
so the parent must not come to import another of that name.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.machinery
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from types import FrameType
from typing import Any

from . import observed

# A package of fewer modules is quick to import, and so stays an input of its own tests alone.
_LEAST_MODULES = 30
_SHARING_SECONDS = 0.2
_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri")


def _top(name: str) -> str:
    return name.partition(".")[0]


def _origin(module: object) -> object:
    """Its file, if it has one. This wakes no lazy module."""
    with contextlib.suppress(AttributeError):
        spec = object.__getattribute__(module, "__dict__").get("__spec__")
        return spec.origin if spec.has_location else None
    return None


def _has_gpu_open() -> bool:
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{name}").startswith(_DEVICES):
                return True
    return False


def _is_by_package(frame: FrameType | None) -> bool:
    """Whether the code that runs there is part of the import of an installed package."""
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__name__") == "__main__":
        return False
    return not observed.is_in_tree(frame.f_code.co_filename)


class Preloading:
    """The parent makes it, and each process that it forks has a copy."""

    def __init__(self, folder: str) -> None:
        self._wanted = Path(folder, "preload-wanted")
        self._taken = Path(folder, "preload-taken")
        self._path = list(sys.path)
        self._first = set(sys.modules)
        self._known = set(sys.modules)
        self.may_learn = os.environ.get("MUSTER_AUTO_PRELOAD") != "0"
        self._before_variables: list[str] = []

    def take(self) -> bool:
        """In the parent. Returns whether it is still fit to fork."""
        threads = threading.active_count()
        names = self._taken.read_text("utf-8").split()
        for name in names:
            if not name.startswith("!"):
                with contextlib.suppress(Exception):  # A test that needs it will say why.
                    importlib.import_module(name)
        self._known.update(sys.modules)
        new = self._known - self._first
        gc.freeze()  # Or each process would copy all the pages that the collector goes through.
        with observed.hushed():
            unfit = threading.active_count() > threads or _has_gpu_open()
        return not unfit and not any(name[1:] in new for name in names if name.startswith("!"))

    def watch_variables(self) -> None:
        """Packages read variables on import, so none may be imported ahead of the suite's own."""

        def audit(event: str, arguments: Any) -> None:
            if not self.may_learn or event not in ("os.putenv", "os.unsetenv"):
                return
            ours = os.fsdecode(arguments[0]).startswith(("MUSTER_", "PYTEST_"))
            if not ours and not _is_by_package(sys._getframe(1)):
                self.may_learn = False
                self._before_variables = list(sys.modules)

        sys.addaudithook(audit)

    def share_imports(self, path: str) -> None:
        """Keeps a list in that file, so that other slots' parents need not wait for the survey."""
        due = time.monotonic() + _SHARING_SECONDS

        def audit(event: str, _: object) -> None:
            nonlocal due
            if event != "import" or time.monotonic() < due:
                return
            due = float("inf")
            with observed.hushed(), contextlib.suppress(Exception):  # It only saves time.
                Path(path + ".part").write_text("\n".join(self.choose()), "utf-8")
                os.replace(path + ".part", path)
            due = time.monotonic() + _SHARING_SECONDS

        sys.addaudithook(audit)

    def _finds_too(self, name: str) -> bool:
        """Whether the parent would import the same package as this process has."""
        with observed.hushed():
            spec = importlib.machinery.PathFinder.find_spec(name, self._path)
        return spec is not None and spec.origin == _origin(sys.modules.get(name))

    def choose(self) -> list[str]:
        loaded = list(sys.modules) if self.may_learn else self._before_variables
        new = [name for name in loaded if name not in self._known and name in sys.modules]
        tops = {
            name: _origin(sys.modules.get(name)) for name in list(sys.modules) if "." not in name
        }
        own = {name for name in tops.keys() - self._known if observed.is_in_tree(tops[name])}
        sizes = Counter(map(_top, loaded))
        large = {
            name
            for name in set(map(_top, new)) - own - {"_pytest", _top(__name__)}
            if sizes[name] >= _LEAST_MODULES
            and not observed.is_in_tree(tops.get(name))
            and self._finds_too(name)
        }
        chosen = [name for name in new if _top(name) in large and _origin(sys.modules[name])]
        return chosen and chosen + [f"!{name}" for name in sorted(own)]

    def pass_on(self) -> None:
        """For a process whose tests have imported more."""
        with contextlib.suppress(Exception):  # It only saves time, and tests leave all kinds.
            if chosen := self.choose():
                self._wanted.write_text("\n".join(chosen), "utf-8")

    def tell_of_shadows(self) -> None:
        """But for the parent, these modules would have been looked for in the tree."""
        names = {_top(name) for name in self._known - self._first}
        for folder in filter(observed.is_in_tree, sys.path if names else []):
            for name in names:
                observed.tell("module", os.path.join(folder, name))
