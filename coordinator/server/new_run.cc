#include "coordinator/server/new_run.h"

#include <set>

#include "absl/time/clock.h"
#include "common/base/status.h"
#include "common/blobs/blob.h"
#include "common/model/judgement.h"
#include "common/model/legs.h"
#include "common/model/outcomes.h"
#include "coordinator/schedule/submission.h"
#include "coordinator/server/queries.h"
#include "coordinator/triage/rule_book.h"

namespace muster {
namespace {

using Choices = google::protobuf::RepeatedPtrField<v1::RunSpec::Choice>;

std::string RequestKey(const Caller& caller, const std::string& request_id) {
  return request_id.empty() ? "" : DigestOf(DigestOf(caller.name) + request_id);
}

// The names of the legs that the spec's configuration has, chosen or not.
std::set<std::string> ConfiguredLegs(const v1::RunSpec& spec) {
  std::set<std::string> names(spec.other_legs().begin(), spec.other_legs().end());
  const v1::Run run = ExpandLegs(spec);
  for (const v1::Leg& leg : run.legs()) names.insert(leg.name());
  return names;
}

// Release 0.1.0 did not name its configuration, and did not say which legs a narrowed run left out.
bool HasSameConfiguration(const v1::RunSpec& of_main, const v1::RunSpec& spec) {
  if (!of_main.only().empty()) return false;
  return of_main.has_configuration() ? of_main.configuration() == spec.configuration()
                                     : !of_main.partial();
}

absl::StatusOr<Choices> WhatWasNotGreen(Store& store, const v1::Run& run, const v1::RunSpec& spec) {
  std::vector<std::set<std::string>> tests(run.legs_size());
  std::vector<bool> whole(run.legs_size());
  RETURN_IF_ERROR(store.ForEachEvent(*ParseRunName(run.id()), [&](const v1::RunEvent& event) {
    const uint32_t leg = LegOf(event);
    if (leg >= tests.size()) return absl::DataLossError("its log speaks of a leg that it lacks");
    const v1::RunEvent::Result& result = event.result();
    if ((IsFailure(result.outcome()) && result.verdict() != v1::VERDICT_KNOWN) ||
        result.outcome() == v1::OUTCOME_NOT_RUN ||
        (spec.fail_on_flaky() && result.verdict() == v1::VERDICT_FLAKY)) {
      tests[leg].insert(result.id());
    }
    if (spec.fail_on_missing()) {
      tests[leg].insert(event.missing().skipped().begin(), event.missing().skipped().end());
    }
    if (result.polluted() && IsFailure(result.outcome())) whole[leg] = true;  // It passes alone.
    if (event.has_error() && !IsOfTestsNotRun(event.error().error())) whole[leg] = true;
    return absl::OkStatus();
  }));
  Choices choices;
  for (const v1::Leg& leg : run.legs()) {
    if (leg.status() == v1::STATUS_PASSED) continue;
    v1::RunSpec::Choice& choice = *choices.Add();
    choice.set_leg(leg.name());
    if (const auto& own = tests[leg.index()]; !own.empty() && !whole[leg.index()]) {
      choice.mutable_tests()->Add(own.begin(), own.end());
    } else {
      *choice.mutable_tests() = SuiteOfLeg(spec, leg).only_tests();
    }
  }
  if (!choices.empty()) return choices;
  return Invalid("every leg of ", run.id(), " passed, so there is nothing to repeat");
}

}  // namespace

absl::StatusOr<NewRun> CheckSubmission(const Caller& caller, v1::RunSpec spec,
                                       const std::string& request_id,
                                       const MainBranches& branches) {
  ASSIGN_OR_RETURN(const VerifiedTrigger verified, VerifyTrigger(caller, branches, spec));
  RETURN_IF_ERROR(CompleteSpec(spec));
  ExpireRules(absl::ToCivilDay(absl::Now(), absl::UTCTimeZone()), spec);
  NewRun run = {.spec = std::move(spec), .request = RequestKey(caller, request_id)};
  run.facts.set_trusted(verified.trusted);
  run.facts.set_submitter(caller.name);
  run.facts.mutable_warnings()->Add(verified.warnings.begin(), verified.warnings.end());
  return run;
}

absl::Status FindMissingLegs(Store& store, NewRun& run) {
  const v1::RunSpec& spec = run.spec;
  if (spec.configuration().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto candidates, store.RunsOfMain(spec.project(), spec.trigger()));
  for (const v1::Run& of_main : candidates) {
    ASSIGN_OR_RETURN(const v1::RunSpec theirs, store.GetSpec(*ParseRunName(of_main.id())));
    if (!HasSameConfiguration(theirs, spec)) continue;
    std::set<std::string> missing = ConfiguredLegs(theirs);
    for (const std::string& name : ConfiguredLegs(spec)) missing.erase(name);
    for (const std::string& name : missing) {
      run.facts.add_missing_legs(name);
      run.facts.add_warnings(absl::StrCat("--fail-on-missing: main has the leg ", name, " in ",
                                          of_main.id(), ", and ", spec.configuration(),
                                          " no longer does"));
    }
    break;
  }
  return absl::OkStatus();
}

absl::StatusOr<NewRun> RunToRepeat(Store& store, const Caller& caller,
                                   const v1::RepeatRunRequest& request) {
  ASSIGN_OR_RETURN(const v1::Run before, FindRun(store, caller, request.run()));
  RETURN_IF_ERROR(MayChange(caller, before));
  if (!IsFinal(before.status())) return Invalid(before.id(), " is not over");
  NewRun run = {.request = RequestKey(caller, request.request_id())};
  run.facts.set_trusted(before.trusted());
  run.facts.set_submitter(caller.name);
  run.facts.set_rerun_of(before.id());
  for (const v1::Leg& leg : before.legs()) run.seeds[leg.name()] = leg.seeds();

  v1::RunSpec& spec = run.spec;
  ASSIGN_OR_RETURN(spec, store.GetSpec(*ParseRunName(before.id())));
  spec.set_attended(request.attended());
  if (request.changed() && spec.snapshot().empty()) {
    v1::Trigger& trigger = *spec.mutable_trigger();
    if (IsPushToMain(trigger)) trigger.set_base(trigger.commit());
    trigger.clear_commit();
    trigger.clear_ref();
    trigger.set_event(v1::EVENT_MANUAL);
  }
  for (v1::Suite& suite : *spec.mutable_suites()) {
    for (auto& secret : *suite.mutable_secret_env()) {
      const auto given = request.secret_env().find(secret.first);
      if (given == request.secret_env().end()) {
        return Invalid(before.id(), " needs the variable ", secret.first, ", which was not kept");
      }
      secret.second = given->second;
    }
  }
  RETURN_IF_ERROR(CompleteSpec(spec));
  if (request.has_trial()) {
    if (request.trial().tests().empty()) return Invalid("a trial needs tests");
    spec.clear_only();
    *spec.add_only() = request.trial();
    spec.set_trial(true);
    spec.set_recheck(0);
    RETURN_IF_ERROR(CompleteSpec(spec));
    return run;
  }
  ASSIGN_OR_RETURN(*spec.mutable_only(), WhatWasNotGreen(store, before, spec));
  *run.facts.mutable_missing_legs() = before.missing_legs();
  for (const std::string& name : before.missing_legs()) {
    run.facts.add_warnings("--fail-on-missing: it still lacks main's leg " + name);
  }
  return run;
}

}  // namespace muster
