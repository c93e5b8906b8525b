#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "coordinator/history.h"
#include "muster/v1/checkpoint.pb.h"
#include "muster/v1/records.pb.h"
#include "muster/v1/worker_service.pb.h"

namespace muster {

using RunId = int64_t;
// A worker that was given up for dead and comes back has a new one: this is its epoch.
using WorkerId = uint64_t;
using SlotId = uint64_t;
// A test's position in its leg's list.
using TestNumber = uint32_t;
// A leg's run, and its position among that run's legs.
using LegId = std::pair<RunId, uint32_t>;

// All that the scheduler wants done, each list in order.
struct Actions {
  std::vector<std::pair<WorkerId, v1::Order>> orders;
  std::vector<std::pair<RunId, v1::RunEvent>> events;
  // Of legs of main that have ended. Their last events are among the above.
  struct Baseline {
    RunId run;
    uint32_t leg;
    v1::Baseline tests;
    BaselineExtent extent;
  };
  std::vector<Baseline> baselines;
  // These have their lists, or will get none. Answer each with Scheduler::ReceiveHistory.
  std::vector<LegId> histories_wanted;
  // These have `reuse`. Answer each with Scheduler::ReceiveRecords.
  std::vector<std::pair<LegId, RecordQuery>> records_wanted;
  // Of legs that have ended.
  std::vector<v1::RecordList> record_lists;
  // Their leases ran out, and the scheduler has forgotten them.
  std::vector<WorkerId> expired;
  size_t lost_leases = 0;  // The slots that those held.
  // What a successor needs. These, and any result that does not end its test, must be stored before
  // the orders go out; or the successor could lease a test twice.
  std::vector<std::pair<RunId, v1::LegNote>> notes;
  std::set<WorkerId> changed_workers;
  // These only lost a slot. No order waits for that, since a successor would hear of it again.
  std::set<WorkerId> freed_workers;

  v1::Order& NewOrder(WorkerId worker, SlotId slot) {
    v1::Order& order = orders.emplace_back(worker, v1::Order()).second;
    order.set_slot(slot);
    return order;
  }
  v1::RunEvent& NewEvent(RunId run) { return events.emplace_back(run, v1::RunEvent()).second; }
};

}  // namespace muster
