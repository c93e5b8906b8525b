#include "coordinator/schedule/leg/failed_files.h"

#include <numeric>

namespace muster {
namespace {

// Disjoint sets of groups, which files join.
class GroupSets {
 public:
  explicit GroupSets(size_t most) : above_(most), first_of_file_(most, kNone) {
    std::iota(above_.begin(), above_.end(), 0);
  }

  uint32_t Find(uint32_t group) {
    while (above_[group] != group) group = above_[group] = above_[above_[group]];
    return group;
  }

  void JoinWithFile(const Selection::Test& test) {
    uint32_t& first = first_of_file_[test.place.file];
    if (first == kNone) first = test.group;
    const uint32_t root = Find(first);
    above_[Find(test.group)] = root;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  std::vector<uint32_t> above_;
  std::vector<uint32_t> first_of_file_;
};

}  // namespace

std::vector<bool> JoinFailedFiles(std::vector<Selection::Test>& tests,
                                  const std::vector<bool>& failed) {
  // There are no more files, and no more groups, than tests.
  const size_t size = tests.size();
  GroupSets tied(size), joined(size);
  for (const Selection::Test& test : tests) tied.JoinWithFile(test);
  std::vector<bool> failed_files(size), failed_sets(size), result(size);
  for (size_t i = 0; i < size; ++i) {
    if (!failed[i]) continue;
    failed_files[tests[i].place.file] = true;
    failed_sets[tied.Find(tests[i].group)] = true;
  }
  for (size_t i = 0; i < size; ++i) {
    result[i] = failed_sets[tied.Find(tests[i].group)];
    if (!failed_files[tests[i].place.file]) continue;
    joined.JoinWithFile(tests[i]);
    tests[i].whole = true;
  }
  for (Selection::Test& test : tests) test.group = joined.Find(test.group);
  return result;
}

}  // namespace muster
