"""What open pages cost a run of 100,000 tests. Each is a thread that asks as a browser does."""

from __future__ import annotations

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from loopback_fleet import ENVIRONMENT, loopback_fleet

TESTS = 100_000
# A harness that speaks the line protocol. One test in a hundred fails.
SUITE = f"""
import json, os, time
events = open(int(os.environ["MUSTER_EVENT_FD"]), "w", buffering=1)
def say(event, **more): print(json.dumps(dict(event=event, **more)), file=events)
say("ready")
for command in map(json.loads, open(int(os.environ["MUSTER_COMMAND_FD"]))):
    if command["op"] == "list":
        for n in range({TESTS}): say("test", id="Shapes/Matmul.MatchesTheReference/%d" % n)
        say("listed")
    for name in command.get("tests", []):
        time.sleep(0.0001)
        say("result", id=name, outcome="failed" if name.endswith("99") else "passed")
"""
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _watch(url: str, stop: threading.Event) -> int:
    """The bytes that one page has been sent."""
    total, query = 0, ""
    while not stop.wait(1 if total else 0.1):
        try:
            with OPENER.open(url + query) as answer:
                body = answer.read()
        except urllib.error.HTTPError as error:
            if error.code == 404 and not total:
                continue
            raise
        total += len(body)
        query = "?news=" + re.findall(rb'{"position":(\d+)', body[: 1 << 16])[0].decode()
    return total


def _scheduler_seconds(pid: int) -> list[float]:
    """The time in which the scheduling thread has run, and has waited for a core to run on."""
    (task,) = (
        task
        for task in Path(f"/proc/{pid}/task").iterdir()
        if "loop" in (task / "comm").read_text()
    )
    return [int(word) / 1e9 for word in (task / "schedstat").read_text().split()[:2]]


def _measure(muster: str, folder: Path, pages: int) -> tuple[float, ...]:
    """The run's time, the scheduling thread's two, and the MiB sent to each page."""
    with tempfile.TemporaryDirectory() as state, loopback_fleet(muster, Path(state)) as fleet:
        url, stop = fleet.metrics.replace("/metrics", "/runs/r-1"), threading.Event()
        with ThreadPoolExecutor(max(pages, 1)) as pool:
            watchers = [pool.submit(_watch, url, stop) for _ in range(pages)]
            # A retry would start the program again, and then that is what would be timed.
            options = ["--coordinator", fleet.address, "--retries", "0", "--runner", "line"]
            command = [muster, "run", *options, "--", sys.executable, "suite.py"]
            began = time.perf_counter()
            ended = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True)
            seconds = time.perf_counter() - began
            busy = _scheduler_seconds(fleet.pids["coordinator"])
            stop.set()
        if b"99000 passed" not in ended.stdout:
            raise SystemExit(f"the run went wrong:\n{ended.stdout[-2000:]!r}{ended.stderr!r}")
        return (seconds, *busy, min((one.result() for one in watchers), default=0) / 2**20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--muster", required=True)
    parser.add_argument("--pages", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "suite.py").write_text(SUITE)
        sides = (0, options.pages)
        rounds = [
            [_measure(options.muster, Path(folder), pages) for pages in sides]
            for _ in range(options.rounds)
        ]
    for pages, rows in zip(sides, zip(*rounds)):
        run, busy, waited, sent = map(statistics.median, zip(*rows))
        print(
            f"{pages} pages: run {run:.2f} s, {sent:.0f} MiB each; the scheduling thread ran for",
            f"{busy:.2f} s and waited {waited:.2f} s for a core",
        )


if __name__ == "__main__":
    main()
