#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "coordinator/schedule/agenda.h"
#include "coordinator/schedule/fleet/allocator.h"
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
  };
  // A run that an earlier coordinator left.
  struct StoredRun {
    RunId id;
    v1::Run summary;
    v1::RunSpec spec;
    double submitted_at;
    std::map<uint32_t, std::vector<v1::LegNote>> notes;  // By leg.
    std::map<uint32_t, LegHistory> histories;            // Of the legs that have a list.
  };

  explicit Scheduler(Options options);
  Scheduler(const Scheduler&) = delete;

  // `spec` must be complete, here and in Submit.
  v1::Run Plan(const v1::RunSpec& spec) const;
  // `run` is the plan, with its id and time filled in. Returns it as it now stands.
  v1::Run Submit(RunId id, v1::Run run, const v1::RunSpec& spec, double now);
  // For a run that was just submitted. `earlier` are its project's, the latest first.
  void LearnFrom(RunId id, const std::vector<v1::Run>& earlier);
  void Cancel(RunId id, const std::string& reason = "the run was cancelled");
  // Answers Actions::histories_wanted. The leg may have finished since.
  void ReceiveHistory(LegId leg, LegHistory history);
  // Answers Actions::records_wanted, likewise.
  void ReceiveRecords(LegId leg, const absl::StatusOr<std::vector<v1::RecordList>>& lists);

  // Takes up what an earlier coordinator left. For each run, call Resume, then Replay for each
  // event of its log, and then EndReplay; or Discard, if that fails. Then resume the workers, which
  // have one lease time-out to come back.
  void Resume(StoredRun stored);
  absl::Status Replay(RunId id, v1::RunEvent event);
  void EndReplay(RunId id, double now);
  void Discard(RunId id) { runs_.erase(id); }
  void Resume(WorkerId id, const v1::WorkerRecord& record, double now);
  v1::WorkerRecord RecordOf(const Fleet::Worker& worker) const;
  // Secrets are never stored, so a resumed run opens no slot that needs them until it has them
  // again.
  void ForgetSecrets(RunId id) { runs_.at(id).lacks_secrets = true; }
  void RestoreSecrets(RunId id, const google::protobuf::Map<std::string, std::string>& values);

  // The worker gets another name if a connected one has that.
  const Fleet::Worker& AddWorker(const std::string& name, const v1::Inventory& inventory,
                                 double now);
  // It holds for that name, also after the worker restarts. Returns whether there is such a worker.
  bool Drain(const std::string& name, bool draining);
  // Renews the worker's leases.
  void Heard(WorkerId worker, double now);
  // Its stream broke. It has a few seconds to come back.
  void Disconnected(WorkerId worker, double now);
  void Receive(WorkerId worker, v1::Report report, double now);

  // Call after any of the above, and often while it is busy: time alone can move tests.
  // In a large fleet it makes a full round only every Fleet::RoundSeconds. In between, it feeds
  // just the legs in which a slot has run dry or has given tests back.
  void Advance(double now);
  bool busy() const { return agenda_.busy() || owes_round_; }
  size_t open_legs() const { return legs_.size(); }
  Actions TakeActions() { return std::exchange(actions_, {}); }
  // These may be taken ahead of the other actions.
  std::vector<std::pair<RunId, v1::RunEvent>>& events() { return actions_.events; }

  Ledger& ledger() { return allocator_.ledger(); }
  const std::map<RunId, ActiveRun>& runs() const { return runs_; }
  const Fleet& fleet() const { return fleet_; }
  const Policy& policy() const { return options_.policy; }
  const Allocator& allocator() const { return allocator_; }

 private:
  ActiveRun& AddRun(RunId id, v1::Run summary, v1::RunSpec spec, double submitted_at);
  // Puts its unfinished legs on the agenda.
  void Activate(ActiveRun& run);
  // Null for one that has finished.
  ActiveLeg* FindLeg(LegId id) const;
  void Wake(const std::vector<ActiveLeg*>& legs);

  void ReceiveWithoutSlot(Fleet::Worker& worker, const v1::Report& report);
  // Has those of its slots give way that it should no longer serve.
  void WorkerChanged(const Fleet::Worker& worker);
  void ExpireLeases(double now);
  void TakeOutBadWorkers(ActiveLeg& active, double now);

  void MakeRound(double now);
  void AdvanceLeg(ActiveLeg& active, double now);
  void AdvanceController(ActiveLeg& active, double now);
  // Puts a leg that has no slot to sleep, or stops it.
  void WaitOrStop(ActiveLeg& active, double now);
  void FinishLeg(ActiveLeg& active, double now);

  const Options options_;
  Actions actions_;
  Fleet fleet_;
  SlotTable slots_{fleet_, actions_};
  std::map<RunId, ActiveRun> runs_;
  ActiveLegs legs_;
  std::vector<RunId> ended_;  // Their legs have all finished.
  Agenda agenda_;
  Allocator allocator_{options_.policy,      legs_, fleet_, slots_, actions_, options_.term,
                       options_.closed_fleet};
  std::set<std::string> draining_;
  WorkerId next_epoch_;
  std::set<LegId> pressing_;  // They cannot wait for the next round.
  bool owes_round_ = false;
  std::optional<double> round_at_;  // Of the last.
};

}  // namespace muster
