#include "coordinator/schedule/leg/test_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "coordinator/schedule/leg/loss_policy.h"

namespace muster {
namespace {

using enum TestState;

bool MayMove(TestState from, TestState to, bool owes_exit) {
  switch (from) {
    case kListed:
    case kLeased:
      return to != kListed && to != kLeased;
    case kQueued:
    case kAwaitingGpu:
      return to == kLeased || to == kDone;
    case kAwaitingRetry:
      return to != kListed;
    case kAwaitingTurn:
      return to == kQueued || to == kAwaitingRetry || to == kAwaitingGpu || to == kDone;
    case kHeld:
      return to != kListed && to != kLeased;
    case kReusable:
      return to == kQueued || to == kAwaitingGpu || to == kDone;
    case kDone:
      return owes_exit && (to == kQueued || to == kAwaitingGpu);
  }
  return false;
}

}  // namespace

void TestTable::Add(Test test, uint32_t group, std::optional<double> history_seconds, bool whole) {
  tests_.push_back(std::move(test));
  states_.push_back(kListed);
  ++counts_[static_cast<size_t>(kListed)];
  estimates_.Add(group, history_seconds, whole);
}

void TestTable::Move(TestNumber test, TestState to) {
  const TestState from = std::exchange(states_[test], to);
  --counts_[static_cast<size_t>(from)];
  ++counts_[static_cast<size_t>(to)];
  if ((from == kDone && to != kDone) || from == kReusable) estimates_.Reopen(test);
  if (to == kReusable) estimates_.Finish(test, std::nullopt);
  if (!recovering_ && !MayMove(from, to, tests_[test].owes_exit)) {
    fault_ = absl::StrCat("a bug in the coordinator moved ", tests_[test].id, " from state ",
                          static_cast<int>(from), " to ", static_cast<int>(to));
  }
  // Its turn lasts until it is no longer out.
  if ((to == kDone || to == kHeld) && !turns_.empty() && turns_.front() == test) {
    do {
      turns_.pop_front();
    } while (!turns_.empty() && state(turns_.front()) != kAwaitingTurn);
    if (!turns_.empty()) Requeue({turns_.front()});
  }
}

std::vector<TestNumber> TestTable::SetAsideForWholeGpu(std::vector<TestNumber> tests) {
  const auto whole = [this](TestNumber test) { return NeedsWholeGpu(test); };
  std::vector<TestNumber> aside;
  std::ranges::copy_if(tests, std::back_inserter(aside), whole);
  std::erase_if(tests, whole);
  SortAsListed(aside, order_);
  for (const TestNumber test : aside) {
    Move(test, kAwaitingGpu);
    awaiting_gpu_.push_back(test);
  }
  return tests;
}

void TestTable::Enqueue(const std::vector<TestNumber>& first, const std::vector<TestNumber>& rest,
                        size_t slots) {
  const auto push = [this](const std::vector<Stretch>& stretches) {
    for (const Stretch& stretch : stretches) {
      for (const TestNumber test : stretch) Move(test, kQueued);
      queue_.PushBack(stretch, isolate_);
    }
  };
  if (order_.matters()) {
    push(OrderForSlots(SetAsideForWholeGpu(first), estimates_, order_, 1));
  } else {
    for (const TestNumber test : SetAsideForWholeGpu(first)) push({{test}});
  }
  queue_.PushBreak();  // GoogleTest would run them in its own order, among the rest.
  push(OrderForSlots(SetAsideForWholeGpu(rest), estimates_, order_, slots));
}

bool TestTable::TakeTurn(TestNumber number) {
  const Test& test = tests_[number];
  if (test.strikes + 1 < kMaxStrikes || test.owes_exit || estimates_.StaysWhole(number)) {
    return true;
  }
  if (turns_.empty() || turns_.front() != number) turns_.push_back(number);
  if (turns_.front() != number) Move(number, kAwaitingTurn);
  return turns_.front() == number;
}

void TestTable::Requeue(const std::vector<TestNumber>& tests) {
  std::vector<TestNumber> together;
  for (const TestNumber number : tests) {
    const Test& test = tests_[number];
    if (!TakeTurn(number)) continue;
    const bool for_exit = test.has_outcome();
    if (IsRetry(number) && !for_exit) {
      Move(number, kAwaitingRetry);
      retries_[test.tally.failed_on].push_front(number);
      continue;
    }
    if (NeedsWholeGpu(number)) {
      together.push_back(number);
      continue;
    }
    Move(number, kQueued);
    const bool fresh = isolate_ || (test.tally.fresh && !for_exit);
    if (fresh || (test.strikes > 0 && !for_exit && !estimates_.StaysWhole(number))) {
      queue_.PushAlone(number, fresh);
    } else {
      together.push_back(number);
    }
  }
  together = SetAsideForWholeGpu(std::move(together));
  SortAsListed(together, order_);
  queue_.PushFront(together);
}

void TestTable::AwaitRetry(TestNumber test, WorkerId worker, bool on_that_worker) {
  Move(test, kAwaitingRetry);
  (on_that_worker ? probes_ : retries_)[worker].push_back(test);
}

void TestTable::Finish(TestNumber number, v1::Outcome outcome) {
  Test& test = tests_[number];
  if (state(number) != kDone) {
    const bool ran = !test.has_outcome() && test.tally.last != v1::OUTCOME_UNSPECIFIED;
    estimates_.Finish(number, ran ? std::optional<double>(test.tally.seconds) : std::nullopt);
  }
  test.outcome = outcome;
  Move(number, kDone);
}

Shard TestTable::Take(const ShardSize& size, const Position& position) {
  Shard shard = queue_.Take(size, position);
  for (const TestNumber test : shard.tests) Move(test, kLeased);
  return shard;
}

Shard TestTable::TakeForWholeGpu() {
  const TestNumber first = awaiting_gpu_.front();
  awaiting_gpu_.pop_front();
  const auto fresh = [this](TestNumber test) {
    return tests_[test].tally.fresh && !tests_[test].has_outcome();
  };
  Shard shard = {.tests = {first}, .fresh = isolate_ || fresh(first)};
  if (estimates_.StaysWhole(first) && !fresh(first)) {
    const auto follows = [&](TestNumber test) {
      return estimates_.GroupOf(test) == estimates_.GroupOf(first) && !fresh(test);
    };
    std::ranges::copy_if(awaiting_gpu_, std::back_inserter(shard.tests), follows);
    std::erase_if(awaiting_gpu_, follows);
    SortAsListed(shard.tests, order_);
  }
  for (const TestNumber test : shard.tests) Move(test, kLeased);
  return shard;
}

bool TestTable::CanTakeAny(const std::deque<TestNumber>& tests, bool alone) const {
  return std::ranges::any_of(tests, [&](TestNumber test) { return alone || !NeedsWholeGpu(test); });
}

TestNumber TestTable::TakeRetry(WorkerId worker, bool on_that_worker, bool alone) {
  Retries& lists = on_that_worker ? probes_ : retries_;
  std::deque<TestNumber>& tests = lists.at(worker);
  const auto found =
      std::ranges::find_if(tests, [&](TestNumber test) { return alone || !NeedsWholeGpu(test); });
  const TestNumber test = *found;
  tests.erase(found);
  if (tests.empty()) lists.erase(worker);
  Move(test, kLeased);
  return test;
}

std::vector<TestNumber> TestTable::WithdrawRetries() {
  std::vector<TestNumber> all;
  for (Retries* lists : {&retries_, &probes_}) {
    for (const auto& [worker, tests] : std::exchange(*lists, {})) {
      all.insert(all.end(), tests.begin(), tests.end());
    }
  }
  return all;
}

std::vector<TestNumber> TestTable::WithdrawProbes(WorkerId worker) {
  const auto list = probes_.extract(worker);
  return {list.mapped().begin(), list.mapped().end()};
}

void TestTable::EndRecovery(const absl::flat_hash_set<TestNumber>& leased) {
  queue_.Clear();
  WithdrawRetries();
  awaiting_gpu_.clear();
  turns_.clear();
  for (TestNumber test = 0; test < size(); ++test) {
    if (state(test) == kDone && !tests_[test].owes_exit) continue;
    Move(test, leased.contains(test) ? kLeased : kListed);
  }
  recovering_ = false;
}

}  // namespace muster
