"""Gives a suite what it would find under pytest-xdist, installed or not. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import base64
import os
import socket
import sys
from typing import Any, Generator

import pytest

from . import portable
from .channel import Channel
from .seeds import Seeds

SLOT = int(os.environ.get("MUSTER_SLOT", "0"))
_COUNT = int(os.environ.get("MUSTER_SLOTS", "1"))
_UID = f"{os.environ.get('MUSTER_RUN')}-{os.environ.get('MUSTER_RUN_BEGAN')}"


def basic_input(number: int) -> dict[str, Any]:
    """The `workerinput` of the slot with that number, before any plugin has added to it."""
    return {
        "workerid": f"gw{number}",
        "workercount": _COUNT,
        "testrunuid": _UID,
        "mainargv": sys.argv,
    }


class _Hooks:
    """xdist's hooks. The controller calls those up to pytest_testnodedown."""

    @pytest.hookspec
    def pytest_xdist_setupnodes(self, config: Any, specs: Any) -> None: ...

    @pytest.hookspec
    def pytest_xdist_newgateway(self, gateway: Any) -> None: ...

    @pytest.hookspec
    def pytest_configure_node(self, node: Any) -> None: ...

    @pytest.hookspec
    def pytest_testnodeready(self, node: Any) -> None: ...

    @pytest.hookspec
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Any) -> None: ...

    @pytest.hookspec
    def pytest_testnodedown(self, node: Any, error: Any) -> None: ...

    @pytest.hookspec
    def pytest_handlecrashitem(self, crashitem: Any, report: Any, sched: Any) -> None: ...

    @pytest.hookspec
    def pytest_xdist_make_scheduler(self, config: Any, log: Any) -> None: ...

    @pytest.hookspec
    def pytest_xdist_auto_num_workers(self, config: Any) -> None: ...


class _Named:
    """A plugin that is only there to be found."""


class _Fixtures:
    @pytest.fixture(scope="session")
    def worker_id(self) -> str:
        return f"gw{SLOT}"

    @pytest.fixture(scope="session")
    def testrun_uid(self) -> str:
        return _UID


class AsXdist:
    """For every process. `distributed` is false in an ordinary session."""

    def __init__(self, distributed: bool) -> None:
        self._distributed = distributed

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        plugins = config.pluginmanager
        if not any(map(plugins.has_plugin, ("xdist", "xdist.plugin"))):
            plugins.add_hookspecs(_Hooks)
            config.addinivalue_line("markers", "xdist_group(name): run in one process")
            if self._distributed:  # Plugins look for this name before they add their hooks.
                plugins.register(_Named(), "xdist")
        plugins.register(_Fixtures(), "muster-xdist-fixtures")
        yield


class Node:
    """Makes a runner one of xdist's workers, with the `workerinput` that the controller gives."""

    def __init__(self, channel: Channel, seeds: Seeds) -> None:
        self._channel = channel
        self._seeds = seeds

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> int | None:
        self._channel.send({"event": "join"})
        answer = self._channel.receive()
        if answer is None:
            return 0
        given = portable.local(portable.unpack(base64.b64decode(answer["input"])))
        for name, value in given["environment"].items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._seeds.use(config, given["seeds"])
        config.option.cacheclear = False  # The controller has done that.
        config.workerinput = {
            **given["workerinput"],
            **basic_input(SLOT),
            # So pytest-cov leaves its data in a file, which goes with the journal.
            "cov_master_host": socket.gethostname(),
            "cov_master_topdir": os.getcwd(),
        }
        config.workeroutput = {}
        return None
