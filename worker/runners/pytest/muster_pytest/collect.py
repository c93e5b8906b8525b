"""Follows collection, so that a broken file costs only its own tests."""

from __future__ import annotations

import json
import os
from typing import Any, Generator

import pytest

from .channel import Channel
from .journal import Journal
from .order import Order
from .reports import skip_reason, summarise
from .text import clip


def _path_of(collector: pytest.Collector) -> str:
    """Empty for the session, and for a class, which cannot be left out by itself."""
    is_file_or_folder = collector.parent is not None and "::" not in collector.nodeid
    if not is_file_or_folder:
        return ""
    return os.path.relpath(collector.path, collector.config.invocation_params.dir)


def _as_text(name: str) -> str:
    return name.encode("utf-8", "backslashreplace").decode()


class LeavingOut:
    def __init__(self) -> None:
        with open(os.environ.pop("MUSTER_LEAVE_OUT"), encoding="utf-8") as file:
            self._paths = set(json.load(file))

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if self._paths and _as_text(_path_of(collector)) in self._paths:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None


class Collection:
    def __init__(self, channel: Channel, journal: Journal, order: Order, silent: bool) -> None:
        """It is `silent` where another process has reported on the collection."""
        self._silent = silent
        self.order = order
        self._channel = channel
        self._journal = journal
        self.leaving_out = LeavingOut()
        self._markers = os.environ.pop("MUSTER_MARKERS", "").split()
        self._skipped: dict[str, str] = {}
        self._over = False
        self._leaving = False
        self.failed = False
        self.items: dict[str, pytest.Item] = {}

    def _announce(self, path: str) -> None:
        if self._channel.hung_up():
            # A collector that is inside another has its exit taken for that one's failure.
            self._leaving = True
            pytest.exit("muster no longer needs this runner", returncode=0)
        self._channel.send({"event": "collecting", "path": path})

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        path = _as_text(_path_of(collector))
        if path and not self._over:
            self._announce(path)
        outcome = yield
        if outcome.excinfo or self._over or self._leaving or self._silent:
            return
        report = outcome.get_result()
        if not report.passed:
            self._journal.write_collector(collector.config, path, report)
        if report.skipped:
            self._skipped[_as_text(collector.nodeid) or path] = skip_reason(report)
        elif report.failed:
            self.failed = True
            self._channel.send(
                {
                    "event": "error",
                    "kind": "collection",
                    "path": path,
                    "message": f"{path or collector.nodeid}: {summarise(report)}",
                    "output": clip(report.longreprtext),
                }
            )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self) -> Generator[None, None, None]:
        self._announce("")
        yield

    def finish(self, session: pytest.Session) -> None:
        self._over = True
        repeats: dict[str, int] = {}
        for item in session.items:
            name = _as_text(item.nodeid)
            # Packages outside the root directory, for one, can give two tests the same node id.
            if name in self.items:
                repeats[name] = repeats.get(name, 1) + 1
                name += f" #{repeats[name]}"
            self.items[name] = item

    def queue_list(self, session: pytest.Session) -> None:
        for name, reason in self._skipped.items():
            self._channel.queue({"event": "test", "id": name, "skip": reason})
        for (name, item), together in zip(self.items.items(), self.order.together(session)):
            place: dict[str, object] = {"group": str(item.path), "together": together}
            if self._markers:
                place["markers"] = [one for one in self._markers if item.get_closest_marker(one)]
            self._channel.queue({"event": "test", "id": name, **place})
