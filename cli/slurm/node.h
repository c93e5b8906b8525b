#pragma once

#include "absl/status/statusor.h"
#include "cli/commands.h"
#include "common/net/credentials.h"

// What a worker does differently on a node of Slurm's.
namespace muster {

bool RunsUnderSlurm();

// Slurm ends a job with SIGTERM to each of its processes in turn, so a test can die a moment before
// its worker hears of it. This waits for that moment, and fails if the signal has come.
absl::Status CheckJobGoesOn();

// For a worker of `run --slurm`. It reads the client's settings, completes `options`, and leaves in
// this process's environment what the probes and the tests should see. No thread may have been
// started before.
absl::StatusOr<Credentials> PrepareNode(WorkerOptions& options);

// Whether that worker's client has ended.
bool ClientHasEnded();

}  // namespace muster
