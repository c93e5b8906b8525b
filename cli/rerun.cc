#include "client/rerun.h"

#include <filesystem>

#include "cli/coordinator_target.h"
#include "cli/exit_code.h"
#include "cli/interrupts.h"
#include "cli/watch_run.h"
#include "client/last_run.h"
#include "client/reports/terminal.h"
#include "common/base/status.h"

namespace muster {
namespace {

absl::StatusOr<WatchResult> Repeat(const RunOptions& options, const std::string& given,
                                   v1::RunSpec& spec) {
  ASSIGN_OR_RETURN(CoordinatorTarget target, CoordinatorTarget::OpenToRepeat(options.target));
  ASSIGN_OR_RETURN(const std::string name, ResolveRunName(target.connection, given));
  ASSIGN_OR_RETURN(const v1::GetRunResponse before, target.connection.GetRun(name));
  spec = before.spec();
  // What comes back goes here, and not where the first client happened to be.
  std::error_code ignored;
  if (target.is_remote() && !std::filesystem::equivalent(spec.directory(), ".", ignored)) {
    spec.set_directory(std::filesystem::current_path(ignored));
    spec.clear_root();
  }
  ASSIGN_OR_RETURN(const v1::RepeatRunRequest request,
                   RequestToRepeat(name, spec, options.pass_env));
  RETURN_IF_ERROR(target.StartWorkers(spec));
  ASSIGN_OR_RETURN(const v1::Run run, target.connection.Repeat(request));
  Terminal::Print(DescribeTreeOf(request, spec));
  return WatchRun(target.connection, run, spec, options, WatchRole::kOwner);
}

}  // namespace

int RerunMain(const RunOptions& options, const std::string& run) {
  if (const absl::Status status = options.reports.Prepare(); !status.ok()) return Fail(status);
  if (options.target.runs_here()) Terminal::Lend();
  CatchInterrupts();
  WorkflowCommandPause pause;
  v1::RunSpec spec;
  const absl::StatusOr<WatchResult> watched = Repeat(options, run, spec);
  // The stored suites are not this user's word for which files to write.
  return watched.ok() ? Conclude(*watched, spec, options, WatchRole::kOnlooker, pause)
                      : Fail(watched.status());
}

}  // namespace muster
