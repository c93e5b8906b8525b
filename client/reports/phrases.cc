#include "client/reports/phrases.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/cause_line.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "re2/re2.h"

namespace muster {

std::string LegTitle(const v1::Leg& leg) {
  return PrintableLine(leg.name()) + (leg.simulated() ? " (simulated)" : "");
}

std::string DescribeCounts(const v1::Counts& counts, const Paint& paint) {
  const auto part = [](uint32_t count, const char* word) {
    return count == 0 ? "" : absl::StrCat(count, " ", word);
  };
  const std::string flaky = paint.Doubtful(part(counts.flaky(), "flaky"));
  std::vector<std::string> parts = {part(counts.passed() - counts.xpassed(), "passed") +
                                        (flaky.empty() ? "" : " (" + flaky + ")"),
                                    paint.Bad(part(counts.failed(), "failed")),
                                    paint.Bad(part(counts.crashed(), "crashed")),
                                    paint.Bad(part(counts.timed_out(), "timed out")),
                                    paint.Doubtful(part(counts.excused(), "of those excused")),
                                    part(counts.skipped(), "skipped"),
                                    part(counts.xfailed(), "xfailed"),
                                    paint.Doubtful(part(counts.xpassed(), "xpassed")),
                                    paint.Doubtful(part(counts.not_run(), "not run"))};
  std::erase(parts, "");
  return absl::StrJoin(parts, ", ") +
         (counts.reused() == 0 ? "" : "; " + part(counts.reused(), "of those reused"));
}

std::string DescribeShare(const RunRecord::Leg& leg) {
  return absl::StrCat(Finished(leg.counts), "/", leg.counts.listed());
}

std::string DescribeTimeLeft(const v1::Leg& leg) {
  if (!leg.has_remaining_seconds()) return "";
  return "about " + FormatSeconds(leg.remaining_seconds()) + " left";
}

std::string Badge(const RunRecord::Test& test, const Paint& paint) {
  if (test.outcome == v1::OUTCOME_UNSPECIFIED) return paint.Doubtful("AGAIN");
  if (test.reused) return paint.Faint("REUSED");
  if (test.verdict == v1::VERDICT_FLAKY) return paint.Doubtful("FLAKY");
  if (test.xpassed) return paint.Doubtful("XPASSED");
  if (test.outcome == v1::OUTCOME_PASSED && test.verdict == v1::VERDICT_UNSPECIFIED) {
    return paint.As(v1::STATUS_PASSED, "PASSED");
  }
  if (test.LastFailure() == nullptr) {
    return paint.Doubtful(absl::AsciiStrToUpper(Name(test.outcome)));
  }
  const bool is_new = test.verdict == v1::VERDICT_NEW;
  const std::string word = absl::StrReplaceAll(
      absl::AsciiStrToUpper(is_new ? Name(test.outcome) : Name(test.verdict)), {{"_", " "}});
  return test.excused ? paint.Doubtful(word) : paint.Bad(word);
}

std::string DescribeOverdue(const v1::Run& run, const v1::Leg& leg, const v1::Leg::Overdue& test,
                            const Paint& paint) {
  const absl::Time submitted =
      absl::FromUnixSeconds(run.submitted().seconds()) + absl::Nanoseconds(run.submitted().nanos());
  const double seconds = absl::ToDoubleSeconds(absl::Now() - submitted) - test.began();
  return absl::StrCat(
      paint.Doubtful("OVERDUE"), " ", LegTitle(leg), " ", PrintableLine(test.id()),
      paint.Faint(absl::StrCat(
          " (", FormatSeconds(std::max(seconds, 0.0)), " on ", PrintableLine(test.worker()),
          test.has_usual_seconds() ? ", usually " + FormatSeconds(test.usual_seconds()) : "",
          ")")));
}

std::vector<std::string> SeedOptions(const v1::Leg& leg) {
  std::vector<std::string> options;
  for (const auto& [option, value] : leg.seeds()) {
    options.push_back(absl::StrCat(option, "=", value));
  }
  std::ranges::sort(options);
  return options;
}

std::string PlainText(std::string_view bytes) { return Printable(Uncoloured(std::string(bytes))); }

std::string Headline(std::string_view text) {
  constexpr size_t kMaxBytes = 200;
  const std::string line = Uncoloured(std::string(text.substr(0, text.find('\n'))));
  size_t end = std::min(line.size(), kMaxBytes);
  while (end > 0 && (line[end] & 0xc0) == 0x80) --end;
  return PrintableLine(line.substr(0, end)) + (end < line.size() ? "..." : "");
}

std::string TitleOf(std::string_view message) {
  const std::string_view cause = CauseInMessage(message);
  static const LazyRE2 kRules = {R"((?:\s+[-=_*#~]{4,})+(?:\s+|$)|\s*\n\s*)", RE2::Latin1};
  static const LazyRE2 kHeading = {R"(:(?: [-=_*#~]{4,}(?: .* [-=_*#~]{4,})?)?$)", RE2::Latin1};
  std::string title(cause);
  // As with GoogleTest, what it introduces is on the next lines.
  if (RE2::PartialMatch(title, *kHeading)) {
    title = message.substr(cause.data() - message.data(), kMaxMessageBytes);
  }
  RE2::GlobalReplace(&title, *kRules, " ");
  absl::StripTrailingAsciiWhitespace(&title);
  return Headline(title);
}

std::string TitleOf(const v1::LegError& error) {
  const std::string title = TitleOf(error.message());
  const bool says_why = !error.path().empty() || error.kind() != v1::ERROR_KIND_SETUP;
  const std::string_view cause = says_why ? "" : CauseInOutput(error.output());
  return cause.empty() ? title : title + ": " + Headline(cause);
}

std::string DescribeMissing(const RunRecord::Leg& leg, size_t most) {
  std::string text;
  for (const auto& [now, ids] :
       {std::pair("skipped", &leg.missing.skipped()), {"absent", &leg.missing.absent()}}) {
    if (ids->empty()) continue;
    absl::StrAppend(&text, LegTitle(leg.summary), ": ", Plural(ids->size(), "test"),
                    " passed on main and ", ids->size() == 1 ? "is" : "are", " now ", now, "\n");
    const size_t shown = std::min<size_t>(ids->size(), most);
    for (size_t i = 0; i < shown; ++i) text += "    " + PrintableLine(ids->Get(i)) + "\n";
    if (shown < static_cast<size_t>(ids->size())) {
      absl::StrAppend(&text, "    and ", ids->size() - shown, " more\n");
    }
  }
  return text;
}

std::string DescribeFindings(const v1::Run& run) {
  std::string text;
  for (const v1::RuleFinding& finding : run.rules()) {
    text += PrintableLine(absl::StrCat("rule at ", finding.rule(), " (", Headline(finding.reason()),
                                       "): ", finding.message())) +
            "\n";
  }
  return text;
}

}  // namespace muster
