"""Every use of a name that pytest or a plugin does not make public.

docs/pytest.md lists them. Where one is missing, the run goes on with a warning.
"""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any, Callable

import pytest

from .channel import Channel


def can_move_basetemp() -> bool:
    """If not, runners must part before pytest is configured, which only costs time."""
    plugin = getattr(sys.modules.get("_pytest.tmpdir"), "pytest_configure", None)
    sets = getattr(getattr(plugin, "__code__", None), "co_consts", ())
    keeps = pytest.TempPathFactory.__init__.__code__.co_names
    return "_tmp_path_factory" in sets and "_given_basetemp" in keeps


class Internals:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._patches = pytest.MonkeyPatch()
        self._missed: set[str] = set()

    def pytest_unconfigure(self) -> None:
        """Left in pytest's modules, they would keep the suite's objects from ending as usual."""
        self._patches.undo()

    def _miss(self, name: str, consequence: str) -> None:
        if name not in self._missed:
            self._missed.add(name)
            self._channel.warn(
                f"this pytest ({pytest.__version__}) or its plugins lack {name}, so {consequence}; "
                "a newer muster may know them"
            )

    def map_next_item(self, change: Callable[[Any], Any]) -> bool:
        """Changes the `nextitem` that teardown hooks get. Returns whether it can."""
        try:
            runner: Any = importlib.import_module("_pytest.runner")
            original = runner.call_and_report
        except (ImportError, AttributeError):
            self._miss("_pytest.runner.call_and_report", "slots share the last tests less evenly")
            return False

        def call_and_report(*arguments: Any, **named: Any) -> Any:
            if "nextitem" in named:
                named["nextitem"] = change(named["nextitem"])
            return original(*arguments, **named)

        self._patches.setattr(runner, "call_and_report", call_and_report)
        return True

    def capture_descriptors(self, config: pytest.Config) -> list[int]:
        """Those of the files into which pytest captures standard output and error."""
        manager: Any = config.pluginmanager.getplugin("capturemanager")
        try:
            capture = manager._global_capturing
            return [capture.out.tmpfile.fileno(), capture.err.tmpfile.fileno()]
        except AttributeError:
            self._miss("CaptureManager._global_capturing", "a test that crashes loses its output")
            return []

    def take_captured(self, item: pytest.Item) -> str:
        """What pytest has captured of a test, and would keep until the session ends."""
        try:
            text = "".join(section[-1] for section in item._report_sections)
            item._report_sections.clear()
        except AttributeError:
            self._miss("Item._report_sections", "all tests' output stays in memory")
            return ""
        return text

    def add_short_option(self, parser: pytest.Parser, *names: str, dest: str) -> None:
        """Only pytest's own plugins may add a lower-case letter by the public method."""
        group = parser.getgroup("muster")
        if hasattr(group, "_addoption"):
            group._addoption(*names, dest=dest)
        else:
            self._miss("OptionGroup._addoption", f"{names[0]} needs pytest-xdist")

    def move_basetemp(self, config: Any) -> None:
        """pytest reads that option once, as it is configured, which may be before a fork."""
        if hasattr(config, "_tmp_path_factory"):
            config._tmp_path_factory._given_basetemp = Path(config.option.basetemp)

    def tell_cache(self, config: pytest.Config, ids: list[str]) -> None:
        """Gives --lf and --nf what they would have learnt from collecting these tests."""
        plugins = config.pluginmanager
        last_failed: Any = plugins.getplugin("lfplugin")
        new_first: Any = plugins.getplugin("nfplugin")
        if not plugins.has_plugin("cacheprovider"):
            return
        try:
            new_first.cached_nodeids.update(ids)
            for file in {name.partition("::")[0] for name in ids}:
                last_failed.lastfailed.pop(file, None)
        except AttributeError:
            self._miss("lfplugin.lastfailed", "--lf and --nf may choose too many tests")

    def leave_cache_alone(self, config: pytest.Config) -> None:
        """Or a later process of this leg would collect other tests for --lf than this one did."""
        for name in ("lfplugin", "nfplugin", "stepwiseplugin"):
            if config.pluginmanager.has_plugin(name):
                config.pluginmanager.unregister(name=name)

    def coverage(self, config: pytest.Config) -> Any:
        """The `coverage.Coverage` that pytest-cov is using, or None."""
        if not getattr(config.option, "cov_source", None) or config.option.no_cov:
            return None
        try:
            plugin: Any = config.pluginmanager.getplugin("_cov")
            return plugin.cov_controller.cov
        except AttributeError:
            self._miss("_cov.cov_controller", "coverage lacks the tests of some processes")
            return None

    def coverage_plugins(self, config: pytest.Config) -> list[Any]:
        return list(filter(None, [config.pluginmanager.getplugin("_cov")]))

    def hold_back_coverage_reports(self, config: pytest.Config) -> None:
        for plugin in self.coverage_plugins(config):
            plugin.options.cov_report = {}
            plugin.options.cov_fail_under = None

    def keep_reruns_local(self) -> None:
        """pytest-rerunfailures would look for its controller on this machine's loopback.

        It only does so to rerun a crash, and muster sees to those itself.
        """
        module = sys.modules.get("pytest_rerunfailures")
        if module is not None:
            self._patches.setattr(module, "HAS_PYTEST_HANDLECRASHITEM", False, raising=False)
