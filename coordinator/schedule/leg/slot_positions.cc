#include "coordinator/schedule/leg/slot_positions.h"

namespace muster {

const Position& SlotPositions::Of(const SlotRecord& slot) const {
  const auto found = slots_.find(slot.id);
  return found == slots_.end() ? start_ : found->second.leased;
}

bool SlotPositions::IsRestarting(const SlotRecord& slot) const {
  const auto found = slots_.find(slot.id);
  return found != slots_.end() && found->second.restarting;
}

SlotPositions::Progress& SlotPositions::ProgressOf(const SlotRecord& slot) {
  return slots_.try_emplace(slot.id, Progress{start_, start_}).first->second;
}

void SlotPositions::Lease(const SlotRecord& slot, const std::vector<TestNumber>& tests) {
  Progress& progress = ProgressOf(slot);
  for (const TestNumber test : tests) progress.leased.Pass(test);
}

void SlotPositions::Start(const SlotRecord& slot, TestNumber test) {
  Progress& progress = ProgressOf(slot);
  progress.started.Pass(test);
  progress.restarting = false;
}

void SlotPositions::GiveBack(const SlotRecord& slot, const std::vector<TestNumber>& tests) {
  Progress& progress = ProgressOf(slot);
  for (const TestNumber test : tests) progress.leased.GoBack(test, progress.started);
  for (const TestNumber test : slot.holdings.unstarted) progress.leased.Pass(test);
}

void SlotPositions::Restart(const SlotRecord& slot) {
  ProgressOf(slot) = {start_, start_, /*restarting=*/true};
}

void SlotPositions::Recover(const LegSlots& slots, const std::vector<TestNumber>& tests) {
  for (const TestNumber test : tests) unseen_.Pass(test);
  const Position inherited(order_, &unseen_);
  for (const auto& [id, slot] : slots) ProgressOf(*slot) = {inherited, inherited};
}

}  // namespace muster
