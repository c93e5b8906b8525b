#pragma once

#include <span>
#include <vector>

#include "coordinator/schedule/leg/estimates.h"
#include "coordinator/schedule/leg/test_order.h"

namespace muster {

// Tests that should run together, in this order.
using Stretch = std::vector<TestNumber>;

// Cuts wherever the group changes, but never between two tests of a group that stays whole. So a
// piece is either a part of one group, or a span: it begins and ends with tests that stay whole.
std::vector<std::span<const TestNumber>> SplitIntoPieces(std::span<const TestNumber> tests,
                                                         const Estimates& estimates);

// Where the order matters, puts the tests in that of the runner's list.
void SortAsListed(std::vector<TestNumber>& tests, const TestOrder& order);

// The order in which to hand `tests` to so many slots: groups by their history, longest first, and
// otherwise as listed. Long tests leave their groups only if that shortens the run. Where that
// would send processes backwards, the tests go as listed, and long ones move up only as far as they
// must.
std::vector<Stretch> OrderForSlots(std::vector<TestNumber> tests, const Estimates& estimates,
                                   const TestOrder& order, size_t slots);

}  // namespace muster
