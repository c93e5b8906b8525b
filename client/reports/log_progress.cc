#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/reports/news.h"
#include "client/reports/phrases.h"
#include "client/reports/progress.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

// Often enough for a CI system not to take the job for hung.
constexpr double kReminderSeconds = 30;

class LogProgress : public Progress {
 public:
  LogProgress(const RunRecord& record, Paint paint)
      : record_(record), paint_(paint), said_(record.legs().size()), news_(record, paint) {}
  ~LogProgress() override { Terminal::Print(news_.TakeAll()); }

  void Observe(const Change& change) override {
    news_.Observe(change);
    if (change.kind == v1::RunEvent::kLeg) {
      SayIfChanged(change.leg);
      SayNewlyOverdue(record_.legs()[change.leg].summary);
    }
    if (change.kind != v1::RunEvent::kRun) return;
    for (size_t index = 0; index < said_.size(); ++index) {
      if (IsFinal(record_.legs()[index].summary.status())) SayIfChanged(index);
    }
  }

  void Tick(double seconds) override {
    const Terminal::Turn turn;
    if (!turn) return;
    if (seconds >= remind_at_) {
      remind_at_ = seconds + kReminderSeconds;
      for (const RunRecord::Leg& leg : record_.legs()) Remind(leg, seconds);
    }
    Terminal::Print(news_.Take(seconds));
  }

  void Say(const std::string& text) override {
    Terminal::Print(news_.TakeAll() + PrintableLine(text) + "\n");
  }

 private:
  std::string State(const RunRecord::Leg& leg) const {
    const v1::Leg& summary = leg.summary;
    if (summary.status() == v1::STATUS_QUEUED) return PrintableLine(summary.reason());
    if (summary.status() == v1::STATUS_RUNNING) {
      if (leg.tests.empty()) return "";
      return Plural(leg.tests.size(), "test") + " on " + PrintableLine(summary.hardware());
    }
    return paint_.As(summary.status(), Name(summary.status())) +
           (summary.reason().empty() ? "" : ": " + PrintableLine(summary.reason()));
  }

  void SayIfChanged(size_t index) {
    const RunRecord::Leg& leg = record_.legs()[index];
    if (std::ranges::any_of(leg.errors, &v1::LegError::usage)) return;
    const std::string state = State(leg);
    if (state.empty() || std::exchange(said_[index], state) == state) return;
    news_.Add(LegTitle(leg.summary) + ": " + state);
  }

  void SayNewlyOverdue(const v1::Leg& leg) {
    for (const v1::Leg::Overdue& test : leg.overdue()) {
      if (overdue_.emplace(leg.index(), test.id()).second) {
        news_.Add(DescribeOverdue(record_.run(), leg, test, paint_));
      }
    }
  }

  void Remind(const RunRecord::Leg& leg, double seconds) {
    if (IsFinal(leg.summary.status())) return;
    const std::string left = DescribeTimeLeft(leg.summary);
    news_.Add(absl::StrCat(LegTitle(leg.summary), " after ", FormatSeconds(seconds), ": ",
                           leg.summary.status() == v1::STATUS_QUEUED ? State(leg)
                           : leg.tests.empty()                       ? "listing its tests"
                                                                     : DescribeShare(leg) + " done",
                           left.empty() ? "" : ", " + left));
  }

  const RunRecord& record_;
  const Paint paint_;
  std::vector<std::string> said_;
  std::set<std::pair<uint32_t, std::string>> overdue_;
  News news_;
  double remind_at_ = kReminderSeconds;
};

}  // namespace

std::unique_ptr<Progress> MakeLogProgress(const RunRecord& record, Paint paint) {
  return std::make_unique<LogProgress>(record, paint);
}

}  // namespace muster
