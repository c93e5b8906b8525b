#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace muster {

struct TestToSplit {
  std::string_view id;
  // Tests with the same file stay together where the balance allows. Those with the same group, if
  // that is not empty, always do.
  std::string_view file;
  std::string_view group;
  std::optional<double> seconds;
};

// Gives each test one of so many jobs, from 0, so that all take about as long. The answer does not
// depend on the order of the tests, nor on the names of their files and groups. Of jobs that are
// equally free, the first from `first_job` on is chosen.
std::vector<uint32_t> SplitBetweenJobs(const std::vector<TestToSplit>& tests, uint32_t jobs,
                                       uint32_t first_job);

}  // namespace muster
