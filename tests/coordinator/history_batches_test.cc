#include "coordinator/store/history_batches.h"

#include <algorithm>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace muster {
namespace {

class HistoryBatchesTest : public testing::Test {
 protected:
  void List(uint32_t leg, int tests) {
    v1::RunEvent event;
    event.mutable_listed()->set_leg(leg);
    for (int test = 0; test < tests; ++test) event.mutable_listed()->add_ids(absl::StrCat(test));
    batches_.Add(event, due_);
  }
  void End(uint32_t leg, uint32_t test, v1::Outcome outcome) {
    v1::RunEvent event;
    v1::RunEvent::Result& result = *event.mutable_result();
    result.set_leg(leg);
    result.set_test(test);
    result.set_id(absl::StrCat(test));
    result.set_outcome(outcome);
    result.set_seconds(1);
    batches_.Add(event, due_);
  }

  HistoryBatches batches_;
  std::vector<HistoryEntry> due_;
};

TEST_F(HistoryBatchesTest, AFailureDoesNotWaitForItsNeighbours) {
  List(0, 3);
  End(0, 0, v1::OUTCOME_PASSED);
  End(0, 1, v1::OUTCOME_UNSPECIFIED);  // An attempt that is retried.
  End(0, 1, v1::OUTCOME_FAILED);
  ASSERT_EQ(due_.size(), 1);
  EXPECT_EQ(due_[0].test, "1");
  End(0, 2, v1::OUTCOME_NOT_RUN);
  ASSERT_EQ(due_.size(), 2);
  EXPECT_EQ(due_[1].test, "0");
}

TEST_F(HistoryBatchesTest, EveryResultIsDueOnceInWhateverOrderTestsEnd) {
  constexpr uint32_t kSizes[] = {1, 63, 64, 65, 200};
  std::vector<std::pair<uint32_t, uint32_t>> tests;
  for (uint32_t leg = 0; leg < std::size(kSizes); ++leg) {
    List(leg, kSizes[leg] / 2);
    List(leg, kSizes[leg] - kSizes[leg] / 2);
    for (uint32_t test = 0; test < kSizes[leg]; ++test) tests.emplace_back(leg, test);
  }
  std::shuffle(tests.begin(), tests.end(), std::mt19937(1));
  for (const auto& [leg, test] : tests) End(leg, test, v1::OUTCOME_PASSED);
  std::set<std::pair<uint32_t, std::string>> different;
  for (const HistoryEntry& entry : due_) different.emplace(entry.leg, entry.test);
  EXPECT_EQ(due_.size(), tests.size());
  EXPECT_EQ(different.size(), tests.size());
}

}  // namespace
}  // namespace muster
