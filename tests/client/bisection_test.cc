#include "client/analysis/bisection.h"

#include <algorithm>

#include "tests/checks.h"

namespace muster {
namespace {

TEST(Bisection, FindsAnyOneOrTwoCulpritsInFewTrials) {
  std::vector<std::string> suspects(37);
  for (size_t i = 0; i < suspects.size(); ++i) suspects[i] = absl::StrCat(100 + i);
  for (auto first = suspects.begin(); first != suspects.end(); ++first) {
    for (auto second = first; second != suspects.end(); ++second) {
      const auto culprits = first == second ? std::vector{*first} : std::vector{*first, *second};
      size_t trials = 0;
      const auto fails = [&](const std::vector<std::string>& before) {
        ++trials;
        EXPECT_TRUE(std::ranges::is_sorted(before));
        return std::ranges::includes(before, culprits);
      };
      EXPECT_EQ(FindCulprits(suspects, fails).value(), culprits);
      EXPECT_LE(trials, 12 * culprits.size());
    }
  }
}

}  // namespace
}  // namespace muster
