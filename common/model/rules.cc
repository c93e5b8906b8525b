#include "common/model/rules.h"

#include <algorithm>
#include <compare>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/model/selector.h"
#include "re2/re2.h"

namespace muster {
namespace {

using Version = std::vector<uint64_t>;

// Of its leading numbers: 2.6.0+cu124 is 2.6.
std::optional<Version> VersionOf(const std::string& text) {
  if (absl::AsciiStrToLower(text) == "nightly") return Version{UINT64_MAX};
  Version version;
  re2::StringPiece rest(text);
  for (uint64_t part = 0;
       RE2::Consume(&rest, version.empty() ? R"(v?(\d+))" : R"(\.(\d+))", &part);) {
    version.push_back(part);
  }
  while (version.size() > 1 && version.back() == 0) version.pop_back();
  return version.empty() ? std::nullopt : std::optional(version);
}

// Nothing if the term is malformed.
std::optional<bool> Holds(const std::string& term, const std::string& value) {
  std::string sign, operand;
  if (!RE2::FullMatch(term, R"(\s*([<>]=?|[=!]=|)\s*([^\s<>=!~^].*?)\s*)", &sign, &operand)) {
    return {};
  }
  const std::optional<Version> wanted = VersionOf(operand), found = VersionOf(value);
  if (!sign.starts_with('<') && !sign.starts_with('>')) {
    const bool numeric = !sign.empty() && RE2::FullMatch(operand, R"([\d.]+)");
    return (MatchesText(operand, value) || (numeric && wanted == found)) != (sign == "!=");
  }
  if (!wanted) return {};
  if (!found) return false;
  return *found == *wanted ? sign.ends_with('=') : (*found < *wanted) == sign.starts_with('<');
}

std::vector<std::string> TermsOf(const std::string& condition) {
  return absl::StrSplit(condition, ',');
}

}  // namespace

absl::Status CheckRule(const v1::Rule& rule) {
  if (rule.tests().empty() && rule.ids().empty() && rule.errors().empty()) {
    return Invalid("a rule needs \"tests\", or \"errors\"");
  }
  if (rule.action() == v1::ACTION_UNSPECIFIED || !v1::Action_IsValid(rule.action())) {
    return Invalid("a rule needs an \"action\": skip, xfail or quarantine");
  }
  if (absl::StripAsciiWhitespace(rule.reason()).empty()) {
    return Invalid("a rule needs a \"reason\"");
  }
  if (!rule.on().empty()) RETURN_IF_ERROR(Selector::Parse(rule.on()).status());
  for (const auto& [axis, condition] : rule.matrix()) {
    if (std::ranges::all_of(TermsOf(condition),
                            [](const auto& term) { return Holds(term, "").has_value(); })) {
      continue;
    }
    return Invalid("cannot read ", axis, " = \"", condition,
                   R"("; write a value, or comparisons such as ">=2.4,<2.6")");
  }
  if (absl::CivilDay day; !rule.until().empty() && !absl::ParseCivilTime(rule.until(), &day)) {
    return Invalid("\"until\" must be a date, such as 2027-03-01");
  }
  return absl::OkStatus();
}

bool MatchesValue(const std::string& condition, const std::string& value) {
  return condition == value ||
         std::ranges::all_of(TermsOf(condition), [&](const std::string& term) {
           return Holds(term, value).value_or(false);
         });
}

bool MayApply(const v1::Rule& rule, const v1::Leg& leg) {
  if (!rule.suite().empty() && rule.suite() != leg.suite()) return false;
  for (const auto& [axis, condition] : rule.matrix()) {
    if (!leg.matrix().contains(axis) || !MatchesValue(condition, leg.matrix().at(axis))) {
      return false;
    }
  }
  return rule.on().empty() || Selector::Parse(rule.on())->Overlaps(*Selector::Parse(leg.on()));
}

}  // namespace muster
