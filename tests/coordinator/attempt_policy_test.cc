#include "coordinator/schedule/leg/attempt_policy.h"

#include <span>

#include "tests/checks.h"

namespace muster {
namespace {

using enum NextStep;

constexpr v1::Outcome kPassed = v1::OUTCOME_PASSED, kFailed = v1::OUTCOME_FAILED,
                      kCrashed = v1::OUTCOME_CRASHED;

AttemptFacts On(WorkerId worker, v1::Outcome outcome) { return {outcome, worker}; }

struct Row {
  const char* what;
  AttemptRules rules;
  std::vector<AttemptFacts> attempts;
  NextStep next;  // After the last.
  v1::Outcome outcome;
  uint32_t failures;
};

void Check(std::span<const Row> rows) {
  for (const Row& row : rows) {
    AttemptEffect effect = {};
    for (const AttemptFacts& facts : row.attempts) {
      effect = ApplyAttempt(effect.tally, facts, row.rules);
    }
    EXPECT_EQ(effect.next, row.next) << row.what;
    EXPECT_EQ(effect.tally.ending.outcome, row.outcome) << row.what;
    EXPECT_EQ(effect.tally.ending.failures, row.failures) << row.what;
  }
}

TEST(AttemptPolicy, GivesTheNextStepAndTheOutcome) {
  const AttemptFacts inherited = {kFailed, 1, 0, /*first_in_process=*/false, /*gpu_fault=*/true};
  const AttemptFacts own_fault = {.outcome = kFailed, .worker = 1, .gpu_fault = true};
  const AttemptFacts on_bad = {.outcome = kFailed, .worker = 1, .worker_is_bad = true};
  const AttemptFacts crash_on_bad = {
      .outcome = kCrashed, .worker = 1, .worker_is_bad = true, .cpu_crash = true};
  const AttemptFacts illegal = {.outcome = kCrashed, .worker = 1, .lacked_instruction = true};
  const AttemptFacts crowded = {
      .outcome = kFailed, .worker = 1, .out_of_gpu_memory = true, .shared_gpu = true};
  const AttemptFacts too_large = {.outcome = kFailed, .worker = 1, .out_of_gpu_memory = true};
  const Row rows[] = {
      {"a pass", {.retries = 2}, {On(1, kPassed)}, kFinish, kPassed, 0},
      {"a failure", {}, {On(1, kFailed)}, kFinish, kFailed, 1},
      {"a retry is left", {.retries = 1}, {On(1, kFailed)}, kRetry, kFailed, 1},
      {"a flake", {.retries = 1}, {On(1, kFailed), On(2, kPassed)}, kFinish, kPassed, 1},
      {"no retry is left", {.retries = 1}, {On(1, kFailed), On(2, kCrashed)}, kFinish, kCrashed, 2},
      {"a retry skips itself",
       {.retries = 1},
       {On(1, kFailed), On(2, v1::OUTCOME_SKIPPED)},
       kFinish,
       kFailed,
       1},
      {"a retry expects to fail",
       {.retries = 1},
       {On(1, kFailed), On(2, v1::OUTCOME_XFAILED)},
       kFinish,
       kFailed,
       1},
      {"a probe passes", {}, {On(1, kFailed), On(2, kPassed)}, kFinish, kFailed, 1},
      {"a probe fails",
       {.retries = 1},
       {On(1, kFailed), On(2, kPassed), On(1, kFailed)},
       kFinish,
       kPassed,
       1},
      {"a rule expects it",
       {.retries = 1, .xfail = true},
       {On(1, kCrashed)},
       kFinish,
       v1::OUTCOME_XFAILED,
       1},
      {"an inherited fault", {}, {inherited}, kRunFresh, kFailed, 0},
      {"it is gone when fresh", {}, {inherited, On(1, kPassed)}, kFinish, kPassed, 0},
      {"a fault of its own", {}, {inherited, own_fault}, kFinish, kFailed, 1},
      {"it lacks memory beside others", {}, {crowded}, kRunAlone, v1::OUTCOME_UNSPECIFIED, 0},
      {"it passes alone", {}, {crowded, On(1, kPassed)}, kFinish, kPassed, 0},
      {"it lacks memory alone too", {}, {crowded, too_large}, kFinish, kFailed, 1},
      {"and still has its retry", {.retries = 1}, {crowded, too_large}, kRetry, kFailed, 1},
      {"a bad worker", {}, {on_bad}, kDiscard, v1::OUTCOME_UNSPECIFIED, 0},
      {"a crash on a bad CPU", {}, {crash_on_bad}, kFinish, kCrashed, 1},
      {"another processor", {.retries = 1}, {illegal, On(2, kPassed)}, kFinish, kCrashed, 1},
      {"the same processor", {.retries = 1}, {illegal, On(1, kPassed)}, kFinish, kPassed, 1},
      {"a repeat goes on after a failure", {.repeat = 2}, {On(1, kFailed)}, kRetry, kFailed, 1},
      {"a repeat keeps its failure",
       {.retries = 3, .repeat = 2},
       {On(1, kFailed), On(1, kPassed)},
       kFinish,
       kFailed,
       1},
      {"a repeat passes", {.repeat = 2}, {On(1, kPassed), On(1, kPassed)}, kFinish, kPassed, 0},
      {"a repeat ends at a skip",
       {.repeat = 2},
       {On(1, v1::OUTCOME_SKIPPED)},
       kFinish,
       v1::OUTCOME_SKIPPED,
       0},
      {"a recheck goes on", {.recheck = 2}, {On(1, kPassed)}, kRetry, kPassed, 0},
      {"a recheck is over", {.recheck = 2}, {On(1, kPassed), On(1, kPassed)}, kFinish, kPassed, 0},
      {"a recheck fails", {.recheck = 3}, {On(1, kPassed), On(1, kFailed)}, kFinish, kFailed, 1},
  };
  Check(rows);
}

TEST(AttemptPolicy, APassAloneIsOnlyAFlakeOnceItPassesAfterItsPredecessors) {
  const auto after = [](uint32_t tests, v1::Outcome outcome) {
    return AttemptFacts{.outcome = outcome,
                        .worker = 1,
                        .first_in_process = false,
                        .tests_before = tests,
                        .predecessors = {.tests = tests, .seconds = 10}};
  };
  const AttemptRules checked = {.retries = 2, .checks = true, .replay_seconds_left = 60};
  const AttemptRules spent = {.retries = 2, .checks = true, .replay_seconds_left = 5};
  const AttemptRules flaky = {.retries = 2, .checks = true, .has_flaked = true};
  const AttemptFacts failed = after(4, kFailed), alone = On(1, kPassed);
  const Row rows[] = {
      {"it is due", checked, {failed, alone}, kRetry, kFailed, 1},
      {"a flake", checked, {failed, alone, after(4, kPassed)}, kFinish, kPassed, 1},
      {"pollution", checked, {failed, alone, failed}, kFinish, kFailed, 2},
      {"it failed alone too", checked, {failed, On(1, kFailed), alone}, kFinish, kPassed, 2},
      {"a predecessor crashed", checked, {failed, alone, after(1, kPassed)}, kRetry, kFailed, 1},
      {"it always does", checked, {failed, alone, alone, alone, alone}, kFinish, kFailed, 1},
      {"no budget", spent, {failed, alone}, kFinish, kFailed, 1},
      {"no budget, but a record", flaky, {failed, alone}, kFinish, kPassed, 1},
  };
  Check(rows);
}

TEST(AttemptPolicy, VoidsOnlyWhatTheBadWorkerMayHaveCaused) {
  const auto failures_left = [](const std::vector<AttemptFacts>& attempts) {
    Tally tally;
    for (const AttemptFacts& facts : attempts) {
      tally = ApplyAttempt(tally, facts, {.retries = 9}).tally;
    }
    return VoidFailures(tally, 1).ending.failures;
  };
  EXPECT_EQ(failures_left({On(1, kFailed), On(1, kFailed)}), 0);
  EXPECT_EQ(failures_left({On(1, kFailed), On(2, kFailed)}), 1);
  EXPECT_EQ(failures_left({On(2, kFailed)}), 1);
  EXPECT_EQ(failures_left({{.outcome = kCrashed, .worker = 1, .cpu_crash = true}}), 1);
}

TEST(AttemptPolicy, ATestThatNeverGotItsRetryHasStillFailed) {
  const AttemptRules rules = {.retries = 1};
  EXPECT_EQ(OutcomeAtStop({}, rules), v1::OUTCOME_NOT_RUN);
  EXPECT_EQ(OutcomeAtStop(ApplyAttempt({}, On(1, kFailed), rules).tally, rules), kFailed);
  EXPECT_EQ(OutcomeAtStop(ApplyAttempt({}, On(1, kPassed), {.recheck = 2}).tally, {.recheck = 2}),
            v1::OUTCOME_NOT_RUN);
}

}  // namespace
}  // namespace muster
