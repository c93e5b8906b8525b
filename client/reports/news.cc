#include "client/reports/news.h"

#include "absl/strings/str_cat.h"
#include "client/reports/phrases.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"

namespace muster {

void News::Observe(const Progress::Change& change) {
  const RunRecord::Leg& leg = record_.legs()[change.leg];
  if (change.kind == v1::RunEvent::kOutput) lines_ += output_.Add(change.output);
  if (change.kind == v1::RunEvent::kResult) AddResult(leg, leg.tests[change.test]);
  // A usage error ends its leg at once, and is said once, at the end.
  if (change.kind == v1::RunEvent::kError && !leg.errors.back().usage()) {
    Add(absl::StrCat(paint_.Bad("ERROR"), " ", LegTitle(leg.summary), ": ",
                     TitleOf(leg.errors.back())));
  }
}

void News::AddResult(const RunRecord::Leg& leg, const RunRecord::Test& test) {
  std::string why;
  if (test.outcome == v1::OUTCOME_UNSPECIFIED) {
    if (test.attempts().empty()) return;
    const v1::Attempt& last = test.attempts().back();
    if (last.outcome() == v1::OUTCOME_PASSED || last.interrupted() ||
        last.check() != v1::CHECK_UNSPECIFIED) {
      return;
    }
    // Of a repeated test, only the first failure is news.
    if (record_.repeat() > 0 && (!IsFailure(last.outcome()) || test.FailureRate().failures > 1)) {
      return;
    }
    why = last.message();
  } else {
    const bool notable = IsFailure(test.outcome) || test.verdict == v1::VERDICT_FLAKY ||
                         (test.xpassed && !test.reused);
    if (!notable && (!leg.summary.verbose() || test.outcome == v1::OUTCOME_NOT_RUN)) return;
    why = test.reused ? Name(test.outcome) + " in " + test.reused->run() : test.Message();
  }
  Add(absl::StrCat(Badge(test, paint_), " ", LegTitle(leg.summary), " ", PrintableLine(test.id),
                   why.empty() ? "" : paint_.Faint(" - " + TitleOf(why))));
}

std::string News::Take(double seconds_since_start) {
  if (seconds_since_start >= flushed_at_ + 1) {
    flushed_at_ = seconds_since_start;
    lines_ += output_.Flush(/*all=*/false);
  }
  return std::exchange(lines_, {});
}

std::string News::TakeAll() { return std::exchange(lines_, {}) + output_.Flush(/*all=*/true); }

}  // namespace muster
