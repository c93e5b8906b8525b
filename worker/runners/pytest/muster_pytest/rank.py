"""One of the processes that run each test together."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import pytest

from .channel import Channel


class Rank:
    def __init__(self, channel: Channel, number: int, count: int, shared: str) -> None:
        self.number = number
        self._channel = channel
        self._folders = [Path(shared, f"rank-{each}") for each in range(count)]
        self._folders[number].mkdir(exist_ok=True)
        self.scratch = str(self._folders[number])

    @classmethod
    def of_this_process(cls, channel: Channel, scratch: str) -> Rank | None:
        if os.environ.get("MUSTER_RANK") == "forked":
            # It has its parent's environment, so the worker sends what differs.
            command = channel.receive()
            if command is None:
                os._exit(0)
            os.environ.update(command["variables"])
        if "MUSTER_RANK" not in os.environ:
            return None
        number, count = map(int, os.environ.pop("MUSTER_RANK").split("/"))
        return cls(channel, number, count, scratch)

    def meet(self) -> None:
        """Returns once every rank has called it."""
        self._channel.send({"event": "meet"})
        if self._channel.receive() is None:
            pytest.exit("muster no longer needs this runner", returncode=0)

    def exchange(self, topic: str, value: Any) -> list[Any]:
        """Each rank's value. It goes by files, since a list of tests may be too long for a line."""
        (self._folders[self.number] / topic).write_text(json.dumps(value))
        self.meet()
        return [json.loads((folder / topic).read_text()) for folder in self._folders]
