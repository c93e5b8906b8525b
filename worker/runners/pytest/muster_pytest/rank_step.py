"""Keeps a rank in step with the others.

The other half is worker/runners/ranks/rank_group.h.
"""

from __future__ import annotations

from typing import Any, Callable, Generator

import pytest

from .channel import Channel, Message
from .journal import Journal
from .rank import Rank
from .reports import result_of
from .seeds import Seeds
from .text import clip

# The options with which plugins write a session's files, or clear them. Rank 0 sees to that.
_FOR_RANK_0 = ("xmlpath", "htmlpath", "json_report", "report_log", "cacheclear")


def _describe_difference(lists: list[list[str]], common: set[str]) -> Message:
    """An error event for the tests that only some ranks have."""
    owners: dict[str, list[str]] = {}
    for rank, ids in enumerate(lists):
        for name in dict.fromkeys(ids):
            if name not in common:
                owners.setdefault(name, []).append(str(rank))
    lines = [f"{name}: only on rank {', '.join(ranks)}" for name, ranks in sorted(owners.items())]
    message = (
        f"the ranks collected different tests, so {len(lines)} did not run. Ids must be the same "
        "on every rank: look for parameters made from the rank or from random numbers, and for a "
        "file that only some ranks skip or fail to import"
    )
    text = "\n".join(lines)
    return {"event": "error", "kind": "collection", "message": message, "output": clip(text)}


class RankStep:
    def __init__(self, rank: Rank, channel: Channel, seeds: Seeds, journal: Journal) -> None:
        self._rank = rank
        self._channel = channel
        self._seeds = seeds
        self._tests = _Tests(rank, channel, seeds, journal)

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        for dest in _FOR_RANK_0 if self._rank.number > 0 else ():
            if getattr(config.option, dest, None):
                setattr(config.option, dest, None)

    def _keep_common_tests(self, session: pytest.Session) -> None:
        """Their order may differ, since the worker names each test to all."""
        lists = self._rank.exchange("tests", [item.nodeid for item in session.items])
        common = set(lists[0]).intersection(*lists)
        if not all(map(common.issuperset, lists)):
            self._channel.send(_describe_difference(lists, common))
            session.items[:] = [item for item in session.items if item.nodeid in common]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, None]:
        config = session.config
        self._seeds.adopt(config, self._rank.exchange("seeds", self._seeds.of(config))[0])
        outcome = yield
        if outcome.excinfo:
            return
        self._keep_common_tests(session)
        marked = any(item.get_closest_marker("flaky") for item in session.items)
        if marked or getattr(config.option, "reruns", None):
            self._channel.warn(
                "a plugin's own reruns are ignored, since the ranks end when one of them fails; "
                "use muster's retries"
            )
        # Only now, so that its hooks lie around those of every conftest.py.
        config.pluginmanager.register(self._tests, "muster-rank-tests")


class _Tests:
    """Starts each test on all ranks at once, and tells of a failure before its teardown.

    That teardown may wait for the other ranks, while they wait in the test for this one.
    """

    def __init__(self, rank: Rank, channel: Channel, seeds: Seeds, journal: Journal) -> None:
        self._rank = rank
        self._channel = channel
        self._seeds = seeds
        self._journal = journal
        self._reports: dict[str | None, pytest.TestReport] = {}
        self._early = False

    def _reporting_early(self, item: pytest.Item, add: Callable[..., None]) -> Callable[..., None]:
        """unittest runs tearDown before pytest makes its report."""

        def report_and_add(case: object, error: Any) -> None:
            def fail() -> None:
                __tracebackhide__ = True
                raise error[1]

            if isinstance(error, tuple) and "call" not in self._reports:
                self._early = True
                call = pytest.CallInfo.from_call(fail, "call")
                item.ihook.pytest_runtest_makereport(item=item, call=call)
                error[1].__traceback__ = error[2]
                self._early = False
            add(case, error)

        return report_and_add

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        self._reports = {}
        if self._seeds.redrawn:
            self._seeds.use(item.config, self._rank.exchange("seeds", self._seeds.redrawn)[0])
        else:
            self._rank.meet()
        names = [name for name in ("addFailure", "addError") if hasattr(item, name)]
        with pytest.MonkeyPatch.context() as patches:
            for name in names:
                patches.setattr(item, name, self._reporting_early(item, getattr(item, name)))
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if not self._journal.takes_tests:  # A plugin is about to rerun the test on this rank alone.
            pytest.exit("the other ranks have ended", returncode=0)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo or self._channel.in_child() or not self._journal.takes_tests:
            return
        report = outcome.get_result()
        self._reports[report.when] = report
        if not report.failed:
            return
        reports = list(self._reports.values())
        result = result_of(reports)
        if report.when != "teardown":
            about = {"sections": report.sections, "user_properties": report.user_properties}
            reports.append(
                pytest.TestReport(
                    report.nodeid, report.location, {}, "passed", None, "teardown", **about
                )
            )
        self._journal.write_test(item.config, item.nodeid, result, reports)
        self._journal.takes_tests = self._early
        self._channel.send({"event": "failing", **result})
