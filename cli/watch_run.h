#pragma once

#include "cli/commands.h"
#include "client/connection.h"
#include "client/reports/terminal.h"
#include "client/rerun_command.h"
#include "client/run_record.h"

// What `run`, `rerun`, `watch` and `show` share.
namespace muster {

enum class WatchRole {
  kOwner,     // An interrupt cancels the run, and its files are fetched.
  kOnlooker,  // An interrupt only ends the watching.
  kMerger,    // As kOnlooker, for CI jobs that have made their own annotations.
};

struct WatchResult {
  RunRecord record;
  std::string note;
  absl::Status status;             // Of fetching files.
  std::set<std::string> returned;  // As in SessionFiles.
};

// Shows the run's progress until it is over.
WatchResult WatchRun(Connection& connection, const v1::Run& run, const v1::RunSpec& spec,
                     const RunOptions& options, WatchRole role);

// Writes the reports, prints the summary if the run was submitted, and gives the exit code.
int Conclude(const WatchResult& watched, const v1::RunSpec& spec, const RunOptions& options,
             WatchRole role, WorkflowCommandPause& pause);

RerunContext RerunContextOf(const RunOptions& options);

}  // namespace muster
