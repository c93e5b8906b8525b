"""Gives the controller's plugins one set of reports for each test."""

from __future__ import annotations

import json
import linecache
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from . import journal, portable
from .journal import Entry

# What the worker itself saw of a slot: tests that took their process down, and the leg's errors.
_WORKERS_NOTES = "notes.1"
_FAILURES = ("failed", "crashed", "timed_out")
_UNREPORTED = "muster has this outcome, but no report of pytest's for it; see muster's report"


class Outcome(NamedTuple):
    """muster's word on a test."""

    name: str
    outcome: str
    # If it was not run: the run that its result comes from, and its message there.
    reused_from: str = ""
    message: str = ""


def _category(module: str, name: str) -> type[Warning]:
    """The controller has collected nothing, and imports none of the suite for a warning's sake."""
    known = getattr(sys.modules.get(module), name, None)
    if isinstance(known, type) and issubclass(known, Warning):
        return known
    return type(name, (Warning,), {"__module__": module})


def _made_up(name: str, outcome: str, note: dict[str, Any]) -> list[Any]:
    """For an outcome that pytest did not live to report, or that is muster's own."""
    path, _, rest = name.partition("::")
    message = f"{outcome.replace('_', ' ')}: {note.get('message') or _UNREPORTED}"
    if "reused_from" in note:
        message = note["message"]
    # Its last words, with its stack, are all the traceback that it has.
    message = f"{message}\n{note.get('output', '')}".rstrip()

    def report(when: Any, state: Any = "passed", text: Any = None, **more: Any) -> Any:
        place = (path, 0, rest.replace("::", "."))
        if "reused_from" in note:
            more["user_properties"] = [("reused_from", note["reused_from"])]
        return pytest.TestReport(name, place, {}, state, text, when, **more)

    seconds = note.get("seconds", 0.0)
    if outcome == "passed":
        main = [report("setup"), report("call")]
    elif outcome == "xfailed":
        main = [report("setup"), report("call", "skipped", message, wasxfail=message)]
    elif outcome == "skipped":
        main = [report("setup", "skipped", (path, 0, message))]
    elif outcome in _FAILURES:
        main = [report("setup"), report("call", "failed", message, duration=seconds)]
    else:
        main = [report("setup", "failed", message)]
    return [*main, report("teardown")]


def _name_rank(reports: list[Any], rank: int) -> None:
    for report in reports:
        report.user_properties.append(("rank", rank))
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash is not None:
            crash.message = f"rank {rank}: {crash.message}"


