#include "worker/runners/pytest/plugin.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "worker/runners/pytest/session_part.h"

namespace muster {
namespace {

constexpr std::pair<const char*, std::string_view> kPytestPlugin[] = {
#include "pytest_plugin.inc"
};

void Prepend(std::string& list, const std::string& entry, char separator) {
  list = list.empty() ? entry : entry + separator + list;
}

// A colon would split the folder's path in PYTHONPATH, so one that has any is reached by a link.
absl::StatusOr<std::string> WithoutColon(const std::string& folder, RunnerSetup& setup) {
  if (folder.find(':') == std::string::npos) return folder;
  for (const char* parent : {"/tmp", "/var/tmp", "/dev/shm"}) {
    absl::StatusOr<ScratchDirectory> spare = ScratchDirectory::Create(parent);
    if (!spare.ok()) continue;
    std::string link = spare->path() + "/plugin";
    if (symlink(folder.c_str(), link.c_str()) != 0) continue;
    setup.spare_scratch = std::make_shared<ScratchDirectory>(*std::move(spare));
    return link;
  }
  return absl::FailedPreconditionError(
      "PYTHONPATH cannot name " + folder +
      ", which has a colon, and no link to it can be made in /tmp, /var/tmp or /dev/shm");
}

// The names of the variables whose values the plugin must mask.
std::string SecretNames(const v1::Suite& suite) {
  constexpr size_t kLeastMaskedBytes = 4;
  std::vector<std::string> names;
  for (const auto& [name, value] : suite.secret_env()) {
    if (value.size() >= kLeastMaskedBytes && !suite.env().contains(name)) names.push_back(name);
  }
  return nlohmann::json(names).dump();
}

std::vector<std::string> Narrowing(const RunnerSetup& setup) {
  std::vector<std::string> arguments;
  for (const std::string& each : setup.suite.narrowing()) arguments.push_back(setup.relocate(each));
  return arguments;
}

}  // namespace

std::string_view PytestPluginFile(std::string_view name) {
  for (const auto& [own, text] : kPytestPlugin) {
    if (own == name) return text;
  }
  return "";
}

absl::Status InstallPytestPlugin(RunnerSetup& setup) {
  const std::string folder = setup.scratch + "/plugin";
  RETURN_IF_ERROR(MakeDirectories(folder + "/muster_pytest"));
  for (const auto& [name, text] : kPytestPlugin) {
    RETURN_IF_ERROR(WriteFile(folder + "/muster_pytest/" + name, text));
  }
  Environment& environment = setup.command.environment;
  ASSIGN_OR_RETURN(const std::string entry, WithoutColon(folder, setup));
  Prepend(environment["PYTHONPATH"], entry, ':');
  Prepend(environment["PYTEST_PLUGINS"], "muster_pytest.plugin", ',');
  environment["MUSTER_COMMAND"] = nlohmann::json(setup.command.arguments).dump();
  environment["MUSTER_SECRETS"] = SecretNames(setup.suite);
  environment["MUSTER_SHARED_TMP"] = setup.shared_scratch + "/pytest";
  environment["MUSTER_MARKERS"] = absl::StrJoin(setup.suite.markers(), " ");
  environment["MUSTER_NARROWING"] = nlohmann::json(Narrowing(setup)).dump();
  RETURN_IF_ERROR(setup.session->Prepare(environment));

  // Parameters from a set must come in one order in every runner, and in every run.
  std::string& seed = environment["PYTHONHASHSEED"];
  if (seed.empty()) seed = "0";
  if (!setup.suite.env().contains("PYTHONHASHSEED")) {
    setup.rerun_prefix += "PYTHONHASHSEED=" + ShellQuote(seed) + " ";
  }
  return absl::OkStatus();
}

std::optional<std::string> PytestUsageError(const Exit& exit, std::string_view output) {
  constexpr int kUsageExitCode = 4;  // Also for a conftest.py that fails, but with no such line.
  const std::string text = "\n" + std::string(output);
  const size_t first = text.find("\nERROR: ");
  if (!exit.ExitedWith(kUsageExitCode) || first == std::string::npos) return std::nullopt;
  std::vector<std::string> causes;
  const std::vector<std::string> lines = absl::StrSplit(text.substr(first + 1), '\n');
  for (const std::string& line : lines) {
    if (const size_t own = line.find(": error: "); own != std::string::npos) {
      return "pytest: " + line.substr(own + 9);  // argparse's, after its usage line.
    }
    if (line.starts_with("ERROR: ")) causes.push_back(line.substr(7));
  }
  return "pytest: " + absl::StrJoin(causes, "; ");
}

}  // namespace muster
