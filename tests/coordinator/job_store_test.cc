#include "coordinator/store/job_store.h"

#include <cstdio>
#include <filesystem>
#include <random>

#include "absl/strings/str_format.h"
#include "client/jobs/job_files.h"
#include "tests/checks.h"

namespace muster {
namespace {

constexpr int kTests = 100'000;

// Long, and made of words and parameters in no order, as those of a torch suite are.
std::vector<std::string> DrawIds() {
  std::mt19937 random(1);
  const std::vector<std::string> words = {"linear", "compile", "float8",  "int4",  "weight",
                                          "scaled", "cuda",    "dynamic", "group", "backward"};
  const auto word = [&] { return words[random() % words.size()]; };
  std::vector<std::string> ids;
  std::string function;
  for (int i = 0; i < kTests; ++i) {
    if (i % 20 == 0) {
      function = absl::StrFormat("test/quantization/test_%d.py::TestCase::test_%s_%s_%s_%d",
                                 i / 400, word(), word(), word(), i / 20);
    }
    ids.push_back(absl::StrFormat("%s[%s-shape%d-torch.%s-%d]", function, word(), i % 20, word(),
                                  16 << random() % 8));
  }
  return ids;
}

// Each leg's tests pass, in random times, but for a few.
v1::HistoryFile AddPush(const v1::HistoryFile& before, const std::vector<std::string>& ids,
                        const std::vector<std::string>& models, const std::string& commit) {
  std::mt19937 random(before.runs());
  std::lognormal_distribution<double> seconds(-3, 2);
  v1::Run run;
  run.set_project("p");
  run.set_trusted(true);
  run.mutable_trigger()->set_event(v1::EVENT_PUSH);
  run.mutable_trigger()->set_ref("refs/heads/main");
  run.mutable_trigger()->set_commit(commit);
  v1::JobRecord job;
  for (const std::string& model : models) {
    v1::Leg& leg = *run.add_legs();
    leg.set_index(run.legs_size() - 1);
    leg.set_hardware(model);
    leg.mutable_whole()->set_tests(ids.size());
    v1::RunEvent::Listed& listed = *job.add_events()->mutable_listed();
    listed.set_leg(leg.index());
    for (const std::string& id : ids) {
      v1::RunEvent::Result& result = *job.add_events()->mutable_result();
      result.set_leg(leg.index());
      result.set_test(listed.ids_size());
      result.set_id(id);
      result.set_outcome(random() % 500 == 0 ? v1::OUTCOME_FAILED : v1::OUTCOME_PASSED);
      result.set_seconds(seconds(random));
      listed.add_ids(id);
      v1::Baseline::Test& test = *(*job.mutable_baselines())[leg.index()].add_tests();
      test.set_id(id);
      test.set_outcome(result.outcome());
    }
  }
  const v1::JobRecord* jobs[] = {&job};
  return JobStore::Create(before, run.trigger()).value().Absorb(run, jobs).value();
}

TEST(JobStore, TheHistoryOfAHundredThousandTestsOnThreeLegsIsUnderTwoMegabytes) {
  const std::vector<std::string> ids = DrawIds();
  v1::HistoryFile history;
  for (const char digit : {'a', 'b'}) {
    history = AddPush(history, ids, {"cpu", "h100", "mi300x"}, std::string(40, digit));
  }
  const ScratchDirectory folder = ScratchDirectory::Create(testing::TempDir()).value();
  const std::string path = folder.path() + "/history";
  ASSERT_EQ(WriteHistoryFile(path, history), absl::OkStatus());
  std::printf("the history takes %.2f MB\n",
              static_cast<double>(std::filesystem::file_size(path)) / 1e6);
  EXPECT_LT(std::filesystem::file_size(path), 2'000'000);
  EXPECT_EQ(ReadHistoryFile(path).value().contents.ids_size(), kTests);
}

TEST(JobStore, ForgetsOldCommitsAndTheTestsThatOnlyTheyHad) {
  v1::HistoryFile history = AddPush({}, {"gone", "stays"}, {"cpu"}, "first");
  for (int commit = 0; commit < 10; ++commit) {
    EXPECT_THAT(history.ids(), testing::Contains("gone"));
    history = AddPush(history, {"stays"}, {"cpu"}, absl::StrCat(commit));
  }
  EXPECT_THAT(history.ids(), ElementsAre("stays"));
  EXPECT_EQ(history.series(0).commits_size(), 10);
  EXPECT_EQ(history.runs(), 11);
}

TEST(JobStore, RefusesAHistoryThatNamesATestItLacks) {
  v1::HistoryFile history = AddPush({}, {"a"}, {"cpu"}, "first");
  history.clear_ids();
  EXPECT_TRUE(absl::IsDataLoss(JobStore::Create(history, {}).status()));
}

}  // namespace
}  // namespace muster
