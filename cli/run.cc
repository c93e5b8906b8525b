#include <algorithm>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "cli/ci_job.h"
#include "cli/coordinator_target.h"
#include "cli/exit_code.h"
#include "cli/interrupts.h"
#include "cli/watch_run.h"
#include "client/recognition.h"
#include "client/reports/phrases.h"
#include "client/reports/summary.h"
#include "client/reports/terminal.h"
#include "client/snapshot.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/legs.h"
#include "common/model/suite_spec.h"

namespace muster {
namespace {

// A remote worker has its own PATH and its own programs, and `setup` or `build` may make more.
absl::Status CheckCommands(const CoordinatorTarget& target, const v1::RunSpec& spec,
                           const v1::Run& plan) {
  for (const v1::Leg& leg : plan.legs()) {
    const v1::Suite& suite = SuiteNamed(spec, leg.suite());
    // A leg with a reason is withheld, or has no worker yet.
    if (suite.command().empty() || !leg.reason().empty() || !suite.setup().empty() ||
        !suite.build().empty()) {
      continue;
    }
    const std::filesystem::path program = suite.command(0);
    if (target.embedded != nullptr || (program.is_relative() && program.has_parent_path())) {
      RETURN_IF_ERROR(FindCommand(suite, spec.directory()).status());
    }
  }
  return absl::OkStatus();
}

// A run works in place if its workers see its folder, unless several would build there at once.
bool NeedsSnapshot(const CoordinatorTarget& target, const v1::RunSpec& spec, const v1::Run& plan) {
  const auto builds = [&](const v1::Leg& leg) {
    return leg.status() == v1::STATUS_PLANNED && !SuiteNamed(spec, leg.suite()).build().empty();
  };
  if (target.is_remote() || (target.slurm && !target.slurm->shares_directory())) return true;
  const size_t workers = target.slurm ? target.slurm->workers() : 1;
  return workers * std::count_if(plan.legs().begin(), plan.legs().end(), builds) > 1;
}

// Slurm is asked for no nodes that the policy would keep idle, and has no limit unless one is
// given.
absl::StatusOr<v1::Run> PlanWithWorkers(const CoordinatorTarget& target, const v1::RunSpec& spec) {
  ASSIGN_OR_RETURN(v1::Run plan, target.connection.Plan(spec));
  if (!target.slurm || plan.status() == v1::STATUS_WITHHELD) return plan;
  RETURN_IF_ERROR(target.StartWorkers(
      spec, spec.has_queue_timeout() ? ToSeconds(spec.queue_timeout()) : INFINITY));
  return target.connection.Plan(spec);
}

// The embedded fleet, and so every test, has ended when this returns.
absl::StatusOr<WatchResult> Execute(const RunOptions& options, const FileChoice& files,
                                    v1::RunSpec& spec) {
  ASSIGN_OR_RETURN(CoordinatorTarget target, CoordinatorTarget::Open(options.target, spec));
  ASSIGN_OR_RETURN(const v1::Run plan, PlanWithWorkers(target, spec));
  RETURN_IF_ERROR(CheckCommands(target, spec, plan));
  const auto ignores_reuse = [&](const v1::Leg& leg) {
    return Reuses(spec, SuiteNamed(spec, leg.suite())) && !leg.reuse();
  };
  if (std::ranges::any_of(plan.legs(), ignores_reuse)) {
    Terminal::Print("warning: reuse is ignored, as the coordinator runs an older muster\n");
  }
  const auto interrupted = [] { return CaughtSignal() != 0; };
  if (NeedsSnapshot(target, spec, plan)) {
    ASSIGN_OR_RETURN(const Packed packed,
                     TakeSnapshot(files, *target.connection.OpenBlobs(), interrupted, spec));
    Terminal::Print(absl::StrFormat("snapshot of %s: sent %d, in %.1f KiB\n",
                                    Plural(packed.files, "file"), packed.files_sent,
                                    static_cast<double>(packed.bytes_sent) / 1024));
  }
  if (interrupted()) return absl::CancelledError("the run was interrupted");
  ASSIGN_OR_RETURN(const v1::Run run, target.connection.Submit(spec));
  if (options.detach) {
    Terminal::Print(DescribeRun(run) + "\nfor its results: muster watch " + run.id() + "\n");
    return WatchResult{RunRecord(run)};
  }
  return WatchRun(target.connection, run, spec, options, WatchRole::kOwner);
}

absl::StatusOr<v1::RunSpec> Prepare(RunOptions& options, FileChoice& files,
                                    std::optional<CiJob>& job) {
  ASSIGN_OR_RETURN(v1::RunSpec spec, BuildSpec(options.submission, GetEnv, &files));
  if (options.detach && options.target.remote.coordinator.empty()) {
    return Invalid("--detach needs --coordinator");
  }
  spec.set_attended(!options.detach && !options.target.remote.coordinator.empty());
  RETURN_IF_ERROR(options.reports.Prepare());
  if ((options.submission.gpus || options.submission.slots_per_gpu) && !WantsGpus(spec)) {
    Terminal::Print("warning: --gpus and --slots-per-gpu are ignored, as no leg is on a GPU\n");
  }
  for (const auto& path : {options.reports.json, options.reports.junit, options.reports.html,
                           options.job.history, options.job.record}) {
    std::error_code ignored;
    if (path) spec.add_own_files(ToUtf8(std::filesystem::absolute(*path, ignored).string()));
  }
  *spec.mutable_invocation() = InvocationOf(RerunContextOf(options), spec);
  if (options.target.runs_here()) {
    spec.mutable_invocation()->set_jobs(options.target.jobs.value_or(0));
  }
  if (!options.job.any()) return spec;
  ASSIGN_OR_RETURN(CiJob begun, CiJob::Begin(options, spec));
  options.target.database_dir = job.emplace(std::move(begun)).database_dir();
  return spec;
}

// So that CI finds this run's reports, and not none or an earlier run's.
RunRecord RecordOfNoRun(const v1::RunSpec& spec, const absl::Status& why) {
  RunRecord record(ExpandLegs(spec));
  record.Abandon(CaughtSignal() != 0 ? v1::STATUS_CANCELLED : v1::STATUS_INCOMPLETE, Message(why),
                 0);
  return record;
}

}  // namespace

int RunMain(RunOptions options) {
  const auto fail = [&](const absl::Status& problem) {
    const absl::Status recorded = CiJob::RecordProblem(options.job, problem);
    if (!recorded.ok() && recorded != problem) Fail(recorded);
    return Fail(problem);
  };
  FileChoice files;
  std::optional<CiJob> job;
  absl::StatusOr<v1::RunSpec> spec = Prepare(options, files, job);
  if (!spec.ok()) return fail(spec.status());
  if (options.target.runs_here()) Terminal::Lend();

  CatchInterrupts();
  WorkflowCommandPause pause;
  absl::StatusOr<WatchResult> watched = Execute(options, files, *spec);
  if (!watched.ok()) {
    if (fail(watched.status()) == kExitUsage) return kExitUsage;
    watched = WatchResult{RecordOfNoRun(*spec, watched.status())};
  } else if (job) {
    watched->status.Update(job->Record(watched->record.run().id()));
  }
  if (options.detach && !watched->record.over()) {
    const absl::Status status = options.reports.Write(watched->record, *spec);
    return status.ok() ? kExitPassed : Fail(status);
  }
  return Conclude(*watched, *spec, options, WatchRole::kOwner, pause);
}

}  // namespace muster
