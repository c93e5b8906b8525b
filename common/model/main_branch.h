#pragma once

#include <string>

#include "common/base/toml_table.h"

namespace muster {

// The key `main_branch` of that table, or `otherwise` if it has none.
absl::StatusOr<std::string> ReadMainBranch(const TomlTable& table, const std::string& otherwise);

}  // namespace muster
