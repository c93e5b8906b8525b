#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/runners/line/line_event.h"

// Makes one account of what several ranks say.
namespace muster {

// What a message about those ranks begins with: "rank 2: ", "ranks 0, 2: ".
std::string RankLabel(const std::vector<uint32_t>& ranks);

// One rank's output among others', under a heading that ends with `state`. Empty if both are.
std::string RankSection(uint32_t rank, const std::string& output, const std::string& state = "");

// One result for each rank, of which none is a failure. It is a pass only if all are. If they
// differ, it names the first rank that has the outcome.
LineEvent MergeResults(const std::vector<LineEvent>& results);

}  // namespace muster
