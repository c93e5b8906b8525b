"""Gives a suite what it would find in a worker of pytest-xdist. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import Any, Generator

import pytest


class _Fixtures:
    @pytest.fixture(scope="session")
    def worker_id(self, pytestconfig: Any) -> str:
        return str(pytestconfig.workerinput["workerid"])

    @pytest.fixture(scope="session")
    def testrun_uid(self, pytestconfig: Any) -> str:
        return str(pytestconfig.workerinput["testrunuid"])


class AsXdist:
    def __init__(self) -> None:
        self._input = {
            "workerid": os.environ["PYTEST_XDIST_WORKER"],
            "workercount": int(os.environ["PYTEST_XDIST_WORKER_COUNT"]),
            "testrunuid": os.environ["PYTEST_XDIST_TESTRUNUID"],
        }

    def pytest_configure(self, config: pytest.Config) -> None:
        if not any(map(config.pluginmanager.has_plugin, ("xdist", "xdist.plugin"))):
            config.pluginmanager.register(_Fixtures(), "muster-xdist-fixtures")
            config.addinivalue_line("markers", "xdist_group(name): run in one process")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, None, None]:
        """Only while tests run: plugins that see this as they start would expect a controller."""
        config = session.config
        gateway = SimpleNamespace(id=self._input["workerid"])
        node = SimpleNamespace(workerinput=self._input, gateway=gateway, config=config)
        hook = getattr(config.hook, "pytest_configure_node", None)
        for own in hook.get_hookimpls() if hook else []:
            if own.plugin_name.endswith("conftest.py"):
                own.function(*[node for _ in own.argnames])
        config.workerinput = self._input
        yield
        del config.workerinput
