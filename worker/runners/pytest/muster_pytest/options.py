"""Takes over the options that concern a whole run, not one runner."""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import itertools
import json
import os
import sys
from typing import Generator

import pytest

from . import observed
from .channel import Channel, Message
from .internals import Internals
from .slot import Slot

# muster does the distributing.
_NEUTRAL: dict[str, object] = {
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
}
# Options of xdist's that have no counterpart in the command, and what to use instead.
_IGNORED = {
    "tx": "--tx is ignored: muster chooses the workers",
    "looponfail": "--looponfail is ignored: `muster rerun last` runs the failures again",
    "maxworkerrestart": "--max-worker-restart is ignored: muster replaces every crashed process",
}


def _neutralise(options: argparse.Namespace) -> None:
    for name, value in _NEUTRAL.items():
        if hasattr(options, name):
            setattr(options, name, value)


def _claim_folder(base: str) -> str:
    """A folder in `base` that no live runner has. pytest empties the one that it is given."""
    os.makedirs(base, exist_ok=True)
    for number in itertools.count():
        folder = os.path.join(base, f"runner-{number}")
        lock = os.open(folder + ".lock", os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            os.close(lock)
    return folder


def _without_paths(arguments: list[str], paths: list[str]) -> list[str]:
    kept = list(arguments)
    for path in paths:
        places = [i for i, argument in enumerate(kept) if argument == path]
        # The same word may also be an option's value, as in `-k api api`.
        sure = [i for i in places if i == 0 or not kept[i - 1].startswith("-")]
        if places:
            del kept[(sure or places)[-1]]
    return kept


class Options:
    def __init__(
        self,
        channel: Channel,
        internals: Internals,
        parser: pytest.Parser,
        plugins: pytest.PytestPluginManager,
        slot: Slot,
    ) -> None:
        self._channel = channel
        self._internals = internals
        self._slot = slot
        self._command: list[str] = json.loads(os.environ.pop("MUSTER_COMMAND"))
        self._takes_processes = os.environ.pop("MUSTER_TAKES_PROCESSES", "") == "1"
        self.for_the_leg: Message = {}
        self.rerun: list[str] = []
        self.shared_folder = os.environ.pop("MUSTER_SHARED_TMP")
        if not any(plugins.has_plugin(name) for name in ("xdist", "xdist.plugin")):
            with contextlib.suppress(ValueError):
                internals.add_short_option(parser, "-n", "--numprocesses", dest="numprocesses")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        _neutralise(early_config.known_args_namespace)  # pytest-cov decides from these.
        yield

    def _take_processes(self, option: argparse.Namespace) -> None:
        count = str(getattr(option, "numprocesses", None))
        most = getattr(option, "maxprocesses", None) or 0
        automatic = count in ("auto", "logical")
        if automatic:
            self.for_the_leg.update(auto_processes=True, processes=most)
        elif count.isdigit():
            self.for_the_leg["processes"] = min(int(count), most or int(count))
        if self._takes_processes:
            return
        on_gpu = os.environ.get("MUSTER_HARDWARE", "cpu") != "cpu"
        setting = "--slots-per-gpu" if on_gpu else "-j"
        instead = f"is ignored: muster's {setting} sets the number of processes"
        # On a CPU, muster already starts as many as there are cores.
        if count.isdigit() or (automatic and on_gpu):
            self._channel.warn(f"-n {count} {instead}")
        if most:
            self._channel.warn(f"--maxprocesses {instead}")

    def _warn_of_ignored(self, option: argparse.Namespace) -> None:
        for dest, warning in _IGNORED.items():
            if getattr(option, dest, None):
                self._channel.warn(warning)

    def _take_maxfail(self, option: argparse.Namespace) -> None:
        skips_one = getattr(option, "stepwise_skip", False)
        if getattr(option, "stepwise", False) or skips_one:
            self.for_the_leg["max_failures"] = 2 if skips_one else 1
        if option.maxfail:
            self.for_the_leg["max_failures"] = option.maxfail
        option.maxfail = 0

    def _claim_basetemp(self, config: pytest.Config, base: str) -> None:
        """As under xdist, the folder above it is shared by this run's runners, and by no others."""
        with observed.hushed():
            config.option.basetemp = _claim_folder(base)
        observed.tell("own", config.option.basetemp)
        self._internals.move_basetemp(config)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._take_maxfail(session.config.option)  # A conftest.py may have set it since.
        self.for_the_leg["verbose"] = session.config.getoption("verbose", 0) > 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        option = config.option
        if option.collectonly:
            raise pytest.UsageError("--collect-only runs no test; use it without muster")
        self._take_processes(option)
        self._warn_of_ignored(option)
        _neutralise(option)
        self._take_maxfail(option)
        if getattr(option, "xmlpath", None):
            path = os.path.expanduser(os.path.expandvars(option.xmlpath))
            self.for_the_leg["junit"] = os.path.abspath(path)
        base = os.path.abspath(option.basetemp or self.shared_folder)
        option.basetemp = os.path.join(base, "runner")
        self._slot.when_known(lambda: self._claim_basetemp(config, base))

        arguments = [str(argument) for argument in config.invocation_params.args]
        launcher = self._command[: len(self._command) - len(arguments)]
        if not launcher or launcher + arguments != self._command:
            launcher = [sys.executable, "-m", "pytest"]
        self.rerun = launcher + _without_paths(arguments, option.file_or_dir or [])
        yield
