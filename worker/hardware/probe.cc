#include "worker/hardware/probe.h"

#include <absl/strings/ascii.h>

#include <filesystem>

#include "common/duration.h"
#include "common/files.h"
#include "common/status.h"
#include "worker/hardware/amd.h"
#include "worker/hardware/cpu.h"
#include "worker/hardware/nvidia.h"
#include "worker/process/line_buffer.h"
#include "worker/process/process.h"

namespace muster {
namespace {

// Without persistence mode, the driver takes a few seconds to wake each GPU.
constexpr double kProbeSeconds = 60;

absl::Status RunProbe(v1::Inventory& inventory) {
  ASSIGN_OR_RETURN(Pipe answer, Pipe::Create(Pipe::Direction::kFromChild));
  ASSIGN_OR_RETURN(const auto process,
                   Process::Start({.arguments = {OwnExecutable(), kGpuProbeCommand},
                                   .environment = CurrentEnvironment(),
                                   .directory = "."},
                                  [](std::string_view) {}, {answer.theirs.get()}));
  answer.theirs.Close();
  std::string bytes;
  const double deadline = MonotonicSeconds() + kProbeSeconds;
  while (!process->exit() || answer.ours.valid()) {
    pollfd fds[] = {{answer.ours.get(), POLLIN}};
    if (!process->Wait(fds, deadline)) {
      return absl::InternalError("a driver gave no answer in " + FormatSeconds(kProbeSeconds));
    }
    bytes += ReadSome(answer.ours);
  }
  if (!process->exit()->Succeeded() || !inventory.MergeFromString(bytes)) {
    return absl::InternalError("it " + process->exit()->Describe());
  }
  return absl::OkStatus();
}

}  // namespace

v1::Inventory CpuInventory() {
  v1::Inventory inventory;
  *inventory.mutable_cpu() = ProbeCpu();
  inventory.set_cores(UsableCores());
  // The same in every container of a host, unlike its name.
  inventory.set_host(ReadFile("/proc/sys/kernel/random/boot_id", 64).value_or(""));
  absl::StripAsciiWhitespace(inventory.mutable_host());
  return inventory;
}

void ProbeGpus(v1::Inventory& inventory) {
  const absl::Status status = RunProbe(inventory);
  if (!status.ok()) inventory.add_problems("the probe for GPUs failed: " + Message(status));
}

int AnswerGpuProbe() {
  v1::Inventory inventory;
  ProbeNvidia(inventory);
  ProbeAmd("", CurrentEnvironment(), inventory);
  return WriteAll(kFirstExtraDescriptor, inventory.SerializeAsString()) ? 0 : 1;
}

std::string OwnExecutable() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

}  // namespace muster
