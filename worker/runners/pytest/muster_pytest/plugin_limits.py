"""What plugins cannot do across processes."""

from __future__ import annotations

import argparse
import re
from typing import Iterable, Iterator

import pytest

from . import portable

# By the options' `dest`. The first pattern that matches gives the reason.
_NEED_ONE_PROCESS = (
    ("usepdb|trace", "a debugger has the terminal to itself"),
    ("stepwise(_skip|_reset)?", "it goes through the tests one by one"),
    (
        "benchmark_(compare|compare_fail|save|autosave|json|histogram|only|enable)|codspeed",
        "benchmarks are measured and compared in one process",
    ),
    ("profile|profile_svg|pyinstrument", "a profile is of one process"),
    (
        "inline_snapshot|(force_)?regen(_all)?|insta|"
        "(?=.*(snapshot|golden|baseline|expected)).*(update|regen|overwrite|accept|approve).*",
        "processes that update the same snapshots would undo each other's work",
    ),
)
_SPELLINGS = {"usepdb": "pdb", "update_snapshots": "snapshot-update"}
_TURNED_OFF = ("disable", "off", "no", "none", "auto", "false")

# A plugin's name, a fixture by which a test shows that it is in use, and what is lost.
_LOST_CHECKS = (
    ("syrupy", "snapshot", "syrupy does not look for unused snapshots"),
    ("benchmark", "benchmark", "pytest-benchmark runs each benchmark once and times none"),
    ("inline-snapshot", None, "inline-snapshot compares values, but does not report on them"),
)


def reason_for_one_process(options: argparse.Namespace) -> str | None:
    for pattern, reason in _NEED_ONE_PROCESS:
        for dest, value in vars(options).items():
            if re.fullmatch(pattern, dest) and value and str(value).lower() not in _TURNED_OFF:
                return f"--{_SPELLINGS.get(dest, dest).replace('_', '-')}: {reason}"
    return None


def lost_checks(session: pytest.Session) -> Iterator[str]:
    """A warning for each check that a plugin cannot make, as no process has all the tests."""
    config = session.config
    fixtures = {name for item in session.items for name in getattr(item, "fixturenames", ())}
    measures = not any(
        getattr(config.option, name, False) for name in ("benchmark_disable", "benchmark_skip")
    )
    for plugin, fixture, loss in _LOST_CHECKS:
        if plugin == "benchmark" and not (measures and hasattr(config, "workerinput")):
            continue
        if config.pluginmanager.has_plugin(plugin) and (fixture is None or fixture in fixtures):
            yield f"{loss} when several processes share the tests; -j 1 uses one"
    if getattr(config.option, "xmlpath", None):
        for name in sorted(fixtures & {"record_testsuite_property", "record_xml_attribute"}):
            yield f"--junitxml lacks what {name} is given when several processes share the tests"
    if portable.OWN_ROOT and getattr(config.option, "allure_report_dir", None):
        yield "allure's files stay on the workers, unless the suite names them in `artifacts`"


def still_lost(config: pytest.Config, losses: Iterable[str]) -> list[str]:
    """For a controller: without those of plugins that gather their workers' findings there."""
    hooks = config.hook.pytest_testnodedown.get_hookimpls()
    gathering = {hook.function.__module__.partition(".")[0] for hook in hooks}
    return [loss for loss in losses if loss.split()[0].replace("-", "_") not in gathering]
