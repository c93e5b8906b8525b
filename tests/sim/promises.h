#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <tuple>

#include "client/run_record.h"
#include "coordinator/schedule/scheduler.h"
#include "tests/sim/scenario.h"

namespace muster {

// Throws, with that message, unless the condition holds.
void Require(bool condition, const char* broken);

// Knows what really happened, and holds the coordinator's word against it.
class Promises {
 public:
  struct Execution {
    std::string run;
    uint32_t leg;
    uint32_t test;
    WorkerId epoch;
    v1::Hardware hardware;
    v1::Outcome outcome;
    bool acknowledged = false;
    bool logged = false;
  };

  explicit Promises(const Scenario& scenario) : scenario_(scenario) {}

  // Runs a test, and gives the number of that execution.
  uint64_t Execute(const v1::Lease& lease, uint32_t test, WorkerId epoch, bool on_bad_worker);
  Execution& execution(uint64_t number) { return executions_.at(number - 1); }
  // The worker died in that epoch, or was given up.
  void Lose(WorkerId epoch) { lost_.insert(epoch); }

  // `others` are the worker's open slots.
  void CheckLease(const v1::Lease& lease, const std::vector<const v1::Lease*>& others) const;
  // For each event that a client sees, before it is applied.
  void CheckEvent(const RunRecord& record, const v1::RunEvent& event);
  // `calm` if no fault still has any effect.
  void CheckIdleness(const Scheduler& scheduler, bool calm, double now);
  void CheckEnd(const RunRecord& record) const;

 private:
  void CheckTest(const RunRecord::Test& test, bool cut_short) const;

  const Scenario& scenario_;
  std::vector<Execution> executions_;
  std::map<std::tuple<std::string, uint32_t, uint32_t>, int> attempts_;
  std::map<std::string, uint64_t> positions_;
  std::set<WorkerId> lost_;
  double busy_at_ = 0;
};

}  // namespace muster
