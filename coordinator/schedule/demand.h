#pragma once

#include <cstddef>

#include "coordinator/schedule/scheduler.h"

namespace muster {

// The work that a pool could do, whether or not it has workers. A leg that several pools could
// serve counts for each.
struct Demand {
  size_t queued_legs = 0;
  size_t running_legs = 0;
  // By a pool's max_runs or budget, or for lack of their secrets. They count for nothing below.
  size_t held_legs = 0;
  size_t queued_tests = 0;
  double backlog_seconds = 0;
  // The GPUs or CPU slots that the legs hold, or that would finish each in about a minute.
  size_t wanted_slots = 0;
};

Demand DemandOn(const Pool& pool, const Scheduler& scheduler);

}  // namespace muster
