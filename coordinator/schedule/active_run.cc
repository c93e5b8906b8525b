#include "coordinator/schedule/active_run.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/model/legs.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "common/model/suite_spec.h"

namespace muster {
namespace {

void SetFindings(const std::vector<v1::RuleFinding>& findings, v1::Run& run) {
  run.clear_rules();
  for (const v1::RuleFinding& finding : findings) {
    if (static_cast<size_t>(run.rules_size()) < kMaxRuleFindings) *run.add_rules() = finding;
  }
}

bool CanStop(const Leg& leg) { return !leg.finished() && !leg.drained(); }

std::optional<std::string> ReasonNotToRun(const v1::Suite& suite, const v1::Trigger& trigger) {
  if (suite.events().empty() || IsAtDesk(trigger) ||
      std::ranges::count(suite.events(), trigger.event()) > 0) {
    return std::nullopt;
  }
  const auto name = [](std::string* text, int event) {
    *text += Name(static_cast<v1::Event>(event));
  };
  return absl::StrCat("its suite runs only for ", absl::StrJoin(suite.events(), " and ", name),
                      ", and this is ", Name(trigger.event()));
}

}  // namespace

ActiveLeg::ActiveLeg(ActiveRun& owner, const v1::Leg& summary, const Policy& policy,
                     const Fleet& fleet, SlotTable& table, Actions& actions)
    : run(owner),
      leg(run.id, run.spec, summary, run.submitted_at, actions),
      dispatcher(leg, table, actions),
      controller(leg, dispatcher, table, actions),
      records(run.summary, leg, actions),
      placement(policy, fleet, run.spec.trigger(), *Selector::Parse(summary.on()), leg.suite(),
                leg.id()) {}

bool ActiveLeg::LacksSecrets() const {
  return run.lacks_secrets && !leg.suite().secret_env().empty();
}

bool ActiveRun::RestoreSecrets(const google::protobuf::Map<std::string, std::string>& values) {
  if (!lacks_secrets) return false;
  for (v1::Suite& suite : *spec.mutable_suites()) {
    for (auto& secret : *suite.mutable_secret_env()) {
      if (!values.contains(secret.first)) return false;
      secret.second = values.at(secret.first);
    }
  }
  lacks_secrets = false;
  for (const auto& active : legs) active->leg.ReadSecrets();
  return true;
}

std::vector<ActiveLeg*> ActiveRun::StopAtMaxTests() {
  size_t tests = 0;
  for (const auto& active : legs) tests += active->leg.summary().counts().listed();
  std::vector<ActiveLeg*> stopped;
  for (const auto& active : legs) {
    if (tests <= kMaxTestsInRun || !CanStop(active->leg)) continue;
    active->leg.log().AddError(v1::ERROR_KIND_COLLECTION,
                               absl::StrCat("the run has more than ", kMaxTestsInRun, " tests"));
    stopped.emplace_back(active.get())->leg.Stop("the run has too many tests");
  }
  return stopped;
}

std::vector<ActiveLeg*> ActiveRun::StopWith(ActiveLeg& changed) {
  Leg& leg = changed.leg;
  const uint32_t limit = leg.max_failures();
  const auto deadly = leg.has_list() ? std::nullopt : ReasonToGiveUp(leg.losses(), false, 0);
  if (limit == 0 && !deadly) return {};
  std::vector<ActiveLeg*> of_suite;
  uint32_t failures = 0;
  for (const auto& active : legs) {
    if (active->leg.summary().suite() != leg.summary().suite()) continue;
    failures += Blocking(active->leg.summary().counts());
    // Legs that have yet to start would run the same commands on yet more workers.
    if (CanStop(active->leg) && !(deadly && active->leg.has_list())) {
      of_suite.push_back(active.get());
    }
  }
  if (!deadly && failures < limit) return {};
  const std::string reason = "stopped after " + Plural(limit, "failure");
  if (!deadly && Blocking(leg.summary().counts()) >= limit) leg.Stop(reason);
  for (ActiveLeg* active : of_suite) {
    deadly ? active->leg.GiveUp("on " + leg.summary().name() + ", " + *deadly)
           : active->leg.Stop("its suite " + reason);
  }
  return of_suite;
}

void ActiveRun::Finish(double now) {
  std::vector<LegTallies> tallies;
  for (const auto& active : legs) {
    *summary.mutable_legs(active->leg.summary().index()) = active->leg.summary();
    tallies.push_back(active->leg.TallyRules());
  }
  SetFindings(ReviewRules(spec, tallies), summary);
  summary.set_status(JudgeRun(summary, spec.available_only()));
  summary.set_wall_seconds(now - submitted_at);
}

v1::Run PlanRun(const v1::RunSpec& spec, const Policy& policy, const Ledger& ledger,
                const Fleet& fleet) {
  v1::Run run = ExpandLegs(spec);
  for (std::string& warning : policy.Warnings(spec.trigger())) run.add_warnings(std::move(warning));
  const auto ignores_reuse = [&](const v1::Suite& one) {
    return one.reuse() && !Reuses(spec, one);
  };
  if (!spec.trial() && std::ranges::any_of(spec.suites(), ignores_reuse)) {
    run.add_warnings("reuse is off, since --repeat and --recheck are there to run tests");
  }
  SetFindings(ReviewRules(spec, {}), run);
  bool any_planned = false;
  for (v1::Leg& leg : *run.mutable_legs()) {
    const Selector selector = *Selector::Parse(leg.on());
    auto reason = ReasonNotToRun(SuiteNamed(spec, leg.suite()), spec.trigger());
    if (!reason) reason = policy.Withholding(selector, spec.trigger(), ledger);
    if (reason) {
      leg.set_status(v1::STATUS_WITHHELD);
      leg.set_reason(*reason);
      continue;
    }
    const auto anywhere = [](const Fleet::Worker&, const v1::Hardware&) { return true; };
    const auto absence =
        Placement(policy, fleet, spec.trigger(), selector, SuiteOfLeg(spec, leg), {})
            .Absence(leg, anywhere);
    leg.set_reason(absence.value_or(""));
    if (absence && spec.available_only()) leg.set_status(v1::STATUS_UNAVAILABLE);
    any_planned |= leg.status() == v1::STATUS_PLANNED;
  }
  run.set_status(any_planned ? v1::STATUS_PLANNED : JudgeRun(run, spec.available_only()));
  return run;
}

}  // namespace muster
