#pragma once

#include <vector>

#include "client/jobs/job_set.h"

namespace muster {

// The run that the jobs make up between them, with its one status. They come from CheckJobSet.
absl::StatusOr<RunRecord> MergeJobs(const std::vector<FinishedJob>& jobs);

}  // namespace muster
