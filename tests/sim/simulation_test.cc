#include "tests/sim/simulation.h"

#include <algorithm>
#include <cmath>

#include "re2/re2.h"
#include "tests/checks.h"

namespace muster {
namespace {

Scenario Troubled(uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto event = [&] { return below(2) == 0 ? v1::EVENT_PUSH : v1::EVENT_PULL_REQUEST; };
  Scenario scenario{.workers = {"cpu:2", "cpu"},
                    .first_worker_is_bad = below(8) == 0,
                    .runs = {event()},
                    .retries = static_cast<uint32_t>(below(3)),
                    .gives_back = below(3) > 0,
                    .has_history = below(2) == 0,
                    .cancels = below(10) == 0,
                    .step_seconds = 0.03,
                    .most_delay = 0.04 * below(4),
                    .faults = below(10)};
  if (below(4) == 0) scenario.runs.push_back(event());
  if (below(3) == 0) {
    scenario.workers = {"cpu:2", "h100:2", "mi300x", "mi300a"};
    scenario.on = {"cpu", "fp8", "mi300"};
  }
  using enum Scenario::Habit;
  constexpr Scenario::Habit kHabits[] = {kSkips, kCrashes, kPoisons, kVictim, kSpoilsExit};
  // Each scenario has only some kinds of trouble, or none would ever be green.
  const Scenario::Habit habit = below(2) == 0 ? kHabits[below(std::size(kHabits))] : kNone;
  const bool has_rules = below(4) == 0, has_needs = below(8) == 0;
  for (int left = 1 + below(24), group = 0; left > 0; --left) {
    group += below(6) == 0 ? 1 : 0;
    Scenario::Test& test = scenario.tests.emplace_back(
        Scenario::Test{absl::StrCat(group), below(15) == 0 ? 0.5 : 0.02 * below(5),
                       below(15) == 0 ? 1 + below(3) : 0});
    if (below(habit == kVictim ? 2 : 8) == 0) test.habit = habit;
    if (habit == kVictim && below(4) == 0) test.habit = kPollutes;
    if (test.habit == kCrashes) test.failures = 1 + below(3);
    if (below(300) == 0) test.habit = kKillsWorker;
    if (has_rules && below(4) == 0) test.rule = static_cast<v1::Action>(1 + below(3));
    test.needs_absent_hardware = has_needs && below(3) == 0;
  }
  if (below(has_needs ? 2 : 30) == 0) {
    scenario.only_test = below(static_cast<int>(scenario.tests.size()));
  }
  scenario.whole_groups = below(6) == 0;
  scenario.has_artifacts = below(8) == 0;
  scenario.fail_on_flaky = below(4) == 0;
  scenario.max_failures = below(8) == 0 ? 1 + below(2) : 0;
  scenario.setup_kills_workers = below(40) == 0;
  scenario.exit_seconds = 0.1 * below(4);
  return scenario;
}

// The same trouble, for a pytest suite whose files may take turns in its list.
Scenario TroubledInOrder(uint32_t seed) {
  Scenario scenario = Troubled(seed);
  std::mt19937 random(~seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  scenario.order = below(3) == 0 ? Scenario::Order::kWholeList : Scenario::Order::kFiles;
  scenario.gives_back = true;
  const bool interleaved = below(3) == 0, has_ties = below(2) == 0;
  for (Scenario::Test& test : scenario.tests) {
    if (interleaved) test.group = absl::StrCat(below(3));
    if (has_ties && below(3) == 0) test.together = absl::StrCat(below(3));
    test.failed_last_time = below(20) == 0;
  }
  return scenario;
}

// Either of the two, on GPUs that several slots share.
Scenario TroubledOnSharedGpus(uint32_t seed) {
  Scenario scenario = seed % 2 == 0 ? Troubled(seed) : TroubledInOrder(seed);
  std::mt19937 random(seed + 0x10000);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  scenario.on = {"h100"};
  scenario.workers = {below(2) == 0 ? "h100" : "h100:2"};
  if (scenario.first_worker_is_bad || below(2) == 0) scenario.workers.emplace_back("h100");
  scenario.auto_slots_per_gpu = below(3) == 0;
  scenario.slots_per_gpu = scenario.auto_slots_per_gpu ? 0 : 2 + below(2);
  for (Scenario::Test& test : scenario.tests) {
    if (below(5) == 0) test.memory = Scenario::Memory::kAll;
    if (below(60) == 0) test.memory = Scenario::Memory::kMoreThanAll;
    test.needed_whole_gpu = test.memory == Scenario::Memory::kAll && below(2) == 0;
  }
  return scenario;
}

// MUSTER_SEEDS=FIRST-LAST chooses others.
void PlaySeeds(Scenario (*draw)(uint32_t seed)) {
  uint32_t first = 1, last = 1000;
  if (const std::string seeds = GetEnv("MUSTER_SEEDS"); !seeds.empty()) {
    ASSERT_TRUE(RE2::FullMatch(seeds, R"((\d+)-(\d+))", &first, &last));
  }
  for (uint32_t seed = first; seed <= last; ++seed) {
    ASSERT_NO_THROW(Simulation(draw(seed), seed).Run()) << "MUSTER_SEEDS=" << seed << "-" << seed;
  }
}

TEST(Simulation, ThePromisesHoldInAFleetSoLargeThatMostStepsAreNotRounds) {
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    Scenario scenario = Troubled(seed);
    scenario.workers.resize(200, "cpu");
    scenario.step_seconds = 0.004;
    ASSERT_NO_THROW(Simulation(scenario, seed).Run()) << seed;
  }
}

TEST(Simulation, ThePromisesHoldThroughAnyFaults) { PlaySeeds(Troubled); }

TEST(Simulation, ThePromisesHoldForASuiteThatKeepsItsOrder) { PlaySeeds(TroubledInOrder); }

TEST(Simulation, ThePromisesHoldOnSharedGpus) { PlaySeeds(TroubledOnSharedGpus); }

TEST(Simulation, ATestThatKillsWorkersCannotHideBehindTestsThatRunForAnExit) {
  EXPECT_NO_THROW(Simulation(Troubled(5248), 5248).Run());
}

TEST(Simulation, AFailureAmongReplayedTestsDoesNotCloseSlotAfterSlot) {
  EXPECT_NO_THROW(Simulation(TroubledOnSharedGpus(2201), 2201).Run());
}

Scenario Plain(int tests, std::vector<std::string> workers) {
  return {.tests = std::vector<Scenario::Test>(tests, {"a", 0.05}), .workers = std::move(workers)};
}

TEST(Simulation, AWorkerThatFailsEverythingCostsNoTestAnything) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    Scenario scenario = Plain(60, {"cpu:2", "cpu"});
    scenario.first_worker_is_bad = true;
    scenario.retries = seed % 3;
    scenario.gives_back = seed % 2 == 0;
    const RunRecord record = Simulation(scenario, seed).Run()[0];
    const RunRecord::Leg& leg = record.legs()[0];
    EXPECT_EQ(leg.counts.passed() - leg.counts.flaky(), 60) << seed;
    EXPECT_THAT(leg.warnings, ElementsAre(HasSubstr("cpu:2 was taken out")));
  }
}

