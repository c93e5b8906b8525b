#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"
#include "coordinator/store/job_store.h"

namespace muster {

// A run that is one of several CI jobs. It knows only what its history file says, and leaves a
// record for `merge`.
class CiJob {
 public:
  // Gives `spec` its part of the tests. From here on, the record is never an earlier run's.
  static absl::StatusOr<CiJob> Begin(const RunOptions& options, v1::RunSpec& spec);
  // For a job that could not begin, or could not submit its run.
  static absl::Status RecordProblem(const JobOptions& options, const absl::Status& problem);

  const std::string& database_dir() const { return store_.directory(); }
  absl::Status Record(const std::string& run);

 private:
  CiJob(JobOptions options, JobStore store, v1::JobRecord record)
      : options_(std::move(options)), store_(std::move(store)), record_(std::move(record)) {}

  JobOptions options_;
  JobStore store_;
  v1::JobRecord record_;
};

}  // namespace muster
