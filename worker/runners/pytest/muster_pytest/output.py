"""Keeps each test's output where the worker finds it after a crash."""

from __future__ import annotations

import faulthandler
import functools
import io
import os
import signal

import pytest

from .channel import Channel
from .internals import Internals
from .slot import Slot
from .text import clip


class Output:
    def __init__(self, channel: Channel, internals: Internals, slot: Slot) -> None:
        self._channel = channel
        self._internals = internals
        self._slot = slot
        self._held: io.FileIO | None = None

    def _open_spool(self, name: str) -> io.FileIO:
        path = os.path.join(self._slot.scratch, name)
        flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
        self._channel.send({"event": "spool", "path": path})
        return io.FileIO(os.open(path, flags, 0o600), "r+")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        errors = os.dup(2)  # Later, pytest may be capturing them.
        self._slot.when_known(lambda: self._begin(session.config, errors))

    def _begin(self, config: pytest.Config, errors: int) -> None:
        self._held = self._open_spool("held")
        # The worker ends a test that hangs with SIGTERM, and one that is cancelled with SIGINT.
        # Show where it was, even if that is in C, where Python would not get to say.
        for number, file in (signal.SIGTERM, errors), (signal.SIGINT, self._held.fileno()):
            faulthandler.register(number, file=file, chain=True)
            # Python keeps this to the very end. A function of ours would keep pytest and the
            # suite's objects alive with it, and their __del__ would then come too late.
            unregister = functools.partial(faulthandler.unregister, int(number))
            os.register_at_fork(after_in_child=unregister)

        if config.getoption("capture", "no") != "fd":
            return
        # pytest captures into files without names, which would vanish with the process.
        targets = self._internals.capture_descriptors(config)
        for name, stream, target in zip(("out", "err"), (1, 2), targets):
            with self._open_spool(name) as spool:
                if os.path.sameopenfile(stream, target):  # It was forked in the midst of a file.
                    spool.write(os.pread(target, os.fstat(target).st_size, 0))
                    os.dup2(spool.fileno(), stream)
                os.dup2(spool.fileno(), target, inheritable=False)

    def hold(self, text: str) -> None:
        """For what pytest has already taken from a test whose later phases may yet crash."""
        if self._held and text:
            self._held.write(clip(text).rstrip().encode("utf-8", "replace") + b"\n")

    def release(self) -> None:
        if self._held and self._held.seek(0, os.SEEK_END):
            self._held.truncate(0)
