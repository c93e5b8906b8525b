"""What open pages cost a run of 100,000 tests. Each is a thread that asks as a browser does."""

from __future__ import annotations

import argparse
import re
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from loopback_fleet import ENVIRONMENT, loopback_fleet

TESTS = 100_000
SUITE = f"""
#include <gtest/gtest.h>
#include <unistd.h>
class Matmul : public testing::TestWithParam<int> {{}};
TEST_P(Matmul, MatchesTheReference) {{ usleep(200); EXPECT_NE(GetParam() % 100, 0); }}
INSTANTIATE_TEST_SUITE_P(Shapes, Matmul, testing::Range(0, {TESTS}));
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


def _scheduler_seconds(pid: int) -> float:
    """The time in which the scheduling thread has run, or has waited for a core to run on."""
    (task,) = (
        task
        for task in Path(f"/proc/{pid}/task").iterdir()
        if "loop" in (task / "comm").read_text()
    )
    return sum(map(int, (task / "schedstat").read_text().split()[:2])) / 1e9


def _measure(muster: str, folder: Path, pages: int) -> tuple[float, float, float]:
    """The run's time, the scheduling thread's, and the MiB sent to each page."""
    with tempfile.TemporaryDirectory() as state, loopback_fleet(muster, Path(state)) as fleet:
        url, stop = fleet.metrics.replace("/metrics", "/runs/r-1"), threading.Event()
        with ThreadPoolExecutor(max(pages, 1)) as pool:
            watchers = [pool.submit(_watch, url, stop) for _ in range(pages)]
            command = [muster, "run", "--coordinator", fleet.address, "--", "./a.out"]
            began = time.perf_counter()
            ended = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True)
            seconds = time.perf_counter() - began
            busy = _scheduler_seconds(fleet.pids["coordinator"])
            stop.set()
        if b"99000 passed" not in ended.stdout:
            raise SystemExit(f"the run went wrong:\n{ended.stdout[-2000:]!r}{ended.stderr!r}")
        return seconds, busy, min((one.result() for one in watchers), default=0) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--muster", required=True)
    parser.add_argument("--pages", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "suite.cc").write_text(SUITE)
        subprocess.run(["g++", "suite.cc", "-lgtest_main", "-lgtest"], cwd=folder, check=True)
        sides = (0, options.pages)
        rounds = [
            [_measure(options.muster, Path(folder), pages) for pages in sides]
            for _ in range(options.rounds)
        ]
    for pages, rows in zip(sides, zip(*rounds)):
        run, busy, sent = map(statistics.median, zip(*rows))
        print(
            f"{pages} pages: run {run:.2f} s, scheduling thread {busy:.2f} s, {sent:.0f} MiB each"
        )


if __name__ == "__main__":
    main()
