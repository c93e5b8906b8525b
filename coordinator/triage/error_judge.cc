#include "coordinator/triage/error_judge.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "coordinator/triage/judge.h"
#include "coordinator/triage/variation.h"

namespace muster {

ErrorJudge::ErrorJudge(const v1::RunSpec& spec, v1::RunnerKind runner, RuleBook rules,
                       const LegHistory& history)
    : spec_(spec), runner_(runner), rules_(std::move(rules)), history_{.error = history.error} {
  history_.baseline.set_run(history.baseline.run());
  history_.baseline.set_commit(history.baseline.commit());
  *history_.baseline.mutable_errors() = history.baseline.errors();
}

v1::Baseline::Error ErrorJudge::Describe(const v1::LegError& error) const {
  v1::Attempt failure;
  // So its output counts, as far as the suite's frames go.
  failure.set_outcome(v1::OUTCOME_CRASHED);
  failure.set_message(WithoutRanks(error.message()));
  // Only a crash's dump has the suite's frames first. A traceback ends with its exception.
  const bool dumped = error.output().find("(most recent call first)") != std::string::npos;
  dumped ? failure.set_output(error.output()) : failure.set_traceback(error.output());
  Fingerprint fingerprint = FingerprintOf(failure, runner_, spec_.root());
  v1::Baseline::Error known;
  known.set_kind(error.kind());
  known.set_subject(error.path().empty() ? fingerprint.cause : error.path());
  // "It exited with 1" alone could be anything.
  if (!error.output().empty() && !error.usage()) {
    known.set_signature(std::move(fingerprint.signature));
    known.set_text(std::move(fingerprint.text));
  }
  return known;
}

std::optional<uint32_t> ErrorJudge::RuleFor(const v1::LegError& error) const {
  return error.usage() ? std::nullopt : rules_.CoveringError(error);
}

ErrorJudge::Decision ErrorJudge::Decide(const ErrorSightings& error) const {
  Decision decision = {.rule = RuleFor(error.all[0])};
  v1::RunEvent::ErrorVerdict& verdict = decision.verdict;
  v1::Evidence& evidence = *verdict.mutable_evidence();
  if (decision.rule) {
    verdict.set_verdict(v1::VERDICT_KNOWN);
    verdict.set_excused(true);
    evidence = EvidenceOf(spec_.rules(*decision.rule));
    return decision;
  }
  verdict.set_verdict(v1::VERDICT_NEW);
  const std::optional<std::string> place = BeginComparison(spec_, history_, evidence);
  if (!place) return decision;
  const auto& on_main = history_.baseline.errors();
  for (const v1::LegError& sighting : error.all) {
    const v1::Baseline::Error own = Describe(sighting);
    const auto akin = [&](const v1::Baseline::Error& there) {
      return there.kind() == own.kind() && there.subject() == own.subject();
    };
    const auto same = [&](const v1::Baseline::Error& there) {
      return akin(there) && there.signature() == own.signature();
    };
    const auto there = std::find_if(on_main.begin(), on_main.end(), akin);
    if (there == on_main.end()) {
      evidence.set_text("there was no such error" + *place);
    } else if (own.signature().empty() || !error.complete) {
      evidence.set_text("there was such an error" + *place +
                        ", but too little is known to match them");
    } else if (std::none_of(on_main.begin(), on_main.end(), same)) {
      const std::string difference = DescribeDifference({own.text()}, there->text());
      evidence.set_text(absl::StrCat("it failed in another way", *place,
                                     difference.empty() ? "" : ": ", difference));
    } else {
      continue;
    }
    return decision;
  }
  evidence.set_text("it failed in the same way" + *place);
  verdict.set_verdict(v1::VERDICT_BROKEN_ON_MAIN);
  verdict.set_excused(!spec_.fail_on_broken());
  return decision;
}

void ErrorJudge::Remember(const ErrorSightings& error, v1::Baseline& baseline) const {
  // Or a change that drops the rule would pass, and turn main red.
  if (RuleFor(error.all[0])) return;
  for (const v1::LegError& sighting : error.all) *baseline.add_errors() = Describe(sighting);
}

bool IsHiddenBy(const std::string& path, const std::string& id) {
  // The path is from the working directory, and the id from pytest's root, which may be above it.
  const std::string file = "/" + id.substr(0, id.find("::")) + "/";
  return !path.empty() && file.find("/" + path + "/") != std::string::npos;
}

}  // namespace muster
