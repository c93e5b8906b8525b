#include "worker/gpu_checks.h"

#include <absl/strings/match.h>
#include <fcntl.h>

#include <condition_variable>
#include <filesystem>
#include <future>

#include "absl/strings/ascii.h"
#include "common/base/duration.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "spdlog/spdlog.h"
#include "worker/hardware/masks.h"
#include "worker/hardware/probe.h"
#include "worker/process/process.h"
#include "worker/runners/line/kernel_command.h"
#include "worker/runners/script.h"

namespace muster {
namespace {

constexpr double kCheckSeconds = 120;
constexpr size_t kReasonBytes = 600;

bool CanReach(const std::optional<Account>& account, const std::string& path) {
  const FileIdentity identity(account);
  return Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC)).valid();
}

// Empty if the GPU is healthy. An error says only that it could not be checked.
absl::StatusOr<std::string> Examine(const GpuChecks::Options& options, const v1::Gpu& gpu,
                                    const std::function<bool()>& give_up) {
  if (options.command == "none") return Invalid("the worker was started with --gpu-check none");
  Command command = {.environment = CurrentEnvironment(),
                     .directory = CanReach(options.account, ".") ? "." : "/",
                     .account = options.account};
  SetDeviceMasks({gpu}, command.environment);
  command.environment["MUSTER_HARDWARE"] = gpu.hardware().model();
  if (!options.command.empty()) {
    command = InShell(std::move(command), options.command);
  } else if (KernelTarget(gpu.hardware().architecture()).empty()) {
    return Invalid("there are no kernels for ", gpu.hardware().architecture());
  } else {
    ASSIGN_OR_RETURN(
        command.arguments,
        KernelCommand(gpu.hardware(), std::filesystem::path(OwnExecutable()).parent_path(), "."));
    if (options.account && !CanReach(options.account, command.arguments[0])) {
      return Invalid(options.account->name, " cannot reach ", command.arguments[0]);
    }
    command.arguments.emplace_back("--quick");
    command.environment.erase("MUSTER_COMMAND_FD");
  }
  ASSIGN_OR_RETURN(const Finished check,
                   RunBriefly(std::move(command), kCheckSeconds, kReasonBytes, give_up));
  if (!check.exit) return "its check hung for " + FormatSeconds(kCheckSeconds);
  if (check.Succeeded()) return "";
  const std::string words(absl::StripAsciiWhitespace(check.output));
  if (options.command.empty() && absl::StrContains(words, "this program holds no code for ")) {
    return Invalid(words, ", or give --gpu-check a command");
  }
  if (options.command.empty() && absl::StrContains(words, "' not found (required by ")) {
    return Invalid(words, "; build muster's kernels on this system, or give --gpu-check a command");
  }
  if (options.command.empty() && absl::StrContains(words, "error while loading shared libraries")) {
    return Invalid(words,
                   "; build muster's kernels with the major version of CUDA or ROCm that is "
                   "installed here, or give --gpu-check a command of your own");
  }
  return "its check " + check.Describe() + (words.empty() ? "" : ": " + ToUtf8(words));
}

void Log(const GpuChecks::Options& options, uint32_t gpu, const std::string& quarantine) {
  if (quarantine.empty()) {
    return LogInfo(absl::StrCat("GPU ", gpu, " has passed its check, and serves again"),
                   {.worker = options.worker});
  }
  LogWarning(absl::StrCat("GPU ", gpu, " is in quarantine: ", quarantine),
             {.worker = options.worker});
}

}  // namespace

void GpuChecks::CheckAll(const Options& options, v1::Inventory& inventory) {
  std::vector<std::future<absl::StatusOr<std::string>>> checks;
  for (const v1::Gpu& gpu : inventory.gpus()) {
    checks.push_back(std::async(std::launch::async,
                                [&, gpu] { return Examine(options, gpu, [] { return false; }); }));
  }
  std::set<std::string> problems;
  for (uint32_t gpu = 0; gpu < checks.size(); ++gpu) {
    const absl::StatusOr<std::string> quarantine = checks[gpu].get();
    if (!quarantine.ok()) {
      const std::string why = ToUtf8(Message(quarantine.status()));
      inventory.mutable_gpus(gpu)->set_unchecked(why);
      problems.insert("GPUs serve unchecked: " + why);
    }
    if (quarantine.value_or("").empty()) continue;
    inventory.mutable_gpus(gpu)->set_quarantine(*quarantine);
    Log(options, gpu, *quarantine);
  }
  inventory.mutable_problems()->Add(problems.begin(), problems.end());
}

GpuChecks::GpuChecks(Options options, const v1::Inventory& inventory, Reporter reporter)
    : options_(std::move(options)), inventory_(inventory), reporter_(std::move(reporter)) {
  for (int gpu = 0; gpu < inventory.gpus_size(); ++gpu) {
    if (!inventory.gpus(gpu).quarantine().empty()) quarantined_.insert(gpu);
  }
  if (enabled() && !inventory.gpus().empty()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { CheckAgain(stop); });
  }
}

std::string GpuChecks::Check(uint32_t gpu, const std::function<bool()>& give_up) {
  absl::StatusOr<std::string> quarantine = Examine(options_, inventory_.gpus(gpu), give_up);
  if (!quarantine.ok()) return "";
  const std::lock_guard lock(mutex_);
  if (quarantine->empty() ? quarantined_.erase(gpu) > 0 : quarantined_.insert(gpu).second) {
    Log(options_, gpu, *quarantine);
    v1::Report report;
    report.mutable_health()->set_gpu(gpu);
    report.mutable_health()->set_quarantine(*quarantine);
    reporter_(std::move(report));
  }
  return *std::move(quarantine);
}

void GpuChecks::CheckAgain(const std::stop_token& stop) {
  const auto stopped = [&] { return stop.stop_requested(); };
  const std::chrono::duration<double> pause(options_.again_seconds);
  std::unique_lock lock(mutex_);
  for (std::condition_variable_any never; !never.wait_for(lock, stop, pause, stopped);
       lock.lock()) {
    const std::set<uint32_t> gpus = quarantined_;
    lock.unlock();
    for (const uint32_t gpu : gpus) Check(gpu, stopped);
  }
}

}  // namespace muster
