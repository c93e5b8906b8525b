"""Metrics, probes and logs of a live fleet, and a real Prometheus that scrapes it."""

import contextlib
import json
import re
import sqlite3
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from .chart import EXAMPLE
from .loopback import fetch, free_port
from .project import wait_for
from .test_chart import start_coordinator


def metrics_url(worker):
    return re.search(r"http://\S+/metrics", worker.log.read_text())[0]


@pytest.fixture
def prometheus(project):
    """Starts one for those targets, and gives the function that queries it."""
    started = []

    def start(urls, rules):
        targets = [urllib.parse.urlsplit(url).netloc for url in urls]
        job = {
            "job_name": "muster",
            "static_configs": [{"targets": targets, "labels": {"namespace": "ci"}}],
        }
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "1s"},
            "rule_files": [str(project.write("../rules.json", json.dumps(rules)))],
            "scrape_configs": [job],
        }
        address = f"127.0.0.1:{free_port()}"
        options = [
            f"--config.file={project.write('../prometheus.json', json.dumps(config))}",
            f"--storage.tsdb.path={project.scratch / 'series'}",
            f"--web.listen-address={address}",
        ]
        started.append(subprocess.Popen(["prometheus", *options]))

        def query(expression):
            status, text = fetch(
                f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
            )
            assert status in (0, 200, 503), text
            results = json.loads(text)["data"]["result"] if status == 200 else []
            return [float(result["value"][1]) for result in results if result["value"][1] != "NaN"]

        return query

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_every_query_of_the_chart_has_data(project, fleet, chart, prometheus):
    budget = {"policy": {"rocm": {"gpu_hours_per_day": 1e-6, "gpu_hours_for_main": 0}}}
    objects = chart.render(budget, f"--values={EXAMPLE}")
    start_coordinator(project, fleet, objects)
    own = ["--token-file", project.scratch / "tokens/worker", "--metrics-listen=127.0.0.1:0"]
    workers = [
        fleet.add_worker("plain", "--label=pool=cpu", *own),
        fleet.add_worker(
            "red", "--label=pool=mi300", "--simulate=mi300x", "--gpu-check=none", *own
        ),
    ]
    urls = [fleet.metrics_url, *map(metrics_url, workers)]
    query = prometheus(urls, objects["PrometheusRule", "muster"]["spec"])
    wait_for(lambda: query("sum(up)") == [3])

    main = ["--event=push", "--ref=refs/heads/main"]
    project.run_commands("sleep 0.2", keys="on = ['mi300']", options=main)
    for _ in range(2):  # A rate needs a series to be seen before it grows.
        runs = fleet.figure("muster_runs_total")
        wait_for(lambda runs=runs: query("sum(muster_runs_total)") == [runs])
        assert project.run_commands("true", "false", keys="setup = 'true'").code == 1
    project.run_commands("true", keys="on = ['h100']", options=["--detach"])

    dashboard = json.loads(objects["ConfigMap", "muster-dashboard"]["data"]["muster.json"])
    for panel in dashboard["panels"]:
        wait_for(lambda panel=panel: all(query(target["expr"]) for target in panel["targets"]))
    for pool, slots in {"cpu": 0, "h100": 1, "mi300": 0}.items():
        (trigger,) = objects["ScaledObject", f"muster-{pool}"]["spec"]["triggers"]
        wait_for(lambda own=trigger["metadata"], slots=slots: query(own["query"]) == [slots])
    wait_for(lambda: query('ALERTS{alertname="MusterPoolHasNoWorkers",pool="h100"}'))
    wait_for(lambda: query('ALERTS{alertname="MusterBudgetNearlySpent",pool="rocm"}'))
    assert len(query("ALERTS")) == 2
    environments = 'muster_worker_cache_requests_total{cache="environments",simulated="false"}'
    assert query(environments) == [1, 1]
    assert fleet.figure("muster_verdicts_total", verdict="new") == 2
    assert fleet.figure("muster_queue_wait_seconds_count") == 3
    for url in urls:
        subprocess.run(["promtool", "check", "metrics"], input=fetch(url)[1], text=True, check=True)


def test_each_alert_fires():
    subprocess.run(
        ["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml")], check=True
    )


def test_a_pool_wants_slots_only_for_work_that_it_may_do(project, fleet):
    pools = "pool.h100.max_runs = 1\npool.mi300 = {}\npool.cpu = {}"
    fleet.start("--allow-simulated", "--config", project.write("../fleet.toml", pools))

    def wanted():
        return [fleet.figure("muster_pool_wanted_slots", pool=p) for p in ["cpu", "h100", "mi300"]]

    assert wanted() == [0, 0, 0]
    project.run_commands(
        "sleep 600", "sleep 601", keys="on = ['fp8']\ngpus = 2", options=["--detach"]
    )
    assert wanted() == [0, 2, 0]
    worker = fleet.add_worker("green", "--simulate=h100:2", "--gpu-check=none")
    wait_for(lambda: fleet.figure("muster_pool_queued_tests", pool="h100") == 1)
    assert fleet.figure("muster_pool_slots", pool="h100", state="busy", simulated="true") == 2
    assert fleet.figure("muster_pool_backlog_seconds", pool="h100") > 0
    project.muster("run", "--detach")
    assert (wanted(), fleet.figure("muster_pool_legs", state="held")) == ([0, 2, 0], 1)
    worker.kill()
    wait_for(lambda: fleet.figure("muster_lost_leases_total") == 1)
    assert fleet.figure("muster_pool_workers") == 0


def test_a_scrape_has_the_gauges_while_the_loop_waits_for_its_database(project, fleet):
    assert fleet.start("--state-dir", project.scratch).workers() == {}
    with contextlib.closing(sqlite3.connect(project.scratch / "muster.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        project.spawn("worker", "--name", "green")
        wait_for(lambda: fleet.figure("muster_workers") == 1)
        assert fleet.figure("muster_commit_seconds_count") == 0


def test_a_worker_is_ready_only_with_a_coordinator(fleet):
    url = metrics_url(fleet.start().add_worker("one", "--metrics-listen=127.0.0.1:0"))

    def probe(url, name):
        return fetch(url.replace("metrics", name))[0]

    wait_for(lambda: probe(url, "readyz") == probe(fleet.metrics_url, "readyz") == 200)
    fleet.coordinator.kill()
    wait_for(lambda: probe(url, "readyz") == 503)
    assert probe(url, "healthz") == 200


def test_every_line_of_a_json_log_is_an_object_with_its_run_and_worker(project, fleet):
    name = 'a "name" {}%v\\'
    worker = fleet.start("--log-format=json").add_worker(name, "--log-format=JSON")
    project.run_commands("true")
    lines = [json.loads(line) for line in fleet.coordinator.log.read_text().splitlines()]
    assert all({"time", "level", "message"} <= set(line) for line in lines)
    assert {line.get("run") or line.get("worker") for line in lines} == {None, "r-1", name}
    last = json.loads(worker.log.read_text().splitlines()[-1])
    assert (last["run"], last["worker"]) == ("r-1", name)
    refused = project.muster("worker", "--log-format=json", "--label=x")
    assert (refused.code, json.loads(refused.err)["level"]) == (2, "error")
