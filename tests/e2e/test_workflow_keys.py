"""The keys by which a configuration says what a CI workflow says."""

import pytest

from .project import PYTEST


def by_leg(run):
    return {name: [test["id"] for test in leg["tests"]] for name, leg in run.legs.items()}


def test_a_need_takes_the_tests_that_have_its_marker(project):
    tests = """
        import os, pytest
        def gpus(): return len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        def test_one(): assert gpus() == 1
        @pytest.mark.multi_gpu
        class TestBoth:
            def test_two(self): assert gpus() == 2
    """
    project.write("test_a.py", tests)
    needs = "needs.two = { marker = 'multi_gpu', gpus = 2 }"
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\non = 'h100'\n{needs}")
    run = project.muster("run", "--simulate", "h100:2")
    assert run.code == 0, run
    assert by_leg(run) == {
        "a/h100": ["test_a.py::test_one"],
        "a/h100/two": ["test_a.py::TestBoth::test_two"],
    }
    project.write("muster.toml", project.read("muster.toml").replace("multi_gpu", "multigpu"))
    misspelt = project.muster("run", "--simulate", "h100:2")
    assert misspelt.code != 0 and "no test has its marker, multigpu" in misspelt.out, misspelt


def test_the_option_gives_each_slot_several_gpus(project):
    command = 'test "$MUSTER_HARDWARE" = cpu || echo "$CUDA_VISIBLE_DEVICES" | grep ,'
    options = ["--simulate", "h100:2", "--gpus", 2]
    run = project.run_commands(command, keys="on = ['cpu', 'h100']", options=options)
    assert run.statuses == {"cpu": "passed", "h100": "passed"} and "ignored" not in run.out, run
    assert "no leg is on a GPU" in project.run_commands("true", options=options).out


def test_defaults_apply_to_every_suite_that_does_not_say_otherwise(project):
    config = """
        [defaults]
        env = { A = "1", B = "2" }
        matrix.torch = [{ name = "old", cuda = "12.6" }, { name = "new", cuda = "13.0" }]
        [suite.a]
        commands = ['echo $A$B $MUSTER_MATRIX_TORCH $MUSTER_MATRIX_TORCH_CUDA >>a']
        [suite.b]
        commands = ['echo $A$B $MUSTER_MATRIX_TORCH $MUSTER_MATRIX_X >>b']
        env.B = "3"
        matrix.x = ["only"]
    """
    project.write("muster.toml", config)
    run = project.muster("run")
    assert list(run.legs) == ["a/cpu/torch=old", "a/cpu/torch=new", "b/cpu/x=only"], run
    assert sorted(project.read("a").splitlines()) == ["12 new 13.0", "12 old 12.6"]
    assert project.read("b") == "13 only\n"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("[defaults]\nretrys = 1", 'muster.toml:4: unknown key "retrys" in [defaults]'),
        ("[defaults]\nretries = 'x'", 'muster.toml:4: "retries" in [defaults] must be'),
        ("events = ['pull']", 'muster.toml:3: unknown event "pull"'),
        ("matrix.a = [{ x = '1' }]", "each entry of a needs a name"),
        ("matrix.a = ['x', { name = 'y' }]", "a list of strings, each in quotes, or of tables"),
        ("matrix = { a = [{ name = 'x', b = '1' }], a_b = ['1'] }", "cannot name"),
        ("needs.n.marker = 'slow'", "only for pytest"),
        ("on = '!h100|b200'", "ambiguous"),
        ("on = 'sm>=9'", "sm>=90"),
    ],
)
def test_a_mistake_is_named(project, keys, cause):
    ended = project.run_commands("true", keys=keys)
    assert ended.code == 2 and cause in ended.err, ended


def test_a_suite_runs_only_for_its_own_events_and_at_a_desk(project):
    def status(*options):
        return project.run_commands("true", keys="events = ['schedule']", options=options).leg

    withheld = status("--event", "pull_request")
    assert withheld["status"] == "withheld" and "only for schedule" in withheld["reason"]
    assert status("--event", "schedule")["status"] == status()["status"] == "passed"


def test_a_leg_that_passes_its_limit_is_stopped_and_is_not_green(project):
    run = project.run_commands("sleep 100", "sleep 101", keys="leg_timeout = '1s'", options=["-j1"])
    assert run.code == 3 and set(run.outcomes.values()) == {"not_run"}, run
    assert "leg_timeout" in run.leg["reason"] and not run.errors


def test_a_leg_that_passes_its_limit_names_the_running_test_and_keeps_its_failures(project):
    project.write("test_a.py", "import time\ndef test_a(): 1 / 0\ndef test_b(): time.sleep(100)")
    project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}\nleg_timeout = '8s'")
    run = project.muster("run", "-j1")
    assert run.code == 1 and run.attempt("test_b")["interrupted"], run
    assert not run.errors and not run.leg["warnings"], run


def test_a_range_or_alternatives_choose_the_hardware(project):
    def models(selector):
        options = ["--simulate", "a100,b200"]
        return project.run_commands("true", keys=f"on = '{selector}'", options=options).leg

    assert models("sm>=89")["hardware"] == models("H100 | b200")["hardware"] == "b200"
    assert models("sm<8.9")["hardware"] == "a100"
    assert models("h100|mi300")["status"] == "unavailable"
