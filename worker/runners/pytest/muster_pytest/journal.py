"""What a runner writes down for the controller, in a folder of its own.

A record is written as soon as it is complete, so a crash loses only the running test's.
"""

from __future__ import annotations

import os
import time
import warnings
from marshal import dumps, load, loads
from pathlib import Path
from typing import Any, Generator, Iterator, NamedTuple

import pytest

from . import portable
from .slot import Slot
from .text import clip

# The number is the format's version. Workers of one leg may have different releases.
_RECORDS = "records.1"
_RANK = "-rank"
_MAX_SECTION_CHARACTERS = 1_000_000


class Entry(NamedTuple):
    """Where a record is. Its kind is a test's outcome, or one of these:

    collector  the report of a file or class that failed or was skipped in collection
    warnings   those that belong to no test
    began      the runner has collected: its `workerinput`, and the checks that plugins may lose
    complete   it is an ordinary session, and has run all that it collected
    said       what one plugin printed in the runner's summary
    ended      its session has finished, and this is its `workeroutput`
    """

    kind: str
    name: str
    folder: Path
    offset: int
    size: int

    @property
    def rank(self) -> int:
        """0 for a runner that is no rank."""
        return int(self.folder.name.partition(_RANK)[2] or 0)


def entries(folder: Path) -> Iterator[Entry]:
    if not (folder / _RECORDS).is_file():
        return
    with open(folder / _RECORDS, "rb") as file:
        while True:
            offset = file.tell()
            try:
                kind, name, _ = load(file)
            except (EOFError, ValueError):  # The process may have died within a record.
                return
            yield Entry(kind, name, folder, offset, file.tell() - offset)


def read(entry: Entry) -> Any:
    """A file object would cost more than all the rest of it."""
    descriptor = os.open(f"{entry.folder}/{_RECORDS}", os.O_RDONLY)
    try:
        return portable.unpack(loads(os.pread(descriptor, entry.size, entry.offset))[2])
    finally:
        os.close(descriptor)


class Journal:
    def __init__(self, slot: Slot, rank: int | None) -> None:
        self._slot = slot
        self._suffix = "" if rank is None else f"{_RANK}{rank}"
        # Set when a rank has failed. What its test does from then on comes of the group's end.
        self.takes_tests = True
        self._getpid = os.getpid
        self._warnings: list[dict[str, Any]] = []
        slot.when_known(self._open)

    def _open(self) -> None:
        self._pid = self._getpid()
        self._folder = self._slot.journal / f"{time.time_ns()}-{self._pid}{self._suffix}"
        self._folder.mkdir(parents=True)
        # Never closed by Python, which would warn of that at its exit.
        descriptor = os.open(self._folder / _RECORDS, os.O_WRONLY | os.O_CREAT, 0o600)
        self._file = open(descriptor, "wb", closefd=False)  # noqa: SIM115

    def folder(self) -> Path:
        """No property, since pytest reads all of a plugin's in its search for fixtures."""
        self._slot.require()
        return self._folder

    def write(self, kind: str, name: str, value: Any) -> None:
        if not self._slot.known:
            self._slot.when_known(lambda: self.write(kind, name, value))
        elif self._getpid() == self._pid:
            self._file.write(dumps((kind, name, portable.pack(value)), 4))
            self._file.flush()

    def _serialised(self, config: pytest.Config, report: Any) -> Any:
        data = config.hook.pytest_report_to_serializable(config=config, report=report)
        data["sections"] = [
            (title, clip(text, _MAX_SECTION_CHARACTERS)) for title, text in report.sections
        ]
        return data

    def write_test(
        self, config: pytest.Config, name: str, result: dict[str, Any], reports: list[Any]
    ) -> None:
        if not self.takes_tests:
            return
        value = {
            "reports": [self._serialised(config, report) for report in reports],
            "warnings": self._warnings,
            "message": result.get("message", ""),
        }
        self.write(result["outcome"], name, value)
        self._warnings = []

    def write_collector(self, config: pytest.Config, path: str, report: Any) -> None:
        self.write("collector", path or report.nodeid, self._serialised(config, report))

    def flush_warnings(self) -> None:
        """For those that belong to no test."""
        if self._warnings:
            self.write("warnings", "", self._warnings)
            self._warnings = []

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        category = warning_message.category
        self._warnings.append(
            {
                "text": clip(str(warning_message.message)),
                "category": (category.__module__, category.__name__),
                "place": (warning_message.filename, warning_message.lineno),
                "when": when,
                "nodeid": nodeid,
            }
        )

    def begin_tests(self, config: pytest.Config, number: int, losses: list[str]) -> None:
        self.flush_warnings()
        given = getattr(config, "workerinput", None)
        root = os.path.realpath(portable.OWN_ROOT) if portable.OWN_ROOT else ""
        # In hex, or it would become the client's path like any other.
        about = {"root": os.fsencode(root).hex(), "workerinput": given}
        self.write("began", "", {**about, "number": number, "losses": losses})

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> Generator[None, None, None]:
        output = getattr(session.config, "workeroutput", {})
        output["exitstatus"] = int(exitstatus)
        output["shouldfail"] = session.shouldfail
        output["shouldstop"] = session.shouldstop
        yield
        self.flush_warnings()
        self.write("ended", "", output)
