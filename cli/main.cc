#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "cli/command_line.h"
#include "cli/slurm/srun_supervisor.h"
#include "common/net/grpc_log.h"
#include "worker/hardware/probe.h"
#include "worker/process/supervisor.h"

int main(int argc, char** argv) {
  // Debian's Abseil is a debug build, whose every lock would update a graph under a global one.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // A reader that goes away, such as `head`, must not cost the reports.
  std::signal(SIGPIPE, SIG_IGN);
  if (argc == 3 && std::string_view(argv[1]) == muster::kAdoptCommand) muster::AdoptRunner(argv[2]);
  if (argc > 2 && std::string_view(argv[1]) == muster::kSuperviseSrunCommand) {
    std::_Exit(muster::SuperviseSrun(argv + 2));
  }
  muster::SilenceGrpc();
  const bool probing = argc == 2 && std::string_view(argv[1]) == muster::kGpuProbeCommand;
  const int code = probing ? muster::AnswerGpuProbe() : muster::Dispatch(argc, argv);
  std::cout.flush();
  // gRPC's threads and GPU drivers outlive main, and must not meet static destructors.
  std::_Exit(code);
}
