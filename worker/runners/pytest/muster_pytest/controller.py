"""The one process of a leg that sees its whole session.

To plugins it is pytest-xdist's controller. It collects nothing and runs no test.
"""

from __future__ import annotations

import base64
import copy
import os
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from . import portable
from .as_xdist import basic_input
from .channel import Channel
from .coverage_data import CoverageData
from .internals import Internals
from .log_file import LogFile
from .plugin_limits import reason_for_one_process, still_lost
from .replay import Outcome, Replay
from .reuse_facts import facts_of, obstacle_to_reuse
from .seeds import Seeds
from .session_status import SessionStatus
from .terminal import Terminal


class _Node:
    """What xdist's hooks get for a worker of xdist's."""

    def __init__(self, config: pytest.Config, number: int) -> None:
        self.config = config
        self.workerinput = basic_input(number)
        name = self.workerinput["workerid"]
        spec = SimpleNamespace(id=name, popen=True, chdir=None, env={})
        self.gateway = SimpleNamespace(id=name, spec=spec)
        self.workerinfo = {
            "id": name,
            "spec": spec,
            "version": sys.version,
            "version_info": tuple(sys.version_info),
            "sysplatform": sys.platform,
            "platform": sys.platform,
            "executable": sys.executable,
            "cwd": os.getcwd(),
        }
        self.workeroutput: dict[str, Any]


