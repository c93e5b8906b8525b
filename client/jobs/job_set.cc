#include "client/jobs/job_set.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/blobs/set_digest.h"
#include "common/model/limits.h"
#include "common/model/names.h"

namespace muster {
namespace {

uint32_t NumberOf(const LoadedRecord& record) { return record.contents.job().index(); }

absl::StatusOr<RunRecord> Fold(const LoadedRecord& file) {
  const v1::JobRecord& record = file.contents;
  const std::string job = absl::StrCat("job ", NumberOf(file), " (", file.path, ")");
  if (!record.problem().empty()) {
    return absl::UnavailableError(job + " has no results: " + record.problem());
  }
  if (record.events().empty() || !record.events(0).has_run() || NumberOf(file) == 0 ||
      NumberOf(file) > record.job().count() || record.job().count() > kMaxJobs) {
    return absl::DataLossError(file.path + " is damaged");
  }
  RunRecord run(record.events(0).run());
  for (const v1::RunEvent& event : record.events()) {
    if (const absl::Status status = run.Apply(event); !status.ok()) {
      return absl::DataLossError(file.path + " is damaged: " + Message(status));
    }
  }
  if (!run.over() || run.run().status() == v1::STATUS_CANCELLED) {
    return absl::UnavailableError(job + " was cut off before its end; run it again");
  }
  return run;
}

// What all jobs of one run have in common, each with the word for it.
std::vector<std::pair<const char*, std::string>> TraitsOf(const FinishedJob& job) {
  const v1::Run& run = job.run.run();
  const auto name = [](std::string* text, const RunRecord::Leg& leg) {
    *text += leg.summary.name();
  };
  return {{"project", run.project()},
          {"number of jobs", absl::StrCat(job.file.contents.job().count())},
          {"commit", run.trigger().commit()},
          {"checkout", job.file.contents.checkout()},
          {"event", Name(run.trigger().event())},
          {"ref", run.trigger().ref()},
          {"main branch", MainBranchOf(run.trigger())},
          {"legs", absl::StrJoin(job.run.legs(), ", ", name)}};
}

absl::Status CheckOneRun(const FinishedJob& first, const FinishedJob& other) {
  const std::string both = first.file.path + " and " + other.file.path;
  const auto ours = TraitsOf(first), theirs = TraitsOf(other);
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i].second == theirs[i].second) continue;
    return Invalid(both, " are of different runs: they differ in their ", ours[i].first, ", \"",
                   ours[i].second, "\" against \"", theirs[i].second, "\"");
  }
  if (first.file.contents.history() != other.file.contents.history()) {
    return Invalid(both, " saw different histories, so their parts do not fit; give every job ",
                   "the same file, and run them all again");
  }
  return absl::OkStatus();
}

absl::Status CheckNumbers(const std::vector<FinishedJob>& jobs) {
  const uint32_t count = jobs[0].file.contents.job().count();
  std::vector<const std::string*> paths(count + 1);
  for (const FinishedJob& job : jobs) {
    if (const std::string* other = std::exchange(paths[NumberOf(job.file)], &job.file.path)) {
      return Invalid(*other, " and ", job.file.path, " are both records of job ",
                     NumberOf(job.file), "; give only that of its last run");
    }
  }
  std::vector<uint32_t> missing;
  for (uint32_t number = 1; number <= count; ++number) {
    if (paths[number] == nullptr) missing.push_back(number);
  }
  if (missing.empty()) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("there is no record of job",
                                             missing.size() > 1 ? "s " : " ",
                                             absl::StrJoin(missing, ", "), " of ", count));
}

// A CI's machines differ in their drivers, and in the last part of Python's version.
absl::Status CheckVersions(const std::string& both, const v1::Leg& ours, const v1::Leg& theirs) {
  for (const auto& [name, version] :
       std::map<std::string, std::string>(ours.versions().begin(), ours.versions().end())) {
    if (name == "driver" || !theirs.versions().contains(name)) continue;
    const auto essence = [is_python = name == "python"](const std::string& text) {
      return is_python ? text.substr(0, text.rfind('.')) : text;
    };
    const std::string& other = theirs.versions().at(name);
    if (essence(version) == essence(other)) continue;
    return Invalid(both, " ran ", ours.name(), " with different versions of ", name, ", ", version,
                   " and ", other, "; merge the jobs of each version by themselves");
  }
  return absl::OkStatus();
}

std::string WhyListsDiffer(const RunRecord::Leg& one, const RunRecord::Leg& other) {
  for (const auto& [has, lacks] : {std::pair(&one, &other), {&other, &one}}) {
    for (const v1::LegError& error : has->errors) {
      if (!error.path().empty() &&
          std::ranges::count(lacks->errors, error.path(), &v1::LegError::path) == 0) {
        return "only one could not collect " + error.message();
      }
    }
  }
  return "every job must list the same ids, so none may hold an absolute path, a time or a random "
         "value";
}

// A job that never had the leg's list has not passed it, so then there is nothing to prove.
absl::Status CheckLeg(const std::vector<FinishedJob>& jobs, size_t index) {
  const FinishedJob* first = nullptr;
  bool all_listed = true;
  std::vector<std::string_view> ids;
  for (const FinishedJob& job : jobs) {
    const RunRecord::Leg& leg = job.run.legs()[index];
    all_listed &= leg.summary.has_whole();
    if (!leg.summary.has_whole()) continue;
    if (first == nullptr) first = &job;
    const v1::Leg &ours = first->run.legs()[index].summary, &theirs = leg.summary;
    const std::string both = first->file.path + " and " + job.file.path;
    if (ours.hardware() != theirs.hardware() || ours.simulated() != theirs.simulated()) {
      return Invalid(both, " ran ", ours.name(), " on different hardware, ", ours.hardware(),
                     " and ", theirs.hardware(), "; give each model jobs of its own");
    }
    RETURN_IF_ERROR(CheckVersions(both, ours, theirs));
    if (ours.whole().digest() != theirs.whole().digest()) {
      return Invalid(both, " saw different lists of tests for ", ours.name(), ", of ",
                     ours.whole().tests(), " and of ", theirs.whole().tests(), "; ",
                     WhyListsDiffer(first->run.legs()[index], leg));
    }
    for (const RunRecord::Test& test : leg.tests) ids.push_back(test.id);
  }
  if (!all_listed) return absl::OkStatus();
  const v1::Leg& leg = first->run.legs()[index].summary;
  if (DigestOfSet(ids) == leg.whole().digest()) return absl::OkStatus();
  return Invalid("the jobs did not split ", leg.name(), " alike: it has ",
                 Plural(leg.whole().tests(), "test"), ", and some of them are in two jobs or in ",
                 "none; give every job the same options, rules and version of muster");
}

}  // namespace

absl::StatusOr<std::vector<FinishedJob>> CheckJobSet(std::vector<LoadedRecord> records) {
  std::ranges::stable_sort(records, {}, NumberOf);
  std::vector<FinishedJob> jobs;
  for (LoadedRecord& record : records) {
    ASSIGN_OR_RETURN(RunRecord run, Fold(record));
    jobs.push_back({std::move(record), std::move(run)});
    RETURN_IF_ERROR(CheckOneRun(jobs.front(), jobs.back()));
  }
  RETURN_IF_ERROR(CheckNumbers(jobs));
  for (size_t leg = 0; leg < jobs[0].run.legs().size(); ++leg) RETURN_IF_ERROR(CheckLeg(jobs, leg));
  return jobs;
}

}  // namespace muster
