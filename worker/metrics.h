#pragma once

#include <cstddef>
#include <string>

#include "worker/workspace/cache_tally.h"

namespace muster {

struct WorkerState {
  bool connected;
  size_t open_slots;
  size_t quarantined_gpus;
};

// In Prometheus's text format.
std::string RenderWorkerMetrics(const WorkerState& state, const CacheTallies& caches,
                                bool simulated);

}  // namespace muster
