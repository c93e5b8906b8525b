"""Runs the tests that the worker names, one after another."""

from __future__ import annotations

import linecache
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from . import next_item
from .channel import Channel, Message
from .collect import Collection
from .debugger import Debugger
from .ending import Ending
from .gpu import GpuMemory, gpu_error
from .internals import Internals
from .journal import Journal
from .options import Options
from .output import Output
from .plugin_limits import reason_for_one_process
from .reports import result_of
from .seeds import Seeds
from .session_status import SessionStatus
from .teardown import SharedTeardown
from .terminal import Terminal, flush_streams
from .text import clip
from .versions import versions

_DEBUGGER_QUIT = "the debugger was quit"
_NOT_COLLECTED = (
    "a runner did not collect a test that another had listed. Ids must be the same in every "
    "process: look for parameters made from the time, random numbers, process ids or addresses, "
    "and for a file that fails to import only at times"
)


def _probe_gpu(result: Message) -> None:
    """A kernel's fault shows only at a later call, which could be another test's."""
    error = gpu_error()
    if error is not None:
        result["gpu_fault"] = bool(error)
    if error and result["outcome"] == "passed":
        result["outcome"] = "failed"
        result["message"] = clip(f"torch.cuda.synchronize() failed after the test: {error}")


def _where_interrupted() -> str:
    """The suite's own frames of the KeyboardInterrupt that is being handled."""
    info = pytest.ExceptionInfo.from_current()
    inner = (pytest.__name__, "_pytest", "pluggy", __package__)
    entries = [
        entry
        for entry in info.traceback
        if entry.frame.f_globals.get("__name__", "").partition(".")[0] not in inner
    ]
    lines = [
        f"{entry.path}:{entry.lineno + 1}: in {entry.name}\n"
        f"    {linecache.getline(str(entry.path), entry.lineno + 1).strip()}\n"
        for entry in entries
    ]
    return "it was interrupted here:\n" + "".join(lines)


