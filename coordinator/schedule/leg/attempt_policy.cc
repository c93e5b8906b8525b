#include "coordinator/schedule/leg/attempt_policy.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/model/judgement.h"
#include "common/model/outcomes.h"
#include "coordinator/triage/variation.h"

namespace muster {
namespace {

using enum Ending::Pollution;

// Tries at running a test after its predecessors, any of which may crash or be lost.
constexpr int kMaxReplays = 3;
// A value that is one of two, such as a rank, is the same in 8 runs once in 128 times.
constexpr size_t kTextsToCallStable = 8;
constexpr int kMaxVariations = 12;
constexpr int kMaxVariationsWithoutFailure = 3;
constexpr double kMaxVariationSeconds = 300;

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

bool Retries(const Tally& tally, const AttemptRules& rules) {
  return IsFailure(tally.last) && tally.ending.failures <= rules.retries &&
         tally.ending.pollution == kNone;
}

// Whether one more failure could show that all in which it differs from main's is noise.
bool MayShowVariation(const Tally& tally, const AttemptRules& rules) {
  const std::vector<std::string>& texts = tally.ending.texts;
  if (!IsFailure(tally.ending.outcome) || texts.empty() || tally.checks >= kMaxVariations ||
      tally.check_seconds + tally.seconds + tally.predecessors.seconds > kMaxVariationSeconds) {
    return false;
  }
  const auto alike = [&](const std::string& text) {
    return DifferOnlyInDetails(text, *rules.text_on_main);
  };
  const bool constant = std::ranges::count(texts, texts[0]) == std::ssize(texts);
  const bool only_passes =
      texts.size() <= tally.ending.failures && tally.checks >= kMaxVariationsWithoutFailure;
  return !(constant && texts.size() >= kTextsToCallStable) && !only_passes &&
         std::ranges::all_of(texts, alike) && !IsWithinVariation(texts, *rules.text_on_main);
}

void KeepText(const AttemptFacts& failure, const AttemptRules& rules, Ending& ending) {
  if (rules.checks && rules.text_on_main != nullptr) {
    ending.texts.push_back(failure.fingerprint.text);
  }
}

// Only a record of flakes excuses a test that could not be run after its predecessors.
void LeaveUnchecked(const AttemptRules& rules, Ending& ending) {
  ending.pollution = kUnchecked;
  if (rules.has_flaked) ending.outcome = v1::OUTCOME_PASSED;
}

void ApplyCheck(AttemptFacts attempt, const AttemptRules& rules, Tally& tally) {
  ++tally.checks;
  const bool failed = IsFailure(attempt.outcome);
  if (tally.due == v1::CHECK_VARIATION) {
    tally.check_seconds +=
        attempt.seconds + (NeedsPredecessors(tally) ? tally.predecessors.seconds : 0);
    if (failed) KeepText(attempt, rules, tally.ending);
    return;
  }
  if (failed) {
    KeepText(attempt, rules, tally.ending);
    tally.ending.AddFailure(std::move(attempt.fingerprint));
    tally.ending.outcome = attempt.outcome;
    tally.ending.pollution = kConfirmed;
  } else if (attempt.outcome == v1::OUTCOME_PASSED &&
             attempt.tests_before >= tally.predecessors.tests) {
    tally.ending.outcome = attempt.outcome;
    tally.ending.pollution = kNone;
  } else if (tally.checks == kMaxReplays) {
    LeaveUnchecked(rules, tally.ending);
  }
  if (tally.ending.pollution != kDue) tally.checks = 0;
}

AttemptEffect Conclude(Tally tally, const AttemptRules& rules) {
  tally.due = tally.ending.pollution == kDue                             ? v1::CHECK_POLLUTION
              : !Retries(tally, rules) && MayShowVariation(tally, rules) ? v1::CHECK_VARIATION
                                                                         : v1::CHECK_UNSPECIFIED;
  const NextStep next = RunsAgain(tally, rules) ? NextStep::kRetry : NextStep::kFinish;
  return {std::move(tally), next};
}

}  // namespace

AttemptEffect ApplyAttempt(Tally tally, AttemptFacts attempt, const AttemptRules& rules) {
  tally.gpu_memory_bytes = std::max(tally.gpu_memory_bytes, attempt.gpu_memory_bytes);
  if (attempt.out_of_gpu_memory) tally.crowded_out = attempt.shared_gpu;
  if (attempt.out_of_gpu_memory && attempt.shared_gpu) {
    tally.whole_gpu = tally.fresh = true;
    return {std::move(tally), NextStep::kRunAlone};
  }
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
  if (tally.due != v1::CHECK_UNSPECIFIED) {
    ApplyCheck(std::move(attempt), rules, tally);
    return Conclude(std::move(tally), rules);
  }
  const bool failed = IsFailure(attempt.outcome);
  if (failed) {
    if (tally.ending.failures == 0) tally.first_failed_on = attempt.worker;
    if (tally.ending.failures == 0 || attempt.first_in_process) {
      tally.predecessors = attempt.first_in_process ? ProcessLog::Mark() : attempt.predecessors;
    }
    KeepText(attempt, rules, tally.ending);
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
  if (!Overrides(attempt, tally, rules)) return Conclude(std::move(tally), rules);
  if (!rules.checks || tally.last != v1::OUTCOME_PASSED || tally.predecessors.tests == 0) {
    tally.ending.outcome = tally.last;
  } else if (tally.predecessors.seconds + attempt.seconds <= rules.replay_seconds_left) {
    tally.ending.pollution = kDue;
  } else {
    LeaveUnchecked(rules, tally.ending);
  }
  return Conclude(std::move(tally), rules);
}

bool IsProbe(const Tally& tally, const AttemptRules& rules) {
  return tally.ending.failures > 0 && !RunsAgain(tally, rules);
}

bool RunsAgain(const Tally& tally, const AttemptRules& rules) {
  if (rules.recheck > 0) return tally.last == v1::OUTCOME_PASSED && tally.passes < rules.recheck;
  if (rules.repeat > 0) return tally.last != v1::OUTCOME_SKIPPED && tally.attempts < rules.repeat;
  return tally.due != v1::CHECK_UNSPECIFIED || Retries(tally, rules);
}

bool NeedsPredecessors(const Tally& tally) {
  return tally.due != v1::CHECK_UNSPECIFIED &&
         (tally.ending.pollution == kDue || tally.ending.pollution == kConfirmed);
}

Tally VoidFailures(Tally tally, WorkerId bad_worker) {
  if (tally.first_failed_on != bad_worker) return tally;
  tally.ending.failures -= std::exchange(tally.voidable, 0);
  if (tally.ending.failures > 0) return tally;
  tally.failed_on = tally.first_failed_on = 0;
  tally.fresh = false;
  tally.predecessors = {};
  tally.due = v1::CHECK_UNSPECIFIED;
  tally.checks = 0;
  tally.ending.texts.clear();
  // It has passed since, and there is no failure left to check.
  if (std::exchange(tally.ending.pollution, kNone) != kNone) tally.ending.outcome = tally.last;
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
