// A job shaped like torchao's on ROCm, beside static shards by file. All times are simulated.
#include <cstdio>
#include <numeric>

#include "gtest/gtest.h"
#include "tests/sim/replayed_job.h"
#include "tests/sim/simulation.h"

namespace muster {
namespace {

constexpr int kWorkers = 4;
constexpr double kStartupSeconds = 20;

std::vector<Scenario::Test> DrawTests(uint32_t seed) {
  std::vector<Scenario::Test> tests;
  for (const ReplayedTest& test : DrawReplayedJob(seed)) tests.push_back({test.file, test.seconds});
  return tests;
}

double Bound(const Scenario& scenario, int gpus) {
  const double lost = scenario.loss_at ? gpus / kWorkers : 0;
  const double by_lost = lost * (scenario.loss_at.value_or(0) - kStartupSeconds);
  const double longest = std::ranges::max(scenario.tests, {}, &Scenario::Test::seconds).seconds;
  return kStartupSeconds + std::max(longest, (kReplayedSeconds - by_lost) / (gpus - lost));
}

// The earliest that the tests which ran on the lost worker could have run again.
double EndOfRedoing(const Scenario& scenario, const RunRecord& record) {
  double longest = 0;
  for (const RunRecord::Test& test : record.legs()[0].tests) {
    if (test.attempts().size() > 1) longest = std::max(longest, test.attempts().back().seconds());
  }
  return scenario.loss_at.value_or(0) + longest;
}

// Files are dealt out longest first, by their true times. A lost shard starts again on the first
// GPU that is free.
double StaticShards(const Scenario& scenario, int gpus) {
  std::map<std::string, double> by_file;
  for (const Scenario::Test& test : scenario.tests) by_file[test.group] += test.seconds;
  std::multiset<double, std::greater<>> files;
  for (const auto& [file, seconds] : by_file) files.insert(seconds);
  std::vector<double> ends(gpus, kStartupSeconds);
  for (const double seconds : files) *std::ranges::min_element(ends) += seconds;
  if (scenario.loss_at) {
    const std::vector<double> lost(ends.end() - gpus / kWorkers, ends.end());
    ends.resize(gpus - lost.size());
    for (const double shard : lost) {
      double& free = *std::ranges::min_element(ends);
      if (shard > *scenario.loss_at) free = std::max(free, *scenario.loss_at) + shard;
    }
  }
  return std::ranges::max(ends);
}

class Replay : public testing::TestWithParam<std::tuple<int, bool, Scenario::Order>> {};

TEST_P(Replay, EndsNearTheBound) {
  const auto [gpus, loses, order] = GetParam();
  constexpr int kSeeds = 5;
  double bound = 0, with_redoing = 0, ours = 0, theirs = 0, worst = 0;
  for (uint32_t seed = 1; seed <= kSeeds; ++seed) {
    Scenario scenario{.tests = DrawTests(seed),
                      .on = {"mi300x"},
                      .order = order,
                      .has_history = true,
                      .startup_seconds = kStartupSeconds,
                      .step_seconds = 0.02};
    scenario.workers.assign(kWorkers, absl::StrCat("mi300x:", gpus / kWorkers));
    if (loses) scenario.loss_at = Bound(scenario, gpus) / 2;
    const RunRecord record = Simulation(scenario, seed).Run()[0];
    const double seconds = record.run().wall_seconds();
    with_redoing += std::max(Bound(scenario, gpus), EndOfRedoing(scenario, record)) / kSeeds;
    bound += Bound(scenario, gpus) / kSeeds;
    ours += seconds / kSeeds;
    theirs += StaticShards(scenario, gpus) / kSeeds;
    worst = std::max(worst, seconds / Bound(scenario, gpus));
  }
  std::printf(
      "simulated: keeps_order=%d gpus=%d lost=%d bound=%.0f with_redoing=%.0f muster=%.0f "
      "over_bound=%.3f "
      "worst=%.3f static=%.0f\n",
      order != Scenario::Order::kNone, gpus, loses ? gpus / kWorkers : 0, bound, with_redoing, ours,
      ours / bound, worst, theirs);
  EXPECT_LT(ours, (loses ? 1.08 : 1.05) * bound);
  EXPECT_LT(ours, theirs);
}

INSTANTIATE_TEST_SUITE_P(Gpus, Replay,
                         testing::Combine(testing::Values(8, 32), testing::Bool(),
                                          testing::Values(Scenario::Order::kNone,
                                                          Scenario::Order::kFiles)));

}  // namespace
}  // namespace muster
