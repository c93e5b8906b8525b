#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/history.h"
#include "coordinator/schedule/allocator.h"
#include "coordinator/schedule/submission.h"

namespace muster {

// Decides what runs where, for all runs and all workers. It has no clock, thread, socket or SQL:
// tell it what happened, call Advance, and carry out what TakeActions gives. `now` is in seconds.
class Scheduler {
 public:
  struct Options {
    Policy policy;
    double lease_seconds = 30;
    // No more workers will come, so a leg that none can serve need not wait.
    bool closed_fleet = false;
    // Epochs and slots count up from here, far above those of any earlier coordinator.
    uint64_t term = 1;
    std::function<Past(const v1::Run&, const v1::Leg&)> past = [](const v1::Run&, const v1::Leg&) {
      return Past();
    };
  };

  explicit Scheduler(Options options);
  Scheduler(const Scheduler&) = delete;

  // `spec` must be complete, here and in Submit.
  v1::Run Plan(const v1::RunSpec& spec) const;
  // `run` is the plan, with its id and time filled in. Returns it as it now stands.
  v1::Run Submit(RunId id, v1::Run run, const v1::RunSpec& spec, double now);
  void Cancel(RunId id, const std::string& reason = "the run was cancelled");

  // What an earlier coordinator left: first its runs, and then its workers, which have one lease
  // time-out to come back. `log` gives a page of events at a time, and then none.
  using Log = std::function<absl::StatusOr<std::vector<v1::RunEvent>>()>;
  absl::Status Resume(RunId id, const v1::Run& run, const v1::RunSpec& spec,
                      std::vector<v1::LegNote> notes, const Log& log, double submitted_at,
                      double now);
  void Resume(WorkerId id, const v1::WorkerRecord& record, double now);
  v1::WorkerRecord RecordOf(const Fleet::Worker& worker) const;
  void ForgetSecrets(RunId id) { runs_.at(id).lacks_secrets = true; }
  void RestoreSecrets(RunId id, const google::protobuf::Map<std::string, std::string>& values);

  WorkerId AddWorker(const std::string& name, const v1::Inventory& inventory, double now);
  // It holds for that name, also after the worker restarts. Returns whether there is such a worker.
  bool Drain(const std::string& name, bool draining);
  // Renews the worker's leases.
  void Heard(WorkerId worker, double now);
  // Its stream broke. It has a few seconds to come back.
  void Disconnected(WorkerId worker, double now);
  // Ignores a report about a slot that this worker does not hold.
  void Receive(WorkerId worker, v1::Report report, double now);

  // Call after any of the above, and often while there are runs: time alone can move tests.
  void Advance(double now);
  Actions TakeActions() { return std::exchange(actions_, {}); }
  // These may be taken ahead of the other actions.
  std::vector<std::pair<RunId, v1::RunEvent>>& events() { return actions_.events; }

  // Today's; its keeper replaces it when the day changes.
  Ledger& ledger() { return allocator_.ledger(); }
  const std::map<RunId, ActiveRun>& runs() const { return runs_; }
  const Fleet& fleet() const { return fleet_; }
  const Policy& policy() const { return options_.policy; }
  const Allocator& allocator() const { return allocator_; }

 private:
  void ExpireLeases(double now);
  ActiveLeg* FindLeg(RunId run, uint32_t index) const;
  void ReceiveWithoutSlot(Fleet::Worker& worker, const v1::Report& report);
  void TakeOutTheGuilty(ActiveLeg& active, double now);
  void StopAtMaxTests(const ActiveRun& run);
  void StopAtMaxFailures(const ActiveLeg& active);
  void AttendToLegWithoutSlots(ActiveLeg& active, double now);
  // Returns whether the run is over.
  bool AdvanceRun(ActiveRun& run, double now);

  const Options options_;
  Actions actions_;
  Fleet fleet_;
  std::map<RunId, ActiveRun> runs_;
  Allocator allocator_{options_.policy, fleet_, actions_, options_.term};
  std::set<std::string> draining_;
  WorkerId next_epoch_;
  std::optional<double> advanced_at_;
};

}  // namespace muster
