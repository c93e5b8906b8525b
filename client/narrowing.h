#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/submission.h"

// The options that choose a part of the configured suites, beyond --suite and --on.
namespace muster {

// Keeps the legs that have, on each axis that is named, one of the values given as AXIS=VALUE.
absl::Status PickMatrixValues(const std::vector<std::string>& choices,
                              std::vector<v1::Suite>& suites);

// If the options have paths or arguments for pytest, keeps the one pytest suite and gives them to
// it. `directory` is where its tests start.
absl::Status NarrowPytestSuite(const SubmissionOptions& options, const std::string& directory,
                               std::vector<v1::Suite>& suites);

}  // namespace muster
