#include "client/run_record.h"

#include "tests/client/records.h"

namespace muster {
namespace {

TEST(RunRecord, WithoutTheEndOfItsLogIsIncompleteAndTheRestHasNotRun) {
  RunRecord record =
      RecordOf({"result { attempt { outcome: OUTCOME_PASSED } outcome: OUTCOME_PASSED }"});
  record.Abandon(v1::STATUS_INCOMPLETE, "gone", 1);
  EXPECT_EQ(record.run().status(), v1::STATUS_INCOMPLETE);
  EXPECT_EQ(record.legs()[0].tests[0].outcome, v1::OUTCOME_PASSED);
  EXPECT_EQ(record.legs()[0].tests[1].outcome, v1::OUTCOME_NOT_RUN);
  EXPECT_EQ(record.legs()[0].errors.at(0).kind(), v1::ERROR_KIND_FLEET);
}

TEST(RunRecord, KeepsAFailureThatNeverGotItsRetry) {
  RunRecord record = RecordOf({"result { attempt { outcome: OUTCOME_CRASHED } }"});
  record.Abandon(v1::STATUS_INCOMPLETE, "gone", 1);
  EXPECT_EQ(record.run().status(), v1::STATUS_FAILED);
  EXPECT_EQ(record.legs()[0].counts.crashed(), 1);
  EXPECT_EQ(record.legs()[0].counts.not_run(), 1);
}

TEST(RunRecord, RefusesAnEventAboutWhatWasNeverListed) {
  EXPECT_FALSE(RecordOf({}).Apply(Event("result { test: 2 }")).ok());
  EXPECT_FALSE(RecordOf({}).Apply(Event("warning { leg: 1 }")).ok());
}

TEST(RunRecord, GivesAUsageErrorOnceHoweverManyLegsHadIt) {
  EXPECT_THAT(RecordOf({"error { error { message: 'no such option' usage: true } }",
                        "error { leg: 1 error { message: 'no such option' usage: true } }",
                        "error { leg: 1 error { message: 'another' } }"},
                       2)
                  .UsageErrors(),
              ElementsAre("no such option"));
}

}  // namespace
}  // namespace muster
