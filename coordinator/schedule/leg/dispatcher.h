#pragma once

#include <map>
#include <set>
#include <string>

#include "coordinator/schedule/leg/leg.h"
#include "coordinator/schedule/leg/shard_planner.h"

namespace muster {

// In the number of a test that is replayed. No leg has so many tests.
inline constexpr TestNumber kReplayed = 1U << 31;

// A leg that is over in this time, its start-up included, gains nothing from a second slot.
inline constexpr double kQuickLegSeconds = 1;

// Talks to the slots of one leg. It hands their reports to the Leg, and gives the orders that keep
// them busy: to list, to run a shard, to give tests back, and to close.
class Dispatcher {
 public:
  Dispatcher(Leg& leg, SlotTable& table, Actions& actions)
      : leg_(leg), table_(table), actions_(actions) {}

  const LegSlots& slots() const { return slots_; }
  // How many of them each worker has.
  const std::map<WorkerId, size_t>& workers() const { return workers_; }
  // Tests that have not started, whether queued or leased.
  size_t Unstarted() const;
  // When the first slot will have had its turn, as of the last Advance.
  double first_turn_ends() const { return first_turn_ends_; }
  // Whether that worker's runner could not start.
  bool Bars(WorkerId worker) const { return barred_.contains(worker); }
  // Why the last slot that the fleet itself failed could not work.
  const std::string& fleet_fault() const { return fleet_fault_; }

  // For a leg that was over at once last time. If it still is, its list and history will show that
  // one slot is enough, so until then it gets no other on the chance.
  void ExpectToBeQuick() { expected_quick_ = true; }
  // Whether one more slot, on any worker, would finish the leg sooner.
  bool WantsSlot(double now) const;
  // Whether that holds for one that has a GPU to itself.
  bool WantsEmptyGpu() const;
  // A worker that has all the leg's slots, while tests that failed there wait for their retries.
  std::optional<WorkerId> WantsSlotBeyond() const;
  // A worker that has none, while tests wait to probe it.
  std::optional<WorkerId> WantsSlotOn() const;

  // For a leg that an earlier coordinator began. Nothing is leased until each slot that is added
  // has said, in answer to that term, what it holds.
  void BeginRecovery(uint64_t term);
  bool recovering() const { return recovering_in_ != 0; }
  // Takes on a slot of the table that has been ordered open.
  void Add(SlotRecord& slot);
  // A `closed` report removes the slot from the table.
  void Receive(SlotRecord& slot, v1::Report report, double now);
  // Removes all its slots on a worker that went away.
  void LoseWorker(WorkerId worker);
  // Closes its slots without waiting for their running tests.
  void Abort();
  // Gives the orders that are due. `lag` is as in ShardPlanner::Timing.
  void Advance(double now, double lag);

 private:
  void ReceiveReady(SlotRecord& slot, double now);
  void ReceiveHolding(SlotRecord& slot, const v1::Report::Holding& holding, double now);
  void ReceiveResult(SlotRecord& slot, v1::Report::Result result, double now);
  void ReceiveListing(v1::Report::Listing& page);
  void ReceiveError(SlotRecord& slot, const v1::LegError& error);
  void ReceiveClosed(SlotRecord& slot, const v1::Report::Closed& closed);
  bool IsOpen(TestNumber test) const;
  // For a slot that is ending, so that each whole group that it has begun goes back as a whole.
  void ReopenGroups(SlotRecord& slot);
  void Remove(SlotRecord& slot);

  void EndRecovery();
  void AskForList();
  void Feed(const ShardPlanner& planner, double now);
  // These return whether there was such a test for that idle slot.
  bool LeaseForWholeGpu(SlotRecord& slot, double now);
  bool LeaseRetry(SlotRecord& slot, double now);
  // For a test that gets a process of its own, but for any predecessors.
  void LeaseFresh(SlotRecord& slot, TestNumber test, double now);
  // Whether an idle slot must stay, for tests that it can take once its neighbours have gone.
  bool AwaitsWholeGpu(const SlotRecord& slot) const;
  // Has an idle slot run those tests in a new process, only for what they leave behind. It does not
  // hold them, and their results are dropped.
  void Replay(SlotRecord& slot, const std::vector<TestNumber>& tests);
  // The worker on which the next retry for that slot failed, if it has its GPU `alone` or does not.
  std::optional<WorkerId> RetryFor(const SlotRecord& slot, bool only_urgent, bool alone) const;
  bool HasProbeFor(const SlotRecord& slot, bool alone) const;
  // How many of the retries that failed on that worker are a reason for one more slot there.
  size_t RetriesForNewSlot(WorkerId worker) const;
  // Returns whether the queue had a shard that the slot can take as it is.
  bool LeaseNext(SlotRecord& slot, const ShardPlanner& planner, double now);
  // The idle slot's next test goes to a new process.
  void Restart(SlotRecord& slot);
  void Lease(SlotRecord& slot, const Shard& shard, double now);
  void Recall(const std::vector<ShardPlanner::Recall>& recalls);
  void Close(SlotRecord& slot, bool abort = false);

  Leg& leg_;
  SlotTable& table_;
  Actions& actions_;
  LegSlots slots_;
  SlotPositions positions_{leg_.tests().order()};
  std::map<WorkerId, size_t> workers_;
  // Whether a slot that it no longer has, or an earlier coordinator's, may have run a test.
  bool had_others_ = false;
  bool expected_quick_ = false;
  std::optional<double> first_slot_at_;
  SlotId lister_ = 0;
  v1::Report::Listing listing_;  // Its pages so far.
  double startup_seconds_ = 0;
  double first_turn_ends_ = 0;
  std::set<WorkerId> barred_;
  std::string fleet_fault_;
  uint64_t recovering_in_ = 0;
  std::set<SlotId> unaccounted_;  // They have yet to say what they hold.
};

}  // namespace muster
