"""Ends a runner's session: as the leg's, or as a part for the controller."""

from __future__ import annotations

import os

import pytest

from .channel import Channel
from .coverage_data import CoverageData
from .internals import Internals
from .journal import Journal
from .log_file import LogFile
from .plugin_limits import lost_checks
from .rank import Rank
from .session_status import SessionStatus
from .slot import Slot
from .terminal import Terminal


class Ending:
    def __init__(
        self,
        channel: Channel,
        internals: Internals,
        journal: Journal,
        terminal: Terminal,
        status: SessionStatus,
        coverage: CoverageData,
        log_file: LogFile,
        rank: Rank | None,
        slot: Slot,
    ) -> None:
        self._channel = channel
        self._internals = internals
        self._journal = journal
        self._terminal = terminal
        self._status = status
        self._coverage = coverage
        self._log_file = log_file
        self._rank = rank
        self._slot = slot
        self._losses: list[str] = []

    def begin_tests(self, session: pytest.Session) -> None:
        self._losses = list(lost_checks(session))
        self._journal.begin_tests(session.config, self._slot.number, self._losses)

    def _note_extent(self, config: pytest.Config, complete: bool) -> None:
        if not complete:
            # To syrupy, for one, what the other tests would have used is then not left over.
            os.environ.setdefault("PYTEST_XDIST_WORKER", f"gw{self._slot.number}")
        elif not hasattr(config, "workerinput"):
            self._journal.write("complete", "", None)

    def as_part(self, config: pytest.Config, complete: bool) -> None:
        """`complete` says whether it has run every test that it collected."""
        self._note_extent(config, complete)
        self._coverage.leave_to_controller(config)
        self._internals.leave_cache_alone(config)

    def as_whole(self, session: pytest.Session, complete: bool, leg_failed: bool) -> None:
        # Only a controller can bring the ranks' coverage and logs together.
        apart = self._log_file.is_wanted or self._internals.coverage(session.config) is not None
        if self._rank is not None and (self._rank.number > 0 or apart):
            self.as_part(session.config, complete)
            self._status.clear(session)
            return
        self._note_extent(session.config, complete)
        for loss in [] if complete else self._losses:
            self._channel.warn(loss)
        self._log_file.merge_at_end([self._journal.folder()])
        self._status.clear(session, leg_failed)
        self._terminal.begin_summary({})
