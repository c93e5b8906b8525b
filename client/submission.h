#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/config.h"
#include "client/trigger.h"
#include "muster/v1/run.pb.h"

namespace muster {

// The options of `run` and `plan` that say what to run, as typed.
struct SubmissionOptions {
  std::optional<std::string> config;
  std::vector<std::string> suites;
  std::vector<std::string> command;
  std::optional<std::string> runner;
  std::vector<std::string> on;
  std::vector<std::string> tests;
  std::vector<std::string> matrix;
  // These three narrow a configured pytest suite.
  std::vector<std::string> paths;
  std::optional<std::string> keyword;
  std::vector<std::string> pytest_arguments;
  std::vector<std::string> preload;
  FileChoice files;
  std::optional<std::string> timeout;
  std::optional<std::string> queue_timeout;
  std::optional<uint32_t> retries;
  std::optional<uint32_t> repeat;
  std::optional<uint32_t> gpus;
  std::optional<std::string> slots_per_gpu;
  std::optional<bool> reuse;
  bool allow_empty = false;
  bool available_only = false;
  bool fail_on_flaky = false;
  bool fail_on_missing = false;
  bool recheck = false;
  TriggerOptions trigger;

  bool Narrows() const { return !paths.empty() || keyword || !pytest_arguments.empty(); }
};

// From the options, muster.toml and the environment. Every suite is complete. `files` gets the
// patterns for a snapshot.
absl::StatusOr<v1::RunSpec> BuildSpec(const SubmissionOptions& options, const Variables& variables,
                                      FileChoice* files = nullptr);

// The project that a run from here would have.
absl::StatusOr<std::string> ProjectHere();

}  // namespace muster
