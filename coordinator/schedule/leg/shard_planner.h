#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "coordinator/schedule/fleet/slot_table.h"
#include "coordinator/schedule/leg/slot_positions.h"
#include "coordinator/schedule/leg/test_table.h"

namespace muster {

// Works out, from the loads of one leg's slots, how large shards should be and which tests to take
// back. It is a view of one moment, and changes nothing.
class ShardPlanner {
 public:
  struct Timing {
    double now = 0;
    double lag = 0;              // How late the workers' reports may come, beyond the usual.
    double startup_seconds = 0;  // Of the leg's runner.
  };
  struct Load {
    double seconds;  // Of expected work.
    SlotRecord* slot;
  };
  struct Recall {
    SlotRecord* holder;
    std::vector<TestNumber> tests;
  };

  // What a slot can have from the queue.
  enum class Next {
    kNothing,  // Its process has passed all that there is, and another slot will take that in time.
    kShard,
    kShardOnceIdle,
    kShardInNewProcess,  // Also only once it is idle.
  };

  ShardPlanner(const TestTable& tests, const LegSlots& slots, const SlotPositions& positions,
               Timing timing)
      : tests_(tests),
        estimates_(tests.estimates()),
        slots_(slots),
        positions_(positions),
        timing_(timing) {}

  // The queue must not be empty.
  Next NextFor(const SlotRecord& slot) const;
  ShardSize NextShard(const SlotRecord& slot) const;
  // The work that a slot has left, if that is so little that it needs its next shard now.
  std::optional<double> RunsLow(const SlotRecord& slot) const;

  // With the queue empty: evens out the slots that have most work with the `hungry`, least first.
  std::vector<Recall> Rebalance(std::vector<Load> hungry) const;
  // When a worker dies during a long test, the slot that will be free first gives back its queued
  // tests, so that the long one restarts soon.
  std::vector<Recall> ClearWayForLongTests() const;
  // How many leased tests could be taken back.
  size_t Recallable() const;

  // Whether one more slot would finish the leg sooner, its start-up counted. `retries` are those
  // that a slot on any worker could take.
  bool WantsSlot(size_t retries) const;

 private:
  // A slot's part of the remaining work.
  double Share() const;
  // More work than this is better shared out in the order of the list, so that no slot gets ahead.
  double BigSeconds() const;
  // The far part of its backlog, of about so many seconds, as far as a `taker` has not passed it.
  Recall FarPart(SlotRecord& holder, double seconds, const Position* taker = nullptr) const;
  // Takes from one of the `holders` for the hungry slot, and removes that one, if that is any gain.
  std::optional<Recall> Relieve(std::deque<Load>& holders, const Load& hungry, double worth) const;
  // Expected seconds of the slot's unstarted tests, counted no further than `enough`.
  double Backlog(const SlotRecord& slot, double enough) const;
  // Expected seconds until the running test ends. One that is late gets as long again.
  double RunningSeconds(const SlotRecord& slot) const;
  bool CanMove(TestNumber test) const;
  // The last test that it could give back.
  std::optional<TestNumber> LastToGiveBack(const SlotRecord& slot) const;
  bool CanGiveBack(const SlotRecord& slot) const { return LastToGiveBack(slot).has_value(); }

  const TestTable& tests_;
  const Estimates& estimates_;
  const LegSlots& slots_;
  const SlotPositions& positions_;
  const Timing timing_;
};

}  // namespace muster
