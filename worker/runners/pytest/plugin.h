#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "worker/runners/runner.h"

// muster's pytest plugin, which the executable carries.
namespace muster {

std::string_view PytestPluginFile(std::string_view name);

// The plugin comes in by the environment, which also reaches a pytest that a script starts.
absl::Status InstallPytestPlugin(RunnerSetup& setup);

// For a pytest that ended before it was ready: what it said, if it refused its command line.
std::optional<std::string> PytestUsageError(const Exit& exit, std::string_view output);

}  // namespace muster
