#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "muster/v1/run_service.pb.h"

namespace muster {

// With this process's values of the run's secrets, each of which must be named in `pass_env`.
absl::StatusOr<v1::RepeatRunRequest> RequestToRepeat(const std::string& run,
                                                     const v1::RunSpec& spec,
                                                     const std::vector<std::string>& pass_env);

// A line that says so if that request will not test the files of the first run.
std::string DescribeTreeOf(const v1::RepeatRunRequest& request, const v1::RunSpec& spec);

}  // namespace muster
