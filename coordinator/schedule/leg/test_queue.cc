#include "coordinator/schedule/leg/test_queue.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace muster {
namespace {

// So that a look at the queue costs the same however long that is.
constexpr size_t kMostLookedAt = 256;

}  // namespace

TestQueue::Entry TestQueue::MakeEntry(Stretch tests, bool fresh) {
  Entry entry{.tests = std::move(tests), .fresh = fresh};
  const bool spans = order_.matters() && estimates_.StaysWhole(entry.tests[0]);
  absl::flat_hash_set<uint32_t> sequences;
  for (TestNumber test : entry.tests) {
    if (estimates_.HasHistory(test)) {
      entry.known_seconds += estimates_.Seconds(test);
    } else {
      ++entry.unknown;
    }
    if (spans && sequences.insert(order_.SequenceOf(test)).second) entry.firsts.push_back(test);
  }
  size_ += entry.tests.size();
  return entry;
}

void TestQueue::Insert(size_t index, const Stretch& tests, bool fresh) {
  std::vector<Entry> entries;
  for (const std::span<const TestNumber> piece : SplitIntoPieces(tests, estimates_)) {
    // Tests that each need a process gain nothing from sharing a shard.
    const size_t step = fresh && !estimates_.StaysWhole(piece[0]) ? 1 : piece.size();
    for (size_t from = 0; from < piece.size(); from += step) {
      const auto part = piece.subspan(from, step);
      entries.push_back(MakeEntry({part.begin(), part.end()}, fresh));
    }
  }
  if (entries.empty()) return;
  entries_.insert(entries_.begin() + static_cast<ptrdiff_t>(index),
                  std::make_move_iterator(entries.begin()), std::make_move_iterator(entries.end()));
}

void TestQueue::PushBack(const Stretch& tests, bool fresh) {
  Insert(entries_.size(), tests, fresh);
}

void TestQueue::PushFront(const Stretch& tests) { Insert(0, tests, /*fresh=*/false); }

void TestQueue::PushAlone(TestNumber test, bool fresh) {
  alone_.emplace(estimates_.Seconds(test), MakeEntry({test}, fresh));
}

size_t TestQueue::AloneOver(double seconds, size_t most) const {
  size_t count = 0;
  for (auto entry = alone_.begin(); entry != alone_.end() && entry->first > seconds && count < most;
       ++entry) {
    ++count;
  }
  return count;
}

void TestQueue::Clear() {
  alone_.clear();
  entries_.clear();
  size_ = 0;
}

double TestQueue::Seconds(const Entry& entry) const {
  return entry.known_seconds +
         static_cast<double>(entry.unknown) * estimates_.Guess(estimates_.GroupOf(entry.tests[0]));
}

double TestQueue::Seconds() const {
  double seconds = 0;
  for (const auto& [expected, entry] : alone_) seconds += expected;
  for (const Entry& entry : entries_) seconds += Seconds(entry);
  return seconds;
}

void TestQueue::PushBreak() {
  if (!entries_.empty()) entries_.back().ends_shard = true;
}

bool TestQueue::HasPassed(const Position& position, const Entry& entry) {
  const auto passed = [&](TestNumber test) { return position.HasPassed(test); };
  return !entry.fresh && (passed(entry.left()[0]) || std::ranges::any_of(entry.firsts, passed));
}

bool TestQueue::HasPassedFront(const Position& position) const {
  return HasPassed(position, alone_.empty() ? entries_.front() : alone_.begin()->second);
}

TestQueue::Found TestQueue::Find(const ShardSize& size, const Position& position) const {
  Found found;
  const auto rank = [&](Alone::const_iterator one) { return order_.RankOf(one->second.tests[0]); };
  size_t looked_at = 0;
  for (auto one = alone_.begin(); one != alone_.end() && looked_at++ < kMostLookedAt; ++one) {
    if (HasPassed(position, one->second)) {
      found.prospect.passed_seconds += found.alone ? 0 : one->first;
      continue;
    }
    if (!found.alone || rank(one) < rank(*found.alone)) found.alone = one;
    if (!order_.matters() || one->first >= size.short_seconds) break;
  }
  found.prospect.found = found.prospect.alone = found.alone.has_value();
  if (found.alone) return found;
  for (; found.index < std::min(entries_.size(), kMostLookedAt); ++found.index) {
    const Entry& entry = entries_[found.index];
    if (!HasPassed(position, entry)) {
      found.prospect.found = true;
      found.prospect.alone = entry.fresh;
      break;
    }
    found.prospect.passed_seconds += Seconds(entry);
  }
  return found;
}

bool TestQueue::TakeFromStretch(size_t index, const ShardSize& size, Shard& shard,
                                double& seconds) {
  Entry& entry = entries_[index];
  const double most =
      std::min(size.most_seconds,
               Seconds(entry) > size.big_seconds ? size.big_seconds / 4 : ShardSize::kAll);
  for (const TestNumber test : entry.left()) {
    seconds += estimates_.Seconds(test);
    if (seconds > most && !shard.tests.empty()) return false;
    shard.tests.push_back(test);
    ++entry.taken;
    --size_;
    if (estimates_.HasHistory(test)) {
      entry.known_seconds -= estimates_.Seconds(test);
    } else {
      --entry.unknown;
    }
  }
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(index));
  return true;
}

bool TestQueue::TakeFromSpan(size_t index, const ShardSize& size, Shard& shard, double& seconds) {
  const Entry entry = std::move(entries_[index]);
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(index));
  size_ -= entry.tests.size();
  struct Group {
    double seconds = 0;
    bool taken = false;
  };
  absl::flat_hash_map<uint32_t, Group> groups;
  for (const TestNumber test : entry.tests) {
    groups[estimates_.GroupOf(test)].seconds += estimates_.Seconds(test);
  }
  Stretch rest;
  for (const TestNumber test : entry.tests) {
    Group single = {estimates_.Seconds(test)};
    Group& group = estimates_.StaysWhole(test) ? groups[estimates_.GroupOf(test)] : single;
    const bool fits = rest.empty() && !entry.fresh && seconds + group.seconds <= size.span_seconds;
    if (!group.taken && (fits || test == entry.tests[0])) {
      group.taken = true;
      seconds += group.seconds;
    }
    (group.taken ? shard.tests : rest).push_back(test);
  }
  Insert(index, rest, entry.fresh);
  return rest.empty();
}

Shard TestQueue::Take(const ShardSize& size, const Position& position) {
  const Found found = Find(size, position);
  if (found.alone) {
    Entry entry = std::move(alone_.extract(*found.alone).mapped());
    --size_;
    return {std::move(entry.tests), entry.fresh};
  }
  const size_t index = found.index;
  Shard shard{.fresh = entries_[index].fresh};
  Position reached(order_, &position);
  double seconds = 0;
  while (true) {
    const size_t before = shard.tests.size();
    const bool ends_shard = entries_[index].ends_shard;
    const bool took_all = estimates_.StaysWhole(entries_[index].tests[0])
                              ? TakeFromSpan(index, size, shard, seconds)
                              : TakeFromStretch(index, size, shard, seconds);
    if (!took_all || shard.fresh || ends_shard || index == entries_.size()) return shard;
    for (const TestNumber test : std::span(shard.tests).subspan(before)) reached.Pass(test);
    const Entry& next = entries_[index];
    if (next.fresh || HasPassed(reached, next) || seconds + Seconds(next) > size.seconds) {
      return shard;
    }
  }
}

}  // namespace muster
