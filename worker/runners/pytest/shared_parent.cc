#include "worker/runners/pytest/shared_parent.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "common/base/duration.h"
#include "common/model/platform_traits.h"
#include "worker/runners/line/line_event.h"
#include "worker/runners/pytest/session_part.h"

namespace muster {
namespace {

// What the parent says on its socket.
constexpr char kProgress = 'c';
constexpr char kJoin = 'j';  // Any byte answers it, once the file kInput is written.
constexpr char kCollected = '.';
constexpr char kStoppedEarly = '-';
constexpr char kInput[] = "/input";

// A parent that has stopped in the midst of the suite's code may just have looked at a file. It
// serves only the slots that open together, for which that look is as fresh as their own would be.
constexpr double kEarlySeconds = 5;

// torch reads this just before it first opens the GPU, in torch.cuda.is_available().
constexpr char kHeraldOfGpu[] = "PYTORCH_NVML_BASED_CUDA_CHECK";

// Takes out, and gives, the variables that the suite sees and that differ between slots.
Environment TakeOwnVariables(Environment& environment) {
  Environment own;
  for (const char* name : {"MUSTER_SLOT", "PYTEST_XDIST_WORKER"}) {
    own.insert(environment.extract(name));
  }
  for (const PlatformTraits& platform : kPlatforms) {
    const auto mask = environment.find(platform.mask_variable);
    if (mask != environment.end() && !mask->second.empty()) own.insert(environment.extract(mask));
  }
  return own;
}

// These lead into the slot's folders, and the plugin takes them away before the suite starts.
void DropPluginVariables(Environment& environment) {
  for (const char* name : {"MUSTER_JOURNAL", "MUSTER_LEAVE_OUT", "MUSTER_SEEDS", "PYTHONPATH"}) {
    environment.erase(name);
  }
}

// A script around pytest may act on the slot's variables, or after pytest has ended.
bool IsPlainPytest(const std::vector<std::string>& words) {
  const std::string program = std::filesystem::path(words[0]).filename();
  if (program == "pytest" || program == "py.test" || program == "pytest-3") return true;
  const auto module = std::ranges::find(words, "-m");
  const auto is_flag = [](const std::string& word) { return word.starts_with('-'); };
  return program.starts_with("python") && words.end() - module > 1 && module[1] == "pytest" &&
         std::all_of(words.begin() + 1, module, is_flag);
}

}  // namespace

bool SharedParent::Suits(const v1::Lease& lease, const Command& command) {
  const v1::Suite& suite = lease.suite();
  const auto is = [&](const char* name, const char* value) {
    const auto found = command.environment.find(name);
    return found != command.environment.end() && found->second == value;
  };
  // With reuse, each slot's observer must see all that its processes have looked at.
  return lease.role() == v1::ROLE_NODE && !suite.reuse() && !suite.isolate() &&
         suite.ranks() == 0 && IsPlainPytest(command.arguments) && !is("MUSTER_SLOTS", "1") &&
         !is("MUSTER_AUTO_PRELOAD", "0");
}

bool SharedParent::Start(Command command, const RunnerSetup& setup, Mailbox& mailbox) {
  common_ = command.environment;
  DropPluginVariables(common_);
  std::vector<std::string> watched;
  for (const auto& [name, value] : TakeOwnVariables(common_)) watched.push_back(name);
  if (setup.hardware.model() != "cpu") watched.emplace_back(kHeraldOfGpu);
  command.environment["MUSTER_OWN_VARIABLES"] = absl::StrJoin(watched, " ");
  command.environment["MUSTER_STOP_FILE"] = stop_file_;
  auto launched = ForkServer::Launch(std::move(command), setup.suite);
  if (!launched.ok()) return false;
  server_ = *std::move(launched);

  for (const double limit = ToSeconds(setup.suite.startup_timeout());;) {
    const char said = server_->Hear(limit, mailbox).value_or('\0');
    if (said == kCollected || said == kStoppedEarly) {
      serves_until_ = said == kCollected ? INFINITY : MonotonicSeconds() + kEarlySeconds;
      output_ = server_->Share();
      return true;
    }
    if (said == kProgress) continue;
    if (said != kJoin) return false;
    while (!mailbox.input() && !mailbox.closing()) mailbox.AwaitDelivery();
    const std::optional<v1::NodeInput> input = mailbox.input();
    if (!input || !setup.session->AdoptFiles(input->files()).ok() ||
        !WriteFile(setup.scratch + kInput, InputCommand(*input)).ok() || !server_->Say(kJoin)) {
      return false;
    }
  }
}

std::optional<SharedParent::Legacy> SharedParent::Adopt(Command& command, const RunnerSetup& setup,
                                                        Mailbox& mailbox) {
  std::unique_lock lock(mutex_, std::defer_lock);
  // By the system clock, since ThreadSanitizer does not see a lock that is taken by the steady one.
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50))) {
    if (mailbox.closing()) return std::nullopt;
  }
  if (!std::exchange(tried_, true)) {
    const double began = MonotonicSeconds();
    if (!Start(command, setup, mailbox)) server_.reset();
    seconds_ = MonotonicSeconds() - began;
  }
  if (server_ == nullptr || !server_->IsAlive() || MonotonicSeconds() > serves_until_) {
    return std::nullopt;
  }
  Environment common = command.environment;
  Environment own = TakeOwnVariables(common);
  own["MUSTER_JOURNAL"] = common["MUSTER_JOURNAL"];
  own["MUSTER_SCRATCH"] = setup.scratch;
  DropPluginVariables(common);
  if (common != common_) return std::nullopt;
  server_->Adopt(command);
  ++served_;
  return Legacy{VariablesCommand(own), output_};
}

}  // namespace muster
