#include "cli/slurm/node.h"

#include <poll.h>
#include <re2/re2.h>
#include <unistd.h>

#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "cli/interrupts.h"
#include "cli/slurm/node_settings.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/net/address.h"
#include "worker/hardware/cpu.h"
#include "worker/process/environment.h"

namespace muster {
namespace {

constexpr int kSignalSpreadMilliseconds = 100;

std::vector<std::string> ListIn(const char* variable) {
  return absl::StrSplit(GetEnv(variable), ',', absl::SkipEmpty());
}

// The entries of Slurm's mask that are this task's. Tasks that it shows all the node's GPUs share
// them out. There is no mask if the job has no GPUs, though the node's may be within reach.
std::vector<std::string> OwnGpus(const char* mask) {
  std::vector<std::string> visible = ListIn(mask);
  const size_t tasks = ListIn("SLURM_GTIDS").size();
  size_t task = 0;
  if (tasks < 2 || GetEnv("SLURM_GPUS_ON_NODE") != absl::StrCat(visible.size()) ||
      !absl::SimpleAtoi(GetEnv("SLURM_LOCALID"), &task)) {
    return visible;
  }
  std::vector<std::string> own;
  for (size_t i = task; i < visible.size(); i += tasks) own.push_back(visible[i]);
  return own;
}

void KeepToOwnGpus() {
  const std::vector<std::string> cuda = OwnGpus("CUDA_VISIBLE_DEVICES");
  const std::vector<std::string> rocm = OwnGpus("ROCR_VISIBLE_DEVICES");
  setenv("CUDA_VISIBLE_DEVICES", absl::StrJoin(cuda, ",").c_str(), 1);
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);  // As Slurm counts them.
  unsetenv("HIP_VISIBLE_DEVICES");               // It would be the client's.
  if (GetEnv("ROCR_VISIBLE_DEVICES").empty()) return;
  // Slurm gives both masks the same numbers, but HIP would apply CUDA's to what ROCR's leaves.
  std::vector<size_t> places(rocm.size());
  std::iota(places.begin(), places.end(), 0);
  setenv("ROCR_VISIBLE_DEVICES", absl::StrJoin(rocm, ",").c_str(), 1);
  setenv("HIP_VISIBLE_DEVICES", absl::StrJoin(places, ",").c_str(), 1);
}

// Or Lightning, JAX and MPI would take each test for one rank of a parallel job, and wait for the
// other ranks.
void ForgetRank() {
  const RE2 rank("SLURM_(PROCID|LOCALID|GTIDS|NTASKS.*|NPROCS|TASK_PID|STEP.*)|PMIX?_.*");
  for (const auto& [name, value] : CurrentEnvironment()) {
    if (RE2::FullMatch(name, rank)) unsetenv(name.c_str());
  }
}

}  // namespace

bool RunsUnderSlurm() { return !GetEnv("SLURMD_NODENAME").empty(); }

absl::Status CheckJobGoesOn() {
  if (CaughtSignal() == 0) absl::SleepFor(absl::Milliseconds(kSignalSpreadMilliseconds));
  return CaughtSignal() == 0 ? absl::OkStatus()
                             : absl::UnavailableError("Slurm ended the worker's job");
}

absl::StatusOr<Credentials> PrepareNode(WorkerOptions& options) {
  ASSIGN_OR_RETURN(const NodeSettings settings, NodeSettings::Read(STDIN_FILENO));
  ASSIGN_OR_RETURN(Address client, ParseAddress(options.remote.coordinator));
  // First the address at which Slurm itself reaches srun, since the name may lead elsewhere.
  client.host = GetEnv("SLURM_LAUNCH_NODE_IPADDR");
  const std::string first = client.host.empty() ? "" : client.ToString() + ",";
  // The client's variables may name another fleet's credentials.
  options.remote = {.coordinator = first + options.remote.coordinator};
  options.name = GetEnv("SLURMD_NODENAME");
  options.cores = UsableCores();
  if (!options.slots) options.slots = options.cores;
  options.labels = {absl::StrCat(kWorkersLabel, "=", GetEnv("SLURM_STEP_NUM_TASKS")),
                    absl::StrCat(kSeesDirectoryLabel, "=",
                                 InodeOf(settings.directory) == settings.inode ? "yes" : "no")};
  KeepToOwnGpus();
  ForgetRank();
  return Credentials{.tls = true, .authority = settings.certificate, .token = settings.token};
}

// It sends nothing after the settings.
bool ClientHasEnded() {
  pollfd input = {STDIN_FILENO, POLLIN};
  return poll(&input, 1, 0) > 0;
}

}  // namespace muster
