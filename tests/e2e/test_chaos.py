"""Real processes under random faults, held against a record that the tests write themselves."""

import collections
import json
import random
import time

import pytest

from .chaos import Chaos
from .project import PYTEST, wait_for

TESTS = 60
# One test fails in every third run.
SUITE = f"""
import os, time, uuid, pytest
@pytest.mark.parametrize("n", range({TESTS}))
def test_a(n, record_property):
    run, token = os.environ["MUSTER_RUN"], uuid.uuid4().hex
    record_property("token", token)
    time.sleep(0.02 * (n % 10))
    with open(os.environ["RECORD"], "a") as file: file.write(f"{{run}} {{n}} {{token}}\\n")
    assert n != 37 or int(run[2:]) % 3
"""


@pytest.fixture(params=["sqlite", "postgres"])
def chaos(request, project):
    project.env["RECORD"] = str(project.write("../record", ""))
    made = Chaos(project, request.param == "postgres")
    yield made
    made.close()


def check(run, record):
    """Gives its status."""
    name = run.report["run"]
    doomed = int(name[2:]) % 3 == 0
    unlisted = run.report["status"] == "incomplete" and "build or collection" in run.out
    assert len(run.tests) == TESTS or run.report["status"] == "cancelled" or unlisted, run
    for n in range(len(run.tests)):
        test = run.tests[f"test_a[{n}]"]
        counted = [a["outcome"] for a in test["attempts"] if a["outcome"] != "lost"]
        if test["outcome"] == "not_run":
            assert not counted and ("were lost" in test["reason"] or "client" in test["reason"]), (
                run
            )
            continue
        assert counted == [test["outcome"]] == ["failed" if doomed and n == 37 else "passed"], run
        assert f"{name} {n} {test['properties']['token']}" in record
    assert (run.code == 0) == (list(run.outcomes.values()) == ["passed"] * TESTS), run
    assert run.code != 0 or not doomed
    return run.report["status"]


@pytest.mark.parametrize("count", [12, pytest.param(200, marks=pytest.mark.long)])
def test_no_test_is_missing_or_counted_twice_and_no_run_wrongly_green(project, chaos, count):
    project.write("test_a.py", SUITE)
    chance = random.Random(count)
    faults, ended, running = collections.Counter(), [], []
    wait_for(lambda: all("joined" in worker.log.read_text() for worker in chaos.workers))
    while faults.total() < count:
        ended += [client.wait() for client in running if client.process.poll() is not None]
        running = [client for client in running if client.process.returncode is None]
        running += [chaos.start_client("run", "--", *PYTEST) for _ in range(2 - len(running))]
        faults.update(filter(None, [chaos.strike(chance)]))
        for _ in range(chance.randint(1, 25)):
            time.sleep(0.1)
            chaos.mend()
    chaos.mend(everything=True)
    ended += [client.wait() for client in running]
    # Chance may strike one test three times, which rightly leaves its run incomplete. So only a run
    # after the faults, or most of many, must come to a result.
    ended.append(chaos.start_client("run", "--", *PYTEST).wait())
    assert ended[-1].report["status"] in ("passed", "failed"), ended[-1]

    # A client that finds no coordinator at all submits nothing.
    runs = [run for run in ended if "cannot reach a coordinator" not in run.err]
    record = project.read("../record").splitlines()
    statuses = collections.Counter(check(run, set(record)) for run in runs)
    stored = json.loads(chaos.start_client("runs", "--limit=100", "--json").wait().out)["runs"]
    assert {run["id"] for run in stored} <= {run.report["run"] for run in runs}
    assert len(runs) < 10 or statuses["passed"] + statuses["failed"] > len(runs) / 2
    repeats = len(record) - len({line.rpartition(" ")[0] for line in record})
    print(f"{dict(faults)}: {dict(statuses)}; {len(record)} executions, {repeats} repeated")
