"""Several CI jobs that share a run through files, and their merge."""

import json
import shutil
import signal

import pytest
import yaml
from paths import BIN_DIR, ROOT

from .project import PYTEST, wait_for
from .test_verdicts import change, push

HISTORY = ["--history", "../history"]
NUMBERED = "import pytest\n@pytest.mark.parametrize('n', range({}))\ndef test_n(n): {}\n"


def job(project, index, count, *options, command=PYTEST, **more):
    files = [*HISTORY, "--record", f"../{index}.record"]
    arguments = ["-j", 1, "--shard", f"{index}/{count}", *files, *options]
    return project.muster("run", *arguments, *(["--", *command] if command else []), **more)


def merge(project, *indices):
    return project.muster("merge", *(f"../{index}.record" for index in indices), *HISTORY)


def pipeline(project, *options, count=2, **more):
    jobs = [job(project, index, count, *options, **more) for index in range(1, count + 1)]
    return jobs, merge(project, *range(1, count + 1))


def commands(project, *texts, keys=""):
    project.write("muster.toml", f"[suite.a]\ncommands = {json.dumps(texts)}\n{keys}")


def test_every_test_runs_once_and_the_merge_has_them_all(project):
    project.write("test_a.py", NUMBERED.format(9, "open('ran', 'a').write(str(n)); assert n != 4"))
    jobs, merged = pipeline(project, count=3)
    assert sorted(project.read("ran")) == list("012345678")
    assert sorted(one.code for one in jobs) == [0, 0, 1]
    assert [len(one.tests) for one in jobs] == [3, 3, 3]
    assert (merged.code, len(merged.tests), merged.outcomes["test_n[4]"]) == (1, 9, "failed")
    assert len(list(merged.junit.iter("testcase"))) == 9 and "assert 4 != 4" in merged.out
    assert {merged.attempt(name)["worker"] for name in merged.tests} == {"job-1", "job-2", "job-3"}
    assert not list(project.scratch.glob(".local/state/muster/muster.db"))


def test_the_history_balances_the_next_split(project):
    commands(project, "sleep 1", *(f"true {n}" for n in range(5)))
    first, _ = pipeline(project, command=None)
    second, _ = pipeline(project, command=None)
    assert [len(one.tests) for one in first] == [3, 3]
    assert ["sleep 1"] in [list(one.tests) for one in second]


def test_groups_stay_whole_though_each_job_shuffles_its_list(project):
    shuffle = "import random\ndef pytest_collection_modifyitems(items): random.shuffle(items)"
    project.write("conftest.py", shuffle)
    marked = NUMBERED.replace("def test_n", "@pytest.mark.xdist_group('g')\ndef test_g")
    project.write("test_a.py", NUMBERED.format(4, "pass") + marked.format(4, "pass"))
    jobs, merged = pipeline(project)
    assert merged.code == 0 and len(merged.tests) == 8, merged
    assert sorted(sum("test_g" in name for name in one.tests) for one in jobs) == [0, 4]


def test_only_a_push_to_main_changes_what_is_excused(project):
    def verdicts(failing, *event):
        project.write("test_a.py", NUMBERED.format(4, f"assert n not in {failing}"))
        merged = pipeline(project, *event)[1]
        return merged.code, [test.get("verdict") for _, test in sorted(merged.tests.items())]

    project.write("test_b.py", "import nightly")
    assert verdicts("(0, 3)", *push("aaa")) == (1, ["new", None, None, "new"])
    inherited = (0, ["broken_on_main", None, None, "broken_on_main"])
    assert verdicts("(0, 3)", *change("aaa")) == inherited
    for _ in range(2):
        assert verdicts("(1,)", *change("aaa")) == (1, [None, "new", None, None])
    (error,) = merge(project, 1, 2).leg["errors"]
    assert error["verdict"] == "broken_on_main"


def test_flakes_and_missing_tests_carry_over(project):
    flaky = "test -e once || ! touch once"
    commands(project, flaky, "true 1", "true 2", keys="retries = 1")
    assert pipeline(project, *push("aaa"), command=None)[1].tests[flaky]["verdict"] == "flaky"
    (project.path / "once").unlink()
    commands(project, flaky, "true 1")
    merged = pipeline(project, *change("aaa"), "--fail-on-missing", command=None)[1]
    assert "1 flake before" in merged.tests[flaky]["evidence"]["text"]
    assert merged.code == 1 and merged.leg["missing"] == [{"id": "true 2", "now": "absent"}], merged


@pytest.mark.parametrize(("body", "code"), [("pass", 0), ("pytest.skip()", 3)])
def test_only_the_merge_judges_whether_a_leg_is_empty(project, body, code):
    project.write("test_a.py", NUMBERED.format(1, body))
    jobs, merged = pipeline(project)
    assert [one.code for one in jobs] == [0, 0] and merged.code == code, (jobs, merged)


