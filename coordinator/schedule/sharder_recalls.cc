// The part of a Sharder that takes unstarted tests back.
#include <algorithm>

#include "common/limits.h"
#include "coordinator/schedule/sharder.h"

namespace muster {

bool Sharder::CanGiveBack(const Slot& slot) const {
  return slot.gives_back && !slot.unstarted.empty() && !leg_.IsRetry(slot.unstarted.back()) &&
         !leg_.estimates().StaysWhole(slot.unstarted.back());
}

size_t Sharder::Recallable() const {
  size_t tests = 0;
  for (const auto& [id, slot] : slots_) tests += CanGiveBack(slot) ? slot.unstarted.size() : 0;
  return tests;
}

void Sharder::Rebalance(const Workloads& hungry, double now, double lag) {
  // What a holder was last heard to have, it may since have done.
  const double worth = kWorthMovingSeconds + 2 * lag;
  size_t served = 0;
  Workloads holders;
  for (auto& [id, slot] : slots_) {
    served += slot.recalling ? 1 : 0;
    if (!CanGiveBack(slot) || slot.recalling || slot.closing) continue;
    // A guess is no reason to split a file that has had no time to show its speed.
    const bool just_leased = now - slot.busy_since < kWorthMovingSeconds;
    if (just_leased && !leg_.estimates().IsInformed()) continue;
    // Its only test is about to start; moving that would only move the idleness.
    if (just_leased && slot.started.empty() && slot.unstarted.size() == 1) continue;
    const double seconds = RunningSeconds(slot, now) + Backlog(slot, kAll);
    if (seconds > worth) holders.emplace_back(seconds, &slot);
  }
  std::ranges::stable_sort(holders, std::greater(), &Workload::first);
  for (size_t i = 0; i < holders.size() && served + i < hungry.size(); ++i) {
    const double surplus = holders[i].first - hungry[served + i].first;
    if (surplus > worth) Recall(*holders[i].second, surplus / 2);
  }
}

void Sharder::Recall(Slot& holder, double seconds) {
  // Rather whole groups than those and part of another.
  const Estimates& estimates = leg_.estimates();
  const std::deque<TestNumber>& held = holder.unstarted;
  size_t from = held.size() - 1;
  for (double taken = estimates.Seconds(held[from]); from > 0; --from) {
    taken += estimates.Seconds(held[from - 1]);
    if (taken > seconds || estimates.StaysWhole(held[from - 1])) break;
  }
  size_t boundary = from;
  while (boundary > 0 && boundary < held.size() &&
         estimates.GroupOf(held[boundary]) == estimates.GroupOf(held[boundary - 1])) {
    ++boundary;
  }
  if (boundary < held.size()) from = boundary;
  from = std::max(from, held.size() - std::min(held.size(), kPageBytes / 4));

  actions_.NewOrder(holder.worker, holder.id)
      .mutable_recall()
      ->mutable_tests()
      ->Add(held.begin() + static_cast<ptrdiff_t>(from), held.end());
  holder.recalling = true;
}

void Sharder::ClearWayForLongTests(double now) {
  const double share = leg_.estimates().RemainingSeconds() / static_cast<double>(slots_.size());
  const size_t count = leg_.queue().AloneOver(std::max(share / 4, kMaxShardSeconds), slots_.size());
  if (count == 0) return;
  Workloads free_in;
  for (auto& [id, slot] : slots_) {
    if (slot.ready && !slot.closing && (slot.unstarted.empty() || CanGiveBack(slot))) {
      free_in.emplace_back(RunningSeconds(slot, now), &slot);
    }
  }
  std::ranges::stable_sort(free_in, {}, &Workload::first);
  free_in.resize(std::min(free_in.size(), count));
  for (const auto& [seconds, slot] : free_in) {
    if (!slot->recalling && Backlog(*slot, kAll) > kWorthMovingSeconds) Recall(*slot, kAll);
  }
}

}  // namespace muster