class Replay:
    """Of a test's attempts, plugins get the last one that ended as the test did."""

    def __init__(self, config: pytest.Config, slots: list[Path]) -> None:
        self._config = config
        self._hook = config.hook
        self._warned: set[tuple[str, str, str, int]] = set()
        self._index: dict[str, dict[str, Entry]] = defaultdict(dict)
        self._all: dict[str, list[Entry]] = defaultdict(list)
        # The folders of the runners, in the order in which they began.
        self.folders = sorted(
            (folder for slot in slots for folder in slot.iterdir() if folder.is_dir()),
            key=lambda folder: folder.name,
        )
        self._notes = [
            json.loads(line)
            for slot in slots
            if (slot / _WORKERS_NOTES).is_file()
            for line in (slot / _WORKERS_NOTES).read_bytes().splitlines()
        ]
        self._losses = {(note["outcome"], note["id"]): note for note in self._notes if "id" in note}
        for folder in self.folders:
            for entry in journal.entries(folder):
                if entry.kind in ("warnings", "began", "complete", "said", "ended"):
                    self._all[entry.kind].append(entry)
                elif entry.kind == "collector" or entry.rank == (self._named_rank(entry) or 0):
                    self._index[entry.kind][entry.name] = entry

    def _named_rank(self, entry: Entry) -> int | None:
        """The rank whose reports speak for the test, where the worker has named one."""
        rank: int | None = self._losses.get((entry.kind, entry.name), {}).get("rank")
        return rank

    def of_runners(self, kind: str) -> dict[Path, Any]:
        """The record of that kind of each runner that has one."""
        return {entry.folder: journal.read(entry) for entry in self._all[kind]}

    def said(self) -> dict[str, list[str]]:
        """What each plugin printed in the runners' summaries."""
        texts: dict[str, list[str]] = defaultdict(list)
        for entry in self._all["said"]:
            texts[entry.name].append(journal.read(entry))
        return texts

    def has_warned(self, message: warnings.WarningMessage, nodeid: str) -> None:
        """Each process warns alike of its configuration and of what it collects."""
        self._warned.add((str(message.message), nodeid, message.filename, message.lineno))

    def _warn(self, record: dict[str, Any]) -> None:
        filename, line = record["place"]
        own = portable.local(filename)
        if record["when"] != "runtest":
            key = (portable.local(record["text"]), record["nodeid"], own, line)
            if key in self._warned:
                return
            self._warned.add(key)
        category = _category(*record["category"])
        source = linecache.getline(own, line)
        message = warnings.WarningMessage(record["text"], category, own, line, line=source)
        self._hook.pytest_warning_recorded.call_historic(
            kwargs={
                "warning_message": message,
                "when": record["when"],
                "nodeid": record["nodeid"],
                "location": None,
            }
        )

    def _report(self, data: dict[str, Any]) -> Any:
        return self._hook.pytest_report_from_serializable(config=self._config, data=data)

    def collection(self) -> set[str]:
        """Returns the ids of the files that were skipped, which muster lists as tests."""
        for entry in self._all["warnings"]:
            for record in journal.read(entry):
                self._warn(record)
        reports = [self._report(journal.read(entry)) for entry in self._index["collector"].values()]
        for report in reports:
            self._hook.pytest_collectreport(report=report)
        paths = {note["path"]: note for note in self._notes if note.get("path")}
        for path in paths.keys() - self._index["collector"].keys():
            self._error(paths[path])
        return {report.nodeid for report in reports if report.skipped}

    def _error(self, note: dict[str, Any]) -> None:
        text = f"{note['message']}\n{note['output']}".rstrip()
        self._hook.pytest_collectreport(
            report=pytest.CollectReport(note["path"] or "session", "failed", text, [])
        )

    def errors(self) -> None:
        """The errors that are no test's and no file's, so that no report of a red leg is green."""
        distinct = {note["message"]: note for note in self._notes if note.get("path") == ""}
        for note in distinct.values():
            self._error(note)

    def _reports_of(self, entry: Entry, nodes: dict[Path, Any]) -> list[Any]:
        record = journal.read(entry)
        for warning in record["warnings"]:
            self._warn(warning)
        reports = [self._report(data) for data in record["reports"]]
        if not reports or (entry.kind == "failed" and not any(each.failed for each in reports)):
            return _made_up(entry.name, entry.kind, record)
        if self._named_rank(entry) is not None:
            _name_rank(reports, entry.rank)
        for report in reports if entry.folder in nodes else []:
            node = report.node = nodes[entry.folder]
            report.worker_id = node.workerinput["workerid"]
            report.testrun_uid = node.workerinput["testrunuid"]
        return reports

    def tests(self, outcomes: list[Outcome], nodes: dict[Path, Any]) -> None:
        for number, (name, outcome, reused_from, message) in enumerate(outcomes):
            entry = self._index[outcome].get(name)
            if reused_from:
                reports = _made_up(name, outcome, {"reused_from": reused_from, "message": message})
            elif entry is not None:
                reports = self._reports_of(entry, nodes)
            else:
                reports = _made_up(name, outcome, self._losses.get((outcome, name), {}))
            place = {"nodeid": reports[0].nodeid, "location": reports[0].location}
            self._hook.pytest_runtest_logstart(**place)
            for report in reports:
                if hasattr(report, "node"):
                    report.item_index = number
                self._hook.pytest_runtest_logreport(report=report)
            self._hook.pytest_runtest_logfinish(**place)
