#include "cli/coordinator_target.h"
#include "cli/exit_code.h"
#include "cli/watch_run.h"
#include "client/follow.h"
#include "client/last_run.h"
#include "client/reports/summary.h"
#include "common/base/status.h"

namespace muster {
namespace {

absl::StatusOr<int> Show(const RunOptions& options, const std::string& given, bool wait) {
  RETURN_IF_ERROR(options.reports.Prepare());
  ASSIGN_OR_RETURN(CoordinatorTarget target,
                   CoordinatorTarget::OpenToRead(options.target, /*patient=*/wait));
  ASSIGN_OR_RETURN(const std::string name, ResolveRunName(target.connection, given));
  ASSIGN_OR_RETURN(const v1::GetRunResponse found, target.connection.GetRun(name));
  v1::Run run = found.run();
  WorkflowCommandPause pause;
  if (wait) {
    run.set_status(v1::STATUS_RUNNING);  // Its log is read from the start.
    return Conclude(WatchRun(target.connection, run, found.spec(), options, WatchRole::kOnlooker),
                    found.spec(), options, WatchRole::kOnlooker, pause);
  }
  Terminal::Print(DescribeRun(run) + "\n");
  ASSIGN_OR_RETURN(RunRecord record, ReadSoFar(target.connection, run));
  record.set_repeat(found.spec().repeat());
  Conclude({std::move(record)}, found.spec(), options, WatchRole::kOnlooker, pause);
  return kExitPassed;
}

}  // namespace

int ShowMain(const RunOptions& options, const std::string& run, bool wait) {
  const absl::StatusOr<int> code = Show(options, run, wait);
  return code.ok() ? *code : Fail(code.status());
}

}  // namespace muster
