"""The descriptors of the line protocol."""

from __future__ import annotations

import io
import json
import os
import select
from typing import Any, Dict

from .slot import Slot

Message = Dict[str, Any]
# A shared parent keeps these, and each of its runners sends them.
_KEPT_EVENTS = ("error", "warning")


def _take_descriptor(variable: str) -> int:
    descriptor = int(os.environ.pop(variable))
    os.set_inheritable(descriptor, False)
    return descriptor


class Channel:
    """Holds on to file objects and bound methods, since tests patch `os`, `open` and `json`."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot
        self._encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
        self._decode = json.JSONDecoder().decode
        self._exit = os._exit
        self._unsent: list[str] = []
        self._getpid = os.getpid
        self._pid = os.getpid()
        self._collecting: Message | None = None
        slot.when_known(self._open)

    def _open(self) -> None:
        self._commands = open(_take_descriptor("MUSTER_COMMAND_FD"), "rb")  # noqa: SIM115
        self._events = io.FileIO(_take_descriptor("MUSTER_EVENT_FD"), "w")
        self._offers = io.FileIO(_take_descriptor("MUSTER_OFFER_FD"), "r")
        self._pid = self._getpid()
        if self._collecting is not None:
            self.send(self._collecting)

    def in_child(self) -> bool:
        """Not by os.register_at_fork, which misses a fork() in C."""
        return self._getpid() != self._pid

    def queue(self, event: Message) -> None:
        """The event goes out with the next that is sent."""
        self._unsent.append(self._encode(event))

    def send(self, event: Message) -> None:
        if not self._slot.known:
            if event["event"] in _KEPT_EVENTS:
                return self.queue(event)
            if event["event"] == "collecting":
                self._collecting = event
                return
            self._slot.require()
        if self.in_child():
            # A child that a test forked has come back out of the test.
            self._exit(1)
        self.queue(event)
        data = memoryview(("\n".join(self._unsent) + "\n").encode("utf-8", "replace"))
        self._unsent.clear()
        while data:
            data = data[self._events.write(data) :]

    def warn(self, message: str) -> None:
        self.send({"event": "warning", "message": message})

    def receive(self) -> Message | None:
        """None once the worker has hung up."""
        line = self._commands.readline()
        return self._decode(line.decode()) if line else None

    def take_offer(self) -> str | None:
        """The next test, if the worker has one at hand. It never waits."""
        offer = None if self.in_child() else self._offers.read(4096)
        if not offer:
            return None
        self.queue({"event": "next", "took": offer.decode()})
        return offer.decode()

    def hung_up(self) -> bool:
        """Only before `ready`, when no command can come."""
        return self._slot.known and bool(select.select([self._commands], [], [], 0)[0])
