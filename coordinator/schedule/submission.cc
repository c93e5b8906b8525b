#include "coordinator/schedule/submission.h"

#include <filesystem>
#include <set>

#include "common/base/duration.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/model/legs.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/rules.h"
#include "common/model/suite_spec.h"

namespace muster {

absl::Status CompleteSpec(v1::RunSpec& spec) {
  if (spec.ByteSizeLong() > kMaxSpecBytes) {
    return Invalid("the submission is larger than ", kMaxSpecBytes, " bytes");
  }
  if (spec.project().empty()) return Invalid("the run names no project");
  if (!spec.directory().starts_with('/') ||
      (spec.directory() + "/").find("/../") != std::string::npos) {
    return Invalid("the run's directory must be absolute, with no \"..\"");
  }
  if (spec.suites().empty()) return Invalid("the run has no suite");
  if (spec.project().size() + spec.trigger().ByteSizeLong() > kMaxTriggerBytes) {
    return Invalid("the project's name and the trigger exceed ", kMaxTriggerBytes, " bytes");
  }
  std::set<std::string> names;
  for (v1::Suite& suite : *spec.mutable_suites()) {
    RETURN_IF_ERROR(CompleteSuite(suite));
    if (!names.insert(suite.name()).second) return Invalid("two suites are named ", suite.name());
    if (names.size() > kMaxLegs) return Invalid("the run has more than ", kMaxLegs, " legs");
  }
  for (v1::Rule& rule : *spec.mutable_rules()) {
    if (rule.place().empty()) rule.set_place("a rule");
    if (const absl::Status status = CheckRule(rule); !status.ok()) {
      return Invalid(rule.place(), ": ", status.message());
    }
  }
  if (spec.recheck() > kMaxRetries) return Invalid("recheck is above ", kMaxRetries);
  if (spec.repeat() > kMaxRepeats) return Invalid("repeat is above ", kMaxRepeats);
  if (spec.repeat() > 0 && spec.recheck() > 0) {
    return Invalid("a run cannot both repeat and recheck");
  }
  if (const auto& job = spec.job();
      spec.has_job() && (job.index() == 0 || job.index() > job.count() || job.count() > kMaxJobs)) {
    return Invalid("a job's index must be from 1 to its count, which is at most ", kMaxJobs);
  }
  const size_t legs = ExpandLegs(spec).legs_size();
  if (legs > kMaxLegs) return Invalid("the run has more than ", kMaxLegs, " legs");
  if (legs == 0 && spec.recheck() > 0) {
    return Invalid("no rule applies to any leg, so there is nothing to recheck");
  }
  if (legs == 0) return Invalid("the run has no leg: all of them are excluded");
  if (spec.root().empty()) spec.set_root(spec.directory());
  const std::string inside =
      std::filesystem::path(spec.directory()).lexically_relative(spec.root());
  if (!spec.snapshot().empty() && inside != "." && !IsPlainPath(inside)) {
    return Invalid("the run's directory would leave its snapshot");
  }
  if (!spec.has_queue_timeout()) *spec.mutable_queue_timeout() = ToDuration(30 * 60);
  if (Name(spec.trigger().event()).empty()) spec.mutable_trigger()->set_event(v1::EVENT_OTHER);
  return absl::OkStatus();
}

}  // namespace muster
