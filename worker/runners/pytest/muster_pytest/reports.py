"""Turns pytest's reports of one test into one result."""

from __future__ import annotations

import math
from typing import Any

import pytest

from .channel import Message
from .text import MAX_CHARACTERS, clip

_MAX_PROPERTIES = 256
# A property whose name starts so, and whose value is a number, is a metric.
_METRIC = "metric."
# Beyond so many, failures are named as well as shown, and sections get no smaller.
_MANY_FAILURES = 20
_MANY_SECTIONS = 40


def skip_reason(report: Any) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return clip(reason[len("Skipped: ") :] if reason.startswith("Skipped: ") else reason)


def summarise(report: Any) -> str:
    """The exception and then its causes, without the source code around them."""
    crashes = [link[1] for link in reversed(getattr(report.longrepr, "chain", []))]
    crashes = crashes or [getattr(report.longrepr, "reprcrash", None)]
    if any(crashes):
        return clip("\ncaused by: ".join(crash.message for crash in crashes if crash))
    lines = report.longreprtext.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    if marked and marked[0].startswith('File "'):  # A syntax error names itself last.
        marked.insert(0, marked.pop())
    return clip("\n".join(marked or lines))


def _traceback(report: pytest.TestReport) -> str:
    """pytest strips the indentation of the first line."""
    text = report.longreprtext
    return "    " + text if text.startswith(("def ", "async def ", "@")) else text


def _tracebacks(failures: list[pytest.TestReport]) -> str:
    texts = [_traceback(report) for report in failures]
    if len(failures) > _MANY_FAILURES:
        texts += ["\n".join(f"E   failed: {report.head_line}" for report in failures)]
    return clip("\n\n".join(texts))


def _outcome(reports: list[pytest.TestReport]) -> Message:
    failures = [report for report in reports if report.failed]
    if failures:
        phases = {"setup": "in set-up: ", "teardown": "in teardown: "}
        return {
            "outcome": "failed",
            "message": phases.get(failures[0].when or "", "") + summarise(failures[0]),
            "traceback": _tracebacks(failures),
        }
    # A subtest's report has a context. Only its failure speaks for the whole test.
    for report in reports:
        if hasattr(report, "context"):
            continue
        if report.skipped and hasattr(report, "wasxfail"):
            message = "\n".join(filter(None, [report.wasxfail, summarise(report)]))
            return {"outcome": "xfailed", "message": clip(message)}
        if report.skipped:
            return {"outcome": "skipped", "message": skip_reason(report)}
        if report.passed and report.when == "call":
            return {"outcome": "passed", "xpassed": hasattr(report, "wasxfail") or None}
    return {"outcome": "not_run", "message": "pytest never called it"}


def _json_number(value: float) -> float | str:
    """The line protocol has strings for what JSON's numbers cannot hold."""
    try:
        return float(value) if math.isfinite(value) else str(float(value))
    except OverflowError:
        return "inf" if value > 0 else "-inf"


def result_of(reports: list[pytest.TestReport]) -> Message:
    # A plugin that reruns a test marks each try that it discards.
    reruns = [i for i, report in enumerate(reports) if str(report.outcome) == "rerun"]
    last_try = reports[reruns[-1] + 1 :] if reruns else reports
    result = _outcome(last_try)
    result["seconds"] = sum(r.duration for r in reports if not hasattr(r, "context"))
    if not reports:
        return result

    # The last report has the sections of every phase; a subtest has its own.
    sections = [s for r in last_try if r.failed and hasattr(r, "context") for s in r.sections]
    sections = list(dict.fromkeys(sections + reports[-1].sections))
    if sections:
        share = MAX_CHARACTERS // min(len(sections), _MANY_SECTIONS)
        texts = (f"--- {title} ---\n{clip(text, share).rstrip()}\n" for title, text in sections)
        result["output"] = clip("".join(texts), 2 * MAX_CHARACTERS)
    # Without xdist, pytest-rerunfailures only numbers the tries, and reports none that it discards.
    count = len(reruns) or getattr(reports[-1], "rerun", 0)
    properties: list[tuple[str, object]] = [("reruns", count)] if count else []
    metrics: dict[str, float | str] = {}
    for name, value in reports[-1].user_properties:
        if str(name).startswith(_METRIC) and isinstance(value, (int, float)):
            metrics[clip(str(name)[len(_METRIC) :])] = _json_number(value)
        else:
            properties.append((name, value))
    if metrics:
        result["metrics"] = metrics
    if properties:
        result["properties"] = {
            clip(str(name)): clip(str(value), 2000) for name, value in properties[:_MAX_PROPERTIES]
        }
    return result
