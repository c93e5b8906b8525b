"""Runs a project's tests once, under muster, testmon or plain pytest, and reads the result."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

from loopback_fleet import ENVIRONMENT

FAILURES = ("failed", "crashed", "timed_out")
# A project's own plugins are wanted.
_ENVIRONMENT = {k: v for k, v in ENVIRONMENT.items() if k != "PYTEST_DISABLE_PLUGIN_AUTOLOAD"}


class NoResult(Exception):
    """A run gave nothing that can be counted."""


class PytestResult(NamedTuple):
    outcomes: dict[str, str]
    seconds: dict[str, float]
    errors: list[str]
    left_out: list[str]


class Project(NamedTuple):
    """`work` holds the tree, the state directory and the last run's report and output."""

    work: Path
    pytest: list[str]
    muster_run: list[str]

    @property
    def tree(self) -> Path:
        return self.work / "tree"

    @property
    def state(self) -> Path:
        return self.work / "state"

    def git(self, *arguments: str) -> str:
        return subprocess.check_output(["git", "-C", self.tree, *arguments], text=True)

    def check_out(self, repository: Path, commit: str) -> None:
        if not self.tree.exists():
            subprocess.run(["git", "clone", "-q", repository, self.tree], check=True)
        self.git("checkout", "-q", "--force", "--detach", commit)

    def run_muster(self, *options: str) -> tuple[dict[str, Any], float]:
        """The report's one leg, and the command's wall time."""
        files = ["--state-dir", str(self.state), "--json", str(self.work / "report.json")]
        report, seconds = self._run([*self.muster_run, *options, *files, "--", *self.pytest], {})
        (leg,) = report["legs"]
        if leg["status"] not in ("passed", "failed"):
            raise NoResult(f"the leg is {leg['status']}")
        return {"tests": [], "errors": [], **leg}, seconds

    def run_pytest(
        self, options: list[str], variables: dict[str, str], limit: float | None = None
    ) -> PytestResult:
        path = [_ENVIRONMENT.get("PYTHONPATH"), str(Path(__file__).resolve().parent)]
        more = {**variables, "PYTHONPATH": os.pathsep.join(filter(None, path))}
        more["OUTCOMES"] = str(self.work / "report.json")
        command = [*self.pytest, "-p", "reuse_outcomes", "--continue-on-collection-errors"]
        return PytestResult(**self._run([*command, "--tb=no", *options], more, limit)[0])

    def run_testmon(self) -> PytestResult:
        self.state.mkdir(exist_ok=True)
        # Without forceselect, a -k or -m in the project's options makes testmon run everything.
        return self.run_pytest(
            ["--testmon", "--testmon-forceselect"],
            {"TESTMON_DATAFILE": str(self.state / "testmon")},
        )

    def _run(
        self, command: list[str], more: dict[str, str], limit: float | None = None
    ) -> tuple[Any, float]:
        report = self.work / "report.json"
        report.unlink(missing_ok=True)
        began = time.perf_counter()
        with open(self.work / "output", "w") as output:
            process = subprocess.Popen(
                command,
                cwd=self.tree,
                env={**_ENVIRONMENT, **more},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(limit)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        seconds = time.perf_counter() - began
        if process.returncode < 0 or not report.exists():
            raise NoResult(f"{command[0]} gave no report")
        return json.loads(report.read_text()), seconds
