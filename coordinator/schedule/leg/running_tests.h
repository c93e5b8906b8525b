#pragma once

#include <vector>

#include "coordinator/schedule/fleet/slot_table.h"
#include "coordinator/schedule/leg/test_table.h"

namespace muster {

// The test that each slot is running, the oldest first. `submitted_at` is on the slots' clock.
std::vector<v1::Leg::Overdue> RunningTests(const LegSlots& slots, const TestTable& tests,
                                           double submitted_at);

// A few of those that are taking far longer than expected.
std::vector<v1::Leg::Overdue> OverdueTests(const LegSlots& slots, const TestTable& tests,
                                           double now, double submitted_at);

// How long the slowest of them should still take. One that is late gets as long again.
double LongestWait(const LegSlots& slots, const TestTable& tests, double now);

}  // namespace muster
