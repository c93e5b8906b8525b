import os

import pytest

from .browser import Browser, start_chromium
from .chart import Chart
from .fleet import Fleet
from .project import PYTEST, Project


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    yield made
    made.close()


@pytest.fixture
def fleet(project):
    return Fleet(project)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("browser")) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    made = Browser(chromium)
    yield made
    chromium.get("about:blank")
    assert made.script_errors() == []


def command_from(source, conda_bin):
    if source == "tools" and "MUSTER_NEWEST_PYTEST" in os.environ:
        return [os.environ["MUSTER_NEWEST_PYTEST"]]
    return PYTEST if source == "debian" else [conda_bin(source) / "pytest"]


@pytest.fixture(params=["debian", "pytest7", "tools"], ids=["debian", "oldest", "newest"])
def any_pytest(request, conda_bin):
    """The command of each version of pytest in turn."""
    return command_from(request.param, conda_bin)


@pytest.fixture(params=["debian", "tools"], ids=["debian", "newest"])
def plugged_pytest(request, conda_bin, project):
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    return command_from(request.param, conda_bin)


@pytest.fixture
def chart(conda_bin):
    return Chart(conda_bin("helm") / "helm")
