"""Runs each commit of a range as a push to main, and adds up what need not have run."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from pathlib import Path, PurePath
from typing import Any, Dict

from reuse_runs import FAILURES, NoResult, Project

Row = Dict[str, Any]

AUDITED = "a push to main runs everything"
CONFIGURATION = ("conftest.py", "pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
TOP_CAUSES = 8


def _muster_row(project: Project, commit: str) -> Row:
    push = ("--event", "push", "--ref", "refs/heads/main", "--commit", commit)
    leg, _ = project.run_muster("--reuse", *push)
    if not any("why" in test for test in leg["tests"]):
        raise NoResult(f"no test of {commit} says why it ran")
    whys: dict[str, float] = defaultdict(float)
    for test in leg["tests"]:
        seconds = sum(attempt.get("seconds", 0) for attempt in test.get("attempts", []))
        whys[test.get("why", "no reason is given")] += seconds
    audit = leg["audit"] if any(why.startswith(AUDITED) for why in whys) else {}
    return {
        "tests": len(leg["tests"]),
        "seconds": sum(whys.values()),
        "saved_tests": audit.get("tests", 0),
        "saved_seconds": audit.get("seconds", 0),
        "failed": [test["id"] for test in leg["tests"] if test["outcome"] in FAILURES],
        "errors": len(leg["errors"]),
        "missed": audit.get("missed", []),
        "whys": {why: seconds for why, seconds in whys.items() if not why.startswith(AUDITED)},
    }


def _testmon_row(project: Project) -> Row:
    result = project.run_testmon()
    path = project.work / "seconds.json"
    known = {**(json.loads(path.read_text()) if path.exists() else {}), **result.seconds}
    path.write_text(json.dumps(known))
    left_out = [known[test] for test in result.left_out if test in known]
    return {
        "tests": len(result.outcomes) + len(left_out),
        "seconds": sum(result.seconds.values()) + sum(left_out),
        "saved_tests": len(left_out),
        "saved_seconds": sum(left_out),
        "failed": [test for test, outcome in result.outcomes.items() if outcome in FAILURES],
        "errors": len(result.errors),
    }


def _cause(why: str) -> tuple[str, str]:
    """Its kind, and the first input that it names, or else the sentence."""
    found = re.match(r"(?!it )(\S+)(?: and \d+ other inputs?)? (?:has|have) ", why)
    if not found:
        return "other", why
    path = PurePath(found[1])
    if path.is_absolute():
        return "other", found[1]
    if path.name in CONFIGURATION:
        return "configuration", found[1]
    if path.parts[:1] in (("test",), ("tests",)) or path.match("test_*.py"):
        return "a test file", found[1]
    return "a source file" if path.suffix == ".py" else "other", found[1]


def _print_causes(rows: list[Row], total: float) -> None:
    kinds: dict[str, float] = defaultdict(float)
    inputs: dict[str, float] = defaultdict(float)
    for row in rows:
        for why, seconds in row["whys"].items():
            kind, name = _cause(why)
            kinds[kind] += seconds
            inputs[name] += seconds
    for title, table in (("what made tests run", kinds), ("the first input named", inputs)):
        print(f"\n{title} | share of test time")
        for name, seconds in sorted(table.items(), key=lambda one: -one[1])[:TOP_CAUSES]:
            print(f"{name} | {seconds / total:.1%}")


def _summarize(rows: list[Row], testmon: bool) -> bool:
    def total(field: str) -> Any:
        return sum(row[field] for row in rows)

    failed = [test for row in rows for test in row["failed"]]
    print(f"commits after the first | {len(rows)}")
    print(f"of those, with nothing to run | {sum(r['saved_tests'] == r['tests'] for r in rows)}")
    print(f"test time | {total('seconds'):.1f} s")
    print(f"test time saved | {total('saved_seconds') / total('seconds'):.1%}")
    print(f"tests saved | {total('saved_tests')} of {total('tests')}")
    print(f"failures | {len(failed)}, of {len(set(failed))} tests")
    print(f"errors outside tests | {total('errors')}")
    if testmon:
        print("missed failures | unknown: what testmon leaves out is not run")
        return True
    missed = [f"{row['commit'][:9]} {test}" for row in rows for test in row["missed"]]
    print(f"missed failures | {len(missed)}", *missed, sep="\n  ")
    _print_causes(rows, total("seconds"))
    return not missed


def replay(project: Project, repository: Path, commits: list[str], testmon: bool) -> bool:
    """Goes on from the rows that the work folder has. True unless a failure was missed."""
    path = project.work / ("testmon.jsonl" if testmon else "muster.jsonl")
    rows = list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
    if len(commits) < 2 or [row["commit"] for row in rows] != commits[: len(rows)]:
        raise NoResult(f"the range must have two commits or more, and begin with those of {path}")

    def play(commit: str) -> Row:
        project.check_out(repository, commit)
        row = _testmon_row(project) if testmon else _muster_row(project, commit)
        if not row["tests"]:
            raise NoResult(f"{commit} has no tests")
        return {"commit": commit, **row}

    if 0 < len(rows) < len(commits):
        play(rows[-1]["commit"])  # Replaces what a run that was cut off may have recorded.
    for commit in commits[len(rows) :]:
        rows.append(row := play(commit))
        with path.open("a") as file:
            print(json.dumps(row), file=file)
        saved = f"{row['saved_seconds']:.2f} of {row['seconds']:.2f} s"
        print(f"{len(rows)} {commit[:9]}: saved {saved}, {len(row['failed'])} failed", flush=True)
    return _summarize(rows[1:], testmon)
