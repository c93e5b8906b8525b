#pragma once

#include <string>

#include "muster/v1/run.pb.h"

// Whose records a run may read. Each reads main's, and those of its own scope.
namespace muster {

inline constexpr char kMainScope[] = "main";

// The only scope that it may write to, such as "change 41"; empty if it has none.
std::string ScopeOf(const v1::Run& run, const v1::RunSpec& spec);

// Even where that claim is not believed, a run of main reuses nothing.
inline bool ClaimsMain(const v1::RunSpec& spec) { return spec.fail_on_broken(); }

// Whoever names a leg's tests, or repeats a run, wants to see them run. It leaves no record.
inline bool NamesItsTests(const v1::RunSpec& spec, const v1::Suite& suite) {
  return !spec.only().empty() || !suite.only_tests().empty();
}

}  // namespace muster
