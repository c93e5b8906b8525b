#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "coordinator/history.h"
#include "coordinator/schedule/leg.h"

namespace muster {

// Keeps the slots of one leg busy: has one list the tests, leases shards to them, moves unstarted
// tests to those that are idle, and closes them when there is nothing left.
class Sharder {
 public:
  Sharder(Leg& leg, Actions& actions, double submitted_at)
      : leg_(leg), actions_(actions), submitted_at_(submitted_at) {}

  size_t slots() const { return slots_.size(); }
  // Whether one more slot would finish the leg sooner, its start-up counted.
  bool WantsSlot(double now) const;
  // A worker that has all the leg's slots, while tests that failed there wait for their retries.
  std::optional<WorkerId> WantsSlotBeyond() const;
  // Whether that worker's runner could not start.
  bool Bars(WorkerId worker) const { return barred_.contains(worker); }
  // Tests that have not started, whether queued or leased.
  size_t Unstarted() const;

  // For a slot that has been ordered open.
  void Add(SlotId slot, WorkerId worker, const std::string& worker_name, uint32_t number);
  // After a `closed` report the slot is gone. `past` is called when the list is complete.
  void Receive(v1::Report report, const std::function<Past()>& past, double now);
  // For a leg that an earlier coordinator began. Nothing is leased until each slot that is added
  // has said, in answer to that term, what it holds.
  void Recover(uint64_t term) { recovering_in_ = term; }
  // Why the last slot that the fleet itself failed could not work.
  const std::string& fleet_fault() const { return fleet_fault_; }
  // Its worker went away.
  void Lose(SlotId slot);
  // Closes it after its running test, or after the groups that must stay whole.
  void GiveWay(SlotId slot) { slots_.at(slot).giving_way = true; }
  // Whether it has run for long enough that its start-up was a small part of its time.
  bool HasHadItsTurn(SlotId slot, double now) const;
  // As of the last Advance.
  double first_turn_ends() const { return first_turn_ends_; }
  // Ends the running tests, too.
  void Abort();

  // `lag` is how late the workers' reports may come, beyond the usual.
  void Advance(double now, double lag);

 private:
  // Less work than this is not worth splitting a file for.
  static constexpr double kWorthMovingSeconds = 0.1;
  // Short shards keep the run close to the queue's order.
  static constexpr double kMaxShardSeconds = 1;
  static constexpr double kAll = std::numeric_limits<double>::infinity();

  struct Slot {
    SlotId id = 0;
    WorkerId worker = 0;
    std::string worker_name;
    uint32_t number = 0;
    bool accounted = true;
    bool fleet_fault = false;
    bool ready = false;
    bool gives_back = false;
    bool waiting = false;
    bool closing = false;
    bool recalling = false;
    bool giving_way = false;
    double turn_ends = 0;
    std::deque<TestNumber> unstarted;
    // The running test, and perhaps the one promised to follow it.
    std::vector<TestNumber> started;
    double busy_since = 0;  // When the running test began, or else when the slot got work.

    bool Idle() const { return unstarted.empty() && (started.empty() || waiting); }
    // Returns whether it held the test.
    bool Release(TestNumber test);
  };

  using Workload = std::pair<double, Slot*>;  // In seconds.
  using Workloads = std::vector<Workload>;

  void ReceiveReady(Slot& slot, const v1::Report::Ready& ready, double now);
  void ReceiveHolding(Slot& slot, const v1::Report::Holding& holding, double now);
  void ReceiveError(Slot& slot, const v1::LegError& error);
  // Returns whether the recovery is over.
  bool EndRecovery();
  void ReceiveListing(v1::Report::Listing& page, const std::function<Past()>& past);
  void ReceiveResult(Slot& slot, v1::Report::Result result, double now);
  void Remove(Slot& slot);

  void Lease(Slot& slot, const Shard& shard, double now);
  void LeaseNext(Slot& slot, double now, double lag);
  // The worker on which the next retry for that slot failed.
  std::optional<WorkerId> RetryFor(const Slot& slot, bool only_urgent) const;
  bool HasSlotBeyond(WorkerId worker) const;
  // Evens out the slots that have most work with the `hungry`, who are sorted by theirs.
  void Rebalance(const Workloads& hungry, double now, double lag);
  // The far part of its backlog, of about so many seconds.
  void Recall(Slot& holder, double seconds);
  // A long test that was lost would end the leg late if it waited for a backlog to run out.
  void ClearWayForLongTests(double now);
  void Close(Slot& slot, bool abort = false);

  // Expected seconds of the slot's unstarted tests, counted no further than `enough`.
  double Backlog(const Slot& slot, double enough) const;
  // Expected seconds until the running test ends; for one that is late, as long again as it is
  // late.
  double RunningSeconds(const Slot& slot, double now) const;
  bool CanGiveBack(const Slot& slot) const;
  size_t Recallable() const;

  Leg& leg_;
  Actions& actions_;
  const double submitted_at_;
  std::map<SlotId, Slot> slots_;
  SlotId lister_ = 0;
  v1::Report::Listing listing_;
  double startup_seconds_ = 0;
  double first_turn_ends_ = 0;
  std::set<WorkerId> barred_;
  std::string fleet_fault_;
  uint64_t recovering_in_ = 0;
};

}  // namespace muster
