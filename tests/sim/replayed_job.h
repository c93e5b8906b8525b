// A job shaped like torchao's on ROCm.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

namespace muster {

inline constexpr double kReplayedSeconds = 3551;

struct ReplayedTest {
  std::string file;
  double seconds;
};

// A quarter skip themselves at once. The rest follow Pareto's law, up to 200 times the shortest.
inline std::vector<ReplayedTest> DrawReplayedJob(uint32_t seed) {
  constexpr int kTests = 2128, kFiles = 100;
  std::mt19937 random(seed);
  const auto chance = [&] { return static_cast<double>(random()) / 0x1p32; };
  std::vector<ReplayedTest> tests;
  double total = 0;
  for (int number = 0, file = 0; number < kTests; ++number) {
    file += chance() < double{kFiles} / kTests ? 1 : 0;
    const double seconds = std::min(std::pow(1 - chance(), -1 / 1.1), 200.0);
    tests.push_back({std::to_string(file), number % 4 == 0 ? 0 : seconds});
    total += tests.back().seconds;
  }
  for (ReplayedTest& test : tests) test.seconds *= kReplayedSeconds / total;
  return tests;
}

}  // namespace muster
