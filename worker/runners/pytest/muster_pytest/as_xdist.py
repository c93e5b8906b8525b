"""Gives a suite what it would find under pytest-xdist, installed or not."""

from __future__ import annotations

import base64
import os
import socket
import sys
from typing import Any, Callable, Dict, Generator, Iterator

import pytest

from . import portable
from .channel import Channel, Message
from .seeds import Seeds
from .slot import Slot

_COUNT = int(os.environ.get("MUSTER_SLOTS", "1"))
_UID = f"{os.environ.get('MUSTER_RUN')}-{os.environ.get('MUSTER_RUN_BEGAN')}"
# Keys of `workerinput` whose values are the same for all slots.
_COMMON_KEYS = {"workercount", "testrunuid", "mainargv", "randomly_seed", "random_order_seed"}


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
    def __init__(self, slot: Slot) -> None:
        self._slot = slot

    @pytest.fixture(scope="session")
    def worker_id(self) -> str:
        return f"gw{self._slot.number}"

    @pytest.fixture(scope="session")
    def testrun_uid(self) -> str:
        return _UID


class AsXdist:
    """For every process. `distributed` is false in an ordinary session."""

    def __init__(self, slot: Slot, distributed: bool) -> None:
        self._slot = slot
        self._distributed = distributed

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        plugins = config.pluginmanager
        if not any(map(plugins.has_plugin, ("xdist", "xdist.plugin"))):
            plugins.add_hookspecs(_Hooks)
            config.addinivalue_line("markers", "xdist_group(name): run in one process")
            if self._distributed:  # Plugins look for this name before they add their hooks.
                plugins.register(_Named(), "xdist")
        plugins.register(_Fixtures(self._slot), "muster-xdist-fixtures")
        yield


class _OpenInput(Dict[str, Any]):
    """A shared parent's `workerinput`. Whoever reads a slot's own part makes the runners part."""

    slot: Slot

    def _look_at(self, key: str) -> None:
        if key not in _COMMON_KEYS and key in self:
            self.slot.require()

    def __getitem__(self, key: str) -> Any:
        self._look_at(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        self._look_at(key)
        return super().get(key, default)

    def __getattribute__(self, name: str) -> Any:
        if name in ("copy", "items", "values", "pop", "popitem", "setdefault", "__reduce_ex__"):
            self.slot.require()
        return super().__getattribute__(name)

    def __iter__(self) -> Iterator[str]:
        self.slot.require()
        return super().__iter__()

    def __repr__(self) -> str:
        self.slot.require()
        return super().__repr__()


def _unpacked(answer: Message) -> Any:
    return portable.local(portable.unpack(base64.b64decode(answer["input"])))


class Node:
    """Makes a runner one of xdist's workers, with the `workerinput` that the controller gives."""

    def __init__(
        self, channel: Channel, seeds: Seeds, slot: Slot, ask_early: Callable[[], Message] | None
    ) -> None:
        """A shared parent can `ask_early` for the input of one of its slots."""
        self._channel = channel
        self._seeds = seeds
        self._slot = slot
        self._ask_early = ask_early

    def _join(self) -> Message | None:
        self._channel.send({"event": "join"})
        return self._channel.receive()

    def _workerinput(self, given: Any) -> dict[str, Any]:
        return {
            **given["workerinput"],
            **basic_input(self._slot.number),
            # So pytest-cov leaves its data in a file, which goes with the journal.
            "cov_master_host": socket.gethostname(),
            "cov_master_topdir": os.getcwd(),
        }

    def _join_after_fork(self, config: Any, early: _OpenInput, first: dict[str, Any]) -> None:
        answer = self._join()
        if answer is None:
            os._exit(0)
        # What the suite has put there itself stays.
        added = {key: value for key, value in early.items() if first.get(key, early) is not value}
        own = {**self._workerinput(_unpacked(answer)), **added}
        early.clear()
        early.update(own)
        if config.workerinput is early:
            config.workerinput = own

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> int | None:
        ask_early = None if self._slot.known else self._ask_early
        answer = (ask_early or self._join)()
        if answer is None:
            return 0
        given = _unpacked(answer)
        for name, value in given["environment"].items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._seeds.use(config, given["seeds"])
        config.option.cacheclear = False  # The controller has done that.
        config.workeroutput = {}
        first = config.workerinput = self._workerinput(given)
        if ask_early:
            early = config.workerinput = _OpenInput(first)
            early.slot = self._slot
            self._slot.when_known(lambda: self._join_after_fork(config, early, first))
        return None
