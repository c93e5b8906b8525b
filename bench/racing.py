"""Times whole commands beside each other."""

from __future__ import annotations

import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Dict, NamedTuple

from loopback_fleet import ENVIRONMENT

Row = Dict[str, object]


class Setting(NamedTuple):
    muster: str
    python: str
    scratch: Path
    rounds: int
    # Each is a folder, and then pytest's arguments there.
    suites: list[list[str]]

    def pytest(self, *arguments: str) -> list[str]:
        return [self.python, "-m", "pytest", "-q", *arguments]

    def xdist(self, slots: int, mode: str, *arguments: str) -> list[str]:
        return self.pytest("-p", "xdist.plugin", "-n", str(slots), "--dist", mode, *arguments)

    def xdist_modes(self) -> list[str]:
        usage = subprocess.check_output(self.xdist(2, "load", "--help"), env=ENVIRONMENT, text=True)
        return [
            mode for mode in ["load", "loadscope", "loadfile", "worksteal"] if f"{mode}:" in usage
        ]

    def run(self, slots: int, command: list[str], *options: str) -> list[str]:
        return [self.muster, "run", "-j", str(slots), *options, "--", *command]


def time_once(command: list[str], folder: Path, state: Path) -> tuple[float, int]:
    """The whole command's wall time, and how many tests it says have passed."""
    environment = {**ENVIRONMENT, "MUSTER_STATE_DIR": str(state)}
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, stdout=output, check=False)
        seconds = time.perf_counter() - began
        output.seek(0)
        counts = re.findall(r"(?<![\w-])(\d+) passed\b| 0 tests failed out of (\d+)", output.read())
    if not counts:
        sys.exit(f"{' '.join(command)} passed no test")
    return seconds, int(max(counts[-1]))


def race(folder: Path, rounds: int, sides: dict[str, list[str]]) -> list[Row]:
    """The sides take turns, and must pass as many tests. Ratios are to muster, with no history."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    passes = set()
    for _ in range(rounds):
        for name, command in sides.items():
            with tempfile.TemporaryDirectory() as state:
                seconds, passed = time_once(command, folder, Path(state))
            times[name].append(seconds)
            passes.add(passed)
    if len(passes) > 1:
        sys.exit(f"the sides of {folder.name} passed {passes} tests")
    medians = {name: statistics.median(values) for name, values in times.items()}
    return [
        {
            "suite": folder.name,
            "command": name,
            "seconds": round(medians[name], 3),
            "least": round(min(values), 3),
            "most": round(max(values), 3),
            "ratio": round(medians[name] / medians["muster"], 2),
        }
        for name, values in times.items()
    ]


def warm(command: list[str], folder: Path) -> float:
    """Collects, which fills the caches of the disk and of Python. Gives the time that it took."""
    collect, began = [*command, "-q", "--collect-only"], time.perf_counter()
    subprocess.run(collect, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=False)
    return time.perf_counter() - began
