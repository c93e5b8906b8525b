"""The files in examples/ are what muster and the CI systems accept."""

import shutil
import subprocess

import yaml
from paths import BIN_DIR, ROOT

from .identity import certificate, token

EXAMPLES = ROOT / "examples"


def test_the_matrix_and_its_coordinator(project, fleet):
    shutil.copytree(EXAMPLES / "torchao", project.path, dirs_exist_ok=True)
    project.env["MUSTER_TLS_CA"] = str(certificate(project.path, "server")[0])
    project.env["MUSTER_TOKEN_FILE"] = str(token(project.path, "operator"))
    token(project.path, "workers")
    config = project.write(
        "coordinator.toml",
        project.read("coordinator.toml").replace('"admin"', '"admin"\ntrust = ["events"]'),
    )
    fleet.start("--config", config)

    def withheld(*claim):
        legs = project.muster("plan", *claim).legs
        assert len(legs) == 5 + 2 + 2 + 2
        return {name for name, leg in legs.items() if leg["status"] == "withheld"}

    assert withheld("--event", "pull_request") == {
        "regression/gfx950/torch=nightly",
        "multi-gpu/h100/torch=2.13",
        "multi-gpu/h100/torch=nightly",
    }
    assert withheld("--event", "push", "--ref", "refs/tags/ciflow/rocm/12") == set()


def test_the_gitlab_job_runs_muster(project, fleet):
    script = "\n".join(yaml.safe_load((EXAMPLES / "ci/gitlab.yml").read_text())["muster"]["script"])
    secret = token(project.scratch, "ci").rename(project.scratch / "token")
    config = f'token.ci = {{ file = "{secret}", role = "admin" }}\n'
    worker = token(project.scratch, "worker")
    config += f'token.worker = {{ file = "{worker}", role = "worker" }}'
    fleet.start("--config", project.write("../fleet.toml", config))
    fleet.add_worker("one", "--token-file", worker)
    project.write("muster.toml", "[suite.a]\ncommands = ['true']")
    project.env.update(ID_TOKEN=secret.read_text())
    project.env["PATH"] += f":{BIN_DIR}"
    assert project.shell(script).returncode == 0
    assert 'name="true"' in project.read("report.xml")


def test_actionlint_accepts_the_workflows(conda_bin):
    workflows = list(EXAMPLES.glob("ci/github*.yml"))
    subprocess.run([conda_bin("tools") / "actionlint", *workflows], check=True)


def test_the_workflow_fails_a_forks_pull_request_and_does_not_skip_it(project):
    job = yaml.safe_load((EXAMPLES / "ci/github.yml").read_text())["jobs"]["muster"]
    (step,) = [step for step in job["steps"] if "muster@" in step["uses"]]
    assert not {"if", "needs", "continue-on-error"} & {*job, *step}
    # As for a fork, which has neither secrets nor an OIDC token.
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    (action,) = [step for step in steps if "run" in step]
    project.env.update(dict.fromkeys(action["env"], ""), RUNNER_TEMP=str(project.scratch))
    project.env.update(INPUT_COORDINATOR="127.0.0.1:1", GITHUB_ACTION_PATH=str(ROOT))
    done = project.shell(action["run"])
    assert done.returncode == 2 and "::error::No test has run" in done.stdout, done
