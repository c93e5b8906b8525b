"""Other people's suites, and one that imports torch."""

from __future__ import annotations

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator

from loopback_fleet import ENVIRONMENT
from racing import Row, Setting, race, time_once, warm

PACKAGES = {
    "toolz": ["toolz"],
    "numpy": ["numpy.linalg", "numpy.fft", "numpy.polynomial", "numpy.random"],
    "networkx": ["networkx"],
}
LAYERS = """
import pytest, torch
@pytest.mark.parametrize("width", range(64, 384, 8))
def test_it_learns(width):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(width, width), torch.randn(64, width)
    losses = []
    for _ in range(20):
        losses.append(layer(x).square().mean())
        losses[-1].backward()
        for weights in layer.parameters():
            weights.data -= 0.1 * weights.grad
            weights.grad = None
    assert losses[-1] < losses[0]
"""
CRASHES = """
import os, time, pytest, torch
@pytest.mark.parametrize("n", range(11))
def test_a(n):
    print(time.time(), file=open("times", "a"), flush=True)
    if n < 10: os.kill(os.getpid(), 9)
"""
# Notes when each process starts its first test, holds that until all have, and runs none.
FIRST_TESTS = """
import os, pathlib, time, pytest
@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    stamps = pathlib.Path(os.environ["STAMPS"])
    own, deadline = stamps / f"{os.getpid()}.stamp", time.time() + 60
    if not own.exists():
        own.write_text(str(time.time()))
        while len(list(stamps.glob("*.stamp"))) < int(os.environ["SLOTS"]):
            assert time.time() < deadline
            time.sleep(0.05)
    pytest.skip()
"""


def _write(folder: Path, files: dict[str, str]) -> Path:
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def _beside_peers(setting: Setting, folder: Path, *arguments: str) -> list[Row]:
    """The limit is one collection, and half of what plain pytest takes beyond that."""
    pytest = setting.pytest(*arguments)
    collection = min(warm(pytest, folder) for _ in range(2))
    sides = {"muster": setting.run(2, pytest), "pytest": pytest}
    for mode in sorted({"load", "loadfile", "worksteal"} & set(setting.xdist_modes())):
        sides[f"xdist {mode}"] = setting.xdist(2, mode, *arguments)
    rows = race(folder, setting.rounds, sides)
    ours, plain = (float(str(row["seconds"])) for row in rows[:2])
    rows[0]["over_limit"] = round(2 * ours / (collection + plain), 2)
    return rows


def real(setting: Setting) -> Iterator[Row]:
    for folder, *arguments in setting.suites:
        yield from _beside_peers(setting, Path(folder), *arguments)
    for name, packages in {} if setting.suites else PACKAGES.items():
        yield from _beside_peers(setting, _write(setting.scratch / name, {}), "--pyargs", *packages)


def eighth_slot(setting: Setting) -> Iterator[Row]:
    """For each --suite: when the eighth slot starts a test, and when plain pytest does."""
    plugins = _write(setting.scratch / "plugins", {"first_tests.py": FIRST_TESTS})

    def seconds(command: list[str], folder: str, slots: int) -> float:
        with tempfile.TemporaryDirectory() as own:
            path = os.pathsep.join(filter(None, [ENVIRONMENT.get("PYTHONPATH"), str(plugins)]))
            more = {"PYTHONPATH": path, "STAMPS": own, "SLOTS": str(slots)}
            environment = {**ENVIRONMENT, **more, "MUSTER_STATE_DIR": f"{own}/state"}
            began = time.time()
            subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
            stamps = sorted(float(path.read_text()) for path in Path(own).glob("*.stamp"))
            return stamps[slots - 1] - began

    for folder, *arguments in setting.suites:
        warm(setting.pytest(*arguments), Path(folder))
        pytest = setting.pytest("-p", "first_tests", *arguments)
        ours, unshared = setting.run(8, pytest), ["env", "MUSTER_AUTO_PRELOAD=0"]
        sides = {"pytest": (pytest, 1), "muster": (ours, 8), "unshared": ([*unshared, *ours], 8)}
        times = [
            [seconds(command, folder, slots) for command, slots in sides.values()]
            for _ in range(setting.rounds)
        ]
        medians = list(map(statistics.median, zip(*times)))
        for name, median in zip(sides, medians):
            figures = {"seconds": round(median, 2), "ratio": round(median / medians[0], 2)}
            yield {"suite": Path(folder).name, "command": name, **figures}


def torch(setting: Setting) -> Iterator[Row]:
    prefix = subprocess.check_output(
        [Path(__file__).parents[1] / "scripts/conda-env", "torch"], text=True
    )
    setting = setting._replace(python=f"{prefix.strip()}/bin/python")
    folder = _write(setting.scratch / "torch", {f"test_{n}.py": LAYERS for n in range(10)})
    yield from _beside_peers(setting, folder)

    folder = _write(setting.scratch / "crashes", {"test_a.py": CRASHES})
    for options in [["--preload=torch"], []]:
        time_once(
            setting.run(1, setting.pytest(), *options), folder, folder / f"state{len(options)}"
        )
        times = list(map(float, (folder / "times").read_text().split()[-11:]))
        gap = statistics.median(later - earlier for earlier, later in zip(times, times[1:]))
        yield {
            "suite": "crashes",
            "preload": bool(options),
            "crash_to_next_test_ms": round(1e3 * gap),
        }


def failed_first(setting: Setting) -> Iterator[Row]:
    """From the end of the first collection to the failure's line, on a second run."""
    sleeps = "".join(f"def test_{n}(): time.sleep(0.1)\n" for n in range(50))
    stamp = (
        "import time\ndef pytest_collection_finish(): open('times', 'a').write(f'{time.time()} ')"
    )
    files = {
        "test_a.py": "import time\n" + sleeps,
        "test_z.py": "def test_z(): 1 / 0",
        "conftest.py": stamp,
    }
    folder = _write(setting.scratch / "failed", files)
    command = setting.run(2, setting.pytest(), f"--state-dir={folder}/state")
    for run in ["first", "second"]:
        (folder / "times").write_text("")
        with subprocess.Popen(
            command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE
        ) as process:
            heard = [time.time() for line in process.stdout or [] if b"test_z" in line]
        collected = min(map(float, (folder / "times").read_text().split()))
        yield {
            "suite": "failed",
            "run": run,
            "collection_to_report_ms": round(1e3 * (heard[0] - collected)),
        }
