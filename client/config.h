#pragma once

#include <string>
#include <vector>

#include "common/base/toml_table.h"
#include "muster/v1/run.pb.h"

namespace muster {

// Patterns of paths to add to a snapshot, and to leave out of it.
struct FileChoice {
  std::vector<std::string> include;
  std::vector<std::string> ignore;
};

// What muster.toml says.
struct Config {
  std::string project;      // May be empty.
  std::string main_branch;  // Likewise.
  // As written: a suite's runner may be unspecified, and no default is filled in.
  std::vector<v1::Suite> suites;
  std::vector<v1::Rule> rules;
  FileChoice files;
  // The keys of reuse at the top of the file. Each suite begins with them, and so does a command.
  v1::Suite common;
};

// `folder` is that of the file.
absl::StatusOr<Config> ReadConfig(const TomlTable& file, const std::string& folder = "");

// The suite with its defaults, before its runner has been recognised. It succeeds for any suite
// that ReadConfig gives.
absl::StatusOr<v1::Suite> CompleteForTrial(v1::Suite suite);

}  // namespace muster
