#include "common/model/judgement.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

bool RanATest(const v1::Counts& counts) {
  return counts.listed() > counts.skipped() + counts.not_run();
}

}  // namespace

Judgement JudgeLeg(const LegEvidence& evidence) {
  const v1::Counts& counts = evidence.counts;
  if (Blocking(counts) > 0 || evidence.own_error) return {v1::STATUS_FAILED, ""};
  if (evidence.flaky > 0) return {v1::STATUS_FAILED, "--fail-on-flaky"};
  if (evidence.missing > 0) {
    return {v1::STATUS_FAILED,
            "it lacks " + Plural(evidence.missing, "test") + " that passed on main"};
  }
  const uint32_t not_run = counts.listed() - Finished(counts) + counts.not_run() - evidence.hidden;
  const std::pair<bool, std::string> conditions[] = {
      {not_run == 0, Plural(not_run, "test") + " did not run"},
      {evidence.has_list, "its tests were never listed"},
      {evidence.has_exits, kExitNotSeen},
      {evidence.has_artifacts, "some of its artifacts were lost"},
      {evidence.has_session, kSessionNotEnded},
      {evidence.has_baseline, "--fail-on-missing could not compare it with main"},
      {!evidence.fleet_error, "the fleet failed"},
      {RanATest(counts) || evidence.may_be_empty, counts.listed() == 0 ? evidence.why_empty
                                                  : evidence.hidden > 0
                                                      ? "none of its tests ran"
                                                      : "all its tests were skipped"},
  };
  for (const auto& [holds, otherwise] : conditions) {
    if (!holds) return {v1::STATUS_INCOMPLETE, otherwise};
  }
  return {v1::STATUS_PASSED, ""};
}

v1::Status JudgeRun(const v1::Run& run, bool available_only) {
  const auto any = [&](v1::Status status) {
    return std::ranges::count(run.legs(), status, &v1::Leg::status) > 0;
  };
  if (any(v1::STATUS_CANCELLED)) return v1::STATUS_CANCELLED;
  if (any(v1::STATUS_FAILED) || !run.missing_legs().empty()) return v1::STATUS_FAILED;
  const bool ran = std::ranges::any_of(run.legs(), RanATest, &v1::Leg::counts);
  for (const v1::Leg& leg : run.legs()) {
    const bool forgiven = leg.status() == v1::STATUS_WITHHELD ||
                          (leg.status() == v1::STATUS_UNAVAILABLE && available_only && ran);
    if (leg.status() != v1::STATUS_PASSED && !forgiven) return v1::STATUS_INCOMPLETE;
  }
  return ran || !any(v1::STATUS_WITHHELD) ? v1::STATUS_PASSED : v1::STATUS_WITHHELD;
}

bool IsOfTestsNotRun(const v1::LegError& error) {
  return error.kind() == v1::ERROR_KIND_FLEET &&
         std::ranges::none_of(
             std::array{kExitNotSeen, kArtifactsLost, kSessionNotEnded, kSessionUnsure},
             [&](const char* start) { return error.message().starts_with(start); });
}

v1::Outcome OutcomeOfUnfinished(v1::Outcome so_far) {
  return IsFailure(so_far) ? so_far : v1::OUTCOME_NOT_RUN;
}

}  // namespace muster
