#include "coordinator/triage/rule_book.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/base/patterns.h"
#include "common/base/text.h"
#include "common/model/rules.h"

namespace muster {
namespace {

using Finding = std::pair<v1::RuleState, std::string>;

std::optional<Finding> Review(const v1::RunSpec& spec, uint32_t index,
                              const std::vector<LegTallies>& legs) {
  const v1::Rule& rule = spec.rules(index);
  RuleTally sum;
  const v1::Leg* unseen = nullptr;
  for (const LegTallies& leg : legs) {
    if (const auto found = leg.by_rule.find(index); found != leg.by_rule.end()) {
      sum = {sum.tests + found->second.tests, sum.passed + found->second.passed,
             sum.failed + found->second.failed};
    }
  }
  const bool rechecked = spec.recheck() > 0 && sum.tests > 0;
  if (!rechecked && rule.expired()) {
    return Finding(v1::RULE_STATE_EXPIRED,
                   "it expired on " + rule.until() + ", and no longer applies");
  }
  if (legs.empty() || (!rechecked && (sum.tests > 0 || rule.imported() || spec.partial()))) {
    return {};
  }
  for (const LegTallies& leg : legs) {
    if (!leg.saw_all && MayApply(rule, *leg.leg)) unseen = leg.leg;
  }
  if (sum.failed > 0) {
    return Finding(v1::RULE_STATE_NEEDED, absl::StrCat("it is still needed: ", sum.failed, " of ",
                                                       Plural(sum.tests, "test"), " failed"));
  }
  if (unseen == nullptr && sum.tests == 0) {
    return Finding(v1::RULE_STATE_UNUSED, "it matches no test");
  }
  if (spec.recheck() == 0) return {};
  if (unseen != nullptr) {
    return Finding(v1::RULE_STATE_UNCHECKED, "it was not checked on " + unseen->name());
  }
  if (sum.passed < sum.tests) {
    return Finding(
        v1::RULE_STATE_UNCHECKED,
        "it was not checked for " + Plural(sum.tests - sum.passed, "test") + " that did not run");
  }
  return Finding(
      v1::RULE_STATE_REMOVABLE,
      absl::StrCat("it can go", spec.partial() ? ", as far as these legs show: " : ": ",
                   Plural(sum.tests, "test"), " passed ", Plural(spec.recheck(), "time")));
}

}  // namespace

RuleBook::RuleBook(const v1::RunSpec& spec, const v1::Leg& leg, const v1::Hardware& hardware,
                   const Labels& labels) {
  std::map<std::string, bool> suits = {{"", true}};
  for (int index = 0; index < spec.rules_size() && !spec.trial(); ++index) {
    const v1::Rule& rule = spec.rules(index);
    if (!suits.contains(rule.on())) {
      suits[rule.on()] = Selector::Parse(rule.on())->Matches(hardware, labels);
    }
    if ((rule.expired() && spec.recheck() == 0) || !suits[rule.on()] || !MayApply(rule, leg)) {
      continue;
    }
    for (const std::string& id : rule.ids()) by_id_[id].push_back(index);
    for (const std::string& pattern : rule.errors()) error_patterns_.emplace_back(&pattern, index);
    for (const std::string& pattern : rule.tests()) {
      if (pattern.find('*') == std::string::npos) {
        by_id_[pattern].push_back(index);
      } else if (pattern.starts_with("*::") && pattern.rfind('*') == 0) {
        by_ending_[absl::string_view(pattern).substr(1)].push_back(index);
      } else {
        patterns_.emplace_back(&pattern, index);
      }
    }
  }
}

std::vector<uint32_t> RuleBook::Covering(const std::string& id) const {
  std::vector<uint32_t> rules;
  const auto look = [&](const auto& map, absl::string_view key) {
    if (const auto found = map.find(key); found != map.end()) {
      rules.insert(rules.end(), found->second.begin(), found->second.end());
    }
  };
  look(by_id_, id);
  for (size_t at = id.find("::"); at != std::string::npos && !by_ending_.empty();
       at = id.find("::", at + 1)) {
    look(by_ending_, absl::string_view(id).substr(at));
  }
  for (const auto& [pattern, index] : patterns_) {
    if (MatchesText(*pattern, id)) rules.push_back(index);
  }
  std::ranges::sort(rules);
  rules.erase(std::unique(rules.begin(), rules.end()), rules.end());
  return rules;
}

std::optional<uint32_t> RuleBook::CoveringError(const v1::LegError& error) const {
  std::vector<uint32_t> rules;
  if (!error.path().empty()) {
    rules = Covering(error.path());
    std::ranges::copy(Covering(error.path() + "::"), std::back_inserter(rules));
  }
  for (const auto& [pattern, index] : error_patterns_) {
    if (MatchesText(*pattern, error.message())) rules.push_back(index);
  }
  return rules.empty() ? std::nullopt : std::optional(std::ranges::min(rules));
}

void ExpireRules(absl::CivilDay today, v1::RunSpec& spec) {
  for (v1::Rule& rule : *spec.mutable_rules()) {
    absl::CivilDay last;
    rule.set_expired(absl::ParseCivilTime(rule.until(), &last) && last < today);
  }
}

std::vector<v1::RuleFinding> ReviewRules(const v1::RunSpec& spec,
                                         const std::vector<LegTallies>& legs) {
  std::vector<v1::RuleFinding> findings;
  for (int index = 0; index < spec.rules_size() && !spec.trial(); ++index) {
    const std::optional<Finding> found = Review(spec, index, legs);
    if (!found) continue;
    v1::RuleFinding& finding = findings.emplace_back();
    finding.set_rule(spec.rules(index).place());
    finding.set_reason(spec.rules(index).reason());
    finding.set_state(found->first);
    finding.set_message(found->second);
  }
  return findings;
}

}  // namespace muster
