#include "worker/runners/line/kernel_command.h"

#include <filesystem>

#include "common/base/files.h"
#include "common/base/status.h"
#include "common/model/platform_traits.h"
#include "re2/re2.h"

namespace muster {

std::string KernelTarget(const std::string& architecture) {
  if (RE2::FullMatch(architecture, "sm_89|sm_90|gfx942|gfx950")) return architecture;
  if (RE2::FullMatch(architecture, "sm_10[03]")) return "sm_100";
  if (RE2::FullMatch(architecture, R"(sm_12\d)")) return "sm_120";
  if (architecture.starts_with("gfx")) return "other_amd";
  return RE2::FullMatch(architecture, R"(sm_(8\d|\d{3}))") ? "sm_80" : "";
}

absl::StatusOr<std::vector<std::string>> KernelCommand(const v1::Hardware& hardware,
                                                       const std::string& folder,
                                                       const std::string& directory) {
  const std::string& platform = hardware.platform();
  const bool emulated = hardware.simulated() && platform != "cpu";
  const std::string backend = emulated ? "emulated" : PlatformNamed(platform).kernel_backend;
  const std::string program = std::filesystem::path(folder) / ("muster-kernels-" + backend);
  if (!FindProgram(program, directory, "").ok()) {
    return Invalid("there are no kernels for ", platform, ": ", program, " has not been built");
  }
  if (!emulated) return std::vector{program};
  const std::string target = KernelTarget(hardware.architecture());
  if (target.empty()) {
    return Invalid("there are no kernels for ", hardware.architecture(), " to emulate");
  }
  return std::vector{program, "--only=emulated-" + target + "*"};
}

}  // namespace muster
