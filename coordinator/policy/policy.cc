#include "coordinator/policy/policy.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/model/legs.h"
#include "common/model/names.h"

namespace muster {
namespace {

bool RefMatches(absl::string_view ref, absl::string_view prefix, const std::string& pattern) {
  // fnmatch would stop at a NUL, and take "main\0x" for "main".
  return absl::ConsumePrefix(&ref, prefix) && !absl::StrContains(ref, '\0') &&
         fnmatch(pattern.c_str(), std::string(ref).c_str(), 0) == 0;
}

// PyTorch's bot turns a label into the tag <label>/<pull request number>.
bool HasLabel(const v1::Trigger& trigger, const std::string& label) {
  absl::string_view rest = trigger.ref();
  if (absl::ConsumePrefix(&rest, "refs/tags/" + label + "/") && !rest.empty() &&
      std::ranges::all_of(rest, absl::ascii_isdigit)) {
    return true;
  }
  return std::any_of(trigger.labels().begin(), trigger.labels().end(),
                     [&](const std::string& has) { return absl::EqualsIgnoreCase(has, label); });
}

// On other events the ref may name main while the code is somebody's pull request.
bool TestsItsRef(v1::Event event) {
  return event == v1::EVENT_PUSH || event == v1::EVENT_SCHEDULE || event == v1::EVENT_MANUAL;
}

bool Admits(const AllowRule& rule, const v1::Trigger& trigger) {
  if (rule.event != v1::EVENT_UNSPECIFIED) {
    if (rule.event != trigger.event()) return false;
  } else if ((rule.main_branch || !rule.branch.empty() || !rule.tag.empty()) &&
             !TestsItsRef(trigger.event())) {
    return false;
  }
  return (!rule.main_branch || trigger.ref() == MainRefOf(trigger)) &&
         (rule.branch.empty() || RefMatches(trigger.ref(), "refs/heads/", rule.branch)) &&
         (rule.tag.empty() || RefMatches(trigger.ref(), "refs/tags/", rule.tag)) &&
         (rule.label.empty() || HasLabel(trigger, rule.label));
}

std::string Describe(const AllowRule& rule, const v1::Trigger& trigger) {
  const bool push = rule.event == v1::EVENT_PUSH;
  std::string text = push                                  ? "a push"
                     : rule.event == v1::EVENT_UNSPECIFIED ? "a run"
                                                           : "a " + Name(rule.event) + " event";
  const std::string branch = rule.main_branch ? MainBranchOf(trigger) : rule.branch;
  if (!branch.empty()) absl::StrAppend(&text, push ? " to " : " on ", branch);
  if (!rule.tag.empty()) absl::StrAppend(&text, " of the tag ", rule.tag);
  if (!rule.label.empty()) absl::StrAppend(&text, " with the label ", rule.label);
  return text;
}

std::string Explain(const Pool& pool, const v1::Trigger& trigger) {
  std::vector<std::string> admitted;
  for (const AllowRule& rule : *pool.allow) admitted.push_back(Describe(rule, trigger));
  return absl::StrCat("pool ", pool.name, " admits ",
                      admitted.empty() ? "no run" : "only " + absl::StrJoin(admitted, ", or "),
                      "; this run's event is ", Name(trigger.event()),
                      trigger.ref().empty() ? "" : ", on " + trigger.ref());
}

std::string ExplainBudget(const Pool& pool, const v1::Trigger& trigger) {
  const bool kept = !IsPushToMain(trigger) && pool.gpu_hours_for_main > 0;
  return absl::StrCat("pool ", pool.name, " has spent today's ", *pool.gpu_hours_per_day,
                      " GPU hours", kept ? ", but for any still kept for main" : "",
                      "; the day ends at 00:00 UTC");
}

}  // namespace

bool IsSpent(const Pool& pool, const Ledger& ledger, bool main) {
  if (!pool.gpu_hours_per_day) return false;
  const Usage usage = ledger.contains(pool.name) ? ledger.at(pool.name) : Usage();
  // Legs that have begun can overdraw the rest, and that must not cost main its share.
  const double kept = std::max(pool.gpu_hours_for_main * 3600 - usage.main, 0.0);
  return !(main && kept > 0) && usage.main + usage.other + kept >= *pool.gpu_hours_per_day * 3600;
}

bool Supersedes(const v1::Run& run, const v1::Run& older) {
  const v1::Trigger& now = run.trigger();
  const v1::Trigger& then = older.trigger();
  const auto change_of = [](const v1::Trigger& trigger) {
    if (trigger.event() == v1::EVENT_PULL_REQUEST) return trigger.change();
    return trigger.ref().starts_with("refs/tags/ciflow/") ? trigger.ref() : "";
  };
  // Several jobs of one push may each submit a run.
  return run.rerun_of().empty() && run.project() == older.project() &&
         run.submitter() == older.submitter() && !change_of(now).empty() &&
         change_of(now) == change_of(then) && now.commit() != then.commit();
}

Policy::Policy(std::vector<Pool> pools, MainBranches branches)
    : pools_(std::move(pools)),
      branches_(std::move(branches)),
      default_rocm_(Pool{"rocm", *Selector::Parse("rocm"),
                         std::vector<AllowRule>{{.event = v1::EVENT_PUSH, .main_branch = true}}}) {}

Policy Policy::Unrestricted() {
  Policy policy;
  policy.default_rocm_.reset();
  return policy;
}

const Pool* Policy::RefusingPool(const v1::Trigger& trigger, const InPool& surely_in,
                                 const InPool& maybe_in) const {
  const auto refuses = [&](const Pool& pool) {
    return surely_in(pool) && std::ranges::none_of(*pool.allow, [&](const auto& rule) {
             return Admits(rule, trigger);
           });
  };
  bool by_default = default_rocm_.has_value();
  for (const Pool& pool : pools_) {
    if (!pool.allow) continue;
    if (refuses(pool)) return &pool;
    if (pool.name == "rocm" && maybe_in(pool)) by_default = false;
  }
  return by_default && refuses(*default_rocm_) ? &*default_rocm_ : nullptr;
}

std::optional<std::string> Policy::Refusal(const v1::Hardware& hardware, const Labels& labels,
                                           const v1::Trigger& trigger) const {
  const InPool in_pool = [&](const Pool& pool) { return pool.hardware.Matches(hardware, labels); };
  const Pool* refusing = RefusingPool(trigger, in_pool, in_pool);
  if (refusing == nullptr) return std::nullopt;
  return Explain(*refusing, trigger);
}

std::optional<std::string> Policy::Withholding(const Selector& selector, const v1::Trigger& trigger,
                                               const Ledger& ledger) const {
  std::vector<std::string> reasons;
  for (const v1::Hardware& candidate : selector.Candidates()) {
    const Pool* refusing = RefusingPool(
        trigger, [&](const Pool& pool) { return pool.hardware.Covers(candidate, selector); },
        [&](const Pool& pool) { return pool.hardware.CouldMatch(candidate); });
    const auto spent = std::ranges::find_if(pools_, [&](const Pool& pool) {
      return IsSpent(pool, ledger, IsPushToMain(trigger)) &&
             pool.hardware.Covers(candidate, selector);
    });
    if (refusing == nullptr && spent == pools_.end()) return std::nullopt;
    std::string reason =
        refusing != nullptr ? Explain(*refusing, trigger) : ExplainBudget(*spent, trigger);
    if (std::ranges::find(reasons, reason) == reasons.end()) reasons.push_back(std::move(reason));
  }
  return absl::StrJoin(reasons, "; ");
}

std::vector<const Pool*> Policy::PoolsOf(const v1::Hardware& hardware, const Labels& labels) const {
  std::vector<const Pool*> pools;
  for (const Pool& pool : pools_) {
    if (pool.hardware.Matches(hardware, labels)) pools.push_back(&pool);
  }
  return pools;
}

std::vector<std::string> Policy::Warnings(const v1::Trigger& trigger) const {
  std::set<std::string> known;
  for (const Pool& pool : pools_) {
    for (const AllowRule& rule : pool.allow.value_or(std::vector<AllowRule>())) {
      if (!rule.label.empty()) known.insert(absl::AsciiStrToLower(rule.label));
    }
  }
  std::vector<std::string> labels(trigger.labels().begin(), trigger.labels().end());
  if (std::string label; RE2::FullMatch(trigger.ref(), R"(refs/tags/(.*)/\d+)", &label)) {
    labels.push_back(label);
  }
  std::vector<std::string> warnings;
  for (const std::string& label : labels) {
    if (!absl::StartsWithIgnoreCase(label, "ciflow/") ||
        known.contains(absl::AsciiStrToLower(label))) {
      continue;
    }
    warnings.push_back(absl::StrCat(
        "no pool's rule knows the label ", label,
        "; the known labels are: ", known.empty() ? "none" : absl::StrJoin(known, ", ")));
  }
  return warnings;
}

}  // namespace muster
