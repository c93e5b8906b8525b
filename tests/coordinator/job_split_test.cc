#include "coordinator/schedule/leg/job_split.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/checks.h"
#include "tests/sim/replayed_job.h"

namespace muster {
namespace {

struct List {
  explicit List(uint32_t seed) : drawn(DrawReplayedJob(seed)) {
    for (const ReplayedTest& test : drawn) ids.push_back(absl::StrCat(test.file, "::", ids.size()));
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> rounding(0.99, 1.01);
    for (size_t i = 0; i < drawn.size(); ++i) {
      tests.push_back({ids[i], drawn[i].file, "", drawn[i].seconds * rounding(random)});
    }
  }

  std::vector<ReplayedTest> drawn;
  std::vector<std::string> ids;
  std::vector<TestToSplit> tests;
};

std::map<std::string_view, uint32_t> JobsById(const std::vector<TestToSplit>& tests) {
  const std::vector<uint32_t> jobs = SplitBetweenJobs(tests, 8, 0);
  std::map<std::string_view, uint32_t> by_id;
  for (size_t i = 0; i < tests.size(); ++i) by_id[tests[i].id] = jobs[i];
  return by_id;
}

TEST(JobSplit, BalancesTheReplayedJobAndCutsFewFiles) {
  double worst = 0;
  for (uint32_t seed = 1; seed <= 20; ++seed) {
    const List list(seed);
    const std::vector<uint32_t> jobs = SplitBetweenJobs(list.tests, 8, 0);
    std::vector<double> loads(8);
    std::set<std::string> files;
    std::set<std::pair<std::string, uint32_t>> pieces;
    for (size_t i = 0; i < jobs.size(); ++i) {
      loads.at(jobs[i]) += list.drawn[i].seconds;
      files.insert(list.drawn[i].file);
      pieces.emplace(list.drawn[i].file, jobs[i]);
    }
    worst = std::max(worst, std::ranges::max(loads) / (kReplayedSeconds / 8));
    EXPECT_LT(pieces.size(), 1.4 * static_cast<double>(files.size())) << seed;
  }
  std::printf("the slowest of 8 shards is at most %.1f%% above the mean\n", 100 * (worst - 1));
  EXPECT_LT(worst, 1.03);
}

TEST(JobSplit, IgnoresTheOrderOfTheListAndKeepsGroupsWhole) {
  List list(1);
  for (size_t i = 0; i < list.tests.size(); ++i) {
    if (i % 100 == 0) list.tests[i].group = "one";
    if (i % 3 == 0) list.tests[i].seconds.reset();
  }
  const auto expected = JobsById(list.tests);
  for (size_t i = 0; i < list.ids.size(); i += 100) {
    EXPECT_EQ(expected.at(list.ids[i]), expected.at(list.ids[0]));
  }
  std::shuffle(list.tests.begin(), list.tests.end(), std::mt19937(2));
  EXPECT_EQ(JobsById(list.tests), expected);
}

TEST(JobSplit, CutsOneFileWithNoHistoryEvenly) {
  List list(1);
  list.tests.resize(800);
  for (TestToSplit& test : list.tests) test = {test.id, "only"};
  const std::vector<uint32_t> jobs = SplitBetweenJobs(list.tests, 8, 3);
  for (uint32_t job = 0; job < 8; ++job) EXPECT_EQ(std::ranges::count(jobs, job), 100);
}

}  // namespace
}  // namespace muster
