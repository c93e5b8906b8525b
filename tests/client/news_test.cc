#include "client/reports/news.h"

#include "client/reports/phrases.h"
#include "tests/client/records.h"

namespace muster {
namespace {

class NewsTest : public testing::Test {
 protected:
  std::string After(const std::vector<std::string>& events) {
    for (const std::string& text : events) {
      const v1::RunEvent event = Event(text);
      EXPECT_TRUE(record_.Apply(event).ok());
      news_.Observe(Progress::Change::Of(event));
    }
    return news_.Take(0);
  }

  RunRecord record_ = RecordOf({});
  News news_{record_, Paint(false)};
};

constexpr char kPass[] = "result { attempt { outcome: OUTCOME_PASSED } outcome: OUTCOME_PASSED }";

TEST_F(NewsTest, LeavesOutPassesAndUsageErrors) {
  EXPECT_EQ(After({kPass, "error { error { message: 'no such option' usage: true } }"}), "");
}

TEST_F(NewsTest, HasALineForEachTestOfAVerboseLeg) {
  EXPECT_EQ(After({"leg { name: 'one' verbose: true }", kPass,
                   "result { test: 1 outcome: OUTCOME_SKIPPED reason: 'no GPU' }"}),
            "PASSED one a\nSKIPPED one b - no GPU\n");
}

TEST_F(NewsTest, ShowsAnUnexpectedPassAsOne) {
  EXPECT_EQ(After({kPass,
                   "result { test: 1 attempt { outcome: OUTCOME_PASSED xpassed: true } "
                   "outcome: OUTCOME_PASSED }"}),
            "XPASSED one b\n");
  EXPECT_EQ(DescribeCounts(record_.legs()[0].counts, Paint(false)), "1 passed, 1 xpassed");
}

TEST_F(NewsTest, MarksOutputBySlotOnceThereAreSeveralAndKeepsLinesWhole) {
  EXPECT_EQ(After({R"(output { worker: 'w' text: '1%\r100%\r\nhal' })"}), "100%\n");
  EXPECT_EQ(After({R"(output { worker: 'w' slot: 1 text: '\033[2J\n' })",
                   R"(output { worker: 'w' text: 'f\n' })"}),
            "[w:1] \\x1b[2J\n[w:0] half\n");
}

TEST_F(NewsTest, PrintsAnUnfinishedLineAfterAWhile) {
  EXPECT_EQ(After({"output { text: 'waiting' }"}), "");
  EXPECT_EQ(news_.Take(1), "");
  EXPECT_EQ(news_.Take(2), "waiting\n");
  EXPECT_EQ(After({"output { text: 'end' }"}), "");
  EXPECT_EQ(news_.TakeAll(), "end\n");
}

TEST(Progress, NamesAnOverdueTest) {
  const v1::RunEvent event = Event(
      "leg { name: 'one' status: STATUS_RUNNING overdue { id: 'a' worker: 'w' usual_seconds: 2 } "
      "}");
  for (const auto make : {MakeLiveProgress, MakeLogProgress}) {
    RunRecord record = RecordOf({});
    ASSERT_TRUE(record.Apply(event).ok());
    testing::internal::CaptureStdout();
    {
      const std::unique_ptr<Progress> progress = make(record, Paint(false));
      progress->Observe(Progress::Change::Of(event));
      progress->Tick(1);
    }
    EXPECT_THAT(testing::internal::GetCapturedStdout(),
                testing::ContainsRegex("OVERDUE one a .* on w, usually 2"));
  }
}

}  // namespace
}  // namespace muster