TEST(Simulation, ASuiteThatFailsEverywhereTakesNoWorkerOut) {
  Scenario scenario = Plain(60, {"cpu", "cpu"});
  for (Scenario::Test& test : scenario.tests) test.failures = 9;
  const RunRecord record = Simulation(scenario, 1).Run()[0];
  size_t attempts = 0;
  for (const RunRecord::Test& test : record.legs()[0].tests) attempts += test.attempts().size();
  EXPECT_EQ(record.legs()[0].counts.failed(), 60);
  EXPECT_LE(attempts, 62);
  EXPECT_THAT(record.legs()[0].warnings, IsEmpty());
}

TEST(Simulation, ATestThatKillsWorkersBeforeItIsHeardToStartIsNamedAlone) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    Scenario scenario = Plain(20, {"cpu:4"});
    scenario.tests[seed].habit = Scenario::Habit::kKillsWorker;
    Simulation simulation(scenario, seed);
    const RunRecord record = simulation.Run()[0];
    const RunRecord::Leg& leg = record.legs()[0];
    EXPECT_EQ(leg.counts.passed(), 19) << seed;
    EXPECT_THAT(leg.errors.at(0).message(),
                testing::StartsWith(absl::StrCat(seed, " was given up")));
    EXPECT_LE(simulation.workers_started(), 1 + 4);
  }
}

TEST(Simulation, TestsThatShareAProcessStartOverWhenTheirWorkerIsLost) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    Scenario scenario = Plain(40, {"cpu", "cpu"});
    for (size_t test = 0; test < 40; ++test) scenario.tests[test].together = test < 20 ? "a" : "b";
    scenario.order = Scenario::Order::kFiles;
    scenario.loss_at = 0.6 + 0.02 * seed;
    const RunRecord record = Simulation(scenario, seed).Run()[0];
    const RunRecord::Leg& leg = record.legs()[0];
    EXPECT_THAT(leg.warnings, testing::Contains(HasSubstr("must share a process"))) << seed;
    for (const size_t last : {19, 39}) {
      EXPECT_GE(leg.tests[last].attempts().back().tests_before(), 19) << seed;
    }
  }
}

TEST(Simulation, AGroupWhoseRepeatEndsItsSlotDoesNotStartOverForEver) {
  EXPECT_NO_THROW(Simulation(TroubledInOrder(1588), 1588).Run());
}