@dataclass(eq=False)
class Execution:
    _channel: Channel
    _internals: Internals
    _options: Options
    _seeds: Seeds
    _collection: Collection
    _output: Output
    _terminal: Terminal
    _debugger: Debugger
    _teardown: SharedTeardown
    _status: SessionStatus
    _journal: Journal
    _ending: Ending
    _not_run_here: set[str] = field(default_factory=set)
    _reports: list[pytest.TestReport] = field(default_factory=list)
    _relative_paths: dict[Path, str] = field(default_factory=dict)
    _gpu_memory: GpuMemory = field(default_factory=GpuMemory)
    _promised: str | None = None
    # Whether it settles the next test before it starts each.
    _looks_ahead: bool = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
        if report.when == "teardown" or hasattr(report, "context"):
            return
        for title, text in report.sections:
            if title.endswith(report.when or ""):
                self._output.hold(text)
        if report.failed:
            self._output.hold(report.longreprtext)

    def _choose_next(self, item: pytest.Item) -> Any:
        """Never waits for the worker: plugins' time limits are running."""
        # Output that nothing captures is told apart by waiting for the worker after each test.
        captured = item.config.getoption("capture", "no") == "fd" and not self._terminal.live
        self._promised = self._channel.take_offer() if captured else None
        if self._promised is None and not self._not_run_here:
            return None
        return self._teardown.keep_for(item, self._collection.items.get(self._promised or ""))

    def _ask_for_next(self, item: pytest.Item) -> Any:
        """None only if the worker will give this process no more tests."""
        self._promised = self._channel.take_offer()
        if self._promised is None and self._not_run_here:
            self._channel.send({"event": "next"})
            self._promised = (self._channel.receive() or {}).get("test")
        if self._promised is None:
            return None
        return self._teardown.keep_for(item, self._collection.items.get(self._promised))

    def _explain_end(self, item: pytest.Item, error: BaseException) -> None:
        """For a test that ends the session, after which there is no report."""
        self._output.release()
        self._output.hold(self._internals.take_captured(item))
        if isinstance(error, KeyboardInterrupt):
            self._output.hold(_where_interrupted())
            return
        self._output.hold(f"the test ended pytest's session: {error!r}")
        if isinstance(error, pytest.exit.Exception) and error.returncode != 0:
            message = f"{item.nodeid} called pytest.exit: {error.msg}"
            self._channel.send({"event": "stop", "message": clip(message)})

    def _started(self, name: str, item: pytest.Item) -> Message:
        """A node id is relative to the root directory, and an argument to the working one."""
        if item.path not in self._relative_paths:
            path = os.path.relpath(item.path, item.config.invocation_params.dir)
            self._relative_paths[item.path] = str(item.path) if path.startswith("..") else path
        _, separator, rest = item.nodeid.partition("::")
        select = self._relative_paths[item.path] + separator + rest
        return {"event": "started", "id": name, "select": None if select == name else select}

    def _run(self, session: pytest.Session, name: str) -> Message:
        self._promised = None
        item = self._collection.items.get(name)
        if item is None:
            message = f"{name.partition('[')[0]}: {_NOT_COLLECTED}"
            self._channel.queue({"event": "error", "kind": "collection", "message": message})
            return {"outcome": "not_run", "message": _NOT_COLLECTED}

        if self._status.stopped:
            return {"outcome": "not_run", "message": self._status.stopped}

        self._not_run_here.discard(name)
        self._teardown.started = self._started(name, item)
        self._teardown.catch_up(item)
        following = (
            self._ask_for_next(item)
            if self._looks_ahead
            else next_item.NextItem(lambda: self._choose_next(item))
        )
        self._channel.send(self._teardown.started)
        self._reports = []
        self._debugger.test = name
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except BaseException as error:
            if not (self._debugger.is_open and isinstance(error, pytest.exit.Exception)):
                self._explain_end(item, error)
                raise
            self._status.stopped = _DEBUGGER_QUIT
            self._channel.send({"event": "stop", "message": _DEBUGGER_QUIT})
            if not any(report.failed for report in self._reports):
                return {"outcome": "not_run", "message": _DEBUGGER_QUIT}
        finally:
            self._debugger.release()
            self._seeds.restore(item.config)
        flush_streams()
        self._output.release()
        failures = sum(r.failed and not hasattr(r, "wasxfail") for r in self._reports)
        self._status.check(session, failures)
        result = result_of(self._reports)
        _probe_gpu(result)
        if result.get("gpu_fault") is False:
            result["gpu_memory_bytes"] = self._gpu_memory.end_test()
        self._journal.write_test(item.config, name, result, self._reports)
        # pytest would keep all output until the session ends.
        self._internals.take_captured(item)
        for report in self._reports:
            report.sections = [(title, clip(text)) for title, text in report.sections]
        return result

    def _run_from(self, session: pytest.Session, first: str) -> None:
        name: str | None = first
        while name is not None:
            result = {"event": "result", "id": name, **self._run(session, name)}
            name = self._promised if result["outcome"] == "passed" else None
            if name is None:
                self._channel.send(result)
            else:
                self._channel.queue(result)

    def _begin_tests(self, session: pytest.Session) -> None:
        config = session.config
        self._debugger.release()
        self._collection.finish(session)
        self._not_run_here = set(self._collection.items)
        self._teardown.watch_collectors(session.items)
        self._status.check(session, session.testsfailed if self._collection.failed else 0)
        self._looks_ahead = next_item.is_needed_early(config) or not self._internals.map_next_item(
            next_item.resolved
        )
        self._ending.begin_tests(session)
        self._terminal.begin_tests()
        seeds = self._seeds.of(config)
        drawn = (f"{name}={seed}" for name, seed in seeds.items())
        rerun = self._options.rerun + [seed for seed in drawn if seed not in self._options.rerun]
        about = {"rerun": rerun, "seeds": seeds, "takes_offers": True, "versions": versions()}
        updates_tree = reason_for_one_process(config.option) is not None
        self._channel.send({"event": "ready", "updates_tree": updates_tree, **about})

    def _serve(self, session: pytest.Session) -> Message | None:
        """Returns the command to end the leg's whole session, if the worker gives that."""
        for command in iter(self._channel.receive, None):
            if command["op"] == "finish":
                return command
            if command["op"] == "reseed":
                self._seeds.redraw(session.config)
            if command["op"] == "list":
                self._collection.queue_list(session)
                order = {"keep_order": self._collection.order.is_chosen(session)}
                self._channel.send({"event": "listed", **order, **self._options.for_the_leg})
            for name in command.get("tests", []):
                self._run_from(session, name)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._begin_tests(session)
        try:
            finish = self._serve(session)
            self._teardown.catch_up(None)
        except BaseException:
            self._ending.as_part(session.config, complete=False)
            raise
        self._status.check(session)
        # The failure of a shared teardown may be in none of this session's reports.
        if finish is not None and self._teardown.failures == 0:
            self._ending.as_whole(session, not self._not_run_here, finish["failed"])
        else:
            self._ending.as_part(session.config, not self._not_run_here)
            self._status.clear(session)
        return True
