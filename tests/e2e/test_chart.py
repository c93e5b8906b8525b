"""What the chart renders. test_kubernetes.py installs it."""

import base64

import pytest

from .chart import EXAMPLE


@pytest.mark.parametrize(
    "values, says",
    [
        ({"pool": {}}, "pool"),
        ({"pools": {"h100": {"enable": True}}}, "enable"),
        ({"pools": {"a100": {"slots": 2}}}, "hardware"),
        ({"pools": {"A_100": {"hardware": "a100"}}}, "A_100"),
        ({"pools": {"cpu": {"slots": 0}}}, "slots"),
        ({"pools": {"cpu": {"shmSize": "8 GB"}}}, "shmSize"),
        ({"pools": {"cpu": {"minReplicas": 9}}}, "minReplicas"),
        ({"pools": {"cpu": {"simulate": "h100"}}}, "allowSimulated"),
        ({"policy": {"rocm": {"allow": [{"event": "merge"}]}}}, "event"),
        ({"policy": {"rocm": {"allow": [{"brach": "main"}]}}}, "brach"),
        ({"auth": {"tokens": {"worker": {"role": "admin"}}}}, "worker"),
        ({"coordinator": {"replicas": 2}}, "PostgreSQL"),
        ({"coordinator": {"retention": "3 weeks"}}, "retention"),
        ({"autoscaling": {"enabled": True}}, "prometheusUrl"),
    ],
)
def test_a_mistake_in_the_values_is_named(chart, values, says):
    refused = chart.attempt(values)
    assert refused.returncode != 0 and says in refused.stderr


def start_coordinator(project, fleet, objects):
    for name in ["tls", "tokens"]:
        for key, data in objects["Secret", f"muster-{name}"]["data"].items():
            project.write(f"../{name}/{key}", base64.b64decode(data).decode())
    config = objects["ConfigMap", "muster"]["data"]["coordinator.toml"]
    fleet.start("--allow-simulated", "--config", project.write("../config/muster.toml", config))
    project.env["MUSTER_TLS_CA"] = str(project.scratch / "tls/ca.crt")
    project.env["MUSTER_TOKEN_FILE"] = str(project.scratch / "tokens/main")


@pytest.mark.parametrize("options", [[], [f"--values={EXAMPLE}"]], ids=["default", "example"])
def test_its_coordinator_keeps_rocm_for_main(project, fleet, chart, options):
    start_coordinator(project, fleet, chart.render({}, *options))
    project.write("muster.toml", "[suite.a]\ncommands = ['true']\non = ['h100', 'mi300']")

    def rocm(*claim):
        return project.muster("plan", *claim).statuses["mi300"]

    assert rocm("--event=pull_request") == "withheld"
    assert rocm("--event=push", "--ref=refs/heads/main") == "planned"
    labelled = rocm("--event=pull_request", "--label=ciflow/rocm")
    assert labelled == ("planned" if options else "withheld")


def test_its_coordinator_knows_each_projects_main_branch(project, fleet, chart):
    values = {"mainBranch": "trunk", "projects": {"example.com/a": {"main_branch": "master"}}}
    start_coordinator(project, fleet, chart.render(values))

    def admitted(name):
        suite = "[suite.a]\ncommands = ['true']\non = 'mi300'"
        project.write("muster.toml", f"project = '{name}'\n{suite}")
        plans = {
            branch: project.muster("plan", "--event=push", f"--ref=refs/heads/{branch}")
            for branch in ["main", "master", "trunk"]
        }
        return [branch for branch, plan in plans.items() if plan.leg["status"] == "planned"]

    assert (admitted("example.com/a"), admitted("other")) == (["master"], ["trunk"])


def test_given_secrets_are_not_replaced(chart):
    objects = chart.render({"tls": {"existingSecret": "a"}, "auth": {"existingSecret": "b"}})
    assert "Secret" not in {kind for kind, _ in objects}
    pod = objects["Deployment", "muster-cpu"]["spec"]["template"]["spec"]
    sources = [source["secret"] for source in pod["volumes"][0]["projected"]["sources"]]
    keys = [(source["name"], item["key"]) for source in sources for item in source["items"]]
    assert keys == [("a", "ca.crt"), ("b", "worker")]
    assert pod["automountServiceAccountToken"] is False


def pod_of(chart, pool, **values):
    objects = chart.render({"pools": {pool: {"enabled": True, **values}}})
    return objects["Deployment", f"muster-{pool}"]["spec"]["template"]["spec"]


def variables_of(chart, pool, **values):
    listed = pod_of(chart, pool, **values)["containers"][0]["env"]
    variables = {variable["name"]: variable["value"] for variable in listed}
    assert len(variables) == len(listed)
    return variables


def test_a_pools_node_selector_replaces_the_default(chart):
    label, own = "nvidia.com/gpu.product", {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}
    default = {label: "NVIDIA-H100-80GB-HBM3"}
    assert pod_of(chart, "h100")["nodeSelector"] == default
    for given, expected in [
        (own, own),
        ({}, default),
        ({**default, **own}, {**default, **own}),
        ({label: None, **own}, own),
        ({label: None}, {}),
        (None, {}),
    ]:
        assert pod_of(chart, "h100", nodeSelector=given)["nodeSelector"] == expected, given


def test_only_a_pool_that_is_given_gpus_sees_any(chart):
    name = "NVIDIA_VISIBLE_DEVICES"
    assert variables_of(chart, "cpu")[name] == "void"
    assert name not in variables_of(chart, "h100")
    assert variables_of(chart, "cpu", env=[{"name": name, "value": "all"}])[name] == "all"


@pytest.mark.parametrize(
    "resources, cores",
    [
        ({}, "8"),
        ({"requests": {"cpu": "2500m"}}, "3"),
        ({"requests": {"cpu": 1.5}}, "2"),
        ({"limits": {"cpu": 16}}, None),
    ],
)
def test_a_worker_without_a_limit_is_told_its_request(chart, resources, cores):
    assert variables_of(chart, "h100", resources=resources).get("MUSTER_CORES") == cores


def test_tests_share_the_cores_of_their_pod_and_not_of_its_node(project, fleet, chart):
    fleet.start()
    project.env.update(variables_of(chart, "cpu", resources={"requests": {"cpu": "500m"}}))
    project.env["HOME"] = str(project.scratch)
    fleet.add_worker("one", "--slots", 1)
    command = "echo $OMP_NUM_THREADS"
    assert project.run_commands(command).attempt(command)["output"] == "1\n"