TEST(Simulation, AGroupDoesNotStartOverInALegThatStopsAtItsFailure) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    Scenario scenario = Plain(6, {"cpu"});
    for (Scenario::Test& test : scenario.tests) test.together = "a";
    scenario.tests[3].failures = 1;
    scenario.order = Scenario::Order::kFiles;
    scenario.max_failures = 1;
    const RunRecord record = Simulation(scenario, seed).Run()[0];
    EXPECT_THAT(record.legs()[0].warnings, IsEmpty()) << seed;
    EXPECT_THAT(record.legs()[0].errors, IsEmpty()) << seed;
  }
}

// 80 small tests, and 4 that each need the whole GPU. They all take a second.
Scenario WithLargeTests(std::vector<std::string> workers) {
  Scenario scenario{
      .workers = std::move(workers), .on = {"h100"}, .order = Scenario::Order::kFiles};
  for (int test = 0; test < 84; ++test) {
    scenario.tests.push_back({absl::StrCat(test / 6), 1});
    if (test % 21 == 3) scenario.tests.back().memory = Scenario::Memory::kAll;
  }
  return scenario;
}

size_t AttemptsOf(const RunRecord& record) {
  size_t attempts = 0;
  for (const RunRecord::Test& test : record.legs()[0].tests) attempts += test.attempts().size();
  return attempts;
}

TEST(Simulation, TestsThatNeedAWholeGpuDoNotKeepTheOthersFromSharingIt) {
  for (const int gpus : {1, 2}) {
    Scenario scenario = WithLargeTests({absl::StrCat("h100:", gpus)});
    scenario.slots_per_gpu = 4;
    const RunRecord record = Simulation(scenario, 1).Run()[0];
    EXPECT_EQ(record.legs()[0].counts.passed(), 84);
    EXPECT_EQ(AttemptsOf(record), 88);
    EXPECT_LT(record.run().wall_seconds(), (84.0 / 4 + 4) / gpus + 2);
  }
}

TEST(Simulation, AutoStartsTestsAloneThatWereMeasuredToBeLarge) {
  Scenario scenario = WithLargeTests({"h100"});
  scenario.auto_slots_per_gpu = scenario.has_history = true;
  const RunRecord record = Simulation(scenario, 1).Run()[0];
  EXPECT_EQ(record.legs()[0].summary.slots_per_gpu(), kCoresOfWorker);
  EXPECT_EQ(AttemptsOf(record), 84);
  EXPECT_LT(record.run().wall_seconds(), 80.0 / kCoresOfWorker + 4 + 2);
}

TEST(Simulation, ATestThatRunsAgainAloneFollowsThoseThatMustShareItsProcess) {
  Scenario scenario = WithLargeTests({"h100"});
  scenario.slots_per_gpu = 4;
  for (int test = 0; test < 6; ++test) scenario.tests[test].together = "a";
  for (const bool remembered : {false, true}) {
    scenario.has_history = scenario.tests[3].needed_whole_gpu = remembered;
    const RunRecord record = Simulation(scenario, 1).Run()[0];
    const std::vector<v1::Attempt>& attempts = record.legs()[0].tests[3].attempts();
    EXPECT_EQ(attempts.size(), remembered ? 1 : 2);
    EXPECT_GE(attempts.back().tests_before(), 3);
  }
}

// The run's simulated time over the least that any schedule could take.
double TimeOverBound(uint32_t seed, int groups, bool has_history, Scenario::Order order) {
  constexpr int kTests = 400, kSlots = 8;
  std::mt19937 random(seed);
  Scenario scenario{
      .workers = {absl::StrCat("cpu:", kSlots)}, .order = order, .has_history = has_history};
  double total = 0, longest = 0;
  for (int test = 0; test < kTests; ++test) {
    const double pareto = std::pow(1 - static_cast<double>(random()) / 0x1p32, -1 / 1.1);
    const double seconds = std::min(60.0, 0.3 * pareto);
    scenario.tests.push_back({absl::StrCat(test * groups / kTests), seconds});
    total += seconds;
    longest = std::max(longest, seconds);
  }
  return Simulation(scenario, seed).Run()[0].run().wall_seconds() /
         std::max(longest, total / kSlots);
}

class LongTail : public testing::TestWithParam<Scenario::Order> {};

TEST_P(LongTail, EndsNearTheBoundWithHistoryAndNoSlotIdlesWithout) {
  for (uint32_t seed = 0; seed < 5; ++seed) {
    for (const int groups : {1, 20}) {
      EXPECT_LT(TimeOverBound(seed, groups, true, GetParam()), 1.1) << seed << " " << groups;
      // No schedule that never idles takes twice the bound.
      EXPECT_LT(TimeOverBound(seed, groups, false, GetParam()), 2) << seed << " " << groups;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Orders, LongTail,
                         testing::Values(Scenario::Order::kNone, Scenario::Order::kFiles,
                                         Scenario::Order::kWholeList));

}  // namespace
}  // namespace muster
