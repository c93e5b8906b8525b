#pragma once

#include <vector>

#include "client/jobs/job_files.h"
#include "client/run_record.h"

namespace muster {

struct FinishedJob {
  LoadedRecord file;
  RunRecord run;
};

// Proves that the records are those of all the jobs of one run, and that between them they have
// each listed test exactly once. Gives them in the order of their numbers, or else the cause.
absl::StatusOr<std::vector<FinishedJob>> CheckJobSet(std::vector<LoadedRecord> records);

}  // namespace muster
