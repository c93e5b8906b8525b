#include "client/jobs/merged_run.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/judgement.h"
#include "common/model/outcomes.h"
#include "common/model/suite_spec.h"

namespace muster {
namespace {

using Jobs = std::vector<FinishedJob>;

std::string NameOf(const FinishedJob& job) {
  return absl::StrCat("job-", job.file.contents.job().index());
}

// Gives every job's tests and results to `merged`, each leg's one job after another.
absl::Status AddTests(const Jobs& jobs, RunRecord& merged) {
  for (const FinishedJob& job : jobs) {
    std::vector<uint32_t> before;
    for (const RunRecord::Leg& leg : merged.legs()) before.push_back(leg.tests.size());
    for (v1::RunEvent event : job.file.contents.events()) {
      if (!event.has_listed() && !event.has_result()) continue;
      if (event.has_result()) {
        v1::RunEvent::Result& result = *event.mutable_result();
        result.set_test(before[result.leg()] + result.test());
        if (result.has_attempt()) {
          std::string& worker = *result.mutable_attempt()->mutable_worker();
          worker = worker == "local" ? NameOf(job) : absl::StrCat(NameOf(job), "/", worker);
        }
      }
      RETURN_IF_ERROR(merged.Apply(std::move(event)));
    }
  }
  return absl::OkStatus();
}

// Every job meets the same errors of collection. One is excused only if it is so in all of them.
std::vector<v1::LegError> ErrorsOf(const Jobs& jobs, uint32_t leg) {
  std::vector<v1::LegError> errors;
  std::map<std::pair<v1::ErrorKind, std::string>, size_t> places;
  for (const FinishedJob& job : jobs) {
    for (const v1::LegError& error : job.run.legs()[leg].errors) {
      const std::string& subject = error.path().empty() ? error.message() : error.path();
      const size_t place = places.try_emplace({error.kind(), subject}, errors.size()).first->second;
      if (place == errors.size()) errors.push_back(error);
      if (errors[place].excused() && !error.excused()) errors[place] = error;
    }
  }
  return errors;
}

std::string CommandOf(const FinishedJob& job, const v1::Leg& leg) {
  const v1::RunSpec& spec = job.file.contents.spec();
  const auto& words = SuiteNamed(spec, leg.suite()).command();
  return absl::StrReplaceAll(ShellJoin({words.begin(), words.end()}), {{spec.directory(), "."}});
}

// All that the jobs say of a leg, apart from its tests.
std::vector<v1::RunEvent> RemarksOn(const Jobs& jobs, uint32_t index) {
  std::vector<v1::RunEvent> events;
  for (v1::LegError& error : ErrorsOf(jobs, index)) {
    v1::RunEvent::Error& event = *events.emplace_back().mutable_error();
    event.set_leg(index);
    *event.mutable_error() = std::move(error);
  }
  std::set<std::string> warnings, absent;
  v1::RunEvent::Missing missing;
  std::string sessions;
  for (const FinishedJob& job : jobs) {
    const RunRecord::Leg& leg = job.run.legs()[index];
    std::vector<std::string> own = leg.warnings;
    const std::string ours = CommandOf(jobs[0], leg.summary), theirs = CommandOf(job, leg.summary);
    if (ours != theirs) {
      own.push_back(
          absl::StrCat("its jobs ran different commands: `", ours, "` and `", theirs, "`"));
    }
    for (const std::string& warning : own) {
      if (!warnings.insert(warning).second) continue;
      v1::RunEvent::Warning& event = *events.emplace_back().mutable_warning();
      event.set_leg(index);
      event.set_message(warning);
    }
    for (const std::string& id : leg.missing.absent()) {
      if (absent.insert(id).second) missing.add_absent(id);
    }
    missing.mutable_skipped()->MergeFrom(leg.missing.skipped());
    if (leg.session && !absl::StripAsciiWhitespace(leg.session->summary()).empty()) {
      absl::StrAppend(&sessions, NameOf(job), ":\n", leg.session->summary());
    }
  }
  missing.set_leg(index);
  *events.emplace_back().mutable_missing() = std::move(missing);
  if (!sessions.empty()) {
    v1::RunEvent::Session& event = *events.emplace_back().mutable_session();
    event.set_leg(index);
    event.mutable_end()->set_summary(sessions);
  }
  return events;
}

// Each job has judged all but whether the leg is empty.
Judgement JudgeParts(const Jobs& jobs, const RunRecord::Leg& merged) {
  const auto part = [&](const FinishedJob& job) -> const v1::Leg& {
    return job.run.legs()[merged.summary.index()].summary;
  };
  const auto status = [&](const FinishedJob& job) { return part(job).status(); };
  auto worst = std::ranges::find(jobs, v1::STATUS_FAILED, status);
  if (worst == jobs.end()) {
    worst = std::ranges::find_if(jobs, [&](const auto& job) {
      return status(job) != v1::STATUS_PASSED || !part(job).has_whole();
    });
  }
  if (worst != jobs.end()) {
    const v1::Leg& leg = part(*worst);
    const bool alike = std::ranges::count(jobs, leg.status(), status) == std::ssize(jobs);
    if (leg.status() == v1::STATUS_FAILED || (alike && leg.status() != v1::STATUS_PASSED)) {
      return {leg.status(), leg.reason()};
    }
    return {v1::STATUS_INCOMPLETE, "in " + NameOf(*worst) + ", " + leg.reason()};
  }
  return JudgeLeg({.counts = merged.counts,
                   .has_list = true,
                   .has_exits = true,
                   .has_artifacts = true,
                   .has_session = true,
                   .has_baseline = true,
                   .may_be_empty = merged.summary.whole().may_be_empty() && merged.errors.empty(),
                   .hidden = merged.counts.not_run()});
}

v1::Leg SummaryOf(const Jobs& jobs, const RunRecord::Leg& merged) {
  v1::Leg leg = merged.summary;
  for (const FinishedJob& job : jobs) {
    const v1::Leg& part = job.run.legs()[leg.index()].summary;
    const double seconds = std::max(leg.seconds(), part.seconds());
    if (leg.versions().empty() && part.has_whole()) leg = part;
    leg.set_seconds(seconds);
  }
  leg.clear_audit();
  for (const FinishedJob& job : jobs) {
    const v1::Leg& part = job.run.legs()[leg.index()].summary;
    if (!part.has_audit()) continue;
    v1::Leg::Audit& audit = *leg.mutable_audit();
    audit.set_tests(audit.tests() + part.audit().tests());
    audit.set_seconds(audit.seconds() + part.audit().seconds());
    audit.set_misses(audit.misses() + part.audit().misses());
    audit.mutable_missed()->MergeFrom(part.audit().missed());
  }
  const Judgement judgement = JudgeParts(jobs, merged);
  leg.set_status(judgement.status);
  leg.set_reason(judgement.reason);
  *leg.mutable_counts() = merged.counts;
  leg.set_errors(merged.errors.size());
  leg.clear_junit_path();
  return leg;
}

}  // namespace

absl::StatusOr<RunRecord> MergeJobs(const Jobs& jobs) {
  v1::RunEvent last;
  v1::Run& run = *last.mutable_run() = jobs[0].run.run();
  for (const RunRecord::Leg& leg : jobs[0].run.legs()) *run.add_legs() = leg.summary;
  RunRecord merged(run);
  merged.set_repeat(jobs[0].file.contents.spec().repeat());
  RETURN_IF_ERROR(AddTests(jobs, merged));
  for (v1::Leg& leg : *run.mutable_legs()) {
    for (v1::RunEvent& event : RemarksOn(jobs, leg.index())) {
      RETURN_IF_ERROR(merged.Apply(std::move(event)));
    }
    leg = SummaryOf(jobs, merged.legs()[leg.index()]);
  }
  for (const FinishedJob& job : jobs) {
    run.set_wall_seconds(std::max(run.wall_seconds(), job.run.run().wall_seconds()));
  }
  run.set_status(JudgeRun(run, jobs[0].file.contents.spec().available_only()));
  RETURN_IF_ERROR(merged.Apply(std::move(last)));
  return merged;
}

}  // namespace muster
