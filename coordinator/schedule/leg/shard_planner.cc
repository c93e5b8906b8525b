#include "coordinator/schedule/leg/shard_planner.h"

#include <algorithm>
#include <cmath>

#include "common/model/limits.h"

namespace muster {
namespace {

constexpr double kAll = ShardSize::kAll;
// A slot gets its next shard when it has less work left than this. Any sooner, and a long test
// would wait behind another.
constexpr double kPrefetchSeconds = 0.05;
// Short shards keep the run close to the queue's order.
constexpr double kMaxShardSeconds = 1;
// For a runner that cannot give tests back, and pays for a process with each shard.
constexpr double kMaxFixedShardSeconds = 30;
constexpr double kStartupsInFixedShard = 5;
// Less work than this is not worth splitting a file for.
constexpr double kWorthMovingSeconds = 0.1;
// How many of the largest backlogs are searched for one that a hungry slot has not passed.
constexpr size_t kHoldersCompared = 8;

}  // namespace

double ShardPlanner::Backlog(const SlotRecord& slot, double enough) const {
  double seconds = 0;
  for (const TestNumber test : slot.holdings.unstarted) {
    if ((seconds += estimates_.Seconds(test)) >= enough) break;
  }
  return seconds;
}

double ShardPlanner::RunningSeconds(const SlotRecord& slot) const {
  // A slot with tests but none running is starting a process, which can be as late as a test.
  const auto& started = slot.holdings.started;
  const double expected = !started.empty()                ? estimates_.Seconds(started[0])
                          : positions_.IsRestarting(slot) ? timing_.startup_seconds
                                                          : 0;
  return std::abs(expected - (timing_.now - slot.busy_since));
}

bool ShardPlanner::CanMove(TestNumber test) const {
  return !estimates_.StaysWhole(test) && !tests_.IsRetry(test) && !tests_.NeedsWholeGpu(test);
}

std::optional<TestNumber> ShardPlanner::LastToGiveBack(const SlotRecord& slot) const {
  if (!slot.gives_back()) return std::nullopt;
  const auto& held = slot.holdings.unstarted;
  const auto last =
      std::find_if(held.rbegin(), held.rend(), [this](TestNumber test) { return CanMove(test); });
  return last == held.rend() ? std::nullopt : std::optional(*last);
}

size_t ShardPlanner::Recallable() const {
  size_t tests = 0;
  for (const auto& [id, slot] : slots_) {
    tests += CanGiveBack(*slot) ? slot->holdings.unstarted.size() : 0;
  }
  return tests;
}

double ShardPlanner::Share() const {
  return estimates_.RemainingSeconds() / static_cast<double>(slots_.size());
}

double ShardPlanner::BigSeconds() const {
  // A guess is no reason to split a file.
  if (!tests_.order().matters() || slots_.size() < 2 || !estimates_.IsInformed()) return kAll;
  return std::max(Share(), kMaxShardSeconds);
}

ShardPlanner::Next ShardPlanner::NextFor(const SlotRecord& slot) const {
  const TestQueue& queue = tests_.queue();
  const TestQueue::Prospect prospect =
      queue.Look({.short_seconds = Share() / 4}, positions_.Of(slot));
  const Next without_restart = !prospect.found  ? Next::kNothing
                               : prospect.alone ? Next::kShardOnceIdle
                                                : Next::kShard;
  // What it has passed can wait, while it has other work and that is little.
  if (prospect.found && prospect.passed_seconds <= std::max(Share() / 4, timing_.startup_seconds)) {
    return without_restart;
  }
  double wait = kAll, able = 0;
  for (const auto& [id, other] : slots_) {
    if (other->phase != SlotRecord::Phase::kWorking || other == &slot ||
        queue.HasPassedFront(positions_.Of(*other))) {
      continue;
    }
    ++able;
    wait = std::min(wait, RunningSeconds(*other) + Backlog(*other, timing_.startup_seconds));
  }
  if (!prospect.found && wait < timing_.startup_seconds) wait += queue.Seconds() / able;
  return wait >= timing_.startup_seconds ? Next::kShardInNewProcess : without_restart;
}

ShardSize ShardPlanner::NextShard(const SlotRecord& slot) const {
  const auto slots = static_cast<double>(slots_.size());
  if (slot.gives_back()) {
    const double share = Share();
    // A process cannot come back for the tests that it passes on its way through a span.
    const double worth_a_process = std::min(kStartupsInFixedShard * timing_.startup_seconds, share);
    // Where reports come late, taking tests back is slow, so long files are cut beforehand.
    return {.seconds = std::clamp(share / 4, kPrefetchSeconds, kMaxShardSeconds),
            .most_seconds =
                timing_.lag > kPrefetchSeconds ? std::max(share / 2, 2 * timing_.lag) : kAll,
            .big_seconds = BigSeconds(),
            .span_seconds = slots > 1 ? std::max(share / 2, worth_a_process) : kAll,
            .short_seconds = share / 4};
  }
  const double share = tests_.queue().Seconds() / slots;
  const double worth_a_process =
      std::min(kStartupsInFixedShard * timing_.startup_seconds, share * 1.001);
  const double seconds = std::max(std::min(share / 2, kMaxFixedShardSeconds), worth_a_process);
  // A lone slot gains nothing by cutting a group, unless it is so long that others may yet come.
  return {seconds, slots > 1 ? seconds : std::max(seconds, kMaxFixedShardSeconds)};
}

std::optional<double> ShardPlanner::RunsLow(const SlotRecord& slot) const {
  if (!slot.gives_back() || slot.recalling) return std::nullopt;
  const double ahead = kPrefetchSeconds + 3 * timing_.lag;
  const double seconds = RunningSeconds(slot) + Backlog(slot, ahead);
  return seconds < ahead ? std::optional(seconds) : std::nullopt;
}

ShardPlanner::Recall ShardPlanner::FarPart(SlotRecord& holder, double seconds,
                                           const Position* taker) const {
  std::vector<TestNumber> held;
  std::ranges::copy_if(holder.holdings.unstarted, std::back_inserter(held), [&](TestNumber test) {
    return CanMove(test) && (taker == nullptr || !taker->HasPassed(test));
  });
  size_t from = held.size() - 1;
  for (double taken = estimates_.Seconds(held[from]); from > 0; --from) {
    taken += estimates_.Seconds(held[from - 1]);
    if (taken > seconds) break;
  }
  // Rather whole groups than those and part of another.
  size_t boundary = from;
  while (boundary > 0 && boundary < held.size() &&
         estimates_.GroupOf(held[boundary]) == estimates_.GroupOf(held[boundary - 1])) {
    ++boundary;
  }
  if (boundary < held.size()) from = boundary;
  from = std::max(from, held.size() - std::min(held.size(), kPageBytes / 4));
  return {&holder, {held.begin() + static_cast<ptrdiff_t>(from), held.end()}};
}

std::optional<ShardPlanner::Recall> ShardPlanner::Relieve(std::deque<Load>& holders,
                                                          const Load& hungry, double worth) const {
  const Position& position = positions_.Of(*hungry.slot);
  std::optional<size_t> best;
  double most = worth;
  bool restarts = false;
  for (size_t i = 0; i < std::min(holders.size(), kHoldersCompared); ++i) {
    const TestNumber last = *LastToGiveBack(*holders[i].slot);
    const bool passed = position.HasPassed(last);
    const double delay = hungry.seconds + (passed ? timing_.startup_seconds : 0);
    // The last test must start sooner than it would where it is.
    if (passed && holders[i].seconds - estimates_.Seconds(last) <= delay) continue;
    if (holders[i].seconds - delay <= most) continue;
    most = holders[i].seconds - delay;
    best = i;
    restarts = passed;
  }
  if (!best) return std::nullopt;
  const Load holder = holders[*best];
  holders.erase(holders.begin() + static_cast<ptrdiff_t>(*best));
  const double seconds = holder.seconds > BigSeconds() && !restarts
                             ? std::max(most / 2, holder.seconds - BigSeconds() / 2)
                             : most / 2;
  return FarPart(*holder.slot, seconds, restarts ? nullptr : &position);
}

std::vector<ShardPlanner::Recall> ShardPlanner::Rebalance(std::vector<Load> hungry) const {
  // Only where answers come late is a slot's next shard taken from another before it is needed.
  std::erase_if(hungry, [&](const Load& load) {
    return !load.slot->holdings.Idle() && load.seconds >= 3 * timing_.lag;
  });
  if (hungry.empty()) return {};
  // What a holder was last heard to have, it may since have done.
  const double worth = kWorthMovingSeconds + 2 * timing_.lag;
  size_t served = 0;
  std::deque<Load> holders;
  for (const auto& [id, slot] : slots_) {
    served += slot->recalling ? 1 : 0;
    if (!CanGiveBack(*slot) || slot->recalling || slot->phase == SlotRecord::Phase::kClosing) {
      continue;
    }
    // A guess is no reason to split a file that has had no time to show its speed.
    const bool just_leased = timing_.now - slot->busy_since < kWorthMovingSeconds;
    if (just_leased && !estimates_.IsInformed()) continue;
    // Its only test is about to start; moving that would only move the idleness.
    const Holdings& holdings = slot->holdings;
    if (just_leased && holdings.started.empty() && holdings.unstarted.size() == 1) continue;
    const double seconds = RunningSeconds(*slot) + Backlog(*slot, kAll);
    if (seconds > worth) holders.push_back({seconds, slot});
  }
  std::ranges::stable_sort(holders, std::greater(), &Load::seconds);
  std::vector<Recall> recalls;
  for (size_t i = served; i < hungry.size() && !holders.empty(); ++i) {
    if (auto recall = Relieve(holders, hungry[i], worth)) recalls.push_back(*std::move(recall));
  }
  return recalls;
}

std::vector<ShardPlanner::Recall> ShardPlanner::ClearWayForLongTests() const {
  const size_t count =
      tests_.queue().AloneOver(std::max(Share() / 4, kMaxShardSeconds), slots_.size());
  if (count == 0) return {};
  std::vector<Load> free_in;
  for (const auto& [id, slot] : slots_) {
    if (slot->phase == SlotRecord::Phase::kWorking &&
        (slot->holdings.unstarted.empty() || CanGiveBack(*slot))) {
      free_in.push_back({RunningSeconds(*slot), slot});
    }
  }
  std::ranges::stable_sort(free_in, {}, &Load::seconds);
  free_in.resize(std::min(free_in.size(), count));
  std::vector<Recall> recalls;
  for (const auto& [seconds, slot] : free_in) {
    if (!slot->recalling && Backlog(*slot, kAll) > kWorthMovingSeconds) {
      recalls.push_back(FarPart(*slot, kAll));
    }
  }
  return recalls;
}

bool ShardPlanner::WantsSlot(size_t retries) const {
  const TestQueue& queue = tests_.queue();
  const auto worth_another = [&](size_t slots) {
    return slots == 0 ||
           estimates_.RemainingSeconds() / static_cast<double>(slots) > timing_.startup_seconds;
  };
  if (queue.size() > slots_.size() && worth_another(slots_.size())) return true;
  size_t open = 0, spare = 0;
  bool held_up = false;  // A test waits behind one that will outlast a runner's start-up.
  for (const auto& [id, slot] : slots_) {
    if (slot->phase == SlotRecord::Phase::kClosing) continue;
    ++open;
    if (slot->holdings.Idle()) {
      ++spare;
    } else if (!queue.empty() || CanGiveBack(*slot)) {
      held_up |= RunningSeconds(*slot) > timing_.startup_seconds + kWorthMovingSeconds;
    }
  }
  if (queue.size() + Recallable() + retries <= spare) return false;
  return (held_up && spare == 0) || worth_another(open);
}

}  // namespace muster
