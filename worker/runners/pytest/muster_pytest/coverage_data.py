"""Brings every runner's coverage to the process that reports on it."""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
import sys
from pathlib import Path
from typing import Any, Generator

import pytest

from . import portable
from .channel import Channel
from .internals import Internals
from .journal import Journal

# In a runner's journal, with or without coverage.py's suffix.
_DATA = "coverage"
# The data comes back from a fleet under this name too.
_ARTIFACT = ".muster-coverage"


def _move_paths(data: Path, old_root: str, new_root: str) -> None:
    if old_root != new_root:
        with contextlib.closing(sqlite3.connect(data)) as database, database:
            database.execute(
                "UPDATE OR IGNORE file SET path = :new || substr(path, length(:old) + 1) "
                "WHERE substr(path, 1, length(:old) + 1) = :old || '/'",
                {"old": old_root, "new": new_root},
            )


def _own_root() -> str:
    """As coverage.py writes it."""
    return os.path.realpath(portable.OWN_ROOT) if portable.OWN_ROOT else ""


class CoverageData:
    def __init__(self, channel: Channel, internals: Internals, journal: Journal | None) -> None:
        """Only a runner has a journal."""
        self._channel = channel
        self._internals = internals
        self._journal = journal
        self._data: Path | None = None
        self._partial = False

    def pytest_configure(self, config: pytest.Config) -> None:
        coverage = self._internals.coverage(config)
        if coverage is not None:
            self._data = Path(coverage.get_option("run:data_file")).absolute()

    def warn_of_plain_coverage(self) -> None:
        """For a leg with several processes."""
        current = getattr(getattr(sys.modules.get("coverage"), "Coverage", None), "current", None)
        coverage = current() if current and self._data is None else None
        if coverage is not None and not coverage.get_option("run:parallel"):
            self._channel.warn(
                "each process overwrites the data of `coverage run`; "
                "give it -p and run `coverage combine`, or use pytest-cov"
            )

    def leave_to_controller(self, config: pytest.Config) -> None:
        self._partial = True
        self._internals.hold_back_coverage_reports(config)

    def gather(self, config: pytest.Config, began: dict[Path, Any], ended: set[Path]) -> None:
        """Puts the runners' data where pytest-cov will combine it with its own."""
        if self._data is None:
            return self.warn_of_plain_coverage()
        # This process has imported little of what is measured.
        coverage = self._internals.coverage(config)
        quiet = ["no-data-collected", "module-not-imported", "module-not-measured"]
        coverage.set_option(
            "run:disable_warnings", [*coverage.get_option("run:disable_warnings"), *quiet]
        )
        self._data.parent.mkdir(parents=True, exist_ok=True)
        for folder, about in began.items():
            for source in folder.glob(f"{_DATA}*"):
                copy = Path(f"{self._data}.{folder.parent.name}.{folder.name}.{source.name}")
                shutil.copyfile(source, copy)
                with contextlib.suppress(sqlite3.Error):  # coverage.py will say what is wrong.
                    _move_paths(copy, os.fsdecode(bytes.fromhex(about["root"])), _own_root())
        if began.keys() - ended:
            self._channel.warn(
                "pytest-cov: coverage lacks the tests that ran in a process before it crashed"
            )

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self, config: pytest.Config) -> None:
        if self._data is None or hasattr(config, "workerinput") or not self._data.is_file():
            return
        if self._partial and self._journal is not None:
            with contextlib.suppress(shutil.SameFileError):  # A rank above 0 has written it there.
                shutil.copyfile(self._data, self._journal.folder() / _DATA)
        elif portable.OWN_ROOT:
            _move_paths(self._data, _own_root(), portable.CLIENT_ROOT)
            shutil.copyfile(self._data, config.invocation_params.dir / _ARTIFACT)


class NodeCoverage:
    """Has a node or a rank write its data into its journal, and leave the project's alone."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        if getattr(early_config.known_args_namespace, "cov_source", None):
            os.environ["COVERAGE_FILE"] = str(self._journal.folder() / _DATA)
        yield
