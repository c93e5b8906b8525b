"""Times a suite that compiles Triton kernels, with several processes on one GPU."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Dict
from xml.etree import ElementTree

FILES = 16
LIMIT_SECONDS = 120
Row = Dict[str, object]


class Suite:
    def __init__(self, scratch: Path, tests: int) -> None:
        self._scratch = scratch
        self._folder = scratch / "suite"
        self._in_file = max(tests // FILES, 1)
        self._folder.mkdir()
        (self._folder / "pytest.ini").write_text("[pytest]\n")
        for number in range(FILES):
            source = Path(__file__).with_name("shared_gpu_suite.py")
            shutil.copy(source, self._folder / f"test_kernels_{number}.py")

    def run(self, command: list[str], state: str = "") -> tuple[float, bool]:
        """Its seconds with empty compile caches, and whether it succeeded."""
        caches = tempfile.mkdtemp(dir=self._scratch)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("MUSTER_", "PYTEST_"))
        }
        environment = {
            **inherited,
            "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
            "CUDA_CACHE_PATH": caches + "/cuda",
            "TRITON_CACHE_DIR": caches + "/triton",
            "MUSTER_STATE_DIR": str(self._scratch / f"state-{state}"),
            "OMP_NUM_THREADS": "1",  # Or xdist's processes would each take all cores.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "TESTS_IN_FILE": str(self._in_file),
        }
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            began = time.perf_counter()
            code = subprocess.call(
                ["timeout", "--kill-after=10", str(LIMIT_SECONDS), *command],
                cwd=self._folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            seconds = time.perf_counter() - began
            if code != 0:
                output.seek(0)
                print(f"{' '.join(command)} exited with {code}:\n{output.read()[-3000:]}")
        return seconds, code == 0

    def time(self, name: str, command: list[str], state: str = "") -> Row:
        """The command leaves junit.xml, and muster also report.json."""
        seconds, succeeded = self.run(command, state)
        row: Row = {"command": name, "seconds": round(seconds, 2), "succeeded": succeeded}
        junit, report = self._folder / "junit.xml", self._folder / "report.json"
        if succeeded:
            cases = ElementTree.parse(junit).iter("testcase")
            passed = sum(case.find("skipped") is None for case in cases)
            row.update(passed=passed, succeeded=passed == FILES * self._in_file)
        if succeeded and report.exists():
            (leg,) = json.loads(report.read_text())["legs"]
            attempts = [attempt for test in leg["tests"] for attempt in test["attempts"]]
            row["slots_per_gpu"] = leg.get("slots_per_gpu", 1)
            row["processes"] = len({attempt["process"] for attempt in attempts})
            row["most_mib"] = max(attempt.get("gpu_memory_bytes", 0) for attempt in attempts) >> 20
        for path in (junit, report):
            path.unlink(missing_ok=True)
        print("  ".join(f"{key}={value}" for key, value in row.items()), flush=True)
        return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--muster", type=Path, required=True)
    parser.add_argument("--tests", type=int, default=256)
    parser.add_argument("--processes", default="8")
    parser.add_argument("--on", default="cuda", help="the selector of the GPU")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    count = options.processes
    pytest = [sys.executable, "-m", "pytest", "-q"]

    def muster(slots: str) -> list[str]:
        run = [str(options.muster.resolve()), "run", "--on", options.on, "--slots-per-gpu", slots]
        return [*run, "--json", "report.json", "--junit", "junit.xml", "--", *pytest]

    with tempfile.TemporaryDirectory() as scratch:
        suite = Suite(Path(scratch), options.tests)
        # This also fills the caches of the disk and of Python, which no side should pay for.
        if not suite.run([*pytest, "test_kernels_0.py::test_scaled_matmul[2]"])[1]:
            sys.exit("the suite does not pass under plain pytest")
        xdist = [*pytest, "-p", "xdist.plugin", "-n", count, "--junitxml", "junit.xml"]
        rows = [
            suite.time(f"pytest -n {count}", xdist),
            suite.time(f"muster --slots-per-gpu {count}", muster(count), "fixed"),
            suite.time("muster --slots-per-gpu auto, with no history", muster("auto"), "auto"),
            suite.time("muster --slots-per-gpu auto, with history", muster("auto"), "auto"),
        ]
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")
    if not all(row["succeeded"] for row in rows):
        sys.exit("a side did not pass all the tests, so its time means nothing")


if __name__ == "__main__":
    main()
