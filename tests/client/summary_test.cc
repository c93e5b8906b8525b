#include "client/reports/summary.h"

#include "client/reports/json.h"
#include "tests/client/records.h"

namespace muster {
namespace {

using testing::Not;

std::string SummaryOf(const RunRecord& record, bool colour = false) {
  return FormatSummary(
      record, [](const auto&, const auto&) { return "again"; }, Paint(colour));
}

TEST(Summary, HasPytestsClosingSectionsWithNoControlCodeButColour) {
  const RunRecord record = RecordOf(
      {R"(session { end { summary: "\033[33mwarnings\033[0m\n\033]0;title\007\033[2J" } })"});
  EXPECT_THAT(SummaryOf(record), HasSubstr("\nwarnings\n\\x1b]0;title\\x07\\x1b[2J\n"));
  EXPECT_THAT(SummaryOf(record), Not(HasSubstr("\x1b")));
  EXPECT_THAT(SummaryOf(record, /*colour=*/true),
              HasSubstr("\x1b[33mwarnings\x1b[0m\n\\x1b]0;title\\x07\\x1b[2J\x1b[0m\n"));
  EXPECT_THAT(FormatJson(record), HasSubstr(R"("summary":"warnings\n)"));
}

TEST(Summary, NamesTheLegOfEachClosingSectionWhenThereAreSeveral) {
  EXPECT_THAT(SummaryOf(RecordOf({"session { leg: 1 end { summary: 'slowest' } }"}, 2)),
              HasSubstr("\ntwo:\nslowest\n"));
}

TEST(Summary, NamesEachInterruptedTestWithItsStackAndOutput) {
  const RunRecord record =
      RecordOf({"result { test: 1 outcome: OUTCOME_NOT_RUN attempt { outcome: OUTCOME_NOT_RUN "
                "interrupted: true worker: 'w' traceback: 'in wait' output: 'connecting' } }"});
  EXPECT_THAT(
      SummaryOf(record),
      testing::ContainsRegex("INTERRUPTED one b .* on w.\n    in wait\n\n    connecting\n"));
  EXPECT_THAT(FormatJson(record), HasSubstr(R"("interrupted":true)"));
}

TEST(Summary, GivesTheSeeds) {
  const RunRecord record = RecordOf({"leg { name: 'one' seeds { key: '--seed' value: '7' } }"});
  EXPECT_THAT(SummaryOf(record), HasSubstr("one ran with --seed=7\n"));
  EXPECT_THAT(FormatJson(record), HasSubstr(R"("seeds":{"--seed":"7"})"));
}

}  // namespace
}  // namespace muster
