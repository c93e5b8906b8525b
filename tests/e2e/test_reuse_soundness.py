"""No test whose outcome would change is reused, whatever is edited."""

import os
import random
import re
import shutil

import pytest
from planting import plant

from .project import PYTEST
from .reuse_traps import NEVER_REUSED, TRAPS, TrapTree, write

SEEDS = os.environ.get("MUSTER_REUSE_SEEDS", "1-1")
STEPS = 5
# Each has a source file, a text there, what takes its place, and a trap that shows it.
HOLES = {
    "listings": (
        "inputs/tracer.cc",
        "trace_.Look(v1::Input::KIND_NAMES, folder);",
        "",
        "glob_gains",
    ),
    "interpreters": ("inputs/tracer.cc", "if (!next) return;", "return;", "interpreter"),
    "descriptors": (
        "inputs/tracer.cc",
        "folder < 0 ? AT_FDCWD",
        "true ? AT_FDCWD",
        "from_a_descriptor",
    ),
    "stale bytecode": ("inputs/tracer.cc", "return ENOENT;", "return 0;", "stale_bytecode"),
    "modules": ("inputs/tracer.cc", 'if (word == "module") return', "if (false) return", "shadows"),
    "links": (
        "inputs/path_resolver.cc",
        "trace_.Look(v1::Input::KIND_PRESENCE, path);",
        "",
        "link_to_a_folder",
    ),
    "/proc/self": ("inputs/path_resolver.cc", 'name == "self"', "false", "through_proc"),
    "/dev/shm": ("inputs/places.cc", ' && !IsWithin(path, "/dev/shm")', "", "shared_memory"),
    "modes": ("inputs/input_reader.cc", "static_cast<char>(stamp.mode)}", "0}", "mode"),
    "writes": (
        "reuse/recorder.cc",
        "ReportSpoiled(sealed.writes);",
        ";",
        "newly_written_by_a_neighbour",
    ),
}


@pytest.fixture
def traps(project):
    made = TrapTree(project)
    yield made
    made.close()


def run_with_reuse(project, command=PYTEST):
    """With one slot, so that the files of one folder run in their order."""
    run = project.muster("run", "--reuse", "-j", 1, "--", *command)
    assert not run.errors, run
    return {test["id"]: test for test in run.leg["tests"]}


def run_in_full(project):
    """Plain pytest, on a copy that has no bytecode."""
    copy = project.scratch / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(project.path, copy, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    text = project.shell(f"cd {copy} && {' '.join(PYTEST)} -rA --tb=no").stdout
    found = re.findall(r"^(PASSED|FAILED|ERROR) (\S+)", text, re.MULTILINE)
    return {test: "passed" if word == "PASSED" else "failed" for word, test in found}


def reused(tests):
    return {name for name in TRAPS if "reused_from" in tests[TrapTree.id_of(name)]}


def spring_all(project, traps, command=PYTEST):
    """Gives the traps whose tests do not fail then."""
    for name in TRAPS:
        traps.set(name, good=False)
    after = run_with_reuse(project, command)
    return [name for name in TRAPS if after[traps.id_of(name)]["outcome"] != "failed"]


def test_every_trap_makes_its_test_run(project, traps, any_pytest):
    first = run_with_reuse(project, any_pytest)
    assert {test["outcome"] for test in first.values()} == {"passed"}
    assert reused(run_with_reuse(project, any_pytest)) == TRAPS.keys() - NEVER_REUSED
    assert spring_all(project, traps, any_pytest) == []


@pytest.mark.long
@pytest.mark.parametrize("hole", HOLES)
def test_the_traps_catch_a_hole_in_the_observer(project, traps, hole):
    name, right, wrong, trap = HOLES[hole]
    project.use_program(plant("muster", f"worker/{name}", right, wrong, project.scratch))
    run_with_reuse(project)
    assert trap in spring_all(project, traps)


def seeds():
    first, last = map(int, SEEDS.split("-"))
    return range(first, last + 1)


@pytest.mark.parametrize("seed", seeds())
def test_random_edits_give_the_outcomes_of_a_full_run(project, traps, seed):
    chance = random.Random(seed)
    good = dict.fromkeys(TRAPS, True)
    before = run_with_reuse(project)
    for step in range(STEPS):
        edited = set(chance.sample(sorted(TRAPS), 8))
        for name in edited:
            good[name] = not good[name]
            traps.set(name, good[name])
        # These must make nothing run.
        write(project.path / "README.md", str(step))
        neighbour = chance.choice(["data_file", "late_import", "mode", "by_a_child"])
        write(project.path / neighbour / f"test_new_{step}.py", "def test_it(): pass")
        os.utime(project.path / "by_c/data")
        for cache in list(project.path.rglob("__pycache__")) if chance.random() < 0.5 else []:
            shutil.rmtree(cache)

        # It may have been left as the last run's tests wrote it.
        traps.set("newly_written_by_a_neighbour", good["newly_written_by_a_neighbour"])
        full = run_in_full(project)
        now = run_with_reuse(project)
        assert {name: test["outcome"] for name, test in now.items()} == full
        assert {name for name in TRAPS if full[traps.id_of(name)] == "passed"} == {
            name for name in TRAPS if good[name]
        }
        passed_before = {name for name in TRAPS if before[traps.id_of(name)]["outcome"] == "passed"}
        assert reused(now) >= passed_before - edited - NEVER_REUSED
        before = now
