#include "common/model/runner_traits.h"

#include <map>

namespace muster {

const RunnerTraits& TraitsOf(v1::RunnerKind runner) {
  static const RunnerTraits kPlain;
  static const auto& kTraits = *new std::map<v1::RunnerKind, RunnerTraits>{
      {v1::RUNNER_KIND_PYTEST,
       {.python = true,
        .has_session = true,
        .keeps_order = true,
        .junit = RunnerTraits::Junit::kNodeIds}},
      {v1::RUNNER_KIND_GTEST,
       {.compiled = true,
        .line_numbers_count = true,
        .test_begins = "[ RUN      ]",
        .junit = RunnerTraits::Junit::kSuiteDotName}},
      {v1::RUNNER_KIND_KERNELS, {.source = RunnerTraits::Source::kKernels}},
      {v1::RUNNER_KIND_CTEST, {.compiled = true, .reads_cmake = true, .test_is_process = true}},
      {v1::RUNNER_KIND_COMMAND,
       {.source = RunnerTraits::Source::kCommands, .test_is_process = true}},
  };
  const auto found = kTraits.find(runner);
  return found == kTraits.end() ? kPlain : found->second;
}

}  // namespace muster
