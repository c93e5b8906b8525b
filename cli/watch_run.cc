#include "cli/watch_run.h"

#include <unistd.h>

#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/exit_code.h"
#include "cli/interrupts.h"
#include "client/artifacts.h"
#include "client/follow.h"
#include "client/reports/github.h"
#include "client/reports/phrases.h"
#include "client/reports/summary.h"
#include "client/session_files.h"
#include "common/base/files.h"

namespace muster {
namespace {

int ExitCodeOf(const RunRecord& record) {
  const v1::Status status = record.run().status();
  if (CaughtSignal() != 0) return kExitSignal + CaughtSignal();
  if (!record.UsageErrors().empty()) return kExitUsage;
  if (status == v1::STATUS_PASSED || status == v1::STATUS_WITHHELD) return kExitPassed;
  return status == v1::STATUS_FAILED || record.HasFailure() ? kExitFailed : kExitIncomplete;
}

std::vector<std::string> FleetOptions(const TargetOptions& target) {
  if (!target.slurm) return AsWords(target.remote);
  std::vector<std::string> words = {target.slurm->empty() ? "--slurm" : "--slurm=" + *target.slurm};
  if (target.slurm_port) words.push_back(absl::StrCat("--slurm-port=", *target.slurm_port));
  return words;
}

void FetchFiles(const Connection& connection, const v1::RunSpec& spec, const RunOptions& options,
                WatchResult& watched) {
  const RunRecord& record = watched.record;
  const auto has_files = [](const RunRecord::Leg& leg) {
    return !leg.artifacts.empty() || (leg.session && !leg.session->files().empty());
  };
  if (std::ranges::none_of(record.legs(), has_files)) return;
  const std::unique_ptr<Blobs> blobs = connection.OpenBlobs();
  const auto note = FetchArtifacts(record, *blobs, options.artifacts, spec.directory());
  watched.note = note.value_or("");
  watched.status = note.status();
  if (spec.root().empty()) return;
  absl::StatusOr<SessionFiles> files = FetchSessionFiles(record, *blobs, spec.root());
  watched.status.Update(files.status());
  if (!files.ok()) return;
  watched.note += files->note;
  watched.returned = std::move(files->written);
}

}  // namespace

RerunContext RerunContextOf(const RunOptions& options) {
  return {options.submission, FleetOptions(options.target), options.target.simulate};
}

WatchResult WatchRun(Connection& connection, const v1::Run& run, const v1::RunSpec& spec,
                     const RunOptions& options, WatchRole role) {
  Terminal::Print(DescribeRun(run) + "\n");
  WatchResult watched = {RunRecord(run)};
  RunRecord& record = watched.record;
  record.set_repeat(spec.repeat());
  const auto make = Terminal::IsInteractive() ? MakeLiveProgress : MakeLogProgress;
  Follow(connection, record, *make(record, Terminal::Colours()),
         [] { return CaughtSignal() != 0; });
  if (role == WatchRole::kOwner && CaughtSignal() == 0) {
    FetchFiles(connection, spec, options, watched);
  }
  return watched;
}

int Conclude(const WatchResult& watched, const v1::RunSpec& spec, const RunOptions& options,
             WatchRole role, WorkflowCommandPause& pause) {
  const RunRecord& record = watched.record;
  const RerunContext context = RerunContextOf(options);
  const auto rerun = [&](const v1::Leg& leg, const RunRecord::Test& test) {
    return RerunCommandOf(context, spec, leg, test);
  };
  // Before the summary, which a full pipe could hold up. Another's suites may name no file here.
  absl::Status status;
  if (role == WatchRole::kOwner) status = WriteSuitesJunit(record, spec, watched.returned);
  status.Update(options.reports.Write(record, spec, rerun));
  status.Update(watched.status);
  const std::vector<std::string> refusals = record.UsageErrors();
  const auto has_more = [](const RunRecord::Leg& leg) {
    return !leg.tests.empty() || !std::ranges::all_of(leg.errors, &v1::LegError::usage);
  };
  if (!record.run().id().empty() &&
      (refusals.empty() || std::ranges::any_of(record.legs(), has_more))) {
    Terminal::Print(FormatSummary(record, rerun, Terminal::Colours()) + watched.note);
  }
  for (const std::string& refusal : refusals) {
    const std::string text = PlainText(refusal);
    WriteAll(STDERR_FILENO, absl::StrCat("muster: ", absl::StripAsciiWhitespace(text), "\n"));
  }
  if (pause.on_github()) {
    if (role != WatchRole::kMerger) {
      pause.Queue(FormatAnnotations(record, spec.directory(), GetEnv("GITHUB_WORKSPACE")));
    }
    std::ofstream(GetEnv("GITHUB_STEP_SUMMARY"), std::ios::app) << FormatStepSummary(record);
  }
  const int code = ExitCodeOf(record);
  if (status.ok()) return code;
  Fail(status);
  return code == kExitPassed ? kExitIncomplete : code;
}

}  // namespace muster
