#include "worker/runners/runner.h"

#include <csignal>

#include "common/base/status.h"
#include "worker/reuse/recorder.h"
#include "worker/runners/gtest/gtest_runner.h"
#include "worker/runners/jobs/job_runner.h"
#include "worker/runners/line/kernel_command.h"
#include "worker/runners/line/line_runner.h"
#include "worker/runners/pytest/per_file_runner.h"
#include "worker/runners/pytest/plugin.h"

namespace muster {
namespace {

absl::Status PrepareKernels(RunnerSetup& setup) {
  const std::string& own = setup.suite.bin_dir();
  ASSIGN_OR_RETURN(setup.command.arguments,
                   KernelCommand(setup.hardware, own.empty() ? setup.installed_bin_dir : own,
                                 setup.command.directory));
  return absl::OkStatus();
}

}  // namespace

v1::ErrorKind ErrorKindOf(const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? v1::ERROR_KIND_SETUP : v1::ERROR_KIND_FLEET;
}

absl::StatusOr<std::unique_ptr<Runner>> MakeRunner(RunnerSetup setup, Mailbox& mailbox) {
  switch (setup.suite.runner()) {
    case v1::RUNNER_KIND_GTEST:
      // Tests that give their files in testing::TempDir() fixed names would clash across slots.
      RETURN_IF_ERROR(MakeDirectories(setup.scratch + "/tmp"));
      setup.command.environment.emplace("TEST_TMPDIR", setup.scratch + "/tmp/");
      return std::make_unique<GtestRunner>(std::move(setup), mailbox);
    case v1::RUNNER_KIND_PYTEST:
      RETURN_IF_ERROR(InstallPytestPlugin(setup));
      if (setup.recorder != nullptr) {
        setup.command.environment["MUSTER_OBSERVED"] = setup.recorder->places().root();
        // Ranks must collect alike, so theirs is one record for the whole suite.
        if (setup.suite.ranks() == 0) {
          return std::make_unique<PerFileRunner>(std::move(setup), mailbox);
        }
      }
      // On SIGINT pytest still tears its fixtures down.
      return std::make_unique<LineRunner>(std::move(setup), mailbox, SIGINT);
    case v1::RUNNER_KIND_CTEST:
    case v1::RUNNER_KIND_COMMAND:
      return std::make_unique<JobRunner>(std::move(setup), mailbox);
    case v1::RUNNER_KIND_KERNELS:
      RETURN_IF_ERROR(PrepareKernels(setup));
      [[fallthrough]];
    case v1::RUNNER_KIND_LINE:
      return std::make_unique<LineRunner>(std::move(setup), mailbox, SIGTERM);
    default:
      return Invalid("this worker does not know runner number ", setup.suite.runner());
  }
}

}  // namespace muster
