#include "common/model/cause_line.h"

#include "tests/checks.h"

namespace muster {
namespace {

TEST(CauseLine, IsNeverARuleOrABanner) {
  EXPECT_EQ(CauseInMessage("\n=====\nValueError: no\n-----"), "ValueError: no");
  EXPECT_EQ(CauseInOutput("start\nout of memory\n=======\n== \n"), "out of memory");
  EXPECT_EQ(CauseInOutput("FAILED a.py::b\n===== 1 failed in 0.1s =====\n"), "FAILED a.py::b");
  EXPECT_EQ(CauseInOutput("======\n"), "");
}

TEST(CauseLine, IsTheExceptionOfTheProcessThatFailed) {
  const std::string inner =
      "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\nKeyError: 'w'\n";
  EXPECT_EQ(CauseInMessage("ProcessRaisedException: \n\n-- Process 1 terminated:\n" + inner),
            "KeyError: 'w'");
  EXPECT_EQ(
      CauseInOutput(inner + "Traceback (most recent call last):\n  File \"run.py\"\n" +
                    "errors.ChildFailedError: \n======\na.py FAILED\n------\n  rank: 1\n======\n"),
      "KeyError: 'w'");
}

}  // namespace
}  // namespace muster
