"""What sets a process apart from those of the leg's other slots."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Callable


class Slot:
    """A shared parent does not know its slot yet. Each runner that it forks learns its own."""

    def __init__(self, scratch: str) -> None:
        self.number = int(os.environ.get("MUSTER_SLOT", "0"))
        self.scratch = scratch
        self.journal = Path(os.environ.pop("MUSTER_JOURNAL"))
        self._fork: Callable[[], None] | None = None
        self._waiting: list[Callable[[], None]] = []

    def leave_open(self, fork: Callable[[], None]) -> None:
        """`fork` returns in each runner."""
        self._fork = fork

    @property
    def known(self) -> bool:
        return self._fork is None

    def when_known(self, action: Callable[[], None]) -> None:
        """The actions are taken in the order in which they were given."""
        if self.known:
            action()
        else:
            self._waiting.append(action)

    def require(self) -> None:
        """In a shared parent, this is where the runners part."""
        if self._fork is not None:
            fork, self._fork = self._fork, None
            fork()
            while self._waiting:
                self._waiting.pop(0)()
