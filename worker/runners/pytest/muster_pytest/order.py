"""Says what the coordinator must know of the tests' order."""

from __future__ import annotations

import contextlib
from typing import Any, Generator, Iterator

import pytest

from .channel import Channel
from .together import shared_processes
from .watched_items import WatchedItems

_DIST_MODES = ("each", "load", "loadscope", "loadfile", "loadgroup", "worksteal", "no")


class Order:
    def __init__(
        self, channel: Channel, parser: pytest.Parser, plugins: pytest.PytestPluginManager
    ) -> None:
        self._channel = channel
        self._dist = "no"
        self._items = WatchedItems([])
        if not any(plugins.has_plugin(name) for name in ("xdist", "xdist.plugin")):
            with contextlib.suppress(ValueError):
                parser.getgroup("muster").addoption("--dist", choices=_DIST_MODES, default="no")

    def pytest_load_initial_conftests(self, parser: pytest.Parser, args: list[str]) -> None:
        """From the arguments, since the option is cleared to keep xdist from starting."""
        self._dist = getattr(parser.parse_known_args(args), "dist", "no")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, None, None]:
        """Only a monitor of hook calls can change the list that the other plugins are given."""
        originals = []

        def before(hook: str, _: object, arguments: Any) -> None:
            if hook == "pytest_collection_modifyitems" and arguments["items"] is session.items:
                originals.append(session.items)
                arguments["items"] = session.items = self._items = WatchedItems(session.items)

        def after(_: object, hook: str, __: object, arguments: Any) -> None:
            if originals and hook == "pytest_collection_modifyitems":
                originals.pop()[:] = arguments["items"]

        stop = session.config.pluginmanager.add_hookcall_monitoring(before, after)
        yield
        stop()

    def is_chosen(self, session: pytest.Session) -> bool:
        """Whether every process must keep to the order of the whole list."""
        if session.items is not self._items:
            self._items.note_replacement(self._items, session.items)
        asked = any(session.config.getoption(name, False) for name in ("failedfirst", "newfirst"))
        return asked or self._items.chosen

    def _warn_of_ignored(self, config: pytest.Config, dist: str) -> None:
        ignored = ["--dist each is ignored: each test runs once"] if dist == "each" else []
        hook = getattr(config.hook, "pytest_xdist_make_scheduler", None)
        if hook and hook.get_hookimpls():
            ignored.append("pytest_xdist_make_scheduler is ignored: mark tests with xdist_group")
        for message in ignored:
            self._channel.queue({"event": "warning", "message": message})

    def together(self, session: pytest.Session) -> Iterator[str | None]:
        """For each of the session's items, the name of those that share its process, if any."""
        set_since = session.config.getoption("dist", "no")
        dist = self._dist if set_since == "no" else set_since
        self._warn_of_ignored(session.config, dist)
        return shared_processes(session.items, dist)
