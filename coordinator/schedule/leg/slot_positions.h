#pragma once

#include <map>
#include <vector>

#include "coordinator/schedule/fleet/slot_table.h"
#include "coordinator/schedule/leg/test_order.h"

namespace muster {

// Follows the process of each of a leg's slots through the order that it must keep. A process that
// has replaced one that crashed is taken to be as far as that one was.
class SlotPositions {
 public:
  explicit SlotPositions(const TestOrder& order) : order_(order), start_(order), unseen_(order) {}
  SlotPositions(const SlotPositions&) = delete;

  // Where its process will be when it has run all that the slot holds.
  const Position& Of(const SlotRecord& slot) const;
  // Whether it has been told to replace its process, and has started no test since.
  bool IsRestarting(const SlotRecord& slot) const;

  void Lease(const SlotRecord& slot, const std::vector<TestNumber>& tests);
  void Start(const SlotRecord& slot, TestNumber test);
  // The slot no longer holds them.
  void GiveBack(const SlotRecord& slot, const std::vector<TestNumber>& tests);
  void Restart(const SlotRecord& slot);
  void Remove(const SlotRecord& slot) { slots_.erase(slot.id); }
  // For a new leader, which must take each of these slots to have run any of those tests.
  void Recover(const LegSlots& slots, const std::vector<TestNumber>& tests);

 private:
  struct Progress {
    Position started;
    Position leased;
    bool restarting = false;
  };
  Progress& ProgressOf(const SlotRecord& slot);

  const TestOrder& order_;
  const Position start_;
  Position unseen_;
  std::map<SlotId, Progress> slots_;
};

}  // namespace muster
