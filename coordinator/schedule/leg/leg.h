#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/model/judgement.h"
#include "coordinator/schedule/fleet/slot_table.h"
#include "coordinator/schedule/leg/loss_policy.h"
#include "coordinator/schedule/leg/pending_evidence.h"
#include "coordinator/schedule/leg/test_tracker.h"

namespace muster {

// The life of one leg: it is bound to a model, listed, run and finished. It gathers the evidence by
// which it is judged. Its tests are the TestTracker's, and its slots the Dispatcher's.
class Leg {
 public:
  // `submitted_at` is the run's, on the clock that gives `now`.
  Leg(RunId run, const v1::RunSpec& spec, v1::Leg summary, double submitted_at, Actions& actions);
  Leg(const Leg&) = delete;

  LegId id() const { return log_.id(); }
  const v1::RunSpec& spec() const { return spec_; }
  const v1::Suite& suite() const { return suite_; }
  const v1::Leg& summary() const { return log_.summary(); }
  LegLog& log() { return log_; }
  TestTracker& tracker() { return tracker_; }
  const TestTracker& tracker() const { return tracker_; }
  const TestTable& tests() const { return tracker_.table(); }
  const GpuSharing& sharing() const { return tracker_.sharing(); }
  const LegLosses& losses() const { return losses_; }
  // After so many failures of its suite it stops; 0 if there is no such limit.
  uint32_t max_failures() const { return max_failures_; }

  bool begun() const { return summary().has_began(); }  // It has had a slot.
  bool has_list() const { return listed() || listing_.has_value(); }
  bool listed() const { return tracker_.judge() != nullptr; }  // It has its history too.
  bool stopped() const { return stop_.has_value(); }
  // Its running tests were not waited for: it was cancelled, or ran out of time.
  bool aborted() const;
  bool drained() const;  // No test will be started any more.
  bool finished() const;
  // By what is known so far, its suite is at fault.
  bool has_failed() const;
  // Whether a rule applies to any of its tests.
  bool HasRuledTests() const;
  // Whether all that is left is to see how the runners of lost workers would have exited.
  bool OnlyOwesExits() const;

  // Call for each slot that opens. The leg may be unbound again until it has its list.
  void Bind(WorkerId worker, const v1::Hardware& hardware, const Labels& labels, double now);
  void Unbind();
  // Shows it as queued, for that reason.
  void Wait(const std::string& reason);
  // Takes the values of its secrets from the spec again.
  void ReadSecrets();

  // Takes the whole list, and then the history, with which it queues its tests for so many slots.
  void ReceiveList(v1::Report::Listing listing) { listing_ = std::move(listing); }
  // A leg that never got a list needs its history only for its errors.
  void ReceiveHistory(LegHistory history, size_t slots);
  // For such a leg. Ask for the history when this is true, which it is once.
  bool AskForHistory();
  bool awaits_history() const {
    return (listing_ || asked_for_history_) && !log_.errors().judging();
  }
  // As TestTracker::Record.
  bool Record(v1::Report::Result result, const SlotRecord& slot, double now);
  // A slot has closed. `last_of_worker` if the leg has no other slot on its worker.
  void CloseSlot(const SlotRecord& slot, const v1::Report::Closed& closed, bool last_of_worker);
  // A worker went away, with these slots of the leg.
  void LoseWorker(const std::vector<const SlotRecord*>& slots);

  // Starts no more tests. `status`, if given, is the leg's whatever its results.
  void Stop(const std::string& reason, v1::Status status = v1::STATUS_UNSPECIFIED);
  // Stops it with a fleet error.
  void GiveUp(const std::string& reason);
  // Stops it once it has reached its suite's limit of time, and returns true that once.
  bool StopIfOverdue(double now);
  // These are for a drained leg that has no slot. The first gives every test an outcome, and the
  // second judges the leg.
  void EndTests();
  void Finish(bool has_session, double now);
  void Publish(const LegSlots& slots, double now);
  LegTallies TallyRules() const;

  // Reads back a leg that an earlier coordinator began: its notes, its events, and at last what its
  // slots hold. `history` is only used with a note of its list.
  void Restore(std::vector<v1::LegNote> notes, LegHistory history);
  absl::Status Replay(v1::RunEvent event);
  void EndReplay(const v1::Leg& stored, double now);
  void EndRecovery(const LegSlots& slots);

 private:
  // For a slot whose last process was not seen to end. Returns whether that had run its last test.
  bool MissExit(const SlotRecord& slot);
  // Adds main's tests that the list lacks because of an excused error.
  void AddHidden(const v1::Baseline& baseline, v1::Report::Listing& listing) const;
  void CompareWithMain();
  void OfferBaseline();

  const v1::RunSpec& spec_;
  const double submitted_at_;
  v1::Suite suite_;
  LegLog log_;
  TestTracker tracker_;
  PendingEvidence pending_;
  LegEvidence evidence_;
  LegLosses losses_;

  v1::Hardware hardware_;
  Labels labels_;
  std::optional<v1::Report::Listing> listing_;  // Until its history comes.
  uint32_t max_failures_ = 0;
  std::vector<std::string> absent_;  // Main's tests that the list lacks.
  std::set<uint32_t> rules_of_other_jobs_;
  std::optional<v1::LegNote::Stopped> stop_;
  bool asked_for_history_ = false;
  double overdue_sought_at_ = 0;
  double running_until_ = 0;  // As estimated then, for the tests that were running.
};

}  // namespace muster
