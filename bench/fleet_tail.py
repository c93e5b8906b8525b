"""Suites of sleeps with a heavy tail, on 8 slots."""

from __future__ import annotations

import json
import random
import statistics
from pathlib import Path
from typing import Iterator, NamedTuple

from racing import Row, Setting, time_once, warm

TESTS, SLOTS = 400, 8
FILE = """
import os, time, pytest
PACE = {slowness} if os.environ.get("PYTEST_XDIST_WORKER") == "gw3" else 1
@pytest.fixture(scope="module", autouse=True)
def costly(): time.sleep({fixture})
"""


class Shape(NamedTuple):
    seed: int
    files: int = 20
    fixture: float = 0  # Seconds, for each file.
    slowness: float = 1  # Of one slot.


SEEDS = {f"seed {seed}": Shape(seed) for seed in range(7, 12)}
SHAPES = {
    "one file": Shape(seed=9, files=1),
    "fixtures": Shape(seed=10, fixture=0.5),
    "slow slot": Shape(seed=11, slowness=3),
}


def write(folder: Path, shape: Shape) -> float:
    """Gives the least time that any schedule could take."""
    chance = random.Random(shape.seed)
    sleeps = [min(6.0, 0.03 * chance.paretovariate(1.1)) for _ in range(TESTS)]
    folder.mkdir()
    size = TESTS // shape.files
    for first in range(0, TESTS, size):
        tests = [
            f"def test_{n}(): time.sleep({sleeps[n]} * PACE)\n" for n in range(first, first + size)
        ]
        (folder / f"test_{first:03}.py").write_text(FILE.format(**shape._asdict()) + "".join(tests))
    total = sum(sleeps) + shape.files * shape.fixture
    return max(max(sleeps) + shape.fixture, total / (SLOTS - 1 + 1 / shape.slowness))


def mean_startup(report: Path) -> float:
    """From the submission to a slot's first test."""
    began: dict[int, list[float]] = {}
    for test in json.loads(report.read_text())["legs"][0]["tests"]:
        attempt = test["attempts"][0]
        began.setdefault(attempt["slot"], []).append(attempt["began"])
    return statistics.mean(map(min, began.values()))


def _race(setting: Setting, shapes: dict[str, Shape]) -> Iterator[Row]:
    for name, shape in shapes.items():
        folder = setting.scratch / name
        bound = write(folder, shape)
        warm(setting.pytest(), folder)
        report = setting.scratch / "report.json"
        ours = setting.run(SLOTS, setting.pytest(), f"--json={report}")
        sides = {"muster": ours, "muster with history": ours}
        modes = [mode for mode in setting.xdist_modes() if mode in ("load", "worksteal")]
        sides.update({f"xdist {mode}": setting.xdist(SLOTS, mode) for mode in modes})
        for side, command in sides.items():
            seconds, passed = time_once(command, folder, setting.scratch / f"{name}-state")
            assert passed == TESTS
            figures = {"seconds": seconds, "bound": bound, "over_bound": seconds / bound}
            if command is ours:
                figures["startup_aside"] = (seconds - mean_startup(report)) / bound
            yield {"suite": name, "command": side, **{k: round(v, 3) for k, v in figures.items()}}


def tail(setting: Setting) -> Iterator[Row]:
    return _race(setting, SEEDS)


def tail_shapes(setting: Setting) -> Iterator[Row]:
    return _race(setting, SHAPES)
