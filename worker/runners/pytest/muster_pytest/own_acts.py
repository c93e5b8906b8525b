"""Notices when a suite is about to do what each runner must do for itself.

A shared parent then forks, just before the act. docs/start-up.md lists the acts for users.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import inspect
import os
import random
import re
import socket
import subprocess
import tempfile
import threading
from types import FrameType
from typing import Any, Callable, Iterator

import pytest

from .slot import Slot

Test = Callable[..., bool]

# These only act for whoever calls them.
_AGENTS = {"os", "random", "secrets", "socket", "subprocess", "threading", "uuid"}
_AGENTS |= {__name__, f"{__package__}.generators", f"{__package__}.shared_parent"}
# What these find out or make is the same for all runners, or is gone when they return.
_HARMLESS = {"_pytest", "ctypes", "logging", "muster_pytest", "platform", "tempfile"}
_STANDARD_LIBRARY = os.path.dirname(random.__file__) + "/"
_NEW_FILE = os.O_CREAT | os.O_EXCL
_UNIQUE = re.compile(r"\d{6}|[0-9a-f]{8}")
_ABSENT = object()


def _caller() -> FrameType | None:
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__") in _AGENTS:
        frame = frame.f_back
    return frame


def _is_package(module: FrameType) -> bool:
    path = module.f_code.co_filename
    installed = "-packages/" in path or path.startswith(_STANDARD_LIBRARY)
    # pytest adds that name to the tests, the conftest.py files and the plugins that it rewrites.
    tests = "@py_builtins" in module.f_globals or os.path.basename(path).startswith("test_")
    return installed and not tests and module.f_globals.get("__name__") != "__main__"


def is_by_suite(*_: Any, **__: Any) -> bool:
    """False within the import of an installed package, since those are written to be forked."""
    frame = _caller()
    if frame is not None and frame.f_globals.get("__name__", "").split(".")[0] in _HARMLESS:
        return False
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame is None or not _is_package(frame)


def _always(*_: Any, **__: Any) -> bool:
    return True


def _claims_name(path: Any = None, flags: Any = 0, *_: Any, **__: Any) -> bool:
    """As a lock or a temporary file does, but not the search for a folder of temporary files."""
    frame = _caller()
    searches = frame is not None and frame.f_code.co_name == "_get_default_tempdir"
    return isinstance(flags, int) and flags & _NEW_FILE == _NEW_FILE and not searches


def makes_unique_folder(path: Any = "", *_: Any, **__: Any) -> bool:
    """If its name is from the clock or an address, it is too late for the runners to part."""
    return bool(_UNIQUE.search(os.path.basename(str(path)))) and is_by_suite()


def _only_asks() -> bool:
    """Whether a variable is read by `in`. All slots have the same ones."""
    frame = _caller()
    return frame is not None and frame.f_code.co_name == "__contains__"


def _seeds_itself(generator: Any, a: Any = None, *_: Any, **__: Any) -> bool:
    return a is None and is_by_suite()


class _StandIn:
    """For a function. Whoever imports it by name keeps it, so it equals the real one."""

    def __init__(self, function: Any, before: Callable[..., None]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._before = function, before

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        self._before(*arguments, **named)
        return self._function(*arguments, **named)

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self._function == other)

    def __hash__(self) -> int:
        return hash(self._function)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (self._function,)


class OwnActs:
    def __init__(self, slot: Slot, variables: list[str]) -> None:
        self._slot = slot
        self._variables = {*variables, *map(os.fsencode, variables)}
        self._watching = False
        self._undo = contextlib.ExitStack()

    def wrap(self, owner: Any, name: str, is_own: Test) -> None:
        """Until `stop`, a call for whose arguments `is_own` holds makes the runners part first."""
        function, earlier = getattr(owner, name, None), vars(owner).get(name, _ABSENT)
        if function is None:
            return

        def before(*arguments: Any, **named: Any) -> None:
            if self._watching and is_own(*arguments, **named):
                self._slot.require()

        @functools.wraps(function)
        def method(*arguments: Any, **named: Any) -> Any:
            before(*arguments, **named)
            return function(*arguments, **named)

        def undo() -> None:
            if vars(owner).get(name) is ours:
                delattr(owner, name) if earlier is _ABSENT else setattr(owner, name, earlier)

        ours = method if isinstance(owner, type) else _StandIn(function, before)
        setattr(owner, name, ours)
        self._undo.callback(undo)

    def _names_variable(self, environment: Any, name: Any, *_: Any) -> bool:
        return isinstance(name, (str, bytes)) and name in self._variables and not _only_asks()

    def watch(self) -> None:
        for name in ("__getitem__", "__setitem__", "__delitem__"):
            self.wrap(type(os.environ), name, self._names_variable)
        owner: object
        for owner, name in (
            (threading.Thread, "start"),
            (tempfile, "mkdtemp"),
            (pytest.TempPathFactory, "getbasetemp"),
            (fcntl, "flock"),
            (fcntl, "lockf"),
        ):
            self.wrap(owner, name, _always)
        self.wrap(os, "open", _claims_name)
        for owner, name in (
            (os, "getpid"),
            (os, "urandom"),
            (random, "_urandom"),
            (os, "fork"),
            (os, "system"),
            (subprocess.Popen, "__init__"),
            (socket.socket, "__init__"),
        ):
            self.wrap(owner, name, is_by_suite)
        self.wrap(random.Random, "seed", _seeds_itself)
        self._watching = True

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        watching, self._watching = self._watching, False
        yield
        self._watching = watching

    def stop(self) -> None:
        self._watching = False
        self._undo.close()
