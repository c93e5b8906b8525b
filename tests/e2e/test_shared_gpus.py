"""Several processes on one simulated GPU, whose memory a stand-in for torch keeps in files."""

import json
from pathlib import Path

import pytest

from .project import PYTEST, wait_for

GIB = 1 << 30
ON_GPU = ["--simulate", "h100", "--on", "h100", "--timeout", "60s"]

FLAGS = """
    import os, pathlib, time
    folder = pathlib.Path(os.environ.get("MUSTER_CLIENT_ROOT", "."))
    def set(name): (folder / name).touch()
    def wait(name):
        while not (folder / name).exists(): time.sleep(0.01)
"""
CONFTEST = """
    def pytest_terminal_summary(terminalreporter):
        counts = (len(terminalreporter.stats.get(kind, [])) for kind in ["passed", "failed"])
        terminalreporter.write_line("saw {} pass and {} fail".format(*counts))
"""
# The first time, the large test runs while the small one's process holds only its context.
BESIDE_A_CONTEXT = """
    import flags, torch
    def test_small():
        flags.set("small")
        flags.wait({until!r})
    def test_large():
        flags.wait("small")
        try:
            with torch.cuda.tensor({gib}): pass
        finally:
            flags.set("tried")
"""
MEETING = """
    import flags, os, pytest
    @pytest.mark.parametrize("n", range({0}))
    def test_meet(n, worker_id, record_property):
        record_property("place", os.environ["CUDA_VISIBLE_DEVICES"] + " " + worker_id)
        flags.set(f"here-{{n}}")
        for other in range({0}): flags.wait(f"here-{{other}}")
"""


@pytest.fixture(autouse=True)
def stand_in(project):
    project.write("torch.py", (Path(__file__).parent / "programs/stand_in_torch.py").read_text())
    project.write("flags.py", FLAGS)
    project.write("conftest.py", CONFTEST)


@pytest.fixture
def cores(project):
    count = json.loads(project.muster("hardware", "--json").out)["cores"]
    if count < 2:
        pytest.skip("auto shares no GPU on one core")
    return count


def history_of(run, name):
    """Each attempt's outcome, and whether it shared its GPU."""
    return [(one["outcome"], one.get("shared_gpu", False)) for one in run.tests[name]["attempts"]]


@pytest.mark.parametrize("arguments", [[], ["-x"]], ids=["plain", "first_failure"])
def test_a_test_that_lacks_memory_runs_again_alone_and_is_remembered(project, arguments):
    project.write("test_a.py", BESIDE_A_CONTEXT.format(gib=79, until="tried"))
    command = ["run", *ON_GPU, "--slots-per-gpu", 2, "--fail-on-flaky", "--", *PYTEST, *arguments]
    run = project.muster(*command)
    assert run.code == 0 and not run.leg["warnings"], run
    assert history_of(run, "test_large") == [("failed", True), ("passed", False)]
    assert "verdict" not in run.tests["test_large"]
    assert run.junit.find(".//flakyFailure") is None
    assert "saw 2 pass and 0 fail" in run.leg["summary"]

    later = project.muster(*command)
    assert later.code == 0 and later.leg["slots_per_gpu"] == 2, later
    assert history_of(later, "test_large") == [("passed", False)]


def test_a_test_that_lacks_memory_alone_too_has_failed_and_keeps_its_retries(project):
    # In two files, since one that has failed runs in one process.
    project.write("both.py", BESIDE_A_CONTEXT.format(gib=90, until="tried"))
    for name in ["small", "large"]:
        project.write(f"test_{name}.py", f"from both import test_{name}")
    for _ in range(2):  # Nor is it remembered.
        run = project.muster("run", *ON_GPU, "--slots-per-gpu", 2, "--retries", 1, "--", *PYTEST)
        assert (run.code, run.tests["test_large"]["verdict"]) == (1, "new"), run
        assert history_of(run, "test_large") == [("failed", True)] + [("failed", False)] * 2
        assert history_of(run, "test_small") == [("passed", True)]
        for flag in ["small", "tried"]:
            (project.path / flag).unlink()


def test_a_lack_of_memory_on_a_gpu_that_is_not_shared_is_a_plain_failure(project):
    project.write("test_a.py", "import torch\ndef test_large():\n with torch.cuda.tensor(90): pass")
    run = project.muster("run", *ON_GPU, "--", *PYTEST)
    assert run.code == 1 and history_of(run, "test_large") == [("failed", False)], run
    assert run.attempt("test_large")["out_of_gpu_memory"] and "slots_per_gpu" not in run.leg


