#include "coordinator/schedule/leg/attempt_policy.h"

#include "absl/strings/match.h"
#include "common/model/judgement.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

// A retry that skips itself, expects its failure or cannot run is no evidence against the failure.
// Under --repeat, nothing is.
bool Overrides(const AttemptFacts& attempt, const Tally& tally, const AttemptRules& rules) {
  const Ending& ending = tally.ending;
  if (ending.failures == 0 || !IsFailure(ending.outcome) || IsFailure(tally.last)) return true;
  if (rules.repeat > 0) return false;
  if (tally.last == v1::OUTCOME_XFAILED) return !ending.rules.empty();
  return tally.last == v1::OUTCOME_PASSED &&
         (tally.lacked_instruction_on == 0 || tally.lacked_instruction_on == attempt.worker);
}

}  // namespace

AttemptEffect ApplyAttempt(Tally tally, AttemptFacts attempt, const AttemptRules& rules) {
  if (IsProbe(tally, rules)) {
    return {std::move(tally), NextStep::kFinish};
  }
  if (attempt.gpu_fault && !attempt.first_in_process && !tally.fresh) {
    tally.ending.outcome = attempt.outcome;
    tally.fresh = true;
    return {std::move(tally), NextStep::kRunFresh};
  }
  if (attempt.worker_is_bad && attempt.MayBeWorkersFault()) {
    return {std::move(tally), NextStep::kDiscard};
  }
  const bool failed = IsFailure(attempt.outcome);
  if (failed) {
    if (tally.ending.failures == 0) tally.first_failed_on = attempt.worker;
    if (tally.first_failed_on == attempt.worker && attempt.MayBeWorkersFault()) ++tally.voidable;
    if (attempt.lacked_instruction) tally.lacked_instruction_on = attempt.worker;
    tally.ending.AddFailure(std::move(attempt.fingerprint));
  }
  if (failed || rules.recheck > 0 || rules.repeat > 0) {
    tally.fresh = true;
    tally.failed_on = attempt.worker;
  }
  tally.last = failed && rules.xfail ? v1::OUTCOME_XFAILED : attempt.outcome;
  tally.seconds = attempt.seconds;
  ++tally.attempts;
  if (tally.last == v1::OUTCOME_PASSED) ++tally.passes;
  if (Overrides(attempt, tally, rules)) tally.ending.outcome = tally.last;
  const NextStep next = RunsAgain(tally, rules) ? NextStep::kRetry : NextStep::kFinish;
  return {std::move(tally), next};
}

bool IsProbe(const Tally& tally, const AttemptRules& rules) {
  return tally.ending.failures > 0 && !RunsAgain(tally, rules);
}

bool RunsAgain(const Tally& tally, const AttemptRules& rules) {
  if (rules.recheck > 0) return tally.last == v1::OUTCOME_PASSED && tally.passes < rules.recheck;
  if (rules.repeat > 0) return tally.last != v1::OUTCOME_SKIPPED && tally.attempts < rules.repeat;
  return IsFailure(tally.last) && tally.ending.failures <= rules.retries;
}

Tally VoidFailures(Tally tally, WorkerId bad_worker) {
  if (tally.first_failed_on != bad_worker) return tally;
  tally.ending.failures -= std::exchange(tally.voidable, 0);
  if (tally.ending.failures > 0) return tally;
  tally.failed_on = tally.first_failed_on = 0;
  tally.fresh = false;
  if (IsFailure(tally.ending.outcome)) tally.ending.outcome = tally.last = v1::OUTCOME_UNSPECIFIED;
  return tally;
}

v1::Outcome OutcomeAtStop(const Tally& tally, const AttemptRules& rules) {
  const bool over = tally.last != v1::OUTCOME_UNSPECIFIED && !RunsAgain(tally, rules);
  return over ? tally.ending.outcome : OutcomeOfUnfinished(tally.ending.outcome);
}

bool LackedInstruction(const v1::Attempt& failure) {
  for (const char* sign : {"SIGILL", "Illegal instruction"}) {
    if (absl::StrContains(failure.message(), sign) || absl::StrContains(failure.output(), sign)) {
      return true;
    }
  }
  return false;
}

}  // namespace muster
