"""A pytest plugin that writes down each test's outcome and time, and what testmon left out."""

from __future__ import annotations

import json
import os
from collections import defaultdict

import pytest

_outcomes: dict[str, str] = {}
_seconds: dict[str, float] = defaultdict(float)
_errors: list[str] = []


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        _errors.append(report.nodeid)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    _seconds[report.nodeid] += report.duration
    if _outcomes.get(report.nodeid, "passed") == "passed" or report.failed:
        xfailed = report.skipped and hasattr(report, "wasxfail")
        _outcomes[report.nodeid] = "xfailed" if xfailed else report.outcome


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    if exitstatus in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR):
        return
    # testmon does not collect a file that it leaves out whole, so no hook names those tests.
    testmon = session.config.pluginmanager.get_plugin("TestmonSelect")
    left_out = [] if testmon is None else sorted(set(testmon.deselected_tests) - set(_outcomes))
    found = {"outcomes": _outcomes, "seconds": _seconds, "errors": _errors, "left_out": left_out}
    with open(os.environ["OUTCOMES"], "w") as file:
        json.dump(found, file)
