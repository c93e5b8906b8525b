#include "common/model/outcomes.h"

namespace muster {

bool IsFailure(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_FAILED || EndedItsProcess(outcome);
}

bool EndedItsProcess(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_CRASHED || outcome == v1::OUTCOME_TIMED_OUT;
}

bool IsFinal(v1::Status status) { return status >= v1::STATUS_PASSED; }

bool IsXpass(const v1::RunEvent::Result& result) {
  return result.outcome() == v1::OUTCOME_PASSED &&
         (result.attempt().xpassed() || result.reused().attempt().xpassed());
}

void Count(const v1::RunEvent::Result& result, v1::Counts& counts) {
  if (result.verdict() == v1::VERDICT_FLAKY) counts.set_flaky(counts.flaky() + 1);
  if (result.excused()) counts.set_excused(counts.excused() + 1);
  if (result.has_reused()) counts.set_reused(counts.reused() + 1);
  switch (result.outcome()) {
    case v1::OUTCOME_PASSED:
      if (IsXpass(result)) counts.set_xpassed(counts.xpassed() + 1);
      return counts.set_passed(counts.passed() + 1);
    case v1::OUTCOME_FAILED:
      return counts.set_failed(counts.failed() + 1);
    case v1::OUTCOME_CRASHED:
      return counts.set_crashed(counts.crashed() + 1);
    case v1::OUTCOME_TIMED_OUT:
      return counts.set_timed_out(counts.timed_out() + 1);
    case v1::OUTCOME_SKIPPED:
      return counts.set_skipped(counts.skipped() + 1);
    case v1::OUTCOME_XFAILED:
      return counts.set_xfailed(counts.xfailed() + 1);
    default:
      return counts.set_not_run(counts.not_run() + 1);
  }
}

uint32_t Failures(const v1::Counts& counts) {
  return counts.failed() + counts.crashed() + counts.timed_out();
}

uint32_t Blocking(const v1::Counts& counts) { return Failures(counts) - counts.excused(); }

uint32_t Finished(const v1::Counts& counts) {
  return counts.passed() + Failures(counts) + counts.skipped() + counts.xfailed() +
         counts.not_run();
}

}  // namespace muster
