"""Fails the leg when a plugin fails or stops pytest's session."""

from __future__ import annotations

from typing import Any, Generator

import pytest

from .channel import Channel
from .text import clip

# What --stepwise says. It only repeats that a test failed.
_STEPWISE = "Test failed, continuing from this test"
_RAISED_COUNT = "a plugin raised session.testsfailed, for a failure that is no test's"
_FAILED_BY_PLUGIN = "a plugin raised session.testsfailed after the last test; see what it printed"


class SessionStatus:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._session: pytest.Session | None = None
        self._ready = False
        self._cleared = False
        self._leg_failed = False
        # How much of session.testsfailed the worker has heard of.
        self._known_failures = 0
        self._reported: set[str] = set()
        # Why no more tests may run in this process, if that is so.
        self.stopped = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def _report(self, message: str) -> None:
        if message not in self._reported:
            self._reported.add(message)
            self._channel.send({"event": "error", "kind": "exit", "message": message})

    def _check_stop(self, session: pytest.Session) -> None:
        for name, reason in ("shouldfail", session.shouldfail), ("shouldstop", session.shouldstop):
            if reason and not str(reason).startswith(_STEPWISE):
                self.stopped = clip(f"a plugin set session.{name}: {reason}")
                self._report(self.stopped)

    def _check_count(self, session: pytest.Session) -> None:
        if session.testsfailed > self._known_failures:
            self._report(_FAILED_BY_PLUGIN if self._cleared else _RAISED_COUNT)
        self._known_failures = session.testsfailed

    def check(self, session: pytest.Session, new_failures: int = 0) -> None:
        """`new_failures` is the number of failed reports that the worker hears of in other ways."""
        self._ready = True
        self._known_failures += new_failures
        self._check_stop(session)
        self._check_count(session)
        if session.exitstatus:
            self._report(f"a plugin set session.exitstatus to {int(session.exitstatus)}")

    def clear(self, session: pytest.Session, leg_failed: bool = False) -> None:
        """After the last test, which leaves the exit code to say what goes wrong from here on.

        Plugins see failures only if the leg has failed, so an excused test hides none of theirs.
        """
        self._cleared = True
        self._leg_failed = leg_failed
        failures = max(session.testsfailed, 1) if leg_failed else 0
        session.testsfailed = self._known_failures = failures
        session.testscollected = max(session.testscollected, 1)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        session = self._session
        if session is None:
            return
        self._check_stop(session)
        if self.stopped and not self._ready:
            # The file that was being collected is not to blame.
            self._channel.send({"event": "collecting", "path": ""})
        if self._cleared:
            self._check_count(session)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, None]:
        """The worker takes any exit code but 0 for an error that it has not heard of."""
        outcome = yield
        explained = self._leg_failed or _FAILED_BY_PLUGIN in self._reported
        if explained and not outcome.excinfo and outcome.get_result() == 1:
            outcome.force_result(0)
