#include "coordinator/triage/judge.h"

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/legs.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "coordinator/short_key.h"
#include "coordinator/triage/variation.h"

namespace muster {
namespace {

constexpr uint32_t kEarnedRetries = 2;

}  // namespace

void Ending::AddFailure(Fingerprint latest) {
  // A test that fails in two ways does not fail "in the same way" as anything.
  if (failures++ > 0 && latest.signature != fingerprint.signature) latest.signature.clear();
  if (failures > 1 && !DifferOnlyInDetails(latest.text, fingerprint.text)) latest.text.clear();
  fingerprint = std::move(latest);
}

v1::Evidence EvidenceOf(const v1::Rule& rule) {
  v1::Evidence evidence;
  evidence.set_rule(rule.place());
  evidence.set_text(absl::StrCat(Name(rule.action()), " by ", rule.place(), ": ", rule.reason()));
  return evidence;
}

std::optional<std::string> BeginComparison(const v1::RunSpec& spec, const LegHistory& history,
                                           v1::Evidence& evidence) {
  const v1::Baseline& baseline = history.baseline;
  const v1::Trigger& trigger = spec.trigger();
  if (!baseline.run().empty()) {
    evidence.set_run(baseline.run());
    evidence.set_commit(baseline.commit());
    const bool at_base = !baseline.commit().empty() && baseline.commit() == trigger.base();
    return absl::StrCat(at_base ? " at the base" : " on " + MainBranchOf(trigger), ", in ",
                        baseline.run());
  }
  if (!history.error.empty()) {
    evidence.set_text(MainBranchOf(trigger) + "'s result could not be read");
  } else if (!IsAtDesk(trigger)) {
    evidence.set_text(MainBranchOf(trigger) + " has no result for this leg");
  }
  return std::nullopt;
}

Judge::Judge(const v1::RunSpec& spec, LegHistory history)
    : spec_(spec), history_(std::move(history)) {
  on_main_.reserve(history_.baseline.tests_size());
  for (const v1::Baseline::Test& test : history_.baseline.tests()) on_main_[test.id()] = &test;
}

const TestHistory* Judge::HistoryOf(const std::string& id) const {
  const History& all = history_.history;
  const auto found = id.size() > kMaxKeyBytes ? all.find(ShortKey(id)) : all.find(id);
  return found == history_.history.end() ? nullptr : &found->second;
}

const v1::Baseline::Test* Judge::OnMain(const std::string& id) const {
  const auto found = on_main_.find(id);
  return found == on_main_.end() ? nullptr : found->second;
}

uint32_t Judge::RetriesEarned(const std::string& id) const {
  const TestHistory* history = HistoryOf(id);
  return history != nullptr && history->flaky_lately ? kEarnedRetries : 0;
}

const std::string* Judge::TextOnMain(const std::string& id) const {
  const v1::Baseline::Test* there = OnMain(id);
  return there == nullptr || there->text().empty() ? nullptr : &there->text();
}

bool Judge::MayWellFail(const std::string& id) const {
  const TestHistory* history = HistoryOf(id);
  const v1::Baseline::Test* there = OnMain(id);
  return (history != nullptr && (history->flaky_lately || history->failed_last_time)) ||
         (there != nullptr && IsFailure(there->outcome()));
}

v1::Outcome Judge::LastOnMain(const std::string& id) const {
  const v1::Baseline::Test* there = OnMain(id);
  return there == nullptr ? v1::OUTCOME_UNSPECIFIED : LastOutcomeOf(*there);
}

bool Judge::RanOnMain(const std::string& id) const {
  const v1::Baseline::Test* there = OnMain(id);
  return there != nullptr && there->outcome() != v1::OUTCOME_NOT_RUN;
}

bool Judge::FailsAsOnMain(const std::string& id, const Ending& ending) const {
  const v1::Baseline::Test* there = OnMain(id);
  if (there == nullptr) return false;
  return (!there->signature().empty() && there->signature() == ending.fingerprint.signature) ||
         IsWithinVariation(ending.texts, there->text());
}

bool Judge::FailedAtThisCommit(const std::string& id) const {
  const TestHistory* history = HistoryOf(id);
  return (history != nullptr && history->failed_at_commit) || FailureAtThisCommit(id) != nullptr;
}

const v1::Baseline::Test* Judge::FailureAtThisCommit(const std::string& id) const {
  const std::string& commit = history_.baseline.commit();
  if (commit.empty() || commit != spec_.trigger().commit() || !IsPushToMain(spec_.trigger())) {
    return nullptr;
  }
  const v1::Baseline::Test* there = OnMain(id);
  return there != nullptr && IsFailure(there->outcome()) ? there : nullptr;
}

void Judge::AddRange(v1::RunEvent::Result& result) const {
  const TestHistory* history = HistoryOf(result.id());
  if (history == nullptr || history->last_good.empty()) return;
  v1::Evidence& evidence = *result.mutable_evidence();
  const std::string& first_bad =
      history->first_bad.empty() ? spec_.trigger().commit() : history->first_bad;
  evidence.set_last_good(history->last_good);
  evidence.set_first_bad(first_bad);
  absl::StrAppend(evidence.mutable_text(), "; last good on ", MainBranchOf(spec_.trigger()), ": ",
                  history->last_good, ", first bad: ", first_bad.empty() ? "this run" : first_bad);
}

void Judge::DecideFailure(const Ending& ending, v1::RunEvent::Result& result) const {
  const v1::Baseline::Test* there = OnMain(result.id());
  v1::Evidence& evidence = *result.mutable_evidence();
  result.set_verdict(v1::VERDICT_NEW);
  const std::optional<std::string> compared = BeginComparison(spec_, history_, evidence);
  if (!compared) return;
  const std::string& place = *compared;
  const bool passed = there != nullptr && there->outcome() == v1::OUTCOME_PASSED;
  if (there == nullptr || !(IsFailure(there->outcome()) || passed)) {
    evidence.set_text((there == nullptr ? "it was absent" : "it was " + Name(there->outcome())) +
                      place);
  } else if (passed) {
    evidence.set_text("it passed" + place);
  } else if (!FailsAsOnMain(result.id(), ending)) {
    const bool vague = there->signature().empty() && there->text().empty();
    const std::string difference = DescribeDifference(ending.texts, there->text());
    evidence.set_text(
        absl::StrCat(vague ? "its failure is no evidence" : "it failed in another way", place,
                     difference.empty() ? "" : ": ", difference));
  } else if (RetriesEarned(result.id()) > 0 && !there->repeated()) {
    evidence.set_text("it failed in the same way" + place + ", but only once, and it is flaky");
  } else {
    const bool varies = ending.fingerprint.text != there->text() && !there->text().empty();
    evidence.set_text(absl::StrCat("it failed in the same way", place,
                                   varies ? ", but for details that vary from run to run" : ""));
    result.set_verdict(v1::VERDICT_BROKEN_ON_MAIN);
    result.set_excused(!spec_.fail_on_broken());
  }
  const TestHistory* history = HistoryOf(result.id());
  const bool still_bad = history != nullptr && !history->first_bad.empty();
  if (IsPushToMain(spec_.trigger()) ||
      (result.verdict() == v1::VERDICT_BROKEN_ON_MAIN && still_bad)) {
    AddRange(result);
  }
}

void Judge::Decide(v1::Outcome outcome, const Ending& ending, v1::RunEvent::Result& result) const {
  result.set_outcome(outcome);
  if (ending.failures > 0) result.set_cause(ending.fingerprint.cause);
  const v1::Rule* rule = ending.rules.empty() ? nullptr : &spec_.rules(ending.rules[0]);
  const bool skipped_by_rule =
      rule != nullptr && rule->action() == v1::ACTION_SKIP && spec_.recheck() == 0;
  if (rule != nullptr && (ending.failures > 0 || skipped_by_rule)) {
    result.set_verdict(v1::VERDICT_KNOWN);
    result.set_excused(IsFailure(outcome));
    *result.mutable_evidence() = EvidenceOf(*rule);
  } else if (IsFailure(outcome)) {
    DecideFailure(ending, result);
  } else if (ending.failures > 0) {
    const TestHistory* history = HistoryOf(result.id());
    const uint64_t before = history == nullptr ? 0 : history->flakes;
    result.set_verdict(v1::VERDICT_FLAKY);
    result.mutable_evidence()->set_first_flake(before == 0);
    result.mutable_evidence()->set_text(absl::StrCat(
        "it passed after ", Plural(ending.failures, "failure"), "; ",
        before == 0 ? "this is its first flake" : "it had " + Plural(before, "flake") + " before"));
  } else if (outcome == v1::OUTCOME_PASSED && rule == nullptr && FailedAtThisCommit(result.id())) {
    result.set_verdict(v1::VERDICT_FLAKY);
    result.set_cause("earlier run");  // So the history counts it as a flake.
    const bool on_main = FailureAtThisCommit(result.id()) != nullptr;
    if (on_main) BeginComparison(spec_, history_, *result.mutable_evidence());
    result.mutable_evidence()->set_text("it failed at this very commit, in " +
                                        (on_main ? history_.baseline.run() : "an earlier run"));
  }
}

std::vector<std::string> Judge::Absent(const absl::flat_hash_set<absl::string_view>& listed) const {
  std::vector<std::string> absent;
  for (const v1::Baseline::Test& test : history_.baseline.tests()) {
    if (!listed.contains(test.id())) absent.push_back(test.id());
  }
  return absent;
}

v1::Baseline::Test Judge::Remember(const std::string& id, v1::Outcome outcome,
                                   const Ending& ending) const {
  // A change that meets that failure must not be told that the test passed here.
  const v1::Baseline::Test* failure = FailureAtThisCommit(id);
  if (failure != nullptr && outcome == v1::OUTCOME_PASSED) return *failure;
  v1::Baseline::Test test;
  test.set_id(id);
  test.set_outcome(outcome);
  // Or a change that drops the rule would pass, and turn main red.
  if (IsFailure(outcome) && ending.rules.empty()) {
    test.set_signature(ending.fingerprint.signature);
    test.set_text(ending.fingerprint.text);
    test.set_repeated(FailsAsOnMain(id, ending));
  }
  return test;
}

}  // namespace muster
