#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "coordinator/schedule/leg/attempt_policy.h"
#include "coordinator/schedule/leg/test_queue.h"

namespace muster {

enum class TestState : uint8_t {
  kListed,         // It has not been placed yet, or a new leader has yet to hear who holds it.
  kQueued,         // Any slot may take it.
  kAwaitingRetry,  // It waits for a fresh process, on or away from one worker.
  kAwaitingTurn,   // It has one strike to go, and another such test is out.
  kAwaitingGpu,    // It waits for a slot that has its GPU to itself.
  kLeased,         // A slot holds it.
  kHeld,           // Its attempts are over, and the bad worker detector holds its outcome back.
  kReusable,       // It takes an earlier result, unless a test that runs changes its inputs.
  kDone,
};

// The one owner of a leg's tests. Each is in exactly one state, and only moves as Move allows.
class TestTable {
 public:
  struct Test {
    // If it runs after that, it is only to show how its runner exits.
    bool has_outcome() const { return outcome != v1::OUTCOME_UNSPECIFIED; }

    std::string id;
    Tally tally;
    v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;  // Once it is logged.
    uint8_t strikes = 0;
    bool has_run = false;  // Whether or not that attempt counts.
    bool lost_before = false;
    bool goes_first = false;  // For a failure in the last run.
    bool hidden = false;      // As in ListedTest.
    // Nobody saw how its process ended. It runs once more for that, even if it has its outcome.
    bool owes_exit = false;
    // It runs again only for the later tests of its group, so the leg may end without that.
    bool only_for_group = false;
    uint8_t repeats_for_group = 0;
  };
  // Tests that await a retry, by worker. No list is empty.
  using Retries = std::map<WorkerId, std::deque<TestNumber>>;

  // With `isolate`, each test gets a process of its own.
  explicit TestTable(bool isolate = false) : isolate_(isolate) {}
  TestTable(const TestTable&) = delete;

  // Tests are numbered as they are added. The other arguments are as for Estimates::Add.
  void Add(Test test, uint32_t group, std::optional<double> history_seconds, bool whole = false);
  void KeepOrder(TestOrder order) { order_ = std::move(order); }

  size_t size() const { return tests_.size(); }
  Test& operator[](TestNumber test) { return tests_[test]; }
  const Test& operator[](TestNumber test) const { return tests_[test]; }
  TestState state(TestNumber test) const { return states_[test]; }
  size_t count(TestState state) const { return counts_[static_cast<size_t>(state)]; }
  const Estimates& estimates() const { return estimates_; }
  const TestOrder& order() const { return order_; }
  const TestQueue& queue() const { return queue_; }
  const Retries& retries() const { return retries_; }  // By the worker to avoid.
  const Retries& probes() const { return probes_; }    // By the worker to run on.
  const std::deque<TestNumber>& awaiting_gpu() const { return awaiting_gpu_; }
  bool NeedsWholeGpu(TestNumber test) const { return tests_[test].tally.whole_gpu; }
  // Whether a slot can take any of those retries or probes, if it has its GPU `alone` or does not.
  bool CanTakeAny(const std::deque<TestNumber>& tests, bool alone) const;
  bool IsRetry(TestNumber test) const { return tests_[test].tally.failed_on != 0; }
  // If not empty, a move was asked for that the states forbid, which is a bug of the coordinator.
  const std::string& fault() const { return fault_; }

  // Queues listed tests in the best order for so many slots, `first` before the rest.
  void Enqueue(const std::vector<TestNumber>& first, const std::vector<TestNumber>& rest,
               size_t slots);
  // For tests that must run and were not to be retried. They go before those that never were
  // leased.
  void Requeue(const std::vector<TestNumber>& tests);
  void AwaitRetry(TestNumber test, WorkerId worker, bool on_that_worker = false);
  void Hold(TestNumber test) { Move(test, TestState::kHeld); }
  void SetAside(TestNumber test) { Move(test, TestState::kReusable); }
  // `outcome` is the one that was logged.
  void Finish(TestNumber test, v1::Outcome outcome);

  // These lease tests. There must be one, which a process at that position can take.
  Shard Take(const ShardSize& size, const Position& position);
  Shard Take(const ShardSize& size) { return Take(size, Position(order_)); }
  TestNumber TakeRetry(WorkerId worker, bool on_that_worker = false, bool alone = true);
  // The first that awaits a GPU, with those that must share its process.
  Shard TakeForWholeGpu();
  // Empties the lists of retries, or only that of one worker's probes. The caller places the tests.
  std::vector<TestNumber> WithdrawRetries();
  std::vector<TestNumber> WithdrawProbes(WorkerId worker);

  // Between these two calls a new leader does not know where its tests are, so any move is allowed.
  // Afterwards, all that are neither done nor `leased` are listed.
  void BeginRecovery() { recovering_ = true; }
  void EndRecovery(const absl::flat_hash_set<TestNumber>& leased);

 private:
  void Move(TestNumber test, TestState to);
  // Returns whether the test may be out now.
  bool TakeTurn(TestNumber test);
  // Puts those that need a whole GPU in line for one, and returns the others.
  std::vector<TestNumber> SetAsideForWholeGpu(std::vector<TestNumber> tests);

  const bool isolate_;
  std::vector<Test> tests_;
  std::vector<TestState> states_;
  std::array<size_t, static_cast<size_t>(TestState::kDone) + 1> counts_ = {};
  Estimates estimates_;
  TestOrder order_;
  // Where the waiting tests stand in line. Each is in at most one, so the list bounds them all.
  TestQueue queue_{estimates_, order_};
  Retries retries_;
  Retries probes_;
  std::deque<TestNumber> awaiting_gpu_;
  std::deque<TestNumber> turns_;  // Only the first is out, so that none dies of another.
  bool recovering_ = false;
  std::string fault_;
};

}  // namespace muster
