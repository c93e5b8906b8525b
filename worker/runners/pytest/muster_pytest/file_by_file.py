"""Makes a process collect one test file, or survey them all, for reuse.

The other half is per_file_runner.cc.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any, Generator, Iterator

import pytest

from . import observed
from .preloading import Preloading

# pytest calls these for all tests, in whichever folder a conftest.py has them.
_WIDE_HOOKS = (
    "addhooks",
    "addoption",
    "collection_finish",
    "collection_modifyitems",
    "configure",
    "make_parametrize_id",
    "plugin_registered",
    "report_teststatus",
    "runtest_protocol",
    "runtestloop",
    "sessionfinish",
    "unconfigure",
)


def _wide_conftests(config: pytest.Config) -> list[str]:
    hooks = (getattr(config.hook, f"pytest_{name}").get_hookimpls() for name in _WIDE_HOOKS)
    names = {one.plugin_name for implementations in hooks for one in implementations}
    return sorted(name for name in names if name.endswith("/conftest.py"))


def _signatures(session: pytest.Session) -> dict[str, str]:
    """By file: a digest of all that plugins and other files can have done to its tests."""
    config = session.config
    wide = ascii([os.path.relpath(path, config.rootpath) for path in _wide_conftests(config)])
    lines: dict[str, list[str]] = defaultdict(lambda: [wide])
    for item in session.items:
        marks = sorted(mark.name for mark in item.iter_markers())
        fixtures = sorted(getattr(item, "fixturenames", ()))
        lines[str(item.path)].append(ascii((item.nodeid, marks, fixtures)))
    return {
        path: hashlib.sha256("\n".join(sorted(own)).encode()).hexdigest()[:32]
        for path, own in lines.items()
    }


class _Entries(contextlib.nullcontext):  # type: ignore[type-arg]
    """Stands for what os.scandir gives."""

    def __init__(self, entries: list[os.DirEntry[str]]) -> None:
        super().__init__(self)
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[os.DirEntry[str]]:
        return self._entries


class Survey:
    """Collects everything, and writes down what the processes of single files must match."""

    def __init__(self, scope: dict[str, Any], preloading: Preloading) -> None:
        self._path = Path(scope["survey"])
        self._preloading = preloading
        preloading.watch_variables()
        preloading.share_imports(scope["imports"])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        found = {
            "signatures": _signatures(session),
            "conftests": _wide_conftests(session.config),
            "preload": self._preloading.choose(),
            "may_learn": self._preloading.may_learn,
        }
        self._path.write_text(json.dumps(found, ensure_ascii=False), "utf-8", "replace")


class OneFile:
    """Keeps pytest from looking at any other test file."""

    def __init__(self, scope: dict[str, Any], preloading: Preloading) -> None:
        self._file = Path(scope["file"])
        wanted = [self._file, *map(Path, scope["conftests"])]
        self._way = {step for path in wanted for step in (path, *path.parents)}
        self._names = {step.name for step in self._way}
        self._signature = scope["signature"]
        self._may_learn = scope["may_learn"]
        self._preloading = preloading

    def _leads_here(self, path: str | Path) -> bool:
        return Path(os.path.abspath(path)) in self._way

    def _arguments(self, config: pytest.Config) -> list[str]:
        paths = [config.invocation_params.dir / str(one).partition("::")[0] for one in config.args]
        with observed.hushed():  # With --pyargs, one that is no path names a module.
            return [
                argument
                for argument, path in zip(config.args, paths)
                if self._leads_here(path) or not os.path.exists(path)
            ]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, None, None]:
        config, scandir = session.config, os.scandir

        def narrowed(path: Any = ".") -> Any:
            if not observed.is_called_by("_pytest"):
                return scandir(path)
            with observed.hushed(), scandir(path) as entries:
                return _Entries(
                    [
                        one
                        for one in entries
                        if one.name == "__init__.py"
                        or (one.name in self._names and self._leads_here(one.path))
                    ]
                )

        arguments, config.args = config.args, self._arguments(config)
        os.scandir = narrowed
        yield
        config.args = arguments
        if os.scandir is narrowed:
            os.scandir = scandir

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """Ends the session before it is ready, unless the file is as the survey found it."""
        if session.testsfailed or _signatures(session).get(str(self._file)) != self._signature:
            return True
        self._preloading.tell_of_shadows()
        return None

    def pytest_unconfigure(self) -> None:
        if self._may_learn:
            self._preloading.pass_on()


def for_scope(preloading: Preloading | None) -> Survey | OneFile | None:
    """The plugin for what the worker has asked of this process."""
    path = os.environ.pop("MUSTER_SCOPE", "")
    if not path or preloading is None:
        return None
    scope = json.loads(Path(path).read_bytes())
    if "survey" in scope:
        return Survey(scope, preloading)
    return OneFile(scope, preloading) if "file" in scope else None
