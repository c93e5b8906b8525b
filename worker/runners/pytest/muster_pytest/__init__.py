"""Makes a pytest session a warm runner that speaks muster's line protocol.

It runs in the users' own interpreter, with pytest 7.0 or later. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys

import pytest

from .as_xdist import AsXdist
from .channel import Channel
from .collect import Collection
from .execute import Execution, resolve_before_teardown
from .options import Options
from .order import Order
from .output import Output
from .session_status import SessionStatus
from .shared_files import Coverage, LastFailed
from .shortcuts import Shortcuts
from .teardown import SharedTeardown


def _remove_from(variable: str, entry: str, separator: str) -> None:
    rest = [part for part in os.environ.pop(variable, "").split(separator) if part != entry]
    if rest:
        os.environ[variable] = separator.join(rest)


class Patches:
    def __init__(self) -> None:
        self.all = pytest.MonkeyPatch()

    def pytest_unconfigure(self) -> None:
        """Left in pytest's modules, they would keep the suite's objects from ending as usual."""
        self.all.undo()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # A pytest that a test starts, in this process or another, must be an ordinary one.
    if "MUSTER_EVENT_FD" not in os.environ and "MUSTER_FORK_FD" not in os.environ:
        return
    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    _remove_from("PYTHONPATH", folder, os.pathsep)
    _remove_from("PYTEST_PLUGINS", __name__, ",")
    if folder in sys.path:
        sys.path.remove(folder)

    if "MUSTER_FORK_FD" in os.environ:
        from . import forking

        forking.serve()

    channel = Channel()
    channel.send({"event": "collecting", "path": ""})
    options = Options(parser, pluginmanager)
    output = Output(channel, os.path.dirname(os.path.realpath(folder)))
    collection = Collection(channel, Order(channel, parser, pluginmanager))
    teardown = SharedTeardown(channel)
    status = SessionStatus(channel)
    execution = Execution(channel, options, collection, output, teardown, status)
    patches = Patches()
    resolve_before_teardown(patches.all)
    for plugin in (
        patches,
        options,
        output,
        collection,
        collection.leaving_out,
        collection.order,
        teardown,
        status,
        execution,
        AsXdist(),
        Coverage(channel),
        LastFailed(),
        Shortcuts(patches.all),
    ):
        pluginmanager.register(plugin, f"muster-{type(plugin).__name__.lower()}")
