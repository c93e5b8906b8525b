#pragma once

#include <vector>

#include "coordinator/schedule/leg/selection.h"

namespace muster {

// A test may have failed for what an earlier test of its file did, so the next run repeats that.
// Makes each file with a test that `failed` one group that stays whole, joined with any other such
// group that it has a test of. Returns, for each test, whether its file is tied to one of those.
std::vector<bool> JoinFailedFiles(std::vector<Selection::Test>& tests,
                                  const std::vector<bool>& failed);

}  // namespace muster
