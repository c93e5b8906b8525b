#ifndef MUSTER_TESTS_KERNELS_FIRST_FAILURE_H_
#define MUSTER_TESTS_KERNELS_FIRST_FAILURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "kernels/validate/cases.h"

namespace muster::kernels::validate {

// The message of the first small case to fail, of those whose names hold `part`; empty if none
// does.
inline std::string FirstFailure(const std::string& part, const Backend& backend) {
  int passed = 0;
  for (const Case& check : AllCases()) {
    if (check.tier != Tier::kSmall || check.name.find(part) == std::string::npos) continue;
    if (!backend.Implements(check.needs.operation)) continue;
    const Result result = RunCase(check, backend);
    if (result.outcome == Outcome::kFailed) return result.message;
    passed += result.outcome == Outcome::kPassed ? 1 : 0;
  }
  EXPECT_GT(passed, 0) << "no case ran for " << part;
  return "";
}

inline auto NamesTheWorstElement() {
  return testing::ContainsRegex(
      "the worst is .*: expected .*0x.*, actual .*0x.*, bound .*; seed [0-9]+");
}

}  // namespace muster::kernels::validate

#endif  // MUSTER_TESTS_KERNELS_FIRST_FAILURE_H_
