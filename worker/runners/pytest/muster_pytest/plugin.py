"""Makes a pytest session a warm runner that speaks muster's line protocol. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys

import pytest

from . import file_by_file, forking, observed
from .as_xdist import AsXdist, Node
from .channel import Channel
from .collect import Collection
from .controller import Controller
from .coverage_data import CoverageData, NodeCoverage
from .debugger import Debugger
from .ending import Ending
from .execute import Execution
from .internals import Internals
from .journal import Journal
from .log_file import LogFile
from .narrowing import Narrowing
from .options import Options
from .order import Order
from .output import Output
from .preloading import Preloading
from .rank import Rank
from .rank_step import RankStep
from .seeds import Seeds
from .session_status import SessionStatus
from .shared_parent import SharedParent
from .slot import Slot
from .teardown import SharedTeardown
from .terminal import Terminal


def _remove_from(variable: str, entry: str, separator: str) -> None:
    rest = [part for part in os.environ.pop(variable, "").split(separator) if part != entry]
    if rest:
        os.environ[variable] = separator.join(rest)


def _plugins(
    parser: pytest.Parser,
    manager: pytest.PytestPluginManager,
    slot: Slot,
    preloading: Preloading | None,
    parent: SharedParent | None,
) -> list[object]:
    """Those for the role that the worker has given this process."""
    role = os.environ.pop("MUSTER_ROLE")
    channel = Channel(slot)
    if parent is not None:
        parent.attach(channel)
    channel.send({"event": "collecting", "path": ""})
    rank = Rank.of_this_process(channel, slot.scratch)
    if rank is not None:
        slot.scratch = rank.scratch
    journal = None
    if role != "controller":
        journal = Journal(slot, rank.number if rank else None)
    internals = Internals(channel)
    if role == "node":
        internals.keep_reruns_local()
    order = Order(channel, parser, manager)
    options = Options(channel, internals, parser, manager, slot)
    seeds = Seeds(parser)
    terminal = Terminal(channel, slot, journal)
    debugger = Debugger(channel, terminal, options.shared_folder)
    status = SessionStatus(channel)
    coverage = CoverageData(channel, internals, journal)
    log_file = LogFile(journal)
    plugins = [internals, options, seeds, terminal, debugger, status, coverage, log_file]
    plugins += [order, Narrowing(parser), AsXdist(slot, distributed=role != "alone")]
    if journal is None:
        controller = Controller(
            channel, internals, seeds, terminal, status, coverage, log_file, slot.journal.parent
        )
        return [*plugins, controller]

    output = Output(channel, internals, slot)
    scope = file_by_file.for_scope(preloading)
    collection = Collection(channel, journal, order, isinstance(scope, file_by_file.OneFile))
    teardown = SharedTeardown(channel)
    execution = Execution(
        channel,
        internals,
        options,
        seeds,
        collection,
        output,
        terminal,
        debugger,
        teardown,
        status,
        journal,
        Ending(channel, internals, journal, terminal, status, coverage, log_file, rank, slot),
    )
    plugins += [journal, output, collection, collection.leaving_out, teardown, execution]
    if observed.ROOT:
        plugins.append(observed.Observed())
    if scope is not None:
        plugins.append(scope)
    if role == "node":
        plugins.append(Node(channel, seeds, slot, parent.ask_for_input if parent else None))
    if role == "node" or (rank is not None and rank.number > 0):
        plugins.append(NodeCoverage(journal))
    if rank is not None:
        plugins.append(RankStep(rank, channel, seeds, journal))
    return plugins if parent is None else [*plugins, parent]


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # A pytest that a test starts, in this process or another, must be an ordinary one.
    if "MUSTER_EVENT_FD" not in os.environ and "MUSTER_FORK_FD" not in os.environ:
        return
    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    _remove_from("PYTHONPATH", folder, os.pathsep)
    _remove_from("PYTEST_PLUGINS", __name__, ",")
    if folder in sys.path:
        sys.path.remove(folder)

    if observed.ROOT:
        observed.begin(pluginmanager.get_plugin("pytestconfig"))
    slot = Slot(os.path.dirname(os.path.realpath(folder)))
    parent = SharedParent(slot) if "MUSTER_OWN_VARIABLES" in os.environ else None
    preloading = forking.serve(slot.scratch) if "MUSTER_FORK_FD" in os.environ else None

    for plugin in _plugins(parser, pluginmanager, slot, preloading, parent):
        # Plugins know xdist's controller by this name.
        is_controller = isinstance(plugin, Controller)
        name = "dsession" if is_controller else f"muster-{type(plugin).__name__.lower()}"
        pluginmanager.register(plugin, name)
    if parent is not None:
        parent.begin()