def test_a_new_coordinator_runs_the_test_alone(project, fleet):
    fleet.start("--allow-simulated").add_worker("one", "--simulate", "h100")
    project.write("test_a.py", BESIDE_A_CONTEXT.format(gib=79, until="go"))
    running = project.start("run", "--on", "h100", "--slots-per-gpu", 2, "--", *PYTEST)
    wait_for((project.path / "tried").exists)
    fleet.restart("--allow-simulated")
    project.write("go", "")
    run = running.wait()
    assert run.code == 0 and "verdict" not in run.tests["test_large"], run
    assert history_of(run, "test_large") == [("failed", True), ("passed", False)]


def test_each_test_is_measured_with_the_context_and_without_an_earlier_tests_cache(project):
    tests = """
        import torch
        def test_large():
            with torch.cuda.tensor(40): pass
        def test_small():
            with torch.cuda.tensor(0.25): pass
        def test_beside_a_small_cache(): pass
        def test_that_empties_the_cache():
            with torch.cuda.tensor(10): pass
            torch.cuda.empty_cache()
    """
    project.write("test_a.py", tests)
    run = project.muster("run", *ON_GPU, "--", *PYTEST)
    measured = [run.attempt(name)["gpu_memory_bytes"] / GIB for name in run.tests]
    assert measured == [41, 1.25, 1.25, 11], run


def test_auto_runs_measured_large_tests_alone_and_the_others_together(project, cores):
    tests = """
        import pytest, torch
        @pytest.mark.parametrize("gib", [48, 49, 1, 2, 3])
        def test_take(gib):
            with torch.cuda.tensor(gib): pass
    """
    project.write("test_a.py", tests)
    assert project.muster("run", *ON_GPU, "--", *PYTEST).code == 0
    run = project.muster("run", *ON_GPU, "--slots-per-gpu", "auto", "--", *PYTEST)
    assert run.code == 0 and 2 <= run.leg["slots_per_gpu"] <= cores, run
    for name in ["test_take[48]", "test_take[49]"]:
        assert history_of(run, name) == [("passed", False)]


def places(run):
    return {tuple(test["properties"]["place"].split()) for test in run.tests.values()}


@pytest.mark.parametrize("where", ["command", "addopts"])
def test_n_counts_on_an_embedded_gpu_leg(project, where):
    project.write("test_a.py", MEETING.format(3))
    project.write("pytest.ini", "[pytest]\n" + ("addopts = -n 3" if where == "addopts" else ""))
    run = project.muster("run", *ON_GPU, "--", *PYTEST, *(["-n", 3] if where == "command" else []))
    assert (run.code, run.leg["slots_per_gpu"], run.leg["warnings"]) == (0, 3, []), run
    assert len(places(run)) == 3 and "saw 3 pass and 0 fail" in run.leg["summary"]


def test_n_is_divided_between_the_gpus(project):
    project.write("test_a.py", MEETING.format(4))
    run = project.muster("run", "--simulate", "h100:2", *ON_GPU[2:], "--", *PYTEST, "-n", 4)
    assert (run.code, run.leg["slots_per_gpu"]) == (0, 2), run
    assert len({gpu for gpu, _ in places(run)}) == 2


def test_n_auto_counts_with_xdist_installed(project, cores):
    project.write("test_a.py", MEETING.format(2))
    project.write("pytest.ini", "[pytest]\naddopts = -p xdist.plugin -n auto --maxprocesses 2")
    run = project.muster("run", *ON_GPU, "--", *PYTEST)
    assert (run.code, run.leg["slots_per_gpu"], run.leg["warnings"]) == (0, 2, []), run


@pytest.mark.parametrize(
    "options, count, instead",
    [
        (["-j", 1], "3", "-j"),
        ([*ON_GPU, "--slots-per-gpu", 1], "3", "--slots-per-gpu"),
        (["--on", "h100"], "auto", "--slots-per-gpu"),
    ],
    ids=["cpu", "given", "fleet"],
)
def test_elsewhere_n_is_ignored_with_a_warning(project, fleet, options, count, instead):
    if count == "auto":
        fleet.start("--allow-simulated").add_worker("one", "--simulate", "h100")
    project.write("test_a.py", "def test_a(): pass\ndef test_b(): pass")
    run = project.muster("run", *options, "--", *PYTEST, "-n", count)
    warning = f"-n {count} is ignored: muster's {instead} sets the number of processes"
    assert (run.code, run.leg["warnings"]) == (0, [warning]) and "slots_per_gpu" not in run.leg
