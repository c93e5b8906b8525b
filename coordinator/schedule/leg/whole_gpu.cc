#include "coordinator/schedule/leg/whole_gpu.h"

#include <algorithm>

namespace muster {

bool MayJoin(const SlotRecord& slot, const TestTable& tests) {
  // Only a slot that was alone can have been given such a test, and it still is.
  const auto whole = [&](TestNumber test) { return tests.NeedsWholeGpu(test); };
  if (slot.neighbours.empty() && std::ranges::any_of(slot.holdings.All(), whole)) return false;
  const auto stays = [](const SlotRecord* one) { return !one->ending(); };
  const auto staying = std::ranges::count_if(slot.neighbours, stays) + (stays(&slot) ? 1 : 0);
  return staying != 1 || tests.awaiting_gpu().empty();
}

bool IsLastOnGpu(const SlotRecord& slot) {
  return std::ranges::none_of(slot.neighbours, [&](const SlotRecord* other) {
    return !other->ending() && other->phase >= slot.phase;
  });
}

bool WantsEmptyGpu(const TestTable& tests, const LegSlots& slots, double startup_seconds) {
  if (tests.awaiting_gpu().empty()) return false;
  size_t last = 0, spare = 0;
  for (const auto& [id, slot] : slots) {
    if (slot->ending() || !IsLastOnGpu(*slot)) continue;
    ++last;
    if (slot->holdings.Idle()) ++spare;
  }
  // A group that shares a process is work for one slot.
  const Estimates& estimates = tests.estimates();
  absl::flat_hash_set<uint32_t> groups;
  size_t shards = 0;
  double seconds = 0;
  for (const TestNumber test : tests.awaiting_gpu()) {
    if (!estimates.StaysWhole(test) || groups.insert(estimates.GroupOf(test)).second) ++shards;
    seconds += estimates.Seconds(test);
    if (shards > spare && seconds > startup_seconds * static_cast<double>(last)) return true;
  }
  return false;
}

bool IsOverLimit(const SlotRecord& slot, size_t limit) {
  const auto older = [&](const SlotRecord* other) {
    return !other->ending() && other->id < slot.id;
  };
  return slot.neighbours.size() >= limit &&
         static_cast<size_t>(std::ranges::count_if(slot.neighbours, older)) >= limit;
}

}  // namespace muster
