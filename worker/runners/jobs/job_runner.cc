#include "worker/runners/jobs/job_runner.h"

#include <re2/re2.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/runner_traits.h"
#include "worker/reuse/recorder.h"
#include "worker/runners/process_record.h"
#include "worker/runners/script.h"
#include "worker/workspace/file_lock.h"

namespace muster {
namespace {

// Patterns are matched against this much, which is far more than is kept.
constexpr size_t kMatchedBytes = 64 << 20;

v1::Attempt Ending(v1::Outcome outcome, const std::string& message) {
  v1::Attempt attempt;
  attempt.set_outcome(outcome);
  attempt.set_message(message);
  return attempt;
}

bool Worked(const v1::Attempt& attempt) {
  return attempt.outcome() == v1::OUTCOME_PASSED || attempt.outcome() == v1::OUTCOME_SKIPPED;
}

const std::string* FirstMatch(const std::vector<std::string>& patterns, const std::string& output) {
  for (const std::string& pattern : patterns) {
    if (RE2::PartialMatch(output, RE2(pattern, RE2::Latin1))) return &pattern;
  }
  return nullptr;
}

// In CTest's order of precedence.
v1::Attempt Judge(const Job& job, const Finished& finished) {
  const std::string how = "it " + finished.Describe();
  if (!finished.exit) return Ending(v1::OUTCOME_TIMED_OUT, how);
  if (!WIFEXITED(finished.exit->wait_status)) return Ending(v1::OUTCOME_CRASHED, how);
  if (job.skip_exit_code == WEXITSTATUS(finished.exit->wait_status)) {
    return Ending(v1::OUTCOME_SKIPPED, how);
  }
  if (const std::string* pattern = FirstMatch(job.skip_patterns, finished.output)) {
    return Ending(v1::OUTCOME_SKIPPED, "its output matches " + *pattern);
  }
  if (!job.fail_patterns.empty() && finished.output.size() > kMatchedBytes) {
    return Ending(v1::OUTCOME_FAILED,
                  absl::StrCat("its output is over ", kMatchedBytes >> 20,
                               " MiB, too long to check for ", job.fail_patterns[0]));
  }
  std::string failure;
  if (const std::string* pattern = FirstMatch(job.fail_patterns, finished.output)) {
    failure = "its output matches " + *pattern;
  } else if (job.pass_patterns.empty()) {
    failure = finished.Succeeded() ? "" : how;
  } else if (FirstMatch(job.pass_patterns, finished.output) == nullptr) {
    failure = "its output does not match " + job.pass_patterns[0];
  }
  if (job.will_fail) failure = failure.empty() ? "it succeeded, and WILL_FAIL is set" : "";
  return Ending(failure.empty() ? v1::OUTCOME_PASSED : v1::OUTCOME_FAILED, failure);
}

// Always in the same order, so that no two slots wait for each other.
absl::StatusOr<std::vector<Descriptor>> TakeLocks(const Job& job, const std::string& folder,
                                                  const Mailbox& mailbox) {
  const auto aborted = [&] { return mailbox.aborted(); };
  std::vector<Descriptor> held;
  for (const std::string& name : std::set(job.locks.begin(), job.locks.end())) {
    const std::string file = absl::StrCat(folder, "/lock-", std::hash<std::string>()(name));
    ASSIGN_OR_RETURN(held.emplace_back(), LockFile(file, Sharing::kExclusive, aborted));
  }
  // Whoever waits to be alone holds the door, so that others cannot keep it waiting for ever.
  ASSIGN_OR_RETURN(const Descriptor door, LockFile(folder + "/door", Sharing::kExclusive, aborted));
  ASSIGN_OR_RETURN(
      held.emplace_back(),
      LockFile(folder + "/room", job.alone ? Sharing::kExclusive : Sharing::kShared, aborted));
  return held;
}

bool Has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// All that CTest's files say of the job, and what the worker itself looks up for it.
std::string SignatureOf(const Job& job, const Environment& usual, const Places& places) {
  const Command& command = job.command;
  std::vector<std::string> parts = {
      command.directory, job.unrunnable, job.refused,
      absl::StrCat(job.timeout.value_or(0), " ", job.skip_exit_code.value_or(0), " ",
                   job.will_fail)};
  for (const auto* list : {&command.arguments, &job.skip_patterns, &job.fail_patterns,
                           &job.pass_patterns, &job.sets_up, &job.needs, &job.cleans_up}) {
    parts.push_back(ShellJoin(*list));
  }
  std::vector<std::pair<std::string, std::string>> own;
  std::ranges::set_symmetric_difference(command.environment, usual, std::back_inserter(own));
  parts.push_back(absl::StrJoin(own, " ", absl::PairFormatter("=")));
  const auto path = command.environment.find("PATH");
  if (!command.arguments.empty() && path != command.environment.end()) {
    parts.push_back(
        FindProgram(command.arguments[0], command.directory, path->second).value_or(""));
  }
  for (const std::string& file : job.required_files) {
    std::error_code ignored;
    if (!std::filesystem::exists(std::filesystem::path(command.directory) / file, ignored)) {
      parts.push_back(file);
    }
  }
  return ShortDigestOf(places.PortableText(absl::StrJoin(parts, "\n")));
}

}  // namespace

Jobs CommandJobs(const RunnerSetup& setup) {
  Jobs all;
  for (const std::string& text : setup.suite.commands()) {
    Job& job = all.jobs.emplace_back(Job{.command = InShell(setup.command, setup.relocate(text))});
    job.listed.set_id(text);
    job.rerun =
        setup.rerun_prefix.empty() ? text : setup.rerun_prefix + "sh -c " + ShellQuote(text);
    if (!setup.suite.skip_pattern().empty()) {
      job.skip_patterns = {"(?m)" + setup.suite.skip_pattern()};
    }
    if (setup.suite.skip_exit_code() != 0) job.skip_exit_code = setup.suite.skip_exit_code();
  }
  return all;
}

bool JobRunner::Start() {
  absl::StatusOr<Jobs> all = TraitsOf(setup_.suite.runner()).reads_cmake
                                 ? CtestJobs(setup_, mailbox_)
                                 : CommandJobs(setup_);
  if (!all.ok()) {
    if (!mailbox_.closing()) mailbox_.ReportError(ErrorKindOf(all.status()), Message(all.status()));
    return false;
  }
  all_ = *std::move(all);
  for (Job& job : all_.jobs) {
    by_id_.emplace(job.listed.id(), &job);
    if (setup_.recorder == nullptr) continue;
    job.listed.set_signature(
        SignatureOf(job, setup_.command.environment, setup_.recorder->places()));
  }
  return true;
}

bool JobRunner::List() {
  for (const std::string& warning : all_.warnings) mailbox_.ReportWarning(warning);
  v1::Report::Listing listing;
  listing.set_junit_path(all_.junit_path);
  for (const Job& job : all_.jobs) *listing.add_tests() = job.listed;
  mailbox_.ReportListing(std::move(listing));
  return true;
}

absl::Status JobRunner::RunUnleased(const Job& job, v1::ErrorKind kind) {
  ASSIGN_OR_RETURN(const v1::Attempt attempt, Run(job));
  if (!Worked(attempt)) {
    mailbox_.ReportError(
        kind, absl::StrCat("the fixture's test ", job.listed.id(), " failed: ", attempt.message()),
        attempt.output());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> JobRunner::BringUp(const Job& job) {
  for (const std::string& fixture : job.needs) {
    if (fixtures_.try_emplace(fixture, true).second) {
      raised_by_us_.insert(fixture);
      for (const Job& other : all_.jobs) {
        if (Has(other.sets_up, fixture) && !other.listed.has_skip()) {
          RETURN_IF_ERROR(RunUnleased(other, v1::ERROR_KIND_SETUP));
        }
      }
    }
    if (!fixtures_[fixture]) return fixture;
  }
  return "";
}

absl::StatusOr<v1::Attempt> JobRunner::Run(const Job& job) {
  if (!job.refused.empty()) {
    mailbox_.ReportError(v1::ERROR_KIND_COLLECTION, job.listed.id() + ": " + job.refused);
    return Ending(v1::OUTCOME_NOT_RUN, job.refused);
  }
  ASSIGN_OR_RETURN(const std::string broken, BringUp(job));
  std::string obstacle = broken.empty() ? job.unrunnable : "its fixture " + broken + " failed";
  for (const std::string& file : job.required_files) {
    std::error_code ignored;
    if (!std::filesystem::exists(std::filesystem::path(job.command.directory) / file, ignored)) {
      obstacle = "it requires the file " + file;
    }
  }
  v1::Attempt attempt = Ending(v1::OUTCOME_FAILED, obstacle);
  if (obstacle.empty()) {
    ASSIGN_OR_RETURN(const auto locks, TakeLocks(job, setup_.shared_scratch, mailbox_));
    const double limit = job.timeout.value_or(ToSeconds(setup_.suite.timeout()));
    const bool matched =
        !job.skip_patterns.empty() || !job.fail_patterns.empty() || !job.pass_patterns.empty();
    Command command = job.command;
    Descriptor resources;
    if (all_.resources.Governs(job.resource_groups)) {
      ASSIGN_OR_RETURN(resources, all_.resources.Take(
                                      job.resource_groups, setup_.shared_scratch + "/resources",
                                      [&] { return mailbox_.aborted(); }, command.environment));
    }
    // Patterns see the output as it is. It is masked when it is cut for the report.
    if (matched) command.secrets.clear();
    auto finished = RunToEnd(std::move(command), limit, mailbox_, StopOn::kAbort,
                             matched ? kMatchedBytes : kMaxOutputBytes);
    if (!finished.ok() && !absl::IsInvalidArgument(finished.status()) &&
        !absl::IsNotFound(finished.status())) {
      return finished.status();
    }
    attempt.set_message(Message(finished.status()));
    if (finished.ok()) {
      attempt = Judge(job, *finished);
      attempt.set_seconds(finished->seconds);
      attempt.set_output(std::move(finished->output));
    }
  }
  const bool worked = Worked(attempt);
  if (!worked) attempt.set_rerun(job.rerun);
  for (const std::string& fixture : job.sets_up) {
    fixtures_.try_emplace(fixture, true).first->second &= worked;
  }
  for (const std::string& fixture : job.cleans_up) {
    fixtures_.erase(fixture);
    raised_by_us_.erase(fixture);
  }
  return attempt;
}

bool JobRunner::RunTests() {
  const std::optional<LeasedTest> test = mailbox_.Start(/*fresh_process=*/true);
  if (!test) return true;
  const auto job = by_id_.find(test->id);
  Recorder* const recorder = job == by_id_.end() ? nullptr : setup_.recorder;
  if (recorder != nullptr) {
    recorder->Begin();
    recorder->SetSignature(job->second->listed.signature());
    if (all_.resources.Governs(job->second->resource_groups)) {
      recorder->Obstruct("it was given resources from CTest's pool");
    }
  }
  const double began = MonotonicSeconds();
  absl::StatusOr<v1::Attempt> attempt =
      job == by_id_.end() ? Ending(v1::OUTCOME_NOT_RUN, "this worker's list lacks it")
                          : Run(*job->second);
  if (attempt.ok()) {
    ProcessRecord(mailbox_).Report(*test, *attempt);
  } else if (!mailbox_.aborted()) {
    ProcessRecord(mailbox_).Report(*test, Ending(v1::OUTCOME_LOST, Message(attempt.status())));
  } else if (mailbox_.close_order().cancelled()) {
    ProcessRecord(mailbox_).Report(*test, Interruption(MonotonicSeconds() - began));
  }
  if (recorder != nullptr) recorder->End(attempt.ok());
  return attempt.ok();
}

void JobRunner::Stop() {
  const std::set<std::string> raised = raised_by_us_;
  for (const Job& job : all_.jobs) {
    const bool due =
        std::ranges::any_of(job.cleans_up, [&](const auto& name) { return raised.contains(name); });
    if (!due || job.listed.has_skip()) continue;
    const absl::Status status = RunUnleased(job, v1::ERROR_KIND_EXIT);
    if (status.ok()) continue;
    mailbox_.MarkCutShort();
    if (!mailbox_.aborted()) mailbox_.ReportError(v1::ERROR_KIND_FLEET, Message(status));
  }
}

}  // namespace muster
