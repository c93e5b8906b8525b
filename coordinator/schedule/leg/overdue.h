#pragma once

#include <vector>

#include "coordinator/schedule/fleet/slot_table.h"
#include "coordinator/schedule/leg/test_table.h"

namespace muster {

// A few of the running tests that are taking far longer than expected, the oldest first. `now` and
// `submitted_at` are on one clock.
std::vector<v1::Leg::Overdue> OverdueTests(const LegSlots& slots, const TestTable& tests,
                                           double now, double submitted_at);

}  // namespace muster
