"""What waiting legs and queries cost the runs beside them, and how `rules suggest` grows."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path
from typing import Iterator

from fleet_load import usage
from loopback_fleet import ENVIRONMENT, Fleet, loopback_fleet
from racing import Row, Setting

IDLE_SECONDS = 60  # Long enough to include the looks that waiting legs get every 30 s.
PATIENCE = 60


def _project(setting: Setting, name: str, files: dict[str, str]) -> Path:
    folder = setting.scratch / name
    folder.mkdir()
    for file, text in files.items():
        (folder / file).write_text(text)
    return folder


def _muster(setting: Setting, fleet: Fleet, folder: Path, *arguments: str) -> float:
    """The command's wall time."""
    environment = {**ENVIRONMENT, "MUSTER_COORDINATOR": fleet.address}
    command, began = [setting.muster, *arguments], time.perf_counter()
    ended = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        timeout=PATIENCE,
        check=False,
    )
    if ended.returncode != 0:
        sys.exit(f"{' '.join(command)} failed: {ended.stderr.decode()}")
    return time.perf_counter() - began


def _median_run(setting: Setting, fleet: Fleet, folder: Path) -> float:
    return statistics.median(_muster(setting, fleet, folder, "run") for _ in range(setting.rounds))


def _commands(setting: Setting, name: str, count: int) -> Path:
    commands = json.dumps([f"true {number}" for number in range(count)])
    return _project(setting, name, {"muster.toml": f"suite.a.commands = {commands}"})


def waiting(setting: Setting) -> Iterator[Row]:
    """5,000 legs wait for hardware that no worker has."""
    quick = _commands(setting, "quick", 30)
    keys = f"commands = ['true']\non = ['h100']\nmatrix.n = {[str(n) for n in range(50)]}"
    absent = _project(setting, "absent", {"muster.toml": f"[suite.a]\n{keys}"})
    with loopback_fleet(setting.muster, setting.scratch / "waiting") as fleet:
        alone = _median_run(setting, fleet, quick)
        for _ in range(100):
            _muster(setting, fleet, absent, "run", "--detach")
        before = usage(fleet.pids["coordinator"])[0]
        time.sleep(IDLE_SECONDS)
        idle = (usage(fleet.pids["coordinator"])[0] - before) / IDLE_SECONDS
        beside = _median_run(setting, fleet, quick)
    yield {
        "waiting_legs": 5000,
        "idle_percent_of_a_core": round(100 * idle, 1),
        "run_alone": round(alone, 3),
        "run_beside": round(beside, 3),
        "ratio": round(beside / alone, 2),
    }


def _loop_delay(fleet: Fleet) -> tuple[float, float]:
    """The sum and the count so far."""
    with urllib.request.urlopen(fleet.metrics) as page:
        lines = dict(line.split(" ", 1) for line in page.read().decode().splitlines())
    name = "muster_loop_delay_seconds"
    return float(lines[f"{name}_sum"]), float(lines[f"{name}_count"])


def queries(setting: Setting) -> Iterator[Row]:
    """Two clients ask for the history of 50,000 tests, again and again."""
    source = "import pytest\n@pytest.mark.parametrize('n', range(50_000))\ndef test_a(n): pass\n"
    large = _project(setting, "large", {"test_a.py": source})
    timed = _commands(setting, "timed", 600)
    with loopback_fleet(setting.muster, setting.scratch / "queries") as fleet:
        _muster(setting, fleet, large, "run", "--", *setting.pytest())
        for clients in (0, 2):
            stop, answered = threading.Event(), list[float]()

            def ask(stop: threading.Event = stop, answered: list[float] = answered) -> None:
                while not stop.is_set():
                    answered.append(_muster(setting, fleet, large, "history", "--slowest"))

            askers = [threading.Thread(target=ask) for _ in range(clients)]
            for asker in askers:
                asker.start()
            before = _loop_delay(fleet)
            seconds = _median_run(setting, fleet, timed)
            after = _loop_delay(fleet)
            stop.set()
            for asker in askers:
                asker.join()
            if clients and not answered:
                sys.exit("no query was answered")
            delay = (after[0] - before[0]) / (after[1] - before[1])
            yield {
                "querying_clients": clients,
                "queries": len(answered),
                "run_seconds": round(seconds, 2),
                "mean_loop_delay_ms": round(1e3 * delay, 2),
            }


def suggest(setting: Setting) -> Iterator[Row]:
    """Each failure has a cause of its own, and so a rule."""
    for failures in (1000, 10_000):
        source = (
            f"import pytest\n@pytest.mark.parametrize('n', range({failures}))\n"
            "def test_a(n): pytest.fail(''.join(chr(97 + int(d)) for d in str(n)), pytrace=False)\n"
        )
        folder = _project(setting, f"suggest-{failures}", {"test_a.py": source})
        environment = {**ENVIRONMENT, "MUSTER_STATE_DIR": str(folder / "state")}
        run = setting.run(2, setting.pytest())
        subprocess.run(run, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=False)
        before = os.times()
        rules = subprocess.check_output(
            [setting.muster, "rules", "suggest", "r-1"], cwd=folder, env=environment, text=True
        )
        after = os.times()
        yield {
            "failures": failures,
            "rules": rules.count("[[rule]]"),
            "cpu_seconds": round(sum(after[2:4]) - sum(before[2:4]), 2),
        }
