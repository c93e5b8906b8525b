"""The time that recording and reusing take, and the size of the records."""

from __future__ import annotations

import random
import shutil
import statistics
from collections import defaultdict
from typing import Any

from reuse_runs import NoResult, Project


def _run(project: Project, option: str) -> tuple[list[dict[str, Any]], float]:
    leg, seconds = project.run_muster(option)
    if leg["status"] != "passed":
        raise NoResult(f"the suite does not pass with {option}")
    return leg["tests"], seconds


def _count_reused(tests: list[dict[str, Any]]) -> str:
    reasons = "; ".join(sorted({test["why"] for test in tests if "why" in test}))
    count = f"{sum('reused_from' in test for test in tests)} of {len(tests)}"
    return f"{count} | {reasons}" if reasons else count


def speed(project: Project, rounds: int) -> None:
    """Neither the ordinary nor the recording run has timings from an earlier one."""
    _run(project, "--no-reuse")  # Fills the caches of the disk, of Python and of the compilers.
    times: dict[str, list[float]] = defaultdict(list)
    sides = {"ordinary": "--no-reuse", "recording": "--reuse", "nothing changed": "--reuse"}
    outcomes = set()
    for _ in range(rounds):
        for name, option in sides.items():
            if name != "nothing changed":
                shutil.rmtree(project.state)
            tests, seconds = _run(project, option)
            times[name].append(seconds)
            outcomes.add(frozenset((test["id"], test["outcome"]) for test in tests))
            print(f"{name} | {seconds:.2f} s | reused {_count_reused(tests)}", flush=True)
    if len(outcomes) > 1:
        raise NoResult("the runs differ in their tests or outcomes")
    ordinary, recording, unchanged = (statistics.median(times[name]) for name in sides)
    print(f"cost of recording | {recording / ordinary - 1:.1%}")
    print(f"with nothing changed | {ordinary / unchanged:.1f} times as fast")


def _generate(project: Project, tests: int, files: int, modules: int, imports: int) -> None:
    for folder in ("library", "tests"):
        (project.tree / folder).mkdir(parents=True)
    (project.tree / "pytest.ini").write_text("[pytest]\npythonpath = library\ntestpaths = tests\n")
    for number in range(modules):
        (project.tree / f"library/module_{number}.py").write_text(f"VALUE = {number}\n")
    chance = random.Random(1)
    for number in range(files):
        chosen = chance.sample(range(modules), imports)
        lines = [f"import module_{one}" for one in chosen]
        for test in range(number, tests, files):
            one = chance.choice(chosen)
            lines.append(f"def test_value_{test}(): assert module_{one}.VALUE == {one}")
        (project.tree / f"tests/test_{number}.py").write_text("\n".join(lines) + "\n")


def size(project: Project, tests: int, files: int, modules: int, imports: int) -> None:
    _generate(project, tests, files, modules, imports)
    recorded, seconds = _run(project, "--reuse")
    blobs = [one.stat() for one in (project.state / "blobs").rglob("*") if one.is_file()]
    if len(recorded) != tests or not blobs:
        raise NoResult(f"{len(recorded)} of {tests} tests ran, and left {len(blobs)} blobs")
    print(f"recording | {seconds:.2f} s")
    on_disk = sum(512 * blob.st_blocks for blob in blobs)
    print(f"records | {sum(blob.st_size for blob in blobs)} bytes | {on_disk} on disk", flush=True)
    again, seconds = _run(project, "--reuse")
    print(f"nothing changed | {seconds:.2f} s | reused {_count_reused(again)}")
