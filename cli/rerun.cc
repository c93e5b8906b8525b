#include "client/rerun.h"

#include <filesystem>

#include "cli/attend.h"
#include "cli/exit_code.h"
#include "cli/interrupts.h"
#include "cli/venue.h"
#include "client/reports/terminal.h"
#include "common/status.h"

namespace muster {
namespace {

absl::StatusOr<Attendance> Repeat(const RunOptions& options, const std::string& name,
                                  v1::RunSpec& spec) {
  ASSIGN_OR_RETURN(Venue venue, Venue::OpenToRepeat(options.venue));
  ASSIGN_OR_RETURN(const v1::GetRunResponse before, venue.connection.GetRun(name));
  spec = before.spec();
  // What comes back goes here, and not where the first client happened to be.
  std::error_code ignored;
  if (venue.embedded == nullptr) spec.set_directory(std::filesystem::current_path(ignored));
  ASSIGN_OR_RETURN(const v1::RepeatRunRequest request,
                   RequestToRepeat(name, spec, options.pass_env));
  ASSIGN_OR_RETURN(const v1::Run run, venue.connection.Repeat(request));
  if (spec.snapshot().empty()) {
    Terminal::Print(name + " has no snapshot, so this tests its directory as it is now\n");
  }
  return Attend(venue.connection, run, spec, options, Stake::kOwner);
}

}  // namespace

int RerunMain(const RunOptions& options, const std::string& run) {
  if (const absl::Status status = options.reports.Prepare(); !status.ok()) return Fail(status);
  CatchInterrupts();
  WorkflowCommandPause pause;
  v1::RunSpec spec;
  const absl::StatusOr<Attendance> attendance = Repeat(options, run, spec);
  // The stored suites are not this user's word for which files to write.
  return attendance.ok() ? Conclude(*attendance, spec, options, Stake::kOnlooker, pause)
                         : Fail(attendance.status());
}

}  // namespace muster
