"""Starts pytest once for all of a worker's slots, and forks their runners.

It goes as far as the end of collection, or until the suite is about to do something that each
runner must do for itself. The other half, and the bytes on the socket, are in shared_parent.cc.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import time
from pathlib import Path
from typing import Any, Generator

import pytest

from . import forking
from .channel import Channel, Message
from .generators import Generators
from .inheritance import Inheritance, fork_in_vain, may_hold_fork_lock
from .internals import can_move_basetemp
from .own_acts import OwnActs, makes_unique_folder
from .slot import Slot

# After so long, it tries again to get past the stage that an earlier parent could not.
_STOP_SECONDS = 7 * 24 * 3600
_FORK_SECONDS = 3


def _read_stop(path: Path) -> str | None:
    with contextlib.suppress(OSError):
        if time.time() - path.stat().st_mtime < _STOP_SECONDS:
            return os.fsdecode(path.read_bytes())
    return None


class SharedParent:
    """If it exits before it has forked, for whatever reason, each slot starts its own process."""

    def __init__(self, slot: Slot) -> None:
        if os.getpgrp() != os.getpid():
            os._exit(1)  # A script has started it, and may have more to do for each slot.
        self._slot = slot
        self._worker = socket.socket(fileno=int(os.environ.pop("MUSTER_FORK_FD")))
        self._preload = os.environ.pop("MUSTER_PRELOAD").split()
        self._stop_file = Path(os.environ.pop("MUSTER_STOP_FILE"))
        self._stop = _read_stop(self._stop_file)
        self._stage = "start"
        self._collected = False
        self._inheritance = Inheritance(self._worker.fileno())
        self._generators = Generators()
        self._acts = OwnActs(slot, os.environ.pop("MUSTER_OWN_VARIABLES").split())
        slot.leave_open(self._fork)

    def attach(self, channel: Channel) -> None:
        """For before anything else waits for the slot."""
        self._slot.when_known(lambda: self._learn_slot(channel))

    def begin(self) -> None:
        """For once the plugins are registered."""
        self._acts.watch()
        self._acts.wrap(os, "mkdir", self._give_up_for_unique_folder)
        self._reach("start")
        for name in self._preload:
            forking.preload(name)
        if not self._slot.known:
            self._generators.watch(self._acts)

    def _tell(self, byte: bytes) -> None:
        try:
            self._worker.send(byte, socket.MSG_NOSIGNAL)
        except OSError:
            os._exit(0)

    def ask_for_input(self) -> Message:
        """What the controller has given the slot that started this process."""
        self._tell(b"j")
        if not self._worker.recv(1):
            os._exit(0)
        answer: Message = json.loads(Path(self._slot.scratch, "input").read_bytes())
        return answer

    def _give_up(self) -> None:
        """Some obstacles only show afterwards. The next run's parent then stops in time."""
        self._acts.stop()
        with contextlib.suppress(OSError):
            self._stop_file.parent.mkdir(parents=True, exist_ok=True)
            self._stop_file.write_bytes(os.fsencode(self._stage))
        os._exit(0)

    def _give_up_for_unique_folder(self, *arguments: Any, **named: Any) -> bool:
        if makes_unique_folder(*arguments, **named):
            self._give_up()
        return False

    def _check(self, thorough: bool) -> None:
        with self._acts.paused():
            if self._inheritance.has_obstacle(thorough):
                self._give_up()

    def _reach(self, stage: str) -> None:
        if self._slot.known:
            return
        if stage == self._stop:
            return self._slot.require()
        self._check(thorough=self._stop is not None)
        self._stage = stage
        self._tell(b"c")

    def _check_locks(self) -> None:
        """In the midst of the suite's code, a fork's handlers may wait for a lock that it holds."""
        if may_hold_fork_lock():
            self._give_up()
        earlier = signal.signal(signal.SIGALRM, lambda *_: self._give_up())
        signal.alarm(_FORK_SECONDS)
        fork_in_vain()
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)

    def _fork(self) -> None:
        try:
            self._acts.stop()
            if not self._collected:
                self._check_locks()
            self._check(thorough=True)
            restore_generators = self._generators.save()
            first = self._worker.fileno()
            self._tell(b"." if self._collected else b"-")
            output, *protocol = forking.fork_runners(self._worker, lambda: False)
            self._inheritance.make_own(output)
            forking.take_protocol(first, output, protocol)
            restore_generators()
        except BaseException:  # The suite, in the midst of which this is, must not catch it.
            os._exit(1)

    def _learn_slot(self, channel: Channel) -> None:
        command = channel.receive()
        if command is None:
            os._exit(0)
        variables = command["variables"]
        self._slot.scratch = variables.pop("MUSTER_SCRATCH")
        self._slot.journal = Path(variables.pop("MUSTER_JOURNAL"))
        self._slot.number = int(variables["MUSTER_SLOT"])
        os.environ.update(variables)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, None, None]:
        self._reach("configure")
        if not can_move_basetemp():
            self._slot.require()
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self) -> Generator[None, None, None]:
        self._reach("collection")
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: Any) -> None:
        if "::" not in collector.nodeid:
            self._reach(f"collect {collector.nodeid}")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, None, None]:
        self._collected = True
        self._slot.require()
        yield
