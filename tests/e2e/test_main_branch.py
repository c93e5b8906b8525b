"""Which branch is a project's main one, and which of its commits a change is compared with."""

import json

import pytest

from .test_verdicts import change

TO_MASTER = ["--event", "push", "--ref", "refs/heads/master", "--commit", "aaa"]
SUITE = "[suite.a]\ncommands = ['echo broken; false']\n"


def github(project, event, ref, sha, payload):
    path = project.scratch / "event.json"
    path.write_text(json.dumps(payload))
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": event,
        "GITHUB_REF": ref,
        "GITHUB_SHA": sha,
        "GITHUB_EVENT_PATH": str(path),
    }


def test_master_is_a_baseline_once_the_configuration_says_so(project):
    project.write("muster.toml", SUITE)
    assert "set main_branch in muster.toml" in project.muster("run", *TO_MASTER).out
    assert project.muster("run", *change("aaa")).code == 1
    project.write("muster.toml", "main_branch = 'master'\n" + SUITE)
    assert "main_branch" not in project.muster("run", *TO_MASTER).out
    assert project.muster("run", *change("aaa")).code == 0


def test_the_cis_default_branch_gets_rocm(project):
    project.write("muster.toml", "[suite.a]\ncommands = ['true']\non = ['mi300']")
    payload = {"repository": {"default_branch": "trunk"}}
    for branch, status in ("trunk", "passed"), ("main", "withheld"):
        env = github(project, "push", f"refs/heads/{branch}", "aaa", payload)
        assert project.muster("run", "--simulate", "mi300x", env=env).statuses == {"mi300": status}


def test_on_a_fleet_only_the_coordinator_says(project, fleet):
    config = project.write("../fleet.toml", "[project.'a/old']\nmain_branch = 'master'")
    fleet.start("--allow-simulated", "--config", config).add_worker("w", "--simulate", "mi300x")
    suite = "[suite.a]\ncommands = ['true']\non = ['mi300']"
    project.write("muster.toml", f"project = 'a/old'\n{suite}")
    assert project.muster("run", *TO_MASTER).statuses == {"mi300": "passed"}
    project.write("muster.toml", f"project = 'a/new'\nmain_branch = 'master'\n{suite}")
    ended = project.muster("run", *TO_MASTER)
    assert ended.statuses == {"mi300": "withheld"} and "coordinator's configuration" in ended.out
    doctor = project.muster("doctor")
    assert doctor.code == 2 and "main branch" in doctor.out, doctor


def test_doctor_notices_a_repository_on_master(project):
    project.write("muster.toml", SUITE)
    project.shell("git init -b master; git -c user.name=a -c user.email=a commit --allow-empty -mx")
    assert 'set main_branch = "master"' in project.muster("doctor").out


@pytest.mark.parametrize("checkout", ["merge", "shallow merge", "head"])
def test_the_base_is_the_commit_that_the_checkout_builds_on(project, checkout):
    made = project.shell(
        """
        git() { command git -c user.name=a -c user.email=a "$@"; }
        commit() { git commit -q --allow-empty -m "$1"; git rev-parse HEAD; }
        git init -qb main ../origin; cd ../origin
        commit fork; git branch change; commit reported; commit newer
        git checkout -q change; commit head
        git checkout -qb merge main; git merge -q --no-ff -m merge change; git rev-parse HEAD
        """
    )
    fork, reported, newer, head, merge = made.stdout.split()
    depth = "--depth 1" if checkout == "shallow merge" else ""
    branch = "change" if checkout == "head" else "merge"
    project.shell(f"git clone -q {depth} -b {branch} file://{project.scratch}/origin .")
    request = {"number": 1, "base": {"sha": reported}, "head": {"sha": head}}
    env = github(project, "pull_request", "refs/pull/1/merge", merge, {"pull_request": request})
    ended = project.muster("run", "--runner", "command", "--", "true", env=env)
    assert ended.report["base"] == (fork if checkout == "head" else newer)


def test_gitlabs_merged_results_are_based_on_the_target_branch(project):
    env = {
        "GITLAB_CI": "true",
        "CI_MERGE_REQUEST_IID": "1",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": "fork",
    }
    for target, base in ("", "fork"), ("newer", "newer"):
        env["CI_MERGE_REQUEST_TARGET_BRANCH_SHA"] = target
        ended = project.muster("run", "--runner", "command", "--", "true", env=env)
        assert ended.report["base"] == base
