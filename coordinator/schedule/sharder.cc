#include "coordinator/schedule/sharder.h"

#include <algorithm>
#include <cmath>

#include "common/limits.h"

namespace muster {
namespace {

// Until the list is known, no more runners than this are started on the chance that it is long.
constexpr size_t kMaxSlotsBeforeListing = 64;
// A slot gets its next shard when it has less work left than this. Any sooner, and a long test
// would wait behind another.
constexpr double kPrefetchSeconds = 0.05;
// For a runner that cannot give tests back, and pays for a process with each shard.
constexpr double kMaxFixedShardSeconds = 30;
constexpr double kStartupsInFixedShard = 5;

}  // namespace

double Sharder::Backlog(const Slot& slot, double enough) const {
  double seconds = 0;
  for (auto test = slot.unstarted.begin(); test != slot.unstarted.end() && seconds < enough;
       ++test) {
    seconds += leg_.estimates().Seconds(*test);
  }
  return seconds;
}

double Sharder::RunningSeconds(const Slot& slot, double now) const {
  // A slot with tests but none running is starting a process, which can be as late as a test.
  const double expected = slot.started.empty() ? 0 : leg_.estimates().Seconds(slot.started[0]);
  return std::abs(expected - (now - slot.busy_since));
}

bool Sharder::HasHadItsTurn(SlotId id, double now) const {
  const Slot& slot = slots_.at(id);
  return slot.ready && now >= slot.turn_ends;
}

size_t Sharder::Unstarted() const {
  size_t tests = leg_.queue().size();
  for (const auto& [worker, retries] : leg_.retries()) tests += retries.size();
  for (const auto& [id, slot] : slots_) tests += slot.unstarted.size();
  return tests;
}

bool Sharder::HasSlotBeyond(WorkerId worker) const {
  return std::ranges::any_of(slots_, [&](const auto& entry) {
    return entry.second.worker != worker && !entry.second.closing;
  });
}

std::optional<WorkerId> Sharder::WantsSlotBeyond() const {
  for (const auto& [worker, tests] : leg_.retries()) {
    if (!leg_.drained() && recovering_in_ == 0 && !HasSlotBeyond(worker)) return worker;
  }
  return std::nullopt;
}

bool Sharder::WantsSlot(double now) const {
  if (leg_.drained() || recovering_in_ != 0) return false;
  if (!leg_.listed()) return slots_.size() < (leg_.spec().trial() ? 1 : kMaxSlotsBeforeListing);
  const auto worth_another = [&](size_t slots) {
    return slots == 0 ||
           leg_.estimates().RemainingSeconds() / static_cast<double>(slots) > startup_seconds_;
  };
  if (leg_.queue().size() > slots_.size() && worth_another(slots_.size())) return true;
  size_t open = 0, spare = 0;
  bool held_up = false;  // A test waits behind one that will outlast a runner's start-up.
  for (const auto& [id, slot] : slots_) {
    if (slot.closing) continue;
    ++open;
    if (slot.Idle()) {
      ++spare;
    } else if (!leg_.queue().empty() || CanGiveBack(slot)) {
      held_up |= RunningSeconds(slot, now) > startup_seconds_ + kWorthMovingSeconds;
    }
  }
  // A slot may open on any worker, so only the retries that any could take count.
  const std::optional<WorkerId> only_worker = WantsSlotBeyond();
  const size_t retries = only_worker ? leg_.retries().at(*only_worker).size() : 0;
  if (leg_.queue().size() + Recallable() + retries <= spare) return false;
  return (held_up && spare == 0) || worth_another(open);
}

void Sharder::Add(SlotId slot, WorkerId worker, const std::string& worker_name, uint32_t number) {
  slots_[slot] = {.id = slot,
                  .worker = worker,
                  .worker_name = worker_name,
                  .number = number,
                  .accounted = recovering_in_ == 0};
  if (recovering_in_ != 0) actions_.NewOrder(worker, slot).set_account(recovering_in_);
  for (const std::string& path : leg_.left_out()) {
    actions_.NewOrder(worker, slot).set_leave_out(path);
  }
}

void Sharder::Lose(SlotId id) {
  Slot& slot = slots_.at(id);
  const bool running = !slot.started.empty();
  std::vector<TestNumber> held = std::exchange(slot.started, {});
  std::ranges::copy(std::exchange(slot.unstarted, {}), std::back_inserter(held));
  leg_.Lose(held, running, slot.worker_name);
  Remove(slot);
}

bool Sharder::EndRecovery() {
  if (!std::ranges::all_of(slots_, [](const auto& entry) { return entry.second.accounted; })) {
    return false;
  }
  absl::flat_hash_set<TestNumber> held;
  for (const auto& [id, slot] : slots_) {
    held.insert(slot.started.begin(), slot.started.end());
    held.insert(slot.unstarted.begin(), slot.unstarted.end());
  }
  leg_.Refill(held, slots_.size());
  recovering_in_ = 0;
  return true;
}

void Sharder::Remove(Slot& slot) {
  slot.started.insert(slot.started.end(), slot.unstarted.begin(), slot.unstarted.end());
  leg_.Requeue(slot.started);
  if (slot.id == lister_) {
    lister_ = 0;
    listing_ = {};
  }
  slots_.erase(SlotId{slot.id});
}

void Sharder::Abort() {
  for (auto& [id, slot] : slots_) Close(slot, /*abort=*/true);
}

void Sharder::Close(Slot& slot, bool abort) {
  if (slot.closing && !abort) return;
  slot.closing = true;
  actions_.NewOrder(slot.worker, slot.id).mutable_close()->set_abort(abort);
}

void Sharder::Lease(Slot& slot, const Shard& shard, double now) {
  if (slot.unstarted.empty() && slot.started.empty()) slot.busy_since = now;
  v1::Shard* page = nullptr;
  size_t page_bytes = 0;
  for (TestNumber number : shard.tests) {
    if (page == nullptr || page_bytes > kPageBytes) {
      page = actions_.NewOrder(slot.worker, slot.id).mutable_shard();
      page->set_fresh(shard.fresh);
      page->set_failures_left(leg_.FailuresLeft());
      page_bytes = 0;
    }
    v1::Shard::Test& test = *page->add_tests();
    test.set_number(number);
    test.set_id(leg_.id(number));
    page_bytes += test.id().size() + 12;
    slot.unstarted.push_back(number);
  }
}

void Sharder::LeaseNext(Slot& slot, double now, double lag) {
  const auto slots = static_cast<double>(slots_.size());
  if (slot.gives_back) {
    const double share = leg_.estimates().RemainingSeconds() / slots;
    const double seconds = std::clamp(share / 4, kPrefetchSeconds, kMaxShardSeconds);
    // Where reports come late, taking tests back is slow, so long files are cut beforehand.
    const double most = lag > kPrefetchSeconds ? std::max(share / 2, 2 * lag) : kAll;
    return Lease(slot, leg_.queue().Take(seconds, most), now);
  }
  const double share = leg_.queue().Seconds() / slots;
  const double worth_a_process = std::min(kStartupsInFixedShard * startup_seconds_, share * 1.001);
  const double seconds = std::max(std::min(share / 2, kMaxFixedShardSeconds), worth_a_process);
  // A lone slot gains nothing by cutting a group, unless it is so long that others may yet come.
  Shard shard =
      leg_.queue().Take(seconds, slots > 1 ? seconds : std::max(seconds, kMaxFixedShardSeconds));
  std::ranges::sort(shard.tests);  // Such a runner keeps to its own order.
  Lease(slot, shard, now);
}

std::optional<WorkerId> Sharder::RetryFor(const Slot& slot, bool only_urgent) const {
  // An idle slot that is closing will soon make room for one that can take the retry.
  const auto elsewhere = [&](const auto& entry) {
    return entry.second.worker != slot.worker && (!entry.second.closing || entry.second.Idle());
  };
  for (const auto& [worker, tests] : leg_.retries()) {
    if (only_urgent ? worker != slot.worker && leg_.inquiry().Doubts(worker)
                    : worker != slot.worker || std::ranges::none_of(slots_, elsewhere)) {
      return worker;
    }
  }
  return std::nullopt;
}

void Sharder::Advance(double now, double lag) {
  if (recovering_in_ != 0 && !leg_.stopped() && !EndRecovery()) return;
  if (leg_.drained()) {
    for (auto& [id, slot] : slots_) Close(slot);
    return;
  }
  first_turn_ends_ = kAll;
  for (auto& [id, slot] : slots_) {
    if (slot.ready && !slot.giving_way) {
      first_turn_ends_ = std::min(first_turn_ends_, slot.turn_ends);
    }
    const auto whole = [&](TestNumber test) { return leg_.estimates().StaysWhole(test); };
    if (slot.giving_way && std::ranges::none_of(slot.unstarted, whole)) Close(slot);
  }
  if (!leg_.listed()) {
    const auto open =
        std::ranges::find_if(slots_, [](const auto& entry) { return !entry.second.closing; });
    if (lister_ != 0 || open == slots_.end()) return;
    lister_ = open->first;
    actions_.NewOrder(open->second.worker, lister_).mutable_list();
    return;
  }

  TestQueue& queue = leg_.queue();
  const double ahead = kPrefetchSeconds + 3 * lag;
  Workloads hungry;
  for (auto& [id, slot] : slots_) {
    if (!slot.ready || slot.closing) continue;
    if (slot.Idle()) {
      if (const std::optional<WorkerId> worker = RetryFor(slot, /*only_urgent=*/!queue.empty())) {
        Lease(slot, {.tests = {leg_.TakeRetry(*worker)}, .fresh = true}, now);
      } else if (!queue.empty()) {
        LeaseNext(slot, now, lag);
      } else {
        hungry.emplace_back(0, &slot);
        continue;
      }
    }
    if (!slot.gives_back || slot.giving_way || slot.recalling ||
        RetryFor(slot, /*only_urgent=*/true)) {
      continue;
    }
    const double seconds = RunningSeconds(slot, now) + Backlog(slot, ahead);
    if (seconds < ahead) hungry.emplace_back(seconds, &slot);
  }
  std::ranges::stable_sort(hungry, {}, &Workload::first);
  auto unserved = hungry.begin();
  for (; unserved != hungry.end() && !queue.empty() && !queue.NextIsAlone(); ++unserved) {
    LeaseNext(*unserved->second, now, lag);
  }
  if (!queue.empty()) return ClearWayForLongTests(now);
  hungry.erase(hungry.begin(), unserved);
  // Only where answers come late is a slot's next shard taken from another before it is needed.
  std::erase_if(
      hungry, [&](const Workload& load) { return !load.second->Idle() && load.first >= 3 * lag; });
  if (!hungry.empty()) Rebalance(hungry, now, lag);
  if (Recallable() > 0) return;
  for (auto& [id, slot] : slots_) {
    // One that is still starting may be for a retry.
    if (slot.Idle() && (slot.ready || leg_.retries().empty())) Close(slot);
  }
}

}  // namespace muster
