"""Chooses what is seen of pytest's terminal report.

muster shows progress and failures itself. What pytest and its plugins print after that, in the
process that ends the leg's session, is the leg's summary.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any, Callable, Generator

import pytest

from .channel import Channel
from .journal import Journal
from .slot import Slot

_PROGRESS = re.compile(r"\s*(\[ *[\d/]+%?\]|[\d.]+ ?[um]?s)?\s*")


def flush_streams() -> None:
    with contextlib.suppress(ValueError, AttributeError):  # A test may close or replace them.
        sys.stdout.flush()
        sys.stderr.flush()


def _shows_output(config: pytest.Config) -> bool:
    """Whether the command asks to see what happens within each test, as it happens."""
    option = config.option
    logs = hasattr(option, "log_cli_level") and (option.log_cli_level or config.getini("log_cli"))
    uncaptured = config.getoption("capture", "no") in ("no", "tee-sys")
    return bool(uncaptured or logs or getattr(option, "setupshow", False))


class Terminal:
    def __init__(self, channel: Channel, slot: Slot, journal: Journal | None) -> None:
        self._channel = channel
        self._slot = slot
        self._journal = journal
        self._config: pytest.Config
        self._reporter: Any = None
        self.live = False
        self._open = True
        self._open_in_tests = True
        self._after_tests = False
        self._sums_up = False
        self._interrupted = False
        self._heard: list[str] | None = None
        self._said_elsewhere: dict[str, list[str]] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None, None, None]:
        config = self._config = session.config
        self._reporter = config.pluginmanager.getplugin("terminalreporter")
        if self._reporter is not None:
            writer: Any = config.get_terminal_writer()
            writer.write = self._gated(writer.write)
        self.live = _shows_output(config)
        if self.live:
            self._open = False
            if hasattr(sys.stdout, "reconfigure"):
                sys.stdout.reconfigure(line_buffering=True)
            self._channel.send({"event": "live"})
        yield

    def _gated(self, write: Callable[..., None]) -> Callable[..., None]:
        def gated(text: str, **more: Any) -> None:
            if self._heard is not None:
                self._heard.append(text)
            if self._open or (self._after_tests and not _PROGRESS.fullmatch(text)):
                write(text, **more)

        return gated

    def begin_tests(self, replaying: bool = False) -> None:
        flush_streams()
        self._open = False
        self._open_in_tests = not replaying

    def open(self) -> None:
        """Until the next test begins."""
        self._open = True

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logstart(self) -> None:
        self._open = self._open_in_tests

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self) -> Generator[None, None, None]:
        self._open = False
        yield
        self._open = self._open_in_tests

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logfinish(self) -> None:
        self._open = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self) -> None:
        self._open = True

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._interrupted = excinfo.type is KeyboardInterrupt

    def begin_summary(self, said_elsewhere: dict[str, list[str]]) -> None:
        """A plugin that has nothing to say here gets to say what it said in the runners."""
        self._sums_up = self._after_tests = True
        self._open = False
        self._said_elsewhere = said_elsewhere
        flush_streams()
        path = os.path.join(self._slot.scratch, "summary")
        summary = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(summary, 1)
        os.close(summary)
        self._channel.send({"event": "session", "path": path})
        if self._reporter is not None and self._config.option.color != "no":
            self._config.get_terminal_writer().hasmarkup = True

    def _overheard(self, name: str, speak: Callable[..., object]) -> Callable[..., object]:
        def overheard(*arguments: object) -> object:
            heard = self._heard = []
            try:
                return speak(*arguments)
            finally:
                self._heard = None
                text = "".join(heard)
                if self._journal is not None and text.strip():
                    self._journal.write("said", name, text)
                elif not text.strip():
                    for other in dict.fromkeys(self._said_elsewhere.get(name, [])):
                        self._reporter.write(other)

        return overheard

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        """Outside the summary, what is printed here is shown only if the process ends badly."""
        self._open = self._sums_up or not self._interrupted
        if self.live:
            flush_streams()
            self._channel.send({"event": "live", "on": False})
        reporter = self._reporter
        if reporter is not None:
            for name in ("summary_errors", "summary_failures", "summary_stats"):
                setattr(reporter, name, lambda: None)
            # pytest's default only names the failures once more.
            if not self._sums_up or self._config.option.reportchars == "fE":
                reporter.reportchars = "w" if self._sums_up and reporter.hasopt("w") else ""
            for own in self._config.hook.pytest_terminal_summary.get_hookimpls():
                module = getattr(own.function, "__module__", None) or ""
                wraps = own.hookwrapper or getattr(own, "wrapper", False)
                if not wraps and not module.startswith("_pytest."):
                    name = f"{module}.{getattr(own.function, '__qualname__', '')}"
                    own.function = self._overheard(name, own.function)  # type: ignore[misc]
        yield
        flush_streams()
