"""Plants faults in a copy of a real project, and counts the verdicts that muster gives them.

Each is run as a push to main, then as an empty pull request, and then under a different fault.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from verdict_edits import CHECKS, FAULTS, RANKS, Fault, plant

TESTS_FOR_FAULT = 4
HANG_SECONDS = 2


class Trials:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self._options, self._scratch = options, scratch
        self._tree = Path(shutil.copytree(options.project, scratch / "tree"))
        self._random = random.Random(options.seed)
        self._pytest = [options.python, "-m", "pytest"]
        self._env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._callers = self._find_callers()
        (self._tree / "planted_ranks.py").write_text(RANKS)
        (self._tree / "planted_checks.py").write_text(CHECKS)

    def _find_callers(self) -> dict[str, list[str]]:
        path = self._scratch / "callers.json"
        more = {"CALLERS": str(path), "PYTHONPATH": str(Path(__file__).resolve().parent)}
        command = [*self._pytest, "-q", "-p", "verdict_callers", *self._options.tests]
        subprocess.run(command, cwd=self._tree, env={**self._env, **more}, capture_output=True)
        found = json.loads(path.read_text())
        return {place: tests for place, tests in found.items() if len(tests) >= TESTS_FOR_FAULT}

    def _run(self, name: str, fault: Fault, tests: list[str], *event: str) -> dict[str, Any]:
        """The failures and errors, by name."""
        report = self._scratch / "report.json"
        limits = ["--retries", "1"] if fault.kind == "pollution" else []
        limits += ["--timeout", f"{HANG_SECONDS}s"] if fault.kind == "a hang" else []
        # One slot keeps a polluter and its victims together, in every run.
        command = [self._options.muster, "run", "-j", "1", "--preload", "torch", *limits, *event]
        command += ["--suite", name, "--state-dir", str(self._scratch / "state")]
        command += ["--json", str(report), "--", *self._pytest, "-p", "planted_checks", *tests]
        subprocess.run(command, cwd=self._tree, env=self._env, capture_output=True)
        (leg,) = json.loads(report.read_text())["legs"]
        failures = {test["id"]: test for test in leg["tests"] if "verdict" in test}
        return failures | {error["message"].split(":")[0]: error for error in leg["errors"]}

    def _count(self, fault: Fault, column: str, name: str, failure: dict[str, Any]) -> None:
        excused = failure.get("verdict") in ("broken_on_main", "flaky")
        self.counts[fault.kind][column] += 1
        self.counts[fault.kind][f"{column}, excused"] += excused
        if excused != (column == "inherited"):
            print(f"wrong: {fault.kind}, {column}: {name}: {failure.get('evidence')}", flush=True)

    def play(self, name: str, fault: Fault) -> None:
        place = self._random.choice(sorted(self._callers))
        callers = self._callers[place]
        tests = sorted(self._random.sample(callers, TESTS_FOR_FAULT), key=callers.index)
        file, _, line = place.rpartition(":")
        if fault.kind == "an import error":
            file, line = tests[0].partition("::")[0], "0"
            tests = self._options.tests
        path = self._tree / file
        source = path.read_text()
        change = ("--event", "pull_request", "--base", name)

        path.write_text(plant(source, int(line), fault.first))
        push = ("--event", "push", "--ref", "refs/heads/main", "--commit", name)
        on_main = self._run(name, fault, tests, *push)
        for test, failure in self._run(name, fault, tests, *change).items():
            self._count(fault, "inherited", test, failure)
        path.write_text(plant(source, int(line), self._random.choice(fault.seconds)))
        for test, failure in self._run(name, fault, tests, *change).items():
            if test in on_main:
                self._count(fault, "changed", test, failure)
        path.write_text(source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--muster", required=True)
    parser.add_argument("--python", required=True, help="one with pytest, torch and numpy")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1, help="how often each fault is planted")
    parser.add_argument("project", help="its folder")
    parser.add_argument("tests", nargs="+", help="files of tests, from there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(options, Path(scratch))
        for number, fault in enumerate(FAULTS * options.rounds):
            trials.play(f"fault{number}", fault)
    columns = ("inherited", "inherited, excused", "changed", "changed, excused")
    print("fault", *columns, sep=" | ")
    for kind, counts in {**trials.counts, "all": sum(trials.counts.values(), Counter())}.items():
        print(kind, *(counts[column] for column in columns), sep=" | ")


if __name__ == "__main__":
    main()
