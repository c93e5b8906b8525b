#include "worker/hardware/cpu.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/model/catalog.h"

namespace muster {
namespace {

// Slurm need not bind a task to its cores, and then only its variables tell how many there are.
int64_t CoresFromSlurm() {
  int64_t cores = 0, of_task = 0;
  if (!absl::SimpleAtoi(GetEnv("SLURM_CPUS_ON_NODE"), &cores)) return INT64_MAX;
  cores /= std::ranges::count(GetEnv("SLURM_GTIDS"), ',') + 1;  // The node's tasks.
  // A batch script is no step, and has all that its job has on the node.
  const bool limited =
      !GetEnv("SLURM_STEP_ID").empty() && absl::SimpleAtoi(GetEnv("SLURM_CPUS_PER_TASK"), &of_task);
  return limited ? std::min(cores, of_task) : cores;
}

}  // namespace

v1::Hardware ProbeCpu() {
  v1::Hardware cpu;
  cpu.set_platform("cpu");
  cpu.set_model("cpu");
  utsname system{};
  uname(&system);
  cpu.set_architecture(system.machine);
  cpu.set_memory_bytes(static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE));

  std::ifstream info("/proc/cpuinfo");
  // A blank line ends the first processor.
  for (std::string line; std::getline(info, line) && !line.empty();) {
    std::pair<std::string, std::string> field = absl::StrSplit(line, absl::MaxSplits(':', 1));
    absl::StripAsciiWhitespace(&field.first);
    absl::StripAsciiWhitespace(&field.second);
    if (field.first == "model name") cpu.set_product(ToUtf8(field.second));
    if (field.first != "flags" && field.first != "Features") continue;
    const std::set<std::string> flags = absl::StrSplit(field.second, ' ');
    for (const std::string& feature : CpuFeatures()) {
      if (flags.contains(feature)) cpu.add_capabilities(feature);
    }
  }
  return cpu;
}

uint64_t UsableMemory() {
  const uint64_t all = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  uint64_t limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(all, limit) : all;
}

uint32_t UsableCores() {
  cpu_set_t mask;
  int64_t cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
  int64_t quota = 0, period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return std::max<int64_t>(std::min(cores, CoresFromSlurm()), 1);
}

}  // namespace muster
