#include "worker/runners/ranks/torchrun.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "re2/re2.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxScriptBytes = 1 << 16;

absl::StatusOr<std::string> InterpreterOfTorchrun(const Command& command) {
  const Environment& variables = command.environment;
  if (variables.contains("PYTHON_EXEC")) return variables.at("PYTHON_EXEC");
  ASSIGN_OR_RETURN(const std::string script,
                   FindProgram(command.arguments[0], command.directory,
                               variables.contains("PATH") ? variables.at("PATH") : ""));
  // Where a path is too long for the first line, pip and conda put it in the second.
  static const LazyRE2 kInterpreter = {
      R"(^#!(?:/bin/sh\n'''exec' ["']?| *(?:\S*/env +)?)((?:[^\n]*/)?python[\d.]*t?)["'\s])"};
  std::string python;
  if (RE2::PartialMatch(ReadFile(script, kMaxScriptBytes).value_or(""), *kInterpreter, &python) &&
      python.find('$') == std::string::npos) {
    return python;
  }
  // As among pyenv's shims.
  python = fs::path(script).replace_filename("python");
  if (access(python.c_str(), X_OK) == 0) return python;
  return Invalid("cannot tell which Python ", script,
                 " uses; in its place, write: python -m torch.distributed.run");
}

}  // namespace

absl::Status ReplaceTorchrun(RunnerSetup& setup, const Mailbox& mailbox) {
  Environment& environment = setup.command.environment;
  if (const auto ignored = environment.extract("MUSTER_TORCHRUN_IGNORED")) {
    for (const absl::string_view option :
         absl::StrSplit(ignored.mapped(), ' ', absl::SkipEmpty())) {
      mailbox.ReportWarning(
          absl::StrCat("torchrun's ", option, " is ignored: muster starts the ranks itself"));
    }
  }
  for (const auto& [name, value] : environment) {
    if (!name.starts_with("PET_")) continue;
    mailbox.ReportWarning("torchrun's " + name + " is ignored: muster starts the ranks itself");
  }
  environment.emplace("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
  // A rank that stopped in a debugger would leave the others waiting for it.
  environment.erase("MUSTER_TERMINAL");
  if (fs::path(setup.command.arguments[0]).filename() == "torchrun") {
    ASSIGN_OR_RETURN(setup.command.arguments[0], InterpreterOfTorchrun(setup.command));
  }
  return absl::OkStatus();
}

Environment TorchrunVariables(uint32_t rank, uint32_t count, const Port& port) {
  const std::string own = absl::StrCat(rank), all = absl::StrCat(count);
  return {{"RANK", own},
          {"LOCAL_RANK", own},
          {"ROLE_RANK", own},
          {"GROUP_RANK", "0"},
          {"WORLD_SIZE", all},
          {"LOCAL_WORLD_SIZE", all},
          {"ROLE_WORLD_SIZE", all},
          {"GROUP_WORLD_SIZE", "1"},
          {"ROLE_NAME", "default"},
          {"MASTER_ADDR", "127.0.0.1"},
          {"MASTER_PORT", absl::StrCat(port.number())},
          {"TORCHELASTIC_RUN_ID", absl::StrCat("muster-", getpid(), "-", port.number())},
          {"TORCHELASTIC_RESTART_COUNT", "0"},
          {"TORCHELASTIC_MAX_RESTARTS", "0"},
          // There is no agent, so rank 0 keeps the store.
          {"TORCHELASTIC_USE_AGENT_STORE", "False"}};
}

}  // namespace muster
