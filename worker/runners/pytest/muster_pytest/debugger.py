"""Lends the user's terminal to pdb, for one test at a time."""

from __future__ import annotations

import fcntl
import hashlib
import os
from pathlib import Path
from typing import Any, Generator

import pytest

from .channel import Channel
from .terminal import Terminal, flush_streams

_NO_TERMINAL = "a debugger needs a terminal, and this runner has none"


class Debugger:
    def __init__(self, channel: Channel, terminal: Terminal, shared: str) -> None:
        """`shared` is a folder that all the leg's runners on this worker have."""
        self._channel = channel
        self._terminal = terminal
        self._visited = Path(shared, "debugged")
        self._device = os.environ.pop("MUSTER_TERMINAL", "")
        self._held: int | None = None
        self._usual: list[int] = []
        self.test = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        if self._device:
            self._usual = [os.dup(number) for number in (0, 1, 2)]
            return
        for dest, name in ("usepdb", "--pdb"), ("trace", "--trace"):
            if getattr(config.option, dest, False):
                setattr(config.option, dest, False)
                self._channel.warn(f"{name} is ignored: {_NO_TERMINAL}")

    def _take(self, test: str) -> bool:
        """Returns false for a retry: the user has been through that test already."""
        if self._held is None:
            visited = self._visited / hashlib.sha256(os.fsencode(test)).hexdigest()
            if visited.exists():
                return False
            self._visited.mkdir(parents=True, exist_ok=True)
            visited.touch()
            self._channel.send({"event": "pause"})
            self._held = os.open(self._device, os.O_RDWR | os.O_NOCTTY)
            fcntl.flock(self._held, fcntl.LOCK_EX)  # Other slots and the client wait for this.
            os.write(self._held, f"\r\x1b[J\n{ascii(test)[1:-1]}\n".encode())
        flush_streams()
        for number in (0, 1, 2):  # pytest's capture moves them whenever it stops or starts.
            os.dup2(self._held, number)
        self._terminal.open()
        return True

    @property
    def is_open(self) -> bool:
        return self._held is not None

    def release(self) -> None:
        if self._held is None:
            return
        flush_streams()
        for number, usual in enumerate(self._usual):
            if os.isatty(number):
                os.dup2(usual, number)
        fcntl.flock(self._held, fcntl.LOCK_UN)
        os.close(self._held)
        self._held = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_exception_interact(self, node: Any) -> Generator[None, None, None]:
        """pytest prints the failure before it enters the debugger."""
        if getattr(node.config.option, "usepdb", False):
            self._take(self.test or node.nodeid)
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_enter_pdb(self, pdb: Any) -> None:
        __tracebackhide__ = True
        if not self._device:
            pytest.fail(_NO_TERMINAL)
        if not self._take(self.test):
            pdb.cmdqueue.append("continue")