def test_a_rule_is_unused_only_if_no_job_has_its_test(project):
    rule = "[[rule]]\ntests = '{}'\naction = 'quarantine'\nreason = 'r'\n"
    commands(project, "true", "false", keys=rule.format("false") + rule.format("other"))
    jobs, merged = pipeline(project, command=None)
    assert [one.out.count("matches no test") for one in (*jobs, merged)] == [1, 1, 1]
    assert merged.code == 0


def test_a_job_that_ran_again_replaces_its_record(project):
    commands(project, "test -e mended", "true")
    jobs, merged = pipeline(project, command=None)
    shutil.copy(project.scratch / "history", project.scratch / "next")
    assert merged.code == 1 and merge(project, 1, 2).code == 1
    assert (project.scratch / "history").read_bytes() == (project.scratch / "next").read_bytes()
    (project.scratch / "history").unlink()
    project.write("mended", "")
    assert job(project, 1 + [one.code for one in jobs].index(1), 2, command=None).code == 0
    assert merge(project, 1, 2).code == 0


def cut_off(project):
    path = project.scratch / "2.record"
    path.write_bytes(path.read_bytes()[:-9])


def with_another_list(project):
    commands(project, "true 1", "true 3")
    job(project, 2, 2, command=None)


def with_no_history(project):
    project.muster("run", "--shard", "2/2", "--record", "../2.record")


def with_another_split(project):
    rule = "[[rule]]\ntests = 'sleep *'\naction = 'skip'\nreason = 'r'\n"
    commands(project, "sleep 0.3", "true", keys=rule)
    job(project, 2, 2, command=None)


def stopped_by(number):
    def stop(project):
        commands(project, "touch began; sleep 60", "touch began; sleep 61")
        running = project.start("run", "--shard", "2/2", "--record", "../2.record", *HISTORY)
        wait_for((project.path / "began").exists)
        running.process.send_signal(number)
        running.wait()

    return stop


SPOILED = {
    "left out": (lambda p: None, [1], 3, "no record of job 2 of 2"),
    "absent": (lambda p: (p.scratch / "2.record").unlink(), [1, 2], 3, "2.record"),
    "repeated": (lambda p: None, [1, 2, 1], 2, "both records of job 1"),
    "cut off": (cut_off, [1, 2], 3, "2.record is cut off"),
    "no record": (lambda p: p.write("../2.record", "{}"), [1, 2], 2, "is not a record"),
    "newer": (lambda p: p.write("../2.record", "muster record 2\n"), [1, 2], 2, "version 2"),
    "commit": (lambda p: job(p, 2, 2, "--commit", "abc", command=None), [1, 2], 2, "commit"),
    "count": (lambda p: job(p, 2, 3, command=None), [1, 2], 2, "number of jobs"),
    "list": (with_another_list, [1, 2], 2, "different lists"),
    "history": (with_no_history, [1, 2], 2, "different histories"),
    "split": (with_another_split, [1, 2], 2, "in two jobs or in none"),
    "misused": (lambda p: job(p, 2, 2, "--suite", "x", command=None), [1, 2], 3, "no suite"),
    "interrupted": (stopped_by(signal.SIGTERM), [1, 2], 3, "cut off before its end"),
    "killed": (stopped_by(signal.SIGKILL), [1, 2], 3, "cut off before its end"),
}


@pytest.mark.parametrize("case", SPOILED)
def test_records_that_prove_nothing_are_refused_and_leave_the_history(project, case):
    spoil, indices, code, cause = SPOILED[case]
    commands(project, "sleep 0.3", "true")
    assert pipeline(project, command=None)[1].code == 0
    before = (project.scratch / "history").read_bytes()
    for index in (1, 2):
        job(project, index, 2, command=None)
    spoil(project)
    refused = merge(project, *indices)
    assert refused.code == code and cause in refused.err, refused
    assert refused.report["status"] == "incomplete" and refused.junit.get("errors") != "0"
    assert (project.scratch / "history").read_bytes() == before


def test_jobs_with_other_versions_are_refused(project, conda_bin):
    project.write("test_a.py", NUMBERED.format(2, "pass"))
    job(project, 1, 2)
    job(project, 2, 2, command=[conda_bin("tools") / "pytest"])
    refused = merge(project, 1, 2)
    assert refused.code == 2 and "different versions of py" in refused.err, refused


def test_jobs_with_other_commands_get_a_warning(project):
    project.write("test_a.py", NUMBERED.format(2, "assert n"))
    job(project, 1, 2)
    job(project, 2, 2, command=[*PYTEST, "-Werror"])
    merged = project.muster("merge", "1.record", "2.record", cwd=project.scratch)
    assert "ran different commands" in merged.out, merged
    assert "job-1:" not in merged.out and "cd " not in merged.out, merged