class Controller:
    def __init__(
        self,
        channel: Channel,
        internals: Internals,
        seeds: Seeds,
        terminal: Terminal,
        status: SessionStatus,
        coverage: CoverageData,
        log_file: LogFile,
        journals: Path,
    ) -> None:
        self._channel = channel
        self._internals = internals
        self._seeds = seeds
        self._terminal = terminal
        self._status = status
        self._coverage = coverage
        self._log_file = log_file
        self._journals = journals
        self._may_decline = os.environ.pop("MUSTER_HAS_NODES", "") == "1"
        self._reuses = os.environ.pop("MUSTER_REUSE", "") == "1"
        self._environment: dict[str, str] = {}
        self._nodes: dict[str, _Node] = {}
        self._warnings: list[tuple[warnings.WarningMessage, str]] = []

    def pytest_cmdline_main(self, config: pytest.Config) -> int | None:
        """This comes after xdist's own, which would start workers for these options."""
        reason = reason_for_one_process(config.option)
        if reason and self._may_decline:
            self._channel.send({"event": "one_process", "message": reason})
            return 0
        self._environment = dict(os.environ)
        config.option.dist = "load"
        config.option.numprocesses = basic_input(0)["workercount"]
        if hasattr(config.option, "benchmark_disable"):  # Or it warns of xdist, used or not.
            config.option.benchmark_disable = True
        return None

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        if when != "runtest":
            self._warnings.append((warning_message, nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool:
        return True

    def _call(self, config: pytest.Config, hook: str, /, **arguments: Any) -> None:
        """pytest-cov is left out: its data comes in the journals, as that of any runner does."""
        without = self._internals.coverage_plugins(config)
        config.pluginmanager.subset_hook_caller(hook, without)(**arguments)

    def _prepare(self, config: pytest.Config, slot: str, number: int) -> None:
        if slot not in self._nodes:
            node = self._nodes[slot] = _Node(config, number)
            self._call(config, "pytest_xdist_newgateway", gateway=node.gateway)
            self._call(config, "pytest_configure_node", node=node)
            self._call(config, "pytest_testnodeready", node=node)
        names = self._environment.keys() | os.environ.keys()
        changed = [name for name in names if self._environment.get(name) != os.environ.get(name)]
        basic = basic_input(number)
        own = self._nodes[slot].workerinput
        given = {
            "workerinput": {key: own[key] for key in own.keys() - basic.keys()},
            # xdist's workers are its controller's children.
            "environment": {name: os.environ.get(name) for name in changed},
            "seeds": self._seeds.of(config),
        }
        text = base64.b64encode(portable.pack(given)).decode()
        event: dict[str, Any] = {"event": "input", "id": slot, "message": text}
        if self._reuses:
            event["facts"] = facts_of(config, given["workerinput"], given["environment"])
            event["obstacle"] = obstacle_to_reuse(config, self._internals)
        self._channel.send(event)

    def _nodes_of(self, config: pytest.Config, replay: Replay) -> dict[Path, _Node]:
        """One for each runner that had a `workerinput`. A slot's first has the one it was given."""
        nodes: dict[Path, _Node] = {}
        used: set[str] = set()
        for folder, began in replay.of_runners("began").items():
            slot = folder.parent.name
            if began["workerinput"] is None:
                continue
            if slot not in self._nodes:  # An earlier controller prepared it.
                self._nodes[slot] = _Node(config, began["number"])
                self._nodes[slot].workerinput = portable.local(began["workerinput"])
            nodes[folder] = copy.copy(self._nodes[slot]) if slot in used else self._nodes[slot]
            used.add(slot)
        return nodes

    def _sum_up(self, session: pytest.Session, outcomes: list[Outcome], failed: bool) -> None:
        config = session.config
        replay = Replay(config, [slot for slot in self._journals.iterdir() if slot.is_dir()])
        for message, nodeid in list(self._warnings):
            replay.has_warned(message, nodeid)
        nodes = self._nodes_of(config, replay)
        before = session.testsfailed
        counter = _FailureCounter()
        config.pluginmanager.register(counter)

        skipped_files = replay.collection()
        outcomes = [test for test in outcomes if test.name not in skipped_files]
        ids = [test.name for test in outcomes]
        session.testscollected = len(ids)
        self._internals.tell_cache(config, ids)
        for node in nodes.values():
            self._call(config, "pytest_xdist_node_collection_finished", node=node, ids=ids)
        # pytest says nothing of the tests after the failure at which it stops.
        replay.tests([one for one in outcomes if not (failed and one.outcome == "not_run")], nodes)
        if failed and counter.failures == 0:
            replay.errors()

        ended = replay.of_runners("ended")
        for folder, node in nodes.items():
            if folder in ended:
                node.workeroutput = portable.local(ended[folder])
            error = None if folder in ended else "Not properly terminated"
            self._call(config, "pytest_testnodedown", node=node, error=error)
        began = replay.of_runners("began")
        self._coverage.gather(config, began, set(ended))
        if not replay.of_runners("complete"):
            losses = dict.fromkeys(loss for about in began.values() for loss in about["losses"])
            for loss in still_lost(config, losses):
                self._channel.warn(loss)
        self._log_file.merge_at_end(replay.folders)
        self._status.check(session, min(counter.failures, session.testsfailed - before))
        self._status.clear(session, failed)
        self._terminal.begin_summary(replay.said())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        config = session.config
        specs = [_Node(config, n).gateway.spec for n in range(config.option.numprocesses)]
        self._call(config, "pytest_xdist_setupnodes", config=config, specs=specs)
        self._status.check(session)
        self._channel.send({"event": "ready", "seeds": self._seeds.of(config)})
        outcomes: list[Outcome] = []
        self._terminal.begin_tests(replaying=True)
        for command in iter(self._channel.receive, None):
            if command["op"] == "prepare":
                self._prepare(config, command["slot"], command["number"])
            elif command["op"] == "outcomes":
                outcomes += (Outcome(*test) for test in command["tests"])
            elif command["op"] == "finish":
                self._sum_up(session, outcomes, command["failed"])
                return True
        self._internals.hold_back_coverage_reports(config)
        self._status.clear(session)
        return True


class _FailureCounter:
    """Counts the reports for which pytest itself raises `session.testsfailed`."""

    def __init__(self) -> None:
        self.failures = 0

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.failures += report.failed and not hasattr(report, "wasxfail")

    pytest_collectreport = pytest_runtest_logreport
