#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <tuple>

#include "client/run_record.h"
#include "coordinator/schedule/scheduler.h"
#include "tests/sim/scenario.h"
#include "worker/runners/mailbox.h"

namespace muster {

// Throws, with that message, unless the condition holds.
void Require(bool condition, const char* broken);

uint64_t GpuMemoryOf(const Scenario::Test& test);

// Knows what really happened, and holds the coordinator's word against it.
class Promises {
 public:
  struct Execution {
    std::string run;
    uint32_t leg;
    std::string test;
    WorkerId epoch;
    v1::Hardware hardware;
    v1::Outcome outcome;
    uint64_t process;
    bool replayed;     // It only ran for what it leaves behind.
    bool crowded_out;  // It failed because another slot was on its GPU.
    bool acknowledged = false;
    bool logged = false;
  };

  explicit Promises(const Scenario& scenario) : scenario_(scenario) {}

  // What a runner's tests have done to it.
  struct Process {
    uint64_t number;
    uint32_t tests_run = 0;
    bool polluted = false;
    bool poisoned = false;
    bool spoilt = false;                      // It will exit with an error.
    std::map<std::string, uint32_t> reached;  // The last test that it ran in each sequence.
  };

  const Scenario::Test& TestOf(const LeasedTest& test) const;
  Process NewProcess() { return {++processes_}; }
  // Runs a test. The attempt carries the number of that execution.
  v1::Attempt Execute(const v1::Lease& lease, const LeasedTest& test, Process& process,
                      WorkerId epoch, bool on_bad_worker, bool had_neighbours);
  static uint64_t NumberOf(const v1::Attempt& attempt) {
    return static_cast<uint64_t>(attempt.metrics().at("execution"));
  }
  void BeginExit(const Process& process);
  void CountDeathInSetup(const v1::Lease& lease);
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
  void CheckEvidence(const RunRecord& record, const RunRecord::Leg& leg) const;

  const Scenario& scenario_;
  std::vector<Execution> executions_;
  std::map<std::tuple<std::string, uint32_t, std::string>, int> attempts_;
  uint64_t processes_ = 0;
  std::set<uint64_t> bad_exits_;  // Processes that began to exit with an error.
  std::map<std::pair<std::string, uint32_t>, int> deaths_in_setup_;
  std::set<std::tuple<std::string, uint32_t, WorkerId>> artifacts_;  // That a client saw.
  std::set<std::pair<std::string, uint32_t>> sessions_;              // Likewise.
  std::map<std::string, uint64_t> positions_;
  std::set<std::tuple<std::string, uint32_t, std::string>> crowded_out_;  // Tests, by the log.
  std::set<WorkerId> lost_;
  double busy_at_ = 0;
};

}  // namespace muster