def test_an_error_that_only_one_job_met_is_named(project):
    project.write("test_a.py", NUMBERED.format(2, "pass"))
    project.write("test_b.py", "import os\nos.environ['KEY']\ndef test_b(): pass")
    job(project, 1, 2, env={"KEY": "1"})
    job(project, 2, 2)
    assert "only one could not collect test_b.py: KeyError" in merge(project, 1, 2).err


def test_a_bare_json_option_replaces_no_record_and_no_test(project):
    project.write("test_a.py", "def test_a(): pass")
    job(project, 1, 1)
    for arguments in ["merge", "--json", "../1.record", "x"], ["run", "--json", "test_a.py"]:
        project.write("muster.toml", f"[suite.a]\nrun = {PYTEST}")
        refused = project.muster(*arguments)
        assert refused.code == 2 and "--json=-" in refused.err, refused
    assert merge(project, 1).code == 0 and project.read("test_a.py").startswith("def")


def test_merge_refuses_another_history_than_the_jobs_had(project):
    commands(project, "true")
    pipeline(project, count=1, command=None)
    job(project, 1, 1, command=None)
    (project.scratch / "history").unlink()
    refused = merge(project, 1)
    assert refused.code == 2 and "another history" in refused.err, refused


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shard", "0/2"], "from 1 to N"),
        (["--shard", "3/2"], "from 1 to N"),
        (["--shard", "1"], "I/N"),
        (["--shard", "1/2", "--coordinator", "127.0.0.1:1"], "without a coordinator"),
        (["--history", "muster.toml"], "is not a history"),
        (["--history", "muster.toml", "--record", "./muster.toml"], "the same file"),
    ],
)
def test_bad_options_are_named_and_lose_nothing(project, options, cause):
    ended = project.run_commands("true", options=options)
    assert ended.code == 2 and cause in ended.err, ended
    assert "commands" in project.read("muster.toml")


def test_a_history_of_version_one_still_gives_verdicts(project):
    shutil.copy(ROOT / "tests/e2e/stored/history-1", project.scratch / "history")
    project.write("muster.toml", "project = 'p'\n[suite.a]\ncommands = ['echo no; false', 'true']")
    merged = pipeline(project, *change("aaa"), command=None)[1]
    assert (merged.code, merged.tests["echo no; false"]["verdict"]) == (0, "broken_on_main")


@pytest.fixture
def checkout(project):
    project.write("test/test_a.py", NUMBERED.format(8, "assert n != 5"))
    project.write("../bin/pytest", f'#!/bin/sh\nexec {" ".join(PYTEST)} "$@"').chmod(0o755)
    project.env["PATH"] = f"{BIN_DIR}:{project.scratch}/bin:{project.env['PATH']}"
    return project


def test_the_gitlab_example(checkout):
    jobs = yaml.safe_load((ROOT / "examples/ci/gitlab-jobs.yml").read_text())
    assert checkout.shell(*jobs["history"]["script"]).returncode == 0
    total = jobs["test"]["parallel"]
    for index in range(1, total + 1):
        checkout.env.update(CI_NODE_INDEX=str(index), CI_NODE_TOTAL=str(total))
        checkout.shell(*jobs["test"]["script"])
    done = checkout.shell(*jobs["verdict"]["script"])
    assert done.returncode == 1 and checkout.read("report.xml").count("<testcase") == 8, done
    assert (checkout.path / "muster.history").stat().st_size > 0


def test_the_github_example(checkout):
    jobs = yaml.safe_load((ROOT / "examples/ci/github-jobs.yml").read_text())["jobs"]
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    (script,) = [step for step in steps if "run" in step]

    def run(name, place=0, **inputs):
        inputs = {**jobs[name]["steps"][-1]["with"], "archive": "", **inputs}
        checkout.env.update(dict.fromkeys(script["env"], ""), RUNNER_TEMP=str(checkout.scratch))
        checkout.env.update({f"INPUT_{key.upper()}": value for key, value in inputs.items()})
        checkout.env.update(GITHUB_ACTION_PATH=str(ROOT), MATRIX_INDEX=str(place))
        return checkout.shell(script["run"])

    assert run("history").returncode == 0 and (checkout.path / "muster-jobs/history").exists()
    assert run("verdict").returncode == 3
    for index in jobs["test"]["strategy"]["matrix"]["job"]:
        run("test", index, shard=f"{index}/4")
    done = run("verdict")
    assert done.returncode == 1 and "7 passed" in done.stdout, done
    assert jobs["verdict"]["if"] == "always()"
    run("test", 5, shard="1/4")  # As from a matrix with a second axis.
    assert run("verdict").returncode == 2
