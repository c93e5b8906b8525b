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

}  // namespace muster
