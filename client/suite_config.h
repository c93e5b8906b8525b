#pragma once

#include "common/base/toml_table.h"
#include "muster/v1/run.pb.h"

// The keys of [suite.NAME] beyond its command, selectors and limits.
namespace muster {

// matrix, exclude
// Takes a number, or "auto".
absl::Status SetSlotsPerGpu(const std::string& text, v1::Resources& resources);

absl::Status ReadMatrix(const TomlTable& table, v1::Suite& suite);
// setup, build, and what goes with them. A variable of pass_env gets an empty value.
absl::Status ReadEnvironment(const TomlTable& table, v1::Suite& suite);
// Resources, needs, group and isolate.
absl::Status ReadReuse(const TomlTable& table, v1::Suite& suite);
absl::Status ReadPlacement(const TomlTable& table, v1::Suite& suite);

}  // namespace muster
