#include "common/model/judgement.h"

#include "tests/checks.h"

namespace muster {
namespace {

TEST(Judgement, ALegIsGreenOnlyWithEvidenceOfEachPart) {
  LegEvidence whole = {.has_list = true,
                       .has_exits = true,
                       .has_artifacts = true,
                       .has_session = true,
                       .has_baseline = true};
  whole.counts.set_listed(1);
  whole.counts.set_passed(1);
  EXPECT_EQ(JudgeLeg(whole).status, v1::STATUS_PASSED);
  for (const auto part :
       {&LegEvidence::has_list, &LegEvidence::has_exits, &LegEvidence::has_artifacts,
        &LegEvidence::has_session, &LegEvidence::has_baseline}) {
    LegEvidence lacking = whole;
    lacking.*part = false;
    EXPECT_EQ(JudgeLeg(lacking).status, v1::STATUS_INCOMPLETE);
  }
  whole.counts.set_listed(2);
  EXPECT_EQ(JudgeLeg(whole).reason, "1 test did not run");
  EXPECT_EQ(JudgeLeg({.may_be_empty = true}).status, v1::STATUS_INCOMPLETE);
}

TEST(Judgement, ARunIsGreenOnlyIfEachLegIsOrIsForgiven) {
  const struct {
    uint32_t tests;  // Of a leg that passed.
    v1::Status other;
    bool available_only;
    v1::Status run;
  } rows[] = {
      {1, v1::STATUS_WITHHELD, false, v1::STATUS_PASSED},
      {0, v1::STATUS_WITHHELD, false, v1::STATUS_WITHHELD},
      {1, v1::STATUS_UNAVAILABLE, false, v1::STATUS_INCOMPLETE},
      {1, v1::STATUS_UNAVAILABLE, true, v1::STATUS_PASSED},
      {0, v1::STATUS_UNAVAILABLE, true, v1::STATUS_INCOMPLETE},
      {1, v1::STATUS_RUNNING, true, v1::STATUS_INCOMPLETE},
      {1, v1::STATUS_FAILED, true, v1::STATUS_FAILED},
  };
  for (const auto& row : rows) {
    v1::Run run;
    run.add_legs()->set_status(v1::STATUS_PASSED);
    run.mutable_legs(0)->mutable_counts()->set_listed(row.tests);
    run.add_legs()->set_status(row.other);
    EXPECT_EQ(JudgeRun(run, row.available_only), row.run) << row.tests << " " << row.other;
  }
}

}  // namespace
}  // namespace muster
