#include "client/reports/why.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_join.h"
#include "client/reports/phrases.h"
#include "common/base/duration.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/names.h"

namespace muster {
namespace {

constexpr size_t kMostReasons = 5;
constexpr int kMostMissesShown = 10;

std::string Explain(const RunRecord::Leg& leg, const RunRecord::Test& test) {
  if (test.reused != nullptr) return "was reused from " + test.reused->run();
  if (test.outcome == v1::OUTCOME_UNSPECIFIED) return "has no outcome yet";
  if (test.attempts().empty()) return "did not run: " + test.reason;
  return "ran: " + (leg.summary.reuse() ? test.why : "reuse is off");
}

}  // namespace

absl::StatusOr<std::string> FormatWhy(const RunRecord& record, const std::string& pattern,
                                      bool as_json) {
  const auto matches = [path = std::filesystem::path(pattern).lexically_normal().string(),
                        &pattern](const RunRecord::Test& test) {
    const auto begins = [&](const char* then) { return test.id.starts_with(path + then); };
    return MatchesText(pattern, test.id) || test.id == path || begins("::") || begins("[") ||
           begins(path.ends_with('/') ? "" : "/");
  };
  std::string text;
  nlohmann::ordered_json answer = {{"run", record.run().id()}};
  for (const RunRecord::Leg& leg : record.legs()) {
    std::map<std::string, std::vector<const std::string*>> by_explanation;
    for (const RunRecord::Test& test : leg.tests) {
      if (!matches(test)) continue;
      by_explanation[Explain(leg, test)].push_back(&test.id);
      auto& entry = answer["tests"].emplace_back(nlohmann::ordered_json{
          {"leg", leg.summary.name()}, {"id", test.id}, {"outcome", Name(test.outcome)}});
      if (test.reused != nullptr) entry["reused_from"] = test.reused->run();
      if (!test.why.empty()) entry["why"] = test.why;
    }
    for (const auto& [explanation, ids] : by_explanation) {
      const std::string more =
          ids.size() > 1 ? absl::StrCat(" (and ", ids.size() - 1, " more)") : "";
      absl::StrAppend(&text, PrintableLine(record.run().id()), " ", LegTitle(leg.summary), " ",
                      PrintableLine(absl::StrCat(*ids[0], more, " ", explanation)), "\n");
    }
  }
  if (text.empty()) {
    return Invalid(record.run().id(), " has no test \"", pattern,
                   "\"; give a whole id, a file, a folder or a pattern with *, and perhaps --run");
  }
  if (!as_json) return text;
  return answer.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string DescribeReuse(const RunRecord::Leg& leg) {
  if (!leg.summary.reuse() || leg.summary.has_audit()) return "";
  std::map<std::string_view, size_t> counts;
  std::set<std::string> runs;
  double seconds = 0;
  for (const RunRecord::Test& test : leg.tests) {
    if (!test.why.empty() && !test.attempts().empty()) ++counts[test.why];
    if (test.reused == nullptr) continue;
    runs.insert(PrintableLine(test.reused->run()));
    seconds += test.reused->attempt().seconds();
  }
  if (counts.empty() && runs.empty()) return "";
  std::multimap<size_t, std::string_view, std::greater<>> commonest;
  for (const auto& [why, count] : counts) commonest.emplace(count, why);
  const std::string from =
      runs.size() > kMostReasons ? Plural(runs.size(), "run") : absl::StrJoin(runs, ", ");
  std::string text = absl::StrCat(
      LegTitle(leg.summary), ": ",
      runs.empty() ? "nothing is reused"
                   : absl::StrCat("reused ", Plural(leg.counts.reused(), "result"), " from ", from,
                                  ", which took ", FormatSeconds(seconds)),
      "\n");
  for (size_t shown = 0; const auto& [count, why] : commonest) {
    if (++shown > kMostReasons) {
      return absl::StrCat(text, "    and ", Plural(counts.size() - kMostReasons, "other reason"),
                          "; see `muster why TEST`\n");
    }
    absl::StrAppend(&text, "    ", Plural(count, "test"), " ran: ", PrintableLine(why), "\n");
  }
  return text;
}

std::string DescribeAudit(const v1::Leg& leg) {
  const v1::Leg::Audit& audit = leg.audit();
  if (audit.tests() == 0) return "";
  std::string text =
      absl::StrCat(LegTitle(leg), ": reuse would have left out ", Plural(audit.tests(), "test"),
                   ", which took ", FormatSeconds(audit.seconds()));
  if (audit.misses() == 0) return text + ", and none of them failed\n";
  absl::StrAppend(&text, ", and ", audit.misses(), " of them FAILED:\n");
  for (int i = 0; i < std::min(audit.missed_size(), kMostMissesShown); ++i) {
    absl::StrAppend(&text, "    ", PrintableLine(audit.missed(i)), "\n");
  }
  return text +
         "  Such a test depends on something that is not observed, such as the time or chance. "
         "Name "
         "it in never_reuse.\n";
}

}  // namespace muster
