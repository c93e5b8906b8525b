"""Runs the tests that the worker names, one after another. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable

import pytest
from _pytest import runner

from .channel import Channel, Message
from .collect import Collection
from .gpu import gpu_error
from .options import Options
from .output import Output
from .reports import result_of
from .session_status import SessionStatus
from .teardown import SharedTeardown
from .text import clip
from .versions import versions

_NOT_COLLECTED = (
    "a runner did not collect a test that another had listed. Ids must be the same in every "
    "process: look for parameters made from the time, random numbers, process ids or addresses, "
    "and for a file that fails to import only at times"
)


class _NextItem:
    """Stands in for the item after the running one, which is chosen only when it is needed.

    pytest needs it to know which fixtures to tear down. Chosen any earlier, it would wait behind
    a slow test while another slot is idle.
    """

    def __init__(self, choose: Callable[[], pytest.Item | None]) -> None:
        self._choose: Callable[[], pytest.Item | None] | None = choose
        self._item: pytest.Item | None = None

    def resolve(self) -> pytest.Item | None:
        if self._choose:
            choose, self._choose = self._choose, None
            self._item = choose()
        return self._item

    def __bool__(self) -> bool:
        return self.resolve() is not None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.resolve(), name)


def resolve_before_teardown(patches: pytest.MonkeyPatch) -> None:
    """Lets teardown hooks see the real next item, or None, and not the stand-in."""
    original = runner.call_and_report

    def call_and_report(item: pytest.Item, when: Any, log: bool = True, **more: Any) -> Any:
        if isinstance(more.get("nextitem"), _NextItem):
            more["nextitem"] = more["nextitem"].resolve()
        return original(item, when, log, **more)

    patches.setattr(runner, "call_and_report", call_and_report)


def _probe_gpu(result: Message) -> None:
    """A kernel's fault shows only at a later call, which could be another test's."""
    error = gpu_error()
    if error is not None:
        result["gpu_fault"] = bool(error)
    if error and result["outcome"] == "passed":
        result["outcome"] = "failed"
        result["message"] = clip(f"torch.cuda.synchronize() failed after the test: {error}")


class Execution:
    def __init__(
        self,
        channel: Channel,
        options: Options,
        collection: Collection,
        output: Output,
        teardown: SharedTeardown,
        status: SessionStatus,
    ) -> None:
        self._channel = channel
        self._options = options
        self._collection = collection
        self._output = output
        self._teardown = teardown
        self._status = status
        self._not_run_here: set[str] = set()
        self._reports: list[pytest.TestReport] = []
        self._promised: str | None = None
        self._relative_paths: dict[Path, str] = {}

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
        self._promised = self._channel.take_offer()
        if self._promised is None and not self._not_run_here:
            return None
        return self._teardown.keep_for(item, self._collection.items.get(self._promised or ""))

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
        self._channel.send(self._teardown.started)
        self._reports = []
        next_item = _NextItem(lambda: self._choose_next(item))
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=next_item)
        except BaseException as error:  # Such as pytest.exit(), after which there is no report.
            self._output.release()
            self._output.hold(f"the test ended pytest's session: {error!r}\n")
            self._output.hold("".join(text for _, _, text in item._report_sections))
            raise
        self._output.release()
        failures = sum(r.failed and not hasattr(r, "wasxfail") for r in self._reports)
        self._status.check(session, failures)
        result = result_of(self._reports)
        uncaptured = self._output.take_uncaptured()
        if uncaptured:
            result["output"] = uncaptured + result.get("output", "")
        _probe_gpu(result)
        # pytest would keep all output until the session ends.
        item._report_sections.clear()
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

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.config.option.collectonly:
            raise pytest.UsageError("--collect-only runs no test; use it without muster")
        self._collection.finish(session)
        self._not_run_here = set(self._collection.items)
        self._teardown.watch_collectors(session.items)
        self._status.check(session, session.testsfailed if self._collection.failed else 0)
        self._output.begin_tests(session.config)
        try:
            about = {"rerun": self._options.rerun, "takes_offers": True, "versions": versions()}
            self._channel.send({"event": "ready", **about})
            for command in iter(self._channel.receive, None):
                if command["op"] == "list":
                    self._collection.queue_list(session)
                    order = {"keep_order": self._collection.order.is_chosen(session)}
                    self._channel.send({"event": "listed", **order, **self._options.for_the_leg})
                for name in command.get("tests", []):
                    self._run_from(session, name)
            self._teardown.catch_up(None)
        finally:
            self._output.end_tests(session.config)
        self._status.check(session)
        self._status.clear(session)
        return True
