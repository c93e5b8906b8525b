#include "coordinator/schedule/leg/shard_planner.h"

#include <list>

#include "tests/checks.h"

namespace muster {
namespace {

// A test is a letter, which is its group; a capital one must stay whole. Each takes a second.
class Loads {
 public:
  Loads(const std::string& queued, const std::vector<std::string>& held, bool gives_back = true) {
    for (const std::string& letters : held) {
      SlotRecord& slot = records_.emplace_back(
          SlotRecord{.id = records_.size(), .phase = SlotRecord::Phase::kWorking});
      slot.holdings.ready.emplace().set_gives_back(gives_back);
      for (const char letter : letters) {
        (slot.holdings.started.empty() ? slot.holdings.started : slot.holdings.unstarted)
            .push_back(Add(letter));
      }
      slots_[slot.id] = &slot;
    }
    std::vector<TestNumber> rest;
    for (const char letter : queued) rest.push_back(Add(letter));
    tests_.Enqueue({}, rest, 1);
  }

  ShardPlanner Planner(double startup_seconds = 0.1) const {
    return {tests_, slots_, positions_, {.now = 0.2, .startup_seconds = startup_seconds}};
  }
  SlotRecord* slot(SlotId id) const { return slots_.at(id); }
  // The tests become one file, which lists the queued ones first.
  void KeepOrder() {
    std::vector<TestOrder::Place> places;
    for (TestNumber test = 0; test < tests_.size(); ++test) {
      places.push_back({.rank = tests_.state(test) == TestState::kQueued ? test : test + 100});
    }
    tests_.KeepOrder({TestOrder::Sequences::kFiles, places});
  }
  void Pass(SlotId id, TestNumber test) { positions_.Lease(*slot(id), {test}); }

 private:
  TestNumber Add(char letter) {
    tests_.Add({}, tolower(letter) - 'a', 1.0, isupper(letter) != 0);
    return tests_.size() - 1;
  }

  TestTable tests_;
  std::list<SlotRecord> records_;
  LegSlots slots_;
  SlotPositions positions_{tests_.order()};
};

TEST(ShardPlanner, AnIdleSlotTakesTheFarHalfOfTheLargestBacklog) {
  const struct {
    std::vector<std::string> held;  // The first slot is idle.
    bool gives_back;
    std::vector<TestNumber> recalled;
  } rows[] = {
      {{"", "aaaaaaaaa"}, true, {5, 6, 7, 8}}, {{"", "aa", "bbbbb"}, true, {5, 6}},
      {{"", "aaaaaaabb"}, true, {7, 8}},       {{"", "AAAAAAAbb"}, true, {7, 8}},
      {{"", "AAAAAAAAA"}, true, {}},           {{"", "a"}, true, {}},
      {{"", "aaaaaaaaa"}, false, {}},
  };
  for (const auto& row : rows) {
    const Loads loads("", row.held, row.gives_back);
    const auto recalls = loads.Planner().Rebalance({{0, loads.slot(0)}});
    EXPECT_EQ(recalls.empty() ? std::vector<TestNumber>() : recalls[0].tests, row.recalled)
        << row.held[1];
  }
}

TEST(ShardPlanner, ASlotThatHasPassedABacklogTakesFromItOnlyIfThatPaysForANewProcess) {
  const struct {
    TestNumber passed;
    double startup_seconds;
    std::vector<TestNumber> recalled;
  } rows[] = {{0, 99, {3, 4, 5, 6, 7, 8}}, {6, 99, {7, 8}}, {8, 2, {6, 7, 8}}, {8, 99, {}}};
  for (const auto& row : rows) {
    Loads loads("", {"", "aaaaaaaaa"});
    loads.KeepOrder();
    loads.Pass(0, row.passed);
    const auto recalls = loads.Planner(row.startup_seconds).Rebalance({{0, loads.slot(0)}});
    EXPECT_EQ(recalls.empty() ? std::vector<TestNumber>() : recalls[0].tests, row.recalled)
        << row.passed << " " << row.startup_seconds;
  }
}

TEST(ShardPlanner, ASlotThatHasPassedTheQueueRestartsUnlessAnotherWillBeSooner) {
  using enum ShardPlanner::Next;
  const struct {
    std::vector<SlotId> passed;
    double startup_seconds;
    ShardPlanner::Next next;
  } rows[] = {{{}, 9, kShard},
              {{0}, 9, kNothing},
              {{0}, 1, kShardInNewProcess},
              {{0, 1}, 9, kShardInNewProcess}};
  for (const auto& row : rows) {
    Loads loads("a", {"", "aa"});
    loads.KeepOrder();
    for (const SlotId slot : row.passed) loads.Pass(slot, 0);
    EXPECT_EQ(loads.Planner(row.startup_seconds).NextFor(*loads.slot(0)), row.next)
        << row.passed.size() << " " << row.startup_seconds;
  }
}

TEST(ShardPlanner, AShardIsAPartOfASlotsShare) {
  const struct {
    size_t queued;
    bool gives_back;
    double startup_seconds;
    double seconds;
  } rows[] = {{4, true, 0.1, 0.5},
              {100, true, 0.1, 1},
              {40, false, 0.1, 10},
              {400, false, 0.1, 30},
              {40, false, 3, 15}};
  for (const auto& row : rows) {
    const Loads loads(std::string(row.queued, 'a'), {"", ""}, row.gives_back);
    EXPECT_DOUBLE_EQ(loads.Planner(row.startup_seconds).NextShard(*loads.slot(0)).seconds,
                     row.seconds)
        << row.queued;
  }
}

TEST(ShardPlanner, ASlotIsWantedOnlyIfItPaysForItsStartUp) {
  const struct {
    const char* queued;
    std::vector<std::string> held;
    double startup_seconds;
    bool wanted;
  } rows[] = {{"a", {}, 99, true},     {"bbbb", {"a"}, 1, true}, {"bbbb", {"a"}, 9, false},
              {"", {"aaaa"}, 1, true}, {"", {"AAAA"}, 1, false}, {"b", {"a", ""}, 0.1, false}};
  for (const auto& row : rows) {
    EXPECT_EQ(Loads(row.queued, row.held).Planner(row.startup_seconds).WantsSlot(0), row.wanted)
        << row.queued << " " << row.startup_seconds;
  }
}

TEST(TestTable, ATestThatRunsAgainCountsAsWorkAgain) {
  TestTable tests;
  tests.Add({.owes_exit = true}, 0, 7.0);
  tests.Finish(0, v1::OUTCOME_PASSED);
  tests.Requeue({0});
  EXPECT_EQ(tests.estimates().RemainingSeconds(), 7);
  tests.Finish(tests.Take({}).tests[0], v1::OUTCOME_PASSED);
  EXPECT_EQ(tests.estimates().RemainingSeconds(), 0);
}

TEST(TestTable, NamesAMoveThatTheStatesForbid) {
  TestTable tests;
  tests.Add({.id = "a"}, 0, std::nullopt);
  tests.Enqueue({}, {0}, 1);
  tests.Requeue(tests.Take({}).tests);
  EXPECT_EQ(tests.state(0), TestState::kQueued);
  EXPECT_THAT(tests.fault(), IsEmpty());
  tests.Requeue({0});
  EXPECT_THAT(tests.fault(), HasSubstr("moved a from"));
}

}  // namespace
}  // namespace muster
