#pragma once

#include <string>

#include "absl/status/status.h"
#include "muster/v1/run.pb.h"

namespace muster {

// Checks a suite, whoever wrote it, and fills in the defaults that run.proto gives.
absl::Status CompleteSuite(v1::Suite& suite);

// An empty suite if the run has none of that name.
const v1::Suite& SuiteNamed(const v1::RunSpec& spec, const std::string& name);

// Whether it runs only some of the tests that its configuration has.
inline bool IsNarrowed(const v1::Suite& suite) {
  return !suite.only_tests().empty() || !suite.narrowing().empty();
}

}  // namespace muster
