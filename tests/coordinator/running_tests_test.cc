#include "coordinator/schedule/leg/running_tests.h"

#include "tests/checks.h"

namespace muster {
namespace {

TEST(Overdue, ATestIsLateByItsHistoryOrElseAfterHalfAMinute) {
  const struct {
    std::optional<double> usual;
    double running;
    bool late;
  } rows[] = {{0.1, 9, false}, {0.1, 11, true}, {20, 59, false},
              {20, 61, true},  {{}, 29, false}, {{}, 31, true}};
  for (const auto& row : rows) {
    TestTable tests;
    tests.Add({.id = "t"}, 0, row.usual);
    SlotRecord slot = {.busy_since = 100};
    slot.holdings.started.push_back(0);
    const auto overdue = OverdueTests({{1, &slot}}, tests, 100 + row.running, 90);
    ASSERT_EQ(overdue.size(), row.late ? 1 : 0) << row.running;
    if (row.late) {
      EXPECT_EQ(overdue[0].began(), 10);
      EXPECT_EQ(overdue[0].has_usual_seconds(), row.usual.has_value());
    }
  }
}

TEST(LongestWait, IsWhatATestHasLeftOrElseHowLateItIs) {
  TestTable tests;
  tests.Add({.id = "t"}, 0, 20);
  SlotRecord slot = {.busy_since = 100};
  EXPECT_EQ(LongestWait({{1, &slot}}, tests, 105), 0);
  slot.holdings.started.push_back(0);
  EXPECT_EQ(LongestWait({{1, &slot}}, tests, 105), 15);
  EXPECT_EQ(LongestWait({{1, &slot}}, tests, 150), 30);
}

}  // namespace
}  // namespace muster
