#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/reports/news.h"
#include "client/reports/phrases.h"
#include "client/reports/progress.h"
#include "client/reports/table.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

constexpr double kFrameSeconds = 0.09;
constexpr size_t kBarWidth = 16;

// A line that wrapped could not be found again to erase it.
constexpr char kWrapOff[] = "\x1b[?7l";
constexpr char kWrapOn[] = "\x1b[?7h";
// The cursor rests on the first redrawn line, so whoever has the terminal next can erase them so.
constexpr char kErase[] = "\r\x1b[J";

class LiveProgress : public Progress {
 public:
  LiveProgress(const RunRecord& record, Paint paint)
      : record_(record), paint_(paint), news_(record, paint) {}
  ~LiveProgress() override { Terminal::Print((drawn_at_ > 0 ? kErase : "") + news_.TakeAll()); }

  void Observe(const Change& change) override { news_.Observe(change); }
  void Say(const std::string& text) override { news_.Add(PrintableLine(text)); }

  void Tick(double seconds) override {
    if (seconds < drawn_at_ + kFrameSeconds) return;
    const Terminal::Turn turn;
    if (!turn) return;
    drawn_at_ = seconds;
    const std::vector<std::string> lines = Lines(seconds);
    Terminal::Print(absl::StrCat(kErase, news_.Take(seconds), kWrapOff, absl::StrJoin(lines, "\n"),
                                 "\n", kWrapOn, "\x1b[", lines.size(), "A"));
  }

 private:
  Row RowOf(const RunRecord::Leg& leg) const {
    const v1::Leg& summary = leg.summary;
    const std::string title = paint_.Bold(LegTitle(summary));
    if (summary.status() == v1::STATUS_QUEUED) return {title, PrintableLine(summary.reason())};
    if (IsFinal(summary.status())) {
      return {title, absl::StrCat(paint_.As(summary.status(), Name(summary.status())), "  ",
                                  leg.tests.empty() ? PrintableLine(summary.reason())
                                                    : DescribeCounts(leg.counts, paint_))};
    }
    if (leg.tests.empty()) return {title, "listing its tests"};
    const size_t filled = kBarWidth * Finished(leg.counts) / leg.tests.size();
    const uint32_t failures = Failures(leg.counts);
    return {
        title,
        "[" + std::string(filled, '#') + paint_.Faint(std::string(kBarWidth - filled, '-')) + "]",
        DescribeShare(leg),
        absl::StrCat(failures == 0 ? "" : paint_.Bad(absl::StrCat(failures, " failed  ")),
                     Plural(summary.slots(), "slot"), "  ", DescribeTimeLeft(summary))};
  }

  std::vector<std::string> Lines(double seconds) const {
    std::vector<const RunRecord::Leg*> legs;
    for (const RunRecord::Leg& leg : record_.legs()) legs.push_back(&leg);
    const size_t room = std::max(Terminal::Rows() - 3, 1);
    const size_t hidden = legs.size() - std::min(legs.size(), room);
    if (hidden > 0) {
      std::stable_partition(legs.begin(), legs.end(), [](const auto* leg) {
        return leg->summary.status() == v1::STATUS_RUNNING;
      });
      legs.resize(room);
    }
    std::vector<Row> rows;
    rows.reserve(legs.size() + 1);
    for (const RunRecord::Leg* leg : legs) rows.push_back(RowOf(*leg));
    rows.push_back({paint_.Faint(FormatSeconds(seconds) +
                                 (hidden == 0 ? "" : ", and " + Plural(hidden, "more leg")))});
    std::vector<std::string> lines = AlignRows(rows);
    for (const RunRecord::Leg* leg : legs) {
      for (const v1::Leg::Overdue& test : leg->summary.overdue()) {
        if (lines.size() > room || IsFinal(leg->summary.status())) break;
        lines.push_back(DescribeOverdue(record_.run(), leg->summary, test, paint_));
      }
    }
    return lines;
  }

  const RunRecord& record_;
  const Paint paint_;
  News news_;
  double drawn_at_ = 0;
};

}  // namespace

std::unique_ptr<Progress> MakeLiveProgress(const RunRecord& record, Paint paint) {
  return std::make_unique<LiveProgress>(record, paint);
}

}  // namespace muster
