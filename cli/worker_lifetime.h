#pragma once

#include <cmath>
#include <functional>
#include <string>

#include "absl/status/status.h"

namespace muster {

class Worker;

// When a worker's process ends, beside at a signal.
struct WorkerLifetime {
  double drain_seconds = 0;  // For its running tests after SIGTERM, before it hands them back.
  double idle_seconds = INFINITY;
  // After so long without a coordinator, it fails with that message.
  double unreachable_seconds = INFINITY;
  std::string unreachable;
  // Says when nobody wants its results any more.
  std::function<bool()> abandoned = [] { return false; };
};

// Runs the worker to its end. CatchInterrupts must have been called.
absl::Status Serve(Worker& worker, const WorkerLifetime& lifetime);

}  // namespace muster
