"""The simulation must catch each of these, planted in a copy of one source file."""

import os
import subprocess

import pytest
from planting import plant

BUGS = {
    "results are acknowledged before they are stored": (
        "coordinator/server/core.cc",
        "if (!journal_.HasPending()) sessions_.MarkStored();",
        "sessions_.MarkStored();",
    ),
    "orders go out before their checkpoint is stored": (
        "coordinator/server/core.cc",
        "if (!journal_.IsUrgent()) sessions_.Flush(now);",
        "sessions_.Flush(now);",
    ),
    "a repeated report is taken again": (
        "coordinator/server/sessions.cc",
        "if (report.number() <= session.received) continue;",
        "",
    ),
    "a successor leases tests that slots still hold": (
        "coordinator/schedule/leg/test_table.cc",
        "leased.contains(test) ? kLeased : kListed",
        "kListed",
    ),
    "a cancellation is not stored": (
        "coordinator/schedule/leg/leg.cc",
        "if (note.has_stopped())",
        "if (false)",
    ),
    "a leg does not wait for a lost controller": (
        "coordinator/schedule/leg/leg_controller.cc",
        "return note_.role() != v1::ROLE_UNSPECIFIED &&",
        "return slot_ != nullptr && note_.role() != v1::ROLE_UNSPECIFIED &&",
    ),
    "a repeated submission makes a new run": (
        "coordinator/server/new_run.cc",
        'request_id.empty() ? ""',
        'true ? ""',
    ),
    "policy does not bind the worker": (
        "coordinator/schedule/fleet/placement.cc",
        "!policy_.Refusal(hardware, worker.inventory.labels(), trigger_) &&",
        "",
    ),
    "a worker is convicted without failing in a fresh process": (
        "coordinator/schedule/leg/bad_worker_detector.cc",
        "return failures_.at(test).confirmed;",
        "return true;",
    ),
    "--available passes a run in which no test ran": (
        "common/model/judgement.cc",
        "available_only && ran",
        "available_only",
    ),
    "an exit that was lost with its worker counts as clean": (
        "coordinator/schedule/leg/leg.cc",
        "tracker_.RepeatForExit(ran);",
        "",
    ),
    "artifacts vanish with their worker": (
        "coordinator/schedule/leg/leg.cc",
        "pending_.TakeArtifacts(any.worker) && !aborted()",
        "pending_.TakeArtifacts(any.worker) && false",
    ),
    "a setup that kills workers is given new ones": (
        "coordinator/schedule/leg/leg.cc",
        "if (drained() || !(fruitless || ending)) return;",
        "if (true) return;",
    ),
    "a successor forgets how far the processes have come": (
        "coordinator/schedule/leg/slot_positions.cc",
        "unseen_.Pass(test);",
        ";",
    ),
    "a slot opens beside a test that needs the whole GPU": (
        "coordinator/schedule/leg/whole_gpu.cc",
        "return tests.NeedsWholeGpu(test);",
        "return false;",
    ),
    "a successor forgets that slots have shared a GPU": (
        "coordinator/schedule/leg/dispatcher.cc",
        "slot.had_neighbours |= slot.gpus > 0 && leg_.sharing().requested();",
        "",
    ),
    "a process goes back without being replaced": (
        "coordinator/schedule/leg/dispatcher.cc",
        "if (next == kShardInNewProcess) Restart(slot);",
        "if (next == kShardInNewProcess) positions_.Restart(slot);",
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("bug", BUGS)
def test_the_simulation_catches(bug, tmp_path):
    planted = plant("simulation_tests", *BUGS[bug], tmp_path)

    def play(seeds):
        command = [planted, "--gtest_filter=*Promises*", "--gtest_fail_fast"]
        return subprocess.run(
            command, env={**os.environ, "MUSTER_SEEDS": seeds}, capture_output=True, text=True
        ).stdout

    report = play("1-20000")
    seeds = report.partition("MUSTER_SEEDS=")[2].split()[0]
    why = report.partition("description ")[2].splitlines()[0]
    assert why in play(seeds)
    print(f"seeds {seeds}: {why}")
