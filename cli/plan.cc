#include "cli/commands.h"
#include "cli/coordinator_target.h"
#include "cli/exit_code.h"
#include "client/reports/summary.h"
#include "common/base/status.h"

namespace muster {
namespace {

absl::Status Plan(const RunOptions& options) {
  ASSIGN_OR_RETURN(const v1::RunSpec spec, BuildSpec(options.submission, GetEnv));
  RETURN_IF_ERROR(options.reports.Prepare());
  ASSIGN_OR_RETURN(const CoordinatorTarget target, CoordinatorTarget::Open(options.target, spec));
  ASSIGN_OR_RETURN(const v1::Run plan, target.connection.Plan(spec));
  const RunRecord record(plan);
  const WorkflowCommandPause pause;
  Terminal::Print(FormatPlan(record, Terminal::Colours()));
  if (target.slurm) {
    Terminal::Print("warning: a plan asks Slurm for no nodes, so it has no workers\n");
  }
  return options.reports.Write(record, spec);
}

}  // namespace

int PlanMain(const RunOptions& options) {
  const absl::Status status = Plan(options);
  return status.ok() ? kExitPassed : Fail(status);
}

}  // namespace muster
