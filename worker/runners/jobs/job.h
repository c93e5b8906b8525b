#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "worker/runners/jobs/resource_groups.h"
#include "worker/runners/runner.h"

namespace muster {

// A test that is a process of its own.
struct Job {
  v1::ListedTest listed;
  Command command;
  std::string rerun;
  std::string unrunnable;         // Why it fails without being started, if it does.
  std::string refused;            // Why muster will not run it, if it will not.
  std::optional<double> timeout;  // In place of the suite's.
  std::vector<std::string> required_files;

  // How its end is read. Any one of a list's patterns is enough.
  std::vector<std::string> skip_patterns, fail_patterns, pass_patterns;
  std::optional<int> skip_exit_code;
  bool will_fail = false;

  // Among the leg's slots on one worker, which share its files.
  std::vector<std::string> locks;
  bool alone = false;
  ResourceGroups resource_groups;

  // Names of fixtures.
  std::vector<std::string> sets_up, needs, cleans_up;
};

struct Jobs {
  std::vector<Job> jobs;
  std::string junit_path;
  std::set<std::string> warnings;
  ResourcePool resources;
};

// One for each of the suite's `commands`.
Jobs CommandJobs(const RunnerSetup& setup);

// Asks CTest. They come in an order that satisfies DEPENDS and the fixtures.
absl::StatusOr<Jobs> CtestJobs(const RunnerSetup& setup, const Mailbox& mailbox);

}  // namespace muster
